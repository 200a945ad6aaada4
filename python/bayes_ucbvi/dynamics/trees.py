"""Bayesian trees for a discrete target, whose leaves hold its offset from an anchor."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.base import _core
from bayes_ucbvi.core.arrays import Floats, Indices
from bayes_ucbvi.dynamics.batch import Batch, Combination, Examples, columns_of, single
from bayes_ucbvi.dynamics.settings import ModelSettings

MOST_BINS = 64  # of a feature, as in the engine
LEAST_PROBABILITY = 1e-3  # spread over the values, since a leaf drops its rarest
_GOLDEN = (5**0.5 - 1) / 2
_MOST_OFFERS = 6  # terms whose evidence is computed, in each round of the search for an anchor


class Anchor(NamedTuple):
    """A place among the levels of a variable, from which its next value is measured.

    With no `unit` it is the level nearest to `column`. Otherwise it counts units from the first
    level, and stops at the ends only if it is `clipped`.
    """

    column: Combination
    levels: Floats
    unit: float = 0.0
    clipped: bool = True

    def __call__(self, batch: Batch) -> NDArray[np.int32]:
        if not self.unit:
            return nearest_level(self.levels, batch[self.column])
        place, size = np.rint((batch[self.column] - self.levels[0]) / self.unit), len(self.levels)
        return np.asarray(
            place.clip(*((0, size - 1) if self.clipped else (-size, 2 * size))), np.int32
        )


class Normal(NamedTuple):
    """A discretised normal distribution by row, in levels, and its share beside the trees."""

    centre: Floats | float = 0.0
    deviation: Floats | float = 0.0
    share: float = 0.0


def nearest_level(levels: Floats, values: Floats) -> NDArray[np.int32]:
    """Return the place of each value among rising `levels`."""
    return ((levels[1:] + levels[:-1]) / 2).searchsorted(values).astype(np.int32)


class Forest:
    """The mean of a few trees, grown by the engine on Dirichlet-multinomial evidence.

    Attributes:
        held_out: The probability of each example's value, by a tree of the other half.
        parents: The columns that the first tree reads.
    """

    def __init__(
        self,
        examples: Examples,
        target: NDArray[np.int32],
        size: int,
        columns: Sequence[Combination],
        anchors: Sequence[Anchor],
        settings: ModelSettings,
    ) -> None:
        batch, costs = examples.batch, list(settings.tree_costs)
        self._size, self._anchors, self._columns = size, anchors, columns
        self._edges = [_edges(batch[column], target if size == 2 else None) for column in columns]
        self._read: Sequence[int] = range(len(columns))
        inputs, odd = self._inputs(batch), examples.fold % 2 == 1
        halves = [
            _core.Forest(*inputs, target, examples.weight * half, size, costs[:1]).chances(
                *inputs, *_blend(Normal(), len(target)), target
            )
            for half in (odd, ~odd)
        ]
        self.held_out = self.floored(np.where(~odd, *halves))
        # Any noise has some pattern, so structure in it must also predict the other half.
        counts = [np.bincount(target, examples.weight * half, size) + 1 for half in (odd, ~odd)]
        blind = np.where(~odd, *(count[target] / count.sum() for count in counts))
        hedged = self.held_out + 0.1 * (blind - self.held_out)
        if blind.mean() < 0.6 and examples.weight @ np.log(hedged / blind) < settings.term_cost:
            self.held_out, self._anchors, self._read = blind, [], []
            inputs = self._inputs(batch)
        self._forest = forest = _core.Forest(*inputs, target, examples.weight, size, costs)
        read = np.array([forest.features_read(tree) for tree in range(len(costs))])
        self._read = np.flatnonzero(read.any(0)).tolist()
        used = [anchors[place - 1] for place in set(forest.leaf_anchors()) - {0}]
        tested = [columns[place] for place in np.flatnonzero(read[0]).tolist()]
        self.parents = columns_of(*tested, *(anchor.column for anchor in used))

    def probability(self, batch: Batch, target: NDArray[np.int32], normal: Normal) -> Floats:
        """Return the probability of each row's `target`, with no floor."""
        return self._forest.chances(*self._inputs(batch), *_blend(normal, len(batch)), target)

    def branch(
        self, batch: Batch, probability: Floats, normal: Normal, most: int, uniforms: Floats
    ) -> tuple[Indices, NDArray[np.int32], Floats]:
        """Split each row by the target, and return each branch's row, value and probability.

        Each pair keeps at most `most` branches, drawn without bias by its entry of `uniforms`.
        With 0, each row keeps one.
        """
        pair, uniforms = batch.pair, batch.by_row(uniforms)
        if pair is None or not most:
            rank = 0 if pair is None else np.arange(len(pair)) - pair.searchsorted(pair)
            pair, uniforms = np.arange(len(batch)), (uniforms + rank * _GOLDEN) % 1
        inputs = *self._inputs(batch), *_blend(normal, len(batch))
        row, value, probability = self._forest.branch(
            *inputs, pair.astype(np.int32), probability, max(most, 1), uniforms
        )
        return row.astype(np.int64), value, probability

    def floored(self, probability: Floats) -> Floats:
        """Return probabilities mixed with a little of the uniform distribution."""
        return (1 - LEAST_PROBABILITY) * probability + LEAST_PROBABILITY / self._size

    def _inputs(self, batch: Batch) -> tuple[NDArray[np.uint8], NDArray[np.int32]]:
        features = np.zeros((len(self._columns), len(batch)), np.uint8)
        for place in self._read:
            column = self._columns[place]
            if batch.is_given(column):
                features[place] = batch.by_row(
                    self._edges[place].searchsorted(batch.pairs()[column])
                )
            else:
                features[place] = self._edges[place].searchsorted(batch[column])
        places = [np.zeros(len(batch), np.int32), *(anchor(batch) for anchor in self._anchors)]
        return features, np.array(places)


def find_anchor(
    examples: Examples, own: int, after: Floats, levels: Floats, offers: Sequence[Combination],
    settings: ModelSettings,
) -> Anchor | None:  # fmt: skip
    """Return the sum, such as `stock + order`, that best predicts a count, by greedy search.

    It is None where none has more evidence than the count's own value, which is column `own`.
    """
    batch, weight, unit = examples.batch, examples.weight, float(levels[1] - levels[0])
    target = nearest_level(levels, after)

    def evidence(anchor: Anchor, *tested: Combination) -> float:
        features = np.array([_edges(batch[c]).searchsorted(batch[c]) for c in tested], np.uint8)
        places = np.array([0 * target, anchor(batch)])
        inputs = features.reshape(-1, len(target)), places, target, weight
        return _core.Forest(*inputs, len(levels), [(0, 0)]).evidence()

    table = np.array([batch[offer] for offer in offers]).reshape(-1, len(after))
    table -= table.mean(1, keepdims=True)
    squares = (table**2).sum(1) + 1e-100

    def extended(terms: Combination) -> list[tuple[Anchor, Combination]]:
        slopes = table @ (after - batch[terms]) / squares
        found = []
        for place in np.argsort(-(slopes**2) * squares, kind="stable")[:_MOST_OFFERS]:
            # The ends hide part of a slope, so a weak one may still be a whole step.
            for factor in sorted({np.sign(slopes[place]), round(slopes[place])} - {0}):
                total = terms + tuple((c, float(factor * x)) for c, x in offers[place])
                found += [
                    (Anchor(total, levels, unit, cut), offers[place]) for cut in (False, True)
                ]
        return found

    best = start = Anchor(single(own), levels, unit)
    for _ in range(settings.anchor_terms):
        options = extended(best.column) + (extended(()) if best is start else [])
        scores = [evidence(anchor) - anchor.clipped for anchor, _ in options]
        needed, longer = evidence(best) + settings.term_cost, None
        for place in np.argsort(scores)[::-1][:_MOST_OFFERS]:
            anchor, added = options[place]
            # A state that only shifts the odds, as a season does a demand, is left to the trees.
            is_state = added[0][0] < len(batch.later)
            if scores[place] > max(needed, evidence(best, added) if is_state else needed):
                longer = anchor
                break
        if longer is None:
            break
        best = longer
    return None if best is start else best


def _blend(normal: Normal, rows: int) -> tuple[Floats, float]:
    columns = np.empty((2, rows))
    columns[0], columns[1] = normal.centre, normal.deviation
    return columns, normal.share


def _edges(values: Floats, event: NDArray[np.int32] | None = None) -> Floats:
    """Return the edges of a feature's bins. Half are placed among the rows of a rare `event`."""
    levels = np.unique(values)
    if levels[-1] - levels[0] < MOST_BINS - 2 and not (levels % 1).any():
        return np.arange(levels[0] - 0.5, levels[-1] + 1)
    if len(levels) < MOST_BINS:
        return (levels[1:] + levels[:-1]) / 2
    groups = (
        [levels] if event is None or not event.any() else [levels, np.unique(values[event > 0])]
    )
    shares = np.linspace(0, 1, MOST_BINS // 4)
    chosen = np.concatenate([np.quantile(group, shares, method="nearest") for group in groups])
    places = np.unique(levels.searchsorted(chosen)[:, None] + [0, 1]).clip(1, len(levels) - 1)
    return np.unique((levels[places] + levels[places - 1]) / 2)[: MOST_BINS - 1]
