"""Advisors and policies of format version 2 open whole, and stored policies act as they did."""

import json
from pathlib import Path

import pytest

import advisor_toys as toys
import bayes_ucbvi as bu

DATA = Path(__file__).parents[1] / "data"
STORED = json.loads((DATA / "advisor-v2.json").read_text())


def up_to(state, level=1):
    return {"order": 2 * (state["stock"] < level)}


@pytest.mark.parametrize("name", ["policy", "tree-policy"])
def test_a_policy_acts_as_it_did(name):
    assert toys.table_of(bu.Policy.load(DATA / f"{name}-v2.npz")) == STORED[name]


def test_a_tuned_policy_keeps_its_parameters():
    policy = bu.Policy.load(DATA / "tuned-policy-v2.npz", baseline=up_to)
    assert policy.parameters == STORED["tuned-policy"]


@pytest.mark.parametrize(("name", "rule"), [("advisor", None), ("tuned-advisor", up_to)])
def test_an_advisor_keeps_its_steps_and_goes_on(name, rule):
    advisor = bu.Advisor.load(DATA / f"{name}-v2.npz", baseline=rule)
    assert advisor.transitions.reward.tolist() == STORED[name]
    assert len(advisor.learn(toys.Shop(), 1)) == 1


def test_a_logs_advisor_keeps_its_rows_and_knows_them_again():
    advisor = bu.Advisor.load(DATA / "log-advisor-v2.npz")
    assert advisor.transitions.reward.tolist() == STORED["log-advisor"]
    advisor.observe_log(DATA / "log-v1.csv")
    assert len(advisor.transitions) == len(STORED["log-advisor"])
