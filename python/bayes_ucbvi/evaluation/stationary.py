"""The observed outcomes of an infinite-horizon task. Its tables have one step, which repeats.

All three objectives are discounted sums. An average is their limit as the discount nears 1, which
also holds where a chain is periodic or has several recurrent classes.
"""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from bayes_ucbvi.base import _core
from bayes_ucbvi.base.forks import cached_property
from bayes_ucbvi.core.arrays import Flags, Floats, Indices
from bayes_ucbvi.evaluation.connectivity import LASTING, Connectivity
from bayes_ucbvi.evaluation.sample import PolicyTable, Sample, Sensitivity, Unseen
from bayes_ucbvi.models.infinite_horizon import SparseMDP

# 1 - discount. An average's sums lose as many bits to rounding, so its rate is no smaller.
AVERAGE_RATE, TOTAL_RATE = 2.0**-24, 2.0**-40

_UNBOUNDED = 2.0**24  # rewards: a total beyond this comes from a run that never terminates
_SWEEPS = 2000  # that solving for the optimal policy costs about as much as
_SAME_AVERAGE = 2.0**-12  # of the range of rewards
_RARE = 20  # visits to a state
_MOST_ROUNDS = 12  # of improving a baseline
_TOLERANCE = 1e-8  # of the largest reward, in Bellman's residuals


@dataclass(eq=False)
class StationarySample(Sample):
    """An untried pair may be absorbing, and is then worth what `untried` says.

    But a state that was seldom reached, `k` times, may be transient: its untried pairs hold for
    `k * k` steps, at the reward that `untried` stands for, and then lead back. That is assumed if
    it was never left, if the policy also takes a tried action there, or in `likeliest()`.
    """

    solver: _core.ChainSolver = field(default_factory=_core.ChainSolver)
    escapes: bool = False  # whether a few steps that never got away are put down to chance
    whole: "StationarySample | None" = None  # the sample that this is a part of
    narrowed: bool = False  # whether it lacks only the pairs that a policy never takes

    def __post_init__(self) -> None:
        super().__post_init__()
        self._optima: dict[float, tuple[Indices, Floats]] = {}
        self._aim = _TOLERANCE * (np.abs(self.reward).max(initial=0) or 1)

    @property
    def work(self) -> int:
        return _SWEEPS * len(self.count)

    @cached_property
    def graph(self) -> Connectivity:
        return self.whole.graph if self.whole and self.narrowed else Connectivity(self)

    @cached_property
    def _rare(self) -> Flags:
        return np.asarray((self.graph.visits < _RARE) & (self.graph.back != np.arange(self.states)))

    @cached_property
    def _transient(self) -> Flags:
        """The states that are so under any policy."""
        return np.asarray(self._rare & (self.escapes | (self.graph.visits == 0)))

    @cached_property
    def _escape(self) -> Floats:
        """Each pair's probability of leading back."""
        stays = self.means(self.next == self.row[self.pair_of_atom]) == 1
        thin = self.graph.trailing[self.row] | (stays & (self.visits < LASTING))
        return np.asarray(self.escapes * thin / (self.visits + 1))

    @cached_property
    def _pair_rows(self) -> Indices:
        return np.asarray(np.arange(len(self.row)) + 2 * self.row)

    @cached_property
    def _atom_entries(self) -> Indices:
        pair = self.pair_of_atom
        return np.asarray(np.arange(len(pair)) + pair + 3 * self.row[pair])

    @cached_property
    def _model(self) -> SparseMDP:
        """The plug-in model. A pair's outcomes are its atoms and its escape.

        After its pairs, each state has two rows for its untried actions: transient and absorbing.
        """
        own, back = np.arange(self.states), self.graph.back
        first_row = self.first_pair + 2 * np.arange(self.states + 1)
        lengths = np.ones(first_row[-1], np.int64)
        lengths[self._pair_rows], lengths[first_row[1:] - 2] = np.diff(self.first_atom) + 1, 2
        first = np.append(0, lengths.cumsum())
        probability, successor = np.ones(first[-1]), np.full(first[-1], self.states, np.int32)
        kept, release = (1 - self._escape) / self.visits, np.maximum(self.graph.arrivals, 1) ** -2.0
        for entries, to, chance in (
            (self._atom_entries, self.next, self.count * kept[self.pair_of_atom]),
            (first[self._pair_rows + 1] - 1, back[self.row], self._escape),
            (first[first_row[1:]] - 3, own, 1 - release),
            (first[first_row[1:]] - 2, back, release),
        ):
            successor[entries], probability[entries] = to, chance
        reward = np.zeros(len(lengths))
        reward[self._pair_rows] = self.means(self.reward)
        rounding = float(lengths.max() * np.finfo(float).eps)
        parts = first_row, first, probability, successor, reward, rounding, self.threads
        return SparseMDP(self.states, True, *parts)

    def _rewards(self, untried: Floats) -> Floats:
        """Return the plug-in reward of each of the model's rows."""
        reward, last = self._model.reward.copy(), self._model.first_row[1:] - 1
        reward[last - 1] = np.interp(untried[0], self.bounds[:, 0], self.reward_range)
        reward[last] = untried[0]
        return reward

    def _row_shares(self, policy: PolicyTable) -> Floats:
        """Return a policy's share of each of the model's rows."""
        table = policy[0] if policy.ndim == 3 else np.eye(self.actions)[policy[0]]
        taken, untried = table.take(self.pair_place), table.copy()
        untried.put(self.pair_place, 0)
        mixes = np.bincount(self.row, taken, self.states) > 0
        shares = np.zeros(len(self._model.reward))
        shares[self._pair_rows] = taken
        transient = self._transient | (self._rare & mixes)
        shares[self._model.first_row[1:] - 1 - transient] = np.einsum("sa->s", untried)
        return shares

    def _solved(self, shares: Floats, probability: Floats, x: Floats, transposed: bool) -> Floats:
        aim = _TOLERANCE if transposed else max(self._aim, 1e-15 * np.abs(x).max())
        self.solver.solve(self._model, shares, probability, self.discount, aim, transposed, x)
        return x

    def drawn_values(
        self,
        policy: PolicyTable | None,
        untried: Floats,
        steps: int,
        weights: Floats | None = None,
        unseen: Unseen | None = None,
    ) -> Floats:
        """An unseen outcome counts to the first order, as a reward."""
        if policy is None and weights is None and not unseen:
            return self._optimum(untried)[1][None, None]
        draws = len(unseen.shares) if unseen else 1 if weights is None else len(weights)
        probability = np.tile(self._model.probability, (draws, 1))
        reward = np.tile(self._rewards(untried), (draws, 1))
        if weights is not None and len(self.count):
            weights = weights + 1e-60  # a drawn one can underflow, and a pair must keep some
            weights /= np.add.reduceat(weights, self.first_atom[:-1], 1)[:, self.pair_of_atom]
            probability[:, self._atom_entries] = weights * (1 - self._escape)[self.pair_of_atom]
            means = np.add.reduceat(weights * self.reward, self.first_atom[:-1], 1)
            reward[:, self._pair_rows] = means
        if unseen:
            q = self._row_values(self.values(policy, untried), untried)[self._pair_rows]
            gaps = unseen.target[self.row] - q
            reward[:, self._pair_rows] += unseen.shares * gaps * ((gaps > 0) == unseen.raises)
        if policy is None:
            start = self._optimum(untried)[1]
            found = [self._best(*draw, start)[1] for draw in zip(probability, reward, strict=True)]
            return np.array(found)[:, None]
        shares = self._row_shares(policy)
        pay = np.add.reduceat(shares * reward, self._model.first_row[:-1], 1)
        return self._solved(shares, probability, pay, False)[:, None]

    def _row_values(self, values: Floats, untried: Floats) -> Floats:
        return self._rewards(untried) + self.discount * self._model.means(values[0])

    def q_values(self, values: Floats, untried: Floats) -> Floats:
        by_row = self._row_values(values, untried)
        q = np.repeat(by_row[self._model.first_row[1:] - 1 - self._transient], self.actions)
        q[self.pair_place] = by_row[self._pair_rows]
        return q.reshape(1, self.states, self.actions)

    @cached_property
    def _row_actions(self) -> Indices:
        """The action that each row stands for in a greedy policy, or -1 if it may not be taken."""
        actions = np.full(len(self._model.reward), -1)
        actions[self._pair_rows] = np.where(self.allowed.take(self.pair_place), self.action, -1)
        untried = self.allowed[0] & (self.dense(self.visits)[0] == 0)
        rows = self._model.first_row[1:] - 1 - self._transient
        actions[rows] = np.where(untried.any(1), untried.argmax(1), -1)
        return actions

    def _best(self, probability: Floats, reward: Floats, start: Floats) -> tuple[Indices, Floats]:
        """Return the optimal rows and values. Rewards are shaped by `start`, as a warm start."""
        usable = self._row_actions >= 0
        ends = usable[self._model.first_row[1:] - 1].any() or (self.next == self.states).any()
        reward = np.where(usable, reward, -np.inf)
        model = replace(self._model, ends=bool(ends), probability=probability, reward=reward)
        shaped = model.paying(model.advantages(start, self.discount)[0])
        found, offset = shaped.iterate(self.discount, self._aim)
        return found.rows, start + found.values + offset

    def _optimum(self, untried: Floats) -> tuple[Indices, Floats]:
        if untried[0] not in self._optima:
            plain = self._model.probability, self._rewards(untried)
            self._optima[untried[0]] = self._best(*plain, np.zeros(self.states))
        return self._optima[untried[0]]

    def best_policy(self) -> PolicyTable:
        """In a state with no data, it takes the allowed action that the whole sample tried most."""
        whole, likeliest = self.whole or self, self.likeliest()
        usual = np.where(self.allowed, whole.dense(whole.visits), -1).argmax(2)
        best = likeliest._row_actions[likeliest._optimum(self.bounds[0])[0]]
        return np.where(self.graph.visits > 0, best, usual).astype(np.int32)

    def _later(self, values: Floats) -> Floats:
        return values

    def extreme_targets(
        self, policy: PolicyTable | None, low: Floats, high: Floats, familiar: Any = True
    ) -> Floats:
        """Return `(4, S)`, by the state that the outcome leaves."""
        known, low, high = self.graph.visits > 0, low[0], high[0]
        near = known & familiar
        if not self.average:
            near, known = (some if some.any() else ~self.ends for some in (near, known))
            usual = sorted([high[near].min(), low[near].max()])
            after = np.array([*usual, low[known].min(), high[known].max()])
            return np.repeat(self._with_rewards(after[:, None]), self.states, 1)
        # Under an average, the least chance of a move to another recurrent class would decide all.
        # So an outcome stays in its region, and leads to no average but those of the states near.
        graph, whole = self.graph, self.whole if self.whole and self.narrowed else self
        table = self.best_policy() if policy is None else policy
        shares = table if table.ndim == 3 else np.eye(self.actions)[table]
        regions = graph.regions(shares.take(whole.place) > 0)
        free, middle = known & (high - low < np.ptp(self.bounds) / 2), (low + high) / 2
        among = np.ones_like(free)
        if len(seen := middle[free & near]):
            slack = _SAME_AVERAGE * np.ptp(self.bounds)
            among = free & (seen.min() - slack <= middle) & (middle <= seen.max() + slack)
        if self.escapes:
            low = high = middle
        ends = [-graph.extremes(-low, regions, among), graph.extremes(high, regions, among)]
        return self._with_rewards(np.array(2 * ends))

    def typical_targets(self, values: Floats) -> Floats:
        if self.average:
            return self.graph.means(values[0])
        return np.repeat(super().typical_targets(values), self.states)

    def sensitivity(
        self, policy: PolicyTable, start: Floats, values: Floats, targets: Floats
    ) -> Sensitivity:
        shares = self._row_shares(policy)
        visits = self._solved(shares, self._model.probability[None], start[None].copy(), True)
        flow = visits.clip(0)[0, self.row] * shares[self._pair_rows]
        score = (flow * (1 - self._escape))[self.pair_of_atom] * self.deviations(values)
        q = self._row_values(values, self.bounds[0])[self._pair_rows]
        return Sensitivity(visits.clip(0), score, flow * (targets[:, self.row] - q))

    def improved(self, shares: Floats, threshold: Floats, most_shrinkage: float) -> Floats:
        """Policy iteration, where each round improves `shares` on the last round's values."""
        better, middle, visits = shares, self.bounds.mean(0), self.dense(self.visits)
        pooled = visits / np.maximum(visits.sum(2, keepdims=True), 1)
        # An untried action is taken to do what its state's others do.
        imputed = (visits == 0) & pooled.any(2, keepdims=True)
        for _ in range(_MOST_ROUNDS):
            moved = np.einsum("hsa,hsa->hs", better, imputed)[..., None]
            values = self.values(better * ~imputed + moved * pooled, middle)
            last, better = better, shares.copy()
            _core.improve_shares(self, threshold, most_shrinkage, self.bounds, values, better)
            if np.array_equal(last, better):
                break
        return better

    def familiar(self, policy: PolicyTable, start: Floats) -> Any:
        if not self.average:
            return True
        model, shares = self._model, self._row_shares(policy)
        taken = np.repeat(shares, np.diff(model.first)) * model.probability > 0
        source = np.repeat(np.arange(self.states), np.diff(model.first[model.first_row]))
        return self.graph.reached(source[taken], model.successor[taken], start > 0)

    def half_ranges(self, rows: Indices, shared: Flags) -> Floats:
        transient = self._transient[rows] & (shared | (self.graph.visits[rows] == 0))
        return np.asarray(np.where(transient, np.ptp(self.reward_range), np.ptp(self.bounds)) / 2)

    def absorbs(self, rows: Indices) -> Flags:
        return ~self._transient[rows]

    def likeliest(self) -> Self:
        return replace(self, escapes=True)

    def recounted(self, count: Floats) -> Self:
        part = super().recounted(count)
        part.whole, part.narrowed = self.whole or self, False
        return part

    def used_by(self, policy: PolicyTable) -> Self:
        part = super().used_by(policy)
        part.narrowed = True
        return part

    def steps(self, occupancy: Floats) -> float:
        return 1 / AVERAGE_RATE if self.average else min(occupancy.sum(), self.count.sum() + 1)

    def reported(self, values: Any) -> Floats:
        if self.discount == 1 - TOTAL_RATE:
            values = np.where(np.abs(values) > _UNBOUNDED, np.copysign(np.inf, values), values)
        return super().reported(values)
