"""Exported code gives the live policy's action in every state."""

import json
import sqlite3

import numpy as np
import pytest
from gymnasium import spaces

import advisor_toys as toys
import bayes_ucbvi as bu
from bayes_ucbvi.core.problem import Problem
from bayes_ucbvi.core.tree import DecisionTree, Leaf, Split

NASTY = ["it's", '"); DROP TABLE t; --', "{0} %s é", None]


def exported(policy, tmp_path):
    policy.export(tmp_path / "rule.py")
    names = {"__builtins__": {}}
    exec((tmp_path / "rule.py").read_text("utf-8"), names)
    return names["policy"]


def selected(policy, tmp_path, rows):
    policy.export(tmp_path / "rule.sql")
    database = sqlite3.connect(":memory:")
    columns = ", ".join('"' + name.replace('"', '""') + '"' for name in rows[0])
    database.execute(f"CREATE TABLE t ({columns})")
    marks = ", ".join("?" * len(rows[0]))
    database.executemany(f"INSERT INTO t VALUES ({marks})", [[*row.values()] for row in rows])
    found = database.execute(f"SELECT {(tmp_path / 'rule.sql').read_text('utf-8')} FROM t")
    names = [column[0] for column in found.description]
    answers = [dict(zip(names, row, strict=True)) for row in found]
    database.close()
    return answers


def tree_policy(states, actions, root, **options):
    problem = Problem.of(states, actions, 5, **options)
    return bu.Policy(problem, DecisionTree(problem.states, problem.actions, root))


def test_a_planned_table_with_its_steps_and_its_allowed_actions(tmp_path):
    policy = toys.trained(6).recommend()
    rows = [state | {"step": step} for state in toys.states() for step in range(toys.HORIZON)]
    live = [policy(state, step) for state in toys.states() for step in range(toys.HORIZON)]
    function = exported(policy, tmp_path)
    assert [function(row, row["step"]) for row in rows] == live
    assert selected(policy, tmp_path, rows) == live
    assert function(toys.states()[0], 99) == policy(toys.states()[0], 99)


def test_a_tree_on_continuous_values_and_labels_that_look_like_code(tmp_path):
    states, actions = {'le"vel': bu.Real(), "kind": NASTY}, {"say": NASTY, "dose": bu.Real(0, 1)}
    inner = Split(1, Leaf((1.0, 0.1 + 0.2)), Leaf((2.0, 1.0)), among=(0, 3))
    policy = tree_policy(states, actions, Split(0, Leaf((0.0, 0.0)), inner, 1 / 3))
    levels = -1e9, np.nextafter(1 / 3, 0), 1 / 3, 7
    rows = [{'le"vel': float(level), "kind": kind} for level in levels for kind in NASTY]
    live = list(map(policy, rows))
    assert list(map(exported(policy, tmp_path), rows)) == selected(policy, tmp_path, rows) == live
    assert selected(policy, tmp_path, [{'le"vel': None, "kind": "it's"}])[0]["say"] is None


def test_a_tree_that_allowed_overrules_is_exported_as_it_acts(tmp_path):
    policy = tree_policy(toys.STATES, toys.ACTIONS, Leaf((4.0,)), allowed=toys.fits)
    live = list(map(policy, toys.states()))
    assert {action["order"] for action in live} == {0, 4}
    assert list(map(exported(policy, tmp_path), toys.states())) == live


def test_arrays_are_indexed_as_they_come(tmp_path):
    root = Split(2, Leaf((0.0,)), Leaf((1.0,)), 0.5)
    function = exported(tree_policy(spaces.Box(0, 1, (2, 2)), spaces.Discrete(2), root), tmp_path)
    assert (function(np.eye(2)), function(1 - np.eye(2))) == (0, 1)


def test_a_tuned_rule_gives_its_parameters_and_nothing_else(tmp_path):
    def rule(state, level=3):
        return min(level, 1)

    policy = bu.Advisor(range(3), [0, 1], 2, baseline=rule, tune={"level": range(5)}).recommend()
    policy.export(tmp_path / "rule.json")
    assert json.loads((tmp_path / "rule.json").read_text()) == policy.parameters == {"level": 3}
    with pytest.raises(bu.InputError, match="your own code"):
        policy.export(tmp_path / "rule.py")


def test_what_has_no_exact_form_is_refused(tmp_path):
    free = bu.Advisor(bu.Real(), [0, 1], 2, baseline=lambda state: 0).recommend()
    with pytest.raises(bu.InputError, match="leaves="):
        free.export(tmp_path / "rule.py")
    with pytest.raises(bu.InputError, match="safely in SQL"):
        tree_policy([0], ["a\\"], Leaf((0.0,))).export(tmp_path / "rule.sql")
    assert not list(tmp_path.iterdir())
