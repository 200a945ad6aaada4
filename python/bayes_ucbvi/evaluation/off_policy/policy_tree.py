"""A policy tree on doubly robust scores (Athey and Wager, 2021).

It is grown where effects differ significantly, as a causal tree is, and pruned by its gain.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse, stats

from bayes_ucbvi.core.tree import Leaf, Node, Split
from bayes_ucbvi.evaluation.off_policy.data import Covariate, Floats, Ints, OffPolicySettings

_BINS = 256  # the last holds blanks and rare labels, which fail every test


class TreeLearner:
    """Fits trees to scores on subsets of one log's rows, whose state it bins once."""

    def __init__(self, state: Sequence[Covariate], rows: int, settings: OffPolicySettings) -> None:
        self._state, self._settings = state, settings
        self._values: list[Floats] = []  # each bin's label, or its least number
        self._bins = np.zeros((rows, len(state)), np.uint8)
        for place, (_, values, categorical) in enumerate(state):
            known = values[~np.isnan(values)]
            kept, counts = np.unique(known, return_counts=True)
            if len(kept) >= _BINS and categorical:
                kept = np.sort(kept[np.argsort(-counts)[: _BINS - 1]])
            elif len(kept) >= _BINS:
                kept = np.unique(np.quantile(known, np.arange(_BINS - 1) / _BINS, method="lower"))
            inside = np.isin(values, kept) if categorical else ~np.isnan(values)
            bins = kept.searchsorted(values, "right") - 1
            self._bins[:, place] = np.where(inside, bins, _BINS - 1)
            self._values.append(kept)

    def fit(
        self, scores: Floats, weight: Floats, count: Floats, rows: Ints, leaves: int, alpha: float
    ) -> Node:
        """Fit each action's gain over the baseline, `(rows, actions)`, splitting at level `alpha`.

        A row counts as `count` independent ones.
        """
        rows = rows[weight[rows] > 0]
        self._scores, self._weight, self._count, self._leaves = scores, weight, count, leaves
        return max(self._grow(rows, 0, alpha).values(), key=lambda option: option[0])[1]

    def advice(self, node: Node, rows: Ints) -> Ints:
        """Return the tree's action in each of `rows`, or -1 where the baseline stays."""
        if isinstance(node, Leaf):
            return np.full(len(rows), -1 if node.action is None else int(node.action[0]))
        passes, found = self._passes(node, rows), np.empty(len(rows), np.int64)
        found[passes] = self.advice(node.yes, rows[passes])
        found[~passes] = self.advice(node.no, rows[~passes])
        return found

    def blends(
        self, dear: Node, cheap: Node, gain: Floats, cost: Floats, rows: Ints
    ) -> Iterator[Node]:
        """Yield trees that are `dear` on one side of a split, at ever less of its whole `cost`.

        `gain` and `cost` are those of `dear` over `cheap` in each of `rows`.
        """
        sums = self._histograms(rows, np.c_[gain, cost])
        orders = np.tile(np.arange(_BINS), (len(self._state), 1))
        for place in np.flatnonzero([column.categorical for column in self._state]).tolist():
            gains, costs = sums[place, :-1].T
            orders[place, :-1] = np.argsort(-gains / np.where(costs != 0, abs(costs), np.nan))
        below = np.take_along_axis(sums, orders[..., None], 1).cumsum(1)
        sides = np.stack([below, below[:, -1:] - below])
        for share in np.linspace(1, 0.04, 25) if self._state else ():
            gains = np.where(sides[..., 1] <= share * cost.sum(), sides[..., 0], -np.inf)
            above, place, cut = map(int, np.unravel_index(gains.argmax(), gains.shape))
            split = self._cut(place, orders[place], cut + 1)
            yield replace(split, yes=cheap if above else dear, no=dear if above else cheap)

    def _histograms(self, rows: Ints, values: Floats) -> Floats:
        """Return the sums of `values` in each column's bins, `(columns, bins, values)`."""
        width = len(self._state)
        places = (self._bins[rows] + _BINS * np.arange(width)).ravel()
        layout = np.ones(len(places)), places, width * np.arange(len(rows) + 1)
        sums = sparse.csc_array(layout, (width * _BINS, len(rows))) @ values
        return np.reshape(sums, (width, _BINS, values.shape[1]))

    def _cut(self, place: int, order: Ints, bins: int) -> Split:
        """Return the test that passes a column's first `bins` bins, in this order."""
        values, column, blank = self._values[place], self._state[place], Leaf(None)
        if column.categorical:
            among = sorted(int(values[each]) for each in order[:bins] if each < len(values))
            return Split(place, blank, blank, among=tuple(among))
        beyond = np.nanmax(column.values, initial=0) + 1
        return Split(place, blank, blank, float(values[bins] if bins < len(values) else beyond))

    def _passes(self, split: Split, rows: Ints) -> np.ndarray:
        column = self._state[split.variable].values[rows, None]
        return split.passes(np.broadcast_to(column, (len(rows), len(self._state))))

    def _grow(self, rows: Ints, depth: int, alpha: float) -> dict[int, tuple[float, Node]]:
        """Return for each number of leaves the best subtree, after its gain less its error."""
        parts = self._weight[rows, None] * self._scores[rows]
        gains = parts.sum(0) - np.sqrt((parts**2 / self._count[rows, None]).sum(0))
        leaf = Leaf((float(gains.argmax()),) if gains.max() > 0 else None)
        best: dict[int, tuple[float, Node]] = {1: (max(gains.max(), 0), leaf)}
        if depth >= min(self._leaves - 1, 7) or not self._state or len(rows) < 2:
            return best
        p_value, split = self._split(rows)
        # The root is split on trial, since two columns may matter only together.
        if p_value == np.inf or (p_value > alpha and depth):
            return best
        passes, below = self._passes(split, rows), alpha if p_value <= alpha else alpha / 25
        sides = [self._grow(part, depth + 1, below) for part in (rows[passes], rows[~passes])]
        for left, (gain, yes) in sides[0].items():
            for right, (more, no) in sides[1].items():
                size = left + right
                earned = size > 2 or (p_value <= alpha and yes != no)
                if earned and size <= self._leaves and gain + more > best.get(size, best[1])[0]:
                    best[size] = gain + more, replace(split, yes=yes, no=no)
        return best

    def _split(self, rows: Ints) -> tuple[float, Split]:
        """Return the split across which effects differ most, after its Bonferroni p-value."""
        weight, count, width = self._weight[rows], self._count[rows], len(self._state)
        effects = self._scores[rows] - self._scores[rows].mean(1, keepdims=True)
        effects = effects[:, 1:] if effects.shape[1] == 2 else effects
        parts = weight[:, None] * (effects - weight @ effects / weight.sum())
        sums = self._histograms(rows, np.c_[weight, count, parts, parts**2 / count[:, None]])
        actions = parts.shape[1]
        orders, used = np.tile(np.arange(_BINS), (width, 1)), (sums[..., 0] > 0).sum(1)
        labelled = np.array([column.categorical for column in self._state])
        for place in np.flatnonzero(labelled).tolist():  # in the order of their mean effects
            totals, size = sums[place, :, 2 : 2 + actions], sums[place, :, 0]
            means = totals / np.where(size > 0, size, np.nan)[:, None]
            orders[place, :-1] = means[:-1, np.nansum(means * totals, 0).argmax()].argsort()
        left = np.take_along_axis(sums, orders[..., None], 1).cumsum(1)
        whole, least = left[:, -1:], self._settings.leaf_rows
        share = (left[..., :1] / whole[..., :1]).clip(1e-9, 1 - 1e-9)
        squares, every = left[..., -actions:], whole[..., -actions:]
        welch = (1 - share) ** 2 * squares + share**2 * (every - squares)
        variance = np.maximum(welch, share * (1 - share) * every) + 1e-9 * every.max() + 1e-100
        statistic = (left[..., 2 : 2 + actions] ** 2 / variance).max(2)
        statistic[(left[..., 1] < least) | (whole[..., 1] - left[..., 1] < least)] = -1
        peak, freedom = statistic.max(1), np.where(labelled, (used - 1).clip(1), 1)
        tries = width * actions * np.where(labelled, 1, (used - 1).clip(1, 20))
        p_values = np.where(peak < 0, np.inf, stats.chi2.sf(peak, freedom) * tries)
        place = int(np.lexsort([freedom - peak, p_values])[0])
        return p_values[place], self._cut(place, orders[place], int(statistic[place].argmax()) + 1)
