"""Learning curves, as means over seeds with confidence intervals."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike, NDArray

from bayes_ucbvi.base import checks
from bayes_ucbvi.base.averages import mean_interval
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.files.atomic import StrPath
from bayes_ucbvi.plots import figures
from bayes_ucbvi.plots.figures import LITERAL, finish

_MOST_POINTS, _MOST_BLOCKS = 2000, 20  # of a curve, and of episodes whose returns are averaged
_PANEL = 3.5, 2.7  # inches, so that two fill the width of a page at their own size
_TITLE_WIDTH = 30
_MARKS = 6  # on a curve
# The two counts have no common factor, so every pair comes up before any repeats.
_DASHES: Any = "-", (0, (5, 2)), (0, (1, 1.3)), (0, (6, 1.5, 1, 1.5)), (0, (4, 1.2, 1, 1.2, 1, 1.2))
_MARKERS = "os^Dv<P>X"
_MOST_STYLES = len(_DASHES) * len(_MARKERS)


class Panel(NamedTuple):
    """Each `label: (x, y)`, where y is (seeds, n) or (n,). `floor` is the least that y can be."""

    series: Mapping[str, tuple[ArrayLike, ArrayLike]]
    xlabel: str
    ylabel: str
    floor: float = -np.inf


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
    return _alone(Panel(series, xlabel, ylabel, floor), title, path, ax)


def regret_curves(
    regrets: Mapping[str, ArrayLike],
    *,
    unit: str = "episode",
    title: str | None = None,
    path: StrPath | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw cumulative regret from each `label: regret of every episode`, (seeds, episodes)."""
    return _alone(regret_panel(regrets, unit), title, path, ax)


def regret_panel(regrets: Mapping[str, ArrayLike], unit: str) -> Panel:
    series = {}
    for label, regret in regrets.items():
        total = np.atleast_2d(checks.floats("regret", regret)).cumsum(axis=-1)
        series[label] = (np.arange(1, total.shape[-1] + 1), total)
    return Panel(series, unit, "cumulative regret", floor=0)


def return_panel(returns: Mapping[str, NDArray[np.float64]], unit: str) -> Panel:
    """Return each seed's means over blocks of episodes, since single ones are too noisy."""
    series, size = {}, 1
    for label, values in returns.items():
        length = values.shape[1]
        size = math.ceil(length / _MOST_BLOCKS)
        edges = np.append(np.arange(0, length - size + 1, size), length)  # the last takes the rest
        means = np.add.reduceat(values, edges[:-1], axis=1) / np.diff(edges)
        series[label] = (edges[:-1] + 1 + edges[1:]) / 2, means
    name = "return" if unit == "episode" else "reward"
    return Panel(series, unit, name if size == 1 else f"{name}, mean of {size:,} {unit}s")


def side_by_side(
    by_title: Mapping[str, Panel], path: StrPath | None = None, ax: Axes | None = None
) -> Figure:
    """Draw panels that share their styles and one legend. `ax` is for a single panel."""
    if len(by_title) == 1:
        ((title, panel),) = by_title.items()
        return _alone(panel, title, path, ax)
    labels = dict.fromkeys(label for panel in by_title.values() for label in panel.series)
    styles = {label: style for style, label in enumerate(labels)}
    lines: dict[str, Line2D] = {}
    axes = figures.panels(len(by_title), *_PANEL)
    for ax, (title, panel) in zip(axes, by_title.items(), strict=True):
        lines |= _draw(ax, panel, styles)
        ax.set_title(figures.wrapped(title, _TITLE_WIDTH), fontsize="medium", **LITERAL)
        ax.locator_params("x", nbins=4, integer=True)
    figure = finish(axes[0], None, None)
    if 0 < len(styles) <= _MOST_STYLES:
        figures.shared_legend(figure, [lines[label] for label in styles], list(styles))
    return finish(figure, None, path)


def _alone(panel: Panel, title: str | None, path: StrPath | None, ax: Axes | None) -> Figure:
    ax = figures.axes_or_new(ax)
    styles = {label: style for style, label in enumerate(panel.series, len(ax.lines))}
    lines = _draw(ax, panel, styles)
    if 0 < len(lines) <= _MOST_STYLES:
        figures.legend(ax, list(lines.values()), list(map(str, lines)))
    return finish(ax, title, path)


def _draw(ax: Axes, panel: Panel, styles: Mapping[str, int]) -> dict[str, Line2D]:
    lines, count = {}, len(panel.series)
    for place, (label, (x, y)) in enumerate(panel.series.items()):
        x, y = checks.floats("x", x), np.atleast_2d(checks.floats("y", y))
        if y.ndim != 2 or len(y) == 0 or x.shape != y.shape[1:]:
            raise InputError(f"{label!r} needs shapes (n,) and (seeds, n): {x.shape}, {y.shape}")
        shown = np.linspace(0, len(x) - 1, min(len(x), _MOST_POINTS)).round().astype(int)
        mean, low, high = mean_interval(y[:, shown], floor=panel.floor)
        # Each curve's marks fall between the others', so that equal curves can both be seen.
        marks = (np.arange(_MARKS) + (place + 0.5) / count) * len(shown) / _MARKS
        style = styles[label]
        (lines[label],) = ax.plot(
            x[shown],
            mean,
            color=f"C{style}",
            linestyle=_DASHES[style % len(_DASHES)],
            marker=_MARKERS[style % len(_MARKERS)],
            markevery=np.unique(marks.astype(int)).tolist() if len(shown) else None,
            markersize=4.5,
            markerfacecolor="white",
        )
        if len(y) > 1:
            shade = min(0.15, 1 / count)
            ax.fill_between(x[shown], low, high, color=f"C{style}", alpha=shade, linewidth=0)
    ax.set_xlabel(panel.xlabel, **LITERAL)
    ax.set_ylabel(panel.ylabel, **LITERAL)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(alpha=0.25)
    return lines
