"""The advisor suite's protocol, tables and figure.

Shortfalls are medians over seeds, and regrets are means.
"""

import math
from functools import partial
from typing import cast

import numpy as np
from matplotlib.figure import Figure

from bayes_ucbvi import plots
from bayes_ucbvi.reproduce.advisor_suite import HALVES as HALVES
from bayes_ucbvi.reproduce.advisor_suite import TEST, TUNING
from bayes_ucbvi.reproduce.advisor_suite.runs import ARMS, Arm, task_named
from bayes_ucbvi.reproduce.harness import Experiment, Studies, Suite, geometric_means
from bayes_ucbvi.terminal.records import Records

_EPISODES = {"advisor": 100, "flat": 800, "factored PSRL": 100, "batches": 104}
_EPISODES |= {"rough": 10, "misleading": 50, "baseline": 50}
_TRAP_EPISODES = {"advisor": 400, "flat": 400}
_TITLES = {
    "structure": "Regret in 100 episodes, and the advice's shortfall. The rival is factored PSRL",
    "knowledge": "With a rough model, a misleading one, and a rule of thumb",
    "episodes": "Episodes to a shortfall of 0.05",
    "meaningless": "Where the variables mean nothing: regret, and shortfall",
    "hidden": "Episodes to find a hidden reward",
}
_NEAR = 0.05  # a shortfall that counts as the best policy
_WORSE = 0.02  # of shortfall, than the rule
_FOUND = 0.1  # a shortfall that no policy reaches without the hidden reward


class ArmCurves:
    """One learner's runs on one task. What it was not run long enough for is NaN."""

    def __init__(self, studies: Studies, task: str, arm: str) -> None:
        looks, regret = np.full((1, 1, 2), np.nan), np.empty(0)
        if arm in studies and task in studies[arm].models:
            looks = studies[arm].evaluations(task, arm)
            regret = studies[arm].regret(task, arm).mean(axis=0)
        self.looks, self.shortfalls = looks[0, :, 0], looks[:, :, 1]
        self._totals = dict(enumerate(regret.cumsum().tolist(), 1))
        self._medians = dict(zip(self.looks, np.median(self.shortfalls, 0).tolist(), strict=True))

    def regret_over(self, other: "ArmCurves", episodes: int) -> float:
        return float(self._totals.get(episodes, np.nan) / (other._totals.get(episodes) or np.nan))

    def shortfall(self, episodes: int) -> float:
        return float(self._medians.get(episodes, np.nan))

    def needs(self, shortfall: float) -> float:
        """Return the first look at which the median is that small."""
        return next((int(n) for n, at in self._medians.items() if at <= shortfall), math.nan)


def tables(studies: Studies) -> dict[str, Records]:
    found: dict[str, Records] = {}
    for name in studies["advisor"].models:
        for table, row in _rows(studies, name).items():
            values = {title: None if np.isnan(value) else value for title, value in row.items()}
            found.setdefault(table, Records()).append({"task": name} | values)
    if len(rows := found.get("structure", Records())) > 1:
        rows.append(geometric_means("geometric mean", rows, list(rows[0])[1:3]))
    return found


def _rows(studies: Studies, name: str) -> dict[str, dict[str, float]]:
    task, curves = task_named(name), (ArmCurves(studies, name, arm) for arm in ARMS)
    own, flat, rival, rough, misled, ruled, batches = curves
    if task.kind == "meaningless":
        row = {f"regret / flat's, {n}": own.regret_over(flat, n) for n in (100, 400)}
        for n in 100, 200:
            row |= {f"flat at {n}": flat.shortfall(n), f"at {2 * n}": own.shortfall(2 * n)}
        return {"meaningless": row}
    if task.kind == "hidden":
        return {"hidden": {"found by": own.needs(_FOUND), "flat finds it by": flat.needs(_FOUND)}}
    rule = task.shortfall(task.baseline_policy)
    arms = {"one at a time": own, "eight at a time": batches, "factored PSRL": rival, "flat": flat}
    return {
        "structure": {
            "regret / flat's": own.regret_over(flat, 100),
            "rival's / flat's": rival.regret_over(flat, 100),
            **{f"at {n}": own.shortfall(n) for n in (20, 50, 100)},
            "rival at 20": rival.shortfall(20),
            "flat at 100": flat.shortfall(100),
        },
        "knowledge": {
            "rough: regret / own": rough.regret_over(own, 10),
            "misled at 50": misled.shortfall(50),
            "the rule": rule,
            "with it at 50": ruled.shortfall(50),
            "looks worse than it": float(np.heaviside(ruled.shortfalls - rule - _WORSE, 0).mean()),
        },
        "episodes": {title: arm.needs(_NEAR) for title, arm in arms.items()},
    }


def plot(studies: Studies) -> Figure:
    """Draw the value of the advice against episodes: the median seed, and the worst to best."""
    names = studies["advisor"].models
    for ax, name in zip(plots.panels(len(names)), names, strict=True):
        task = task_named(name)
        best, span = task.best_value, task.best_value - task.random_value
        for label, style in ("advisor", "C0-"), ("factored PSRL", "C1:"), ("flat", "C2--"):
            arm = ArmCurves(studies, name, label)
            low, middle, high = np.quantile(best - span * arm.shortfalls, [0, 0.5, 1], axis=0)
            ax.plot(arm.looks, middle, style, label=label)
            ax.fill_between(arm.looks, low, high, color=style[:2], alpha=0.15, linewidth=0)
        ax.axhline(best, color="black", linewidth=1, label="best policy")
        rule = best - span * task.shortfall(task.baseline_policy)
        ax.axhline(rule, color="0.4", linewidth=1, linestyle="-.", label="rule of thumb")
        ax.set(xscale="log", xlabel="episodes", ylabel="expected return of the advice", title=name)
        ax.set_ylim(best - 1.1 * span, best + 0.05 * span)
        ax.xaxis.set_major_formatter("{x:g}")
    figure = cast(Figure, ax.figure)
    figure.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=5)
    return figure


def _experiment(arm: str) -> Experiment:
    lengths = {}
    for name in TUNING | TEST:
        task = task_named(name)
        episodes = _EPISODES if task.kind == "structured" else _TRAP_EPISODES
        if arm in episodes and (task.rough or arm not in ("rough", "misleading")):
            lengths[name] = episodes[arm]
    return Experiment({arm: Arm(arm)}, lengths, seeds=5, is_capped=True)


_MODELS = {name: partial(lambda name: task_named(name).mdp, name) for name in TUNING | TEST}
SUITE = Suite(_MODELS, {arm: _experiment(arm) for arm in ARMS}, tables, _TITLES, plot)
