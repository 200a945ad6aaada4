"""The two facts under the regret theorem: the Dirichlet crossing bounds, and optimism."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from matplotlib.figure import Figure

from bayes_ucbvi import envs, plots
from bayes_ucbvi.agents.agent import Agent
from bayes_ucbvi.agents.algorithms import Algorithm, BayesUCBVI
from bayes_ucbvi.agents.experiment import run
from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.core.arrays import Floats, Indices
from bayes_ucbvi.models.planning import solve
from bayes_ucbvi.stats.dirichlet import DirichletSum
from bayes_ucbvi.terminal.records import Records
from bayes_ucbvi.workers import open_executor

# A distribution that meets the lower bound's conditions at every size: whole counts, over 900 and
# at most half of them on the greatest value, and every other value below half the greatest.
COUNTS = (1000, 1000, 1500, 500)
VALUES = (2.0, 0.0, 0.5, 0.9)
THRESHOLD = 0.83  # the mean is 0.8
MULTIPLES = (1, 2, 4, 8, 16, 32, 64)

GARNET = {"states": 4, "actions": 2, "outcomes": 2, "horizon": 3}
MODELS = 20
EPISODES = 10_000
PLANS_CHECKED = 60
TOLERANCE = 1e-6


def tails() -> Records:
    """Return the probability that the mean passes THRESHOLD, and its bounds, as counts grow."""
    rows = Records()
    for multiple in MULTIPLES:
        total = DirichletSum(np.multiply(COUNTS, multiple), VALUES)
        lower, upper = total.crossing_bounds(THRESHOLD)
        chances = {"lower": lower, "exact": total.sf(THRESHOLD), "upper": upper}
        rows.append({"count": sum(COUNTS) * multiple} | {k: float(p) for k, p in chances.items()})
    return rows


@dataclass(frozen=True)
class Optimism:
    """How the plans of one algorithm compare with Q*.

    Attributes:
        episodes: Those whose plans were checked, spread evenly on a logarithmic scale.
        below: `(models, plans)`: the share of a plan's Q that is below Q* by over TOLERANCE.
        gap: `(models, plans)`: a plan's value at the start, minus the optimal value.
    """

    episodes: Indices
    below: Floats
    gap: Floats

    def summary(self) -> dict[str, float]:
        return {
            "cells_below": float(self.below.mean()),
            "plans_below": float((self.below > 0).mean()),
            "runs_below": float(self.below.any(axis=1).mean()),
            "first_gap": float(self.gap[:, 0].mean()),
            "last_gap": float(self.gap[:, -1].mean()),
        }


def optimism(
    models: int, episodes: int, workers: int | None, progress: Callable[[int], None]
) -> dict[str, Optimism]:
    """Run `theory()` and `paper()` on random models, as the theorem assumes that they are run.

    Rewards are known, and counts are kept for each step. `progress` gets the models finished.
    """
    models = checks.integer("the number of models", models, 1, 100_000)
    episodes = checks.integer("episodes", episodes, 1, limits.EPISODES)
    algorithms = {"theory": BayesUCBVI.theory(episodes), "paper": BayesUCBVI.paper()}
    checked = np.unique(np.geomspace(1, episodes, PLANS_CHECKED).round().astype(np.int64))
    found = np.empty((len(algorithms), 2, models, len(checked)))
    with open_executor(workers=workers, jobs=models) as pool:
        each = pool.map(_check_plans, range(models), list(algorithms.values()), checked)
        for done, (seed, measured) in enumerate(each, 1):
            found[:, :, seed] = measured
            progress(done)
    return {name: Optimism(checked, *pair) for name, pair in zip(algorithms, found, strict=True)}


def _check_plans(seed: int, algorithms: list[BayesUCBVI], checked: Indices) -> Floats:
    mdp = envs.garnet(**GARNET, seed=seed)
    best = solve(mdp, threads=1)
    measured = np.empty((len(algorithms), 2, len(checked)))
    for own, algorithm in zip(measured, algorithms, strict=True):
        learner: Algorithm | Agent = replace(algorithm, stage_dependent=True)
        for index, episodes in enumerate(np.diff(checked, prepend=0)):
            learner = run(mdp, learner, episodes, seed=seed, known_rewards=True, threads=1).agent
            q_values = learner.q_values
            below = (q_values < best.q_values - TOLERANCE).mean()
            own[:, index] = below, mdp.initial_distribution @ q_values[0].max(axis=1) - best.value
    return measured


def plot(tails: Records, found: dict[str, Optimism]) -> Figure:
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
