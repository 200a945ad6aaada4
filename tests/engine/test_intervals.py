"""Intervals for a policy's value, against models whose values are known."""

import numpy as np
import pytest
from scipy import stats

import bayes_ucbvi as bu
from coverage_trials import FAMILIES, World, biased_shares, coin, holds, width


def ring(reward_range=(0, 100)):
    agent = bu.Agent(bu.BayesUCBVI(), 50, 2, 50, reward_range)
    for action, reward, visits in (0, 5, 200), (1, 0, 3):
        state = np.repeat(np.arange(50), visits)
        agent.observe(0, state, action, reward, (state + 1) % 50)
    return agent


def test_a_ring_that_always_paid_the_same():
    low, high = ring().value_interval(np.zeros(50, int), draws=16)
    assert low <= 250 <= high < low + 3 * 100 / 200 * 50
    low, high = ring().value_interval(np.ones(50, int), draws=16)
    assert low == 0 < high


def test_a_loose_range_only_widens():
    policy, ranges = np.zeros(50, int), [(0, 5), (0, 100), (-1e6, 100), (-1e6, 1e200)]
    ends = np.array([ring(r).value_interval(policy, initial_state=0, draws=8) for r in ranges])
    assert (ends[:, 0] <= 250).all() and (ends[:, 1] >= 250).all()
    assert (np.diff(ends[:3, 0]) <= 0).all() and (np.diff(ends[:, 1]) >= 0).all()


@pytest.mark.parametrize(
    ("prize", "mean", "visits", "ends"), [(100, 2, 20, (0, 100)), (1, 0.5, 100, (0, 10))]
)
def test_rare_prizes_and_lopsided_ranges(prize, mean, visits, ends):
    after = np.broadcast_to(np.arange(50), (50, 2, 50))
    world = World(after, np.full(after.shape, 0.02), mean, coin(prize), 10, ends)
    held = []
    for seed in range(20):
        agent = world.probe(world.agent(seed), np.random.default_rng(seed), visits)
        intervals = (agent.value_interval(p, draws=48) for p in (np.zeros(50, int), None))
        held.append([holds(interval, 10 * mean) for interval in intervals])
    assert (np.mean(held, 0) >= 0.85).all()


@pytest.mark.parametrize("name", ["coins", "one jackpot", "rare ruin", "lognormal", "Pareto(1.5)"])
def test_intervals_of_a_mixed_policy_hold(name):
    held = []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        world = FAMILIES[name](rng)
        habit = biased_shares(rng, world)
        agent = world.log(world.agent(seed), rng, habit, 30)
        held.append(holds(agent.value_interval(habit, draws=64), world.value(habit)))
    assert np.mean(held) >= 0.85


@pytest.mark.parametrize("name", ["coins", "rare prizes", "costs", "river"])
def test_intervals_are_not_much_wider_than_the_noise(name):
    rng = np.random.default_rng(0)
    world = FAMILIES[name](rng)
    assert 0.2 < width(world, rng, np.zeros(world.states, int), 100, logs=60) < 1


@pytest.mark.parametrize("heads", [0, 1, 5, 30])
def test_one_coin_has_about_the_interval_of_clopper_and_pearson(heads):
    agent = bu.Agent(bu.BayesUCBVI(), 1, 1, 1)
    agent.observe(0, 0, 0, np.arange(100) < heads, 0)
    low, high = stats.binomtest(heads, 100).proportion_ci(0.9)
    assert agent.value_interval(draws=20_000) == pytest.approx((low, high), abs=0.015)
    assert agent.value_interval(draws=20_000)[1] == pytest.approx(high, rel=0.03)


def test_the_interval_is_wide_where_the_policy_has_no_data():
    agent = bu.Agent(bu.BayesUCBVI(), states=50, actions=2, horizon=40)
    assert agent.value_interval() == pytest.approx((0, 40))
    agent.observe(0, 0, 0, np.full(1000, 0.5), 0)
    known, unknown = (agent.value_interval(np.full(50, action)) for action in (0, 1))
    assert known == pytest.approx((20, 20), abs=0.1)
    assert unknown == (0, 40)


def test_the_start_defaults_to_the_first_states_seen():
    agent = bu.Agent(bu.BayesUCBVI(), states=3, actions=1, horizon=1)
    state = np.repeat([0, 1], [3000, 1000])
    agent.observe(0, state, 0, state, 2)
    low, high = agent.value_interval()
    assert 0.23 < low < 0.24 < 0.26 < high < 0.27
    assert agent.value_interval(initial_state=1) == pytest.approx((1, 1), abs=0.01)


@pytest.mark.parametrize("staged", [False, True])
def test_state_intervals_are_value_intervals_from_each_state(staged):
    rng = np.random.default_rng(0)
    world = FAMILIES["coins"](rng)
    habit = biased_shares(rng, world)
    agent = world.agent(algorithm=bu.BayesUCBVI(stage_dependent=staged))
    world.log(agent, rng, habit, 500)
    for policy in habit, None:
        low, high = agent.state_intervals(policy, 0.999, draws=64)
        truth = bu.evaluate(world.mdp, agent.recommend() if policy is None else policy).values
        assert (low <= truth[:-1]).all() and (truth[:-1] <= high).all()
        ends = agent.value_interval(policy, 0.999, initial_state=0, draws=64)
        assert ends == pytest.approx((low[0, 0], high[0, 0]))


def test_asking_does_not_change_the_agent():
    agent = bu.run(bu.envs.river_swim(), bu.PSRL(), 10).agent
    before = agent.to_record()
    assert agent.value_interval() == agent.value_interval(agent.recommend())
    agent.improve(np.zeros(agent.states, int))
    np.testing.assert_equal(agent.to_record(), before)


def test_evaluate_takes_shares():
    mdp = bu.MDP(np.ones((1, 2, 1)), [[1, 3]], horizon=2)
    assert bu.evaluate(mdp, [[0.5, 0.5]]).value == 4
    assert bu.evaluate(mdp, [[[0.75, 0.25]], [[0, 1]]]).value == 4.5
    for shares, cause in ([[0.5, 0.4]], "sum to 0.9"), ([[-1, 2]], "no probability"):
        with pytest.raises(bu.InputError, match=cause):
            bu.evaluate(mdp, shares)


def test_a_learner_drops_unlucky_cells_and_the_interval_allows_for_it():
    rng = np.random.default_rng(0)
    world = FAMILIES["ties"](rng)
    agent = world.agent()
    for _ in range(20):
        world.play(agent, rng, 40)
    for action in range(4):
        assert holds(agent.value_interval(np.full(50, action), draws=32), 5)


def test_an_agent_can_be_told_that_another_learner_steered_its_data(tmp_path):
    rng = np.random.default_rng(0)
    world = FAMILIES["ties"](rng)
    agent, policy = world.probe(world.agent(), rng, 20), np.zeros(50, int)
    low, high = agent.value_interval(policy, draws=16)
    agent.steered = True
    agent.save(tmp_path / "agent.npz")
    wider = bu.Agent.load(tmp_path / "agent.npz").value_interval(policy, draws=16)
    assert wider[0] == low and wider[1] > high + 0.5
