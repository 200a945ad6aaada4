"""The suite's table and figure. Every ratio is to the mean regret of `PSRL()` on the same task."""

import math
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from bayes_ucbvi import plots
from bayes_ucbvi.reproduce import suite
from bayes_ucbvi.study import Study, Summary

RIVALS = [name for name in suite.ALGORITHMS if name != "PSRL"]


def _ratios(study: Study, task: str, algorithm: str) -> NDArray[np.float64]:
    """One for each seed."""
    psrl = study.regret(task, "PSRL").sum(axis=1).mean()
    return np.asarray(study.regret(task, algorithm).sum(axis=1) / (psrl or math.nan))


def table(study: Study, longer: Study | None) -> Summary:
    """A row for each task, and each half's geometric means. The last two columns are the
    default's: its worst seed, and how its regret grew in the `longer` runs.
    """
    rows = Summary()
    for half, tasks in suite.HALVES.items():
        part = [_row(study, longer, task) for task in study.models if task in tasks]
        if part:
            means = {name: math.prod(row[name] for row in part) for name in RIVALS}
            means = {name: product ** (1 / len(part)) for name, product in means.items()}
            rows += [*part, dict.fromkeys(part[0]) | {"task": f"{half} half"} | means]
    return rows


def _row(study: Study, longer: Study | None, task: str) -> dict[str, Any]:
    psrl, growth = study.regret(task, "PSRL"), None
    if longer is not None and task in longer.models:
        first = study.regret(task, "default").sum()
        growth = float(longer.regret(task, "default").sum() / (first or math.nan))
    return {
        "task": task,
        "episodes": psrl.shape[1],
        "PSRL's regret": float(psrl.sum(axis=1).mean()),
        **{name: float(_ratios(study, task, name).mean()) for name in RIVALS},
        "worst seed": float(_ratios(study, task, "default").max()),
        f"{suite.LONGER}x longer": growth,
    }


def plot(study: Study) -> Figure:
    """Each algorithm's mean, on a line from its best seed to its worst."""
    tasks = study.models
    figure = plots.new_figure(8, 1.6 + 0.75 * len(tasks))
    ax = figure.add_subplot()
    for place, name in enumerate(RIVALS):
        ratios = [_ratios(study, task, name) for task in tasks]
        heights = np.arange(len(tasks)) + 0.9 / len(RIVALS) * (place - (len(RIVALS) - 1) / 2)
        means = [r.mean() for r in ratios]
        (dots,) = ax.plot(means, heights, "osD^vPX<>"[place], ms=4.5, label=name)
        ends = [r.min() for r in ratios], [r.max() for r in ratios]
        ax.hlines(heights, *ends, color=dots.get_color(), linewidth=1, alpha=0.6)
    for row in range(0, len(tasks), 2):
        ax.axhspan(row - 0.5, row + 0.5, color="0.95", zorder=0)
    ax.axvline(1, color="black", linewidth=1)
    ax.set_yticks(range(len(tasks)), [t + (" (test)" if t in suite.TEST else "") for t in tasks])
    ax.set(xscale="log", xlim=(0.01, 100), ylim=(len(tasks) - 0.5, -0.5))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.set_xlabel("regret over PSRL's: the mean, and the best to the worst seed")
    figure.legend(loc="outside upper center", ncols=5, frameon=False)
    return figure
