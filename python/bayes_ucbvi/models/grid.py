"""Where a grid world's states lie, for drawing them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Grid:
    """The map of a grid world."""

    shape: tuple[int, int]
    """Rows and columns. A place that holds no state is a wall."""
    positions: NDArray[np.int64]
    """(S, 2): each state's row and column."""
    moves: NDArray[np.int64]
    """(A, 2): the change of row and column that each action aims for."""
