"""Making, labelling and saving figures."""

import io
import math
import textwrap
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.transforms import offset_copy

from bayes_ucbvi.base import checks
from bayes_ucbvi.files.atomic import StrPath, atomic_write
from bayes_ucbvi.terminal import printable

# Text properties under which `$x$` and `a_b` are drawn as typed.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
# Matplotlib's default is Type 3, which many journals refuse.
_TRUETYPE: Any = {"pdf.fonttype": 42, "ps.fonttype": 42}
_MOST_LABELS_INSIDE = 8
_LABEL_WIDTH = 45
_MOST_COLUMNS = 6
_LEGEND: dict[str, Any] = {"frameon": False, "fontsize": "small", "handlelength": 4}


class _OwnFigure(Figure):
    """A figure that notebooks display although pyplot has never seen it, and that embeds TrueType
    fonts however it is saved.
    """

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with rc_context(_TRUETYPE):
            super().savefig(*arguments, **options)


def new_figure(width: float = 7.0, height: float = 4.4) -> Figure:
    """Return an empty figure, of a size in inches."""
    return _OwnFigure(figsize=(width, height), layout="constrained")


def panels(count: int, width: float = 5.2, height: float = 3.8) -> list[Axes]:
    """Return the axes of a new figure of `count` panels, each of a size in inches."""
    count = checks.integer("count", count, 1, 10_000)
    rows = 1 if count <= 3 else max(2, math.isqrt(count))
    few, extra = divmod(count, rows)
    sizes = [few + (row < extra) for row in range(rows)]
    figure = new_figure() if count == 1 else new_figure(width * sizes[0], height * rows)
    if not extra:
        return list(figure.subplots(rows, few, squeeze=False).flat)
    strips = zip(figure.add_gridspec(rows, 1), sizes, strict=True)  # type: ignore[call-overload]
    return [
        figure.add_subplot(spot) for strip, size in strips for spot in strip.subgridspec(1, size)
    ]


def axes_or_new(ax: Axes | None, width: float = 7.0, height: float = 4.4) -> Axes:
    return new_figure(width, height).add_subplot() if ax is None else ax


def legend(ax: Axes, handles: Sequence[Artist], labels: Sequence[str]) -> None:
    """Name the curves of one panel, clear of them. Call it once the panel has its labels."""
    figure = ax.figure
    if isinstance(figure, _OwnFigure):
        labelled = ax.xaxis.get_tightbbox() or ax.bbox
        drop = (labelled.y0 - ax.bbox.y0) / figure.dpi
        below = offset_copy(ax.transAxes, figure, y=drop, units="inches")
        place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": below}
        first = ax.get_legend() is None
        width = 1.1 * ax.bbox.width  # the layout has yet to take up the margins
        box = _fitted(partial(ax.legend, **place), handles, labels, width)
        if first and len(figure.axes) == 1:
            _make_room(figure, box)
    elif len(labels) > _MOST_LABELS_INSIDE:
        _made(partial(ax.legend, loc="upper left", bbox_to_anchor=(1, 1)), handles, labels)
    else:
        # The layout is the user's and may leave no margin, so the legend gets a strip inside.
        box = _fitted(partial(ax.legend, loc="upper left"), handles, labels, ax.bbox.width)
        share = min(0.6, 1 - (box.get_window_extent().y0 - ax.bbox.y0) / ax.bbox.height)
        if ax.get_autoscaley_on():
            (bottom, _), scale = ax.get_ylim(), ax.yaxis.get_transform()
            low, high = scale.transform([bottom, ax.dataLim.y1])
            top = scale.inverted().transform([low + (high - low) / (0.97 - share)])[0]
            if math.isfinite(top) and top > bottom:
                ax.set_ylim(bottom, top, auto=True)


def shared_legend(figure: Figure, handles: Sequence[Artist], labels: Sequence[str]) -> None:
    """Put one legend for all the panels below them."""
    make = partial(figure.legend, loc="outside lower center")
    _make_room(figure, _fitted(make, handles, labels, figure.bbox.width))


def _fitted(
    make: Callable[..., Legend], handles: Sequence[Artist], labels: Sequence[str], width: float
) -> Legend:
    """Return a legend with the fewest rows that fit in `width` pixels."""
    for columns in range(min(len(labels), _MOST_COLUMNS), 1, -1):
        rows = math.ceil(len(labels) / columns)
        if math.ceil(len(labels) / rows) == columns:  # or fewer would do as well
            box = _made(make, handles, labels, columns)
            if box.get_window_extent().width <= width:
                return box
            box.remove()
    return _made(make, handles, labels)


def _made(
    make: Callable[..., Legend], handles: Sequence[Artist], labels: Sequence[str], columns: int = 1
) -> Legend:
    # Labels are set afterwards, since Matplotlib drops those that start with an underscore.
    box = make(handles, [""] * len(handles), ncols=columns, columnspacing=1.2, **_LEGEND)
    for text, label in zip(box.get_texts(), labels, strict=True):
        text.set(text=wrapped(label), **LITERAL)
    return box


def _make_room(figure: Figure, box: Legend) -> None:
    """Make the figure taller, so that a legend does not squeeze the panels."""
    figure.set_figheight(figure.get_figheight() + box.get_window_extent().height / figure.dpi)


def wrapped(text: str, width: int = _LABEL_WIDTH) -> str:
    return textwrap.fill(printable(text), width)


def finish(ax: Axes, title: str | None, path: StrPath | None) -> Figure:
    """Give `ax` its title, save its figure if there is a path, and return the figure."""
    if title is not None:
        ax.set_title(wrapped(str(title)), **LITERAL)
    figure = ax.figure.figure
    assert isinstance(figure, Figure)
    if path is not None:
        save(figure, path)
    return figure


def save(figure: Figure, path: StrPath) -> None:
    """Write `figure` atomically, in the format that the suffix names: PNG if there is none."""
    suffix = Path(path).suffix[1:].lower() or "png"
    checks.choice(f"the suffix of {path}", suffix, figure.canvas.get_supported_filetypes())
    with atomic_write(path) as file, rc_context(_TRUETYPE):
        figure.savefig(file, format=suffix, dpi=150)
