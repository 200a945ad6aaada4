"""Intervals and `improve` under the other objectives, against values worked out another way."""

import math

import numpy as np
import pytest

import bayes_ucbvi as bu

AIMS = {"discounted": {"discount": 0.9}, "average": {"average": True}, "total": {}}


def shown(moves, visits=2000, horizon=math.inf, reward_range=(0, 1), **options):
    """An agent that saw each (state, action, reward, next state) so often. -1 ends the episode."""
    table = np.repeat(np.array(moves, float), visits, 0)
    state, action, after = table[:, [0, 1, 3]].T.astype(int)
    sizes = max(state.max(), after.max()) + 1, max(action.max() + 1, 2)
    agent = bu.Agent(bu.BayesUCBVI(), *sizes, horizon, reward_range, threads=1, **options)
    agent.observe(0, state, action, table[:, 2], np.maximum(after, 0), after < 0)
    return agent


def is_close_around(interval, truth, reach):
    return (
        truth - reach < interval[0] <= truth + 1e-6 and truth - 1e-6 <= interval[1] < truth + reach
    )


@pytest.mark.parametrize(
    ("horizon", "aim", "poor", "good"),
    [
        (2, {"discount": 0.5}, 1.5, 4.5),
        (2, {"discount": 0.5, "final_values": [10]}, 4, 7),
        (math.inf, {"discount": 0.5}, 2, 6),
        (math.inf, {"average": True}, 1, 3),
    ],
)
def test_one_state_that_pays_1_or_3(horizon, aim, poor, good):
    agent = shown([(0, 0, 1, 0), (0, 1, 3, 0)], 2000, horizon, (0, 4), terminates=False, **aim)
    assert is_close_around(agent.value_interval([0], draws=8), poor, 0.02)
    assert is_close_around(agent.value_interval(draws=8), good, 0.02)
    change = agent.improve()
    assert (change.verdict, change.decided) == ("switch", True)
    assert is_close_around(change.gain, (good - poor) / 2, 0.1)
    assert change.worth.sum() == pytest.approx((good - poor) / 2)
    assert change.policy.shape == agent.practice().shape == (2, 1, 2)[horizon == math.inf :]


@pytest.mark.parametrize("states", [6, 150])
@pytest.mark.parametrize("aim", AIMS)
def test_intervals_hold_the_values_of_a_linear_system(aim, states):
    rng, own = np.random.default_rng(0), np.arange(states)
    after = np.c_[(own + 1) % states, rng.integers(states, size=(states, 3))]
    after[:, 3] = -1 if aim == "total" else after[:, 3]
    paid, chances = rng.random(states), np.zeros((states, states + 1))
    np.add.at(chances, (own[:, None], after), 0.25)
    if aim == "average":
        truth = np.linalg.matrix_power(chances[:, :-1], 512) @ paid
    else:
        moves = AIMS[aim].get("discount", 1) * chances[:, :-1]
        truth = np.linalg.solve(np.eye(states) - moves, paid)
    agent = shown([(s, 0, paid[s], t) for s in own for t in after[s]], 250, **AIMS[aim])
    low, high = agent.state_intervals(0 * own, draws=16)
    assert low.shape == (states,)
    assert ((0.8 * truth < low) & (low < truth) & (truth < high) & (high < 1.2 * truth)).all()


def test_a_long_periodic_ring_has_its_mean_reward():
    ring = [(s, 0, s < 50, (s + 1) % 200) for s in range(200)]
    interval = shown(ring, 2000, average=True).value_interval(np.zeros(200, int), draws=2)
    assert is_close_around(interval, 0.25, 0.05)


def test_an_average_over_closed_classes_follows_the_start():
    moves = [(0, 0, 0.2, 0), (0, 1, 0.3, 0), (1, 0, 0.9, 1), (1, 1, 0.5, 1)]
    agent = shown(moves, average=True)
    low, high = agent.state_intervals([0, 0], draws=8)
    assert low == pytest.approx([0.2, 0.9], abs=0.01) and high == pytest.approx(low, abs=0.01)
    change = agent.improve([0, 0], initial_state=[0.25, 0.75])
    assert change.policy.tolist() == [[0, 1], [1, 0]]
    assert is_close_around(change.gain, 0.025, 0.005)


def test_an_average_prefers_the_better_class_to_any_reward_on_the_way():
    moves = [(0, 0, 1, 1), (0, 1, 0, 2), (1, 0, 0.4, 1), (2, 0, 0.5, 2)]
    change = shown(moves, average=True).improve([0, 0, 0], initial_state=0)
    assert change.verdict == "switch" and is_close_around(change.gain, 0.1, 0.02)


@pytest.mark.parametrize("tail", [[(0, 0, 0.2, 1)], [(0, 0, 0.2, 1), (1, 0, 0, 1)]])
def test_a_log_that_stops_in_a_new_state_still_shows_a_gain(tail):
    usual = [(0, 0, 0.2, 0), (0, 1, 0.6, 0)]
    agent = shown(usual + tail, [1000, 1000] + [1] * len(tail), average=True)
    change = agent.improve(initial_state=0)
    assert change.verdict == "switch" and is_close_around(change.gain, 0.2, 0.06)


def test_a_policy_that_leaves_the_data_may_be_trapped():
    moves = [(0, 0, 1, 0), (0, 0, 1, 1), (1, 1, 0, 0)]  # it broke 5 times, and was always repaired
    agent, start = shown(moves, [195, 5, 5], average=True), {"initial_state": 0}
    assert agent.value_interval([0, 1], draws=16, **start)[0] > 0.9
    assert agent.value_interval([0, 0], draws=16, **start) == pytest.approx((0, 1))
    assert agent.judge([0, 0], **start).gain[0] <= -200 / 205


@pytest.mark.parametrize(("horizon", "aim"), [(3, {}), (math.inf, {"discount": 0.9})])
def test_policies_that_share_an_untried_cell_may_still_differ_after_it(horizon, aim):
    agent = shown([(0, 1, 0, 1), (1, 0, 1, 1), (1, 1, 0, 1)], 500, horizon, **aim)
    assert agent.judge([0, 1], [0, 0], initial_state=0).gain[0] <= -2


def test_a_total_that_may_never_end_has_no_bound():
    agent = shown([(0, 0, -1, -1), (0, 0, -1, 0), (0, 1, -1, 0)], reward_range=(-1, 0))
    assert is_close_around(agent.value_interval([0], draws=64), -2, 0.1)
    assert agent.value_interval([1], draws=8)[0] == -math.inf
    change = agent.improve([1])
    assert (change.policy.tolist(), change.gain[1]) == ([[1, 0]], math.inf)


@pytest.mark.parametrize("aim", AIMS)
def test_no_data_decides_nothing(aim):
    agent = bu.Agent(bu.BayesUCBVI(), 2, 2, math.inf, **AIMS[aim])
    widest = {"discounted": 10, "average": 1, "total": math.inf}[aim]
    change = agent.improve()
    assert (change.verdict, change.gain) == ("undecided", (0, 0))
    assert (*agent.value_interval(draws=8), change.headroom) == pytest.approx((0, widest, widest))


@pytest.mark.parametrize(("horizon", "aim"), [(1, {}), (math.inf, {"average": True})])
def test_forgetting_judges_the_task_and_the_practice_of_late(horizon, aim):
    agent = bu.Agent(bu.BayesUCBVI(), 1, 2, horizon, forget=500, **aim)
    for actions, best in ([0, 1, 1, 1], 0), ([0, 0, 0, 1], 1):
        action = np.tile(actions, 1000)
        agent.observe(0, 0, action, action == best, 0)
    change = agent.improve()
    assert change.baseline.ravel() == pytest.approx([0.75, 0.25], abs=0.01)
    assert change.verdict == "switch" and is_close_around(change.gain, 0.75, 0.1)


def test_a_whole_change_takes_one_action():
    moves = [(0, 0, 0.2, 0), (0, 1, 0.6, 0), (0, 2, 1, 0)]
    agent = shown(moves, [500, 497, 3], average=True)
    assert agent.improve().policy[0] == pytest.approx([0, 0.997, 0.003])
    assert agent.improve(whole=True).policy.tolist() == [[0, 1, 0]]


@pytest.mark.parametrize("aim", [{"discount": 0.99}, {"average": True}])
def test_a_gain_on_a_thousand_states_is_that_of_the_exact_solver(aim):
    """So many that the equations are solved by iteration, and not by elimination."""
    rng, (state, action, _) = np.random.default_rng(0), np.indices((1000, 2, 30))
    after, reward = rng.integers(1000, size=state.shape), rng.integers(2, size=state.shape)
    reward[:, 1] |= rng.integers(2, size=(1000, 30))
    agent = bu.Agent(bu.BayesUCBVI(), 1000, 2, math.inf, **aim)
    agent.observe(0, state, action, reward, after)
    seen = bu.MDP.from_outcomes(state, action, after, 1 / 30, reward, horizon=math.inf, **aim)
    old, new = (bu.evaluate(seen, np.full(1000, a)).value for a in (0, 1))
    change = agent.judge(np.ones(1000, int), np.zeros(1000, int), initial_state=0)
    assert (change.estimate, change.worth.sum()) == pytest.approx((new - old, new - old), rel=1e-5)
    assert change.headroom >= bu.solve(seen).value - new
