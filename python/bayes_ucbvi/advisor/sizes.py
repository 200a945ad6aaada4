"""The largest problems that an advisor takes."""

from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core.problem import Problem
from bayes_ucbvi.core.space import MAX_INDEX

MAX_VALUES = 10_000  # of one variable
MAX_ACTIONS = 4096
MAX_CONTINUOUS = {"state": 12, "action": 2}
MAX_TUNED = {"state": 100, "action": 10}  # variables, where only a rule is tuned


def check(problem: Problem) -> None:
    """Refuse what is too large. A plan needs a grid of states and of actions, and a rule none."""
    for space in problem.states, problem.actions:
        what, most = space.what, (MAX_TUNED if problem.tune else MAX_CONTINUOUS)[space.what]
        count = space.width if problem.tune else int(space.continuous.sum())
        if count > most:
            raise InputError(
                f"the {what} has {count} {'' if problem.tune else 'continuous '}variables, and the "
                f"limit is {most}: drop some, tune a rule with tune=, which takes "
                f"{MAX_TUNED[what]}, or see bu.deep, which takes long vectors and images"
            )
        for name, size in zip(space.names, space.sizes, strict=True):
            if size > MAX_VALUES:
                raise InputError(
                    f"{name} has more values than the limit of {MAX_VALUES:,}: coarsen it, or "
                    "give it as a Real"
                )
    if problem.tune is None:
        problem.states.require_size(MAX_INDEX)
    if problem.tune is None or problem.allowed is not None:
        problem.actions.require_size(MAX_ACTIONS)
