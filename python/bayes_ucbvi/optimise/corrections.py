"""Affine corrections to a baseline, as parameters that the rule tuner can search."""

from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from bayes_ucbvi.base.forks import cached_property
from bayes_ucbvi.core.adjusted_rule import AdjustedRule
from bayes_ucbvi.core.arrays import Floats
from bayes_ucbvi.core.problem import MAX_PARAMETERS, Problem
from bayes_ucbvi.core.space import Space
from bayes_ucbvi.core.transitions import Transitions
from bayes_ucbvi.core.variables import Real

_PROBES = 200  # steps on which the rule's sensitivity is measured


def correction_scales(problem: Problem, data: Transitions) -> Floats | None:
    """Return `(2, variables)`: the mean and spread of each state variable and part of the action.

    A spread is 0 where a correction would do nothing: for a label, or an input that the rule
    ignores. With nothing to correct, it returns None.
    """
    assert problem.baseline is not None
    states = data.state[:: max(len(data) // _PROBES, 1)]
    usual = problem.baseline.act(0, states)
    if np.isnan(usual).all():
        return None
    variables = *problem.states.variables, *problem.actions.variables
    mean = np.r_[states.mean(0), np.nanmean(usual, 0)]
    spread = np.r_[states.std(0), np.nanstd(usual, 0)]
    spread *= [v.numeric and (v.real is not None or len(v.values) > 2) for v in variables]
    effect = np.where(spread > 0, np.inf, 0)  # the action's parts come first
    for place in np.flatnonzero(spread[: problem.states.width]):
        moved = problem.states.clip(states + spread[place] * (np.arange(states.shape[1]) == place))
        effect[place] = np.mean(np.abs(problem.baseline.act(0, moved) - usual) > 0)
    spread[(effect == 0) | ((-effect).argsort().argsort() >= MAX_PARAMETERS // 2)] = 0
    return np.array([mean, spread]) if spread.any() else None


@dataclass(frozen=True, eq=False)
class CorrectedProblem(Problem):
    """Each corrected variable has two parameters from -1 to 1: its shift, in spreads, and the
    base-2 logarithm of its gain about its mean.
    """

    scales: Floats = field(kw_only=True)

    @classmethod
    def around(cls, problem: Problem, scales: Floats) -> "CorrectedProblem":
        names = (str(place) for place in range(2 * np.count_nonzero(scales[1])))
        given: dict[str, Any] = {part.name: getattr(problem, part.name) for part in fields(Problem)}
        given["tune"] = Space.of(dict.fromkeys(names, Real(-1, 1)), "parameter")
        return cls(**given, scales=scales)

    @cached_property
    def defaults(self) -> Floats:
        return np.zeros(2 * np.count_nonzero(self.scales[1]))

    def rule(self, parameters: Floats) -> AdjustedRule:
        assert self.baseline is not None
        (mean, spread), corrections = self.scales, np.zeros_like(self.scales)
        corrections[:, spread > 0] = parameters.reshape(2, -1)
        slope = 2 ** corrections[1]
        affine = np.array([slope, mean * (1 - slope) + corrections[0] * spread])
        return AdjustedRule.of(self.baseline, affine, tuple(parameters.tolist()))
