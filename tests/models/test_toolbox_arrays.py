"""Models as other tools hold them, and starts that would make one worth nothing."""

import io

import numpy as np
import pytest
import scipy.sparse

import bayes_ucbvi as bu

pytestmark = pytest.mark.filterwarnings("error")

TO_THE_ACTIONS_STATE = np.array([[[1, 0], [1, 0]], [[0, 1], [0, 1]]])  # (A, S, S)
REWARDS = [[1, 0], [5, 5]]


def objects(matrices):
    array = np.empty(len(matrices), object)
    array[:] = list(matrices)
    return array


def sparse_list(array):
    return [scipy.sparse.csr_matrix(matrix) for matrix in array]


FORMS = {
    "array": np.asarray,
    "lists": np.ndarray.tolist,
    "sparse list": sparse_list,
    "mixed tuple": lambda array: (scipy.sparse.coo_array(array[0]), *array[1:]),
    "sparse objects": lambda array: objects(sparse_list(array)),
    "dense objects": objects,
}


def random_model(*cells):
    rng = np.random.default_rng(0)
    return rng.dirichlet(np.ones(cells[-2]), cells), rng.normal(size=(*cells, cells[-2]))


def test_square_arrays_need_their_layout():
    def value(**layout):
        return bu.solve(bu.MDP(TO_THE_ACTIONS_STATE, REWARDS, 4, **layout)).value

    assert (value(layout="action-first"), value(layout="state-first")) == (15, 4)
    with pytest.warns(UserWarning, match='layout="action-first"') as said:
        assert value() == 4
    assert said[0].filename == __file__


def test_square_arrays_that_read_alike_either_way_pass_in_silence():
    assert bu.solve(bu.MDP(np.full((2, 2, 2), 0.5), REWARDS, 2)).value == 4


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize("cells", [(5, 3), (3, 3), (3, 1), (1, 2)])
def test_action_first_gives_the_state_first_model(form, cells):
    transitions, each = random_model(*cells)
    given, by_state = form(transitions.swapaxes(0, 1)), each[:, 0, 0]
    for theirs, ours in [
        (each[..., 0], each[..., 0]),
        (by_state, np.tile(by_state[:, None], cells[1])),
        (each.swapaxes(0, 1), each),
        (sparse_list(each.swapaxes(0, 1)), each),
    ]:
        expected = bu.MDP(transitions, ours, 4, layout="state-first")
        assert bu.MDP(given, theirs, 4, layout="action-first") == expected


def test_steps_that_differ_and_stacked_matrices_in_either_layout():
    transitions, each = random_model(2, 5, 3)
    turned = transitions.swapaxes(1, 2)
    assert bu.MDP(turned, each.swapaxes(1, 2), layout="action-first") == bu.MDP(transitions, each)
    rewards = each[0, ..., 0]
    expected = bu.MDP(transitions[0], rewards, 4)
    stacked = scipy.sparse.vstack(sparse_list(turned[0]))
    assert bu.MDP(stacked, rewards, 4, layout="action-first") == expected
    assert bu.MDP(sparse_list(transitions[0]), rewards, 4, layout="state-first") == expected


@pytest.mark.parametrize(
    ("transitions", "rewards", "layout", "message"),
    [
        (np.ones((2, 4, 4)), (4, 2), None, 'fits layout="action-first"'),
        (np.ones((4, 2, 4)), (4, 2), "action-first", 'fits layout="state-first"'),
        (np.ones((4, 4, 2)), (4, 2), None, r"transpose\(0, 2, 1\)"),
        (np.ones((2, 4, 4)), (2, 4), "action-first", r"\(S, A\) in either layout"),
        (np.ones((2, 4, 4)), (4, 2, 4), "action-first", r"or \(2, 4, 4\), not \(4, 2, 4\)"),
        (np.ones((2, 4, 4)), (4, 2), "A,S,S", "layout must be one of"),
        (sparse_list(np.ones((2, 4, 4))), (4, 2), None, 'give layout="action-first"'),
        (sparse_list(np.ones((2, 4, 4))), (4, 2), "state-first", r"S of shape \(A, S\)"),
        (sparse_list(np.ones((4, 2, 4))), (4, 2), "action-first", r"of shape \(S, S\)"),
        (sparse_list([np.eye(2), np.eye(3)]), (2, 2), "action-first", "must have one shape"),
    ],
)
def test_the_wrong_layout_is_refused_with_the_cure(transitions, rewards, layout, message):
    with pytest.raises(bu.InputError, match=message):
        bu.MDP(transitions, np.zeros(rewards), 3, layout=layout)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_matrix])
def test_pairs_give_the_model_with_the_other_actions_unavailable(form):
    transitions, each = random_model(5, 3)
    state, action = np.array([(3, 0), (0, 2), (1, 1), (0, 0), (2, 1), (3, 2)]).T
    available = np.zeros((5, 3), bool)
    available[state, action] = True
    for rewards in each, each[..., 0]:
        pairs = form(transitions[state, action]), rewards[state, action]
        expected = bu.MDP(transitions, rewards, 4, 1, terminal=[4], available=available)
        assert bu.MDP.from_pairs(state, action.astype(float), *pairs, 4, 1) == expected


def test_pairs_worked_by_hand():
    mdp = bu.MDP.from_pairs([0, 0, 1], [0, 1, 0], [[0.5, 0.5], [0, 1], [0, 1]], [5, 10, -1], 2)
    assert bu.solve(mdp).q_values[0].tolist() == [[9.5, 9], [-2, -np.inf]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"actions": [1, 1, 0]}, "state 0, action 1 is listed twice, in rows 0 and 1"),
        ({"states": [1, 1, 2]}, "states must be from 0 to 1"),
        ({"states": [0, 1]}, "each of the 3 rows"),
        ({"rewards": [1, 2]}, r"rewards must have shape \(3,\) or \(3, 2\)"),
        ({"rewards": [1, -np.inf, 0]}, "state 0, action 1 is -inf.*give it no row"),
        ({"transitions": [[1, 0], [0, 0], [0, 1]]}, "state 0, action 1 sum to 0"),
        ({"transitions": np.zeros((3, 2))}, "state 0, action 0 sum to 0"),
        ({"transitions": np.ones((3, 2, 2))}, "a row for each pair"),
    ],
)
def test_bad_pairs_are_named(change, message):
    good = {"states": [0, 0, 1], "actions": [0, 1, 0], "transitions": np.eye(2)[[0, 1, 1]]}
    with pytest.raises(bu.InputError, match=message):
        bu.MDP.from_pairs(**good | {"rewards": [1, 2, 3]} | change, horizon=2)


@pytest.mark.parametrize(("row", "reward"), [([0, 0, 0], 0), ([1, 0, 0], -np.inf)])
def test_another_tools_impossible_action_points_to_available(row, reward):
    transitions, rewards = np.full((3, 2, 3), 1 / 3), np.ones((3, 2))
    transitions[2, 1], rewards[2, 1] = row, reward
    with pytest.raises(bu.InputError, match=r"state 2, action 1 .* available="):
        bu.MDP(transitions, rewards, 2)
    available = transitions.any(2) & np.isfinite(rewards)
    assert bu.solve(bu.MDP(transitions, rewards, 2, available=available)).value == pytest.approx(2)


def test_a_masked_array_is_pointed_out():
    with pytest.raises(bu.InputError, match=r"rewards has masked values.*available="):
        bu.MDP(np.ones((1, 2, 1)), np.ma.array([[1, 9]], mask=[[0, 1]]), 1)


def from_csv(folder, rows, **start):
    (folder / "m.csv").write_text(f"state,action,next_state,probability,reward,terminated\n{rows}")
    return bu.MDP.load(folder / "m.csv", 3, **start)


COIN = np.array([[[1, 0]], [[0.5, 0.5]]]), np.array([[[0, 0]], [[0, 2]]])
ROWS = "1,0,1,0.5,2,0\n1,0,0,0.5,0,0\n"
STUCK = {
    "outcomes": lambda _, **start: bu.MDP.from_outcomes(
        1, 0, [1, 0], 0.5, [2, 0], horizon=3, **start
    ),
    "terminal": lambda _, **start: bu.MDP(*COIN, 3, terminal=[0], **start),
    "absorbing": lambda _, **start: bu.MDP(*COIN, 3, **start),
    "pairs": lambda _, **start: bu.MDP.from_pairs([1], [0], [[0.5, 0.5]], [[0, 2]], 3, **start),
    "csv": lambda folder, **start: from_csv(folder, ROWS, **start),
    "csv, flagged": lambda folder, **start: from_csv(folder, ROWS + "0,0,0,1,0,1", **start),
}


@pytest.mark.parametrize("make", STUCK.values(), ids=STUCK)
def test_a_default_start_that_leads_nowhere_asks_for_another(tmp_path, make):
    with pytest.warns(UserWarning, match="start in state 0.*give initial_state"):
        assert bu.solve(make(tmp_path)).value == 0
    assert bu.solve(make(tmp_path, initial_state=1)).value == 1.75
    assert bu.solve(make(tmp_path, initial_state=0)).value == 0


def test_a_loadtxt_table_with_ids_from_1():
    table = np.loadtxt(io.StringIO("1 1 2 1 3\n2 1 2 1 4"), unpack=True)
    for start in {}, {"initial_state": 0}:
        with pytest.raises(bu.InputError, match=r"empty.*count from 0"):
            bu.MDP.from_outcomes(*table, horizon=2, **start)
    sizes = {"horizon": table[0, 1], "initial_state": table[0, 0], "states": table[0].max() + 1}
    assert bu.solve(bu.MDP.from_outcomes(*table, **sizes)).value == 7
    with pytest.raises(bu.InputError, match="no outcome has step 0"):
        bu.MDP.from_outcomes(*table, step=table[0], initial_state=1)
    with pytest.raises(bu.InputError, match=r"state must hold whole numbers, not 0\.5"):
        bu.MDP.from_outcomes(table[0] / 2, *table[1:], horizon=2)


def four_by_three():
    """Russell and Norvig's world, as `(A, S, S)` transitions, `(S,)` rewards and the exits."""
    places = [(x, y) for y in range(3) for x in range(4) if (x, y) != (1, 1)]
    transitions = np.zeros((4, 11, 11))
    for action, (dx, dy) in enumerate([(0, 1), (1, 0), (0, -1), (-1, 0)]):
        for state, (x, y) in enumerate(places):
            for chance, mx, my in (0.8, dx, dy), (0.1, dy, dx), (0.1, -dy, -dx):
                to = places.index((x + mx, y + my)) if (x + mx, y + my) in places else state
                transitions[action, state, to] += chance
    exits = [places.index((3, 2)), places.index((3, 1))]
    rewards = np.full(11, -0.04)
    rewards[exits] = 1, -1
    return transitions, rewards, exits


@pytest.mark.parametrize("form", ["action-first", "state-first", "sparse list", "sparse"])
def test_a_terminal_state_pays_its_own_reward(form):
    transitions, rewards, exits = four_by_three()
    by_state = transitions.swapaxes(0, 1)
    given, layout = {
        "action-first": (transitions, form),
        "state-first": (by_state, None),
        "sparse list": ([scipy.sparse.csr_array(m) for m in transitions], "action-first"),
        "sparse": (scipy.sparse.csr_array(by_state.reshape(44, 11)), None),
    }[form]
    mdp = bu.MDP(given, rewards, np.inf, terminal=exits, layout=layout)
    best = bu.solve(mdp)
    assert best.value == pytest.approx(0.705, abs=5e-4)
    assert best.values[exits] == pytest.approx([1, -1])
    values = np.zeros(11)
    for _ in range(200):
        values = rewards + 0.9 * (transitions @ values).max(0) * (np.abs(rewards) < 1)
    assert bu.solve(mdp.with_options(discount=0.9)).values == pytest.approx(values)


def test_a_terminal_reward_that_would_be_lost_is_refused():
    transitions, rewards, exits = four_by_three()
    options = {"horizon": np.inf, "terminal": exits}
    with pytest.raises(bu.InputError, match=r"state 6 is terminal.*reward of -1.*on entry"):
        bu.MDP(transitions, np.tile(rewards[:, None], 4), layout="action-first", **options)
    action, state, after = transitions.nonzero()
    columns = state, action, after, transitions[action, state, after]
    with pytest.raises(bu.InputError, match="would never be paid"):
        bu.MDP.from_outcomes(*columns, rewards[state], **options)
    on_entry = bu.MDP.from_outcomes(*columns, -0.04 + np.round(rewards[after]), **options)
    assert bu.solve(on_entry).value == pytest.approx(0.705, abs=5e-4)
    assert bu.solve(bu.MDP.from_outcomes(*columns, -1, **options)).value < -4
