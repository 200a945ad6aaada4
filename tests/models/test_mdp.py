"""Models from arrays, against a dense backward induction."""

import pickle
import tracemalloc

import numpy as np
import pytest
import scipy.sparse

import bayes_ucbvi as bu


def dense_q(transitions, rewards, horizon, terminal=(), available=True):
    """(H, S, A), for rewards that broadcast to (H, S, A, S)."""
    transitions = np.broadcast_to(transitions, (horizon, *transitions.shape[-3:]))
    rewards = np.broadcast_to(rewards, transitions.shape)
    q, values = np.empty(transitions.shape[:-1]), np.zeros(transitions.shape[-1])
    for step in reversed(range(horizon)):
        means = (transitions[step] * (rewards[step] + values)).sum(-1)
        means[list(terminal)] = 0
        q[step] = np.where(available, means, -np.inf)
        values = q[step].max(1)
    return q


def random_transitions(*shape, seed=0):
    rng = np.random.default_rng(seed)
    weights = rng.random((*shape, shape[-2])) * (rng.random((*shape, shape[-2])) < 0.6)
    weights[..., 0] += 0.01
    return weights / weights.sum(-1, keepdims=True)


def assert_q(mdp, expected):
    np.testing.assert_allclose(bu.solve(mdp).q_values, expected, rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize(
    ("cells", "reward_shape"),
    [
        ((5, 3), (5, 3)),
        ((5, 3), (5, 3, 5)),
        ((4, 5, 3), (5, 3)),
        ((4, 5, 3), (4, 5, 3)),
        ((4, 5, 3), (4, 5, 3, 5)),
        ((4, 4, 4), (4, 4, 4)),
        ((1, 3), (1, 3)),
        ((5, 1), (5, 1)),
        ((1, 1), (1, 1, 1)),
    ],
)
def test_dense_arrays_of_every_shape(cells, reward_shape):
    transitions = random_transitions(*cells)
    rewards = np.random.default_rng(1).normal(size=reward_shape)
    mdp = bu.MDP(transitions, rewards, horizon=4, layout="state-first")
    assert mdp.stage_dependent == (len(cells) == 3)
    full = rewards if rewards.ndim == transitions.ndim else rewards[..., None]
    assert_q(mdp, dense_q(transitions, full, 4))


@pytest.mark.parametrize(
    "kind", ["csr_array", "csr_matrix", "csc_array", "coo_array", "lil_matrix", "dok_array"]
)
def test_a_sparse_matrix_gives_the_dense_model(kind):
    sparse, transitions = getattr(scipy.sparse, kind), random_transitions(5, 3)
    matrix = sparse(transitions.reshape(15, 5))
    each = np.random.default_rng(1).normal(size=(5, 3, 5))
    for rewards in each.reshape(15, 5), sparse(each.reshape(15, 5)):
        assert bu.MDP(matrix, rewards, 4) == bu.MDP(transitions, each, 4)
    for rewards in each[..., 0], each[..., 0].ravel(), sparse(each[..., 0]):
        assert bu.MDP(matrix, rewards, 4) == bu.MDP(transitions, each[..., 0], 4)


def test_repeated_sparse_entries_add_up():
    matrix = scipy.sparse.coo_array(([0.25, 0.5, 0.25, 1], ([0, 0, 0, 1], [1, 0, 1, 1])))
    assert bu.MDP(matrix, [[0], [1]], 2) == bu.MDP([[[0.5, 0.5]], [[0, 1]]], [[0], [1]], 2)


def test_100_000_sparse_states_never_become_dense():
    states = 100_000
    row = np.arange(2 * states)
    matrix = scipy.sparse.csr_array((np.ones(2 * states), (row, (row // 2 + row % 2) % states)))
    rewards = np.zeros((states, 2))
    rewards[0] = 1
    tracemalloc.start()
    mdp = bu.MDP(matrix, rewards, horizon=20, initial_state=states - 5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * matrix.nnz
    assert bu.solve(mdp).value == 15


def test_terminal_states_unavailable_actions_and_a_start_distribution():
    transitions, rewards = random_transitions(5, 3), np.random.default_rng(1).normal(size=(5, 3))
    available = np.ones((5, 3), bool)
    available[1, :2] = available[3, 1] = False
    expected = dense_q(transitions, rewards[..., None], 4, [2], available)
    transitions[~available], rewards[~available], transitions[2] = 0, -np.inf, 0
    start = [0.5, 0.2, 0, 0, 0.3]
    for terminal in [2], {2}, 2, np.arange(5) == 2, [0, 0, 1, 0, 0]:
        mdp = bu.MDP(transitions, rewards, 4, start, terminal=terminal, available=available)
        assert_q(mdp, expected)
        assert bu.solve(mdp).value == pytest.approx(expected[0].max(1) @ start)


def test_names_stand_for_states():
    mdp = bu.MDP(
        np.eye(3)[[1, 2, 2], None],
        [[1], [2], [0]],
        horizon=5,
        initial_state={"a": 0.5, "b": 0.5},
        terminal=["c"],
        state_names=["a", "b", "c"],
    )
    assert bu.solve(mdp).value == 2.5
    assert bu.solve(mdp.with_options(horizon=1, initial_state="b")).value == 2


@pytest.mark.parametrize("row", [[0.333] * 3, np.full(3, 1 / 3, np.float32)])
def test_nearly_normal_rows_are_renormalised(row):
    mdp = bu.MDP(np.tile(row, (3, 1, 1)), np.ones((3, 1)), horizon=100)
    assert bu.solve(mdp).value == pytest.approx(100, abs=1e-11)


@pytest.mark.parametrize("reward", [0, 0.5, -3, 1e6])
@pytest.mark.parametrize("horizon", [1, 7])
def test_constant_rewards_of_any_size(reward, horizon):
    mdp = bu.MDP(random_transitions(4, 2), np.full((4, 2), reward), horizon)
    assert bu.solve(mdp).value == pytest.approx(reward * horizon, rel=1e-12)
    regret = bu.run(mdp, bu.BayesUCBVI(), episodes=3).regret
    assert regret == pytest.approx(0, abs=1e-12 * (1 + abs(reward)))


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize(
    ("row", "reward", "message"),
    [
        ([0.5, 0.4, 0, 0], 0, "the probabilities of state 3, action 1 sum to 0.9, not 1"),
        ([0, 0, 0, 0], 0, "state 3, action 1 sum to 0, not 1"),
        ([1.5, -0.5, 0, 0], 0, "state 3, action 1 is -0.5, which is negative"),
        ([np.nan, 1, 0, 0], 0, "probability of state 3, action 1 is nan"),
        ([np.inf, 1, 0, 0], 0, "probability of state 3, action 1 is inf"),
        ([1, 0, 0, 0], np.nan, "reward of state 3, action 1 is nan"),
        ([1, 0, 0, 0], -np.inf, "reward of state 3, action 1 is -inf"),
        ([1, 0, 0, 0], 1e308, "state 3, action 1 is 1e.308, and returns could overflow"),
    ],
)
def test_a_bad_cell_is_named(sparse, row, reward, message):
    transitions, rewards = random_transitions(4, 2), np.zeros((4, 2))
    transitions[3, 1], rewards[3, 1] = row, reward
    given = scipy.sparse.csr_array(transitions.reshape(8, 4)) if sparse else transitions
    with pytest.raises(bu.InputError, match=message):
        bu.MDP(given, rewards, horizon=3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"transitions": np.ones((2, 4, 4)) / 4}, r"shape \(S, A, S\)"),
        ({"transitions": [[[1], [1, 0]]]}, "transitions must be an array"),
        ({"transitions": None}, "transitions must have shape"),
        ({"transitions": random_transitions(5, 4, 2)}, "horizon is 3, but the model describes 5"),
        ({"rewards": np.zeros((2, 4))}, r"rewards must have shape \(4, 2\)"),
        ({"horizon": None}, "needs a horizon"),
        ({"horizon": 0}, "horizon must be from 1"),
        ({"horizon": 2.5}, "horizon must be a whole number"),
        ({"initial_state": 4}, "initial_state must be from 0 to 3"),
        ({"initial_state": -1}, "initial_state must be from 0 to 3"),
        ({"initial_state": "home"}, "initial_state must be a whole number"),
        ({"initial_state": [0.5, 0.5]}, "a state or 4 probabilities"),
        ({"initial_state": [0.5, 0.4, 0, 0]}, "sum to 0.9"),
        ({"initial_state": [np.nan, 1, 0, 0]}, "gives state 0 the probability nan"),
        ({"terminal": [4]}, "terminal must be from 0 to 3"),
        ({"terminal": [True]}, "terminal mask must have shape"),
        ({"terminal": [[1], [1, 2]]}, "terminal must be an array"),
        ({"available": np.zeros((4, 2))}, "state 0 has no available action"),
        ({"available": np.ones((2, 4))}, "available must have shape"),
        ({"state_names": ["a", "b", "c", "a"]}, "holds 'a' 2 times"),
        ({"action_names": ["a"]}, "must hold 2 names"),
    ],
)
def test_a_bad_argument_is_named(change, message):
    good = {"transitions": random_transitions(4, 2), "rewards": np.zeros((4, 2)), "horizon": 3}
    with pytest.raises(bu.InputError, match=message):
        bu.MDP(**good | change)


def test_outcomes_in_any_order_with_two_rewards_for_one_next_state():
    rows = [(0, 0, 1, 0.25, 4), (0, 0, 1, 0.5, 0), (0, 0, 0, 0.25, 1), (0, 1, 1, 1, 0.5)]
    mdp = bu.MDP.from_outcomes(*zip(*rows, strict=True), horizon=2)
    assert mdp == bu.MDP.from_outcomes(*zip(*rows[::-1], strict=True), horizon=2)
    assert mdp.terminal.tolist() == [False, True]
    assert bu.solve(mdp).q_values[:, 0].tolist() == [[1.5625, 0.5], [1.25, 0.5]]


@pytest.mark.parametrize("seed", range(20))
def test_shuffled_and_repeated_rows_give_one_model(seed):
    rng = np.random.default_rng(seed)
    transitions, rewards = random_transitions(3, 6, 2, seed=seed), rng.normal(size=(3, 6, 2, 6))
    places = np.indices(transitions.shape).reshape(4, -1).repeat(2, axis=1)
    step, *cell = places = rng.permutation(places, axis=1) if seed % 2 else places
    columns = *cell, transitions[*places] / 2, rewards[*places]
    mdp = bu.MDP.from_outcomes(*columns, step=step, terminal=[seed % 6], initial_state=0)
    assert_q(mdp, dense_q(transitions, rewards, 3, [seed % 6]))
    assert mdp == bu.MDP(transitions, rewards, terminal=[seed % 6], initial_state=0)

    columns[3][at_fault := (places[:3].T == (2, 4, 1)).all(1)] /= 2
    with pytest.raises(bu.InputError, match=r"step 2, state 4, action 1 sum to 0\.5") as caught:
        bu.MDP.from_outcomes(*columns, step=step)
    assert caught.value.rows.tolist() == np.flatnonzero(at_fault).tolist()


def test_a_state_needs_rows_only_at_steps_that_reach_it():
    columns = {"action": 0, "probability": 1, "reward": [1, 2], "step": [0, 1]}
    assert bu.solve(bu.MDP.from_outcomes(state=[0, 1], next_state=[1, 0], **columns)).value == 3
    with pytest.raises(bu.InputError, match="step 1, state 0, action 0 sum to 0"):
        bu.MDP.from_outcomes(state=[0, 1], next_state=[0, 0], **columns)


def test_a_model_shares_nothing_with_its_inputs_and_cannot_be_changed():
    matrix = scipy.sparse.csr_array(random_transitions(4, 2).reshape(8, 4))
    rewards, start, available = np.ones((4, 2)), np.full(4, 0.25), np.ones((4, 2), bool)
    mdp = bu.MDP(matrix, rewards, 3, start, available=available)
    twin = pickle.loads(pickle.dumps(mdp))
    for array in matrix.data, matrix.indices, rewards, start, available:
        array[:] = 0
    assert mdp == twin
    assert mdp.available.all()
    for model in mdp, twin:
        with pytest.raises(ValueError, match="read-only"):
            model.outcomes.next_state[0] = 99
        with pytest.raises(AttributeError):
            model.horizon = 99
