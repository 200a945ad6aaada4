"""How much data stands behind the prediction for a cell.

A leaf of many rows is not yet knowledge of each of its cells: none of the rows may have taken this
action. So cells are grouped in several ways, and a cell's support is that of its thinnest group.
"""

from collections.abc import Iterable, Iterator
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from bayes_ucbvi.advisor.rows import Flags, Floats
from bayes_ucbvi.advisor.structure.columns import Column, Frame
from bayes_ucbvi.advisor.structure.dynamics import Rule
from bayes_ucbvi.advisor.structure.model import Model
from bayes_ucbvi.advisor.structure.terms import values
from bayes_ucbvi.advisor.variables import Codes, Digits


class Worth(NamedTuple):
    """A group with `n` visits supports its cells with the weight `empty + each * n`."""

    empty: float
    each: float


_LEAF = Worth(1, 1)
_ACTION_IN_LEAF = Worth(2, 4)
_ACTION = Worth(0.1, 3)
_VALUE = Worth(3, 6)
_VALUE_AND_ACTION = Worth(8, 20)
# Where rewards are rare events, nothing near them foretells them.
_PLACE = Worth(0.02, 30)
_UNTRIED = Worth(0.3, 30)
_MOSTLY = 0.8
_MOST_PAIRS = 15


class Grouping(NamedTuple):
    group: Digits  # of each cell. Group 0 holds those of which this grouping says nothing
    worth: Worth

    def support(self, visits: Floats) -> Floats:
        weights = self.worth.empty + self.worth.each * np.bincount(self.group, visits)
        weights[0] = np.inf
        return weights.take(self.group)


def groupings(model: Model, cells: Frame, action: Codes, best: float | None) -> list[Grouping]:
    """`cells` has a typical outcome of each. `best` is the greatest reward there could be."""
    variables = model.variables
    needed = [now for after, now in variables.now.items() if after in model.needed]
    found = [_by([action], _ACTION if variables.actions.size <= 16 else _VALUE)]
    found += [_by([cells[part]], _ACTION) for part in variables.action]
    for column in variables.state:
        found.append(_by([cells[column.coarse]], _VALUE))
        if column in needed:
            found += [
                _by([cells[column.coarse], cells[part]], _VALUE_AND_ACTION)
                for part in variables.action
            ]
    for rule in model.dynamics.rules:
        if rule.target in model.needed:
            leaf = rule.leaves(cells)
            found.append(_by([leaf], _LEAF))
            found += [_by([leaf, cells[part]], _ACTION_IN_LEAF) for part in variables.action]
    return found + list(_searches(model, cells, action, best))


def _searches(model: Model, cells: Frame, action: Codes, best: float | None) -> Iterator[Grouping]:
    """Where most states pay alike, try the places that could hold a reward."""
    rows, state = model.sample.rows, model.variables.state
    paid = model.rewards.chosen_part(model.frame)
    usual = np.zeros(len(paid))
    for taken in np.unique(rows.action):
        usual[rows.action == taken] = np.median(paid[rows.action == taken])
    unusual = np.abs(paid - usual) > 1e-6 * np.ptp(paid)
    if unusual.mean() > 1 - _MOSTLY:
        return
    gains = (unusual & (paid > usual)).any()
    seen = rows.reward.max()
    if not gains or (best is not None and best - seen > np.ptp(rows.reward)):
        yield _by([cells[column] for column in state], _UNTRIED)
    if not unusual.any():
        yield _by([np.arange(len(cells))], _UNTRIED)
        for pair in list(combinations(state, 2))[:_MOST_PAIRS]:
            yield _by([action, *(cells[column] for column in pair)], _PLACE)
    for term in model.rewards.terms:
        named = _state_variables(model, (factor.column for factor in term))
        if named and all(factor.kind == "test" or factor.column.size == 2 for factor in term):
            acts = any(factor.column in model.variables.action for factor in term)
            where = np.isin(action, rows.action[values(term, model.frame) != 0]) if acts else None
            yield _by([*(cells[column] for column in named), *[action] * acts], _PLACE, where)
    for rule in model.dynamics.rules:
        if rule.target in model.needed:
            yield from _like_exceptions(model, rule, cells, action)


def _like_exceptions(model: Model, rule: Rule, cells: Frame, action: Codes) -> Iterator[Grouping]:
    """A rule that holds only in one place, as a door's or a key's does, may have others."""
    leaf, taken = rule.leaves(model.frame), model.sample.rows.action
    places: dict[tuple[Column, ...], set[int]] = {}
    for node, tests in rule.paths():
        named = _state_variables(model, tests)
        if len(named) > 1 and rule.is_certain(node) and (leaf == node).mean() < 0.05:
            places.setdefault(named, set()).update(taken[leaf == node].tolist())
    for named, actions in places.items():
        where = np.isin(action, list(actions))
        yield _by([action, *(cells[column] for column in named)], _PLACE, where)


def _state_variables(model: Model, columns: Iterable[Column]) -> tuple[Column, ...]:
    now = model.variables.now
    read = {now.get(variable, variable) for column in columns for variable in column.variables}
    return tuple(column for column in model.variables.state if column in read)


def _by(digits: list[Any], worth: Worth, where: Flags | None = None) -> Grouping:
    group = np.zeros(len(digits[0]), np.int64)
    for column in digits:
        group = group * (int(column.max()) + 1) + column
        if group.max() > 4 * len(group):
            group = np.unique(group, return_inverse=True)[1]
    group += 1
    return Grouping((group if where is None else group * where).astype(np.int32), worth)
