"""A small forest for each state variable, blended with a curve, and one for termination.

Each may depend on the state, the action, and the next values of the variables before it, so
variables that move together are predicted together.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.advisor.rows import Flags, Floats
from bayes_ucbvi.advisor.structure.anchors import find_anchor
from bayes_ucbvi.advisor.structure.causes import fewest_causes
from bayes_ucbvi.advisor.structure.columns import Column, Frame, Variables
from bayes_ucbvi.advisor.structure.curve import Curve
from bayes_ucbvi.advisor.structure.faint import Residuals, faint_terms
from bayes_ucbvi.advisor.structure.terms import Term, values
from bayes_ucbvi.advisor.trust import mixture_shares
from bayes_ucbvi.advisor.variables import Digits
from bayes_ucbvi.base import _core

# For each tree, the evidence that a split and a tilt must add. The first tree is the one explained.
_COSTS = [(1.5, 1.5), (0.0, 0.5), (6.0, 1.0)]
_LEAST_CHANCE = 1e-3  # spread over the values, since a leaf drops its rarest
_EXACT_WEIGHT = 8
_NOISY = 0.4  # the mean chance that a rule gives to what then happens
_HEDGE = 0.1  # so that a tree is not condemned for one value that its leaf had not seen
_LEAST_VARIANCE, _USUAL_VARIANCE = 0.02, 0.25  # of a next value, so that a rare one tilts little
_IDLE_OUTCOMES = 8  # of a cell, for variables on which nothing of worth depends
_LONGEST_CHANGE = 256  # values of a variable whose changes are modelled
_FEWEST_FOR_CURVE = 5  # values seen of a variable
_CURVE_PRIOR = np.array([2.0, 0.1])  # rows that the trees and the curve are credited with
_LEAST_SHARE = 0.2  # that is worth a curve


class Rule:
    """How one variable moves.

    Attributes:
        parents: The variables that any tree reads.
        sure_parents: Those that the first tree reads.
        usual: The chance of each next value, whatever the state.
        tested: The columns that the first tree reads.
    """

    def __init__(
        self,
        target: Column,
        features: Sequence[Column],
        anchors: Sequence[Column],
        frame: Frame,
        weight: Floats,
        fold: Flags,
    ) -> None:
        self.target, self.anchors = target, anchors
        self.features = [column.coarse for column in features]
        self._read = list(range(len(features)))
        inputs = *self._inputs(frame), frame[target]
        self._forest, self.held_out = self._grown(inputs, weight, fold)
        seen = np.bincount(frame[target], weight, target.size) + 0.5
        self.usual: Floats = seen / seen.sum()
        if np.average(self.held_out, weights=weight) < _NOISY:
            # Any noise has some pattern, so structure in it must also predict fresh cells.
            blind = self._grown((0 * inputs[0], *inputs[1:]), weight, fold)
            if (
                weight @ np.log(blind[1] / (self.held_out + _HEDGE * (blind[1] - self.held_out)))
                > 0
            ):
                self._forest, self.held_out = blind

        trees = [self._forest.nodes(tree).reshape(-1, 5) for tree in range(len(_COSTS))]
        self.nodes = trees[0]
        read = np.array([self._forest.features_read(tree) for tree in range(len(trees))])
        self._read = np.flatnonzero(read.any(0)).tolist()
        self.tested = [self.features[place] for place in np.flatnonzero(read[0])]
        self.anchored = self._anchors_of(self.nodes)
        used = [self.features[place] for place in self._read] + self._anchors_of(np.vstack(trees))
        self.parents = frozenset().union(*(column.variables for column in used))
        self.sure_parents = frozenset().union(*(c.variables for c in self.tested + self.anchored))
        self._faint: list[tuple[Term, float]] = []
        self._curve: Curve | None = None
        self._share = 0.0

    def smooth(
        self,
        columns: Sequence[Column],
        actions: Sequence[Column],
        frame: Frame,
        weight: Floats,
        fold: Flags,
    ) -> None:
        """Give a curve the share that it earns beside the trees, on cells that neither has seen."""
        if len(np.unique(frame[self.target])) < _FEWEST_FOR_CURVE:
            return
        curve = Curve(self.target, columns, actions, self.parents, frame, weight, fold)
        both = np.column_stack([self.held_out, self._floored(curve.held_out)])
        shares = mixture_shares(np.log(both), _CURVE_PRIOR)
        if shares[1] > _LEAST_SHARE:
            self._curve, self._share, self.held_out = curve, shares[1], both @ shares
            self.parents |= curve.parents
            if shares[1] > shares[0]:
                self.sure_parents |= curve.sure_parents

    def refine(self, given: Sequence[Column], frame: Frame, weight: Floats) -> None:
        """Tilt the forest by the faint effects of the `given` columns: one Newton step."""
        mean, variance = self._forest.moments(*self._inputs(frame)).reshape(-1, 2).T
        variance = variance + _LEAST_VARIANCE
        usual = max(np.average(variance, weights=weight), _USUAL_VARIANCE)
        left = Residuals((frame[self.target] - mean) / variance, weight * variance, 1, 1 / usual)
        terms, ridge = faint_terms(given, frame, left, np.ones((1, len(frame))))
        if terms:
            terms, ridge = [(), *terms], np.append(usual, ridge)
            design = np.array([values(term, frame) for term in terms])
            gram = design * left.weight @ design.T + np.diag(ridge)
            slopes = np.linalg.solve(gram, design @ (left.weight * left.value))
            self._faint = list(zip(terms, slopes.tolist(), strict=True))

    def _blend(self, frame: Frame) -> tuple[Floats, float]:
        cells, columns = frame.cells(), np.zeros((3, len(frame)))
        tilts = (slope * values(term, cells) for term, slope in self._faint)
        columns[0] = sum(tilts, np.zeros(len(cells))).take(frame.cell)
        if self._curve is not None:
            columns[1:] = self._curve.predict(frame)
        return columns, self._share

    def _grown(
        self, inputs: tuple[Any, Any, Any], weight: Floats, fold: Flags
    ) -> tuple[_core.Forest, Floats]:
        """The forest, and each row's chance under a tree of the other fold."""
        size = self.target.size
        halves = (
            _core.Forest(*inputs, weight * half, size, _COSTS[:1]).chances(
                *inputs[:2], np.zeros((3, len(weight))), 0, inputs[2]
            )
            for half in (fold, ~fold)
        )
        forest = _core.Forest(*inputs, weight, size, _COSTS)
        return forest, self._floored(np.where(~fold, *halves))

    def _anchors_of(self, nodes: Digits) -> list[Column]:
        feature, anchor = nodes[:, 0], nodes[:, 3]
        return [
            self.anchors[place - 1] for place in np.unique(anchor[(feature < 0) & (anchor > 0)])
        ]

    def _inputs(self, frame: Frame) -> tuple[NDArray[np.uint8], Digits]:
        features = np.zeros((len(self.features), len(frame)), np.uint8)
        for place in self._read:
            features[place] = frame[self.features[place]]
        anchors = np.zeros((1 + len(self.anchors), len(frame)), np.int32)
        for row, column in zip(anchors[1:], self.anchors, strict=True):
            row[:] = frame[column] + (int(column.amounts[0]) if column.parts else 0)
        return features, anchors

    def _floored(self, chances: Floats) -> Floats:
        return (1 - _LEAST_CHANCE) * chances + _LEAST_CHANCE / self.target.size

    def paths(self, node: int = 0) -> Iterator[tuple[int, list[Column]]]:
        """Each leaf of the first tree, and the columns tested on the way to it."""
        feature, *children = self.nodes[node, :3].tolist()
        if feature < 0:
            yield node, []
            return
        for child in children:
            for leaf, tests in self.paths(child):
                yield leaf, [self.features[feature], *tests]

    def is_certain(self, leaf: int) -> bool:
        return bool(self.nodes[leaf, 4] <= 2)

    def chances(self, frame: Frame) -> Floats:
        return self._floored(
            self._forest.chances(*self._inputs(frame), *self._blend(frame), frame[self.target])
        )

    def leaves(self, frame: Frame) -> Digits:
        return self._forest.leaves(*self._inputs(frame))

    def branch(
        self, frame: Frame, chance: Floats, most: int, keep_rows: bool
    ) -> tuple[Frame, Floats]:
        row, value, chance = self._forest.branch(
            *self._inputs(frame), *self._blend(frame), frame.cell, chance, most, keep_rows
        )
        frame = frame.take(row)
        frame.later[self.target] = value
        return frame, chance


class Dynamics:
    """The rules, fitted to a frame of outcomes. `fold` splits its cells in two, to test them.

    Attributes:
        derived: The sums and differences that were found, for the reward to depend on.
    """

    def __init__(
        self, variables: Variables, frame: Frame, weight: Floats, fold: Flags, exact: bool
    ) -> None:
        self._variables = variables
        # With no chance in a task, a rare event has a cause, and one sight of it is proof.
        weight = weight * _EXACT_WEIGHT if exact else weight
        self.rules: list[Rule] = []
        self.derived: list[Column] = []
        known = [*variables.state, *variables.action]
        earlier: list[Column] = []
        read: dict[Column, list[Column]] = {variables.ended: []}
        for now, after in zip(variables.state, variables.next, strict=True):
            anchors = [now] if 1 < now.size <= _LONGEST_CHANGE else []
            if anchors and now.size > 2:
                others = [column for column in known + earlier if column is not now]
                anchors += filter(None, [find_anchor(frame, weight, now, after, others)])
            features = known + anchors[1:] + earlier
            if exact:
                features = fewest_causes(frame, after, [now], known) + anchors[1:]
            read[after] = features
            self.rules.append(Rule(after, features, anchors, frame, weight, fold))
            moves = [_difference(after, anchor) for anchor in anchors]
            earlier += [after, *moves]
            self.derived += anchors[1:] + moves
        if frame[variables.ended].any():
            features = earlier + known
            if exact:
                features = fewest_causes(frame, variables.ended, [], variables.next, known)
            self.rules.append(Rule(variables.ended, features, [], frame, weight, fold))
        for rule in () if exact else self.rules:
            # Where one part of the action has an effect, another may well strengthen it.
            if 0 < len(rule.parents.intersection(variables.action)) < len(variables.action):
                rule.refine(variables.action, frame, weight)
        for rule in () if exact else self.rules:
            rule.smooth(read[rule.target], variables.action, frame, weight, fold)

    def needed_for(self, columns: frozenset[Column], surely: bool = False) -> frozenset[Column]:
        """These variables, termination, and all that they come to depend on, as next values.

        `surely` goes by the first tree alone.
        """
        later = {now: after for after, now in self._variables.now.items()}
        parents = {
            rule.target: rule.sure_parents if surely else rule.parents for rule in self.rules
        }
        needed: set[Column] = set()
        waiting = [*columns, self._variables.ended]
        while waiting:
            column = waiting.pop()
            if (column := later.get(column, column)) in parents and column not in needed:
                needed.add(column)
                waiting += parents[column]
        return frozenset(needed)

    def chances(self, frame: Frame) -> Floats:
        chances: Floats = np.prod([rule.chances(frame) for rule in self.rules], axis=0)
        if self.rules[-1].target is not self._variables.ended:
            chances[frame[self._variables.ended] != 0] *= _LEAST_CHANCE
        return chances

    def usual_chances(self, frame: Frame) -> Floats:
        return np.asarray(np.prod([rule.usual[frame[rule.target]] for rule in self.rules], axis=0))

    def outcomes(
        self, frame: Frame, most: int, needed: frozenset[Column], wanted: frozenset[Column]
    ) -> tuple[Frame, Floats]:
        """At most `most` outcomes for each cell, and their chances.

        The `needed` variables get nearly all of that room. Those not `wanted` either are left at 0.
        """
        chance = np.ones(len(frame))
        for rule in self.rules:
            if rule.target in needed:
                frame, chance = rule.branch(frame, chance, most, False)
        for rule in self.rules:
            if rule.target in wanted - needed:
                frame, chance = rule.branch(frame, chance, min(most, _IDLE_OUTCOMES), True)
        for column in *self._variables.next, self._variables.ended:
            frame.later.setdefault(column, np.zeros(len(frame), np.int32))
        return frame, chance


def _difference(after: Column, anchor: Column) -> Column:
    place = anchor.amounts if anchor.parts else np.arange(anchor.size)
    name = f"{after.name} - ({anchor.name})" if anchor.parts else f"change in {anchor.name}"
    return Column.sum(name, [(after, np.arange(after.size)), (anchor, -place)])
