"""The check of a start that leaves nothing to decide, which would make a model worth 0."""

from bayes_ucbvi.base.errors import warn
from bayes_ucbvi.models.data import ModelData


class _Default(int):
    """A number that the caller did not give."""


NOT_GIVEN: int = _Default(0)


def warn_if_stuck(model: ModelData, initial_state: object) -> None:
    """Warn where state 0 is the start only by default, and pays nothing and leads nowhere."""
    first, _, next_state, reward, terminated = model.outcomes
    if initial_state is not NOT_GIVEN or model.states == 1:
        return
    for pair in range(0, model.layout.pairs, model.states * model.actions):
        own = slice(first[pair], first[pair + model.actions])
        if reward[own].any() or next_state[own][~terminated[own]].any():
            return
        if terminated[own].all():
            break
    if reward.any():
        warn(
            f"no initial state was given, so episodes start in {model.layout.describe_state(0)}, "
            "which is empty: it pays nothing and leads nowhere. States and steps count from 0; "
            "give initial_state, or --initial-state"
        )
