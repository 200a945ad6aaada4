"""Noticing a start that leaves nothing to decide, which would make a model worth 0 in silence."""

import numpy as np

from bayes_ucbvi.base.errors import warn
from bayes_ucbvi.models.data import ModelData


class _Default(int):
    """A number that the caller did not give."""


NOT_GIVEN: int = _Default(0)


def warn_if_stuck(model: ModelData, initial_state: object) -> None:
    """Where state 0 is the start only by default, and pays nothing and leads nowhere."""
    if initial_state is not NOT_GIVEN or model.states == 1:
        return
    outcomes = model.outcomes
    firsts = outcomes.first[: -1 : model.states * model.actions]
    lasts = outcomes.first[model.actions :: model.states * model.actions]
    for first, last in zip(firsts, lasts, strict=True):
        stays = ~outcomes.terminated[first:last]
        if outcomes.reward[first:last].any() or outcomes.next_state[first:last][stays].any():
            return
        if not stays.any():
            break
    if np.any(outcomes.reward):
        warn(
            f"no initial state was given, so episodes start in {model.layout.describe_state(0)}, "
            "which is empty: it pays nothing and leads nowhere. States and steps count from 0; "
            "give initial_state, or --initial-state"
        )
