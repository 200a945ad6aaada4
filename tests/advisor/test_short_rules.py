"""Tuned rules, small trees and limits, through the advisor."""

import json

import numpy as np
import pytest

import advisor_toys as toys
import bayes_ucbvi as bu
from bayes_ucbvi.cli import main

TUNE = {"level": range(7)}
BEST = bu.solve(toys.shop_model()).value


def up_to(state, level=1):
    return {
        "order": min(max(level - state["stock"] + 1, 0) // 2 * 2, (6 - state["stock"]) // 2 * 2, 4)
    }


def value_of(level):
    return toys.value(lambda state, step: up_to(state, level))


class Counted(toys.Shop):
    def step(self, action):
        *outcome, _ = super().step(action)
        return *outcome, {"ordered": action["order"]}


def ordered(policy):
    """The exact mean order a step."""
    counting = toys.shop_model(pay=lambda shelf, order, sold: order / toys.HORIZON)
    return bu.evaluate(counting, toys.table_of(policy)).value


def test_a_tuned_rule_is_near_the_best_of_its_kind_and_is_stored(tmp_path):
    advisor = toys.advisor(baseline=up_to, tune=TUNE)
    advisor.learn(toys.Shop(), 12, out=tmp_path)
    policy = advisor.recommend()
    assert value_of(policy.parameters["level"]) > max(map(value_of, range(7))) - 0.7
    assert str(policy) == f"level = {policy.parameters['level']}"
    assert "level" in advisor.report()
    policy.save(tmp_path / "policy.npz")
    assert bu.Policy.load(tmp_path / "policy.npz", baseline=up_to).parameters == policy.parameters
    loaded = bu.Advisor.load(tmp_path, baseline=up_to)
    assert loaded.learn(toys.Shop(), 3).tolist() == advisor.learn(toys.Shop(), 3).tolist()


def test_suggested_rules_are_recognised_by_their_actions():
    advisor = toys.advisor(baseline=up_to, tune=TUNE)
    for batch in range(4):
        for policy in advisor.suggest(3):
            toys.drive(policy, toys.Shop(), batch, advisor.observe)
    assert value_of(advisor.recommend().parameters["level"]) > max(map(value_of, range(7))) - 0.7


def test_a_rule_with_a_memory_starts_afresh_in_each_episode():
    def counts(state, step, memory):
        memory["calls"] = memory.get("calls", 0) + 1
        return memory["calls"] - step

    policy = bu.Advisor([0], range(9), 3, baseline=counts).recommend()
    assert [policy(0, step) for step in (0, 1, 2, 0, 1)] == [1] * 5
    with pytest.raises(bu.InputError, match="give step="):
        policy(0)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"tune": TUNE}, "give baseline="),
        ({"baseline": up_to, "tune": {"cap": range(3)}}, "needs it as `cap="),
        ({"baseline": up_to, "tune": {"level": range(2, 5)}}, "cover the baseline's default"),
        ({"baseline": up_to, "tune": {"level": bu.Real(0)}}, "both ends"),
        ({"baseline": up_to, "tune": TUNE, "leaves": 3}, "not both"),
        ({"limits": {"short": (2, 1)}}, "low <= high"),
        ({"limits": {"short": 1}}, "does not report it"),
    ],
)
def test_mistakes_are_named(options, cause):
    with pytest.raises(bu.InputError, match=cause):
        toys.advisor(**options).learn(toys.Shop(), 1)


def test_a_small_tree_keeps_most_of_the_gain_and_says_what_it_gives_up():
    advisor = toys.trained(20, leaves=4)
    policy, timid = advisor.recommend(), toys.value(lambda state, step: toys.timid(state))
    assert 2 <= str(policy).count("order") <= 4
    assert toys.value(policy) - timid > 0.5 * (BEST - timid)
    assert "the tree gives up" in advisor.explain()


def test_a_plan_keeps_to_a_limit_that_binds():
    advisor = toys.advisor(limits={"ordered": 0.5})
    advisor.learn(Counted(), 25)
    assert ordered(toys.trained(25).recommend()) > 0.65
    assert 0.1 < ordered(advisor.recommend()) <= 0.52


def test_no_switch_to_a_policy_that_may_break_a_limit():
    def verdict(means):
        advisor = toys.advisor(baseline=toys.timid, limits={"ordered": 1}, reward_range=(-9, 9))
        advisor.learn(Counted(), 3)
        advisor.candidate()
        noise = np.random.default_rng(0).normal(0, 0.1, (2, 2, 30))
        advisor.observe_trial(*noise[0] + [[9], [0]], limits={"ordered": noise[1] + means})
        return advisor.improve()

    within, beyond, no_worse = map(verdict, ([[0.8], [0.5]], [[1.2], [0.5]], [[1.2], [1.5]]))
    assert (within.verdict, beyond.verdict, no_worse.verdict) == ("switch", "undecided", "switch")
    assert within.limits["ordered"][0] < 0.8 < within.limits["ordered"][1]
    assert "ordered may break its limit" in str(beyond)


def push(state, gain=0.0, sign="minus"):
    return int(np.clip(round(gain * state[0] * (-1 if sign == "minus" else 1)), -1, 1))


def test_the_command_tunes_a_rule(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("continuous_toys.push", push, raising=False)
    flags = "--baseline continuous_toys:push --tune gain=0:8 --tune sign=minus,plus --episodes 12"
    assert (
        main(["learn", "continuous_toys:limited", *flags.split(), "--out", str(tmp_path), "--json"])
        == 0
    )
    parameters = json.loads(capsys.readouterr().out)["parameters"]
    assert parameters["sign"] == "minus" and parameters["gain"] > 1.5
    assert json.loads((tmp_path / "parameters.json").read_text()) == parameters
