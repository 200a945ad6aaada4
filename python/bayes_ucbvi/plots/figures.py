"""Making, labelling and saving figures."""

import io
import math
import textwrap
from collections.abc import Sequence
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
_MOST_LABELS_INSIDE, _MOST_COLUMNS = 8, 6
_LEGEND: dict[str, Any] = {"frameon": False, "fontsize": "small", "handlelength": 4}
_LETTER, _HANDLE = 0.07, 0.7  # their widths in a legend, in inches


class _OwnFigure(Figure):
    """A figure that notebooks show without pyplot, and that always embeds TrueType fonts."""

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
    strips = zip(figure.add_gridspec(rows, 1), sizes, strict=True)  # type: ignore[call-overload]
    return [figure.add_subplot(spot) for row, size in strips for spot in row.subgridspec(1, size)]


def axes_or_new(ax: Axes | None, width: float = 7.0, height: float = 4.4) -> Axes:
    return new_figure(width, height).add_subplot() if ax is None else ax


def legend(ax: Axes, handles: Sequence[Artist], labels: Sequence[str]) -> None:
    """Name the curves of one panel, clear of them. Call it once the panel has its labels."""
    figure, first = ax.figure, ax.get_legend() is None
    if isinstance(figure, _OwnFigure):
        drop = ((ax.xaxis.get_tightbbox() or ax.bbox).y0 - ax.bbox.y0) / figure.dpi
        below = offset_copy(ax.transAxes, figure, y=drop, units="inches")
        box = _legend(ax, handles, labels, loc="upper center")
        box.set_bbox_to_anchor((0.5, 0), below)
        if first and len(figure.axes) == 1:
            _make_room(figure, box)
    elif len(labels) > _MOST_LABELS_INSIDE:
        _legend(ax, handles, labels, loc="upper left", bbox_to_anchor=(1, 1), ncols=1)
    elif (box := _legend(ax, handles, labels, loc="upper left")) and ax.get_autoscaley_on():
        # The layout is the user's and may leave no margin, so the legend gets a strip inside.
        share = min(0.6, 1 - (box.get_window_extent().y0 - ax.bbox.y0) / ax.bbox.height)
        (bottom, _), scale = ax.get_ylim(), ax.yaxis.get_transform()
        low, high = scale.transform([bottom, ax.dataLim.y1])
        top = scale.inverted().transform([low + (high - low) / (0.97 - share)])[0]
        if math.isfinite(top) and top > bottom:
            ax.set_ylim(bottom, top, auto=True)


def shared_legend(figure: Figure, handles: Sequence[Artist], labels: Sequence[str]) -> None:
    """Put one legend for all the panels below them."""
    _make_room(figure, _legend(figure, handles, labels, loc="outside lower center"))


def _legend(owner: Any, handles: Sequence[Artist], labels: Sequence[str], **place: Any) -> Legend:
    """Give axes or a figure a legend, with as many columns as fit its width."""
    labels = list(map(wrapped, labels))
    longest = max(len(line) for label in labels for line in label.split("\n"))
    columns = owner.bbox.width / owner.figure.dpi // (_HANDLE + _LETTER * longest)
    place.setdefault("ncols", int(min(max(columns, 1), _MOST_COLUMNS)))
    # Labels are set afterwards, since Matplotlib drops those that start with an underscore.
    box: Legend = owner.legend(handles, [""] * len(handles), columnspacing=1.2, **_LEGEND, **place)
    for text, label in zip(box.get_texts(), labels, strict=True):
        text.set(text=label, **LITERAL)
    return box


def _make_room(figure: Figure, box: Legend) -> None:
    """Make the figure taller, so that a legend does not squeeze the panels."""
    figure.set_figheight(figure.get_figheight() + box.get_window_extent().height / figure.dpi)


def wrapped(text: str, width: int = 45) -> str:
    """Return a user's text in lines of at most `width` printable characters."""
    return textwrap.fill(printable(text), width)


def finish(drawn: Axes | Figure, title: str | None, path: StrPath | None) -> Figure:
    """Give axes or a figure its title, save the figure if there is a path, and return it."""
    if title is not None and isinstance(drawn, Figure):
        drawn.suptitle(printable(str(title)), **LITERAL)
    elif title is not None and isinstance(drawn, Axes):
        drawn.set_title(wrapped(str(title)), **LITERAL)
    figure = drawn.figure.figure
    if path is not None:
        save(figure, path)
    return figure


def save(figure: Figure, path: StrPath) -> None:
    """Write `figure` atomically, in the format that the suffix names: PNG if there is none."""
    suffix = Path(path).suffix[1:].lower() or "png"
    checks.choice(f"the suffix of {path}", suffix, figure.canvas.get_supported_filetypes())
    with atomic_write(path) as file, rc_context(_TRUETYPE):
        figure.savefig(file, format=suffix, dpi=150)
