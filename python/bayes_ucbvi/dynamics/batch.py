"""Transitions as numbered columns, which is how each conditional distribution reads them."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.core.arrays import Flags, Floats, Indices

# A linear combination of columns, as (column, coefficient) pairs.
Combination = tuple[tuple[int, float], ...]

FOLDS = 5


def single(column: int) -> Combination:
    """Return the combination that is one column alone."""
    return ((column, 1.0),)


def negated(combination: Combination) -> Combination:
    return tuple((column, -factor) for column, factor in combination)


def columns_of(*combinations: Combination) -> set[int]:
    """Return the columns that any of the combinations reads."""
    return {column for combination in combinations for column, _ in combination}


@dataclass
class Batch:
    """Some state-action pairs, and rows of their outcomes.

    The columns are the state's variables, the action's, the step, and then the next state's.

    Attributes:
        given: `(columns before the next state, pairs)`.
        features: `(pairs, features)`: the embedding of the state and the action.
        owners: The column that each feature belongs to.
        pair: Each row's pair, in rising order, or None where each pair has one row.
        later: The columns of the next state that are known so far, by row.
    """

    given: Floats
    features: Floats
    owners: Indices
    pair: Indices | None = None
    later: dict[int, Floats] = field(default_factory=dict)

    def __len__(self) -> int:
        return self.given.shape[1] if self.pair is None else len(self.pair)

    def __getitem__(self, combination: Combination) -> Floats:
        parts = [
            (self.later[c] if c in self.later else self.by_row(self.given[c]), factor)
            for c, factor in combination
        ]
        if len(parts) == 1 and parts[0][1] == 1:
            return parts[0][0]
        return sum((values * factor for values, factor in parts), np.zeros(len(self)))

    def by_row(self, of_pairs: NDArray[Any]) -> NDArray[Any]:
        """Repeat each pair's value for each of its rows."""
        return of_pairs if self.pair is None else of_pairs.take(self.pair, axis=0)

    def is_given(self, *combinations: Combination) -> bool:
        """Return whether these depend on the pair alone, and not on its outcome."""
        return max(columns_of(*combinations), default=0) < len(self.given)

    def pairs(self) -> "Batch":
        """Return a batch with one row for each pair, and no outcomes."""
        return Batch(self.given, self.features, self.owners)

    def branched(self, rows: Indices) -> "Batch":
        """Return these rows, which may repeat, as outcomes of the same pairs."""
        later = {column: values.take(rows) for column, values in self.later.items()}
        pair = rows if self.pair is None else self.pair.take(rows)
        return Batch(self.given, self.features, self.owners, pair, later)

    def take(self, rows: Indices | Flags) -> "Batch":
        """Return these rows, each as a pair of its own."""
        later = {column: values[rows] for column, values in self.later.items()}
        pair = rows if self.pair is None else self.pair[rows]
        return Batch(self.given[:, pair], self.features[pair], self.owners, None, later)


class Examples(NamedTuple):
    """The rows that a conditional distribution is fitted to, the most spread out first.

    Attributes:
        fold: Each row's cross-validation fold, below `FOLDS`.
        labels: The columns that hold labels, whose positions are no amounts.
        effort: From 0 to 1: the share of the usual rows that a search may use.
    """

    batch: Batch
    weight: Floats
    fold: Indices
    labels: frozenset[int]
    effort: float

    def take(self, rows: Indices | Flags) -> "Examples":
        """Return these rows."""
        batch = self.batch.take(rows)
        return self._replace(batch=batch, weight=self.weight[rows], fold=self.fold[rows])
