"""How often a plan's Q falls below Q*, which the regret theorem rules out."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi import envs
from bayes_ucbvi.agents.agent import Agent
from bayes_ucbvi.agents.algorithms import Algorithm, BayesUCBVI
from bayes_ucbvi.agents.experiment import run
from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.models.planning import solve
from bayes_ucbvi.workers import open_executor

MODEL = {"states": 4, "actions": 2, "outcomes": 2, "horizon": 3}
MODELS = 20
EPISODES = 10_000
PLANS_CHECKED = 60
TOLERANCE = 1e-6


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


def measure(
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
        one_model: Callable[[Any], Any] = partial(_measure_all, algorithms, checked)
        jobs: Iterator[tuple[int, Any]] = ((seed, seed) for seed in range(models))
        for done, (seed, measured) in enumerate(pool.run(one_model, jobs, lambda _: True), 1):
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
