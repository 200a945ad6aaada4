"""How much data stands behind the prediction for a cell.

A leaf of many rows is not yet knowledge of each of its cells: none of the rows may have taken this
action. So cells are grouped in several ways, and a cell's support is that of its thinnest group.
"""

from typing import Any, NamedTuple

import numpy as np

from bayes_ucbvi.advisor.rows import Flags, Floats
from bayes_ucbvi.advisor.structure.columns import Frame
from bayes_ucbvi.advisor.structure.model import Model
from bayes_ucbvi.advisor.variables import Codes, Digits


class Worth(NamedTuple):
    """A group with `n` visits supports its cells with the weight `empty + each * n`."""

    empty: float
    each: float


_LEAVES = Worth(4, 4), Worth(8, 4)  # a leaf, and an action in it
_SEARCHED_LEAVES = Worth(1, 1), Worth(2, 1)  # where any may hide the way to a rare reward
_ACTION = Worth(0.1, 1)
_VALUE = Worth(3, 6)
_VALUE_AND_ACTION = Worth(8, 20)


class Grouping(NamedTuple):
    group: Digits  # of each cell. Group 0 holds those of which this grouping says nothing
    worth: Worth

    def support(self, visits: Floats) -> Floats:
        weights = self.worth.empty + self.worth.each * np.bincount(self.group, visits)
        weights[0] = np.inf
        return weights.take(self.group)


def groupings(model: Model, cells: Frame, action: Codes, searching: bool) -> list[Grouping]:
    """`cells` has a typical outcome of each."""
    variables = model.variables
    needed = [now for after, now in variables.now.items() if after in model.needed]
    found = [grouped([action], _ACTION if variables.actions.size <= 16 else _VALUE)]
    found += [grouped([cells[part]], _ACTION) for part in variables.action]
    for column in variables.state:
        found.append(grouped([cells[column.coarse]], _VALUE))
        if column in needed:
            found += [
                grouped([cells[column.coarse], cells[part]], _VALUE_AND_ACTION)
                for part in variables.action
            ]
    of_leaf, of_action = _SEARCHED_LEAVES if searching else _LEAVES
    for rule in model.dynamics.rules:
        if rule.target in model.needed:
            leaf = rule.leaves(cells)
            found.append(grouped([leaf], of_leaf))
            found += [grouped([leaf, cells[part]], of_action) for part in variables.action]
    return found


def grouped(digits: list[Any], worth: Worth, where: Flags | None = None) -> Grouping:
    group = np.zeros(len(digits[0]), np.int64)
    for column in digits:
        group = group * (int(column.max()) + 1) + column
        if group.max() > 4 * len(group):
            group = np.unique(group, return_inverse=True)[1]
    group += 1
    return Grouping((group if where is None else group * where).astype(np.int32), worth)
