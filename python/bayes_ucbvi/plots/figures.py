"""Making, labelling and saving figures."""

import io
import math
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayes_ucbvi.base import checks
from bayes_ucbvi.files.atomic import StrPath, atomic_write
from bayes_ucbvi.terminal import printable

# Text properties under which `$x$` and `a_b` are drawn as typed.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
_MOST_LABELS_INSIDE = 8
_LABEL_WIDTH = 45


class _NotebookFigure(Figure):
    """A figure that notebooks display although pyplot has never seen it."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def new_figure(width: float = 7.0, height: float = 4.4) -> Figure:
    """An empty figure, of a size in inches."""
    return _NotebookFigure(figsize=(width, height), layout="constrained")


def panels(count: int) -> list[Axes]:
    """The axes of a new figure with `count` panels, in a grid that is about square."""
    columns = math.ceil(math.sqrt(count))
    rows = math.ceil(count / columns)
    figure = new_figure() if count == 1 else new_figure(5.2 * columns, 3.8 * rows)
    return [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


def axes_or_new(ax: Axes | None, width: float = 7.0, height: float = 4.4) -> Axes:
    return new_figure(width, height).add_subplot() if ax is None else ax


def legend(ax: Axes, handles: Sequence[Artist], labels: Sequence[str]) -> None:
    labels = [_wrapped(label) for label in labels]
    place: dict[str, Any] = {"fontsize": "small"}
    if len(labels) > _MOST_LABELS_INSIDE:
        place = {"loc": "upper left", "bbox_to_anchor": (1, 1), "fontsize": "x-small"}
        _make_room(ax, lines=sum(1 + label.count("\n") for label in labels))
    # Labels are set afterwards, since Matplotlib drops those that start with an underscore.
    box = ax.legend(handles, [""] * len(handles), frameon=False, **place)
    for text, label in zip(box.get_texts(), labels, strict=True):
        text.set(text=label, **LITERAL)


def _make_room(ax: Axes, lines: int) -> None:
    """Enlarge a figure of ours for a legend of this many lines beside each panel."""
    if isinstance(ax.figure, _NotebookFigure) and (grid := ax.get_gridspec()) is not None:
        needed = 7.5 * grid.ncols, (1 + 0.15 * lines) * grid.nrows  # inches
        width, height = map(max, ax.figure.get_size_inches(), needed)
        ax.figure.set_size_inches(width, height)


def _wrapped(text: str) -> str:
    return textwrap.fill(printable(text), _LABEL_WIDTH)


def finish(ax: Axes, title: str | None, path: StrPath | None) -> Figure:
    """Give `ax` its title, save its figure if there is a path, and return the figure."""
    if title is not None:
        ax.set_title(_wrapped(str(title)), **LITERAL)
    figure = ax.figure.figure
    assert isinstance(figure, Figure)
    if path is not None:
        save(figure, path)
    return figure


def save(figure: Figure, path: StrPath) -> None:
    """Write `figure` atomically, in the format that the suffix names: PNG if there is none."""
    suffix = Path(path).suffix[1:].lower() or "png"
    checks.choice(f"the suffix of {path}", suffix, figure.canvas.get_supported_filetypes())
    with atomic_write(path) as file:
        figure.savefig(file, format=suffix, dpi=150)
