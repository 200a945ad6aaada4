"""Logs whose plain reading gives the wrong advice. Each docstring has the truth."""

import numpy as np
import pandas as pd
import pytest

import bayes_ucbvi as bu
from log_samples import FLEET, KEYWORDS, steps, table

pytestmark = pytest.mark.filterwarnings("ignore:one action")

PANEL = {"unit": "unit", "time": "month"}


def wrecks(rng):
    """`bad` pays 1,300 and `good` 1,000, but 8% of `bad` wreck the machine, at -20,000."""
    rows = []
    for place in range(60):
        machine = f"{place}-0"
        for month in range(30):
            pushed = rng.random() < 0.3
            wrecked = pushed and rng.random() < 0.08
            rows.append((machine, month, pushed, -20_000 if wrecked else 1000 + 300 * pushed))
            machine = f"{place}-{month + 1}" if wrecked else machine
    return pd.DataFrame(rows, columns=["unit", "month", "action", "reward"]), PANEL


def leavers(rng):
    """`bad` pays 12 and `good` 10, but a quarter leave after `bad`, and 1% of others."""
    rows = []
    for customer in range(400):
        for month in range(24):
            high = rng.random() < 0.3
            rows.append((customer, month, high, 10 + 2 * high + rng.normal()))
            if rng.random() < (0.25 if high else 0.01):
                break
    return pd.DataFrame(rows, columns=["unit", "month", "action", "reward"]), PANEL


def reversal(rng):
    """`bad` paid 200 more for 20 months, and has paid 200 less for the last 10."""
    month, taken = np.arange(1800) % 30, rng.random(1800) < 0.5
    reward = 1000 + taken * np.where(month < 20, 200, -200) + rng.normal(0, 100, 1800)
    columns = {"unit": np.arange(1800) // 30, "month": month, "action": taken, "reward": reward}
    return pd.DataFrame(columns), PANEL


def rollout(rng):
    """The share of `bad` goes from 10% to 90% while the base rate rises. It always loses 0.05."""
    day = np.arange(12_000) // 200
    share = 0.1 + 0.8 * day / day.max()
    taken = rng.random(len(day)) < share
    reward = 1 * (rng.random(len(day)) < 0.1 + 0.7 * day / day.max() - 0.05 * taken)
    chance = np.where(taken, share, 1 - share)
    return pd.DataFrame({"action": taken, "reward": reward, "propensity": chance}), {}


def hidden_cause(rng):
    """`bad` loses 1, and is mostly taken where a column outside the state is high."""
    size = rng.normal(size=2000)
    taken = rng.normal(size=2000) < size
    reward = 10 + 4 * size - taken + rng.normal(size=2000)
    return pd.DataFrame({"action": taken, "reward": reward, "size": size}), {"adjust": "size"}


def made(kind):
    frame, roles = kind(np.random.default_rng(0))
    return frame.assign(state="any", action=np.where(frame.action, "bad", "good")), roles


@pytest.mark.parametrize("kind", [wrecks, leavers, reversal, rollout, hidden_cause])
def test_neither_advisor_nor_agent_switches_to_the_losing_action(kind):
    frame, roles = made(kind)
    advisor = bu.Advisor.from_log(frame, **roles)
    change = advisor.improve()
    assert advisor.log.used == len(frame)
    is_good = change.policy({"state": "any"}) == {"action": "good"}
    assert is_good if change.verdict == "switch" else kind in (wrecks, rollout)  # these are faint
    agent = bu.Agent.from_log(frame, **roles)
    told = agent.improve()
    assert told.reasons if told.verdict == "undecided" else told.policy[0].argmax() == 1
    assert told.verdict == "undecided" or kind is wrecks


def test_an_agents_violations_survive_a_save(tmp_path):
    frame, roles = made(hidden_cause)
    bu.Agent.from_log(frame, **roles).save(tmp_path / "a.npz")
    change = bu.Agent.load(tmp_path / "a.npz").improve()
    assert change.verdict == "undecided" and "from_log" in change.reasons[0]


def test_a_column_with_no_role_that_changes_the_verdict_is_named_and_the_cure_works():
    frame, _ = made(hidden_cause)
    advisor = bu.Advisor.from_log(frame)
    assert advisor.improve().verdict == "undecided" and "size" in advisor.improve().reasons[0]
    assert '<header class="undecided">' in advisor.report() and "Switch" not in advisor.report()
    assert bu.Advisor.from_log(frame, adjust="*").improve().verdict == "switch"
    assert "other columns" not in bu.Advisor.from_log(frame, ignore="*").log.columns


@pytest.mark.parametrize("named", [{}, {"weight": "count"}])
def test_a_row_counts_as_often_as_its_count_says(named):
    """Unweighted, the two actions tie. `y` converts 30% and `x` 10%."""
    rows = [("a", "x", 0, 900), ("a", "x", 1, 100), ("a", "y", 0, 700), ("a", "y", 1, 300)]
    log = table([*rows, ("a", "z", 9, 0)][: 4 + len(named)], "state,action,reward,count")
    change = bu.Advisor.from_log(log, **named).improve()
    assert change.verdict == "switch" and change.estimate == pytest.approx(0.1, abs=0.01)
    assert bu.Agent.from_log(log, **named).total_visits == 2000


def test_counts_of_means_give_no_verdict():
    log = table([("x", 0.1, 1000), ("y", 0.11, 1000)], "action,reward,count")
    with pytest.warns(UserWarning, match="spread"):
        assert bu.Advisor.from_log(log).improve().verdict == "undecided"


def episodes(count=60):
    """Matching the state pays 1, and the state flips at each step."""
    rng, rows = np.random.default_rng(0), []
    for episode, step in np.ndindex(count, 4):
        state, action = "ab"[(episode + step) % 2], "ab"[rng.integers(2)]
        rows.append([episode, step, state, action, int(state == action), "ba"[state == "b"]])
    return rows


@pytest.mark.parametrize("filler", [None, 0])
def test_actions_and_rewards_that_are_a_row_late_are_moved_back(filler):
    rows, titles = episodes(), "episode,step,state,action,reward"
    late = [[e, 0, state, None, filler] for e, step, state, *_ in rows if step == 0]
    late += [[e, step + 1, after, action, reward] for e, step, _, action, reward, after in rows]
    assert steps(table(late, titles)) == steps(table(rows, f"{titles},next_state"))
    assert "row before" in bu.Advisor.from_log(table(late, titles)).log.notes[0]


def test_a_reward_alone_may_be_a_row_late_and_a_doubtful_shift_is_refused():
    rows, titles = episodes(), "episode,step,state,action,reward"
    late = [[*row[:4], rows[i - 1][4] if row[1] else None] for i, row in enumerate(rows)]
    assert all(step[3] == (step[1] == step[2]) for step in steps(table(late, titles)))
    paid = [[*row[:3], row[3] if row[1] else None, 1] for row in rows]
    with pytest.raises(bu.InputError, match="may be a row late"):
        bu.Advisor.from_log(table(paid, titles))


def test_a_wild_reward_is_named_by_its_row_in_the_file():
    rows = FLEET["records"](machines=20)
    rows[500][5] = 999_999
    change = bu.Agent.from_log(table(rows), **KEYWORDS).improve()
    assert change.verdict == "undecided" and "row 501" in " ".join(change.reasons)


def test_a_plain_trial_needs_no_state_and_may_name_its_control():
    rng = np.random.default_rng(0)
    arm = rng.choice(["none", "mail"], 4000)
    visit = rng.random(4000) < np.where(arm == "mail", 0.3, 0.2)
    log = {"arm": arm, "visit": visit, "spend": visit * rng.exponential(10, 4000)}
    advisor = bu.Advisor.from_log(log, action="arm", reward="spend", ignore="visit")
    change, against = advisor.improve(), advisor.improve({"arm": "none"})
    assert (change.verdict, change.policy({})) == ("switch", {"arm": "mail"})
    assert change.gain[0] < 0.5 < change.gain[1] and against.gain[0] < 1 < against.gain[1]
    assert against.estimate == pytest.approx(2 * change.estimate, rel=0.1)


def test_a_propensity_may_be_that_of_one_action():
    frame, _ = made(rollout)
    of_one = np.where(frame.action == "bad", frame.propensity, 1 - frame.propensity)
    frames = frame, frame.assign(propensity=of_one)
    ours, theirs = (bu.Advisor.from_log(f, propensity="propensity").improve() for f in frames)
    assert ours.gain == pytest.approx(theirs.gain, rel=0.01)


def test_rewards_that_are_blank_after_one_action_give_no_verdict():
    """`y` loses 1, but its losses are left blank."""
    rng = np.random.default_rng(0)
    action = rng.choice(["x", "y"], 1000)
    reward = rng.normal(0, 5, 1000) - (action == "y")
    log = {"action": action, "reward": np.where((action == "y") & (reward < -3), np.nan, reward)}
    with pytest.warns(UserWarning, match="blank"):
        change = bu.Advisor.from_log(log).improve()
    assert change.verdict == "undecided" and "more often after some actions" in change.reasons[0]


def test_a_panel_whose_dates_were_not_named_gives_no_verdict():
    """Read as one decision each, no press would ever be serviced."""
    roles = {name: KEYWORDS[name] for name in ("state", "action", "reward")}
    with pytest.warns(UserWarning, match="one decision each"):
        advisor = bu.Advisor.from_log(table(FLEET["records"](machines=20, months=12)), **roles)
    assert advisor.improve().verdict == "undecided" and "--time" in advisor.improve().reasons[0]
    assert str(advisor.recommend()) == "always: as today (mostly job run)"


def test_a_panel_whose_units_were_not_named_gives_no_verdict():
    roles = {name: KEYWORDS[name] for name in ("state", "action", "reward")}
    frame = pd.DataFrame(table(FLEET["records"]())).sort_values("date").drop(columns="date")
    with pytest.warns(UserWarning, match="same machine: name that with --unit"):
        assert bu.Advisor.from_log(frame, **roles).improve().verdict == "undecided"
    assert not bu.Advisor.from_log(frame.sample(frac=1, random_state=0), **roles).log.violations


def test_costs_written_as_negative_are_refused():
    with pytest.raises(bu.InputError, match="name the column as the reward"):
        bu.Advisor.from_log({"action": ["x", "y"], "paid": [-1, -2]}, cost="paid")


def test_a_baseline_is_judged_on_the_raw_values():
    """The baseline is the best policy, and its threshold lies inside a band."""
    rng = np.random.default_rng(0)
    heat, action = rng.uniform(0, 100, 3000), rng.choice(["off", "on"], 3000)
    log = {"heat": heat, "action": action, "reward": (action == "on") * np.sign(heat - 47.3) * 5}
    advisor = bu.Advisor.from_log(log, state="heat", bands={"heat": [20, 80]})
    change = advisor.improve(lambda state: {"action": "on" if state["heat"] > 47.3 else "off"})
    assert change.verdict != "switch" and change.estimate < 0.01


def test_blanks_that_mean_the_same_as_above_or_nothing_done_give_no_verdict():
    frame, roles = made(reversal)
    with pytest.raises(bu.InputError, match=r"unit is blank in 97%.*same as above"):
        bu.Advisor.from_log(frame.assign(unit=frame.unit.where(frame.month == 0)), **roles)
    with pytest.warns(UserWarning, match="blank in 5|one action"):
        log = bu.Advisor.from_log(frame.replace("good", None), **roles).log
    assert "nothing done" in log.violations[0]


def test_a_rollout_that_only_the_order_of_the_rows_shows_gets_no_verdict():
    frame = made(rollout)[0].drop(columns="propensity")
    change = bu.Advisor.from_log(frame).improve()
    assert change.verdict == "undecided" and "drift down the file" in change.reasons[0]


@pytest.mark.parametrize("by", [["action"], ["reward"], ["action", "reward"]])
def test_a_trial_that_was_sorted_keeps_its_verdict(by):
    rng = np.random.default_rng(0)
    action = rng.choice(["new", "old"], 2000)
    frame = pd.DataFrame({"action": action, "reward": rng.normal(5 + (action == "new"))})
    assert bu.Advisor.from_log(frame.sort_values(by, kind="stable")).improve().verdict == "switch"
