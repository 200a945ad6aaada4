"""The search for a rule's parameters inside a dynamics model."""

import math
from typing import Any, NamedTuple

import numpy as np

from bayes_ucbvi.core.arrays import Floats
from bayes_ucbvi.core.policy import Policy
from bayes_ucbvi.core.problem import Problem
from bayes_ucbvi.core.simulation import simulate
from bayes_ucbvi.optimise.limits import is_solved, solved, violation
from bayes_ucbvi.optimise.tuning.acquisition import Response, Results
from bayes_ucbvi.optimise.tuning.cube import UnitCube
from bayes_ucbvi.optimise.tuning.settings import TuningSettings

_LONG_RUN = 200  # steps that stand for an infinite horizon


class Emulator(NamedTuple):
    """The posterior of what the rule gets in a model, and the points tried there, best first."""

    response: Response
    ranked: Floats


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
    model that can solve for a policy's value is asked for that, in place of simulation. Where the
    points are few, all are tried.
    """
    assert problem.tune is not None
    cube, size, solves = UnitCube(problem.tune), settings.population, is_solved(problem, model)
    count = math.prod(cube.levels.tolist())
    lists_all = 0 < count <= size * (settings.generations if solves else 1)
    if lists_all:
        points = cube.points(problem.tune.grid)
    else:
        known = known[: size // 2]
        points = np.vstack([known, cube.scatter(known[0], region, size - len(known), rng)])
    tried, scores, response = [], [], None
    for _ in range(1 if lists_all and solves else settings.generations):
        if response is not None and not lists_all:
            anchor = response.best(response.points, known[0], 0, 0)
            candidates = response.search(anchor, region, settings.optimism, 0, rng)
            points = np.vstack([anchor, response.batch(candidates, size - 1, settings.optimism)])
        tried.append(cube.snapped(points))
        policies = [Policy(problem, problem.rule(row)) for row in cube.rows(points)]
        if solves:
            scores += [solved(model, policy, settings.limit_margin) for policy in policies]
        else:
            scores += list(_simulated(model, policies, starts, settings, rng))
        value, *means = np.transpose(scores)
        seeds = np.arange(len(value)) // len(points) * (not solves)
        limits = dict(zip(problem.limits, means, strict=True))
        results = Results(np.vstack(tried), seeds, value, limits)
        own_scale = scale or settings.warp * results.typical_gap()
        response = Response.fit(cube, results, own_scale, problem.limits, settings, start=response)
    assert response is not None
    if solves:
        each = (dict(zip(problem.limits, row[1:], strict=True)) for row in scores)
        order = np.lexsort([-value, [violation(problem.limits, means) for means in each]])
    else:
        order = np.argsort(-response.merit(response.points, known[0], 0, settings.limit_margin))
    return Emulator(response, response.points[order])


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
    copies = math.ceil(settings.simulated_steps / (settings.population * steps))
    chosen = starts[rng.permutation(max(copies, len(starts)))[:copies] % len(starts)]
    found = simulate(model, policies, chosen, steps, int(rng.integers(2**62)))
    return np.column_stack([each.mean(1) for each in (found.value, *found.limits.values())])
