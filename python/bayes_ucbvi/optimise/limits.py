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
from bayes_ucbvi.core.simulation import simulate
from bayes_ucbvi.core.transitions import Transitions

DRAWS = 16  # of a solvable model's posterior, to measure its uncertainty
MARGIN = 1.5  # the standard errors by which the advice keeps within a limit
_SIMULATED = 20_000  # steps, on which a policy is measured in a model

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


def sure_violation(limits: Limits, episodes: Floats) -> float:
    """Return the `violation` that noise cannot explain, from `(episodes, limits)` of means."""
    episodes, means = episodes[~np.isnan(episodes).any(1)], {}
    for (name, ends), column in zip(limits.items(), episodes.T, strict=True):
        mean, error = column.mean(), MARGIN * column.std(ddof=1) / math.sqrt(len(column))
        means[name] = np.clip(np.clip(mean, *ends), mean - error, mean + error)
    return violation(limits, means)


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


def simulated(model: Any, starts: Floats, steps: int, seed: int) -> Measure:
    """Return the measure that plays every policy on the same simulated episodes of `steps`."""
    count = math.ceil(_SIMULATED / steps)
    chosen = starts[np.random.default_rng(seed).integers(len(starts), size=count)]

    def measure(policy: Policy) -> tuple[float, dict[str, float]]:
        found = simulate(model, [policy], chosen, steps, seed)
        return float(found.value.mean()), {n: float(m.mean()) for n, m in found.limits.items()}

    return measure


def tightened(problem: Problem, data: Transitions, batch: int) -> Limits:
    """Return the limits, each moved inwards by the error with which the data pins its mean.

    That is the standard error by the means of each `batch` of steps. Their median absolute
    deviation stands for their spread, since a few exploring episodes stray far.
    """
    from scipy.stats import median_abs_deviation

    bounds = {}
    for name, (low, high) in problem.limits.items():
        means = _batch_means(data, name, batch)
        spread = median_abs_deviation(means, scale="normal") or means.std() if len(means) else 0
        inwards = min(MARGIN * spread / math.sqrt(len(means) or 1), (high - low) / 2)
        bounds[name] = low + inwards, high - inwards
    return bounds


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
        rate = price / (_spread(data, name) or 1)
        for number, mean in enumerate(_batch_means(data, name, batch), 1):
            upper = max(upper + rate * (mean - high) / math.sqrt(number), 0)
            lower = max(lower + rate * (low - mean) / math.sqrt(number), 0)
        multipliers[name] = upper - lower
    return multipliers


def _reported(data: Transitions, name: str) -> Floats:
    column = data.info.get(name, np.empty(0))
    return np.asarray(column[~np.isnan(column)])


def _batch_means(data: Transitions, name: str, batch: int) -> Floats:
    column = _reported(data, name)
    return np.asarray(column[: len(column) // batch * batch].reshape(-1, batch).mean(1))


def _spread(data: Transitions, name: str) -> float:
    return float(column.std()) if len(column := _reported(data, name)) else 0.0
