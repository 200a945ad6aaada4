import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import advisor_toys as toys
import bayes_ucbvi as bu

LOW = {"stock": 1, "season": "low"}


@pytest.mark.parametrize(
    "space",
    [
        spaces.Discrete(3, start=-1),
        spaces.MultiDiscrete([[2, 3], [2, 2]], start=[[1, 0], [0, 5]]),
        spaces.MultiBinary(3),
        spaces.Tuple([spaces.Discrete(2), spaces.MultiBinary(2)]),
        spaces.Dict(a=spaces.Discrete(2), b=spaces.Dict(c=spaces.MultiDiscrete([2, 3]))),
    ],
    ids=str,
)
def test_every_space_goes_in_and_comes_out_in_its_own_form(space, tmp_path):
    space.seed(0)
    advisor = bu.Advisor(space, space, 1)
    state, best = space.sample(), space.sample()
    flat = spaces.flatten(space, best)
    for action in [best, best, *(space.sample() for _ in range(6))]:
        advisor.observe(0, state, action, (spaces.flatten(space, action) == flat).mean(), state)
    advisor.recommend().save(tmp_path / "policy.npz")
    assert space.contains(advisor.act(0, state))
    assert (spaces.flatten(space, bu.Policy.load(tmp_path / "policy.npz")(state)) == flat).all()


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"state": {"stock": 9, "season": "low"}}, "stock must be one of 0, 1"),
        ({"state": {"stock": 1}}, "has no season"),
        ({"state": LOW | {"stok": 1}}, "no variable 'stok'"),
        ({"state": 3}, "a dictionary of stock, season"),
        ({"action": {"order": 3}}, "order must be one of 0, 2, 4, not 3"),
        ({"next_state": {"stock": 1, "season": "Low"}}, "next state: season must be one of"),
        ({"reward": float("nan")}, "reward"),
        ({"reward": 50}, "outside reward_range"),
        ({"step": 8}, "step"),
        ({"terminated": True}, "terminates=False"),
    ],
)
def test_a_wrong_value_is_refused_by_name_and_changes_nothing(given, cause):
    advisor = toys.advisor(reward_range=(-9, 9), terminates=False)
    step = {"step": 0, "state": LOW, "action": {"order": 2}, "reward": 1, "next_state": LOW}
    with pytest.raises(bu.InputError, match=cause):
        advisor.observe(**step | given)
    assert advisor.episodes == 0


def test_numbers_may_be_numpy_or_off_by_a_rounding():
    advisor = bu.Advisor({"dose": [0.1, 0.2, 0.3]}, ["wait", "treat"], 1)
    advisor.observe(
        np.int8(0), {"dose": 0.1 * 3}, np.str_("treat"), True, {"dose": np.float32(0.1)}
    )
    assert advisor.episodes == 1


@pytest.mark.parametrize(
    ("states", "actions", "cause"),
    [
        ({"level": range(10**12)}, [0, 1], "level has more values than the limit"),
        ({f"x{i}": range(100 + i) for i in range(10)}, [0, 1], r"coarsen .* x9 \(109 values\)"),
        ([0, 1], {"a": range(100), "b": range(99)}, "limit is 4,096"),
        ({"level": 5}, [0, 1], "level needs its values"),
        ({"level": [1, 1]}, [0, 1], "distinct"),
        ({}, [0, 1], "one or more variables"),
    ],
)
def test_impossible_variables_are_refused_at_once(states, actions, cause):
    with pytest.raises(bu.InputError, match=cause):
        bu.Advisor(states, actions, 5)


def test_for_env_takes_the_time_limit_or_asks_for_a_horizon():
    assert bu.Advisor.for_env(gymnasium.make("FrozenLake-v1")).horizon == 100
    assert bu.Advisor.for_env(gymnasium.make_vec("FrozenLake-v1", 2)).horizon == 100
    assert bu.Advisor.for_env(lambda: gymnasium.wrappers.TimeLimit(toys.Corridor(), 7)).horizon == 7
    with pytest.raises(bu.InputError, match="horizon="):
        bu.Advisor.for_env(toys.Corridor())


def test_ten_variables_of_ten_values_cost_only_what_is_reached():
    names, rng = [f"x{i}" for i in range(10)], np.random.default_rng(0)
    advisor = bu.Advisor(dict.fromkeys(names, range(10)), [-1, 1], 10)
    for _ in range(12):
        state = dict(zip(names, rng.integers(10, size=10).tolist(), strict=True))
        for step in range(10):
            move = int(rng.choice([-1, 1]))
            after = dict(zip(names, rng.integers(10, size=10).tolist(), strict=True))
            after["x3"] = min(max(state["x3"] + move, 0), 9)
            advisor.observe(step, state, move, -abs(after["x3"] - 6), after)
            state = after
    policy, unseen = advisor.recommend(), dict.fromkeys(names, 4)
    assert [policy(unseen | {"x3": x}) for x in (2, 4, 8)] == [1, 1, -1]
    assert advisor.act(0, unseen) in (-1, 1)
