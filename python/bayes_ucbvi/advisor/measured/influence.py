"""What each part of a model depends on, found by shuffling one variable at a time."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bayes_ucbvi.advisor.measured.model import Model
from bayes_ucbvi.advisor.rows import Flags, Floats

_ROWS = 300
_OF_THE_TARGET = 2e-4  # of its variance: an effect too small to matter
_OF_THE_NOISE = 40  # over the rows fitted: an effect that noise could fake
_OF_THE_LARGEST = 0.12  # effect in a forest, which splits on everything a little


class Influence(NamedTuple):
    """Each has a flag for each variable of the state, and then for each part of the action."""

    moves: Flags  # by state variable
    reward: Flags
    ending: Flags

    @classmethod
    def of(cls, model: Model, rng: np.random.Generator) -> "Influence":
        rows, count = model.rows, model.rows.state.shape[1]

        def effects(
            predict: Callable[[Floats], Floats], states: Floats, places: np.ndarray
        ) -> Floats:
            """`(variables, outputs)`: the mean square of what shuffling changes."""
            given = np.hstack([states[places], rows.action[places]])
            tables = np.repeat(given[None], given.shape[1] + 1, axis=0)
            for place, column in enumerate(given[rng.permutation(len(given))].T):
                tables[place + 1, :, place] = column
            flat = tables.reshape(-1, given.shape[1])
            found = predict(model.inputs(flat[:, :count], flat[:, count:]))
            found = found.reshape(*tables.shape[:2], -1)
            return np.asarray(((found[1:] - found[0]) ** 2).mean(1))

        def large(effect: Floats) -> Flags:
            return np.asarray(effect.sum(1) > _OF_THE_LARGEST * effect.sum(1).max())

        places = rng.permutation(model.sample)[:_ROWS]
        faked = np.array([(_OF_THE_NOISE + s.freedom) * s.error for s in model.smooth])
        least = _OF_THE_TARGET * model.variances + faked / len(model.sample)
        smooth = (effects(model.means, rows.state, places) > least).T
        moves = np.zeros((count, smooth.shape[1]), np.bool_)
        moves[list(model.drifts)] = smooth[:-1]
        for place in model.drifts:  # it is a change that is learned, from where the variable was
            now, after = (column[model.sample, place] for column in (rows.state, rows.next_state))
            moves[place, place] = np.mean((after - now) ** 2) < 1.6 * now.var() or not np.ptp(now)
        for place, jump in model.jumps.items():
            moves[place] = large(effects(jump.forest, rows.state, places))
        ending = np.zeros(smooth.shape[1], np.bool_)
        if model.endings is not None:
            places = np.append(model.near_ends[:_ROWS], places[: len(model.near_ends)])
            ending = large(effects(model.endings, rows.next_state, places))
        return cls(moves, smooth[-1], ending)

    @property
    def steered(self) -> Flags:
        """The state variables that the actions move, at once or through others."""
        count = len(self.moves)
        between, steered = self.moves[:, :count], self.moves[:, count:].any(1)
        for _ in range(count):
            steered = steered | between[:, steered].any(1)
        return np.asarray(steered)

    @property
    def needed(self) -> Flags:
        """The state variables that bear on the return. Any that the actions move may yet do so."""
        count = len(self.moves)
        between = self.moves[:, :count]
        needed = self.steered | self.reward[:count] | self.ending[:count]
        for _ in range(count):
            needed = needed | between[needed].any(0)
        return np.asarray(needed | ~needed.any())
