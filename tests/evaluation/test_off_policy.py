"""Advice from logs that mislead, against truths that are known in closed form."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats
from scipy.special import expit

import bayes_ucbvi as bu
from bayes_ucbvi.core.objective import Objective
from bayes_ucbvi.evaluation.off_policy import evaluate_log, markov_violations
from bayes_ucbvi.evaluation.off_policy.data import Covariate, LoggedDecisions, OffPolicySettings
from bayes_ucbvi.evaluation.off_policy.design import Design
from bayes_ucbvi.evaluation.off_policy.robust import Candidate, RobustAnalysis

AVERAGE = Objective(math.inf, average=True)
EXACT = bu.Change(policy=None, estimate=9, gain=(8, 10), headroom=1, margin=2, verdict="switch")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def advise(margin=0, roles=None, **columns):
    frame = pd.DataFrame({name: np.ravel(values) for name, values in columns.items()})
    frame["action"] = np.where(frame.action, "yes", "no")
    keys = {name: name for name in ("unit", "time") if name in columns}
    return bu.Advisor.from_log(frame.dropna(), **keys, **roles or {}).improve(margin=margin)


def advise_panel(action, reward, **others):
    """The arrays are `(units, periods)`, and a NaN reward is a row that is not there."""
    unit, time = np.indices(reward.shape)
    return advise(unit=unit, time=time, action=action, reward=reward, **others)


def panel(action, reward, state=None, **others):
    unit, time = (each.ravel() for each in np.indices(reward.shape))
    code = np.zeros(reward.shape, int) if state is None else state
    after = np.c_[code[:, 1:], np.full(len(code), -1)].ravel()
    columns = (Covariate("state", code.ravel() * 1.0),)
    keys = {"unit": unit, "period": time, "code": code.ravel(), "next_code": after}
    rows = action.ravel().astype(int), reward.ravel()
    return LoggedDecisions(*rows, ("no", "yes"), AVERAGE, columns, **keys, **others)


def evaluated(log, shares):
    """The verdict on a policy that takes these shares of the actions in every row."""
    design = Design(log, np.ones(len(log.action)), OffPolicySettings())
    policy = np.tile(shares, (design.rows, 1))
    return RobustAnalysis(design, 0.9, None).evaluate(Candidate(None, policy, policy))


def assert_switches(change, action, gain):
    assert change.verdict == "switch", change
    assert str(change.policy).endswith(f"action {action}")
    assert change.gain[0] < gain < change.gain[1]


def failed(checks):
    return {check.name for check in checks if not check.passed}


def test_an_ab_test_has_the_interval_of_welchs_test(rng):
    action = np.arange(4000) % 2
    reward = rng.normal(0.3 * action, 1)
    change = advise(action=action, reward=reward)
    welch = stats.ttest_ind(reward[1::2], reward[::2], equal_var=False)
    assert change.verdict == "switch"
    assert change.gain == pytest.approx(np.divide(welch.confidence_interval(0.99), 2), abs=0.003)


def test_rare_skewed_purchases_are_decided_without_a_state(rng):
    action = rng.random(20_000) < 0.5
    spend = (rng.random(20_000) < 0.01 + 0.012 * action) * rng.lognormal(4, 0.7, 20_000)
    assert_switches(advise(None, action=action, reward=spend), "yes", 0.006 * np.exp(4.245))


def test_a_sure_gain_below_the_margin_is_no_switch(rng):
    action = np.arange(2000) % 2
    change = advise(2, action=action, reward=rng.normal(100 + action, 1))
    assert change.verdict == "keep"
    assert 0 < change.gain[0] < 0.5 < change.gain[1] < change.margin


def test_a_wreck_in_a_units_last_row_counts(rng):
    push = rng.random((60, 30)) < 0.4
    wreck = push & (rng.random(push.shape) < 0.08)
    reward = np.where(wreck, -20_000, 1000 + 300 * push) + rng.normal(0, 100, push.shape)
    slot, time = np.indices(push.shape)
    unit = 100 * slot + wreck.cumsum(1) - wreck
    change = advise(unit=unit, time=time, action=push, reward=reward)
    assert_switches(change, "no", 0.4 * (1000 + 404))


def test_customers_who_leave_after_a_high_price_pay_nothing_afterwards(rng):
    high = rng.random((400, 24)) < 0.5
    leaves = rng.random(high.shape) < np.where(high, 0.25, 0.01)
    reward = np.where(leaves.cumsum(1) > leaves, np.nan, 10.0 + 2 * high)
    gain = 10 * np.mean(0.99 ** np.arange(24)) - 11 * np.mean(0.87 ** np.arange(24))
    assert_switches(advise_panel(high, reward), "no", gain)


def test_customers_who_leave_some_months_after_a_high_price_count_too(rng):
    """The high price pays 2 more, and two months later a fifth of those who paid it leave."""
    high = rng.random((400, 24)) < 0.4
    leaves = np.pad(high & (rng.random(high.shape) < 0.2), [(0, 0), (3, 0)])[:, :24]
    reward = np.where(leaves.cumsum(1) > 0, np.nan, rng.normal(10 + 2 * high, 3))
    assert_switches(advise_panel(high, reward), "no", 10 - np.nansum(reward) / reward.size)


def test_an_action_that_stops_the_rows_for_a_while_gives_no_verdict_until_they_are_added(rng):
    """A push pays 20 more, and half the time the machine then stands idle for a period."""
    push = rng.random((60, 40)) < 0.3
    idle = np.pad(push & (rng.random(push.shape) < 0.5), [(0, 0), (1, 0)])[:, :-1]
    for t in range(1, 40):
        push[:, t] &= ~idle[:, t]
        idle[:, t + 1 : t + 2] &= push[:, t, None]
    reward = rng.normal(100 + 20 * push, 10)
    change = advise_panel(push, np.where(idle, np.nan, reward))
    assert change.verdict == "undecided" and "add those periods' rows" in change.reasons[0]
    assert str(advise_panel(push, np.where(idle, 0, reward)).policy) != "always: action yes"


def test_long_campaigns_do_not_take_credit_for_a_demand_that_wanders(rng):
    for _ in range(3):
        action = np.cumsum(rng.random((1, 1000)) < 0.04, 1) % 2
        demand = signal.lfilter([3], [1, -0.97], rng.normal(size=(1, 1000)))
        assert advise_panel(action, rng.normal(demand, 5)).verdict == "undecided"


def test_rows_that_stop_whatever_the_action_are_censored(rng):
    """About one log in ten shows a delay or an ending by chance, which widens the interval."""
    high = rng.random((3, 200, 24)) < 0.5
    gone = np.arange(24) > rng.integers(2, 30, (3, 200, 1))
    reward = np.where(gone, np.nan, rng.normal(10 + 2 * high, 3))
    gains = [advise_panel(*log).gain for log in zip(high, reward, strict=True)]
    assert sum(0.6 < low < 1 < top < 1.4 for low, top in gains) >= 2


@pytest.mark.parametrize("effect", [200 - 400 * (np.arange(30) >= 20), np.linspace(400, -200, 30)])
def test_after_drift_the_verdict_is_about_the_present(rng, effect):
    action = rng.random((60, 30)) < 0.5
    assert_switches(advise_panel(action, rng.normal(1000 + effect * action, 150)), "no", 100)


def test_a_recorded_propensity_undoes_a_cause_that_is_not_recorded(rng):
    share = rng.uniform(0.1, 0.9, 20_000)
    action = rng.random(share.size) < share
    reward = 1 * (rng.random(share.size) < 0.1 + 0.6 * share - 0.05 * action)
    roles, chance = {"propensity": "p"}, np.where(action, share, 1 - share)
    assert_switches(advise(0, roles, action=action, reward=reward, p=chance), "no", 0.025)


def test_propensities_that_do_not_fit_are_not_used(rng):
    action = np.arange(1000) % 2
    reward, chance = rng.normal(action, 1), np.full(1000, 0.1)
    found = evaluate_log(LoggedDecisions(action, reward, ("a", "b"), propensity=chance))
    assert failed(found.checks) == {"propensities"}
    assert found.estimate == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("times", [1, 10**4])
def test_a_count_stands_for_so_many_decisions(times):
    count = times * np.array([700, 300, 600, 400])
    change = advise(0, {"weight": "n"}, action=[0, 0, 1, 1], reward=[0, 1, 0, 1], n=count)
    assert_switches(change, "yes", 0.05)
    error = np.sqrt((0.21 + 0.24) / 1000 / times) / 2
    assert change.gain[1] - 0.05 == pytest.approx(2.576 * error, rel=0.15)


def test_a_wild_reward_is_named(rng):
    action = np.arange(500) % 2
    reward = rng.normal(action, 1)
    reward[7] = 999_999
    found = evaluate_log(LoggedDecisions(action, reward, ("a", "b")))
    assert found.verdict == "undecided"
    assert "999999 (row 8)" in found.reasons[0]


def test_waking_a_customer_does_not_make_her_keen(rng):
    keen, action = rng.random((200, 1)) < 0.5, rng.random((200, 20)) < 0.5
    active = rng.random(action.shape) < 0.15 + 0.5 * keen + 0.25 * np.roll(action, 1, 1)
    reward = rng.normal(40 * keen - 3 * action, 10)
    assert_switches(advise_panel(action, reward, state=active), "no", 1.5)


def test_sales_that_are_pulled_forward_are_counted(rng):
    action = rng.random((40, 62)) < 0.5
    reward = rng.normal(10 * action[:, 2:] - 7 * action[:, 1:-1] - 7 * action[:, :-2], 8)
    assert_switches(advise_panel(action[:, 2:], reward), "no", 2)


def test_a_gain_to_first_order_only_is_no_switch(rng):
    """Practice earns 2 and never offering 0, though one offer fewer gains 2."""
    action = rng.random((40, 81)) < 0.5
    reward = rng.normal(action[:, 1:] * (10 - 12 * action[:, :-1]), 4)
    found = evaluated(panel(action[:, 1:], reward), [1.0, 0])
    assert found.verdict == "undecided"
    assert found.estimate == pytest.approx(-2, abs=0.7)


def test_a_units_unrecorded_level_does_not_pass_for_an_effect(rng):
    level = rng.normal(0, 1, (400, 1))
    action = rng.random((400, 8)) < expit(level)
    assert_switches(advise_panel(action, rng.normal(10 * level - 3 * action, 10)), "no", 1.5)


def test_busy_periods_do_not_pass_for_an_effect(rng):
    busy = rng.random(80) < 0.3
    action = rng.random((40, 80)) < 0.3 + 0.4 * busy
    reward = rng.normal(30 * busy - 3 * action, 8)
    assert_switches(advise_panel(action, reward), "no", 3 * action.mean())


@pytest.mark.parametrize("shape", [(20, 1), (1, 60)])
def test_an_action_that_a_whole_unit_or_period_shares_counts_once(rng, shape):
    action = np.broadcast_to(rng.permutation(max(shape)).reshape(shape) % 2, (20, 60))
    reward = rng.normal(0, 20, shape) + rng.normal(0, 1, action.shape)
    low, high = evaluated(panel(action, reward), [0, 1.0]).gain
    assert low < 0 < high
    assert 0.7 < (high - low) / (2 * 2.7 * 20 / np.sqrt(max(shape))) < 1.6


def test_practice_that_follows_a_curve_is_adjusted_for(rng):
    x = rng.uniform(-2, 2, 3000).round(2)
    action = rng.random(x.size) < expit(np.cos(3 * x) * 1.5)
    reward = rng.normal(5 * np.cos(3 * x) - action, 2)
    change = advise(0, {"adjust": "x"}, action=action, reward=reward, x=x)
    assert_switches(change, "no", action.mean())


def test_without_overlap_there_is_no_verdict(rng):
    x = rng.normal(size=1000).round(2)
    change = advise(0, {"adjust": "x"}, action=x > 0, reward=rng.normal(x + (x > 0)), x=x)
    assert change.verdict == "undecided"
    assert "at random" in change.reasons[0]


def test_an_unnamed_column_that_changes_the_verdict_is_named_and_the_cure_works(rng):
    size, idle = rng.normal(size=(2, 2000)).round(2)
    action = rng.random(2000) < expit(size)
    columns = {"action": action, "reward": rng.normal(3 * size - action), "size": size}
    change = advise(**columns, idle=idle)
    assert change.verdict == "undecided"
    assert "depends on size:" in change.reasons[0]
    assert_switches(advise(0, {"adjust": "size"}, **columns, idle=idle), "no", 0.5)


def test_the_tree_finds_the_columns_that_matter_among_many(rng):
    x = {f"x{i}": rng.normal(size=3000).round(2) for i in range(15)}
    x["town"], action = rng.choice(list("abcdef"), 3000), rng.random(3000) < 0.5
    pays = (x["x3"] > 0) & np.isin(x["town"], list("bce"))
    reward = rng.normal(action * (4 * pays - 2), 2)
    change = advise(0, {"state": list(x)}, action=action, reward=reward, **x)
    advised = [
        change.policy(row) == {"action": "yes"} for row in pd.DataFrame(x).to_dict("records")
    ]
    assert change.policy.decision.leaves == 3
    assert np.mean(advised == pays) > 0.98


def test_actions_that_tie_are_seldom_told_apart(rng):
    verdicts = []
    for _ in range(10):
        state = tuple(Covariate(f"x{i}", rng.normal(size=400)) for i in range(3))
        log = LoggedDecisions(
            rng.integers(2, size=400), rng.normal(size=400), ("a", "b"), state=state
        )
        verdicts.append(evaluate_log(log, margin=0).verdict)
    assert verdicts.count("switch") <= 1


def test_advice_keeps_a_limit_that_binds_and_makes_most_of_the_gain_within_it(rng):
    age, action = rng.uniform(20, 80, 3000).round(1), rng.random(3000) < 0.5
    reward = rng.normal(action * np.where(age < 50, 2, -2))
    roles = {"state": "age", "baseline": "no", "limits": {"postage": 0.25}}
    change = advise(0, roles, action=action, reward=reward, age=age, postage=1 * action)
    sent = [change.policy({"age": each}) == {"action": "yes"} for each in age]
    assert change.verdict == "switch"
    assert 0.2 < np.mean(sent) <= 0.25
    assert age[sent].max() < 50
    assert change.limits["postage"][0] < np.mean(sent) < change.limits["postage"][1]


def test_labels_with_many_values_are_adjusted_for(rng):
    label = rng.integers(12_000, size=25_000) * 1.0
    action = np.arange(25_000) % 2
    log = LoggedDecisions(
        action, rng.normal(action), ("a", "b"), state=(Covariate("id", label, True),)
    )
    found = evaluate_log(log)
    assert (found.verdict, set(found.advised)) == ("switch", {1})


def wearing(rng, units=40, periods=30):
    """A service costs 10 and undoes the wear, of which each grade costs 20 a period."""
    action, wear = rng.random((units, periods)) < 0.25, np.zeros((units, periods), int)
    for t in range(1, periods):
        grown = np.minimum(wear[:, t - 1] + (rng.random(units) < 0.3), 4)
        wear[:, t] = np.where(action[:, t - 1], 0, grown)
    return action, rng.normal(100 - 20 * wear - 10 * action, 5), wear


def test_a_markov_log_passes_its_checks_and_keeps_the_markov_estimate(rng):
    log = panel(*wearing(rng))
    assert not markov_violations(log)
    found = evaluate_log(log, markov=lambda policy, reward: EXACT)
    assert (found.method, found.gain) == ("markov", (8, 10))


def test_units_levels_are_subtracted_for_the_markov_estimate(rng):
    (action, reward, wear), given = wearing(rng), []

    def markov(policy, net):
        given.append(net)
        return EXACT

    log = panel(action, reward + rng.normal(0, 30, (40, 1)), wear)
    assert "earlier rows" in markov_violations(log)[0]
    assert evaluate_log(log, markov=markov).method == "markov"
    assert np.std(given[0] - reward.ravel()) < 2


@pytest.mark.parametrize("recorded", [True, False])
def test_skipping_upkeep_is_not_taken_for_a_gain(rng, recorded):
    action, reward, wear = wearing(rng, 20, 20)
    found = evaluated(panel(action, reward, wear if recorded else None), [1.0, 0])
    assert found.verdict == "undecided"
    assert found.estimate < 0


def test_the_robustness_value_is_that_of_cinelli_and_hazlett(rng):
    action = np.arange(2000) % 2
    reward = rng.normal(action * 0.5)
    found = evaluate_log(LoggedDecisions(action, reward, ("a", "b")), margin=0)
    ratio = (stats.ttest_ind(reward[1::2], reward[::2]).statistic - 2.576) / np.sqrt(2000)
    value = found.robustness
    assert value / np.sqrt(1 - value) == pytest.approx(ratio, rel=0.06)
