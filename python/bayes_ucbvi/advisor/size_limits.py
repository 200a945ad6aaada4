"""The largest problems that an advisor takes. A plan needs grids, and a rule needs none."""

from contextlib import suppress

from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core.problem import MAX_ACTIONS, Problem
from bayes_ucbvi.core.space import MAX_INDEX

MAX_VALUES = 10_000  # of one variable
MAX_PLANNED = {"state": 12, "action": 2}  # continuous variables
MAX_VARIABLES = {"state": 100, "action": 10}


def check(problem: Problem) -> None:
    """Refuse what is too large. A baseline can be tuned or corrected where no plan fits."""
    if problem.baseline is None or problem.leaves is not None:
        check_plan(problem)
    if problem.allowed is not None:
        problem.actions.require_size(MAX_ACTIONS)
    for space in problem.states, problem.actions:
        if space.width > MAX_VARIABLES[space.what] and (problem.tune or not can_plan(problem)):
            raise InputError(
                f"the {space.what} has {space.width} variables, and the limit is "
                f"{MAX_VARIABLES[space.what]}: drop some"
            )
        for name, size in zip(space.names, space.sizes, strict=True):
            if size > MAX_VALUES:
                raise InputError(
                    f"{name} has more values than the limit of {MAX_VALUES:,}: coarsen it, or "
                    "give it as a Real"
                )


def check_plan(problem: Problem) -> None:
    for space in problem.states, problem.actions:
        if (count := int(space.continuous.sum())) > MAX_PLANNED[space.what]:
            raise InputError(
                f"the {space.what} has {count} continuous variables, and a plan takes "
                f"{MAX_PLANNED[space.what]}: drop some, give a baseline and tune=, which take "
                f"{MAX_VARIABLES[space.what]}, or see bu.deep, which takes long vectors and images"
            )
    problem.states.require_size(MAX_INDEX)
    problem.actions.require_size(MAX_ACTIONS)


def can_plan(problem: Problem) -> bool:
    """Return whether the advice may be a plan, and not only the baseline with other constants."""
    with suppress(InputError):
        check_plan(problem)
        return problem.tune is None
    return False
