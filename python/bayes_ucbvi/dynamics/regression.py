"""A conditional mean: regression splines and a Gaussian process, stacked by held-out error."""

from collections.abc import Sequence

import numpy as np
from scipy import linalg, special

from bayes_ucbvi.core.arrays import Flags, Floats
from bayes_ucbvi.dynamics import splines
from bayes_ucbvi.dynamics.batch import FOLDS, Batch, Combination, Examples, columns_of
from bayes_ucbvi.dynamics.gaussian_process import KernelBasis
from bayes_ucbvi.dynamics.settings import ModelSettings

_KERNEL_ROWS = 10, 3000  # the fewest and the most that a Gaussian process is fitted to
_SHUFFLED_ROWS = 200
_NEGLIGIBLE = 0.1  # a share in the stack that is not worth its time


def ridge(
    design: Floats, target: Floats, examples: Examples, penalty: Floats, censored: Floats | None
) -> tuple[Floats, Floats]:
    """Return the coefficients of `(terms, rows)`, and each row's prediction from the other folds.

    Where `censored` is 1 or -1, the true value is above or below the target. Those rows are
    imputed by expectation-maximisation, as in a Tobit model.
    """
    weight, folds = examples.weight, [examples.fold == fold for fold in range(FOLDS)]
    grams = [(part := design[:, held] * np.sqrt(weight[held])) @ part.T for held in folds]
    whole = sum(grams, np.diag(penalty))
    solver, latent = linalg.cho_factor(whole, check_finite=False), target
    coefficients = linalg.cho_solve(solver, design @ (weight * target))
    if censored is not None and censored.any():
        for _ in range(FOLDS):
            mean = coefficients @ design
            deviation = np.sqrt(np.average((latent - mean) ** 2, weights=weight)) + 1e-150
            past = (censored * (target - mean) / deviation).clip(-20)
            mills = np.sqrt(2 / np.pi) / special.erfcx(past / np.sqrt(2))
            latent = np.where(censored, mean + censored * deviation * mills, target)
            coefficients = linalg.cho_solve(solver, design @ (weight * latent))
    held_out = np.zeros(len(target))
    for held, gram in zip(folds, grams, strict=True):
        without = linalg.cho_factor(whole - gram, check_finite=False)
        moments = design @ (weight * latent * ~held)
        held_out[held] = linalg.cho_solve(without, moments) @ design[:, held]
    return coefficients, held_out


def residuals(target: Floats, predicted: Floats, censored: Floats | None) -> Floats:
    """Return each row's error, which is 0 where the prediction lies past a censored target."""
    missed = target - predicted
    return missed if censored is None else np.where(missed * censored < 0, 0, missed)


class Regression:
    """The mean of a target, given some columns (stacking: Wolpert, 1992).

    Attributes:
        held_out: Each example's prediction by coefficients that were fitted without its fold.
        parents: The columns that it was found to depend on.
    """

    def __init__(
        self,
        examples: Examples,
        target: Floats,
        columns: Sequence[Combination],
        settings: ModelSettings,
        censored: Floats | None = None,
    ) -> None:
        self._level = float(target[0] + np.average(target - target[0], weights=examples.weight))
        target = target - self._level
        # A polynomial or a linear term is believed only a little past what was seen.
        self._range = target.min() - np.ptp(target) / 2, target.max() + np.ptp(target) / 2
        free = np.ones(len(target), bool) if censored is None else censored == 0
        free |= free.mean() < 0.5

        def errors(predicted: Floats) -> Floats:
            return residuals(target, predicted.clip(*self._range), censored)

        self._terms: list[splines.Term] = [()]
        if np.ptp(target[free]):
            precision = np.ones(len(target))
            found = splines.select_terms(examples.take(free), target[free], columns, settings)
            self._terms, precision[free] = found
            examples = examples._replace(weight=examples.weight * precision)
        table = splines.design(self._terms, examples.batch)
        penalty = 1e-10 * (table**2 @ examples.weight) + 1e-100
        self._coefficients, held_out = ridge(table, target, examples, penalty, censored)
        self._kernel: KernelBasis | None = None
        self._share, self.parents = 0.0, set[int]()
        noise = np.mean(errors(self._coefficients @ table) ** 2) / (target.var() or 1)
        is_exact = noise < settings.noise_floor**4 and len(target) > 4 * len(table)
        enough = free.sum() >= _KERNEL_ROWS[0] and np.ptp(target[free])
        if settings.gaussian_process and enough and not is_exact:
            smooth = self._fit_kernel(examples, target, free, censored, settings)
            ours, theirs = errors(held_out), errors(smooth)
            gap = examples.weight * (ours - theirs)
            share = float(gap @ ours / (gap @ (ours - theirs) + 1e-200))
            self._share = 0 if share < _NEGLIGIBLE else 1 if share > 1 - _NEGLIGIBLE else share
            held_out += self._share * (smooth - held_out)
        self.held_out: Floats = held_out.clip(*self._range) + self._level
        self._read = [factor.column for term in self._terms for factor in term]
        if self._share < 1:
            self.parents = columns_of(*self._read)
        if self._share > 0.5:
            self.parents |= self._kernel_parents(examples.batch, target, errors(held_out))

    def __call__(self, batch: Batch) -> Floats:
        """Return the mean in each row."""
        of_pairs, of_rows = self._smooth(batch.features), np.zeros(len(batch))
        if self._share < 1 and batch.is_given(*self._read):
            of_pairs = of_pairs + self._spline(batch.pairs())
        elif self._share < 1:
            of_rows = self._spline(batch)
        return np.asarray((batch.by_row(of_pairs) + of_rows).clip(*self._range) + self._level)

    def _spline(self, batch: Batch) -> Floats:
        return np.asarray(
            (1 - self._share) * self._coefficients @ splines.design(self._terms, batch)
        )

    def _smooth(self, features: Floats) -> Floats:
        if self._kernel is None or not self._share:
            return np.zeros(len(features))
        return self._share * self._kernel.evaluate(self._heights, features)

    def _fit_kernel(
        self,
        examples: Examples,
        target: Floats,
        free: Flags,
        censored: Floats | None,
        settings: ModelSettings,
    ) -> Floats:
        """Fit the Gaussian process, and return its held-out predictions."""
        features, rows = examples.batch.features, np.arange(min(len(target), _KERNEL_ROWS[1]))
        kernel = KernelBasis(features[free], target[free], settings.noise_floor, examples.effort)
        table, some = kernel.design(features[rows]), examples.take(rows)
        noise, limits = kernel.noise, None if censored is None else censored[rows]
        for _ in range(2):  # the few rows of the evidence can take noise for fine detail
            penalty = np.full(len(table), noise)
            coefficients, held_out = ridge(table, target[rows], some, penalty, limits)
            fitted = (coefficients @ table - target[rows])[free[rows]]
            if (error := np.mean(fitted**2) / target.var()) < max(2 * noise, 0.02):
                break
            noise = error
        self._kernel, self._heights = kernel, kernel.collapsed(coefficients)
        return np.append(held_out, kernel.evaluate(self._heights, features[len(rows) :]))

    def _kernel_parents(self, batch: Batch, target: Floats, errors: Floats) -> set[int]:
        """Return the columns whose shuffling moves the mean by more than noise could fake."""
        features, columns = batch.features[:_SHUFFLED_ROWS], np.unique(batch.owners)
        shuffled = np.where(batch.owners == columns[:, None, None], features[::-1], features)
        moved = self._smooth(shuffled.reshape(-1, features.shape[1])).reshape(len(columns), -1)
        effects = ((moved - self._smooth(features)) ** 2).mean(1)
        least = 2e-4 * target.var() + 50 * np.mean(errors**2) / len(target)
        return set(columns[effects > least].tolist())
