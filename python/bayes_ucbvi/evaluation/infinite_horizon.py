"""A sample of a task with no end. Its tables have one step, which follows itself.

All three objectives are discounted sums. An average is the limit of those as the discount nears 1,
which also holds where a chain is periodic or has several closed classes.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.base import _core
from bayes_ucbvi.base.forks import cached_property
from bayes_ucbvi.evaluation.chains import DENSE, Solver
from bayes_ucbvi.evaluation.links import LASTING, Links, reached
from bayes_ucbvi.evaluation.sample import Floats, Flows, Sample, Table, Unseen

# What a step loses. An average's sums lose as many bits to rounding, so its is no smaller.
AVERAGE_LOSS, TOTAL_LOSS = 2.0**-24, 2.0**-40

_UNBOUNDED = 2.0**24  # rewards: a total beyond this comes of a run that never ends
_FLOATS_AT_ONCE = 2**21
_SWEEPS = 2000  # that solving for the best policy costs about as much as
_SAME_AVERAGE = 2.0**-12  # of the range of rewards
_RARE = 20  # visits to a state
_MOST_ROUNDS = 12  # of improving a baseline


@dataclass(eq=False)
class Endless(Sample):
    """An untried cell may be a trap, and is worth what `untried` says.

    But a state that was seldom reached, `k` times, may only be passed through: its untried cells
    hold for `k * k` steps, at the reward that `untried` stands for, and then lead back. That is so
    if it was never left, if the policy also takes a tried action there, or in `likeliest()`.
    """

    solver: Solver
    leaks: bool = False  # whether a few steps that never got away are taken for chance
    whole: "Endless | None" = None  # the sample that this is a part of
    narrowed: bool = False  # whether it lacks only the cells that a policy never takes

    @property
    def work(self) -> int:
        return _SWEEPS * len(self.count)

    @cached_property
    def links(self) -> Links:
        return self.whole.links if self.whole and self.narrowed else Links(self)

    @cached_property
    def _rare(self) -> NDArray[np.bool_]:
        links = self.links
        return np.asarray((links.visits < _RARE) & (links.back != np.arange(self.states)))

    @cached_property
    def _passing(self) -> NDArray[np.bool_]:
        """Whatever the policy."""
        return np.asarray(self._rare & (self.leaks | (self.links.visits == 0)))

    @cached_property
    def _release(self) -> Floats:
        return np.asarray(1 / np.maximum(self.links.arrivals, 1) ** 2)

    def _untried_shares(self, shares: Floats) -> tuple[Floats, Floats]:
        """By state: those that pass through, and those that may be trapped."""
        unknown = (shares * ~self._tried).sum(2)
        passing = self._passing | (self._rare & (shares * self._tried).any(2))
        return unknown * passing, unknown * ~passing

    @cached_property
    def _tried(self) -> NDArray[np.bool_]:
        return self.spread_out(self.visits > 0)

    @cached_property
    def _leak(self) -> Floats:
        """Each cell's chance of leading back."""
        if not self.leaks:
            return np.zeros(len(self.action))
        stays = self.means(self.next == self.row[self.cell_of_atom]) == 1
        thin = self.links.trailing[self.row] | (stays & (self.visits < LASTING))
        return np.asarray(thin / (self.visits + 1))

    @cached_property
    def _edges(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Those of the atoms, of each state to itself, and of each state back."""
        own, source = np.arange(self.states), self.row[self.cell_of_atom]
        target = np.concatenate([self.next % self.states, own, self.links.back])
        return np.concatenate([source, own, own]), target

    def likeliest(self) -> Self:
        return replace(self, leaks=True)

    def recounted(self, count: Floats) -> Self:
        part = super().recounted(count)
        part.whole, part.narrowed = self.whole or self, False
        return part

    def used_by(self, policy: Table) -> Self:
        part = super().used_by(policy)
        part.narrowed = True
        return part

    def reported(self, values: Any) -> Floats:
        values = np.asarray(values, float)
        if self.discount == 1 - TOTAL_LOSS:
            values = np.where(np.abs(values) > _UNBOUNDED, np.copysign(np.inf, values), values)
        return np.asarray(values * self.unit)

    def steps(self, presence: Floats) -> float:
        return 1 / AVERAGE_LOSS if self.average else min(presence.sum(), self.count.sum() + 1)

    def world_values(
        self,
        policy: Table | None,
        untried: Floats,
        steps: int,
        weights: Floats | None = None,
        unseen: Unseen | None = None,
    ) -> Floats:
        """An unseen outcome counts to the first order, as a reward."""
        chance, reward = self._plain if weights is None else self._worlds(weights)
        if unseen:
            sign, plain = 1 if unseen.lucky else -1, self.values(policy, untried)
            gaps = unseen.worth[self.row] - self._cell_values(*self._plain, plain)[0]
            reward = reward + sign * unseen.shares * np.maximum(sign * gaps, 0)
            chance = np.broadcast_to(chance, (len(reward), len(self.count)))
        widest = self.states * max(self.actions, self.states if self.states <= DENSE else 1)
        size = max(_FLOATS_AT_ONCE // widest, 1)
        parts = ((chance[k : k + size], reward[k : k + size]) for k in range(0, len(reward), size))
        if policy is not None:
            shares = self._shares(policy)
            found = [self._evaluated(shares, untried, *part) for part in parts]
        elif weights is None and not unseen:
            found = [self._plain_best(untried)[1]]
        else:
            found = [self._best(self._plain_best(untried)[0], untried, *part)[1] for part in parts]
        return np.concatenate(found)[:, None]

    @cached_property
    def _plain(self) -> tuple[Floats, Floats]:
        return self._worlds(self.count[None])

    def _worlds(self, weights: Floats) -> tuple[Floats, Floats]:
        """Each atom's chance, and each cell's mean reward."""
        weights = weights + 1e-60  # a drawn one can underflow, and a cell must keep some
        chance = weights / self._sums(weights)[:, self.cell_of_atom]
        return chance, self._sums(chance * self.reward)

    def _sums(self, terms: Floats) -> Floats:
        return np.add.reduceat(terms, self.first_atom[:-1], 1) if len(self.count) else terms

    def _shares(self, policy: Table) -> Floats:
        return policy if policy.ndim == 3 else (policy[..., None] == np.arange(self.actions)) + 0.0

    def _by_state(self, terms: Floats) -> Floats:
        sums, tried = np.zeros((len(terms), self.states)), np.diff(self.first_cell) > 0
        if tried.any():
            sums[:, tried] = np.add.reduceat(terms, self.first_cell[:-1][tried], 1)
        return sums

    def _moves(self, shares: Floats, chance: Floats) -> Floats:
        """The discounted chance of each edge."""
        taken, passing = shares[:, self.row, self.action], self._untried_shares(shares)[0]
        atoms = (taken * (1 - self._leak))[:, self.cell_of_atom] * chance
        back = self._by_state(taken * self._leak) + passing * self._release
        moves = np.empty((len(atoms), atoms.shape[1] + 2 * self.states))
        moves[:, : -2 * self.states] = atoms * (self.next < self.states)
        moves[:, -2 * self.states :] = np.hstack([passing * (1 - self._release), back])
        return self.discount * moves

    def _passing_reward(self, untried: Floats) -> float:
        return float(np.interp(untried[0], self.bounds[:, 0], self.reward_range))

    def _evaluated(self, shares: Floats, untried: Floats, chance: Floats, reward: Floats) -> Floats:
        passing, trapped = self._untried_shares(shares)
        pay = self._by_state(shares[:, self.row, self.action] * reward)
        pay += passing * self._passing_reward(untried) + trapped * untried
        return self.solver.sums(*self._edges, self._moves(shares, chance), pay)

    def _cell_values(self, chance: Floats, reward: Floats, values: Floats) -> Floats:
        after = self._sums(chance * np.pad(values, [(0, 0), (0, 1)])[:, self.next])
        back = values[:, self.links.back[self.row]]
        return reward + self.discount * (after + self._leak * (back - after))

    def _q_values(self, untried: Floats, chance: Floats, reward: Floats, values: Floats) -> Floats:
        after = values + self._release * (values[:, self.links.back] - values)
        passed = self._passing_reward(untried) + self.discount * after
        q = np.repeat(np.where(self._passing, passed, untried)[..., None], self.actions, 2)
        q[:, self.row, self.action] = self._cell_values(chance, reward, values)
        return q

    def q_values(self, values: Floats, untried: Floats) -> Floats:
        return self._q_values(untried, *self._plain, values)

    def _best(
        self, first: Table, untried: Floats, chance: Floats, reward: Floats
    ) -> tuple[Table, Floats]:
        """Policy iteration. A world is done once its policy stays, or only rounding moves it."""
        policy = np.repeat(first, len(reward), 0)
        values = self._evaluated(self._shares(policy), untried, chance, reward)
        live, last_lead = np.arange(len(reward)), np.full(len(reward), np.inf)
        while len(live):
            q = self._q_values(untried, chance[live], reward[live], values[live])
            q = np.where(self.allowed, q, -np.inf)
            own = np.take_along_axis(q, policy[live, :, None], 2)[..., 0]
            beaten = q.max(2) > own + 1e-13 * np.abs(own) + 1e-10
            moved = beaten.any(1)
            live, better = live[moved], np.where(beaten, q.argmax(2), policy[live])[moved]
            if not len(live):
                break
            new = self._evaluated(self._shares(better), untried, chance[live], reward[live])
            # Rounding can hide a small rise in the values, so it is enough that the lead halves.
            lead = (q.max(2) - own).sum(1)[moved]
            goes_on = (new.sum(1) > values[live].sum(1)) | (lead < last_lead[live])
            last_lead[live] = np.minimum(last_lead[live], lead / 2)
            policy[live], values[live] = better, new
            live = live[goes_on]
        return policy, values

    @cached_property
    def _known_best(self) -> dict[float, tuple[Table, Floats]]:
        return {}

    def _plain_best(self, untried: Floats) -> tuple[Table, Floats]:
        if untried[0] not in self._known_best:
            self._known_best[untried[0]] = self._best(self._usual, untried, *self._plain)
        return self._known_best[untried[0]]

    @cached_property
    def _usual(self) -> Table:
        """`(1, S)`: the allowed action that was tried most."""
        whole = self.whole or self
        visits = np.where(self.allowed, whole.spread_out(whole.visits), -1)
        return np.asarray(visits.argmax(2), np.int32)

    def best_policy(self) -> Table:
        best = self.likeliest()._plain_best(self.bounds[0])[0]
        return np.where(self.links.visits > 0, best, self._usual)

    def errors(self, values: Floats) -> Floats:
        gaps = self._gaps(values)
        return np.sqrt(self.means(gaps * gaps) / np.maximum(self.visits - 1, 1))

    def _gaps(self, values: Floats) -> Floats:
        """Each atom's reward plus next value, less its cell's mean."""
        targets = self.reward + self.discount * np.append(values[0], 0)[self.next]
        return np.asarray(targets - self.means(targets)[self.cell_of_atom])

    def extreme_worths(
        self, policy: Table | None, low: Floats, high: Floats, familiar: Any = True
    ) -> Floats:
        """`(4, S)`, by the state that the outcome leaves."""
        known = self.links.visits > 0
        near = known & familiar
        if self.average:
            return self._extremes_in_regions(policy, low[0], high[0], known, near)
        near, known = (some if some.any() else ~self.ends for some in (near, known))
        usual = sorted([high[0, near].min(), low[0, near].max()])
        after = np.array([*usual, low[0, known].min(), high[0, known].max()])
        return np.repeat(self._with_rewards(after[:, None]), self.states, 1)

    def _extremes_in_regions(
        self,
        policy: Table | None,
        low: Floats,
        high: Floats,
        known: NDArray[np.bool_],
        near: NDArray[np.bool_],
    ) -> Floats:
        """Under an average, the least chance of a move to a trap or to another closed class would
        decide all. So an outcome stays in its region, and leads to no average but those of the
        states `near`. Each end has its own values.
        """
        links, whole = self.links, self.whole if self.whole and self.narrowed else self
        shares = self._shares(self.best_policy() if policy is None else policy)
        regions = links.regions(shares.reshape(-1)[whole.place] > 0)
        free, middle = known & (high - low < np.ptp(self.bounds) / 2), (low + high) / 2
        among = np.ones_like(free)
        if len(usual := middle[free & near]):
            slack = _SAME_AVERAGE * np.ptp(self.bounds)
            among = free & (usual.min() - slack <= middle) & (middle <= usual.max() + slack)
        if self.leaks:
            low = high = middle
        after = [-links.extremes(-low, regions, among), links.extremes(high, regions, among)]
        return self._with_rewards(np.array(2 * after))

    def typical_worths(self, values: Floats) -> Floats:
        if self.average:
            return self.links.means(values[0])
        return np.repeat(super().typical_worths(values), self.states)

    def flows(self, policy: Table, start: Floats, values: Floats, worths: Floats) -> Flows:
        shares, (source, target) = self._shares(policy), self._edges
        presence = self.solver.sums(
            target, source, self._moves(shares, self._plain[0]), start[None]
        )
        presence = np.where(self._reached(shares, start), np.maximum(presence, 0), 0)
        flow = presence[0, self.row] * shares[0, self.row, self.action]
        score = (flow * (1 - self._leak))[self.cell_of_atom] * self._gaps(values)
        q = self._cell_values(*self._plain, values)
        return Flows(presence, score, flow * (worths[:, self.row] - q))

    def familiar(self, policy: Table, start: Floats) -> Any:
        return self._reached(self._shares(policy), start) if self.average else True

    def _reached(self, shares: Floats, start: Floats) -> NDArray[np.bool_]:
        """Rounding would leave a trace of flow in the others, where values may be huge."""
        used = self._moves(shares, self._plain[0])[0] > 0
        return reached(self._edges[0][used], self._edges[1][used], start > 0)

    def traps(self, rows: NDArray[np.intp]) -> NDArray[np.bool_]:
        return ~self._passing[rows]

    def half_ranges(self, rows: NDArray[np.intp], usual: NDArray[np.bool_]) -> Floats:
        spans = np.ptp(self.reward_range), np.ptp(self.bounds)
        passing = self._passing[rows] & (usual | (self.links.visits[rows] == 0))
        return np.asarray(np.where(passing, *spans) / 2)

    def improved(self, shares: Floats, threshold: Floats, most_borrowed: float) -> Floats:
        """Policy iteration, where each round improves `shares` on the last round's values."""
        better, middle = shares, self.bounds.mean(0)
        visits = self.spread_out(self.visits)
        pooled = visits / np.maximum(visits.sum(2, keepdims=True), 1)
        for _ in range(_MOST_ROUNDS):
            # An untried cell is taken to do what its state's others do.
            untried = better * (visits == 0) * pooled.any(2, keepdims=True)
            values = self.values(better - untried + untried.sum(2, keepdims=True) * pooled, middle)
            last, better = better, shares.copy()
            _core.improve_shares(self, threshold, most_borrowed, self.bounds, values, better)
            if np.array_equal(last, better):
                break
        return better
