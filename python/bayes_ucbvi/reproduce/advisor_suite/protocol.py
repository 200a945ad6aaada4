"""The advisor suite's protocol, tables and figure.

Shortfalls are medians over seeds, and regrets are means.
"""

import math
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from bayes_ucbvi import plots
from bayes_ucbvi.models.mdp import MDP
from bayes_ucbvi.reproduce.advisor_suite import TEST, TUNING
from bayes_ucbvi.reproduce.advisor_suite.runs import ARMS, Arm, task_named
from bayes_ucbvi.reproduce.harness import Experiment, Studies, Suite, geometric_means
from bayes_ucbvi.terminal.records import Records

_SEEDS = 5
_TRAP_EPISODES = {"advisor": 400, "flat": 400}
_EPISODES = {
    "advisor": 100,
    "flat": 800,
    "factored PSRL": 100,
    "rough": 10,
    "misleading": 50,
    "baseline": 50,
    "batches": 104,
}
_TITLES = {
    "structure": "Regret in 100 episodes, and the advice's shortfall. The rival is factored PSRL",
    "knowledge": "With a rough model, a misleading one, and a rule of thumb",
    "episodes": "Episodes to a shortfall of 0.05",
    "meaningless": "Where the variables mean nothing: regret, and shortfall",
    "hidden": "Episodes to find a hidden reward",
}
NEAR = 0.05  # a shortfall that counts as the best policy
_WORSE = 0.02  # of shortfall, than the rule
_FOUND = 0.1  # a shortfall that no policy reaches without the hidden reward
_DRAWN = {"advisor": "-", "factored PSRL": ":", "flat": "--"}


class ArmCurves:
    """One learner's runs on one task. What it was not run long enough for is NaN."""

    def __init__(self, studies: Studies, task: str, arm: str) -> None:
        looks, self._regret = np.empty((1, 0, 2)), np.empty(0)
        if arm in studies and task in studies[arm].models:
            looks = studies[arm].evaluations(task, arm)
            self._regret = studies[arm].regret(task, arm).mean(axis=0)
        self.looks, self.shortfalls = [int(n) for n in looks[0, :, 0]], looks[:, :, 1]

    def regret(self, episodes: int) -> float:
        return float(self._regret[:episodes].sum()) if episodes <= len(self._regret) else math.nan

    def shortfall(self, episodes: int) -> float:
        if episodes not in self.looks:
            return math.nan
        return float(np.median(self.shortfalls[:, self.looks.index(episodes)]))

    def share_above(self, shortfall: float) -> float:
        return float(np.mean(self.shortfalls > shortfall)) if self.looks else math.nan

    def needs(self, shortfall: float) -> float:
        """Return the first look at which the median is that small."""
        return next((n for n in self.looks if self.shortfall(n) <= shortfall), math.nan)


def suite() -> Suite:
    lengths: dict[str, dict[str, int]] = {arm: {} for arm in ARMS}
    for name in TUNING | TEST:
        task = task_named(name)
        lacks = {"rough": task.make_rough is None, "misleading": task.make_misleading is None}
        for arm, episodes in (_EPISODES if task.kind == "structured" else _TRAP_EPISODES).items():
            if not lacks.get(arm):
                lengths[arm][name] = episodes
    seeds = dict.fromkeys(TUNING | TEST, _SEEDS)
    return Suite(
        models={name: partial(_model, name) for name in TUNING | TEST},
        experiments={a: Experiment({a: Arm(a)}, lengths[a], seeds, is_capped=True) for a in ARMS},
        tables=tables,
        titles=_TITLES,
        plot=plot,
    )


def _model(name: str) -> MDP:
    return task_named(name).mdp


def tables(studies: Studies) -> dict[str, Records]:
    found: dict[str, Records] = {}
    for name in studies["advisor"].models:
        for table, row in _rows(studies, name).items():
            values = {title: None if np.isnan(value) else value for title, value in row.items()}
            found.setdefault(table, Records()).append({"task": name} | values)
    if len(rows := found.get("structure", Records())) > 1:
        rows.append(
            geometric_means("geometric mean", rows, ["regret / flat's", "rival's / flat's"])
        )
    return found


def _rows(studies: Studies, name: str) -> dict[str, dict[str, float]]:
    task = task_named(name)
    own, flat, rival, rough, misled, ruled, batches = (
        ArmCurves(studies, name, arm) for arm in ARMS
    )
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


def plot(studies: Studies) -> Figure:
    """Draw the value of the advice against episodes: the median seed, and the worst to best."""
    names = studies["advisor"].models
    axes = plots.panels(len(names))
    for ax, name in zip(axes, names, strict=True):
        _draw(ax, studies, name)
    figure = axes[0].figure
    assert isinstance(figure, Figure)
    labelled = {line.get_label(): line for ax in axes for line in ax.get_legend_handles_labels()[0]}
    figure.legend(handles=labelled.values(), loc="outside upper center", ncols=5, frameon=False)
    return figure


def _draw(ax: Axes, studies: Studies, name: str) -> None:
    task = task_named(name)
    span = task.best_value - task.random_value

    def value(shortfall: Any) -> NDArray[np.float64]:
        return np.asarray(task.best_value - span * shortfall)

    for place, (label, dashes) in enumerate(_DRAWN.items()):
        if (arm := ArmCurves(studies, name, label)).looks:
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
