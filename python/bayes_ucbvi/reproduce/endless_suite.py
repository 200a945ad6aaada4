"""The tasks on which the default is judged with no end. The lists were fixed before any tuning."""

import math
from collections.abc import Callable
from typing import NamedTuple

from bayes_ucbvi import envs
from bayes_ucbvi.agents.algorithms import PSRL, UCRL2, BayesUCBVI
from bayes_ucbvi.models.mdp import MDP
from bayes_ucbvi.reproduce import endless_models as endless
from bayes_ucbvi.reproduce import suite_models as episodic


class SuiteTask(NamedTuple):
    make: Callable[[], MDP]
    steps: int


def _average(mdp: MDP) -> MDP:
    return mdp.with_options(average=True)


def _discounted(mdp: MDP, discount: float) -> MDP:
    return mdp.with_options(math.inf, discount=discount)


TUNING = {
    "Strens' chain": SuiteTask(envs.strens_chain, 10_000),
    "RiverSwim": SuiteTask(lambda: _average(envs.river_swim(6)), 10_000),
    "corridor": SuiteTask(lambda: _average(envs.chain(15)), 20_000),
    "Garnet": SuiteTask(lambda: _average(envs.garnet(50, 4)), 50_000),
    "Garnet, discount 0.9": SuiteTask(lambda: _discounted(envs.garnet(20, 3, seed=1), 0.9), 20_000),
    "FrozenLake": SuiteTask(lambda: endless.restarted(MDP.from_gymnasium("FrozenLake-v1")), 50_000),
    "DeepSea": SuiteTask(lambda: endless.restarted(envs.deep_sea(8)), 20_000),
    "service rates": SuiteTask(lambda: endless.service_rates(10), 20_000),
    "slippery cliff, total": SuiteTask(
        lambda: MDP.from_gymnasium("CliffWalkingSlippery-v1", math.inf), 50_000
    ),
}
TEST = {
    "close arms": SuiteTask(lambda: _average(episodic.bandit([0.5, 0.45, 0.6, 0.4, 0.55])), 10_000),
    "dense, discount 0.95": SuiteTask(
        lambda: _discounted(episodic.dense_signed(10, 4, 1, seed=0), 0.95), 20_000
    ),
    "inventory": SuiteTask(lambda: _average(episodic.inventory(8, 1)), 50_000),
    "repair": SuiteTask(lambda: _average(episodic.repair(8, 1)), 20_000),
    "combination lock": SuiteTask(
        lambda: endless.restarted(episodic.combination_lock(10, 4, seed=0)), 20_000
    ),
    "double loop": SuiteTask(endless.double_loop, 10_000),
    "two queues": SuiteTask(lambda: endless.two_queues(5), 50_000),
    "three rooms": SuiteTask(lambda: _average(envs.five_rooms(rooms=3)), 50_000),
}
HALVES = {"tuning": TUNING, "test": TEST}

# The tuned rivals are the best of bench/endless_tuning.py.
ALGORITHMS = {
    "default": BayesUCBVI(),
    "PSRL": PSRL(),
    "UCRL2": UCRL2(),
    "PSRL tuned": PSRL(prior_count=0.01, reward_prior=0.3),
    "UCRL2 tuned": UCRL2(reward_scale=0.03, transition_scale=0.01),
}
LONGER = 10
