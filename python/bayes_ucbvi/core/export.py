"""A policy as source code: a Python function that imports nothing, or an SQL select list.

Users' names and labels appear only as quoted literals, never as identifiers or in comments.
"""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core import policy_views
from bayes_ucbvi.core.arrays import Floats
from bayes_ucbvi.core.controller import Controller
from bayes_ucbvi.core.space import Form, Space
from bayes_ucbvi.core.tree import DecisionTree, Leaf, Node, Split, tested_variable
from bayes_ucbvi.core.variables import plain
from bayes_ucbvi.files.atomic import StrPath, atomic_write

MAX_ENTRIES = 200_000  # states times steps that are listed
MAX_TESTS = 20_000


def export(policy: Controller, path: StrPath) -> None:
    """Write `.py` or `.sql` for a tree or a small table, and `.json` for a rule's parameters."""
    suffix = Path(path).suffix.lower()
    if suffix not in (".py", ".sql", ".json"):
        raise InputError(f"a policy exports to .py, .sql or .json, not to {Path(path).name!r}")
    if policy.parameters and suffix != ".json":
        raise InputError("a tuned rule is your own code: export its parameters, to a .json file")
    if suffix == ".json":
        if not policy.parameters:
            raise InputError(".json is for a tuned rule's parameters: export this to .py or .sql")
        text = json.dumps(policy.parameters, indent=2) + "\n"
    else:
        text = (_python if suffix == ".py" else _sql)(policy, _exact_tree(policy))
    with atomic_write(path) as file:
        file.write(text.encode())


def _exact_tree(policy: Controller) -> Node:
    """Return a tree that acts as the policy does. The step is one more variable, after the rest."""
    problem, decision = policy.problem, policy.decision
    if isinstance(decision, DecisionTree) and problem.allowed is None and not problem.masks:
        leaves = decision.regions(np.empty((0, problem.states.width)))
        if problem.baseline is None or all(leaf.action is not None for leaf, _ in leaves):
            return decision.root
    steps = 1 if problem.objective.infinite else int(problem.horizon)
    if problem.states.is_continuous or policy.takes_memory:
        raise InputError(
            "this policy depends on your own functions or on interpolation, so it has no short "
            "form: ask for leaves=, or use save and Policy.load"
        )
    if problem.states.size * steps > MAX_ENTRIES:
        raise InputError(
            f"this policy has {problem.states.size * steps:,} entries, and up to {MAX_ENTRIES:,} "
            "can be exported: ask for leaves=, or use save and Policy.load"
        )
    states = problem.states.grid
    states = states[policy_views.possible(policy, states)]
    rows = np.vstack([np.c_[states, np.full(len(states), step)] for step in range(steps)])
    actions = np.vstack([policy.actions(step, states) for step in range(steps)])
    distinct, chosen = np.unique(actions, axis=0, return_inverse=True)
    tests = iter(range(MAX_TESTS))

    def grown(rows: Floats, chosen: Any) -> Node:
        if (chosen == chosen[0]).all():
            return Leaf(tuple(distinct[chosen[0]].tolist()))
        if next(tests, None) is None:
            raise InputError(f"this policy needs over {MAX_TESTS:,} tests: ask for leaves=")
        split = _best_split(problem.states, rows, chosen)
        yes = split.passes(rows)
        sides = grown(rows[yes], chosen[yes]), grown(rows[~yes], chosen[~yes])
        return Split(split.variable, *sides, split.threshold, split.among)

    return grown(rows, chosen.ravel())


def _best_split(space: Space, rows: Floats, chosen: Any) -> Split:
    """Halve the variable whose halves are purest. Halving keeps the tree within SQL's depth."""

    def halves() -> Iterator[Split]:
        for place, column in enumerate(rows.T):
            if len(values := np.unique(column)) < 2:
                continue
            middle, variable = len(values) // 2, tested_variable(space, place)
            if variable.edges:
                edge = variable.edges[variable.positions(values)[middle] - 1]
                yield Split(place, Leaf(None), Leaf(None), edge)
            else:
                among = () if variable.numeric else tuple(map(int, values[:middle]))
                yield Split(place, Leaf(None), Leaf(None), values[middle], among)

    def purity(split: Split) -> float:
        yes = split.passes(rows)
        return sum((np.bincount(chosen[side]) ** 2).sum() / side.sum() for side in (yes, ~yes))

    return max(halves(), key=purity)


def _labels(space: Space, split: Split) -> list[Any]:
    return space.variables[split.variable].values_of(np.array(split.among, np.float64))


def _python(policy: Controller, root: Node) -> str:
    states, actions = policy.problem.states, policy.problem.actions
    names = dict(_accessors(states.form, "state")) | {states.width: "step"}
    lines = ["def policy(state, step=0):"]
    if _uses(root, states.width):
        lines.append(f"    step = step if step < {policy.horizon} else 0")

    def write(node: Node, indent: str) -> None:
        while isinstance(node, Split):
            test = f"< {_number(node.threshold)!r}"
            if node.among:
                test = f"in {tuple(map(_literal, _labels(states, node)))!r}"
            lines.append(f"{indent}if {names[node.variable]} {test}:")
            write(node.yes, indent + "    ")
            node = node.no
        if node.action is None:
            lines.append(f"{indent}return None  # as today")
        else:
            lines.append(f"{indent}return {_literal(actions.value(node.action))!r}")

    write(root, "    ")
    return "\n".join(lines) + "\n"


def _accessors(form: Form, path: str) -> Iterator[tuple[int, str]]:
    """Yield each variable's place, and the Python expression that reads it."""
    if "variable" in form:
        yield form["variable"], path
    for key, inner in form.get("dict", ()):
        yield from _accessors(inner, f"{path}[{key!r}]")
    for place, inner in enumerate(form.get("tuple") or form.get("array") or ()):
        index = np.unravel_index(place, form["shape"]) if "array" in form else (place,)
        yield from _accessors(inner, path + "".join(f"[{i}]" for i in index))


def _uses(node: Node, variable: int) -> bool:
    if isinstance(node, Leaf):
        return False
    return node.variable == variable or _uses(node.yes, variable) or _uses(node.no, variable)


def _literal(value: Any) -> Any:
    """Return a value made only of the types whose `repr` Python reads back."""
    if isinstance(value, np.ndarray):
        return value.tolist()
    if isinstance(value, dict):
        return {key: _literal(part) for key, part in value.items()}
    if isinstance(value, tuple):
        return tuple(map(_literal, value))
    value = plain(value)
    if value is None or type(value) in (bool, int, str):
        return value
    if type(value) is float and math.isfinite(value):
        return value
    raise InputError(f"the value {value!r} cannot be exported: use numbers or text")


def _number(value: float) -> float | int:
    return int(value) if value == int(value) and abs(value) < 2**53 else float(value)


def _sql(policy: Controller, root: Node) -> str:
    states, actions = policy.problem.states, policy.problem.actions
    columns = [*states.names, "step"]
    if "step" in states.names and _uses(root, states.width):
        raise InputError("the policy depends on its step, and a variable has that name: rename it")

    def tests(split: Split) -> tuple[str, str]:
        """Both sides are tested, so that a NULL gives NULL and not the last action."""
        column = _quoted(columns[split.variable], '"')
        if not split.among:
            threshold = _number(split.threshold)
            return f"{column} < {threshold!r}", f"{column} >= {threshold!r}"
        labels = _labels(states, split)
        listed = ", ".join(_sql_value(label) for label in labels if label is not None)
        sides = [f"{column} IN ({listed})", f"{column} NOT IN ({listed})"]
        if not listed:
            return f"{column} IS NULL", f"{column} IS NOT NULL"
        if None in states.variables[split.variable].values:
            sides[None not in labels] += f" OR {column} IS NULL"
        return sides[0], sides[1]

    def case(node: Node, part: int, indent: str) -> str:
        if isinstance(node, Leaf):
            given = node.action and actions.columns(np.array([node.action]))[part][0]
            return _sql_value(given)
        inner = indent + "  "
        whens = (
            f"{inner}WHEN {test} THEN {case(side, part, inner)}\n"
            for test, side in zip(tests(node), (node.yes, node.no), strict=True)
        )
        return f"CASE\n{''.join(whens)}{indent}END"

    names = policy_views.distinct_names(states.names, actions.names)[states.width :]
    parts = (case(root, part, "") + " AS " + _quoted(n, '"') for part, n in enumerate(names))
    return ",\n".join(parts) + "\n"


def _sql_value(value: Any) -> str:
    value = _literal(value)
    if isinstance(value, tuple):
        raise InputError(f"SQL has no value like {value!r}: export to .py")
    if isinstance(value, str):
        return _quoted(value, "'")
    return "NULL" if value is None else str(value).upper() if type(value) is bool else repr(value)


def _quoted(text: str, quote: str) -> str:
    # MySQL reads a backslash as an escape and other databases do not, so no spelling is safe.
    if "\\" in text or not text.isprintable():
        raise InputError(f"{text!r} cannot be written safely in SQL: rename it, or export to .py")
    return quote + text.replace(quote, quote * 2) + quote
