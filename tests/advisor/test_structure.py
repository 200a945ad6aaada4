import itertools

import numpy as np
import pytest

import advisor_toys as toys
import bayes_ucbvi as bu

BEST = bu.solve(toys.shop_model()).value


def fed(states, actions, step, rows=600):
    """An advisor shown random steps of `step(rng, state, action) -> reward, next state`."""
    rng, advisor = np.random.default_rng(0), bu.Advisor(states, actions, horizon=5, threads=1)
    for row in range(rows):
        state, action = ({k: rng.choice(v).item() for k, v in s.items()} for s in (states, actions))
        advisor.observe(row % 5, state, action, *step(rng, state, action))
    return advisor


def test_it_finds_what_each_variable_and_the_reward_depend_on():
    def step(rng, state, action):
        level = min(max(state["level"] + action["pump"] - int(rng.random() < 0.5), 0), 9)
        tide = state["tide"] if rng.random() < 0.9 else 1 - state["tide"]
        after = {"level": level, "tide": tide, "noise": int(rng.integers(4))}
        return state["level"] * state["tide"] + rng.normal(0, 0.1), after

    states = {"level": range(10), "tide": [0, 1], "noise": range(4)}
    found = fed(states, {"pump": [0, 1, 2], "lamp": [0, 1]}, step).explain()
    true = {"level": {"level", "pump"}, "tide": {"tide"}, "noise": set()}
    assert all(parents <= {*found.depends_on[name]} for name, parents in true.items())
    assert sum(map(len, found.depends_on.values())) <= 4  # of 18, so one by chance at most
    assert found.reward_depends_on == ["level", "tide"]
    assert found.irrelevant == ["noise"]
    assert found.model_weight > 10


def test_variables_that_move_together_are_predicted_together():
    def step(rng, state, action):
        coin = int(rng.integers(4))
        return float(state["a"] == state["b"]), {"a": coin, "b": coin}

    found = fed({"a": range(4), "b": range(4)}, {"go": [0, 1]}, step).explain()
    assert found.depends_on == {"a": [], "b": ["next a"]}


def test_variables_that_mean_nothing_earn_no_trust():
    table = np.random.default_rng(1).integers(6, size=(6, 6, 3, 3))

    def step(rng, state, action):
        reward, a, b = table[state["a"], state["b"], action["go"]].tolist()
        return reward + rng.normal(0, 0.1), {"a": a, "b": b}

    found = fed({"a": range(6), "b": range(6)}, {"go": range(3)}, step).explain()
    assert found.model_weight < 2
    assert "learned on its own" in found


def test_a_cell_that_breaks_the_trend_keeps_its_own_data():
    def step(rng, state, action):
        exception = (state["a"], state["b"], action["go"]) == (2, 3, 0)
        return action["go"] + 5 * exception + rng.normal(0, 0.1), state

    policy = fed({"a": range(5), "b": range(5)}, {"go": [0, 1]}, step).recommend()
    assert [(row["a"], row["b"]) for row in policy.table() if row["go"] == 0] == [(2, 3)]


def test_ten_variables_of_ten_values_cost_only_what_is_seen():
    def step(rng, state, action):
        return float(action["go"] == (state["v3"] > 4)), state

    states = {f"v{i}": range(10) for i in range(10)}
    policy = fed(states, {"go": [0, 1]}, step, rows=300).recommend()
    assert [policy(dict.fromkeys(states, value))["go"] for value in (1, 8)] == [0, 1]


def test_a_true_model_is_trusted_and_gives_the_best_policy_at_once():
    advisor = toys.advisor()
    advisor.borrow(toys.shop_model())
    assert toys.value(advisor.recommend()) == pytest.approx(BEST, abs=0.05)
    advisor.learn(toys.Shop(), 5)
    assert advisor.explain().trust["model"] > 0.5


def test_a_misleading_model_loses_its_trust():
    advisor = toys.advisor()
    advisor.borrow(toys.shop_model(pay=lambda shelf, order, sold: -order))
    assert toys.value(advisor.recommend()) < 0.5 * BEST
    advisor.learn(toys.Shop(), 40)
    assert advisor.explain().trust["model"] < 0.35  # its moves are right, and only its pay is wrong
    assert toys.value(advisor.recommend()) > 0.9 * BEST


@pytest.mark.parametrize("seed", range(3))
def test_the_first_advice_keeps_to_the_rule(seed):
    advisor = toys.trained(1, baseline=toys.timid, seed=seed)
    assert toys.value(advisor.recommend()) > toys.value(lambda state, _: toys.timid(state)) - 0.2


def next_means(advisor, place):
    """The model's mean of one variable's next value, for every state and action."""
    model, setting = advisor._learner.latest.model, advisor._learner.setting
    state, action = np.divmod(
        np.arange(setting.states.size * setting.actions.size), setting.actions.size
    )
    outcomes = model.predict(state, action, 256, frozenset(model.variables.next))[0]
    assert np.bincount(outcomes.cell, outcomes.chance) == pytest.approx(1)
    after = setting.states.digits(outcomes.next_state)[place]
    return np.bincount(outcomes.cell, outcomes.chance * after).reshape(-1, setting.actions.size)


@pytest.mark.parametrize("size", [30, 600])
def test_decay_is_learned_as_a_curve_even_where_an_end_cuts_it_off(size):
    def moved(level, feed, noise):
        return np.round((0.9 - 0.15 * feed) * level + (0.3 * feed + noise) * size).clip(0, size - 1)

    def step(rng, state, action):
        return state["level"] / size, {
            "level": int(moved(state["level"], action["feed"], rng.normal(0, 0.05)))
        }

    advisor = fed({"level": range(size)}, {"feed": range(3)}, step, rows=150)
    noise = np.random.default_rng(1).normal(0, 0.05, 2000)
    true = moved(np.arange(size)[:, None, None], np.arange(3)[:, None], noise).mean(2)
    assert np.abs(next_means(advisor, 0) - true).mean() < 0.015 * size
    assert advisor.explain().depends_on["level"] == ["level", "feed"]


def test_a_reward_may_be_the_lesser_of_two_counts():
    def step(rng, state, action):
        return 2 * min(state["demand"], action["bake"]) - action["bake"] + rng.normal(0, 0.3), state

    policy = fed({"demand": range(14)}, {"bake": range(14)}, step, rows=80).recommend()
    assert [row["bake"] for row in policy.table()] == list(range(14))


def test_a_trend_does_not_lure_the_advice_to_a_state_never_seen():
    rng, states = np.random.default_rng(0), {"a": range(6), "b": range(6)}
    advisor = bu.Advisor(states, [-1, 0, 1], horizon=10, threads=1)
    for a, b, move in itertools.product(range(6), [*range(6)] * 3, [-1, 0, 1]):
        if (5, 5) not in ((a, b), (after := min(max(a + move, 0), 5), b)):
            reward = 2 * a + 3 * b + 0.1 * move + rng.normal(0, 0.01)
            advisor.observe(0, {"a": a, "b": b}, move, reward, {"a": after, "b": b})
    policy = advisor.recommend()
    assert [policy({"a": a, "b": b}) for a, b in ((4, 4), (3, 5), (4, 5))] == [1, 1, 0]
    assert policy({"a": 5, "b": 5}, 9) == 1  # on the last step, what pays most there
