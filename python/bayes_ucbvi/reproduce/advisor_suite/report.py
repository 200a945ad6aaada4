"""The suite's tables and figure. Shortfalls are medians over seeds, and regrets are means."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from bayes_ucbvi import plots
from bayes_ucbvi.reproduce.advisor_suite.runs import Job, Run, task_named
from bayes_ucbvi.terminal.records import Records

NEAR = 0.05  # a shortfall that counts as the best policy
_WORSE = 0.02  # of shortfall, than the rule
_FOUND = 0.1  # a shortfall that no policy reaches without the hidden cell
_DRAWN = {"advisor": "-", "factored PSRL": ":", "flat": "--"}


class Arm:
    """One learner's runs on one task. What it was not run long enough for is NaN."""

    def __init__(self, results: Mapping[Job, Run], task: str, arm: str) -> None:
        runs = [run for job, run in results.items() if (job.task, job.arm) == (task, arm)]
        self.looks = [episodes for episodes, _ in runs[0].looks] if runs else []
        self.shortfalls = np.array([[value for _, value in run.looks] for run in runs])
        self._regret = np.mean([run.regret for run in runs], axis=0) if runs else np.zeros(0)

    def regret(self, episodes: int) -> float:
        return float(self._regret[:episodes].sum()) if episodes <= len(self._regret) else math.nan

    def shortfall(self, episodes: int) -> float:
        if episodes not in self.looks:
            return math.nan
        return float(np.median(self.shortfalls[:, self.looks.index(episodes)]))

    def share_above(self, shortfall: float) -> float:
        return float(np.mean(self.shortfalls > shortfall)) if self.looks else math.nan

    def needs(self, shortfall: float) -> float:
        """The first look at which the median is that small."""
        return next((n for n in self.looks if self.shortfall(n) <= shortfall), math.nan)


def tables(results: Mapping[Job, Run]) -> dict[str, Records]:
    """By the name of each table's file."""
    found: dict[str, Records] = {}
    for name in dict.fromkeys(job.task for job in results):
        for table, row in _rows(results, name).items():
            cells = {title: None if np.isnan(value) else value for title, value in row.items()}
            found.setdefault(table, Records()).append({"task": name} | cells)
    if len(rows := found.get("structure", Records())) > 1:
        means: dict[str, Any] = dict.fromkeys(rows[0]) | {"task": "geometric mean"}
        for title in "regret / flat's", "rival's / flat's":
            if all(row[title] for row in rows):
                means[title] = math.prod(row[title] for row in rows) ** (1 / len(rows))
        rows.append(means)
    return found


def _rows(results: Mapping[Job, Run], name: str) -> dict[str, dict[str, float]]:
    task = task_named(name)
    arms = "advisor", "flat", "factored PSRL", "rough", "misleading", "baseline", "batches"
    own, flat, rival, rough, misled, ruled, batches = (Arm(results, name, arm) for arm in arms)
    if task.kind == "meaningless":
        row = {f"regret / flat's, {n}": _over(own.regret(n), flat.regret(n)) for n in (100, 400)}
        for n in 100, 200:
            row |= {f"flat at {n}": flat.shortfall(n), f"at {2 * n}": own.shortfall(2 * n)}
        return {"meaningless": row}
    if task.kind == "hidden":
        return {"hidden": {"found by": own.needs(_FOUND), "flat finds it by": flat.needs(_FOUND)}}
    rule = task.shortfall(task.baseline_policy)
    return {
        "structure": {
            "regret / flat's": _over(own.regret(100), flat.regret(100)),
            "rival's / flat's": _over(rival.regret(100), flat.regret(100)),
            "at 20": own.shortfall(20),
            "at 50": own.shortfall(50),
            "rival at 20": rival.shortfall(20),
            "flat at 100": flat.shortfall(100),
        },
        "knowledge": {
            "rough: regret / own": _over(rough.regret(10), own.regret(10)),
            "misled at 50": misled.shortfall(50),
            "the rule": rule,
            "with it at 50": ruled.shortfall(50),
            "looks worse than it": ruled.share_above(rule + _WORSE),
        },
        "episodes": {
            "one at a time": own.needs(NEAR),
            "eight at a time": batches.needs(NEAR),
            "factored PSRL": rival.needs(NEAR),
            "flat": flat.needs(NEAR),
        },
    }


def _over(regret: float, other: float) -> float:
    return regret / other if other else math.nan


def plot(results: Mapping[Job, Run]) -> Figure:
    """The value of the advice against episodes: the median seed, in a band from worst to best."""
    names = list(dict.fromkeys(job.task for job in results))
    axes = plots.panels(len(names))
    for ax, name in zip(axes, names, strict=True):
        _draw(ax, results, name)
    figure = axes[0].figure
    assert isinstance(figure, Figure)
    labelled = {line.get_label(): line for ax in axes for line in ax.get_legend_handles_labels()[0]}
    figure.legend(handles=labelled.values(), loc="outside upper center", ncols=5, frameon=False)
    return figure


def _draw(ax: Axes, results: Mapping[Job, Run], name: str) -> None:
    task = task_named(name)
    span = task.best_value - task.random_value

    def value(shortfall: Any) -> NDArray[np.float64]:
        return np.asarray(task.best_value - span * shortfall)

    for place, (label, dashes) in enumerate(_DRAWN.items()):
        if (arm := Arm(results, name, label)).looks:
            low, middle, high = np.quantile(value(arm.shortfalls), [0, 0.5, 1], axis=0)
            ax.plot(arm.looks, middle, dashes, color=f"C{place}", label=label)
            ax.fill_between(arm.looks, low, high, color=f"C{place}", alpha=0.15, linewidth=0)
    ax.axhline(task.best_value, color="black", linewidth=1, label="best policy")
    rule = float(value(task.shortfall(task.baseline_policy)))
    ax.axhline(rule, color="0.4", linewidth=1, linestyle="-.", label="rule of thumb")
    ax.set(xscale="log", xlabel="episodes", ylabel="expected return of the advice", title=name)
    ax.set_ylim(task.random_value - 0.1 * span, task.best_value + 0.05 * span)
    ax.xaxis.set_major_formatter("{x:g}")
    ax.spines[["top", "right"]].set_visible(False)
