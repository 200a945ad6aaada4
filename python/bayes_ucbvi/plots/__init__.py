"""Pictures. Each function returns a Matplotlib figure, and none touches pyplot's global state."""

from bayes_ucbvi.plots.figures import new_figure, save
from bayes_ucbvi.plots.lines import curves, regret_curves

__all__ = ["curves", "new_figure", "regret_curves", "save"]
