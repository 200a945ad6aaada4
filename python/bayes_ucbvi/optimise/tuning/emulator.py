"""The search for a rule's parameters inside a dynamics model."""

import math
from typing import Any, NamedTuple

import numpy as np

from bayes_ucbvi.core.arrays import Floats
from bayes_ucbvi.core.policy import Policy
from bayes_ucbvi.core.problem import Problem
from bayes_ucbvi.core.simulation import simulate
from bayes_ucbvi.optimise.tuning.acquisition import Response, Results
from bayes_ucbvi.optimise.tuning.cube import UnitCube
from bayes_ucbvi.optimise.tuning.settings import TuningSettings

_LONG_RUN = 200  # steps that stand for an infinite horizon
_DRAWS = 16  # of a solvable model's posterior, to measure its doubt about a limit


class Emulator(NamedTuple):
    """The posterior of what the rule gets in a model, and the best point within the limits."""

    response: Response
    best: Floats


def emulate(
    problem: Problem,
    model: Any,
    starts: Floats,
    known: Floats,
    region: Floats,
    scale: float,
    settings: TuningSettings,
    rng: np.random.Generator,
) -> Emulator:
    """Search the model by batch Bayesian optimisation, from the `known` points, best first.

    Each generation has its own random numbers, so the posterior averages over all of them. A
    model that can solve for a policy's value is asked for that, in place of simulation.
    """
    assert problem.tune is not None
    cube, size, optimism = UnitCube(problem.tune), settings.population, settings.optimism
    solves = hasattr(model, "is_exact") and model.is_exact(Policy(problem))
    known = known[((region[0] <= known) & (known <= region[1])).all(1)][: size // 3]
    points = cube.snapped(
        np.vstack([known, cube.scatter(known[0], region, size - len(known), rng)])
    )
    tried, scores, response = [], [], None
    for generation in range(settings.generations):
        if response is not None:
            anchor = response.best(np.vstack(tried), known[0], 0, 0)
            candidates = response.search(anchor, region, optimism, 0, rng)
            points = np.vstack([anchor, response.batch(candidates, size - 1, optimism)])
        policies = [Policy(problem, problem.rule(row)) for row in cube.rows(points)]
        tried.append(points)
        if solves:
            scores += [_solved(model, policy, settings.limit_margin) for policy in policies]
        else:
            scores += list(_simulated(model, policies, starts, settings, rng))
        value, *limits = np.transpose(scores)
        seeds = np.arange(generation + 1).repeat(size) * (not solves)
        reference = np.full(len(value), value.max()) if solves else value[::size].repeat(size)
        results = Results(
            np.vstack(tried),
            seeds,
            value,
            reference,
            dict(zip(problem.limits, limits, strict=True)),
        )
        own_scale = scale or settings.warp * results.typical_gap()
        response = Response.fit(cube, results, own_scale, problem.limits, settings, start=response)
    assert response is not None
    if solves:
        excess = np.zeros(len(value))
        for mean, (low, high) in zip(limits, problem.limits.values(), strict=True):
            excess += np.maximum(low - mean, mean - high).clip(0) / (mean.std() or 1)
        return Emulator(response, results.points[np.lexsort([-value, excess])[0]])
    return Emulator(response, response.best(results.points, known[0], 0, settings.limit_margin))


def _simulated(
    model: Any,
    policies: list[Policy],
    starts: Floats,
    settings: TuningSettings,
    rng: np.random.Generator,
) -> Floats:
    """Return `(policies, 1 + limits)`: the mean return, and the mean of each limited quantity."""
    problem = policies[0].problem
    steps = _LONG_RUN if problem.objective.infinite else problem.horizon
    copies = math.ceil(settings.simulated_steps / (len(policies) * steps))
    chosen = starts[rng.permutation(max(copies, len(starts)))[:copies] % len(starts)]
    found = simulate(model, policies, chosen, steps, int(rng.integers(2**62)))
    return np.column_stack([each.mean(1) for each in (found.value, *found.limits.values())])


def _solved(model: Any, policy: Policy, margin: float) -> Floats:
    """Return the value, and each limited mean moved `margin` deviations to its nearer bound."""
    values, limits = model.evaluate(policy, _DRAWS if policy.problem.limits else 0)
    scores = [values.mean()]
    for name, (low, high) in policy.problem.limits.items():
        mean, doubt = limits[name].mean(), margin * limits[name].std()
        scores.append(mean + doubt if high - mean < mean - low else mean - doubt)
    return np.array(scores)
