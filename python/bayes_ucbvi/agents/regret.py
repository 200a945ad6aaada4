"""The exact regret of one step, on an infinite-horizon model."""

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.models.mdp import MDP
from bayes_ucbvi.models.planning import Solution, engine_model


def step_regrets(mdp: MDP, best: Solution, threads: int) -> NDArray[np.float64]:
    """Return V* minus Q*, `(S, A)`.

    For an average these are relative values, and a state whose gain is not the start's adds the
    difference.
    """
    if (lost := ~np.isfinite(best.values)).any():
        raise InputError(
            f"from {mdp.layout.describe_state(int(lost.argmax()))} every policy may go on losing "
            "for ever, so regret has no bound: give a discount"
        )
    rows = np.zeros((2, mdp.states + 1))
    rows[1, :-1] = mdp.discount * best.values
    q = engine_model(mdp).q_values(rows, threads)[0]
    gaps = np.take_along_axis(q, best.policy[:, None], 1) - q
    if best.gains is None or np.ptp(best.gains) <= 2 * best.error:
        return np.asarray(np.maximum(gaps, 0))
    return np.asarray(gaps + (best.value - best.gains)[:, None])
