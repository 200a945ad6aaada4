"""Borrowing from a state's other actions."""

import numpy as np
import pytest

import bayes_ucbvi as bu
from bayes_ucbvi.advisor.pooled.outcomes import lend
from bayes_ucbvi.advisor.pooled.pool import Pool
from bayes_ucbvi.advisor.rows import Distinct, Rows

STATES, ACTIONS, HORIZON = 70, 6, 5


def labelled_task(cost=0.0):
    """States are labels in no order. Action 0 has rows of its own, and the rest share one."""
    rng = np.random.default_rng(0)
    transitions = np.zeros((STATES, ACTIONS, STATES))
    for state in range(STATES):
        for actions in slice(1), slice(1, None):
            transitions[state, actions, rng.choice(STATES, 4, replace=False)] = 0.25
    rewards = np.broadcast_to(rng.random(STATES), transitions.shape).copy()
    rewards[:, -1] -= cost
    return transitions, rewards


def random_rows(transitions, rewards, size):
    rng = np.random.default_rng(1)
    state, action = rng.integers(STATES, size=size), rng.integers(ACTIONS, size=size)
    after = (transitions[state, action].cumsum(1) <= rng.random((size, 1))).sum(1)
    step, paid = np.arange(size) % HORIZON, rewards[state, action, after]
    return Rows.from_columns([step, state, action, paid, after, np.zeros(size), np.ones(size)])


def advisor_of(rows):
    advisor = bu.Advisor(range(STATES), range(ACTIONS), HORIZON)
    for row in zip(*(column.tolist() for column in rows[:6]), strict=True):
        advisor.observe(*row)
    return advisor


def is_pooled(advisor):
    return "other actions" in advisor.explain()


@pytest.mark.parametrize("cost", [0, 0.3])
def test_an_action_borrows_only_as_far_as_it_moves_and_pays_like_the_others(cost):
    pool = Pool(Distinct.of(random_rows(*labelled_task(cost), 8000)), (STATES, ACTIONS))
    weights = np.median(pool.weight, axis=0)
    assert weights[0] < 5
    assert weights[-1] < 1 if cost else (weights[1:] > 30).all()


def test_thinning_keeps_each_cells_weight_and_a_rare_prize():
    size = 4000
    after, first = np.arange(size) % 200, np.arange(size) == 0
    after[first] = 200
    zeros = np.zeros(size)
    reward = 1000.0 * first + after / 200
    rows = Rows.from_columns([zeros, zeros, np.arange(size) % 3, reward, after, zeros, zeros + 1])
    pool = Pool(Distinct.of(rows), (201, 3))
    lent = lend(pool, np.array([0, 0, 7]), np.array([0, 2, 1]), np.array([5.0, 50, 1]), 12, 1)
    cell = np.unique(lent.state * 3 + lent.action, return_inverse=True)[1]
    assert np.bincount(cell).max() <= 13
    np.testing.assert_allclose(np.bincount(cell, lent.weight), [5, 50, 1])
    means = np.bincount(cell, lent.weight * lent.reward) / [5, 50, 1]
    np.testing.assert_allclose(means, reward.mean(), rtol=0.05)


def test_cells_that_share_a_row_are_estimated_better_than_from_their_own_visits():
    transitions, rewards = labelled_task()
    data = Distinct.of(random_rows(transitions, rewards, 2000))
    pool, (_, state, action, *_) = Pool(data, (STATES, ACTIONS)), data.firsts
    weight, visits, own = pool.weight[state, action], data.by_cell(), data.by_cell(data.rows.reward)
    lent = lend(pool, state, action, weight, 12, HORIZON)
    cell = np.unique(lent.state * ACTIONS + lent.action, return_inverse=True)[1]
    pooled = (own + np.bincount(cell, lent.weight * lent.reward)) / (visits + weight)
    truth = (transitions * rewards).sum(2)[state, action]
    ours, alone = (np.mean((x - truth)[action > 0] ** 2) for x in (pooled, own / visits))
    assert ours < 0.5 * alone


def test_a_pooled_recommendation_makes_up_most_of_the_way_from_any_one_action():
    task = labelled_task()
    mdp = bu.MDP(*task, HORIZON, np.full(STATES, 1 / STATES))
    advisor = advisor_of(random_rows(*task, 1000))
    policy, best = advisor.recommend(), bu.solve(mdp).value
    table = [[policy(state, step) for state in range(STATES)] for step in range(HORIZON)]
    fixed = max(bu.evaluate(mdp, np.full((HORIZON, STATES), action)).value for action in (0, 1))
    assert is_pooled(advisor)
    assert best - bu.evaluate(mdp, table).value < 0.5 * (best - fixed)


def test_a_long_variable_with_a_rule_or_with_no_chance_is_not_pooled():
    rows = random_rows(*labelled_task(), 600)
    moved = np.clip(rows.state + rows.action - 2 - rows.next_state % 2, 0, STATES - 1)
    assert not is_pooled(advisor_of(rows._replace(next_state=moved, reward=moved / STATES)))
    fixed = np.random.default_rng(2).permutation(STATES)[rows.state]
    assert not is_pooled(advisor_of(rows._replace(next_state=fixed, reward=fixed / STATES)))


def test_a_pooled_advisor_goes_on_alike_when_loaded(tmp_path):
    task = labelled_task()
    env = bu.MDP(*task, HORIZON).to_gymnasium()
    advisor = advisor_of(random_rows(*task, 260))
    advisor.learn(env, 4, progress=False)
    advisor.save(tmp_path / "advisor.npz")
    loaded = bu.Advisor.load(tmp_path / "advisor.npz")
    returns = [each.learn(env, 12, progress=False) for each in (advisor, loaded)]
    assert is_pooled(loaded)
    assert loaded.episodes == 68
    assert np.array_equal(*returns)
