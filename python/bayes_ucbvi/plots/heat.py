"""Heat maps of a choice over two variables."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps, colors
from matplotlib.axis import Axis as DrawnAxis
from matplotlib.figure import Figure
from numpy.typing import NDArray

from bayes_ucbvi.files.atomic import StrPath
from bayes_ucbvi.plots.figures import LITERAL, new_figure, save
from bayes_ucbvi.terminal import printable

_MOST_TICKS = 12
_LONGEST_LABEL = 30


class Axis(NamedTuple):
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
    figure = new_figure(5.0 * len(maps), 4.0 if len(up.labels) > 1 else 2.4)
    for ax, (choice, squares) in zip(
        figure.subplots(1, len(maps), squeeze=False)[0], maps, strict=True
    ):
        count = len(choice.labels)
        shades = colors.ListedColormap(colormaps["viridis"](np.linspace(0.1, 0.95, count)))
        image = ax.imshow(
            squares,
            cmap=shades.with_extremes(bad="0.9"),
            norm=colors.Normalize(-0.5, count - 0.5),
            origin="lower",
            aspect="auto",
            interpolation="nearest",
        )
        if shaded is not None and shaded.any():
            veil = np.where(shaded[..., None], (0.85, 0.85, 0.85, 0.7), 0)
            ax.imshow(veil, origin="lower", aspect="auto", interpolation="nearest")
            ax.set_title("grey: no data", fontsize="small", loc="right")
        _label(ax.xaxis, across)
        _label(ax.yaxis, up)
        _label(figure.colorbar(image, ax=ax).ax.yaxis, choice)
    figure.suptitle(printable(title), **LITERAL)
    if path is not None:
        save(figure, path)
    return figure


def _text(label: Any) -> str:
    return f"{label:.7g}" if isinstance(label, float) else str(label)


def _label(drawn: DrawnAxis, axis: Axis) -> None:
    ticks = range(0, len(axis.labels), -(-len(axis.labels) // _MOST_TICKS))
    texts = [printable(_text(axis.labels[tick]))[:_LONGEST_LABEL] for tick in ticks]
    crowded = drawn.axis_name == "x" and sum(map(len, texts)) > 36  # type: ignore[attr-defined]
    drawn.set_ticks(ticks, texts, rotation=90 * crowded, **LITERAL)
    drawn.set_label_text(printable(axis.name), **LITERAL)
