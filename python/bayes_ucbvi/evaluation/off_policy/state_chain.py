"""A small Markov chain on grades of the state, for what a short first-order estimate misses."""

import numpy as np

from bayes_ucbvi.evaluation.off_policy.data import Floats
from bayes_ucbvi.evaluation.off_policy.design import FOLDS, Design, codes

_GRADES, _STEPS = 24, 300


class StateChain:
    """States are graded by `by_state`, their part in a `reward` that is net of other causes."""

    def __init__(self, design: Design, by_state: Floats, reward: Floats, lags: int) -> None:
        self._design, self._reward, self._lags = design, reward, lags
        self.grade = codes(by_state.round(6))
        if self.grade.max() >= _GRADES:
            edges = np.quantile(by_state, np.linspace(0, 1, _GRADES // 2 + 1)[1:-1])
            self.grade = codes(edges.searchsorted(by_state))

    def remainder(self, ratio: Floats) -> Floats:
        """Return a policy's exact gain in the chain, less its first-order gain up to the lags.

        `ratio` is each row's importance weight. The result is for all rows, and then without
        each fold in turn, for a jackknife.
        """
        design, objective, size = self._design, self._design.log.objective, self.grade.max() + 1
        move = self.grade * size + np.roll(self.grade, -1)

        def table(place: np.ndarray, weight: Floats, *shape: int) -> Floats:
            entries = int(np.prod(shape))
            sums = np.bincount(design.fold * entries + place, weight, FOLDS * entries)
            by_fold = np.insert(sums.reshape(FOLDS, *shape), 0, 0, axis=0)
            return np.asarray(by_fold.sum(0) - by_fold)

        def model(weight: Floats, chain: Floats, reward: Floats) -> tuple[Floats, Floats]:
            """Return the transitions and mean rewards, given one more row of a prior model."""
            moves = table(move, weight * (design.left > 0), size, size) + chain
            sums, rows = (table(self.grade, weight * v, size, 1) for v in (self._reward, 1))
            return moves / moves.sum(2, keepdims=True), (sums + reward) / (rows + 1)

        start = np.bincount(self.grade)[None, None] / design.rows
        old, usual = model(np.ones(design.rows), start, np.full(1, self._reward.mean()))
        new, paid = model(ratio, old, usual)
        steps = objective.discount ** np.arange(min(objective.horizon, _STEPS))
        before, after, change = start, start, start @ (new - old)
        found = -start @ (paid - usual)
        for step, share in enumerate(steps / steps.sum()):
            found += share * (after @ paid - before @ usual)
            if step < self._lags:
                found -= steps[step + 1 :].sum() / steps.sum() * change @ usual
            before, after, change = before @ old, after @ new, change @ old
        return np.asarray(found.ravel())
