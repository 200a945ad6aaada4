"""What training produced, and its tables and plot."""

from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.deep.agent import DeepAgent
from bayes_ucbvi.files.atomic import StrPath
from bayes_ucbvi.files.tables import write_csv

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_POINTS_PLOTTED = 200


@dataclass(frozen=True, eq=False)
class TrainingResult:
    """Each finished episode's return and last step, and each greedy evaluation's mean return."""

    agent: DeepAgent = field(repr=False)
    steps: int
    returns: NDArray[np.float64] = field(repr=False)
    episode_ends: NDArray[np.int64] = field(repr=False)
    evaluation_steps: NDArray[np.int64] = field(repr=False)
    evaluation_returns: NDArray[np.float64] = field(repr=False)

    def plot(self, path: StrPath | None = None, *, title: str | None = None) -> "Figure":
        """Draw the returns against steps. Many episodes are averaged in groups."""
        from bayes_ucbvi.plots.figures import axes_or_new, finish, legend

        ax = axes_or_new(None)
        group = max(1, len(self.returns) // _POINTS_PLOTTED)
        skipped = len(self.returns) % group
        means = self.returns[skipped:].reshape(-1, group).mean(1)
        label = "training" if group == 1 else f"training, mean of {group:,} episodes"
        ax.plot(self.episode_ends[skipped + group - 1 :: group], means, label=label)
        if len(self.evaluation_steps):
            ax.plot(self.evaluation_steps, self.evaluation_returns, "o-", label="greedy")
        ax.set(xlabel="step", ylabel="return")
        legend(ax, *ax.get_legend_handles_labels())
        return finish(ax, title, path)

    def write_tables(self, folder: Path) -> None:
        """Write `returns.csv` and `evaluations.csv` in a folder."""
        rows = zip(count(1), self.episode_ends.tolist(), self.returns.tolist())
        write_csv(folder / "returns.csv", ["episode", "step", "return"], rows)
        greedy = self.evaluation_steps.tolist(), self.evaluation_returns.tolist()
        write_csv(folder / "evaluations.csv", ["step", "return"], zip(*greedy, strict=True))
