"""Maps of grid worlds."""

from typing import Any

import numpy as np
from matplotlib import colormaps, colors
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike, NDArray

from bayes_ucbvi.base import checks
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.files.atomic import StrPath
from bayes_ucbvi.plots.figures import axes_or_new, finish, new_figure

_WALL_COLOUR = "0.35"
_ARROWS: Any = {"angles": "xy", "units": "xy", "scale": 1, "width": 0.07, "pivot": "middle"}

# An `MDP`, whose layer is above this one. A map reads its sizes, starts, terminal states and grid.
GridWorld = Any


def grid_map(
    mdp: GridWorld,
    values: ArrayLike | None = None,
    policy: ArrayLike | None = None,
    *,
    counts: bool = False,
    title: str | None = None,
    path: StrPath | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Colour each state by `values` (S,), draw `policy` (S,) as arrows, and ring the starts.

    With `counts` the scale is logarithmic, and a count of 0 is white.
    """
    ax, grid = axes_or_new(ax, *_panel_size(mdp)), mdp.grid
    rows, columns = grid.positions.T
    image = np.full(grid.shape, np.nan)
    image[rows, columns] = 0 if values is None else _by_state("values", values, mdp)
    palette = colormaps["YlGnBu"](np.linspace(0.05, 0.7, 256))  # arrows stay legible
    shades = colors.ListedColormap(palette).with_extremes(bad=_WALL_COLOUR, under="white")
    scale = None
    if counts or values is None:
        scale = colors.LogNorm(1, max(10, np.nanmax(image)))
        image = np.maximum(image, 0.5)
    drawn = ax.imshow(image, cmap=shades, norm=scale, interpolation="nearest")
    if values is not None:
        ax.figure.colorbar(drawn, cax=ax.inset_axes((1.02, 0, 0.3 / grid.shape[1], 1)))
    if policy is not None:
        actions = _by_state("policy", policy, mdp)
        if not np.isin(actions, np.arange(mdp.actions)).all():
            raise InputError(f"policy must hold actions from 0 to {mdp.actions - 1}")
        down, right = 0.6 * grid.moves[actions.astype(int)].T * ~mdp.terminal
        ax.quiver(columns, rows, right, down, minlength=0, **_ARROWS)
    starts = mdp.initial_distribution > 0
    ax.scatter(columns[starts], rows[starts], s=190, facecolors="none", edgecolors="crimson")
    ax.set(xticks=[], yticks=[])
    return finish(ax, title, path)


def grid_maps(
    mdp: GridWorld,
    *,
    visits: ArrayLike | None = None,
    values: ArrayLike | None = None,
    policy: ArrayLike | None = None,
    step: int = 0,
    title: str | None = None,
    path: StrPath | None = None,
) -> Figure:
    """Draw a map of each given: `visits`, and `values` (H+1, S) and `policy` (H, S) at `step`.

    `visits` is a count for each state, or an agent's `visits`. With no horizon, `values` and
    `policy` are (S,).
    """
    step = checks.integer("step", step, 0, mdp.horizon - 1)
    panels: dict[str, dict[str, Any]] = {}
    if visits is not None:
        visits = np.asarray(visits)
        if visits.ndim == 3 and visits.strides[0] == 0:  # every step is a view of the same counts
            visits = visits[0].sum(1)
        elif visits.ndim == 3 or (visits.ndim == 2 and mdp.horizon == np.inf):
            visits = visits.sum((0, 2) if visits.ndim == 3 else 1)
        panels["visits"] = {"values": visits, "counts": True}
    for name, table in ("values", values), ("policy", policy):
        if table is not None and mdp.horizon == np.inf:
            panels[name] = {name: table}
        elif table is not None:
            if np.ndim(table) != 2 or len(np.asarray(table)) < mdp.horizon:
                raise InputError(f"{name} needs one row a step, not shape {np.shape(table)}")
            panels[f"{name} at step {step}"] = {name: np.asarray(table)[step]}
    if not panels:
        raise InputError("give at least one of visits, values and policy")
    width, height = _panel_size(mdp)
    rows, columns = (len(panels), 1) if width > 2 * height else (1, len(panels))
    figure = new_figure(columns * width, rows * height)
    for ax, name in zip(figure.subplots(rows, columns, squeeze=False).flat, panels, strict=True):
        grid_map(mdp, **panels[name], title=name, ax=ax)
    return finish(figure, title, path)


def _panel_size(mdp: GridWorld) -> tuple[float, float]:
    if mdp.grid is None:
        raise InputError("only a grid world has a map, and this model is not one")
    rows, columns = mdp.grid.shape
    side = min(0.6, 8.5 / columns, 4.5 / rows)  # inches
    return side * columns + 1.2, side * rows + 0.6


def _by_state(name: str, value: ArrayLike, mdp: GridWorld) -> NDArray[np.float64]:
    array = checks.floats(name, value)
    if array.shape != (mdp.states,):
        raise InputError(f"{name} must have one entry a state, ({mdp.states},), not {array.shape}")
    return array
