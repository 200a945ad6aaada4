"""Actions that are not allowed or not tried, and causes that the state leaves out."""

import numpy as np
import pytest

import bayes_ucbvi as bu
from log_samples import advised, table, written

# Shipping is impossible when empty, and the log never does it.
PLAYS = [("empty", "wait", 0, "full"), ("full", "wait", 0, "full"), ("full", "ship", 5, "empty")]
SHOP = [(*divmod(i, 3), *PLAYS[i % 3], "wait" if i % 3 == 0 else "wait; ship") for i in range(120)]
TITLES = "episode,step,state,action,reward,next_state,options"
RULES = {
    "listed": ("state,action", [("Empty", "wait")]),
    "several a cell": ("state,action", [("empty", "wait"), ("full", "wait, ship")]),
    "forbidden": ("state,action,allowed", [("empty", "ship", "no"), ("full", "ship", "yes")]),
}


@pytest.mark.parametrize("form", [[], ["--state", "state"]], ids=["released", "new"])
@pytest.mark.parametrize("how", [*RULES, "column", "tried", "nothing"])
def test_an_impossible_action_can_be_ruled_out(tmp_path, capsys, form, how):
    flags = {"column": ["--allowed", "options"], "tried": ["--only-tried"], "nothing": []}.get(how)
    if flags is None:
        flags = ["--allowed", written(tmp_path / "rules.csv", *RULES[how][::-1])]
    found = advised(capsys, written(tmp_path / "log.csv", SHOP, TITLES), *form, *flags)
    empty, full = found["advice"]
    assert (empty["best_so_far"], full["best_so_far"]) == ("wait", "ship")
    assert empty["try_next"] == ("ship" if how == "nothing" else "wait")
    assert any("action is wait in all 40 rows" in w for w in found["warnings"]) == (not flags)
    if form:
        assert (empty["untried"], full["untried"]) == (["ship"] * (not flags), [])


@pytest.mark.filterwarnings("ignore:one action")
def test_rules_that_do_not_fit_the_log_are_pointed_out():
    log = table(SHOP, TITLES)

    def ruled(*rows):
        return bu.Advisor.from_log(log, allowed=table(rows, "state,action,allowed"))

    with pytest.warns(UserWarning, match=r"action is wait where state is full.*not allowed.*row 2"):
        assert ruled(("full", "wait", "no")).log.used == 80
    with pytest.warns(UserWarning, match="'emtpy' is not in the log"):
        ruled(("emtpy", "ship", "no"))
    with pytest.raises(bu.InputError, match="'shpi' names an action that the log lacks"):
        ruled(("empty", "shpi", "no"))
    with pytest.raises(bu.InputError, match="no action is allowed where state is empty"):
        ruled(("empty", "any", "no"))
    agent = bu.Agent.from_log(log, allowed="options")
    assert agent.task.mask.tolist() == [[False, True], [True, True]]


def clinic(seed, sways_action, sways_outcome):
    rng = np.random.default_rng(seed)
    age, sound = rng.integers(3, size=1000), rng.normal(size=1000)
    treated = rng.normal(size=1000) + age + sways_action * sound > 1
    reward = rng.normal(size=1000) - age + treated - sways_outcome * sound
    # These go with the state or with the action, and so predict much, but confound nothing.
    others = {"years": 10 * age + rng.random(1000), "fee": 20 * treated, "id": np.arange(1000)}
    return {"state": age, "action": treated, "reward": reward, "sound": sound} | others


@pytest.mark.filterwarnings("error")
def test_only_a_column_that_sways_both_action_and_outcome_is_warned_of():
    for seed in range(5):
        for sways in (0, 0), (1, 0), (0, 1):
            bu.Advisor.from_log(clinic(seed, *sways))
        with pytest.warns(UserWarning, match="^sound is not in the state") as said:
            bu.Advisor.from_log(clinic(seed, 0.7, 0.5))
        assert len(said) == 1


def test_a_band_that_hides_a_cause_is_warned_of():
    with pytest.warns(UserWarning, match="within its bands, sound .*--bands sound="):
        bu.Advisor.from_log(clinic(0, 1.5, 2), state=["state", "sound"], bands={"sound": [0]})


def test_dates_that_were_not_named_and_many_blanks_are_warned_of():
    rows = [(f"2024-01-{day:02}", "a", "xy "[day % 3], day % 2) for day in range(1, 31)]
    with pytest.warns(UserWarning) as said:
        bu.Advisor.from_log(table(rows, "day,state,action,reward"))
    assert [str(each.message)[:38] for each in said] == [
        "action is blank in 33% of the rows, wh",
        "the rows are read as one decision each",
    ]


def test_a_log_of_one_action_is_warned_of():
    with pytest.warns(UserWarning, match="one action is always taken"):
        bu.Advisor.from_log({"state": ["a", "b"], "action": ["x", "x"], "reward": [0, 1]})


def test_a_long_log_is_judged_alike_with_its_rewards_merged(monkeypatch):
    advisor = bu.Advisor.from_log(clinic(0, 0, 0))
    exact = advisor.improve().gain
    monkeypatch.setattr("bayes_ucbvi.advisor.practice._LONG", 100)
    assert advisor.improve().gain == pytest.approx(exact, abs=0.1 * (exact[1] - exact[0]))
    assert advisor.improve().gain != exact
