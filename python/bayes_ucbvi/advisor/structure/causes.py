"""In a task with no chance, the fewest variables that settle another."""

import math
from collections.abc import Sequence

import numpy as np

from bayes_ucbvi.advisor.structure.columns import Column, Frame


def fewest_causes(
    frame: Frame, target: Column, kept: Sequence[Column], *offers: Sequence[Column]
) -> list[Column]:
    """`kept`, and what it needs of one offer to settle the target in every row.

    Columns of many values are dropped first, since they could tell rows apart by accident.
    """

    def settles(columns: Sequence[Column]) -> bool:
        key = np.zeros(len(frame), np.int64)
        for column in columns:
            key = np.unique(key * column.size + frame[column], return_inverse=True)[1]
        some = np.empty(key.max() + 1, np.int32)
        some[key] = frame[target]
        return bool((some[key] == frame[target]).all())

    def thinned(offer: Sequence[Column]) -> list[Column]:
        columns = [*kept, *(column for column in offer if column not in kept)]
        for column in sorted(columns[len(kept) :], key=lambda column: -column.size):
            if settles(rest := [other for other in columns if other is not column]):
                columns = rest
        return columns

    found = [thinned(offer) for offer in offers if settles([*kept, *offer])]
    return min(found, key=lambda columns: math.prod(column.size for column in columns))
