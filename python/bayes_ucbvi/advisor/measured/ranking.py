"""Scores of the actions on a set of points, and between the points by interpolation."""

from bisect import bisect_left
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.advisor.measured.frame import Frame
from bayes_ucbvi.advisor.measured.points import Points
from bayes_ucbvi.advisor.rows import Flags, Floats
from bayes_ucbvi.advisor.variables import Space
from bayes_ucbvi.base import checks
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.files.archive import Record


@dataclass(eq=False)
class Ranking:
    metric: Frame
    states: Floats  # the points
    steps_left: list[int]  # rising. A layer also serves the counts just below its own.
    scores: NDArray[np.float32]  # (layers, points, A), up to 0 for each point's best
    seen: Floats  # an even sample of the states in the data
    reach: float  # a distance from those, past which there is no data
    points: Points = field(init=False)

    def __post_init__(self) -> None:
        self.points = Points(self.metric(self.states))

    def __call__(self, steps_left: int, states: Floats) -> NDArray[np.float32]:
        """`(states, A)`."""
        layer = min(bisect_left(self.steps_left, steps_left), len(self.steps_left) - 1)
        found, shares = self.points.spread(self.metric(states))
        return np.asarray((shares[:, None] @ self.scores[layer][found])[:, 0])

    def is_far(self, states: Floats, reaches: float) -> Flags:
        """From every point."""
        return self.points.nearest(self.metric(states), 1)[1][:, 0] > (reaches * self.reach) ** 2

    def has_no_data(self, states: Floats) -> Flags:
        squares = Points(self.metric(self.seen)).nearest(self.metric(states), 1)[1][:, 0]
        return squares > self.reach**2

    def to_record(self) -> Record:
        arrays: dict[str, Any] = {
            n: getattr(self.metric, n) for n in ("periods", "centres", "scales")
        }
        arrays |= {"states": self.states, "scores": self.scores, "seen": self.seen}
        return {"steps_left": self.steps_left, "reach": self.reach}, arrays

    @classmethod
    def from_record(cls, states: Space, actions: Space, metadata: Any, arrays: Any) -> "Ranking":
        periods, centres, scales, scores = (
            checks.floats(name, arrays[name]) for name in ("periods", "centres", "scales", "scores")
        )
        metric = Frame(states, periods.reshape(len(states.variables)), centres, scales)
        points, seen = (states.checked_codes(arrays[name]) for name in ("states", "seen"))
        left = [checks.integer("a count of steps", n, 1, 2**53) for n in metadata["steps_left"]]
        if (
            not (scores.size and seen.size)
            or scores.shape != (len(left), len(points), actions.size)
            or not centres.shape == scales.shape == metric.owners.shape
            or not all((np.abs(a) < 1e300).all() for a in (periods, centres, scales, scores))
            or not np.isfinite(metric(np.vstack([points, seen]))).all()
        ):
            raise InputError("its scores do not match its points")
        reach = checks.number("reach", metadata["reach"], 0)
        return cls(metric, points, left, scores.astype(np.float32), seen, reach)  # type: ignore[arg-type]
