"""Choosing the terms of the reward: a stepwise search over products of simple factors."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.advisor.rows import Floats
from bayes_ucbvi.advisor.structure.columns import Column, Frame
from bayes_ucbvi.advisor.variables import Digits

_MOST_TERMS = 40
_MOST_PARENTS = 80
_MOST_KNOTS = 24
_MOST_CONDITIONS = 6
_OUTLIER = 12  # times the mean square
_EXACT = 1e-12  # of the rewards' sum of squares
# The log evidence that a factor must add, beyond the usual half of log n for its coefficient.
_COSTS = {"slope": 1.0, "test": 3.5, "shape": 3.5}
_PRODUCT_COST = 2.5
_SIMPLE_SHARE = 0.3  # of the best product's gain, at which a term of one factor goes in first


class Factor(NamedTuple):
    column: Column
    table: Floats  # by digit
    kind: str  # "slope", "shape", or "test", which is 0 or 1


Term = tuple[Factor, ...]


def cost(term: Term) -> float:
    own = sum(_COSTS[factor.kind] for factor in term)
    return own + _PRODUCT_COST * (len(term) > 1) + (len(term) > 2)


def slope(column: Column) -> Factor:
    return Factor(column, column.amounts / (np.abs(column.amounts).max() or 1), "slope")


def values(term: Term, frame: Frame) -> Floats:
    product = np.ones(len(frame))
    for factor in term:
        product *= factor.table.take(frame[factor.column])
    return product


def _factors(column: Column, seen: Digits) -> tuple[Floats, list[str]]:
    """Tables and kinds: a slope, a square, and at each of some values seen tests and bends."""
    line = slope(column).table
    if len(seen) <= 2:
        sloped = column.size > 2
        return np.array([*[line] * sloped, *(line == line[seen, None])], float), [
            "slope"
        ] * sloped + ["test"] * 2
    picks = np.linspace(0, len(seen) - 1, min(_MOST_KNOTS, len(seen))).round().astype(int)
    knots = line[seen[picks]]
    past = line - knots[(line[seen].min() < knots) & (knots < line[seen].max()), None]
    tests = np.vstack([line == knots[:, None], past <= 0, past >= 0])
    shapes = np.vstack([line**2, np.maximum(past, 0), np.maximum(-past, 0)])
    return np.vstack([line, tests, shapes]), [
        "slope",
        *["test"] * len(tests),
        *["shape"] * len(shapes),
    ]


class Search:
    """Forward selection, with every candidate scored exactly against the terms already in.

    A candidate is a parent times a factor. All of a parent's candidates are scored by one product
    with the columns' one-hot matrix.
    """

    def __init__(
        self,
        columns: Sequence[Column],
        frame: Frame,
        reward: Floats,
        weight: Floats,
        scatter: float,
    ) -> None:
        self._frame, self._root, self._scatter = frame, np.sqrt(weight), scatter
        self._count, self._target = weight.sum(), self._root * reward
        self._least = _EXACT * (self._target @ self._target + scatter) + 1e-300
        self._factors: list[Factor] = []
        one_hot, blocks = [], []
        for column in columns:
            seen, place = np.unique(frame[column], return_inverse=True)
            if len(seen) > 1:
                tables, kinds = _factors(column, seen)
                self._factors += map(Factor, [column] * len(kinds), tables, kinds)
                one_hot.append(place[:, None] == np.arange(len(seen)))
                blocks.append(tables[:, seen].T)
        from scipy.linalg import block_diag

        self._one_hot = np.hstack([np.empty((len(frame), 0)), *one_hot])
        self._tables = block_diag(np.empty((0, 0)), *blocks)
        self._costs = np.array([_COSTS[factor.kind] for factor in self._factors])
        self._tests = np.flatnonzero([factor.kind == "test" for factor in self._factors])

    def run(self, slopes: Sequence[Term], parents: Sequence[Term]) -> list[Term]:
        """The terms, of which the first is the constant.

        It starts with all the `slopes` in, since those of a difference mean nothing one by one.
        """
        terms: list[Term] = [()]
        basis = self._root[None] / np.sqrt(self._count)
        for term in slopes:
            if (
                len(terms) < len(self._root) / 4
                and (new := _direction(self._vector(term), basis)).any()
            ):
                terms, basis = [*terms, term], np.vstack([basis, new])
        terms = self._prune(terms)
        for _ in range(2 if self._factors else 0):
            grown = self._grow(terms, parents)
            if len(terms := self._prune(grown)) == len(grown):
                break
        return terms

    def _vector(self, term: Term) -> Floats:
        return self._root * values(term, self._frame)

    def _products(self, vectors: Floats) -> Floats:
        """Each row of `vectors` with each factor."""
        return np.asarray(vectors @ self._one_hot @ self._tables)

    def _gain(self, left: float, saved: Floats, terms: int) -> Floats:
        """The log evidence that a term adds by taking `saved` from the squares `left`."""
        ratio = (left + self._least) / (np.maximum(left - saved, 0) + self._least)
        evidence: Floats = (self._count - terms - 1) * np.log(ratio) - np.log(self._count)
        return evidence / 2

    def _grow(self, terms: list[Term], first_parents: Sequence[Term]) -> list[Term]:
        terms = list(terms)
        basis = np.linalg.qr(np.array([self._vector(term) for term in terms]).T)[0].T
        residual = self._target - basis.T @ (basis @ self._target)
        parents: list[Term] = []
        vectors = np.empty((0, len(residual)))
        whole = fresh = aligned = np.empty((0, len(self._factors)))
        waiting = [*(term for term in terms if len(term) < 3), *first_parents]
        extra: list[float] = []  # what each parent adds to a factor's cost
        while len(terms) < min(_MOST_TERMS, self._count / 2):
            if (left := residual @ residual + self._scatter) < self._least:
                break
            if waiting := waiting[: _MOST_PARENTS - len(parents)]:
                new = np.array([self._vector(term) for term in waiting])
                squares = new**2 @ self._one_hot @ self._tables**2
                explained = sum(self._products(new * row) ** 2 for row in basis)
                extra += [cost((*term, self._factors[0])) - self._costs[0] for term in waiting]
                parents, vectors = parents + waiting, np.vstack([vectors, new])
                whole, fresh = np.vstack([whole, squares]), np.vstack([fresh, squares - explained])
                aligned = np.vstack([aligned, self._products(new * residual)])

            usable = fresh > 1e-9 * whole
            saved = np.where(usable, aligned**2, 0) / np.where(usable, fresh, 1)
            net = self._gain(left, saved, len(terms)) - self._costs - np.array(extra)[:, None]
            parent, factor = np.unravel_index(net.argmax(), net.shape)
            best = net[parent, factor]
            if net[0].max() > _SIMPLE_SHARE * best > 0:
                parent, factor = np.unravel_index(net[0].argmax(), net.shape)
            term = (*parents[parent], self._factors[factor])
            stands_out = (residual**2).max() > _OUTLIER * (residual**2).mean()
            for rule in self._exceptions(residual) if stands_out else ():
                direction = _direction(self._vector(rule), basis)
                gain = self._gain(left, (direction @ residual) ** 2, len(terms)) - cost(rule)
                best, term = (gain, rule) if gain > best else (best, term)
            direction = _direction(self._vector(term), basis)
            if best <= 0 or not direction.any():
                break
            overlap, share = self._products(vectors * direction), direction @ residual
            fresh, aligned = fresh - overlap**2, aligned - share * overlap
            basis, residual = np.vstack([basis, direction]), residual - share * direction
            terms.append(term)
            waiting = [term] if len(term) < 3 else []
        return terms

    def _exceptions(self, residual: Floats) -> list[Term]:
        """One on what was known before the step, and one on its outcome too."""
        before = [not self._factors[test].column.is_next for test in self._tests]
        found = (self._exception(residual, tests) for tests in (self._tests[before], self._tests))
        return [term for term in found if len(term) > 1]

    def _exception(self, residual: Floats, tests: NDArray[np.intp]) -> Term:
        """Tests that together single out the worst-fitted row and its like.

        No part of such a term need help alone, so growing terms one by one would miss it.
        """
        worst = np.abs(residual).argmax()
        tests = tests[self._one_hot[worst] @ self._tables[:, tests] > 0]
        tables, inside = self._tables[:, tests], self._root
        chosen: list[Factor] = []
        best = 0.0
        while len(tests) and len(chosen) < _MOST_CONDITIONS:
            total, count = np.array([inside * residual, inside**2]) @ self._one_hot @ tables
            saved = total**2 / count
            if saved.max() <= 1.05 * best:
                break
            best = saved.max()
            chosen.append(self._factors[tests[saved.argmax()]])
            inside = self._vector(tuple(chosen))
        return tuple(chosen)

    def _prune(self, terms: list[Term]) -> list[Term]:
        """Drops the terms that later ones have made needless."""
        terms = list(terms)
        design = np.array([self._vector(term) for term in terms]).T
        # The triangle has the same least squares as the rows, and is far smaller.
        small = np.asarray(np.linalg.qr(np.column_stack([design, self._target]), mode="r"))
        design, target = small[:, :-1], small[:, -1]
        while len(terms) > 1:
            basis, triangle = np.linalg.qr(design)
            inverse, shares = np.linalg.inv(triangle), basis.T @ target
            left = ((target - basis @ shares) ** 2).sum() + self._scatter
            lost = (inverse @ shares) ** 2 / (inverse**2).sum(1)
            net = self._gain(left + lost, lost, len(terms) - 1) - [cost(term) for term in terms]
            if net[weakest := 1 + int(net[1:].argmin())] > 0:
                break
            del terms[weakest]
            design = np.delete(design, weakest, axis=1)
        return terms


def _direction(vector: Floats, basis: Floats) -> Floats:
    """The unit vector of what the basis lacks of `vector`, or zeros."""
    rest = vector - basis.T @ (basis @ vector)
    rest -= basis.T @ (basis @ rest)
    size = rest @ rest
    return rest / np.sqrt(size) if size > 1e-10 * (vector @ vector) else 0 * rest
