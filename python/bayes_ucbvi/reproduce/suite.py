"""The finite-horizon suite, on which the default is tested. Its tasks were fixed before tuning."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from bayes_ucbvi import envs, plots
from bayes_ucbvi.agents import algorithms
from bayes_ucbvi.core.arrays import Floats
from bayes_ucbvi.models.mdp import MDP
from bayes_ucbvi.reproduce import suite_models as models
from bayes_ucbvi.reproduce.harness import Experiment, Studies, Suite, SuiteTask, by_half, regret_of
from bayes_ucbvi.study import Study
from bayes_ucbvi.terminal.records import Records

# A task's episodes are enough for PSRL's regret curve to bend.
TUNING = {
    "five rooms": SuiteTask(envs.five_rooms, 3000),
    "RiverSwim": SuiteTask(partial(envs.river_swim, 6), 1000),
    "chain": SuiteTask(partial(envs.chain, 15), 1000),
    "DeepSea": SuiteTask(partial(envs.deep_sea, 10), 3000),
    "Garnet": SuiteTask(partial(envs.garnet, 50, 4), 2000),
    "FrozenLake": SuiteTask(partial(MDP.from_gymnasium, "FrozenLake-v1"), 3000),
    "slippery cliff": SuiteTask(partial(MDP.from_gymnasium, "CliffWalkingSlippery-v1", 100), 25000),
}
TEST = {
    "rare rewards": SuiteTask(partial(models.bandit, [0.01, 0.02, 0.005, 0.05], 10), 1000),
    "close arms": SuiteTask(partial(models.bandit, [0.5, 0.45, 0.6, 0.4, 0.55]), 3000),
    "long shot": SuiteTask(partial(models.long_shot, 0.05, 0.2, 20), 1000),
    "dense, both signs": SuiteTask(partial(models.dense_signed, 10, 4, 10, seed=0), 2000),
    "stage-dependent": SuiteTask(partial(models.stage_dependent, 6, 3, 8, seed=0), 3000),
    "inventory": SuiteTask(partial(models.inventory, 8, 15), 5000),
    "repair": SuiteTask(partial(models.repair, 8, 25), 1000),
    "combination lock": SuiteTask(partial(models.combination_lock, 10, 4, seed=0), 3000),
}
HALVES = {"tuning": TUNING, "test": TEST}

# The tuned rivals are the best of bench/rival_tuning.py. The last four default to theirs.
ALGORITHMS = {
    "default": algorithms.BayesUCBVI(),
    "paper": algorithms.BayesUCBVI.paper(),
    "PSRL": algorithms.PSRL(),
    "PSRL tuned": algorithms.PSRL(prior_count=0.01, reward_prior=0.01),
    "OPSRL": algorithms.OptimisticPSRL(),
    "OPSRL tuned": algorithms.OptimisticPSRL(samples=4, prior_count=0.004, pseudo_reward=None),
    "EQO": algorithms.EQO(),
    "K-learning": algorithms.KLearning(),
    "optimistic Q": algorithms.OptimisticQLearning(),
    "epsilon Q": algorithms.QLearning(),
}

_RIVALS = [name for name in ALGORITHMS if name != "PSRL"]

# Tasks of up to 3 states get more seeds, and a longer run of the default that would show lock-in.
_TINY = "rare rewards", "close arms", "long shot"
_LONGER = 10


def _ratios(study: Study, task: str, algorithm: str) -> Floats:
    """Return each seed's regret over the mean regret of `PSRL()` on the same task."""
    return np.asarray(study.regret(task, algorithm).sum(axis=1) / regret_of(study, task, "PSRL"))


def _row(studies: Studies, task: str) -> dict[str, Any]:
    """The last two columns are the default's: its worst seed, and its growth in longer runs."""
    study, growth = studies[""], None
    if task in _TINY:
        growth = regret_of(studies["longer"], task, "default")
        growth /= regret_of(study, task, "default")
    return {
        "task": task,
        "episodes": study.regret(task, "PSRL").shape[1],
        "PSRL's regret": regret_of(study, task, "PSRL"),
        **{name: float(_ratios(study, task, name).mean()) for name in _RIVALS},
        "worst seed": float(_ratios(study, task, "default").max()),
        f"{_LONGER}x longer": growth,
    }


def _tables(studies: Studies) -> dict[str, Records]:
    return {"suite": by_half(HALVES, [_row(studies, task) for task in studies[""].models], _RIVALS)}


def _plot(studies: Studies) -> Figure:
    """Draw each algorithm's mean, on a line from its best seed to its worst."""
    tasks = (study := studies[""]).models
    figure = plots.new_figure(8, 1.6 + 0.75 * len(tasks))
    ax = figure.add_subplot()
    for place, name in enumerate(_RIVALS):
        ratios = [_ratios(study, task, name) for task in tasks]
        heights = np.arange(len(tasks)) + 0.9 / len(_RIVALS) * (place - (len(_RIVALS) - 1) / 2)
        means = [r.mean() for r in ratios]
        (dots,) = ax.plot(means, heights, "osD^vPX<>"[place], ms=4.5, label=name)
        ends = [r.min() for r in ratios], [r.max() for r in ratios]
        ax.hlines(heights, *ends, color=dots.get_color(), linewidth=1, alpha=0.6)
    for row in range(0, len(tasks), 2):
        ax.axhspan(row - 0.5, row + 0.5, color="0.95", zorder=0)
    ax.axvline(1, color="black", linewidth=1)
    ax.set_yticks(range(len(tasks)), [t + (" (test)" if t in TEST else "") for t in tasks])
    ax.set(xscale="log", xlim=(0.01, 100), ylim=(len(tasks) - 0.5, -0.5))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.set_xlabel("regret over PSRL's: the mean, and the best to the worst seed")
    figure.legend(loc="outside upper center", ncols=5, frameon=False)
    return figure


_LENGTHS = {name: task.length for name, task in (TUNING | TEST).items()}
_SEEDS = {name: 100 if name in _TINY else 8 for name in _LENGTHS}
_DEFAULT = {"default": ALGORITHMS["default"]}
SUITE = Suite(
    models={name: task.make for name, task in (TUNING | TEST).items()},
    experiments={
        "": Experiment(ALGORITHMS, _LENGTHS, _SEEDS),
        "longer": Experiment(_DEFAULT, {name: _LENGTHS[name] for name in _TINY}, _SEEDS, _LONGER),
    },
    tables=_tables,
    titles={"suite": "Mean regret over PSRL's"},
    plot=_plot,
)
