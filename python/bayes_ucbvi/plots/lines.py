"""Curves averaged over seeds."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from bayes_ucbvi.base import checks
from bayes_ucbvi.base.averages import mean_interval
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.files.atomic import StrPath
from bayes_ucbvi.plots.figures import LITERAL, axes_or_new, finish, legend

_MOST_POINTS = 2000
_COLOURS = 10
_DASHES = ("-", "--", ":", "-.")


def curves(
    series: Mapping[str, tuple[ArrayLike, ArrayLike]],
    *,
    xlabel: str,
    ylabel: str,
    floor: float = -np.inf,
    title: str | None = None,
    path: StrPath | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw each `label: (x, y)`, where y is (seeds, n) or (n,), as its mean and 95% interval.

    Intervals stop at `floor`, the least that y can be.
    """
    ax = axes_or_new(ax)
    lines, shade = [], min(0.2, 1 / max(len(series), 1))
    for index, (label, (x, y)) in enumerate(series.items()):
        x, y = checks.floats("x", x), np.atleast_2d(checks.floats("y", y))
        if y.ndim != 2 or len(y) == 0 or x.shape != y.shape[1:]:
            raise InputError(
                f"{label!r} needs x of shape (n,) and y (seeds, n), not {x.shape} and {y.shape}"
            )
        shown = np.linspace(0, len(x) - 1, min(len(x), _MOST_POINTS)).round().astype(int)
        mean, low, high = mean_interval(y[:, shown], floor=floor)
        dashes = _DASHES[index // _COLOURS % len(_DASHES)]
        (line,) = ax.plot(x[shown], mean, linestyle=dashes, marker="o" if len(x) == 1 else "")
        if len(y) > 1:
            ax.fill_between(x[shown], low, high, color=line.get_color(), alpha=shade, linewidth=0)
        lines.append(line)
    if len(lines) <= _COLOURS * len(_DASHES):  # beyond that, styles repeat
        legend(ax, lines, [str(label) for label in series])
    ax.set_xlabel(xlabel, **LITERAL)
    ax.set_ylabel(ylabel, **LITERAL)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(alpha=0.25)
    return finish(ax, title, path)


def regret_curves(
    regrets: Mapping[str, ArrayLike],
    *,
    unit: str = "episode",
    title: str | None = None,
    path: StrPath | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw cumulative regret from each `label: regret of every episode`, (seeds, episodes)."""
    series = {}
    for label, regret in regrets.items():
        total = np.atleast_2d(checks.floats("regret", regret)).cumsum(axis=-1)
        series[label] = (np.arange(1, total.shape[-1] + 1), total)
    return curves(
        series, xlabel=unit, ylabel="cumulative regret", floor=0, title=title, path=path, ax=ax
    )
