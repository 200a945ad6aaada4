"""The tasks on which the default is judged. The list was fixed before any tuning."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from bayes_ucbvi import envs
from bayes_ucbvi.agents.algorithms import (
    EQO,
    PSRL,
    BayesUCBVI,
    KLearning,
    OptimisticPSRL,
    OptimisticQLearning,
    QLearning,
)
from bayes_ucbvi.models.mdp import MDP
from bayes_ucbvi.reproduce import suite_models as models


class SuiteTask(NamedTuple):
    """`episodes` is enough for PSRL's regret curve to bend."""

    make: Callable[..., MDP]
    episodes: int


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
    "default": BayesUCBVI(),
    "paper": BayesUCBVI.paper(),
    "PSRL": PSRL(),
    "PSRL tuned": PSRL(prior_count=0.01, reward_prior=0.01),
    "OPSRL": OptimisticPSRL(),
    "OPSRL tuned": OptimisticPSRL(samples=4, prior_count=0.004, pseudo_reward=None),
    "EQO": EQO(),
    "K-learning": KLearning(),
    "optimistic Q": OptimisticQLearning(),
    "epsilon Q": QLearning(),
}

# A tiny task gets more seeds, and a longer run of the default that would show it locking in.
SEEDS, TINY_SEEDS = 8, 100
TINY_STATES = 3
LONGER = 10
