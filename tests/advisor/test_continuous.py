"""Variables, files, maps and the command, where the state is continuous."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete

import bayes_ucbvi as bu
from bayes_ucbvi.cli import main
from bayes_ucbvi.files.archive import read_archive, write_archive
from continuous_toys import BEST, HORIZON, Slider, pushes

DATA = Path(__file__).parents[1] / "data"
STATES = {"heat": bu.Real(0, 40), "speed": bu.Real()}


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ({"heat": 1, "speed": math.nan}, "speed must be a finite number.* not nan"),
        ({"heat": 1, "speed": np.float32("inf")}, "speed must be a finite number"),
        ({"heat": 41, "speed": 0}, "heat must be from 0 to 40, not 41"),
        ({"heat": "3", "speed": 0}, "heat must be a number"),
        ({"heat": 1, "speed": 10**400}, "speed must be a finite number"),
    ],
)
def test_a_bad_reading_is_refused_by_name(state, message):
    advisor, good = bu.Advisor(STATES, [0, 1], 3), {"heat": 1, "speed": 0}
    with pytest.raises(bu.InputError, match=message):
        advisor.act(0, state)
    with pytest.raises(bu.InputError, match=f"next state: {message}"):
        advisor.observe(0, good, 0, 0, state)
    assert advisor.episodes == 0


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: bu.Real(2, 1), "low <= high"),
        (lambda: bu.Real(math.nan), "low must be a number"),
        (lambda: bu.Advisor(bu.Real(grid=5), [0], 1), "needs no grid"),
        (lambda: bu.Advisor(STATES, bu.Real(0), 1), "needs both ends"),
        (lambda: bu.Advisor(STATES, [0], 1, grid=3), "grid= is for"),
        (lambda: bu.Advisor(STATES, Box(0, 1, (3,)), 1), "3 continuous variables"),
        (lambda: bu.Advisor(Box(0, 1, (30,)), [0], 1), "30 continuous variables.*bu.deep"),
        (lambda: bu.Advisor(Box(0, 255, (84, 84), np.uint8), [0], 1), "bu.deep"),
        (lambda: bu.Advisor(STATES, [0], 1).borrow(bu.envs.chain()), "no continuous states"),
        (lambda: bu.Advisor(STATES, [0], 1).learn(Slider(), 1, until="decided"), "verdict"),
        (lambda: bu.Agent.for_env(bu.BayesUCBVI(), Slider(), 5), "bu.Advisor"),
    ],
)
def test_what_cannot_be_learned_is_refused_with_the_way_out(make, message):
    with pytest.raises(bu.InputError, match=message):
        make()


@pytest.mark.parametrize("states", [Dict(x=Box(0, 1, ()), m=Discrete(2)), Discrete(3)])
def test_a_box_of_actions_gives_its_own_kind_of_value_on_the_grid_asked_for(states):
    actions = Box(-1, 1, (1,))
    advisor = bu.Advisor(states, actions, 1, grid=3)
    tried = [policy(states.sample()) for policy in advisor.suggest(40)]
    assert all(map(actions.contains, tried))
    assert {action.item() for action in tried} == {-1, 0, 1}


def test_a_log_of_readings_is_read_and_a_bad_cell_is_placed(tmp_path):
    lines = [
        "episode,step,heat,speed,action,reward",
        "1,0,3.5,-1,1,0",
        "1,1,4.5,2e3,0,1",
        "1,2,5,0,,",
    ]
    (log := tmp_path / "log.csv").write_text("\n".join(lines))
    advisor = bu.Advisor(STATES, [0, 1], 3)
    assert advisor.observe_log(log) == 2
    assert advisor.transitions.next_state.tolist() == [[4.5, 2000], [5, 0]]
    log.write_text("\n".join(lines).replace("4.5", "45"))
    with pytest.raises(bu.InputError, match=r"heat must be from 0 to 40.*3"):
        advisor.observe_log(log)


def test_a_loaded_advisor_goes_on_alike_and_its_policy_is_stored_whole(tmp_path):
    env = Slider(masked=True)
    advisor = bu.Advisor.for_env(env, HORIZON)
    advisor.learn(env, 3, out=tmp_path, progress=False)
    loaded = bu.Advisor.load(tmp_path)
    assert (loaded.learn(env, 2, progress=False) == advisor.learn(env, 2, progress=False)).all()
    advisor.recommend().save(tmp_path / "policy.npz")
    assert list(bu.Policy.load(tmp_path / "policy.npz").table()) == list(loaded.recommend().table())


def test_files_of_the_first_format_open():
    assert pushes(bu.Policy.load(DATA / "measured-policy-v1.npz")) == BEST
    advisor = bu.Advisor.load(DATA / "measured-advisor-v1.npz")
    assert (advisor.episodes, pushes(advisor.recommend())) == (6, BEST)


@pytest.mark.parametrize("spoil", [lambda a: a[:0], lambda a: a * np.nan])
def test_a_damaged_policy_is_refused(tmp_path, spoil):
    metadata, arrays = read_archive(DATA / "measured-policy-v1.npz", "policy")
    names = [name for name in arrays if name.startswith("policy.") and arrays[name].size]
    assert names
    for name in names:
        write_archive(tmp_path / "p.npz", "policy", metadata, arrays | {name: spoil(arrays[name])})
        with pytest.raises(bu.InputError, match="cannot read"):
            bu.Policy.load(tmp_path / "p.npz")


def test_a_map_shows_the_actions_and_shades_where_there_is_no_data():
    policy = bu.Policy.load(DATA / "measured-policy-v1.npz")
    actions, veil = (image.get_array() for image in policy.plot().axes[0].images)
    assert (actions[30, 15], actions[30, 45]) == (2, 0)
    assert veil[30, 30, 3] == 0 < veil[30, 0, 3]


def test_the_command_learns_from_a_factory_and_resumes(tmp_path, capsys):
    def learned(episodes):
        flags = ["--episodes", episodes, "--out", str(tmp_path), "--test", "20", "--json"]
        assert main(["learn", "continuous_toys:limited", *flags]) == 0
        return json.loads(capsys.readouterr().out)

    first, second = learned("2"), learned("6")
    assert second["returns"][:2] == first["returns"]
    assert (second["episodes"], second["test_return"] > -0.5) == (6, True)
    assert pushes(bu.Policy.load(tmp_path / "policy.npz")) == BEST
    assert len((tmp_path / "returns.csv").read_text().splitlines()) == 7


def test_the_command_takes_a_discrete_id(capsys):
    assert main(["learn", "FrozenLake-v1", "--episodes", "2", "--horizon", "5"]) == 0
    assert "From 2 episodes" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["run", "MountainCar-v0"], "bayes-ucbvi learn MountainCar-v0"),
        (["learn", "Nowhere-v0"], "cannot make 'Nowhere-v0'"),
        (["learn", "continuous_toys:absent"], "absent"),
        (["learn", "continuous_toys:BEST"], "must be a function"),
        (["learn", "continuous_toys:Slider"], "no time limit: give --horizon"),
    ],
)
def test_the_commands_say_what_to_do(words, message, capsys):
    assert main(words) == 2
    assert message in capsys.readouterr().err
