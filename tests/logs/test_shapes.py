"""Logs as people keep them. Unless a test says otherwise, `y` pays 1 and `x` pays 0."""

import math
import random

import numpy as np
import pandas as pd
import pytest

import bayes_ucbvi as bu
from bayes_ucbvi.cli import main
from bayes_ucbvi.logs.reader import read_log
from bayes_ucbvi.logs.roles import Roles
from log_samples import advised, steps, table, written

pytestmark = pytest.mark.filterwarnings("error")


def walk(count, length):
    """Episode, step, state, action, reward, next state."""
    rng, rows, state = random.Random(0), [], "a"
    for place in range(count):
        action, after = rng.choice("xy"), rng.choice("ab")
        rows.append([*divmod(place, length), state, action, int(action == "y"), after])
        state = after
    return rows


ROWS = walk(400, 4)
ENDED = [[*row[:5], "" if row[1] == 3 else row[5], row[1] == 3] for row in ROWS]
WHOLE = "episode,step,state,action,reward,next_state"
SHAPES = {
    "no episodes": ("State,Action,Reward,NextState", [row[2:] for row in ROWS], math.inf),
    "letters, shuffled": ("s,a,r,sp", sorted(row[2:] for row in ROWS), math.inf),
    "published": ("idstatefrom,idaction,reward,idstateto", [row[2:] for row in ROWS], math.inf),
    "one decision": ("state,action,reward", [row[2:5] for row in ROWS], 1),
    "an index": (",state,action,reward", [[i, *row[2:5]] for i, row in enumerate(ROWS)], 1),
    "no next state": ("episode,step,state,action,reward", [row[:5] for row in ROWS], 4),
    "no step": ("episode,state,action,reward", [[row[0], *row[2:5]] for row in ROWS], 4),
    "blank at the end": (f"{WHOLE},terminated", ENDED, 4),
    "only ends": ("obs,action,reward,done", [[*row[2:5], row[6]] for row in ENDED], 4),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_finds_the_better_action_and_its_gain(tmp_path, capsys, shape):
    titles, rows, horizon = SHAPES[shape]
    path = written(tmp_path / "log.csv", rows, titles)
    agent = bu.Agent.from_log(path)
    assert (agent.horizon, agent.total_visits) == (horizon, 400)
    assert (agent.recommend() == agent.action_names.index("y")).all()
    found = advised(capsys, path)
    assert {row["state"]: row["best_so_far"] for row in found["advice"]} == {"a": "y", "b": "y"}
    assert (found["verdict"], {c["to"] for c in found["changes"]}) == ("switch", {"y"})
    assert found["gain"][0] < 0.5 * (1 if horizon == math.inf else horizon) < found["gain"][1]
    assert ("step" in found["changes"][0]) == (horizon < math.inf)


@pytest.mark.parametrize("columns", [slice(0, 6), slice(1, 6), slice(2, 6), slice(0, 5)])
def test_one_long_run_may_be_asked_about_a_short_horizon(tmp_path, capsys, columns):
    rows = [row[columns] for row in walk(40, 40)]
    path = written(tmp_path / "log.csv", rows, WHOLE.split(",")[columns])
    found = advised(capsys, path, "--horizon", 5)
    assert (found["horizon"], {row["best_so_far"] for row in found["advice"]}) == (5, {"y"})
    assert all(row["low"] <= 5 <= row["high"] + 1e-9 for row in found["advice"])


@pytest.mark.parametrize("flagged", [False, True])
def test_a_reward_at_the_last_step_counts_with_no_next_state(flagged):
    """Renting pays 6 three times. Planting pays 0, and then 10 twice."""
    plays = [[("bare", "rent", 6)] * 3, [("bare", "plant", 0), *[("orchard", "rent", 10)] * 2]]
    rows = [(e, s, *plays[e % 2][s], flagged and s == 2) for e in range(60) for s in range(3)]
    agent = bu.Agent.from_log(table(rows, "episode,step,state,action,reward,terminated"))
    assert agent.action_names[agent.recommend()[0, 0]] == "plant"
    assert agent.mean_q_values()[0, 0].tolist() == pytest.approx([20, 18], abs=0.2)


def test_customers_who_are_still_there_do_not_inflate_the_chance_of_leaving():
    rng, rows = random.Random(1), []
    for customer in range(3000):
        for month in range(rng.choice([2, 3])):
            rows.append((customer, month + 5, "in", "x", 1, left := rng.random() < 0.2))
            if left:
                break
    log = table(rows, "customer,month,state,action,reward,terminated")
    with pytest.warns(UserWarning, match="Only one action"):
        held = steps(log, unit="customer", time="month")
    assert np.mean([step[-1] for step in held]) == pytest.approx(0.2, abs=0.015)


def test_a_header_is_listed_with_the_flags_that_map_it(tmp_path, capsys):
    path = written(tmp_path / "log.csv", [row[:5] for row in ROWS], "shop,week,level,did,won")
    assert main(["advise", str(path)]) == 2
    said = capsys.readouterr().err
    assert "it has shop, week, level, did, won" in said and "--state" in said
    named = "--state level --action did --reward won --unit shop --column step=week"
    assert advised(capsys, path, *named.split())["horizon"] == 4


def test_rows_are_chained_by_unit_and_time_and_each_is_accounted_for():
    rows = [
        ("m1", "2024-04-30", "c", "x", 3),
        ("m2", "2024-01-31", "a", "y", "n/a"),
        ("m1", "2024-01-31", "a", "x", "€1.50"),
        ("m1", "2024-05-31", "a", "y", 4),
        ("m2", "2024-02-29", "b", "y", 6),
        ("m1", "2024-02-29", "b", "y", 2),
        ("m2", "2024-03-31", "c", "x", 7),
        ("m2", "2024-04-30", "", "x", 8),
        ("m2", "2024-05-31", "a", "x", 9),
        ("m1", "2024-04-30", "c", "x", 3),
        ("", "Summe", "", "", 43.5),
    ]
    log = table(rows, "machine,date,state,action,spent")
    advisor = bu.Advisor.from_log(log, cost="spent", unit="machine", time="date")
    assert steps(log, cost="spent", unit="machine", time="date") == [
        (0, "a", "x", -1.5, "b", False),
        (1, "b", "y", -2, "c", False),  # before a gap: it goes on as the like row of m2 did
        (2, "c", "x", -3, "a", False),
        (0, "b", "y", -6, "c", False),
        (1, "c", "x", -7, "a", False),
        (2, "a", "x", -9, "b", False),
    ]
    assert (advisor.log.rows, advisor.log.used, advisor.log.period) == (11, 7, "month")
    assert advisor.log.left_out == [
        "1 of totals or notes (row 11)",
        "1 repeating another exactly (row 10)",
        "1 with no state (row 8)",
        "1 with no spent (row 2)",
    ]


def chained(times, **keywords):
    """The places of the times that another follows."""
    rows = [(time, "a", "xy"[place % 2], place) for place, time in enumerate(times)]
    log = table(rows[::-1], "when,state,action,reward")
    read = read_log(log, Roles(time="when", **keywords))
    return read.rows.reward[read.steps.next_state >= 0].tolist()


@pytest.mark.parametrize(
    "times",
    [
        "2023-11-30|2023-12-31|2024-01-31|2024-03-31|2024-04-30",
        "2023-11-03|2023-12-01|2024-01-09|2024-03-01|2024-04-02",
        "30/11/2023|31/12/2023|31/1/2024|31/03/2024|30/04/2024",
        "11/30/23|12/31/23|1/31/24|3/31/24|4/30/24",
        "30.11.2023|31.12.2023|2024-01-31 00:00:00|45382|30.04.2024",
        "Nov-23|Dec-23|Jan-24|Mar-24|Apr-24",
        "November 2023|December 2023|January 2024|March 2024|April 2024",
        "1 Nov 2023|01-Dec-23|Jan 1, 2024|Friday, March 1, 2024|2024/4/1",
        "2023-11|2023-12|2024-01|2024-03|2024-04",
        "11.2023|12.2023|01.2024|03.2024|04.2024",
        "202311|202312|202401|202403|202404",
        "20231230|20231231|20240101|20240103|20240104",
        "202351|202352|202401|202403|202404",
        "2023-W51|2023-W52|2024-W01|2024-W03|2024-W04",
        "Q3 2023|2023Q4|2024-Q1|2024 Q3|Q4/2024",
        "45260|45291|45322|45382|45412",
        "week 8|week 9|week 10|week 12|week 13",
        "1/13/2024 11:00 AM|1/13/2024 12:00 PM|1/13/2024 1:00 PM|1/13/2024 15:00|1/13/2024 4:00 pm",
        "2024-03-31T00:00+01:00|2024-03-31T01:00+01:00|2024-03-31T03:00+02:00|2024-03-31T03:00Z"
        "|2024-03-31T04:00Z",
    ],
)
def test_dates_in_any_form_are_put_in_order_and_a_gap_breaks_the_chain(times):
    assert chained(times.split("|")) == [0, 1, 3]


def test_a_weekend_is_no_gap_where_no_row_has_one():
    days = [f"2024-01-{day:02}" for day in (1, 2, 3, 4, 5, 8, 9, 11, 12, 15)]
    assert chained(days) == [0, 1, 2, 3, 4, 5, 7, 8]


def test_day_and_month_are_never_guessed():
    times = ["01/11/2023", "01/12/2023", "01/01/2024"]
    with pytest.raises(bu.InputError, match=r"'01/12/2023' is ambiguous.*--dates day-first.*row 2"):
        chained(times)
    assert (chained(times, dates="day-first"), chained(times, dates="month-first")) == ([0, 1], [0])


def test_irregular_times_are_chained_and_regular_ones_keep_their_gaps():
    times = np.cumsum([1, 5, 2, 9, 1, 30, 4, 12]).tolist()
    assert (chained(times), chained(times, period=4)) == ([*range(7)], [0, 1, 3, 5])
    times = np.cumsum([1, 1, 2, 1, 3, 1, 1, 2]).tolist()
    assert (chained(times), chained(times, period="any")) == ([0, 2, 4, 5], [*range(7)])


@pytest.mark.parametrize(
    ("times", "cause"),
    [
        (["13/01/2024", "01/14/2024", "15/01/2024"], "other way round.*row 2"),
        (["Nov", "Dec", "Jan"], "not a date with its year"),
        (["2024-01-01", "2024-02-30", "2024-03-01"], "'2024-02-30' is not a date.*row 2"),
        (["1", "2", "3x"], "'3x' is not a date"),
        ([*range(20), 7], "same when: give --unit"),
    ],
)
def test_times_that_cannot_be_ordered_are_named(times, cause):
    with pytest.raises(bu.InputError, match=cause):
        chained(times)


@pytest.mark.filterwarnings("ignore:one action")
def test_each_state_column_is_read_as_what_it_is(tmp_path):
    rng = np.random.default_rng(0)
    heat, stock = rng.uniform(20, 80, 900).round(1), rng.integers(0, 4, 900)
    action = rng.choice(["x", "y"], 900)
    log = {"heat": heat, "stock": stock, "bay": rng.choice(["007", "7"], 900), "action": action}
    log["reward"] = (action == "y") * np.sign(heat - 50)
    keywords = {"state": ["heat", "stock", "bay"]}
    read = bu.Advisor.from_log(log, **keywords).log.columns
    assert read["heat"].startswith("continuous, in 3 bands: under 4")
    assert read["stock"] == "counts, each value on its own: 0, 1, 2, 3"
    assert read["bay"] == "labels: 007, 7"

    advisor = bu.Advisor.from_log(log, **keywords, bands={"heat": [50]})
    advisor.save(tmp_path / "advisor.npz")
    loaded = bu.Advisor.load(tmp_path / "advisor.npz")
    assert (loaded.log, loaded.improve().gain) == (advisor.log, advisor.improve().gain)
    policy = loaded.improve().policy
    chosen = [policy({"heat": t, "stock": 1, "bay": "7"})["action"] for t in (-5, 49.9, 50, 99)]
    assert chosen == ["x", "x", "y", "y"]
    assert loaded.observe_log(log, **keywords) == 900 and loaded.log.used == 1800

    log["heat"] = [*heat[:-1], "6O.1"]
    with pytest.raises(bu.InputError, match=r"heat '6O\.1' is not a number.*row 900"):
        bu.Advisor.from_log(log, **keywords)


def test_the_gain_is_the_mean_over_units_of_a_make_that_never_changes():
    """On a quarter of the machines, `y` pays 4. Those have short records."""
    rng = random.Random(0)
    rows = [
        (machine, month, make, action := rng.choice("xy"), (action == "y") * 4 * (make == "new"))
        for machine, make in enumerate(["new", "old", "old", "old"] * 25)
        for month in range(20 if make == "new" else 60)
    ]
    log = table(rows, "machine,month,make,action,reward")
    advisor = bu.Advisor.from_log(log, state="make", unit="machine", time="month")
    low, high = advisor.improve().gain
    assert low > 0 and (low + high) / 2 == pytest.approx(0.5, abs=0.15)  # over the rows, 0.2
    assert "never changes" in advisor.log.columns["make"]


def test_what_is_forgotten_is_the_oldest_of_every_unit():
    """For 30 days `x` paid, and for the last 10 `y` did. The last machine was sold early."""
    rows = [
        (machine, day, "a", action, int((action == "y") == (day >= 30)))
        for machine in range(10)
        for day in range(40 if machine < 8 else 30)
        for action in [random.Random(f"{machine} {day}").choice("xy")]
    ]
    log = table(rows, "machine,day,state,action,reward")
    for forget, best in (None, "x"), (20, "y"):
        agent = bu.Agent.from_log(log, unit="machine", time="day", forget=forget)
        assert agent.action_names[agent.recommend()[0]] == best
    advisor = bu.Advisor.from_log(log, unit="machine", time="day", forget=20)
    assert advisor.recommend()({"state": "a"}) == {"action": "y"}


def test_a_word_typed_in_several_ways_is_one_label():
    typed = zip("aAaAaA", ["run", "run", "Run", "run.", "stop", " STOP"], strict=True)
    with pytest.warns(UserWarning, match="merged: |count as two"):
        agent = bu.Agent.from_log(table([(*row, 1) for row in typed], "state,action,reward"))
    assert (agent.state_names, agent.action_names) == (("A", "a"), ("run", "STOP"))


def test_rows_with_nothing_after_them_are_refused():
    rows = [(unit, 10 * month, "a", "x", 1) for unit in "mn" for month in range(3)]
    with pytest.raises(bu.InputError, match="is followed by another"):
        bu.Agent.from_log(table(rows, "u,t,state,action,reward"), unit="u", time="t", period=1)


def test_calendars_are_in_local_time():
    """Midnight in Berlin is the day before in UTC, and the clocks change on the last Sunday."""
    days = pd.bdate_range("2024-03-18", periods=15, tz="Europe/Berlin")
    for when in days, days.astype(str):
        frame = pd.DataFrame({"when": when, "state": "a", "action": [*"xyz"] * 5, "reward": 1})
        read = read_log(frame, Roles(time="when"))
        assert (read.timeline.spacing.name, (read.steps.next_state >= 0).sum()) == (
            "working day",
            14,
        )


@pytest.mark.parametrize(("frequency", "name"), [("W", "week"), ("M", "month"), ("Q", "quarter")])
def test_pandas_periods_are_times(frequency, name):
    when = pd.period_range("2023-11-06", periods=7, freq=frequency).delete(3)
    frame = pd.DataFrame({"when": when, "state": "a", "action": [*"xy"] * 3, "reward": range(6)})
    read = read_log(frame[::-1], Roles(time="when"))
    assert read.timeline.spacing.name == name
    assert read.rows.reward[read.steps.next_state >= 0].tolist() == [0, 1, 3, 4]


def test_dates_that_many_rows_share_are_a_calendar_unless_they_have_units():
    rng = np.random.default_rng(0)
    log = {
        "day": np.arange(300) // 10,
        "action": rng.choice([*"xy"], 300),
        "reward": rng.random(300),
    }
    summary = bu.Advisor.from_log(log, time="day").log
    assert (summary.used, summary.reading) == (300, "each row is a decision on its own")
    with pytest.raises(bu.InputError, match="with --unit, or give --ignore press"):
        bu.Advisor.from_log(log | {"press": np.arange(300) % 10}, time="day")


def test_visitors_may_come_in_the_same_second():
    rng = np.random.default_rng(0)
    second, action = np.append(rng.integers(10**5, size=298), [7, 7]), [*"xy"] * 150
    log = {"second": second, "action": action, "reward": rng.random(300)}
    assert bu.Advisor.from_log(log, time="second").log.used == 300


def test_a_label_may_have_over_10_000_values():
    rng = np.random.default_rng(0)
    sku, action = np.arange(24_000) % 12_000, rng.choice([*"xy"], 24_000)
    log = {
        "sku": [f"S{n}" for n in sku],
        "action": action,
        "reward": (action == "y") + rng.random(24_000),
    }
    change = bu.Advisor.from_log(log, state="sku").improve()
    assert (change.verdict, change.policy({"sku": "S11999"})) == ("switch", {"action": "y"})
