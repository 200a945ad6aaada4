"""The outcomes that an agent has seen, in the form that the engine's judging sweeps read."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.agents.task import Range
from bayes_ucbvi.base import _core, limits
from bayes_ucbvi.base.forks import cached_property

Floats = NDArray[np.float64]
Table = NDArray[Any]  # a policy: actions, (H, S) of int32, or shares, (H, S, A)

_FLOATS_AT_ONCE = 2**22


class Unseen(NamedTuple):
    """An outcome that was never seen, which takes a share of each cell."""

    shares: Floats  # (worlds, cells)
    worth: Floats  # its reward plus next value: a row of `extreme_worths`
    lucky: bool  # whether it raises values, or lowers them


class Flows(NamedTuple):
    """Where a policy goes, and its return's derivatives as a cell gives way to one outcome."""

    presence: Floats  # (H, S), discounted
    score: Floats  # (atoms,): for each outcome seen
    leverage: Floats  # (kinds, cells): for an outcome of each given worth


@dataclass(eq=False)
class Sample:
    """Distinct outcomes, or atoms, in order of cell and next state. Termination is state `states`.

    Rewards and values are in multiples of `unit`, so that their squares and cubes stay finite.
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
    final_values: Floats  # (S,): those that follow the last step
    continuing: Range | None
    terminating: Range | None
    terminates: bool  # whether episodes are known to
    steered: bool  # whether the outcomes so far swayed which cells were visited next
    ends: NDArray[np.bool_]  # (S,): the states seen only as the end of an episode
    allowed: NDArray[np.bool_]  # (1, S, A) or (H, S, A)
    place: NDArray[np.int64]  # (layer * S + state) * A + action, for each atom
    next: NDArray[np.int32]
    reward: Floats
    count: Floats

    def __post_init__(self) -> None:
        begins = np.flatnonzero(np.diff(self.place, prepend=-1))
        self.first_atom = np.append(begins, len(self.place))
        self.cell_place = self.place[begins]
        self.row, action = np.divmod(self.cell_place, self.actions)
        self.action = action.astype(np.int32)
        self.first_cell = self.row.searchsorted(np.arange(self.layers * self.states + 1))

    @property
    def work(self) -> int:
        """The outcomes that finding the best policy passes over."""
        return len(self.count) * self.horizon // self.layers

    @cached_property
    def cell_of_atom(self) -> NDArray[np.intp]:
        return np.repeat(np.arange(len(self.action)), np.diff(self.first_atom))

    @cached_property
    def visits(self) -> Floats:
        return self.by_cell(self.count)

    @cached_property
    def contested(self) -> NDArray[np.bool_]:
        """For each cell, whether its state has another that was tried."""
        return np.diff(self.first_cell)[self.row] > 1

    def by_cell(self, terms: Floats) -> Floats:
        return np.bincount(self.cell_of_atom, terms, len(self.action)).astype(float)

    def means(self, terms: Floats) -> Floats:
        """For each cell, the mean over its visits of an entry for each atom."""
        return self.by_cell(self.count * terms) / self.visits

    def spread_out(self, cells: NDArray[Any]) -> NDArray[Any]:
        """`(H, S, A)` from an entry for each cell, with 0 for the untried."""
        table = np.zeros((self.layers, self.states, self.actions), cells.dtype)
        table.reshape(-1)[self.cell_place] = cells
        return np.broadcast_to(table, (self.horizon, self.states, self.actions))

    def recounted(self, count: Floats) -> Self:
        kept = np.flatnonzero(count)
        place, after, reward = self.place[kept], self.next[kept], self.reward[kept]
        return replace(self, place=place, next=after, reward=reward, count=count[kept])

    def used_by(self, policy: Table) -> Self:
        """Without the cells that a policy never takes."""
        used = np.zeros((self.layers, self.states, self.actions), np.bool_)
        if policy.ndim == 3:
            used[:] = policy if self.layers > 1 else policy.any(0)
        else:
            layer = np.arange(self.horizon)[:, None] % self.layers
            used[layer, np.arange(self.states), policy] = True
        return self.recounted(self.count * used.reshape(-1)[self.place])

    def halves(self, pairs: int) -> Iterator[tuple[Floats, Floats]]:
        """Counts to choose on and counts to test on, which trade places in each pair. A cell's
        only visit is always in the test.
        """
        divisible = self.visits[self.cell_of_atom] > 1
        for number in range(pairs):
            half = np.empty(len(self.count))
            _core.fill_half(self, self.seed, number, half)
            for chosen_on in half * divisible, (self.count - half) * divisible:
                yield chosen_on, self.count - chosen_on

    def batches(self, worlds: int, steps: int) -> Iterator[range]:
        """Runs of world numbers, each short enough to hold."""
        floats = len(self.count) + len(self.action) + steps * self.states
        size = 8 * max(_FLOATS_AT_ONCE // (8 * floats), 1)
        limits.require_memory("judging a policy", 40 * min(size, worlds) * floats)
        return (range(first, min(first + size, worlds)) for first in range(0, worlds, size))

    def drawn_weights(self, worlds: range) -> Floats:
        """The Bayesian bootstrap. Counts are scaled to make the variance of a mean unbiased."""
        if not len(self.count):
            return np.empty((len(worlds), 0))
        scale = np.maximum(self.visits - 2, 0.5) / self.visits
        alpha = self.count * scale[self.cell_of_atom]
        return _core.dirichlet_weights(alpha, len(worlds), self.seed, worlds.start)

    def world_values(
        self,
        policy: Table | None,
        untried: Floats,
        steps: int,
        weights: Floats | None = None,
        unseen: Unseen | None = None,
    ) -> Floats:
        """`(worlds, steps, S)`. With no policy, each world has its own best one."""
        worlds = len(unseen.shares) if unseen else 1 if weights is None else len(weights)
        values = np.empty((worlds, steps, self.states))
        shares, worth, lucky = unseen or (None, None, False)
        _core.fill_world_values(self, policy, weights, untried, shares, worth, lucky, values, None)
        return values

    def values(self, policy: Table | None, untried: Floats) -> Floats:
        """`(H, S)`: the plain estimate, where untried cells are worth `untried`, `(H,)`."""
        return np.asarray(self.world_values(policy, untried, self.horizon)[0])

    def q_values(self, values: Floats, untried: Floats) -> Floats:
        """`(H, S, A)`, with `values`, `(H, S)`, to follow."""
        q = np.repeat(untried, self.states * self.actions).reshape(self.horizon, -1)
        after = np.zeros((self.horizon, self.states + 1))
        after[:, :-1] = self.discount * self._later(values)
        for step in range(self.horizon):
            layer = step % self.layers
            cells = slice(*self.first_cell[[layer * self.states, (layer + 1) * self.states]])
            first, end = self.first_atom[[cells.start, cells.stop]]
            atoms = slice(first, end)
            targets = self.count[atoms] * (self.reward[atoms] + after[step, self.next[atoms]])
            sums = np.add.reduceat(targets, self.first_atom[cells] - first)
            q[step, self.cell_place[cells] % q.shape[1]] = sums / self.visits[cells]
        return q.reshape(self.horizon, self.states, self.actions)

    def _later(self, values: Floats) -> Floats:
        """`(H, S)`: the values that follow each step."""
        return np.vstack([values[1:], self.final_values])

    def errors(self, values: Floats) -> Floats:
        """For each cell, the standard error of reward plus next value, at its earliest step."""
        after = np.zeros((self.layers, self.states + 1))
        after[:, :-1] = self.discount * self._later(values)[: self.layers]
        targets = self.reward + after[self.place // (self.states * self.actions), self.next]
        gaps = targets - self.means(targets)[self.cell_of_atom]
        return np.sqrt(self.means(gaps * gaps) / np.maximum(self.visits - 1, 1))

    def best_policy(self) -> Table:
        """On the plain estimate, with untried cells worth the least."""
        values, best = np.empty((1, 1, self.states)), np.empty((self.horizon, self.states), "i4")
        _core.fill_world_values(self, None, None, self.bounds[0], None, None, False, values, best)
        return best

    def extreme_worths(
        self, policy: Table | None, low: Floats, high: Floats, familiar: Any = True
    ) -> Floats:
        """`(4, H)`: the worst and the best outcome of a familiar kind, then of any kind.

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
        worths = rewards + self.discount * after
        if self.terminating:
            ending = worths[0 if self.terminates else 2 :]
            ending[::2] = np.minimum(ending[::2], self.terminating[0])
            ending[1::2] = np.maximum(ending[1::2], self.terminating[1])
        return np.asarray(worths.clip(self.bounds[0], self.bounds[1]))

    def familiar(self, policy: Table, start: Floats) -> Any:
        """The states that count as such for a gain."""
        return True

    def typical_worths(self, values: Floats) -> Floats:
        """As a row of `extreme_worths`, for an outcome like most that were seen."""
        visits = np.bincount(self.row % self.states, self.visits, self.states)
        return np.asarray((values * visits).sum(1) / max(visits.sum(), 1))

    def half_ranges(self, rows: NDArray[np.intp], usual: NDArray[np.bool_]) -> Floats:
        """How far from the middle an untried cell can be, at these steps and states. A `usual`
        one is taken by the baseline and by the policy set against it.
        """
        return np.asarray(np.ptp(self.bounds, axis=0)[rows // self.states] / 2)

    def traps(self, rows: NDArray[np.intp]) -> NDArray[np.bool_]:
        """Whether values count nothing that follows an untried cell there."""
        return np.ones(len(rows), np.bool_)

    def likeliest(self) -> Self:
        """The sample to take a single estimate from."""
        return self

    def steps(self, presence: Floats) -> float:
        """The rewards that a return adds up, on average."""
        return float(presence.sum())

    def reported(self, values: Any) -> Floats:
        """In the user's units."""
        return np.asarray(np.multiply(values, self.unit))

    @property
    def reward_range(self) -> Range:
        ends = (*(self.continuing or ()), *(self.terminating or ()))
        return min(ends), max(ends)

    def flows(self, policy: Table, start: Floats, values: Floats, worths: Floats) -> Flows:
        leverage = np.empty((len(worths), len(self.action)))
        flows = Flows(np.empty(values.shape), np.empty(len(self.count)), leverage)
        _core.fill_flows(self, policy, start, values, worths, *flows)
        return flows

    def improved(self, shares: Floats, threshold: Floats, most_borrowed: float) -> Floats:
        """`shares`, less what a tried action loses to one that beats it by `threshold` errors."""
        better = shares.copy()
        _core.improve_shares(self, threshold, most_borrowed, self.bounds, self.final_values, better)
        return better
