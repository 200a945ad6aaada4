"""Effects too faint to be chosen, which are shrunk instead of lost.

A search keeps a term only once it is sure. In noise that leaves out much that matters, such as a
fixed charge or a gentle bend. So each variable, and each pair, also gets a few smooth terms, with
a prior as wide as the residuals make plausible.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from bayes_ucbvi.advisor.rows import Floats
from bayes_ucbvi.advisor.structure.columns import Column, Frame
from bayes_ucbvi.advisor.structure.terms import Factor, Term, values

_SIZES = np.array([0, 0.1, 0.25, 0.6])  # of an effect, in deviations of the noise
_ALONE = np.array([0.5, 0.25, 0.17, 0.08])  # the prior of each size, for one variable
_PAIRED = np.array([0.8, 0.1, 0.07, 0.03])
_SHAPES, _PAIRED_SHAPES = 3, 2
_MOST_PAIRED = 7  # columns
_UNNOTICED = 0.3  # a prior variance, over the error of its estimate, that is not worth a term


class Residuals(NamedTuple):
    """What a model has left of each outcome, whose variance is `noise / weight`."""

    value: Floats
    weight: Floats
    noise: float
    unit: float  # the square of an effect of size 1


def faint_terms(
    columns: Sequence[Column], frame: Frame, left: Residuals, fitted: Floats
) -> tuple[list[Term], Floats]:
    """The terms, and the ridge of each. `fitted` has a row for each term that the model has."""
    root = np.sqrt(left.weight / left.noise)
    basis, target = np.linalg.qr((fitted * root).T)[0], root * left.value
    factors = [_factors(column, frame, left.weight) for column in columns]
    groups: list[tuple[list[Term], Floats]] = [([(f,) for f in own], _ALONE) for own in factors]
    for one, other in combinations(factors[:_MOST_PAIRED], 2):
        pairs: list[Term] = [(f, g) for f in one[:_PAIRED_SHAPES] for g in other[:_PAIRED_SHAPES]]
        groups.append((pairs, _PAIRED))

    terms: list[Term] = []
    ridges: list[float] = []
    variances = left.unit * _SIZES[:, None] ** 2
    for group, prior in groups:
        if not group:
            continue
        design = np.array([values(term, frame) for term in group]) * root
        design -= design @ basis @ basis.T
        strength, axes = np.linalg.eigh(design @ design.T)
        ratio = variances * strength.clip(0)
        score = (axes.T @ (design @ target)) ** 2 * variances / (1 + ratio)
        evidence = np.log(prior) + 0.5 * (score - np.log1p(ratio)).sum(1)
        variance = np.average(variances[:, 0], weights=np.exp(evidence - evidence.max()))
        if variance * strength[-1] > _UNNOTICED:
            terms += group
            ridges += [left.noise / variance] * len(group)
    return terms, np.array(ridges)


def _factors(column: Column, frame: Frame, weight: Floats) -> list[Factor]:
    """Centred on the data, so that a pair's terms say nothing of either variable alone."""
    seen = np.bincount(frame[column], weight, column.size)
    if np.count_nonzero(seen) < 2:
        return []
    shapes = _shapes(column.size)
    return [
        Factor(column, table, "shape") for table in shapes - shapes @ seen[:, None] / seen.sum()
    ]


@lru_cache(maxsize=64)
def _shapes(size: int) -> Floats:
    """A line, a bend and a twist, whose variances sum to 1. Few values may be in any order."""
    degree = np.arange(1, min(size - 1, _SHAPES) + 1)[:, None]
    powers = np.vander(np.linspace(-1, 1, size), len(degree) + 1, increasing=True)
    shapes = np.linalg.qr(powers)[0].T[1:] / degree ** (0.5 if size <= _SHAPES + 1 else 1)
    return np.asarray(shapes / np.sqrt(shapes.var(1).sum()))
