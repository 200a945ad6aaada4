"""A policy on measurements: its actions' scores are interpolated between the planned points."""

import math
import random
from itertools import product
from typing import Any

import numpy as np

from bayes_ucbvi.advisor.measured.ranking import Ranking
from bayes_ucbvi.advisor.measured.rules import MeasuredRules
from bayes_ucbvi.advisor.policy import Policy
from bayes_ucbvi.advisor.rows import Flags
from bayes_ucbvi.advisor.rules import Rules
from bayes_ucbvi.advisor.variables import Variable
from bayes_ucbvi.files.archive import Record

_SQUARES = 60  # along a measured axis of a map
_ROWS = 1000  # of a table, roughly
_FAR = 2  # reaches from every point, past which the baseline knows better
_SLIPS = 0.05
_HELD = 4  # steps that a random action lasts, since a measurement may take a few to move


class MeasuredPolicy(Policy):
    """The baseline answers where the plan has no preference, and far from all its points."""

    _rules: MeasuredRules
    _rules_type = MeasuredRules

    def __init__(
        self,
        rules: Rules,
        horizon: int,
        ranking: Ranking | None = None,
        ties: int | None = None,
        slips: bool = False,
    ) -> None:
        """An exploring policy seeds its `ties`. With `slips`, a few of its actions are random."""
        assert isinstance(rules, MeasuredRules)
        self.horizon, self._rules, self._ties = horizon, rules, ties
        self._ranking, self._slips = ranking, slips

    def choose(self, step: int, state: Any, mask: Flags | None = None, less: Any = 0) -> Any:
        rules, ranking, states = self._rules, self._ranking, np.array([state])
        defers = self._ties is None and rules.baseline is not None
        if self._ties is None and (ranking is None or (defers and ranking.is_far(states, _FAR)[0])):
            return rules.fallback(state, mask)
        limited = mask is not None or rules.allowed is not None or rules.masks
        options = np.flatnonzero(rules.permitted(state, mask)) if limited else self._every
        slipping = self._slips and random.Random(f"{self._ties} {step}").random() < _SLIPS
        if ranking is not None and not slipping:
            scores = ranking(self.horizon - step, states)[0, options]
            options = options[scores == scores.max()]
        if defers and rules.actions.place(usual := rules.fallback(state, mask)) in options:
            return usual
        if self._ties is None or len(options) == 1:
            return rules.actions.rows[options[0]]
        # With no plan, each episode draws anew, for no two have the same states.
        spell = step // _HELD if self.horizon > 10 * _HELD else step
        key = f"{self._ties} spell {spell}" if spell else f"{self._ties} {state}"
        return rules.actions.rows[random.Random(key).choice(options)]

    @property
    def _every(self) -> Any:
        return np.arange(self._rules.actions.size)

    def to_record(self) -> Record:
        ranking, arrays = (None, {}) if self._ranking is None else self._ranking.to_record()
        facts = {"horizon": self.horizon, "ties": self._ties, "slips": self._slips}
        return facts | {"ranking": ranking}, arrays

    @classmethod
    def _restored(
        cls, rules: Rules, horizon: int, ties: int | None, metadata: Any, arrays: Any
    ) -> Policy:
        if (ranking := metadata["ranking"]) is not None:
            ranking = Ranking.from_record(rules.states, rules.actions, ranking, arrays)
        return cls(rules, horizon, ranking, ties, bool(metadata["slips"]))

    def _listed(self) -> list[Any]:
        states = self._rules.states
        measured = sum(variable.real is not None for variable in states.variables)
        count = int(np.clip((_ROWS / states.size) ** (1 / measured), 2, 11))
        if self._ranking is not None and states.size * count**measured > 100 * _ROWS:
            return sorted(map(tuple, self._ranking.seen[:_ROWS].tolist()))
        every = product(*(self._along(variable, count) for variable in states.variables))
        return [
            states.code_of_parts(parts) for parts, _ in zip(every, range(100 * _ROWS), strict=False)
        ]

    def _along(self, variable: Variable, count: int = _SQUARES) -> tuple[Any, ...]:
        """Round numbers, over a little more than what was seen."""
        if (real := variable.real) is None:
            return variable.values
        low, high = real.low, real.high
        if len(seen := self._seen(variable)) and np.ptp(seen):
            margin = 0.15 * np.ptp(seen) * (count == _SQUARES)
            low, high = max(low, seen.min() - margin), min(high, seen.max() + margin)
        if not math.isfinite(high - low) or high <= low:
            return (float(seen[0]),) if len(seen) else variable.values
        digits = 1 - math.floor(math.log10((high - low) / count))
        values = np.linspace(low, high, count).round(digits).clip(real.low, real.high)
        return tuple((values + 0).tolist())

    def _middle(self, variable: Variable) -> Any:
        if variable.real is None:
            return super()._middle(variable)
        along, seen = np.array(self._along(variable)), self._seen(variable)
        return along[np.abs(along - np.median(seen if len(seen) else along)).argmin()].item()

    def _seen(self, variable: Variable) -> Any:
        place = self._rules.states.variables.index(variable)
        return np.empty(0) if self._ranking is None else self._ranking.seen[:, place]

    def _without_data(self, states: list[Any]) -> Flags:
        if self._ranking is None:
            return np.ones(len(states), np.bool_)
        return self._ranking.has_no_data(np.array(states))


Policy._kinds[True] = MeasuredPolicy
