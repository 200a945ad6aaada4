"""A rough source of knowledge: an exact model's outcomes, or rows from a simulator or a log."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayes_ucbvi.advisor.rows import CellIndex, Distinct, Floats, Rows
from bayes_ucbvi.advisor.structure.columns import Variables
from bayes_ucbvi.advisor.structure.model import Model, Outcomes
from bayes_ucbvi.advisor.trust import mixture_shares
from bayes_ucbvi.advisor.variables import Codes
from bayes_ucbvi.base.forks import cached_property

_BENEFIT_OF_DOUBT = 8.0  # rows that a source is credited with before it has predicted any
_UNFORESEEN = 0.01  # the chance left for outcomes that a source does not list
_REWARD_SLACK = 0.1  # of the rewards' variance, so that an exact fit does not crush a near one


class Rough:
    """With `exact`, the rows' weights are chances. Otherwise they are visits, and a model of the
    rows speaks for the cells that they miss.
    """

    def __init__(self, name: str, variables: Variables, rows: Rows, exact: bool) -> None:
        self.name, self.rows, self.exact, self._variables = name, rows, exact, variables
        self._data = data = Distinct.of(rows)
        self._cells = CellIndex(data.firsts.state, data.firsts.action, variables.actions.size)
        # Each has a last entry for the cells with no rows.
        self._visits = np.append(data.by_cell(), 0)
        self._paid = np.append(data.by_cell(data.rows.reward), 0)
        self._sizes = np.append(np.bincount(data.cell), 0)

    @cached_property
    def _model(self) -> Model | None:
        return None if self.exact else Model(self._variables, self.rows)

    @cached_property
    def starts(self) -> Codes:
        return np.unique(self.rows.state[self.rows.step == 0])

    def predict(self, state: Codes, action: Codes, most: int) -> tuple[Outcomes, Floats]:
        """The outcomes of these cells, and for each a confidence from 0 to 1."""
        place, rows = self._cells.find(state, action), self._data.rows
        visits, paid, sizes = self._visits[place], self._paid[place], self._sizes[place]
        lent = np.zeros(len(state))
        if self._model is not None:
            wanted = frozenset(self._variables.next)
            model, trust = self._model, self._model.trust_in(state, action)
            predicted, lent = model.predict(state, action, most, wanted)[0], trust.weight
            sizes = np.where(lent > 20 * visits, 0, sizes)  # they would add next to nothing
            visits, paid = visits * (sizes > 0), paid * (sizes > 0)
            paid = paid + lent * (predicted.reward + trust.shift)
        total = np.maximum(visits + lent, 1e-300)
        cell = np.repeat(np.arange(len(state), dtype=np.int32), sizes)
        firsts = (self._sizes.cumsum() - self._sizes)[place]
        row = np.arange(len(cell)) + (firsts - sizes.cumsum() + sizes)[cell]
        columns: list[Any] = [cell, rows.next_state[row], rows.terminated[row], rows.weight[row]]
        if self._model is None:
            confidence = (visits > 0).astype(float)
        else:
            more: tuple[Any, ...] = *predicted[:3], predicted.chance * lent[predicted.cell]
            columns = [np.concatenate(pair) for pair in zip(columns, more, strict=True)]
            order = columns[0].argsort(kind="stable")
            columns, confidence = [column[order] for column in columns], total / (total + 2)
        cell, after, ended, weight = columns
        return Outcomes(cell, after, ended, weight / total[cell], paid / total), confidence

    def judge(self, data: Distinct) -> tuple[Floats, Floats]:
        """The chance that it gives each outcome, and the error of its mean reward for the cell."""
        cells, rows = data.firsts, data.rows
        outcomes = self.predict(cells.state, cells.action, 256)[0]
        states, code = np.unique(
            np.append(outcomes.next_state, rows.next_state), return_inverse=True
        )
        cell: Codes = np.concatenate([outcomes.cell, data.cell])
        keys, key = np.unique(cell * len(states) + code, return_inverse=True)
        listed = len(outcomes.cell)
        chance = np.bincount(key[:listed], outcomes.chance, len(keys)).astype(float)[key[listed:]]
        return chance, (data.by_cell(rows.reward) / data.by_cell() - outcomes.reward)[data.cell]


def shares(model: Model | None, sources: Sequence[Rough]) -> Floats:
    """Each source's share in the mix that best predicts the real rows. The model has the rest."""
    prior: Floats = np.array([*[_BENEFIT_OF_DOUBT / max(len(sources), 1)] * len(sources), 1.0])
    if model is None or not sources:
        return prior[:-1] / _BENEFIT_OF_DOUBT
    data, variables = model.data, model.variables
    cells, visits = data.firsts, data.by_cell()
    own = model.predict(cells.state, cells.action, 16, frozenset())[0].reward
    error = data.by_cell(data.rows.reward) / visits - own + model.rewards_optimism
    judged = [*(source.judge(data) for source in sources), (model.held_out, error[data.cell])]
    slack = _REWARD_SLACK * np.var(data.rows.reward) + 1e-200
    least = _UNFORESEEN / min(variables.states.size, 10_000)
    scores = []
    for chance, missed in judged:
        variance = np.mean(missed**2) + slack
        scores.append(np.log(chance + least) - 0.5 * (np.log(variance) + missed**2 / variance))
    return mixture_shares(np.transpose(scores), prior)[:-1]
