"""The learned model: dynamics, rewards, and the trust that both have earned."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from bayes_ucbvi.advisor import trust
from bayes_ucbvi.advisor.rows import CellIndex, Distinct, Flags, Floats, Rows
from bayes_ucbvi.advisor.structure.columns import Column, Frame, Variables
from bayes_ucbvi.advisor.structure.dynamics import Dynamics
from bayes_ucbvi.advisor.structure.rewards import Rewards
from bayes_ucbvi.advisor.variables import Codes, Digits

_REPEATS = 20  # of cells, all with the same result, before the task is taken to have no chance
_MOST_OUTCOMES = 12_000  # that the structure is learned from. The trust is judged on all


class Outcomes(NamedTuple):
    """What a source predicts for some cells. The outcomes are in the order of their cells."""

    cell: Digits
    next_state: Codes
    terminated: Flags
    chance: Floats
    reward: Floats  # the mean of each cell


class Model:
    """Fitted once, to these rows.

    Attributes:
        direct: The variables that the reward or the allowed actions depend on.
        needed: The next values on which the return depends.
        held_out: The chance of each of `data`'s outcomes, under a model that had not seen its cell.
        rewards_optimism: How much further each cell's mean reward would be missed by such a model.
    """

    def __init__(self, variables: Variables, rows: Rows, limiting: Iterable[int] = ()) -> None:
        """`limiting` has the places of the variables on which the allowed actions depend."""
        self.variables = variables
        self.data = data = Distinct.of(rows)
        self.starts = variables.frame(rows.take(rows.step == rows.step.min()))
        firsts = data.firsts
        self._cells = CellIndex(firsts.state, firsts.action, variables.actions.size)
        lot = _lots(firsts)
        kept_cells = lot * data.rows.size < _MOST_OUTCOMES
        kept_cells[lot.argmin()] = True
        sample = data.take(kept := kept_cells[data.cell])
        self.frame = frame = variables.frame(sample.rows)
        fold = (lot * 2**20 % 2 < 1)[data.cell[kept]]
        self.exact = data.rows.size == firsts.size <= rows.size - _REPEATS
        self.dynamics = Dynamics(variables, frame, sample.rows.weight, fold, self.exact)
        self.rewards = Rewards(variables, self.dynamics.derived, frame, sample)
        self.direct = self.rewards.parents | {variables.state[place] for place in limiting}
        self.needed = self.dynamics.needed_for(self.direct)
        self.sample = sample

        fitted, residual = self.judge(data.rows)
        chance = fitted.copy()
        chance[kept] = np.prod([rule.held_out for rule in self.dynamics.rules], axis=0)
        cell_mean = data.by_cell(residual) / data.by_cell()
        unseen_mean = cell_mean.copy()
        unseen_mean[kept_cells] = self.rewards.held_out
        self.held_out, self.rewards_optimism = chance, unseen_mean - cell_mean
        usual = self.dynamics.usual_chances(variables.frame(data.rows))
        self.trust = trust.Trust(
            trust.outcome_weights(data, fitted, chance, usual),
            *trust.reward_shifts(data, residual, unseen_mean, self.rewards.noise),
        )
        logs = np.log(fitted)
        mean = np.average(logs, weights=data.rows.weight)
        spread = np.sqrt(np.average((logs - mean) ** 2, weights=data.rows.weight))
        self._least_chance = 0.1 * np.exp(mean - 3 * spread)

    def judge(self, rows: Rows) -> tuple[Floats, Floats]:
        """The chance that the model gives each row, and its reward's residual."""
        frame = self.variables.frame(rows)
        return self.dynamics.chances(frame), rows.reward - self.rewards.of_outcomes(frame)

    def is_surprised_by(self, rows: Rows) -> bool:
        chance, residual = self.judge(rows)
        allowed = 4 * np.sqrt(self.rewards.noise) + 1e-6 * np.abs(rows.reward)
        return bool(((chance < self._least_chance) | (np.abs(residual) > allowed)).any())

    def trust_in(self, state: Codes, action: Codes, own: bool = True) -> trust.Trust:
        """Without `own`, each cell is taken as one with no data."""
        place = self._cells.find(state, action) if own else np.full(len(state), -1)
        return trust.Trust._make(column[place] for column in self.trust)

    def predict(
        self, state: Codes, action: Codes, most: int, wanted: frozenset[Column]
    ) -> tuple[Outcomes, Floats, Frame]:
        """The outcomes of some cells, the deviation of each mean reward, and a typical outcome."""
        variables, cells = self.variables, len(state)
        needed = self.needed if self.trust.weight[-1] > 2 else wanted | self.needed
        frame, chance = self.dynamics.outcomes(variables.cells(state, action), most, needed, wanted)
        reward, variance = self.rewards.of_cells(frame, chance, cells)
        after = variables.states.codes(frame[column] for column in variables.next)
        middles = chance.cumsum().searchsorted(np.arange(cells) + 0.5)
        outcomes = Outcomes(frame.cell, after, frame[variables.ended] != 0, chance, reward)
        return outcomes, np.sqrt(variance), frame.take(middles)


def _lots(cells: Rows) -> Floats:
    """A number in [0, 1) that is fixed for each cell, and unrelated to its variables."""
    bits = (cells.state * 4099 + cells.action + 1).astype(np.uint64)
    for multiplier in 0xBF58476D1CE4E5B9, 0x94D049BB133111EB:
        bits *= np.uint64(multiplier)
        bits ^= bits >> np.uint64(29)
    return np.asarray((bits >> np.uint64(11)) / 2**53)
