"""Fresh episodes of a fixed candidate and of the baseline, in pairs on one seed.

They need no model, so wrongly learned structure cannot sway them.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np

from bayes_ucbvi.advisor.policy import Policy
from bayes_ucbvi.advisor.rules import Rules
from bayes_ucbvi.base import checks
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.files.archive import Record, nest, under

CANDIDATE, BASELINE = 0, 1

_FIRST_EPISODE = 20
_OUTGROWN = 3  # times the episodes that a candidate was chosen on
_PROMISING = 0.6  # a mean gain, in deviations, at which an outgrown trial is still finished
_ERROR = 0.05  # at which a trial has had its answer, and takes no more episodes
_PRECISION = 0.5  # of the mixture's prior on the gain, in deviations


@dataclass(eq=False)
class Trial:
    policy: Policy
    began: int  # episodes before it
    returns: tuple[dict[int, float], ...] = field(default_factory=lambda: ({}, {}))  # by pair

    @property
    def gains(self) -> list[float]:
        new, old = self.returns
        return [new[pair] - old[pair] for pair in sorted(new.keys() & old.keys())]

    def add(self, candidate: Any, baseline: Any) -> None:
        new, old = checks.floats("candidate", candidate), checks.floats("baseline", baseline)
        if new.ndim > 1 or new.shape != old.shape or not (np.abs([new, old]) < 1e100).all():
            raise InputError("a trial needs as many finite returns of each policy")
        first = max((*self.returns[CANDIDATE], *self.returns[BASELINE], -1)) + 1
        for side, totals in zip(self.returns, (new, old), strict=True):
            side.update(enumerate(totals.ravel().tolist(), first))

    def wanted(self) -> Iterator[tuple[int, int]]:
        """The episodes still to play, each as a pair and a side."""
        for pair in count():
            yield from ((pair, side) for side, done in enumerate(self.returns) if pair not in done)

    def interval(self, error: float, stake: float) -> tuple[float, float]:
        """Holds at every count of pairs at once: Lai's mixture of t-tests, for normal gains.

        It is widened for a rare step that no pair has shown, which may lose or win the `stake`.
        One whose chance is `-log(error) / pairs` stays unseen with a chance of `error`.
        """
        pairs = len(gains := self.gains)
        weight = pairs + _PRECISION
        bound = weight * (1 - (error**2 * _PRECISION / weight) ** (1 / max(pairs, 1)))
        if pairs < 2 or bound >= pairs:
            return -math.inf, math.inf
        mean, reach = float(np.mean(gains)), np.std(gains) * math.sqrt(bound / (pairs - bound))
        reach = math.hypot(reach, -math.log(error) * stake / pairs)
        return mean - reach, mean + reach


@dataclass(eq=False)
class Trials:
    """One candidate after another. They share the chance of error, so any may be picked."""

    past: list[Trial] = field(default_factory=list)

    def intervals(self, error: float, stake: float) -> list[tuple[float, float]]:
        return [
            trial.interval(error / (number * (number + 1)), stake)
            for number, trial in enumerate(self.past, 1)
        ]

    def is_open(self, stake: float, margin: float) -> bool:
        if not self.past:
            return False
        low, high = self.intervals(_ERROR, stake)[-1]
        return low <= 0 and high > margin

    def wants_candidate(self, episodes: int, stake: float, margin: float) -> bool:
        if not self.past:
            return episodes >= _FIRST_EPISODE
        if episodes < _OUTGROWN * self.past[-1].began:
            return False
        gains = self.past[-1].gains or [0]
        return not (self.is_open(stake, margin) and np.mean(gains) > _PROMISING * np.std(gains))

    def to_record(self) -> Record:
        entries = []
        arrays: dict[str, Any] = {}
        for place, trial in enumerate(self.past):
            policy, held = trial.policy.to_record()
            returns = [sorted(side.items()) for side in trial.returns]
            entries.append({"policy": policy, "began": trial.began, "returns": returns})
            arrays |= nest(str(place), held)
        return {"past": entries}, arrays

    @classmethod
    def from_record(cls, rules: Rules, metadata: Any, arrays: Any) -> "Trials":
        def side(pairs: Any) -> dict[int, float]:
            return {
                checks.integer("a pair", pair, 0, 2**53): checks.number("a return", total)
                for pair, total in pairs
            }

        return cls(
            [
                Trial(
                    Policy.from_record(rules, entry["policy"], under(str(place), arrays)),
                    checks.integer("a trial's start", entry["began"], 0, 2**53),
                    (side(entry["returns"][CANDIDATE]), side(entry["returns"][BASELINE])),
                )
                for place, entry in enumerate(metadata["past"])
            ]
        )
