"""Planning within limits, by Lagrange multipliers (Altman, Constrained MDPs, 1999).

A multiplier is a price on each unit of a limited quantity. It is positive for an upper limit, and
negative for a lower one.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from bayes_ucbvi.core.arrays import Floats
from bayes_ucbvi.core.policy import Policy
from bayes_ucbvi.core.problem import Limits, Problem
from bayes_ucbvi.core.transitions import Transitions

DRAWS = 16  # of a solvable model's posterior, to measure its uncertainty

Multipliers = Mapping[str, float]
Measure = Callable[[Policy], tuple[float, Mapping[str, Any]]]
"""Gives a policy's value, and each limited quantity's mean or an interval for it."""


def excess(limits: Limits, means: Mapping[str, Any]) -> dict[str, float]:
    """Return how far each mean, or its interval, is above its limits, or below them if negative."""
    found = {}
    for name, (low, high) in limits.items():
        above, below = np.max(means[name]) - high, np.min(means[name]) - low
        found[name] = float(above if above > 0 else min(below, 0))
    return found


def violation(limits: Limits, means: Mapping[str, Any]) -> float:
    """Return the sum of the excesses, each over the size of its limit. It is 0 within them all."""
    sizes = {n: max(abs(e) for e in ends if math.isfinite(e)) or 1 for n, ends in limits.items()}
    return sum(abs(over) / sizes[name] for name, over in excess(limits, means).items())


def is_solved(problem: Problem, model: Any) -> bool:
    """Return whether the model gives a policy's exact value, as equations on listed states do."""
    return hasattr(model, "is_exact") and model.is_exact(Policy(problem))


def solved(model: Any, policy: Policy, margin: float) -> Floats:
    """Return the value, and each limited mean moved `margin` deviations to its nearer bound."""
    values, limits = model.evaluate(policy, DRAWS if policy.problem.limits and margin else 0)
    scores = [values.mean()]
    for name, (low, high) in policy.problem.limits.items():
        mean, error = limits[name].mean(), margin * limits[name].std()
        scores.append(mean + error if high - mean < mean - low else mean - error)
    return np.array(scores)


def meet_limits(
    limits: Limits,
    plan: Callable[[Multipliers], Policy],
    measure: Measure,
    prices: Multipliers,
    plans: int = 8,
) -> Policy:
    """Return the best policy within the limits, or the nearest to them, of so many `plans`.

    Each multiplier starts at 0. If its limit is broken it jumps to its typical price, grows
    fourfold until the limit holds, and is then bisected on a logarithmic scale.
    """
    multipliers = dict.fromkeys(limits, 0.0)
    brackets = {name: [0.0, math.inf] for name in limits}  # too small, and large enough
    tried: list[tuple[float, float, int, Policy]] = []
    for _ in range(plans * len(limits)):
        policy = plan(multipliers)
        value, means = measure(policy)
        tried.append((violation(limits, means), -value, len(tried), policy))
        for name, over in excess(limits, means).items():
            if not (price := multipliers[name]):
                multipliers[name] = math.copysign(prices[name], over) if over else 0.0
                continue
            brackets[name][over * price <= 0] = abs(price)
            low, high = brackets[name]
            size = 4 * low if math.isinf(high) else math.sqrt(low * high) or high / 4
            multipliers[name] = math.copysign(size, price)
        if not any(multipliers.values()):
            break
    return min(tried)[-1]


def typical_prices(problem: Problem, data: Transitions) -> dict[str, float]:
    """Return the multipliers at which each quantity would vary as much as the reward does."""
    reward = float(data.reward.std()) if len(data) else 0
    return {name: (reward or 1) / (_spread(data, name) or 1) for name in problem.limits}


def dual_ascent(problem: Problem, data: Transitions, batch: int) -> dict[str, float]:
    """Return multipliers to explore with: projected subgradient steps on each `batch` of steps."""
    multipliers = {}
    for name, price in typical_prices(problem, data).items():
        (low, high), upper, lower = problem.limits[name], 0.0, 0.0
        column = data.info[name][~np.isnan(data.info[name])] if name in data.info else np.empty(0)
        rate = price / (_spread(data, name) or 1)
        for number, first in enumerate(range(0, len(column) - batch + 1, batch), 1):
            mean = column[first : first + batch].mean()
            upper = max(upper + rate * (mean - high) / math.sqrt(number), 0)
            lower = max(lower + rate * (low - mean) / math.sqrt(number), 0)
        multipliers[name] = upper - lower
    return multipliers


def _spread(data: Transitions, name: str) -> float:
    column = data.info.get(name, np.empty(0))
    return float(np.nanstd(column)) if (~np.isnan(column)).any() else 0.0
