"""Where to look when nearly every step pays alike, so that no slope leads to the reward.

Such rewards, and the doors before them, are exceptions: one action does something else in one
place. The cells that could hide another are given thin support, and the quantile does the rest.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from bayes_ucbvi.advisor.rows import Flags
from bayes_ucbvi.advisor.structure.columns import Column, Frame
from bayes_ucbvi.advisor.structure.dynamics import Rule
from bayes_ucbvi.advisor.structure.model import Model
from bayes_ucbvi.advisor.structure.terms import values
from bayes_ucbvi.advisor.support import Grouping, Worth, grouped
from bayes_ucbvi.advisor.variables import Codes

_LIKELY = Worth(0.1, 100)
_POSSIBLE = Worth(8, 200)
_UNLIKELY = Worth(50, 500)
_MOSTLY = 0.8
_RARELY = 0.05


def groupings(
    model: Model, cells: Frame, action: Codes, best: float | None
) -> tuple[list[Grouping], bool]:
    """`cells` has a typical outcome of each. `best` is the greatest reward there could be.

    Also whether the prize is still to be found.
    """
    rows = model.sample.rows
    paid = model.rewards.chosen_part(model.frame)
    usual = np.zeros(len(paid))
    for taken in np.unique(rows.action):
        usual[rows.action == taken] = np.median(paid[rows.action == taken])
    rounding = 1e-6 * np.ptp(paid)
    if np.mean(np.abs(paid - usual) > rounding) > 1 - _MOSTLY:
        return [], False
    found = _Search(model, cells, action)
    has_prize = paid.max() > usual.max() + rounding
    could_beat_it = best is not None and best - rows.reward.max() > np.ptp(rows.reward)
    blind = bool(could_beat_it or not has_prize)
    like = [*found.like_prizes(paid > usual + rounding), *found.like_exceptions()]
    return [*(found.anywhere() if blind else ()), *like], blind


class _Search:
    def __init__(self, model: Model, cells: Frame, action: Codes) -> None:
        self._model, self._cells, self._action = model, cells, action
        self._rows = rows = model.sample.rows
        self._starts = model.starts
        still = (rows.next_state == rows.state) & ~rows.terminated
        size = model.variables.actions.size
        tries, stills = (np.bincount(rows.action, w, size) for w in (None, still))
        self._idle = (stills >= _MOSTLY * tries)[action]  # its action seldom does anything

    def anywhere(self) -> Iterator[Grouping]:
        """Every state, and in it each action that has so far had no use."""
        state, ahead = self._model.variables.state, self._ahead(self._cells)
        first = ahead | ~ahead.any()
        yield self._by(state, _LIKELY, first, acts=False)
        yield self._by(state, _POSSIBLE, acts=False)
        yield self._by(state, _LIKELY, first & self._idle)
        yield self._by(state, _POSSIBLE, self._idle)
        yield self._by(state, _UNLIKELY)

    def like_prizes(self, paid_more: Flags) -> Iterator[Grouping]:
        model = self._model
        for term in model.rewards.terms:
            holds = values(term, model.frame) != 0
            columns = [factor.column for factor in term]
            tests = all(factor.kind == "test" or factor.column.size == 2 for factor in term)
            if tests and (holds & paid_more).any() and len(named := self._named(columns)) > 1:
                acts = any(column in model.variables.action for column in columns)
                yield self._by(named, _LIKELY, self._like(holds) if acts else None, acts)

    def like_exceptions(self) -> Iterator[Grouping]:
        """A rule that holds only in one place, as a door's or a key's does, may have others."""
        variables = self._model.variables
        stays = [self._cells[now] == self._cells[after] for after, now in variables.now.items()]
        blocked = np.all(stays, axis=0)
        for rule in self._model.dynamics.rules:
            if rule.target in self._model.needed:
                for named, holds in self._exceptions(rule).items():
                    like = self._like(holds)
                    yield self._by(named, _LIKELY, like & self._idle)
                    yield self._by(named, _POSSIBLE, like & blocked)
                    yield self._by(named, _UNLIKELY, np.isin(self._action, self._action[like]))

    def _exceptions(self, rule: Rule) -> dict[tuple[Column, ...], Flags]:
        """The rows of the rare leaves, by the variables that single them out."""
        leaf = rule.leaves(self._model.frame)
        found: dict[tuple[Column, ...], Flags] = {}
        for node, tests in rule.paths():
            named, holds = self._named(tests), leaf == node
            if len(named) > 1 and rule.is_certain(node) and holds.mean() < _RARELY:
                found[named] = holds | found.get(named, False)
        return found

    def _ahead(self, frame: Frame) -> Flags:
        """Where a variable that seldom moves has left the values that episodes start with."""
        seen, ahead = self._model.frame, np.zeros(len(frame), np.bool_)
        for after, now in self._model.variables.now.items():
            if 0 < np.mean(seen[now] != seen[after]) < _RARELY:
                reached = np.setdiff1d(seen[after][seen[now] != seen[after]], self._starts[now])
                ahead |= np.isin(frame[now], reached)
        return ahead

    def _like(self, holds: Flags) -> Flags:
        """The cells that share their action, and how far ahead they are, with these rows."""
        seen = 2 * self._rows.action + self._ahead(self._model.frame)
        return np.isin(2 * self._action + self._ahead(self._cells), seen[holds])

    def _named(self, columns: Iterable[Column]) -> tuple[Column, ...]:
        now = self._model.variables.now
        read = {now.get(variable, variable) for column in columns for variable in column.variables}
        return tuple(column for column in self._model.variables.state if column in read)

    def _by(
        self, named: Iterable[Column], worth: Worth, where: Flags | None = None, acts: bool = True
    ) -> Grouping:
        digits = [*(self._cells[column] for column in named), *[self._action] * acts]
        return grouped(digits, worth, where)
