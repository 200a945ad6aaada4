"""The observed outcomes of a finite-horizon task, and the values that they give to policies."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.base import _core, limits
from bayes_ucbvi.base.forks import cached_property
from bayes_ucbvi.core.arrays import Flags, Floats, Indices

PolicyTable = NDArray[Any]  # actions, (H, S) of int32, or their shares, (H, S, A)

SPLITS = 12  # random halvings of the data, to test a policy on what it was not chosen on
_FLOATS_AT_ONCE = 2**22


class Unseen(NamedTuple):
    """An outcome that was never seen, which takes a share of each state-action pair."""

    shares: Floats  # (draws, pairs)
    target: Floats  # its reward plus next value: a row of `extreme_targets`
    raises: bool  # whether it may only raise values, or only lower them


class Sensitivity(NamedTuple):
    """A policy's occupancy, and its return's derivatives as a pair's mass moves to one outcome."""

    occupancy: Floats  # (H, S), discounted
    score: Floats  # (atoms,): for each outcome seen
    leverage: Floats  # (kinds, pairs): for an outcome of each given target


@dataclass(eq=False)
class Sample:
    """The distinct outcomes, or atoms, in order of pair and next state. Termination is state S.

    A *pair* is a state-action pair that was tried, at one step if `layers` is the horizon. A
    *target* is a reward plus a next value. Rewards and values are in multiples of `unit`, so that
    their squares and cubes stay finite. The engine reads these attributes by name.
    """

    states: int
    actions: int
    horizon: int
    layers: int
    discount: float
    average: bool
    seed: int
    threads: int
    unit: float
    bounds: Floats  # (2, H): the lowest and the greatest return from each step
    final_values: Floats  # (S,)
    continuing: tuple[float, float] | None  # the range of the rewards that do not terminate
    terminating: tuple[float, float] | None
    terminates: bool  # whether episodes are known to
    steered: bool  # whether the data was collected adaptively
    ends: Flags  # (S,): the states seen only as the end of an episode
    allowed: Flags  # (1, S, A) or (H, S, A)
    place: Indices  # (layer * S + state) * A + action, for each atom
    next: NDArray[np.int32]
    reward: Floats
    count: Floats

    def __post_init__(self) -> None:
        begins = np.flatnonzero(np.diff(self.place, prepend=-1))
        self.first_atom = np.append(begins, len(self.place))
        self.pair_place = self.place[begins]
        self.row, action = np.divmod(self.pair_place, self.actions)
        self.action = action.astype(np.int32)
        sizes = np.bincount(self.row, minlength=self.layers * self.states)
        self.first_pair = np.append(0, sizes.cumsum())
        self.pair_of_atom = np.repeat(np.arange(len(begins)), np.diff(self.first_atom))
        self.visits = self.by_pair(self.count)
        self.contested: Flags = sizes[self.row] > 1  # whether its state has another tried action

    @cached_property
    def reward_range(self) -> tuple[float, float]:
        ends = (*(self.continuing or ()), *(self.terminating or ()))
        return min(ends), max(ends)

    @property
    def work(self) -> int:
        """The outcomes that finding the optimal policy passes over."""
        return len(self.count) * self.horizon // self.layers

    def by_pair(self, terms: Floats) -> Floats:
        return np.bincount(self.pair_of_atom, terms, len(self.action)).astype(float)

    def means(self, terms: Floats) -> Floats:
        """Return each pair's mean, over its visits, of an entry for each atom."""
        return self.by_pair(self.count * terms) / self.visits

    def dense(self, by_pair: NDArray[Any]) -> NDArray[Any]:
        """Return `(H, S, A)` from an entry for each pair, with 0 for the untried."""
        table = np.zeros((self.layers, self.states, self.actions), by_pair.dtype)
        table.reshape(-1)[self.pair_place] = by_pair
        return np.broadcast_to(table, (self.horizon, self.states, self.actions))

    def recounted(self, count: Floats) -> Self:
        kept = np.flatnonzero(count)
        place, after, reward = self.place[kept], self.next[kept], self.reward[kept]
        return replace(self, place=place, next=after, reward=reward, count=count[kept])

    def used_by(self, policy: PolicyTable) -> Self:
        """Return the sample without the pairs that a policy never takes."""
        used = np.zeros((self.layers, self.states, self.actions), np.bool_)
        if policy.ndim == 3:
            used[:] = policy if self.layers > 1 else policy.any(0)
        else:
            layer = np.arange(self.horizon)[:, None] % self.layers
            used[layer, np.arange(self.states), policy] = True
        return self.recounted(self.count * used.reshape(-1)[self.place])

    def splits(self) -> Iterator[tuple[Floats, Floats]]:
        """Yield counts to choose on and counts to test on, and then the two in swapped roles.

        Each pair's visits are halved at random. A single visit is always in the test.
        """
        divisible = self.visits[self.pair_of_atom] > 1
        for number in range(SPLITS):
            half = np.empty(len(self.count))
            _core.fill_half(self, self.seed, number, half)
            for chosen_on in half * divisible, (self.count - half) * divisible:
                yield chosen_on, self.count - chosen_on

    def batches(self, draws: int, steps: int) -> Iterator[range]:
        """Return runs of the draws' numbers, each short enough to hold in memory."""
        floats = len(self.count) + len(self.action) + steps * self.states
        size = 8 * max(_FLOATS_AT_ONCE // (8 * floats), 1)
        limits.require_memory("evaluating a policy", 40 * min(size, draws) * floats)
        return (range(first, min(first + size, draws)) for first in range(0, draws, size))

    def bootstrap(self, draws: int, steps: int) -> Iterator[tuple[range, Floats]]:
        """Yield batches of the Bayesian bootstrap's weights, `(draws, atoms)` (Rubin, 1981).

        The counts are scaled so that the variance of a mean is unbiased.
        """
        alpha = self.count * (np.maximum(self.visits - 2, 0.5) / self.visits)[self.pair_of_atom]
        for batch in self.batches(draws, steps):
            if len(alpha):
                yield batch, _core.dirichlet_weights(alpha, len(batch), self.seed, batch.start)
            else:
                yield batch, np.empty((len(batch), 0))

    def drawn_values(
        self,
        policy: PolicyTable | None,
        untried: Floats,
        steps: int,
        weights: Floats | None = None,
        unseen: Unseen | None = None,
    ) -> Floats:
        """Return `(draws, steps, S)`. With no policy, each draw has its own optimal one."""
        draws = len(unseen.shares) if unseen else 1 if weights is None else len(weights)
        values = np.empty((draws, steps, self.states))
        shares, target, raises = unseen or (None, None, False)
        _core.fill_draw_values(self, policy, weights, untried, shares, target, raises, values, None)
        return values

    def values(self, policy: PolicyTable | None, untried: Floats) -> Floats:
        """Return the plug-in estimate, `(H, S)`, with untried pairs at `untried`, `(H,)`."""
        return np.asarray(self.drawn_values(policy, untried, self.horizon)[0])

    def q_values(self, values: Floats, untried: Floats) -> Floats:
        """Return `(H, S, A)`, with `values`, `(H, S)`, to follow."""
        q = np.repeat(untried, self.states * self.actions).reshape(self.horizon, -1)
        after = np.pad(self.discount * self._later(values), [(0, 0), (0, 1)])
        for step in range(self.horizon):
            layer = step % self.layers
            pairs = slice(*self.first_pair[[layer * self.states, (layer + 1) * self.states]])
            first, end = self.first_atom[[pairs.start, pairs.stop]]
            atoms = slice(first, end)
            targets = self.count[atoms] * (self.reward[atoms] + after[step, self.next[atoms]])
            sums = np.add.reduceat(targets, self.first_atom[pairs] - first)
            q[step, self.pair_place[pairs] % q.shape[1]] = sums / self.visits[pairs]
        return q.reshape(self.horizon, self.states, self.actions)

    def _later(self, values: Floats) -> Floats:
        """Return the values that follow each step, `(H, S)`."""
        return np.vstack([values[1:], self.final_values])

    def deviations(self, values: Floats) -> Floats:
        """Return each atom's target minus its pair's mean, at the earliest step."""
        after = np.pad(self.discount * self._later(values)[: self.layers], [(0, 0), (0, 1)])
        targets = self.reward + after[self.place // (self.states * self.actions), self.next]
        return np.asarray(targets - self.means(targets)[self.pair_of_atom])

    def best_policy(self) -> PolicyTable:
        """Return the plug-in optimal policy, with untried pairs at the lowest return."""
        values, best = np.empty((1, 1, self.states)), np.empty((self.horizon, self.states), "i4")
        _core.fill_draw_values(self, None, None, self.bounds[0], None, None, False, values, best)
        return best

    def extreme_targets(
        self, policy: PolicyTable | None, low: Floats, high: Floats, familiar: Any = True
    ) -> Floats:
        """Return `(4, H)`: the worst and the best target of a familiar kind, then of any kind.

        `low` and `high`, `(H, S)`, bound the policy's values. A familiar outcome leads to a
        `familiar` state, which counts only for what its data shows, or terminates if some do.
        """
        low, high, near = self._later(low), self._later(high), familiar & ~self.ends
        near = near if near.any() else ~self.ends
        usual = np.sort([high[:, near].min(1), low[:, near].max(1)], 0)
        after = np.vstack([usual, low[:, ~self.ends].min(1), high[:, ~self.ends].max(1)])
        return self._with_rewards(after)

    def _with_rewards(self, after: Floats) -> Floats:
        rewards = np.array(2 * (self.continuing or (np.inf, -np.inf)))[:, None]
        targets = rewards + self.discount * after
        if self.terminating:
            ending = targets[0 if self.terminates else 2 :]
            ending[::2] = np.minimum(ending[::2], self.terminating[0])
            ending[1::2] = np.maximum(ending[1::2], self.terminating[1])
        return np.asarray(targets.clip(self.bounds[0], self.bounds[1]))

    def typical_targets(self, values: Floats) -> Floats:
        """Return a row like those of `extreme_targets`, for an outcome like most that were seen."""
        visits = np.bincount(self.row % self.states, self.visits, self.states)
        return np.asarray((values * visits).sum(1) / max(visits.sum(), 1))

    def sensitivity(
        self, policy: PolicyTable, start: Floats, values: Floats, targets: Floats
    ) -> Sensitivity:
        leverage = np.empty((len(targets), len(self.action)))
        found = Sensitivity(np.empty(values.shape), np.empty(len(self.count)), leverage)
        _core.fill_occupancy(self, policy, start, values, targets, *found)
        return found

    def improved(self, shares: Floats, threshold: Floats, most_shrinkage: float) -> Floats:
        """Return `shares`, with a tried action's moved to one that leads by `threshold` errors."""
        better, last = shares.copy(), self.final_values
        _core.improve_shares(self, threshold, most_shrinkage, self.bounds, last, better)
        return better

    # The rest matter only with an infinite horizon: see `StationarySample`.

    def familiar(self, policy: PolicyTable, start: Floats) -> Any:
        """Return the states that count as familiar in a gain."""
        return True

    def half_ranges(self, rows: Indices, shared: Flags) -> Floats:
        """Return how far from the middle an untried pair can be, at these steps and states.

        A `shared` one is taken both by the baseline and by the policy that is set against it.
        """
        return np.asarray(np.ptp(self.bounds, axis=0)[rows // self.states] / 2)

    def absorbs(self, rows: Indices) -> Flags:
        """Return whether values count nothing after an untried pair there."""
        return np.ones(len(rows), np.bool_)

    def likeliest(self) -> Self:
        """Return the sample to take a point estimate from."""
        return self

    def steps(self, occupancy: Floats) -> float:
        """Return the expected number of rewards in a return."""
        return float(occupancy.sum())

    def reported(self, values: Any) -> Floats:
        """Return values in the user's units."""
        return np.asarray(np.multiply(values, self.unit))
