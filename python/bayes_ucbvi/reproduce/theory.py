"""The figure of the two facts under the regret theorem: the crossing bounds, and optimism."""

import numpy as np
from matplotlib.figure import Figure

from bayes_ucbvi import plots
from bayes_ucbvi.reproduce.crossing import THRESHOLD
from bayes_ucbvi.reproduce.optimism import Optimism
from bayes_ucbvi.study import Summary


def plot(tails: Summary, found: dict[str, Optimism]) -> Figure:
    tail_axes, ratio_axes, below_axes, gap_axes = plots.panels(4)
    count, upper = (np.array([row[key] for row in tails]) for key in ("count", "upper"))
    labels = {"upper": "upper bound", "exact": "exact", "lower": "lower bound"}
    for ax, unit, ylabel, title in (
        (tail_axes, 1, f"P(mean ≥ {THRESHOLD})", "The Dirichlet tail between its bounds"),
        (ratio_axes, upper, "tail / upper bound", "They differ by powers of the count"),
    ):
        series = {labels[k]: (count, np.array([row[k] for row in tails]) / unit) for k in labels}
        plots.curves(series, xlabel="total count", ylabel=ylabel, title=title, ax=ax)
        ax.set_yscale("log")
    tail_axes.set_ylim(top=1)
    ratio_axes.set_xscale("log")
    for ax, name, floor, ylabel, title in (
        (below_axes, "below", 0, "share of Q below Q*", "How often optimism fails"),
        (gap_axes, "gap", -np.inf, "V - V* at the start", "How far optimism overshoots"),
    ):
        series = {f"{key}()": (each.episodes, getattr(each, name)) for key, each in found.items()}
        figure = plots.curves(
            series, xlabel="episode", ylabel=ylabel, floor=floor, title=title, ax=ax
        )
        ax.set_xscale("log")
    return figure
