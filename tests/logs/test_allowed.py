"""Actions that are not allowed or not tried."""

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


@pytest.mark.parametrize("form", [[], ["--state", "state"]], ids=["strict", "lenient"])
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


def test_a_log_of_one_action_gives_no_verdict():
    with pytest.warns(UserWarning, match="Only one action"):
        advisor = bu.Advisor.from_log({"action": ["x", "x"], "reward": ["no", "yes"]})
    assert (advisor.improve().verdict, advisor.transitions.reward.tolist()) == ("undecided", [0, 1])
