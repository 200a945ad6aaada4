"""The infinite-horizon suite. Its tasks were fixed before any tuning."""

import math
from typing import Any

from bayes_ucbvi import envs
from bayes_ucbvi.agents.algorithms import PSRL, UCRL2, BayesUCBVI
from bayes_ucbvi.models.mdp import MDP
from bayes_ucbvi.reproduce import suite_models as models
from bayes_ucbvi.reproduce.harness import Experiment, Studies, Suite, SuiteTask, by_half, regret_of
from bayes_ucbvi.terminal.records import Records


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
    "FrozenLake": SuiteTask(lambda: models.restarted(MDP.from_gymnasium("FrozenLake-v1")), 50_000),
    "DeepSea": SuiteTask(lambda: models.restarted(envs.deep_sea(8)), 20_000),
    "service rates": SuiteTask(lambda: models.service_rates(10), 20_000),
    "slippery cliff, total": SuiteTask(
        lambda: MDP.from_gymnasium("CliffWalkingSlippery-v1", math.inf), 50_000
    ),
}
TEST = {
    "close arms": SuiteTask(lambda: _average(models.bandit([0.5, 0.45, 0.6, 0.4, 0.55])), 10_000),
    "dense, discount 0.95": SuiteTask(
        lambda: _discounted(models.dense_signed(10, 4, 1, seed=0), 0.95), 20_000
    ),
    "inventory": SuiteTask(lambda: _average(models.inventory(8, 1)), 50_000),
    "repair": SuiteTask(lambda: _average(models.repair(8, 1)), 20_000),
    "combination lock": SuiteTask(
        lambda: models.restarted(models.combination_lock(10, 4, seed=0)), 20_000
    ),
    "double loop": SuiteTask(models.double_loop, 10_000),
    "two queues": SuiteTask(lambda: models.two_queues(5), 50_000),
    "three rooms": SuiteTask(lambda: _average(envs.five_rooms(rooms=3)), 50_000),
}
HALVES = {"tuning": TUNING, "test": TEST}

# The tuned rivals are the best of a search on the tuning half.
ALGORITHMS = {
    "default": BayesUCBVI(),
    "PSRL": PSRL(),
    "UCRL2": UCRL2(),
    "PSRL tuned": PSRL(prior_count=0.01, reward_prior=0.3),
    "UCRL2 tuned": UCRL2(reward_scale=0.03, transition_scale=0.01),
}
_RIVALS = {"over untuned": ("PSRL", "UCRL2"), "over tuned": ("PSRL tuned", "UCRL2 tuned")}
_LONGER = 10


def _row(studies: Studies, task: str) -> dict[str, Any]:
    """After each mean regret come the default's over the better rival's, and its growth."""
    regrets = {name: regret_of(studies[""], task, name) for name in ALGORITHMS}
    ours = regrets["default"]
    return {
        "task": task,
        "steps": studies[""].regret(task, "default").shape[1],
        **regrets,
        **{name: ours / min(regrets[rival] for rival in pair) for name, pair in _RIVALS.items()},
        f"{_LONGER}x longer": regret_of(studies["longer"], task, "default") / ours,
    }


def _tables(studies: Studies) -> dict[str, Records]:
    rows = [_row(studies, task) for task in studies[""].models]
    return {"endless": by_half(HALVES, rows, list(rows[0])[2:])}


_LENGTHS = {name: task.length for name, task in (TUNING | TEST).items()}
_SEEDS = 16
SUITE = Suite(
    models={name: task.make for name, task in (TUNING | TEST).items()},
    experiments={
        "": Experiment(ALGORITHMS, _LENGTHS, _SEEDS),
        "longer": Experiment({"default": BayesUCBVI()}, _LENGTHS, _SEEDS, _LONGER),
    },
    tables=_tables,
    titles={"endless": "Mean total regret"},
    plot=lambda studies: studies[""].plot(),
)
