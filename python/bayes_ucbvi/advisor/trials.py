"""Paired comparisons: a fixed candidate and the baseline play the same fresh seeds.

They use no model, so a wrong one cannot sway them.
"""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bayes_ucbvi.base import checks
from bayes_ucbvi.core.arrays import Floats
from bayes_ucbvi.core.policy import Policy
from bayes_ucbvi.core.problem import Problem
from bayes_ucbvi.files.archive import Record, nest, under

# The columns of an episode's score. The mean of each limited quantity follows them. An episode
# that failed has NaN as its value, and one whose steps were not seen has NaN as those changed.
VALUE, STEPS, CHANGED, LIMITS = range(4)

BY_HAND = 2**40  # the first number of a pair that the user played

_PRECISION = 0.5  # of the mixture's normal prior on the mean, in units of the noise's


@dataclass(eq=False)
class Trial:
    """One candidate, and its scores by the number of their pair.

    Attributes:
        arm: How the candidate was made. See `selection`.
        began: The episodes that had been played when it was.
        confirmatory: Whether it counts towards a verdict, which was settled before it was played.
    """

    policy: Policy
    arm: str
    began: int
    confirmatory: bool
    scores: dict[int, Floats] = field(default_factory=dict)


@dataclass(eq=False)
class Trials:
    """Every candidate so far, and the baseline's scores, which they share."""

    past: list[Trial] = field(default_factory=list)
    baseline: dict[int, Floats] = field(default_factory=dict)

    @property
    def confirmatory(self) -> list[Trial]:
        return [trial for trial in self.past if trial.confirmatory]

    def pairs(self, trial: Trial, first: int = 0) -> Floats:
        """Return `(pairs, 2, columns)`: the candidate's and the baseline's scores, from `first`."""
        numbers = sorted(n for n in trial.scores.keys() & self.baseline.keys() if n >= first)
        found = np.array([(trial.scores[n], self.baseline[n]) for n in numbers])
        return found.reshape(len(numbers), 2, LIMITS + len(trial.policy.problem.limits))

    def error(self, trial: Trial, error: float) -> float:
        """Return a confirmatory trial's share of the chance of error. The shares sum to 1."""
        number = self.confirmatory.index(trial) + 1
        return error / (number * (number + 1))

    def to_record(self) -> Record:
        entries, arrays = [], _score_arrays("baseline", self.baseline)
        for place, trial in enumerate(self.past):
            policy, held = trial.policy.to_record()
            facts = {"arm": trial.arm, "began": trial.began, "confirmatory": trial.confirmatory}
            entries.append(facts | {"policy": policy})
            arrays |= nest(f"{place}.policy", held) | _score_arrays(str(place), trial.scores)
        return {"past": entries}, arrays

    @classmethod
    def from_record(cls, problem: Problem, metadata: Any, arrays: Any) -> "Trials":
        def scores(name: str) -> dict[int, Floats]:
            numbers = checks.whole_numbers("a pair", arrays[f"{name}.pairs"]).tolist()
            rows = arrays[f"{name}.scores"].reshape(len(numbers), LIMITS + len(problem.limits))
            return dict(zip(numbers, rows.astype(np.float64), strict=True))

        past = [
            Trial(
                Policy.from_record(problem, entry["policy"], under(f"{place}.policy", arrays)),
                str(entry["arm"]),
                checks.integer("a trial's start", entry["began"], 0, 2**53),
                bool(entry["confirmatory"]),
                scores(str(place)),
            )
            for place, entry in enumerate(metadata["past"])
        ]
        return cls(past, scores("baseline"))


def gains(pairs: Floats) -> Floats:
    """Return the candidate's value minus the baseline's, in the pairs where neither failed."""
    found = pairs[:, 0, VALUE] - pairs[:, 1, VALUE]
    return np.asarray(found[~np.isnan(found)])


def confidence_sequence(values: Floats, error: float) -> tuple[float, float]:
    """Return an interval for the mean that holds at every count of values at once.

    It is Lai's (1976) mixture of t-tests, which is exact for normal values of unknown variance.
    """
    count = len(values)
    weight = count + _PRECISION
    bound = weight * (1 - (error**2 * _PRECISION / weight) ** (1 / max(count, 1)))
    if count < 2 or bound >= count:
        return -math.inf, math.inf
    mean, reach = float(np.mean(values)), float(np.std(values)) * math.sqrt(bound / (count - bound))
    return mean - reach, mean + reach


def gain_interval(values: Floats, error: float, stakes: tuple[float, float]) -> tuple[float, float]:
    """Return the confidence sequence, widened for a rare step that no pair has shown.

    That step may lose `stakes[0]` or win `stakes[1]`. One whose chance in a pair is
    `-log(error) / pairs` stays unseen with a chance of `error`.
    """
    low, high = confidence_sequence(values, error)
    if math.isinf(low):
        return low, high
    mean, chance = (low + high) / 2, -math.log(error) / len(values)
    below, above = (math.hypot(high - mean, chance * stake) for stake in stakes)
    return mean - below, mean + above


def _score_arrays(name: str, scores: dict[int, Floats]) -> dict[str, Any]:
    columns = np.array(list(scores), np.int64), np.array(list(scores.values()))
    return nest(name, dict(zip(("pairs", "scores"), columns, strict=True)))
