"""A variable's next value as a smooth function, plus normal noise, cut off at its ends.

Trees need a leaf for each step of a slope. Growth, decay and attrition are slopes and products.
"""

from collections.abc import Sequence

import numpy as np

from bayes_ucbvi.advisor.rows import Flags, Floats
from bayes_ucbvi.advisor.structure.columns import Column, Frame
from bayes_ucbvi.advisor.structure.faint import Residuals, faint_terms
from bayes_ucbvi.advisor.structure.terms import Search, Term, slope, values

_ROUNDS = 3
_ROUNDING = 1 / 12  # the variance that rounding to a value adds
_LEAST_VARIANCE = 0.05
_STEADY = 10.0  # rows' worth of belief that the noise is the same everywhere


class Curve:
    """A censored regression on the terms chosen, and on the faint ones of the `likely` variables.

    Attributes:
        parents: The variables that any term reads.
        sure_parents: Those that the chosen terms read.
        held_out: Each row's chance under the coefficients of the other fold.
    """

    def __init__(
        self,
        target: Column,
        columns: Sequence[Column],
        actions: Sequence[Column],
        likely: frozenset[Column],
        frame: Frame,
        weight: Floats,
        fold: Flags,
    ) -> None:
        self._top, self._seen = target.size - 1, frame[target].astype(float)
        given = [column for column in columns if not column.parts and not column.is_next]
        slopes: list[Term] = [(slope(column),) for column in given]
        self._terms = [(), *slopes]
        design = self._design(frame)
        latent = self._fit(design, weight, np.full(len(design), 1e-6), self._seen)

        searched = [column.coarse for column in columns]
        self._terms = Search(searched, frame, latent, weight, 0).run(slopes, slopes)
        self.sure_parents = self._read()
        design = self._design(frame)
        ridge = np.full(len(design), 1e-6)
        latent = self._fit(design, weight, ridge, latent)

        residual = latent - self._coefficients @ design
        noise = max(np.average(residual**2, weights=weight), _LEAST_VARIANCE)
        read = [
            *actions,
            *(c for c in given if c in likely | self.sure_parents and c not in actions),
        ]
        faint, ridges = faint_terms(read, frame, Residuals(residual, weight, noise, noise), design)
        self._terms += faint
        self.parents = self._read()
        design, ridge = self._design(frame), np.append(ridge, ridges)

        halves = []
        for half in fold, ~fold:
            self._fit(design, weight * half, ridge, latent, 1)
            halves.append(self._chances(*self._law(design)))
        self.held_out: Floats = np.where(~fold, *halves)
        self._fit(design, weight, ridge, latent)

    def predict(self, frame: Frame) -> tuple[Floats, Floats]:
        """The centre and the deviation of each row's law."""
        cells = frame.cells()
        early, late = np.zeros(len(cells)), np.zeros(len(frame))
        for coefficient, term in zip(self._coefficients, self._terms, strict=True):
            if any(factor.column.is_next for factor in term):
                late += coefficient * values(term, frame)
            else:
                early += coefficient * values(term, cells)
        centre = early.take(frame.cell) + late
        return centre, self._deviation(centre)

    def _read(self) -> frozenset[Column]:
        return frozenset().union(*(f.column.variables for term in self._terms for f in term))

    def _design(self, frame: Frame) -> Floats:
        return np.array([values(term, frame) for term in self._terms])

    def _law(self, design: Floats) -> tuple[Floats, Floats]:
        centre = self._coefficients @ design
        return centre, self._deviation(centre)

    def _bends(self, centre: Floats) -> Floats:
        place = 2 * (centre / self._top).clip(0, 1) - 1
        return np.array([np.ones(len(place)), place, place**2])

    def _deviation(self, centre: Floats) -> Floats:
        variance = self._variance * np.maximum(self._noise @ self._bends(centre), 0.2)
        return np.asarray(np.sqrt(np.maximum(variance - _ROUNDING, _LEAST_VARIANCE)))

    def _chances(self, centre: Floats, deviation: Floats) -> Floats:
        from scipy.special import ndtr

        below = ndtr((self._seen - 0.5 - centre) / deviation) * (self._seen > 0)
        up_to = ndtr((self._seen + 0.5 - centre) / deviation)
        return np.asarray(np.where(self._seen < self._top, up_to, 1) - below)

    def _fit(
        self, design: Floats, weight: Floats, ridge: Floats, latent: Floats, rounds: int = _ROUNDS
    ) -> Floats:
        """Expectation-maximisation. Returns the values, with those at an end put where they
        are expected to have been."""
        from scipy.special import erfcx

        outwards = (self._seen == self._top) * 1.0 - (self._seen == 0)
        hidden, total = np.zeros(len(latent)), weight.sum() + 1e-9
        steady = np.diag([1e-9, _STEADY, _STEADY])
        precision = weight
        for _ in range(rounds):
            gram = design * precision @ design.T + np.diag(ridge)
            self._coefficients = np.linalg.solve(gram, design @ (precision * latent))
            centre = self._coefficients @ design
            squares = (latent - centre) ** 2 + hidden
            self._variance = max(weight @ squares / total, _LEAST_VARIANCE)
            bends = self._bends(centre)
            gram = bends * weight @ bends.T + steady
            self._noise = np.linalg.solve(gram, bends @ (weight * squares / self._variance))
            deviation = self._deviation(centre)
            precision = weight * self._variance / (deviation**2 + _ROUNDING)
            past = (outwards * (self._seen - centre) - 0.5) / deviation
            mills = np.sqrt(2 / np.pi) / erfcx(past.clip(-20) / np.sqrt(2))
            latent = np.where(outwards, centre + outwards * deviation * mills, self._seen)
            hidden = outwards**2 * deviation**2 * (1 + past * mills - mills**2).clip(0)
        return latent
