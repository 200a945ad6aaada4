from dataclasses import replace

import numpy as np
import pytest

import bayes_ucbvi as bu
from bayes_ucbvi.reproduce.suite_models import bandit
from oracles import ALGORITHMS

each_algorithm = pytest.mark.parametrize("name", ALGORITHMS)


@pytest.mark.slow
def test_the_papers_regret_on_the_five_rooms():
    rooms = bu.envs.five_rooms()
    totals = [bu.run(rooms, bu.BayesUCBVI.paper(), 5000, seed).regret.sum() for seed in range(2)]
    assert 8200 < np.mean(totals) < 9400


@each_algorithm
@pytest.mark.slow
def test_frozen_lake_without_slipping_is_learned(name):
    import gymnasium

    mdp = bu.MDP.from_gymnasium(gymnasium.make("FrozenLake-v1", is_slippery=False), horizon=12)
    # The theorems' bonuses hold every Q at its bound for long, so those two walk at random.
    timid = name in ("hoeffding", "bernstein")
    result = bu.run(mdp, ALGORITHMS[name], 300 if name == "exact" else 5000)
    assert bu.evaluate(mdp, result.agent.recommend()).value == 1
    assert timid or result.regret[-100:].mean() < 0.3


@each_algorithm
@pytest.mark.parametrize("reward", [0, 3, -2, 1e6])
@pytest.mark.parametrize("states, actions, horizon", [(1, 1, 1), (3, 2, 4)])
def test_constant_rewards_cost_nothing(name, reward, states, actions, horizon):
    transitions = np.full((states, actions, states), 1 / states)
    mdp = bu.MDP(transitions, np.full((states, actions), reward), horizon, layout="state-first")
    result = bu.run(mdp, ALGORITHMS[name], 5)
    assert not result.regret.any()
    np.testing.assert_allclose(result.agent.q_values[0], reward * horizon, atol=1e-6)


def scaled_model(factor, offset=0):
    rng = np.random.default_rng(0)
    rewards = rng.integers(9, size=(6, 3)) / 8
    return bu.MDP(rng.dirichlet(np.full(6, 0.3), (6, 3)), factor * rewards + offset, 8)


@each_algorithm
@pytest.mark.parametrize("factor, offset", [(2.0**20, 0), (2.0**-30, 0), (1, -4), (1, 2.0**20)])
def test_rescaled_rewards_rescale_the_regret(name, factor, offset):
    if name == "exact" and offset:
        pytest.skip("it works in the rewards' own units, so an offset rounds its ties apart")
    plain, scaled = (
        bu.run(mdp, ALGORITHMS[name], 60).regret
        for mdp in (scaled_model(1), scaled_model(factor, offset))
    )
    assert plain.sum() > 1
    np.testing.assert_allclose(scaled / factor, plain, atol=1e-6)


def test_the_default_beats_psrl_on_river_swim():
    def total(algorithm):
        return sum(bu.run(bu.envs.river_swim(), algorithm, 500, s).regret.sum() for s in range(8))

    assert total(bu.BayesUCBVI()) < 0.6 * total(bu.PSRL())


def test_the_default_recovers_where_a_fixed_quantile_locks_in():
    def late_regret(algorithm):
        mdp = bandit([0.4, 0.6])
        agent = bu.Agent.for_model(algorithm, mdp)
        agent.observe(0, 0, 1, np.zeros(4), 0)  # the better arm starts unluckily
        return bu.run(mdp, agent, 5000).regret[-1000:].mean()

    assert late_regret(bu.BayesUCBVI(quantile=0.7)) == pytest.approx(0.2)
    assert late_regret(bu.BayesUCBVI()) < 0.02


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_theory_stays_optimistic_and_its_gap_shrinks(seed):
    rng = np.random.default_rng(seed)
    mdp = bu.MDP(
        rng.dirichlet(np.ones(2), (2, 2, 2)), rng.random((2, 2, 2)), 2, layout="state-first"
    )
    best = bu.solve(mdp).q_values
    agent = bu.Agent.for_model(bu.BayesUCBVI.theory(4000), mdp, seed, known_rewards=True)
    gaps = []
    for _ in range(8):
        bu.run(mdp, agent, 500)
        assert (agent.q_values > best - 1e-6).all()
        gaps.append(agent.q_values[0, 0].max() - best[0, 0].max())
    assert (np.diff(gaps) < 0).all()


def test_counts_follow_the_model_unless_told():
    staged = bu.MDP(np.ones((3, 1, 1, 1)), np.ones((3, 1, 1)), 3)
    pooled = bu.MDP(np.ones((1, 1, 1)), np.ones((1, 1)), 3)
    for mdp, told, visits in (
        (staged, None, 1),
        (staged, False, 3),
        (pooled, None, 3),
        (pooled, True, 1),
    ):
        agent = bu.run(mdp, replace(bu.UCBVI(), stage_dependent=told), 1).agent
        assert agent.visits.ravel().tolist() == [visits] * 3


def test_a_max_return_below_the_optimum_is_refused():
    with pytest.raises(ValueError, match=r"max_return is 1, but .* 15\.1"):
        bu.run(bu.envs.five_rooms(), bu.BayesUCBVI(), 1, max_return=1)
