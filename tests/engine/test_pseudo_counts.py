"""Borrowed outcomes: weighted guesses beside what was seen."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

import bayes_ucbvi as bu
from bayes_ucbvi.agents.task import NOT_SO_FAR


def mean_backup(data, next_values, step, rng):
    return data.mean(next_values) + data.variance(next_values) / (1 + data.total_weight)


TAKERS = {
    "fitted": bu.BayesUCBVI(),
    "exact": bu.BayesUCBVI(method="exact"),
    "sample": bu.BayesUCBVI.paper(),
    "incremental": bu.IncrBayesUCBVI(),
    "optimistic psrl": bu.OptimisticPSRL(),
    "custom": bu.Custom(mean_backup),
}


def guesses(seed, size=200, states=6, actions=3):
    """In no order, with weights over six orders of magnitude."""
    rng = np.random.default_rng(seed)
    state, next_state = rng.integers(states, size=(2, size))
    weight, ended = 10 ** rng.uniform(-5, 1, size), rng.random(size) < 0.1
    return state, rng.integers(actions, size=size), rng.random(size), next_state, weight, ended


def taught(algorithm, horizon=3):
    agent = bu.Agent(algorithm, 6, 3, horizon, seed=1)
    state, action, reward, next_state, _, ended = guesses(9, 25)
    agent.observe(np.arange(25) % horizon, state, action, reward, next_state, ended)
    return agent


def bandit(algorithm, total, cells=24, seed=0):
    """The Q of one-step pairs that have only pseudo-counts, and their exact posteriors."""
    rng = np.random.default_rng(seed)
    weight, reward = total * rng.dirichlet(np.ones(12), cells), rng.random((cells, 12))
    agent = bu.Agent(algorithm, cells, 1, 1)
    agent.borrow(np.arange(cells)[:, None], 0, reward, 0, weight)
    prior = algorithm.prior_count
    laws = [bu.DirichletSum([prior, *w], [1, *r]) for w, r in zip(weight, reward, strict=True)]
    return agent.q_values[0, :, 0], laws


@pytest.mark.parametrize("total", [1e-5, 0.01, 0.2, 0.9, 3, 30, 1e4, 1e9])
@pytest.mark.parametrize(
    "algorithm, tail, error",
    [
        (bu.BayesUCBVI(method="exact"), 0.3, 1e-6),
        (bu.BayesUCBVI(), 0.3, 0.05),
        (bu.BayesUCBVI.paper(method="fitted"), 0.15, 0.05),
        (bu.BayesUCBVI(samples=2000), 0.3, 0.04),
        (bu.BayesUCBVI(samples=2000, prior_count=1e-5), 0.3, 0.04),
        (bu.IncrBayesUCBVI(samples=2000), 0.15, 0.04),
        (bu.IncrBayesUCBVI(samples=2000, prior_count=0.01), 0.15, 0.04),
    ],
)
def test_q_is_the_quantile_of_the_dirichlet_posterior(algorithm, tail, error, total):
    q, laws = bandit(algorithm, total, cells=8)
    for value, law in zip(q, laws, strict=True):
        slack = min(2e-3, 0.01 * np.sqrt(law.var())) + 2e-7  # the law may be nearly a step
        assert law.sf(value + slack) - error <= tail <= law.sf(value - slack) + error


def test_optimistic_psrl_takes_the_largest_of_its_draws():
    q, laws = bandit(bu.OptimisticPSRL(samples=4), total=2.5, cells=400)
    levels = [law.cdf(value) for value, law in zip(q, laws, strict=True)]
    assert np.mean(levels) == pytest.approx(4 / 5, abs=0.03)


@pytest.mark.parametrize("name", ["fitted", "exact", "sample", "optimistic psrl", "custom"])
def test_a_whole_borrowed_weight_is_worth_as_many_visits(name):
    algorithm = TAKERS[name]
    if isinstance(algorithm, bu.BayesUCBVI):
        algorithm = replace(algorithm, quantile=0.85)
    state, action, reward, next_state, _, ended = guesses(0, 60)
    counts = np.arange(60) % 4
    seen, lent = (bu.Agent(algorithm, 6, 3, 3) for _ in range(2))
    seen.observe(1, *(np.repeat(x, counts) for x in (state, action, reward, next_state, ended)))
    lent.borrow(state, action, reward, next_state, counts, ended)
    assert np.array_equal(lent.q_values, seen.q_values)


@pytest.mark.parametrize("name", ["fitted", "exact", "sample", "incremental"])
def test_seen_and_borrowed_weights_add_and_the_schedule_counts_only_visits(name):
    changes = {"samples": 4000} if name in ("sample", "incremental") else {}
    algorithm = replace(TAKERS[name], **changes)
    agent = bu.Agent(algorithm, 2, 2, 1)
    agent.observe(0, 0, [0] * 2 + [1] * 30, [0.2, 0.6] + [0.5] * 30, 0)
    agent.borrow([0, 0, 1], 0, [0.1, 0.9, 0.5], 0, [3.5, 2.5, 100])
    # One state has visits, 32 of them, and the cell weighs 8.
    tail = 0.3 * 8 / 32 if algorithm.quantile is None else 0.15
    law = bu.DirichletSum([algorithm.prior_count, 1, 1, 3.5, 2.5], [1, 0.2, 0.6, 0.1, 0.9])
    assert law.sf(agent.q_values[0, 0, 0]) == pytest.approx(tail, abs=0.015)
    assert agent.visits[0].tolist() == [[2, 30], [0, 0]] and agent.total_visits == 32


@pytest.mark.parametrize("staged", [False, True])
def test_the_mean_q_is_that_of_the_weighted_model(staged):
    agent = bu.Agent(bu.BayesUCBVI(stage_dependent=staged), 6, 3, 3, (-1, 1))
    state, action, reward, next_state, weight, ended = guesses(1, 40)
    step = np.arange(40) % 3
    weight[:10] = 1
    agent.observe(*(x[:10] for x in (step, state, action, reward, next_state, ended)))
    agent.borrow(
        *(x[10:] for x in (state, action, reward, next_state, weight, ended)), step=step[10:]
    )
    q, values = np.zeros((3, 6, 3)), np.zeros(6)
    for now in 2, 1, 0:
        counted = weight * ((step == now) | (not staged))
        sums, totals = np.zeros((2, 6, 3))
        np.add.at(sums, (state, action), counted * (reward + ~ended * values[next_state]))
        np.add.at(totals, (state, action), counted)
        q[now] = np.divide(sums, totals, out=np.full((6, 3), now - 3.0), where=totals > 0)
        values = q[now].max(1)
    np.testing.assert_allclose(agent.mean_q_values(), q, atol=1e-9)
    assert np.array_equal(agent.recommend(), q.argmax(2))


def test_without_a_step_they_count_at_every_step():
    once, each = (taught(bu.BayesUCBVI(stage_dependent=True)) for _ in range(2))
    once.borrow(*guesses(0))
    each.borrow(*guesses(0), step=np.arange(3)[:, None])
    assert np.array_equal(once.q_values, each.q_values)


@pytest.mark.parametrize("name", TAKERS)
def test_they_are_replaced_wholesale_at_the_next_plan(name):
    changed, direct, never = (taught(TAKERS[name]) for _ in range(3))
    changed.borrow(*guesses(0))
    for agent in changed, direct, never:
        agent.plan()
    before = changed.q_values
    for agent in changed, direct:
        agent.borrow(*guesses(1))
    assert np.array_equal(changed.q_values, before)
    for agent in changed, direct:
        agent.act(0, 0)
    assert np.array_equal(changed.q_values, direct.q_values)
    assert not np.array_equal(changed.q_values, before)
    changed.borrow([], [], [], [], [])
    changed.act(0, 0), never.plan(), never.plan()
    assert np.array_equal(changed.q_values, never.q_values)


@pytest.mark.parametrize("staged", [False, True])
@pytest.mark.parametrize("name", TAKERS)
def test_a_stored_agent_keeps_them_bit_for_bit(tmp_path, name, staged):
    agent = taught(replace(TAKERS[name], stage_dependent=staged))
    agent.borrow(*guesses(0))
    for later, step in (guesses(1), np.arange(200) % 3), (guesses(2, 0), None):
        agent.plan()
        agent.observe(1, 0, 0, 0.5, 1)
        agent.borrow(*later, step=step)
        agent.save(tmp_path / "agent.npz")
        loaded = bu.Agent.load(tmp_path / "agent.npz", agent.algorithm)
        copies = agent, loaded, pickle.loads(pickle.dumps(agent))
        for _ in range(2):
            states = [(copy.q_values, copy.recommend(), copy.to_record()) for copy in copies]
            np.testing.assert_equal(states[1:], states[:1] * 2)
            for copy in copies:
                copy.act(0, 0)


def test_intervals_read_only_what_was_seen():
    agent, policy = taught(bu.BayesUCBVI()), [0] * 6
    before = agent.value_interval(policy, draws=50)
    agent.borrow(*guesses(0))
    agent.plan()
    assert agent.value_interval(policy, draws=50) == before


@pytest.mark.parametrize(
    "wrong, message",
    [
        ({"weight": [1, -1]}, r"weight must be from 0 to 1e\+09, not -1 \(entry 1"),
        ({"weight": [1, np.nan]}, "weight must be"),
        ({"weight": 1e10}, "weight must be"),
        ({"reward": [0, 2]}, "reward 2 is outside"),
        ({"next_state": [0, 6]}, "next_state must be from 0 to 5"),
        ({"state": [0, 0.5]}, "state must hold whole numbers"),
        ({"step": 3}, "step must be"),
        ({"terminated": 2}, "terminated must hold"),
        ({"state": [0, 1], "action": [0, 1, 2]}, "must broadcast"),
        ({"reward": np.ma.masked_greater([0, 1], 0)}, "reward is a masked array"),
    ],
)
def test_a_refused_call_changes_nothing(wrong, message):
    agent = taught(bu.BayesUCBVI())
    agent.borrow(*guesses(0))
    before = agent.to_record()
    with pytest.raises(bu.InputError, match=message):
        agent.borrow(**{"state": 0, "action": 0, "reward": 0, "next_state": 0, "weight": 1} | wrong)
    np.testing.assert_equal(agent.to_record(), before)


@pytest.mark.parametrize("baseline", [bu.UCBVI(), bu.PSRL(), bu.RLSVI()])
def test_a_baseline_refuses_them(baseline):
    with pytest.raises(bu.InputError, match="cannot borrow"):
        taught(baseline).borrow(*guesses(0))
    agent = taught(bu.BayesUCBVI())
    agent.borrow(*guesses(0))
    with pytest.raises(bu.InputError, match="cannot borrow"):
        bu.Agent.from_record(*agent.to_record(), baseline)


def test_a_borrowed_termination_is_treated_like_a_seen_one():
    told, inferred = (bu.Agent(bu.BayesUCBVI(), 1, 1, 2, terminates=x) for x in (False, NOT_SO_FAR))
    told.borrow(0, 0, 0, 0, [1, 0], [False, True])
    with pytest.raises(bu.InputError, match="terminates=False"):
        told.borrow(0, 0, 0, 0, 1, True)
    inferred.borrow(0, 0, 0, 0, 1, True)
    assert inferred.terminates is None


@pytest.mark.parametrize("name", ["fitted", "sample", "incremental"])
def test_threads_change_nothing(name):
    agents = [bu.Agent(TAKERS[name], 4000, 3, 3, threads=threads) for threads in (1, 3)]
    for agent in agents:
        agent.borrow(*guesses(0, 20_000, 4000))
    assert np.array_equal(agents[0].q_values, agents[1].q_values)
