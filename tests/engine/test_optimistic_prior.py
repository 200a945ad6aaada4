"""The default's pseudo-outcome follows what has been seen, and does not lock in."""

import math
import pickle
from dataclasses import dataclass, replace

import gymnasium
import numpy as np
import pytest

import bayes_ucbvi as bu
from bayes_ucbvi.agents.algorithms import named
from bayes_ucbvi.reproduce.suite_models import bandit, long_shot
from oracles import World, exact_quantile, random_model

TOLD = bu.BayesUCBVI(hope="told")
REWARDS = {
    "sure": lambda rng, state, action: (state + action) % 4 - 1.0,
    "narrow": lambda rng, state, action: (state + action) % 3 - 0.5 + rng.integers(2) / 2,
    "rare": lambda rng, state, action: 2.0 if rng.random() < 0.1 else -1.0,
    "short of the greatest": lambda rng, state, action: (state + action) % 3 - 0.5,
}


@pytest.mark.parametrize("staged", [False, True])
@pytest.mark.parametrize("blank, cap", [(0, None), (1, 5), (4, None)])
@pytest.mark.parametrize("paid", REWARDS)
def test_every_method_agrees_with_the_twin(paid, blank, cap, staged):
    world = World(5, staged, 20, states=12, horizon=4, cap=cap, paid=REWARDS[paid], blank=blank)
    exact = bu.BayesUCBVI(method="exact", stage_dependent=staged)
    expected = world.bayes(exact, exact_quantile)[:, world.available]

    def error(**changes):
        q = world.agent(replace(exact, **changes)).q_values[:, world.available]
        return np.abs(q - expected)

    assert error().max() < 1e-9
    unlike = error(method="fitted", hope="told").mean()
    assert error(method="fitted").mean() < min(0.01, unlike / 3)
    assert error(method="sample", samples=8000).mean() < np.clip(unlike / 3, 0.007, 0.02)


def test_a_reward_that_is_paid_once_needs_no_bound():
    lake = gymnasium.make("FrozenLake-v1")

    def regret(algorithm):
        agent = bu.Agent.for_env(algorithm, lake, horizon=100, reward_range=(0, 1))
        return bu.run(bu.MDP.from_gymnasium(lake), agent, 1000).regret.sum()

    assert regret(bu.BayesUCBVI()) < 100 < 400 < regret(TOLD)


def decoy():
    """Action 0 pays the greatest reward, once. Action 1 may lead to where every step pays it."""
    columns = [0, 0, 0, 1, 1], [0, 1, 1, 0, 1], [0, 0, 1, 1, 1], [1, 0.8, 0.2, 1, 1]
    ends = [True, True, False, False, False]
    return bu.MDP.from_outcomes(*columns, [1, 0, 0, 1, 1], terminated=ends, horizon=20)


def lone_gamble():
    """Two states take turns. Every reward is sure but one, and the greatest is soon seen."""
    columns = [0, 0, 0, 1, 1], [0, 1, 1, 0, 1], [1, 1, 1, 0, 0], [1, 0.4, 0.6, 1, 1]
    return bu.MDP.from_outcomes(*columns, [0.4, 0, 1, 1, 0.2], horizon=10)


@pytest.mark.parametrize("mdp", [decoy(), lone_gamble(), long_shot(0.1, 0.3, 12)])
def test_a_poor_start_does_not_lock_it_in(mdp):
    for seed in range(20):
        assert np.median(bu.run(mdp, bu.BayesUCBVI(), 5000, seed).regret[-200:]) < 1e-9


@pytest.mark.parametrize("method, seeds", [("fitted", range(100)), ("sample", range(10))])
def test_rare_prizes_do_not_lock_it_in(method, seeds):
    """PSRL's mean regret here is 90. Keeping to the second-best arm would cost 540."""
    state, action, won = np.indices((2, 8, 2))
    chance = np.geomspace(0.02, 0.12, 8)[action]
    arms = bu.MDP.from_outcomes(state, action, won, abs(1 - won - chance), won, horizon=1)
    algorithm = bu.BayesUCBVI(method=method)
    assert max(bu.run(arms, algorithm, 20_000, seed).regret.sum() for seed in seeds) < 270


def test_rare_prizes_do_not_lock_an_unbroken_run_in():
    """PSRL's mean regret here is 90. Keeping to the second-best arm would cost 1,000."""
    arms = bandit([0.02, 0.03, 0.04, 0.05, 0.05, 0.06, 0.07, 0.12]).with_options(average=True)
    runs = (bu.run(arms, bu.BayesUCBVI(), steps=20_000, seed=seed) for seed in range(100))
    assert max(run.regret.sum() for run in runs) < 270


def test_merging_rewards_leave_no_trace_of_the_order_of_plans():
    rng, agent = np.random.default_rng(0), bu.Agent(bu.BayesUCBVI(), 1, 2, 3)
    agent.observe(0, 0, 1, 0.1, 0)
    for reward in [*np.linspace(0.5, 0.9, 40), *rng.uniform(0.89, 0.9, 30)]:
        agent.observe(0, 0, 0, reward, 0)
        agent.plan()
    assert np.array_equal(pickle.loads(pickle.dumps(agent)).q_values, agent.q_values)


@pytest.mark.parametrize("options", [{"known_rewards": True}, {"forget": 50}])
def test_known_or_changing_rewards_are_no_guide(options):
    mdp = random_model(0)
    seen, told = (bu.Agent.for_model(it, mdp, **options) for it in (bu.BayesUCBVI(), TOLD))
    for agent in [seen, told] * 60:
        bu.run(mdp, agent, 1)
        agent.plan()
    assert np.array_equal(seen.q_values, told.q_values)


def test_with_an_infinite_horizon_and_no_rare_prizes_both_hopes_give_the_same_bits():
    mdp = bu.envs.river_swim().with_options(math.inf, discount=0.9)
    seen, told = (bu.run(mdp, it, steps=500) for it in (bu.BayesUCBVI(), TOLD))
    assert np.array_equal(seen.agent.q_values, told.agent.q_values)


def test_each_hope_is_stored_as_itself():
    for algorithm in bu.BayesUCBVI(), TOLD, bu.BayesUCBVI.paper():
        assert bu.Algorithm.from_dict(algorithm.to_dict()) == algorithm
        assert pickle.loads(pickle.dumps(algorithm)) == algorithm
    assert named("bayes-ucbvi", hope="told") == TOLD != bu.BayesUCBVI()
    assert replace(bu.BayesUCBVI(), quantile=0.9).hope == "told"
    with pytest.raises(bu.InputError, match="hope"):
        bu.BayesUCBVI(hope="high")


def test_a_subclass_stored_before_there_was_a_choice_is_told():
    @dataclass(frozen=True)
    class Labelled(bu.BayesUCBVI):
        label: str = ""

    metadata, arrays = bu.Agent(Labelled(label="old", hope="told"), 2, 2, 2).to_record()
    assert "hope" not in metadata["algorithm"]
    assert bu.Agent.from_record(metadata, arrays).algorithm == Labelled(label="old", hope="told")
