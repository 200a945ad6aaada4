"""The reward as a sum of a few terms, with the doubt that is left about it."""

import numpy as np

from bayes_ucbvi.advisor.rows import Distinct, Floats
from bayes_ucbvi.advisor.structure.columns import Column, Frame, Variables
from bayes_ucbvi.advisor.structure.faint import Residuals, faint_terms
from bayes_ucbvi.advisor.structure.terms import Factor, Search, Term, slope, values

_MOST_LEVELS = 256  # of a column that the search reads
_FEW_ACTIONS = 8
_NO_NOISE = 1e-6  # of the variance of the rewards


class Rewards:
    """Bayesian linear regression on the terms chosen, every variable's slope, and faint terms.

    What was not chosen has a tight prior, so that a small effect is shrunk, not lost.

    Attributes:
        terms: Those chosen, after the constant.
        noise: The variance of a reward about its prediction.
        held_out: Each cell's mean residual, as if it had been left out of the regression.
        residual: Each outcome's.
    """

    def __init__(
        self, variables: Variables, derived: list[Column], frame: Frame, data: Distinct
    ) -> None:
        weight = data.rows.weight
        self._centre = np.average(data.rows.reward, weights=weight)
        reward, scatter, count = data.rows.reward - self._centre, data.scatter.sum(), weight.sum()
        given = [*variables.state, *variables.action]
        columns = [*given, variables.ended, *variables.next, *derived, *variables.gaps]
        columns = [column if column.size <= _MOST_LEVELS else column.coarse for column in columns]
        parents: list[Term] = [(slope(column),) for column in given]
        for column in given[::-1]:
            if column.size <= (_FEW_ACTIONS if column in variables.action else 3):
                parents += [(Factor(column, row, "test"),) for row in np.eye(column.size)]
        slopes = parents[: len(given)] + [(slope(column),) for column in variables.next]
        chosen = Search(columns, frame, reward, weight, scatter).run(slopes, parents)
        self.terms = chosen[1:]
        self.parents = frozenset().union(*(f.column.variables for t in chosen for f in t))

        def fit(ridge: Floats) -> tuple[Floats, Floats]:
            """The design, and the inverse of its penalised products."""
            design = np.array([values(term, frame) for term in self._all]).T
            gram = design.T * weight @ design
            ridge = np.append(1e-10 * gram.diagonal()[: len(chosen)], ridge)
            inverse = np.linalg.inv(gram + np.diag(ridge))
            self._coefficients = inverse @ (design.T @ (weight * reward))
            self.residual: Floats = reward - design @ self._coefficients
            self.noise = float(weight @ self.residual**2 + scatter) / max(count - len(chosen), 1)
            return design, inverse

        self._all = chosen + parents[: len(given)]
        # A slope left out is expected to be about as large as would have gone unnoticed.
        spread = np.array([np.var(term[0].table) for term in self._all[len(chosen) :]])
        design, inverse = fit(ridge := 0.5 * count * spread + 1e-6)
        if self.noise > _NO_NOISE * (weight @ reward**2 + scatter) / count > 0:
            read = [*variables.action, *(c for c in variables.state if c in self.parents)]
            left = Residuals(self.residual, weight, self.noise, self.noise)
            faint, ridges = faint_terms(read, frame, left, design.T[: len(chosen)])
            self._all += faint
            design, inverse = fit(np.append(ridge, ridges))
        self._covariance = self.noise * inverse

        visits = data.by_cell()
        means = np.array([data.by_cell(column) for column in design.T]).T / visits[:, None]
        leverage = visits * (means @ inverse * means).sum(1)
        self.held_out: Floats = (
            data.by_cell(self.residual) / visits / np.maximum(1 - leverage, 0.05)
        )

    def of_outcomes(self, frame: Frame) -> Floats:
        design = [values(term, frame) for term in self._all]
        return np.asarray(self._centre + self._coefficients @ design)

    def chosen_part(self, frame: Frame) -> Floats:
        """The sum of the terms chosen, without the constant and those that were not."""
        pairs = zip(self._coefficients[1:], self.terms, strict=False)
        return sum((factor * values(term, frame) for factor, term in pairs), np.zeros(len(frame)))

    def of_cells(self, frame: Frame, chance: Floats, cells: int) -> tuple[Floats, Floats]:
        """The mean reward of each cell over its outcomes, and the variance of that estimate."""
        means = np.ones((len(self._all), cells))
        for mean, term in zip(means, self._all, strict=True):
            for factor in term:
                if not factor.column.is_next:
                    mean *= factor.table.take(frame.by_cell(factor.column))
            if later := tuple(factor for factor in term if factor.column.is_next):
                mean *= np.bincount(frame.cell, chance * values(later, frame), cells)
        variance = (self._covariance @ means * means).sum(0)
        return self._centre + self._coefficients @ means, np.maximum(variance, 0)
