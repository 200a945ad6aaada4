"""Each backup against its slow twin: equal where it is deterministic, equal in law elsewhere."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import bayes_ucbvi as bu
from oracles import ALGORITHMS, World, exact_quantile, random_model, sample_quantile

staging = pytest.mark.parametrize("staged", [False, True])
QUANTILES = [
    bu.BayesUCBVI(),
    bu.BayesUCBVI(quantile=0.85, prior_count=1, pseudo_reward=1),
    bu.BayesUCBVI(quantile=0.7, prior_count=0.05, pseudo_reward=0.5),
    bu.BayesUCBVI(quantile=0.95, prior_count=3, pseudo_reward=2),
]


@staging
@pytest.mark.parametrize("cap", [None, 3])
@pytest.mark.parametrize("algorithm", [*QUANTILES, bu.BayesUCBVI.theory(1000)], ids=repr)
def test_the_exact_quantile(algorithm, staged, cap):
    algorithm = replace(algorithm, method="exact", stage_dependent=staged)
    world = World(1, staged, most=3000, cap=cap)
    expected = world.bayes(algorithm, exact_quantile)
    np.testing.assert_allclose(world.agent(algorithm).q_values, expected, atol=1e-9)


@staging
@pytest.mark.parametrize("method, tolerance", [("fitted", 0.1), ("sample", 0.1)])
@pytest.mark.parametrize("algorithm", QUANTILES, ids=repr)
@pytest.mark.slow
def test_other_methods_come_near_the_exact_quantile(algorithm, method, tolerance, staged):
    samples = 50_000 if method == "sample" else None
    algorithm = replace(algorithm, method=method, samples=samples, stage_dependent=staged)
    world = World(2, staged, most=100)
    error = (world.agent(algorithm).q_values - world.bayes(algorithm, exact_quantile))[
        :, world.available
    ]
    assert np.abs(error).max() < tolerance  # of a range of 9
    assert np.abs(error).mean() < tolerance / 10


@pytest.mark.parametrize("method", ["fitted", "exact"])
@pytest.mark.parametrize("count", [1, 7, 1000, 1_000_000])
def test_one_outcome_gives_a_beta_quantile(method, count):
    agent = bu.Agent(bu.BayesUCBVI(0.85, prior_count=0.5, method=method), 1, 1, 1)
    agent.observe(0, 0, 0, np.zeros(count), 0)
    agent.plan()
    expected = stats.beta(0.5, count).ppf(0.85)
    assert agent.q_values.item() == pytest.approx(expected, rel=0.01, abs=1e-7)


@staging
@pytest.mark.parametrize("bonus", ["practical", "hoeffding", "bernstein"])
def test_ucbvi(bonus, staged):
    algorithm = bu.UCBVI(bonus, delta=0.5, episodes=1, stage_dependent=staged)
    world = World(3, staged, most=100 if bonus == "practical" else 100_000, states=4, actions=2)
    expected = world.ucbvi(algorithm)
    assert (expected[0] < world.upper[0]).sum() > (~world.available).sum()  # not all capped
    np.testing.assert_allclose(world.agent(algorithm).q_values, expected, atol=1e-5)


def twin(world, algorithm, rng):
    if isinstance(algorithm, bu.PSRL):
        return world.psrl(algorithm, rng)
    if isinstance(algorithm, bu.RLSVI):
        return world.rlsvi(rng)
    return world.bayes(algorithm, sample_quantile(algorithm.samples, rng))


@staging
@pytest.mark.parametrize(
    "algorithm",
    [
        bu.BayesUCBVI.paper(),
        bu.BayesUCBVI(samples=21),
        bu.IncrBayesUCBVI.paper(),
        bu.OptimisticPSRL(samples=3, prior_count=0.25),
        bu.PSRL(),
        bu.PSRL(prior_count=0.3, reward_prior=0.3),
        bu.RLSVI(),
    ],
    ids=repr,
)
@pytest.mark.slow
def test_random_backups_follow_their_twins_law(algorithm, staged):
    algorithm = replace(algorithm, stage_dependent=staged)
    world, rng = World(4, staged, most=10, states=3, actions=2), np.random.default_rng(0)
    ours = np.array([world.agent(algorithm, seed).q_values for seed in range(600)])
    theirs = np.array([twin(world, algorithm, rng) for _ in range(600)])
    ours, theirs = (q[:, :, world.available].round(3) for q in (ours, theirs))
    assert stats.ks_2samp(ours, theirs, method="asymp").pvalue.min() > 1e-4


def test_a_cell_with_hundreds_of_outcomes():
    rng = np.random.default_rng(0)
    rewards = rng.random(300).repeat(rng.integers(1, 4, 300))
    values, next_states, counts = np.unique(rewards, return_inverse=True, return_counts=True)
    law = bu.DirichletSum([1, *counts], [1, *values])
    for method in "fitted", "sample", "exact":
        agent = bu.Agent(bu.BayesUCBVI.paper(method=method, samples=20_000), 300, 1, 1)
        agent.observe(0, 0, 0, rewards, next_states)
        agent.plan()
        assert law.cdf(agent.q_values[0, 0, 0]) == pytest.approx(0.85, abs=0.01)


def test_incremental_weights_are_never_redrawn():
    agent = World(5).agent(bu.IncrBayesUCBVI())
    before = agent.q_values
    agent.plan()
    assert np.array_equal(agent.q_values, before)
    agent.observe(0, 0, 0, 2, 1)
    agent.plan()
    assert np.array_equal(agent.q_values[-1, 1:], before[-1, 1:])
    assert agent.q_values[-1, 0, 0] != before[-1, 0, 0]


@pytest.mark.parametrize("method", ["sample", "fitted", "exact"])
def test_unvisited_cells_are_worth_the_steps_left(method):
    agent = bu.Agent(bu.BayesUCBVI.paper(method=method), states=2, actions=2, horizon=3)
    agent.plan()
    assert agent.q_values[:, 0, 0].tolist() == [3, 2, 1]


@pytest.mark.parametrize("method", ["sample", "fitted", "exact"])
def test_known_rewards_replace_those_seen(method):
    mdp = bu.MDP(
        np.full((2, 2, 2), 0.5), [[[0, 1], [0, 0]], [[1, 1], [0, 0.5]]], 2, layout="state-first"
    )
    agent = bu.Agent.for_model(bu.BayesUCBVI.paper(method=method), mdp, known_rewards=True)
    agent.observe(1, 0, 0, 1, 1)
    agent.plan()
    np.testing.assert_allclose(agent.q_values[1], [[0.5, 0], [1, 0.25]], atol=1e-6)
    np.testing.assert_allclose(agent.q_values[0], [[1.5, 1], [2, 1.25]], atol=1e-6)


def test_a_terminating_reward_is_paid_once():
    agent = bu.Agent.for_model(bu.BayesUCBVI.paper(), bu.MDP.from_gymnasium("FrozenLake-v1"))
    assert (agent.q_values == 1).all()


@pytest.mark.parametrize("name", ALGORITHMS)
def test_the_policy_is_greedy_and_available(name):
    mdp = random_model(0, states=40)
    agent = bu.run(mdp, ALGORITHMS[name], 10).agent
    q = agent.q_values
    chosen = np.take_along_axis(q, agent.policy[..., None], 2)[..., 0]
    assert np.isfinite(chosen).all()
    assert name in ("k-learning", "epsilon q") or np.array_equal(chosen, q.max(2))
    assert np.array_equal(np.isfinite(q), np.broadcast_to(mdp.available, q.shape))


def test_ties_are_broken_at_random():
    policy = bu.Agent(bu.BayesUCBVI(), states=500, actions=3, horizon=20).policy
    assert stats.chisquare(np.bincount(policy.ravel())).pvalue > 1e-3


@staging
def test_a_custom_backup_sees_the_data(staged):
    def practical(data, next_values, step, rng):
        n, span = np.maximum(data.visits, 1), data.bound - data.lowest
        bonus = np.minimum(3 / np.sqrt(n) + span / n, span)
        return np.minimum(data.mean(next_values) + bonus, data.bound)

    world = World(6, staged, most=200)
    q = world.agent(bu.Custom(practical, stage_dependent=staged)).q_values
    np.testing.assert_allclose(q, world.ucbvi(bu.UCBVI()), atol=1e-12)


def test_a_custom_backups_variance():
    agent = bu.Agent(bu.Custom(lambda data, values, step, rng: data.variance(values)), 1, 2, 1)
    agent.observe(0, 0, 0, [0, 0, 0, 1], 0)
    agent.plan()
    assert agent.q_values.tolist() == [[[3 / 16, 0]]]


@pytest.mark.parametrize(
    "result, message",
    [(np.zeros(3), r"shape \(2, 2\)"), (np.full((2, 2), np.nan), "nan at step 2"), ("q", "real")],
)
def test_a_custom_backups_mistake_is_named(result, message):
    with pytest.raises(ValueError, match=message):
        bu.Agent(bu.Custom(lambda *_: result), 2, 2, 3).plan()
