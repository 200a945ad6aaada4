"""The built-in tasks, against their definitions."""

import numpy as np
import pytest
from scipy import stats

import bayes_ucbvi as bu


def cell(mdp, state, action):
    """{next state: probability}, and the mean reward."""
    outcomes, index = mdp.outcomes, state * mdp.actions + action
    own = slice(*outcomes.first[index : index + 2])
    chances = dict(zip(outcomes.next_state[own].tolist(), outcomes.probability[own], strict=True))
    return pytest.approx(chances), pytest.approx(outcomes.probability[own] @ outcomes.reward[own])


def test_five_rooms_is_the_published_task():
    mdp = bu.envs.five_rooms()
    assert (mdp.states, mdp.actions, mdp.horizon, len(mdp.outcomes.reward)) == (129, 4, 30, 1500)
    assert mdp.initial_distribution[64] == 1
    assert cell(mdp, 0, 0) == ({0: 1}, 0)
    assert cell(mdp, 0, 1) == ({1: 0.9, 25: 0.1}, 0)
    assert cell(mdp, 64, 0) == ({63: 0.9, 65: 0.1 / 3, 37: 0.1 / 3, 91: 0.1 / 3}, 0.01)
    assert cell(mdp, 76, 2) == ({76: 1}, 1)
    assert bu.solve(mdp).value == pytest.approx(15.128076664545787, abs=1e-9)


def test_five_rooms_of_other_sizes():
    mdp = bu.envs.five_rooms(rooms=3, size=3, horizon=10, slip=0)
    assert mdp.states == 3 * 9 + 2
    assert bu.solve(mdp).value == pytest.approx(0.01 + 6)  # four moves, then six steps at the goal


def test_river_swim():
    mdp = bu.envs.river_swim()
    assert (mdp.states, mdp.horizon) == (6, 20)
    assert [cell(mdp, state, 0) for state in (0, 3)] == [({0: 1}, 0.005), ({2: 1}, 0)]
    assert cell(mdp, 0, 1) == ({0: 0.4, 1: 0.6}, 0)
    assert cell(mdp, 3, 1) == ({2: 0.05, 3: 0.6, 4: 0.35}, 0)
    assert cell(mdp, 5, 1) == ({4: 0.4, 5: 0.6}, 1)


def test_chain():
    assert cell(bu.envs.chain(5, slip=0.2), 2, 1) == ({1: 0.2, 3: 0.8}, 0)
    assert bu.solve(bu.envs.chain(5, slip=0)).value == pytest.approx(0.05 + 6)


@pytest.mark.parametrize("size", [1, 2, 12])
def test_deep_sea_pays_one_path_only(size):
    mdp = bu.envs.deep_sea(size, seed=3)
    best = bu.solve(mdp)
    assert best.value == pytest.approx(0.99)
    for step in range(size):
        slip = best.policy.copy()
        slip[step] ^= 1
        assert bu.evaluate(mdp, slip).value <= 0


@pytest.mark.parametrize("outcomes", [3, 30])
def test_garnet_draws_distinct_uniform_next_states(outcomes):
    mdp = bu.envs.garnet(40, 50, outcomes)
    assert set(np.diff(mdp.outcomes.first)) == {outcomes}
    assert stats.chisquare(np.bincount(mdp.outcomes.next_state)).pvalue > 0.001


@pytest.mark.parametrize("make", [bu.envs.garnet, bu.envs.deep_sea])
def test_the_seed_fixes_a_random_task(make):
    assert make(seed=1) == make(seed=1) != make(seed=2)


def test_a_map_with_walls_a_pit_and_two_starts():
    mdp = bu.envs.grid_world("S#G\nS..\nX##", horizon=6, slip=0, rewards={"G": 1, "X": 2.5})
    assert mdp.grid.positions.tolist() == [[0, 0], [0, 2], [1, 0], [1, 1], [1, 2], [2, 0]]
    assert bu.solve(mdp).values[0, [0, 2]].tolist() == [2.5, 3]
    assert bu.solve(mdp).value == 2.75


def test_load_finds_a_name_an_id_or_a_file(tmp_path):
    assert bu.envs.load("deep-sea:size=4,seed=1") == bu.envs.deep_sea(4, seed=1)
    assert bu.envs.load("chain:slip=0.25", horizon=7) == bu.envs.chain(slip=0.25, horizon=7)
    assert bu.envs.load("five_rooms", initial_state="3").initial_distribution[3] == 1
    assert bu.envs.load("FrozenLake-v1", 9) == bu.MDP.from_gymnasium("FrozenLake-v1", 9)
    bu.envs.chain().save(tmp_path / "chain.npz")
    assert bu.envs.load(str(tmp_path / "chain.npz")) == bu.envs.chain()
    (tmp_path / "hall.map").write_bytes(b"\xef\xbb\xbfS..\r\n#.G\r\n")
    assert bu.envs.load(tmp_path / "hall.map") == bu.envs.grid_world("S..\n#.G")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("five-room", "not a file or a built-in model .five-rooms, "),
        ("chain:size=3", "no setting 'size': it takes states, horizon, slip"),
        ("chain:states=many", "states of chain must be a whole number"),
        ("chain:slip=2", "slip must be from 0 to 1"),
        ("garnet:states=3,outcomes=4", "outcomes must be from 1 to 3"),
    ],
)
def test_a_bad_name_is_explained(text, message):
    with pytest.raises(bu.InputError, match=message):
        bu.envs.load(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [("S.\n...", "row 2 of the map has 3 marks"), ("S?", r"mark '\?'"), ("..G", "no start")],
)
def test_a_bad_map_is_explained(text, message):
    with pytest.raises(bu.InputError, match=message):
        bu.envs.grid_world(text)
