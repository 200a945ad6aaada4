"""Multivariate adaptive regression splines (Friedman, 1991), with terms chosen by BIC."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from bayes_ucbvi.core.arrays import Floats
from bayes_ucbvi.dynamics.batch import Batch, Combination, Examples
from bayes_ucbvi.dynamics.settings import ModelSettings

_MOST_TERMS, _MOST_PARENTS, _MOST_FACTORS = 32, 48, 3
_MOST_COLUMNS, _MOST_ROWS = 14, 1500  # that one pass searches
_MOST_LEVELS, _KNOTS = 32, 8  # a column with more levels has this many knots
_EXACT = 1e-11  # of the target's sum of squares

_SHAPES: dict[str, Callable[[Floats], Any]] = {
    "slope": lambda x: x,
    "square": np.square,
    "rise": lambda x: np.maximum(x, 0),
    "fall": lambda x: np.minimum(x, 0),
    "equal": lambda x: x == 0,
    "above": lambda x: x > 0,
    "up to": lambda x: x <= 0,
}


class Factor(NamedTuple):
    """A shape of `(column - knot) / scale`."""

    column: Combination
    shape: str
    knot: float
    scale: float

    def __call__(self, batch: Batch) -> Floats:
        return np.asarray(
            _SHAPES[self.shape]((batch[self.column] - self.knot) / self.scale), np.float64
        )


Term = tuple[Factor, ...]


def design(terms: Sequence[Term], batch: Batch) -> Floats:
    """Return the value of each term in each row, `(terms, rows)`."""
    values = {factor: factor(batch) for factor in {f for term in terms for f in term}}
    table = np.ones((len(terms), len(batch)))
    for row, term in zip(table, terms, strict=True):
        for factor in term:
            row *= values[factor]
    return table


def select_terms(
    examples: Examples, target: Floats, columns: Sequence[Combination], settings: ModelSettings
) -> tuple[list[Term], Floats]:
    """Return the terms, of which the first is the constant, and a precision for each row.

    The second of two passes is weighted by the noise that the first leaves at each level of its
    prediction, as in feasible generalised least squares. Otherwise terms would chase the noisiest.
    """
    rows = np.arange(len(target))
    if len(rows) > (most := int(_MOST_ROWS * examples.effort)):
        extremes = np.argsort(target, kind="stable")[np.r_[: most // 20, -(most // 20) : 0]]
        rows = np.union1d(rows[:most], extremes)
    search = _Search(examples.take(rows), target[rows], settings)
    terms = search.pruned(search.grown([()], search.screened([()], columns), 0.5))
    if search.is_exact(terms):
        return terms, np.ones(len(target))
    table = design(terms, examples.batch).T
    mean = table @ np.linalg.lstsq(table[rows], target[rows])[0]
    bins = np.sort(mean)[:: max(len(mean) // _KNOTS, 30)].searchsorted(mean, "right")
    squares = (target - mean) ** 2
    noise = (np.bincount(bins, squares) + 3 * squares.mean()) / (np.bincount(bins) + 3)
    precision = 1 / np.maximum(noise, squares.mean() / settings.precision_ratio)[bins]
    precision = precision / precision.mean() if settings.precision_ratio > 1 else np.ones(len(mean))
    examples = examples._replace(weight=examples.weight * precision)
    search = _Search(examples.take(rows), target[rows], settings)
    terms = search.pruned(terms)
    return search.pruned(search.grown(terms, search.screened(terms, columns), 0.0)), precision


class _Search:
    """Each candidate is a parent term times a factor, scored exactly against the terms chosen."""

    def __init__(self, examples: Examples, target: Floats, settings: ModelSettings) -> None:
        self._batch, self._labels, self._settings = examples.batch, examples.labels, settings
        self._root, self._count = np.sqrt(examples.weight), max(examples.weight.sum(), 2)
        self._target = self._root * (target - np.average(target, weights=examples.weight))
        self._least = _EXACT * (self._target @ self._target) + 1e-200

    def is_exact(self, terms: list[Term]) -> bool:
        residual = self._projected(terms)[1]
        return bool(residual @ residual < self._least)

    def screened(self, terms: list[Term], columns: Sequence[Combination]) -> list[Combination]:
        """Return the columns in use, and those whose octiles best explain the residual."""
        columns = [column for column in columns if np.ptp(self._batch[column])]
        if len(columns) <= _MOST_COLUMNS or self.is_exact(terms):
            return columns[:_MOST_COLUMNS]
        residual, used = self._projected(terms)[1], {f.column for term in terms for f in term}

        # What matters most is how a variable changes an action's effect, so they are crossed.
        actions = range(len(self._batch.later), len(self._batch.given) - 1)
        taken = self._batch.given[actions[0]]
        side, used = taken > taken.mean(), used | {((a, 1.0),) for a in actions[:_MOST_FACTORS]}

        def explained(column: Combination) -> float:
            values = self._batch[column]
            bins = 2 * np.sort(values)[:: len(values) // _KNOTS + 1].searchsorted(values) + side
            sums, counts = (np.bincount(bins, self._root * x) for x in (residual, self._root))
            return float((sums**2 / (counts + 1e-9)).sum())

        # A variable may matter only in a product, so a few are all kept.
        plain = [c for c in columns if len(c) == 1 and self._batch.is_given(c)]
        kept = used.union(plain if len(plain) < _MOST_COLUMNS - 2 else ())
        others = sorted((c for c in columns if c not in kept), key=explained, reverse=True)
        room = max(_MOST_COLUMNS - len(kept), _MOST_COLUMNS // 2)
        return [c for c in columns if c in kept or c in others[:room]]

    def grown(self, terms: list[Term], columns: Sequence[Combination], shift: float) -> list[Term]:
        """Add all slopes, since those of a difference mean nothing alone, then the best terms."""
        blocks = [self._factors(column, shift) for column in columns]
        if not blocks or self.is_exact(terms):
            return terms
        terms, factors = list(terms), [factor for own, _ in blocks for factor in own]
        table = np.vstack([values for _, values in blocks]).T
        basis, residual = self._projected(terms)
        slopes: list[Term] = [(f,) for f in factors if f.shape == "slope" and len(f.column) == 1]
        for term in slopes:
            if len(terms) < self._count / 4 and (new := self._direction(term, basis)).any():
                terms, basis = [*terms, term], np.vstack([basis, new])
        residual = residual - basis.T @ (basis @ residual)
        tests = [(f,) for f in factors if f.shape == "equal" and f.column[0][0] in self._labels]
        waiting = list(dict.fromkeys([*terms, *slopes, *tests[::-1][: _MOST_PARENTS // 4]]))
        costs, squares = np.array([self._cost((f,)) for f in factors]), table**2
        parents: list[Term] = []
        vectors, extra = np.empty((0, len(residual))), np.empty((0, 1))
        whole = fresh = aligned = np.empty((0, len(factors)))
        while len(terms) < min(_MOST_TERMS, self._count / 2) and residual @ residual > self._least:
            waiting = [t for t in waiting if len(t) < _MOST_FACTORS][: _MOST_PARENTS - len(parents)]
            if waiting:
                new = design(waiting, self._batch) * self._root
                norms = new**2 @ squares
                explained = sum(((new * row) @ table) ** 2 for row in basis)
                added = [[self._cost(t) + self._settings.product_cost * bool(t)] for t in waiting]
                parents, vectors = parents + waiting, np.vstack([vectors, new])
                whole, fresh = np.vstack([whole, norms]), np.vstack([fresh, norms - explained])
                aligned = np.vstack([aligned, (new * residual) @ table])
                extra = np.vstack([extra, added])
            usable = fresh > 1e-9 * whole
            saved = np.where(usable, aligned**2, 0) / np.where(usable, fresh, 1)
            net = self._gain(residual @ residual, saved, len(terms)) - costs - extra
            if net[0].max() > net.max() / 3 > 0:  # main effects go in before interactions
                net = net[:1]
            parent, factor = np.unravel_index(net.argmax(), net.shape)
            term = (*parents[parent], factors[factor])
            if net.max() <= 0 or not (direction := self._direction(term, basis)).any():
                break
            overlap, share = (vectors * direction) @ table, direction @ residual
            fresh, aligned = fresh - overlap**2, aligned - share * overlap
            basis, residual = np.vstack([basis, direction]), residual - share * direction
            terms, waiting = [*terms, term], [term]
        return terms

    def pruned(self, terms: list[Term]) -> list[Term]:
        """Drop the terms that later ones have made needless, or that only fit noisy rows."""
        terms, table = list(terms), (design(terms, self._batch) * self._root).T
        # The triangle has the same least squares as the rows, and is far smaller.
        small = np.asarray(np.linalg.qr(np.column_stack([table, self._target]), mode="r"))
        columns, target = small[:, :-1], small[:, -1]
        while len(terms) > 1:
            basis, triangle = np.linalg.qr(columns)
            inverse, shares = np.linalg.inv(triangle), basis.T @ target
            left = ((target - basis @ shares) ** 2).sum()
            lost = (inverse @ shares) ** 2 / (inverse**2).sum(1)
            if self._settings.robust_errors:
                lost /= self._inflation(table @ inverse, inverse)
            net = self._gain(left + lost, lost, len(terms) - 1) - [self._cost(t) for t in terms]
            if net[weakest := 1 + int(net[1:].argmin())] > 0:
                break
            del terms[weakest]
            columns, table = (np.delete(x, weakest, axis=1) for x in (columns, table))
        return terms

    def _inflation(self, basis: Floats, inverse: Floats) -> Floats:
        """Return each coefficient's robust variance over its usual one, and at least 1.

        It is the sandwich estimate HC3 (MacKinnon and White, 1985). Residuals under the model's
        resolution are what further terms would remove, and do not count as noise.
        """
        residual = self._target - basis @ (self._target @ basis)
        left_out = residual / np.maximum(1 - (basis**2).sum(1), 1e-3)
        influence = (basis @ inverse.T) ** 2
        floor = self._settings.resolution**2 * (self._target @ self._target) + self._least
        usual = influence.sum(0) * max(residual @ residual, floor) / len(residual)
        return np.asarray(np.maximum(left_out**2 @ influence / usual, 1))

    def _factors(self, column: Combination, shift: float) -> tuple[list[Factor], Floats]:
        values = self._batch[column]
        levels, scale = np.unique(values), float(np.ptp(values))
        if column[0][0] in self._labels:
            knots = {"equal": levels[: 2 * _MOST_LEVELS]}
        else:
            # A slope is measured from 0 where that is near, as in a price times a quantity.
            origin = np.array([0.0 if np.abs(values).min() <= 2 * scale else values.mean()])
            few = len(levels) <= min(_MOST_LEVELS, len(values) / 2)
            inner = levels[:-1]
            if not few:
                inner = inner[((np.arange(_KNOTS) + shift) / _KNOTS * len(inner)).astype(int)]
            knots = {"slope": origin, "above": inner, "up to": inner}
            if len(levels) > 2:
                knots |= {"square": origin, "rise": inner[1:], "fall": inner[1:]}
                knots |= {"equal": inner[1:]} if few else {}
        factors = [Factor(column, s, k, scale) for s, at in knots.items() for k in at.tolist()]
        blocks = [_SHAPES[shape]((values - at[:, None]) / scale) for shape, at in knots.items()]
        return factors, np.vstack(blocks, dtype=float)

    def _cost(self, term: Term) -> float:
        own = sum(1.0 if factor.shape == "slope" else self._settings.term_cost for factor in term)
        return own + self._settings.product_cost * (len(term) > 1)

    def _gain(self, left: float | Floats, saved: Floats, terms: int) -> Floats:
        """Return the log evidence that a term adds by taking `saved` from the squares `left`."""
        ratio = (left + self._least) / (np.maximum(left - saved, 0) + self._least)
        return np.asarray(((self._count - terms - 1) * np.log(ratio) - np.log(self._count)) / 2)

    def _projected(self, terms: list[Term]) -> tuple[Floats, Floats]:
        """Return an orthonormal basis of the terms, and the target's residual."""
        basis = np.linalg.qr((design(terms, self._batch) * self._root).T)[0].T
        return basis, self._target - basis.T @ (basis @ self._target)

    def _direction(self, term: Term, basis: Floats) -> Floats:
        """Return the unit vector of what the basis lacks of a term, or zeros."""
        vector = design([term], self._batch)[0] * self._root
        rest = vector - basis.T @ (basis @ vector)
        rest -= basis.T @ (basis @ rest)
        size = rest @ rest
        return np.asarray(rest / np.sqrt(size) if size > 1e-9 * (vector @ vector) else 0 * rest)
