"""The two facts under the regret theorem: the Dirichlet crossing bounds, and optimism."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi import checks, envs, limits
from bayes_ucbvi.agent import Agent
from bayes_ucbvi.algorithms import Algorithm, BayesUCBVI
from bayes_ucbvi.dirichlet import DirichletSum
from bayes_ucbvi.experiment import run
from bayes_ucbvi.planning import solve
from bayes_ucbvi.study import Summary
from bayes_ucbvi.workers import open_executor

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# A law that meets the lower bound's conditions at every size: whole counts, over 900 of them on
# the greatest value and at most half of them, and every other value below half the greatest.
COUNTS = (1000, 1000, 1500, 500)
VALUES = (2.0, 0.0, 0.5, 0.9)
THRESHOLD = 0.83  # the mean is 0.8
MULTIPLES = (1, 2, 4, 8, 16, 32, 64)

MODEL = {"states": 4, "actions": 2, "outcomes": 2, "horizon": 3}
MODELS = 20
EPISODES = 10_000
PLANS_CHECKED = 60
TOLERANCE = 1e-6


def crossing() -> Summary:
    """The exact chance that the mean passes THRESHOLD, and its two bounds, as the counts grow."""
    rows = Summary()
    for multiple in MULTIPLES:
        law = DirichletSum(np.multiply(COUNTS, multiple), VALUES)
        lower, upper = law.crossing_bounds(THRESHOLD)
        tails = {"lower": lower, "exact": law.sf(THRESHOLD), "upper": upper}
        rows.append({"count": sum(COUNTS) * multiple} | {k: float(p) for k, p in tails.items()})
    return rows


@dataclass(frozen=True)
class Optimism:
    """How the plans of one algorithm stood to Q*."""

    episodes: NDArray[np.int64]
    """The episodes whose plans were checked, spread evenly on a logarithmic scale."""
    below: NDArray[np.float64]
    """(models, plans): the share of a plan's Q that is below Q* by more than TOLERANCE."""
    gap: NDArray[np.float64]
    """(models, plans): a plan's value at the start, less the optimal value."""

    def summary(self) -> dict[str, float]:
        return {
            "cells_below": float(self.below.mean()),
            "plans_below": float((self.below > 0).mean()),
            "runs_below": float(self.below.any(axis=1).mean()),
            "first_gap": float(self.gap[:, 0].mean()),
            "last_gap": float(self.gap[:, -1].mean()),
        }


def optimism(
    models: int = MODELS,
    episodes: int = EPISODES,
    workers: int | None = None,
    progress: Callable[[int], None] = lambda _: None,
) -> dict[str, Optimism]:
    """Run `theory()` and `paper()` on random models, as the theorem assumes they are run.

    Rewards are known, and counts are kept for each step. `progress` gets the models finished.
    """
    models = checks.integer("the number of models", models, 1, 100_000)
    episodes = checks.integer("episodes", episodes, 1, limits.EPISODES)
    algorithms = {"theory": BayesUCBVI.theory(episodes), "paper": BayesUCBVI.paper()}
    checked = np.unique(np.geomspace(1, episodes, PLANS_CHECKED).round().astype(np.int64))
    shape = (models, len(checked))
    found = {name: Optimism(checked, np.empty(shape), np.empty(shape)) for name in algorithms}
    with open_executor(workers=workers, jobs=models) as pool:
        measure: Callable[[Any], Any] = partial(_measure_all, algorithms, checked)
        jobs: Iterator[tuple[int, Any]] = ((seed, seed) for seed in range(models))
        for done, (seed, measured) in enumerate(pool.run(measure, jobs, lambda _: True), 1):
            for name, (below, gap) in measured.items():
                found[name].below[seed], found[name].gap[seed] = below, gap
            progress(done)
    return found


def _measure_all(
    algorithms: dict[str, BayesUCBVI], checked: NDArray[np.int64], seed: int
) -> dict[str, NDArray[np.float64]]:
    mdp = envs.garnet(**MODEL, seed=seed)
    best = solve(mdp, threads=1)
    measured = {name: np.empty((2, len(checked))) for name in algorithms}
    for name, algorithm in algorithms.items():
        learner: Algorithm | Agent = replace(algorithm, stage_dependent=True)
        for index, episodes in enumerate(np.diff(checked, prepend=0)):
            learner = run(mdp, learner, episodes, seed=seed, known_rewards=True, threads=1).agent
            q_values = learner.q_values
            below = (q_values < best.q_values - TOLERANCE).mean()
            gap = mdp.initial_distribution @ q_values[0].max(axis=1) - best.value
            measured[name][:, index] = below, gap
    return measured


def plot(tails: Summary, found: dict[str, Optimism]) -> "Figure":
    from bayes_ucbvi import plots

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
