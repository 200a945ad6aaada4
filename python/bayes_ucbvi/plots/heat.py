"""Heat maps of a choice over two variables."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps, colors
from matplotlib.axis import Axis as DrawnAxis
from matplotlib.figure import Figure
from numpy.typing import NDArray

from bayes_ucbvi.files.atomic import StrPath
from bayes_ucbvi.plots.figures import LITERAL, finish, new_figure
from bayes_ucbvi.terminal import printable

_MOST_TICKS, _LONGEST_LABEL = 12, 30
_SQUARES: Any = {"origin": "lower", "aspect": "auto", "interpolation": "nearest"}


class Axis(NamedTuple):
    """A variable's name, and its values in the order drawn."""

    name: str
    labels: Sequence[Any]


def heat_maps(
    maps: Sequence[tuple[Axis, NDArray[np.floating]]],
    across: Axis,
    up: Axis,
    *,
    title: str,
    path: StrPath | None = None,
    shaded: NDArray[np.bool_] | None = None,
) -> Figure:
    """Draw a panel for each map, `(up, across)` positions among its own axis's labels, or NaN."""
    width = sum(4.5 + _room(up) + _room(choice) for choice, _ in maps)
    figure = new_figure(width, (3.8 if len(up.labels) > 1 else 2.2) + _room(across))
    axes = figure.subplots(1, len(maps), squeeze=False)[0]
    for ax, (choice, squares) in zip(axes, maps, strict=True):
        scale = colors.Normalize(-0.5, (count := len(choice.labels)) - 0.5)
        shades = colors.ListedColormap(colormaps["viridis"](np.linspace(0.1, 0.95, count)))
        image = ax.imshow(squares, shades.with_extremes(bad="0.9"), scale, **_SQUARES)
        if shaded is not None and shaded.any():
            ax.imshow(np.where(shaded[..., None], (0.85, 0.85, 0.85, 0.7), 0), **_SQUARES)
            ax.set_title("grey: no data", fontsize="small", loc="right")
        _label(ax.xaxis, across)
        _label(ax.yaxis, up)
        _label(figure.colorbar(image, ax=ax).ax.yaxis, choice)
    return finish(figure, title, path)


def _room(axis: Axis) -> float:
    """Return about the inches that an axis's longest label takes."""
    texts = (f"{v:.7g}" if isinstance(v, float) else printable(str(v)) for v in axis.labels)
    return 0.09 * min(max(map(len, texts)), _LONGEST_LABEL)


def _label(drawn: DrawnAxis, axis: Axis) -> None:
    ticks = range(0, len(axis.labels), -(-len(axis.labels) // _MOST_TICKS))
    texts = [f"{v:.7g}" if isinstance(v := axis.labels[i], float) else str(v) for i in ticks]
    texts = [printable(text)[:_LONGEST_LABEL] for text in texts]
    crowded = drawn.axis_name == "x" and sum(map(len, texts)) > 36  # type: ignore[attr-defined]
    drawn.set_ticks(ticks, texts, rotation=90 * crowded, **LITERAL)
    drawn.set_label_text(printable(axis.name), **LITERAL)
