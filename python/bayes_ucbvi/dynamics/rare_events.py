"""The probability of a rare event, such as a termination or an outlier."""

import warnings
from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import expit

from bayes_ucbvi.core.arrays import Flags, Floats
from bayes_ucbvi.dynamics.batch import FOLDS, Batch, Combination, Examples
from bayes_ucbvi.dynamics.settings import ModelSettings
from bayes_ucbvi.dynamics.trees import LEAST_PROBABILITY, Forest, Normal

_MOST_INPUTS, _MOST_ROWS = 16, 2500  # of a boundary, whose terms are the inputs' pairs
_ROUNDS = 3
_NEGLIGIBLE = 0.02


class EventModel:
    """Trees, mixed by held-out likelihood with a logistic boundary where `inputs` are given.

    Attributes:
        held_out: The probability of what each example did, by models that had not seen it.
        parents: The columns that it was found to depend on.
    """

    def __init__(
        self,
        examples: Examples,
        happened: Flags,
        columns: Sequence[Combination],
        inputs: Callable[[Batch], tuple[Floats, Sequence[int]]] | None,
        settings: ModelSettings,
    ) -> None:
        """`inputs` returns the features of a boundary, and the column that each belongs to."""
        fold = examples.fold.copy()
        fold[happened] = np.arange(happened.sum()) % (FOLDS - 1)  # both halves get events
        examples = examples._replace(fold=fold)
        self._forest = Forest(examples, happened.astype(np.int32), 2, columns, [], settings)
        self.held_out, self.parents = self._forest.held_out, self._forest.parents
        self._inputs, self._share = inputs, 0.0
        if inputs is None or happened.all():
            return
        features, owners = inputs(examples.batch)
        if features.shape[1] > _MOST_INPUTS:
            return
        sharpness, odd = settings.boundary_sharpness, fold % 2 == 1
        self._boundary = _Boundary(features, happened, examples.weight, sharpness)
        if happened.sum() < FOLDS:  # too few to hold any out, so it need only separate them
            self._share = float(((self._boundary(features) > 0.5) == happened).all())
        else:
            halves = [
                _Boundary(features, happened, examples.weight * half, sharpness)(features)
                for half in (odd, ~odd)
            ]
            chance = np.where(~odd, *halves).clip(LEAST_PROBABILITY / 2, 1 - LEAST_PROBABILITY / 2)
            both = np.column_stack([self.held_out, np.where(happened, chance, 1 - chance)])
            # Mixing in a little of the loser would put a false hazard everywhere.
            self._share = float(examples.weight @ np.log(both[:, 1] / both[:, 0]) > 0)
            self.held_out = both[:, int(self._share)]
        if self._share:
            self.parents = {owners[feature] for feature in self._boundary.used}

    def __call__(self, batch: Batch) -> Floats:
        """Return the probability of the event in each row."""
        if self._share and self._inputs is not None:
            return self._boundary(self._inputs(batch)[0])
        return self._forest.probability(batch, np.ones(len(batch), np.int32), Normal())


class _Boundary:
    """Sparse logistic regression of degree 2, beside a constant rate of unexplained events.

    Each round reweights the penalty by each term's use, and the events by their responsibility.
    """

    def __init__(self, inputs: Floats, happened: Flags, weight: Floats, sharpness: float) -> None:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import LogisticRegression

        rows = (weight > 0) & (happened | (np.arange(len(weight)) < _MOST_ROWS))
        total, width = weight.sum(), inputs.shape[1]
        inputs, happened, weight = inputs[rows], happened[rows], weight[rows]
        first, second = np.triu_indices(width)
        terms = np.hstack([inputs, inputs[:, first] * inputs[:, second]])
        usual = scales = 1 / np.maximum(terms.std(0), 0.1)
        slopes, self._level, self._rate = 0 * usual, -np.inf, weight @ happened / total
        placed = np.ones(len(weight))
        for _ in range(_ROUNDS if 0 < happened.sum() < len(happened) else 0):
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                fit = LogisticRegression(C=sharpness, solver="newton-cholesky", tol=1e-5)
                fit.fit(terms * scales, happened, weight * placed)
            slopes, self._level = fit.coef_[0] * scales, fit.intercept_[0]
            use, chance = np.abs(slopes / usual), expit(terms @ slopes + self._level)
            scales = usual * np.sqrt(use / (use.mean() or 1))
            placed = np.where(happened & (chance < _NEGLIGIBLE * 5), 1e-3, 1)
            self._rate = weight @ (placed < 1) / total
        self._slopes, self._pairs = slopes[:width], np.zeros((width, width))
        self._pairs[first, second] = slopes[width:]
        large = np.abs(slopes / usual) > 0.1 * np.abs(slopes / usual).max()
        self.used = {*np.flatnonzero(large[:width]), *first[large[width:]], *second[large[width:]]}

    def __call__(self, inputs: Floats) -> Floats:
        chance = expit(((inputs @ self._pairs + self._slopes) * inputs).sum(1) + self._level)
        return np.asarray(np.maximum(chance * (chance > _NEGLIGIBLE), self._rate))
