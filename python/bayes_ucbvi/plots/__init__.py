"""Pictures. Each function returns a Matplotlib figure, and none touches pyplot's global state."""

from bayes_ucbvi.plots.figures import new_figure, panels, save
from bayes_ucbvi.plots.lines import curves, regret_curves
from bayes_ucbvi.plots.maps import grid_map, grid_maps

__all__ = ["curves", "grid_map", "grid_maps", "new_figure", "panels", "regret_curves", "save"]
