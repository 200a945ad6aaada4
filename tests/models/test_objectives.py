"""Discounts, final values and no horizon, from each source of a model to each of its uses."""

import csv
import json
import math
import pickle
from pathlib import Path

import numpy as np
import pytest

import bayes_ucbvi as bu
import infinite_horizon_oracles as oracle
from bayes_ucbvi.cli import main

DATA = Path(__file__).parents[1] / "data"
OBJECTIVES = [
    {"horizon": 2},
    {"horizon": 2, "discount": 0.5},
    {"horizon": 2, "final_values": [10]},
    {"horizon": 2, "final_values": 10, "discount": 0.5},
    {"horizon": math.inf, "discount": 0.5},
    {"average": True},
]


def one_state(**objective):
    return bu.MDP(np.ones((1, 2, 1)), [[1, 3]], **objective)


@pytest.mark.parametrize(
    ("objective", "best", "coin"),
    list(zip(OBJECTIVES, [6, 4.5, 16, 7, 6, 3], [4, 3, 14, 5.5, 4, 2], strict=True)),
)
def test_values_worked_out_by_hand(objective, best, coin, tmp_path):
    mdp = one_state(**objective)
    assert bu.solve(mdp).value == pytest.approx(best)
    assert bu.evaluate(mdp, [1]).value == pytest.approx(best)
    assert bu.evaluate(mdp, [[0.5, 0.5]]).value == pytest.approx(coin)
    mdp.save(tmp_path / "m.npz")
    mdp.save(tmp_path / "m.csv")
    assert mdp == bu.MDP.load(tmp_path / "m.npz") == bu.MDP.load(tmp_path / "m.csv", **objective)
    assert mdp == bu.MDP.from_outcomes(0, [0, 1], 0, 1, [1, 3], **objective)
    assert mdp == bu.MDP.from_pairs([0, 0], [0, 1], [[1], [1]], [1, 3], **objective)
    assert mdp == bu.MDP.from_gymnasium(mdp.to_gymnasium()) == pickle.loads(pickle.dumps(mdp))
    assert mdp == one_state(horizon=7).with_options(**objective)


def test_each_objective_has_its_own_fingerprint():
    models = [one_state(**objective) for objective in [*OBJECTIVES, {"horizon": math.inf}]]
    assert len({mdp.fingerprint() for mdp in models}) == len(set(map(repr, models))) == 7


def test_a_finite_discounted_model_agrees_with_numpy():
    final = np.linspace(-5, 5, 8)
    mdp = oracle.tangle(2, [-2, 0, 1.5], 8).with_options(6, discount=0.8, final_values=final)
    chances, rewards = oracle.dense(mdp)
    best, values = bu.solve(mdp), final
    for step in reversed(range(6)):
        q = np.where(mdp.available, rewards + 0.8 * chances @ values, -np.inf)
        values = q.max(1)
        np.testing.assert_allclose(best.q_values[step], q, atol=1e-12)
        np.testing.assert_allclose(best.values[step], values, atol=1e-12)
    np.testing.assert_array_equal(bu.evaluate(mdp, best.policy).values, best.values)


def test_an_episode_that_ended_gets_no_final_value():
    mdp = bu.MDP.from_outcomes(
        0, 0, [0, 1], 0.5, 0, horizon=1, state_names=["on", "off"], final_values={"on": 8, "off": 6}
    )
    assert bu.solve(mdp).value == 4 and mdp.final_values.tolist() == [8, 0]


def test_the_simulator_pays_the_final_value():
    env = one_state(horizon=2, discount=0.5, final_values=10).to_gymnasium()
    env.reset(seed=0)
    assert env.step(1)[1] + 0.5 * env.step(1)[1] == 7


def test_stored_models_of_version_2_open():
    finite = one_state(horizon=2, discount=0.5, final_values=10)
    assert bu.MDP.load(DATA / "model-v2.npz") == finite
    assert bu.MDP.load(DATA / "model-v2.npz", average=True) == one_state(average=True)


def test_strens_chain():
    assert bu.solve(bu.envs.strens_chain(horizon=1000)).value == pytest.approx(3665.83, abs=0.005)
    best = bu.solve(bu.envs.load("strens-chain"))
    assert best.value == pytest.approx(0.2 * 2 + 0.8**5 * 10) and not best.policy.any()
    assert bu.envs.load("strens-chain", discount=0.9).objective.kind == "discounted"


@pytest.mark.parametrize(
    ("objective", "message"),
    [
        ({"discount": 0.9}, "needs a horizon.* or inf"),
        ({"horizon": 3, "discount": 1.5}, "discount must be from 0 to 1"),
        ({"horizon": 3, "average": True}, "horizon is 3"),
        ({"average": True, "discount": 0.9}, "not both"),
        ({"average": "yes"}, "True or False"),
        ({"horizon": math.inf, "final_values": 1}, "there is none"),
        ({"horizon": 3, "final_values": [1, 2]}, "each of the 1 states"),
        ({"horizon": 3, "final_values": math.nan}, "state 0 is nan"),
    ],
)
def test_a_wrong_objective_names_its_cause(objective, message):
    with pytest.raises(bu.InputError, match=message):
        one_state(**objective)


def test_what_has_steps_cannot_go_on_for_ever():
    with pytest.raises(bu.InputError, match="describes 2 steps"):
        bu.MDP(np.ones((2, 1, 2, 1)), [[1, 3]], average=True)
    with pytest.raises(bu.InputError, match=r"must have shape \(1,\)"):
        bu.evaluate(one_state(average=True), [[0], [1]])


def test_the_command_line(capsys, tmp_path):
    def solved(line):
        assert main(["solve", *line.split(), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    found = solved(f"FrozenLake-v1 --horizon inf --discount 0.99 --out {tmp_path}")
    exact = oracle.program_values(bu.envs.load("FrozenLake-v1", math.inf, discount=0.99))
    assert found["value"] == pytest.approx(exact[0]) and found["error"] <= 1e-8
    assert (found["horizon"], found["discount"]) == ("inf", 0.99)
    assert (tmp_path / "maps.png").exists()
    assert solved("CliffWalking-v1 --horizon inf")["value"] == pytest.approx(-13)

    found = solved(f"river-swim --average --out {tmp_path / 'p.csv'}")
    rows = list(csv.DictReader((tmp_path / "p.csv").read_text().splitlines()))
    assert list(rows[0]) == ["state", "action", "value", "gain"]
    gain = oracle.program_gains(bu.envs.river_swim())[0]
    assert float(rows[0]["gain"]) == found["value"] == pytest.approx(gain)

    assert main(["solve", "chain", "--horizon", "inf"]) == 2
    assert "the total is unbounded" in capsys.readouterr().err
