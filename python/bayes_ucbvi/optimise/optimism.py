"""The optimistic prior of exploration, and the pseudo-counts that it is set against."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, islice

import numpy as np
from scipy.sparse import csr_array

from bayes_ucbvi.agents.planning import OptimisticPrior
from bayes_ucbvi.core.action_values import ActionValues
from bayes_ucbvi.core.arrays import Floats
from bayes_ucbvi.core.problem import Problem
from bayes_ucbvi.core.protocols import Memory
from bayes_ucbvi.core.space import Space
from bayes_ucbvi.core.state_index import row_keys
from bayes_ucbvi.optimise.finite_model import COUNTS, FiniteModel
from bayes_ucbvi.optimise.settings import PlannerSettings

Row = tuple[float, ...]

_WIDTH, _MOST_SETS = 3, 60  # the variables of a set in which novelty is sought, and those sets
_FEW_VALUES = 4
_WORTH = 4.0  # the pseudo-count of one use of an action's value


def optimistic_prior(
    problem: Problem, finite: FiniteModel, steps: float, margin: float, sparse: bool
) -> OptimisticPrior:
    """Return a prior that pays `margin` of the rewards' spread above the model's best, within any
    range that was stated.

    Where rewards are `sparse`, an ending may pay the most that was stated.
    """
    going_on = finite.reward[finite.known & (finite.ending < 0.5)]
    low, high = (float(going_on.min()), float(going_on.max())) if len(going_on) else (0.0, 0.0)
    told, spread = problem.reward_range, high - low
    if spread <= 1e-3 * abs(high):
        spread = abs(high) or (told[1] - told[0] if told else 0) or 1
    best = max(high, min(high + margin * spread, told[1] if told else np.inf))
    least = min(float(finite.reward[finite.allowed].min()), low - 1e-3 * spread)
    final = list(finite.final_reward[finite.allowed & (finite.ending > 0)])
    final += [told[1]] if sparse and told and problem.terminates is not False else []
    best = min(best, high / 2) if final and high < 0 else best  # or it would put off the ending
    terminal = (min([least, *final]), max([best, *final])) if final or problem.terminates else None
    cap, lowest = problem.max_return, max(least, steps * least)
    return OptimisticPrior((least, best), terminal, cap if cap and cap > lowest else None)


def is_sparse(finite: FiniteModel, tries: Floats, share: float) -> bool:
    """Return whether most pairs tried pay what their action usually does, so that none leads on."""
    paid = finite.reward + finite.ending * (finite.final_reward - finite.reward)
    columns = [own[tried > 0] for own, tried in zip(paid.T, tries.T, strict=True) if tried.any()]
    gaps = np.concatenate([[0], *(np.abs(column - np.median(column)) for column in columns)])
    return bool(columns) and bool(
        np.quantile(gaps, share) <= 0.01 * np.ptp(paid[tries > 0]) + 1e-12
    )


def with_exceptions(
    finite: FiniteModel, tries: Floats, sparse: bool, settings: PlannerSettings
) -> FiniteModel:
    """Cap the pseudo-counts of untried pairs, since any may be an exception to the model."""
    density = max(tries.sum() / finite.allowed.sum(), 1)
    cap = np.full(tries.shape, max(settings.untried_count / density**3, settings.unvisited_count))
    if sparse:
        pairs = np.arange(tries.size)
        idle = finite.transitions[pairs, pairs // tries.shape[1]].reshape(tries.shape) > 0.5
        seldom_acts = (idle * tries).sum(0) >= tries.sum(0) / 2
        # Small doubts add up along a path, and would keep a search at home.
        finite = replace(finite, count=(finite.count * settings.assurance).clip(*COUNTS))
        cap *= settings.assurance
        cap[seldom_acts & idle] = settings.unvisited_count
        cap[~tries.any(1)] = settings.unvisited_count
        # Novelty (Lipovetzky and Geffner, 2012): an action is new at a rare value of one variable,
        # or at some three values together. The rest can wait.
        states = finite.index.states
        for tried in _tried_with(states, tries, 1):
            cap *= np.minimum((tried + 1) / (tried.mean() + 1), 1)
        is_new = np.any([tried == 0 for tried in _tried_with(states, tries, _WIDTH)], 0)
        cap[~is_new] *= settings.assurance
        cap[seldom_acts & ~idle] = settings.unvisited_count
        # A state may be impossible to enter, so each try that fails counts against it.
        moves = finite.transitions.tocoo()
        failed = 0.1 ** tries.ravel()[moves.row].clip(0, 9)
        kept = moves.data * np.where(tries.sum(1)[moves.col] > 0, 1, failed)
        before, after = (np.bincount(moves.row, chances) for chances in (moves.data, kept))
        kept *= (before / (after + 1e-300))[moves.row]
        finite = replace(finite, transitions=csr_array((kept, moves.coords), moves.shape))
    cap = np.where(tries > 0, np.inf, np.maximum(cap, COUNTS[0]))
    return replace(finite, count=np.minimum(finite.count, cap))


def _tried_with(states: Floats, tries: Floats, width: int) -> Iterator[Floats]:
    """Yield, for sets of `width` variables, how many tried pairs share each pair's action and its
    values of those.
    """
    for columns in islice(combinations(states.T, min(width, states.shape[1])), _MOST_SETS):
        groups = np.unique(row_keys(np.column_stack(columns)), return_inverse=True)[1]
        yield np.array([np.bincount(groups, tried) for tried in tries.T > 0], float).T[groups]


def with_neglect(finite: FiniteModel, tries: Floats, actions: Space, power: float) -> FiniteModel:
    """Cap the model's say on an action's value that is seldom chosen, as the rising quantile does.

    A model that has missed what a value is good for would otherwise never be shown. A number with
    many values is left alone, as its neighbours speak for it.
    """
    count = finite.count
    for variable, column in zip(actions.variables, finite.actions[0].T, strict=True):
        values, place = np.unique(column, return_inverse=True)
        if power and not (variable.numeric and len(values) > _FEW_VALUES):
            uses = np.bincount(place, tries.sum(0))
            share = np.minimum((uses + 1) / (uses.mean() + 1), 1)
            cap = np.where(share < 1, _WORTH * (uses + 1) * share**power, np.inf)
            count = np.minimum(count, tries + cap[place])
    return replace(finite, count=count.clip(*COUNTS))


def with_assurance(finite: FiniteModel, episode: int, settings: PlannerSettings) -> FiniteModel:
    """Scale continuous states' pseudo-counts, which never grow far from the data by themselves."""
    bold = episode < settings.patience / 2 or episode % 3 == 0
    scale = (1 + (episode / settings.patience) ** 2) * (1 if bold else settings.assurance)
    return replace(finite, count=(finite.count * scale).clip(*COUNTS))


def perturbed(finite: FiniteModel, values: Floats, rng: np.random.Generator) -> FiniteModel:
    """Tilt the pseudo-counts along a random direction, and move each reward by a draw of its pair's
    posterior error, given the next states' `values`, as randomised value iteration does.
    """
    features = finite.index.embedding(finite.index.states)
    side = features @ rng.normal(size=features.shape[1])
    count = finite.count * np.exp((side - side.mean()) / (side.std() or 1))[:, None]
    final = finite.final_reward - finite.reward
    mean, square = (
        (finite.transitions @ values**power).reshape(count.shape) + finite.ending * final**power
        for power in (1, 2)
    )
    noise = rng.normal(size=count.shape) * np.sqrt((square - mean**2).clip(0) / (count + 1))
    return replace(finite.charged(noise), count=count.clip(*COUNTS))


@dataclass(frozen=True, eq=False)
class AdaptiveActionValues(ActionValues):
    """An exploring plan that learns within its episode, by temporal differences.

    It tries a pair for its optimistic value. Once the episode has shown what the pair does, that
    value is lowered, so that it does not walk into one wall until the horizon.

    Attributes:
        values: `(layers, states)`: the optimistic value of each planned state.
        counts: `(states, grid)`: the pseudo-count of each pair, with that of the optimistic prior.
        gain: What one more step adds to the values, where a layer serves several.
    """

    values: Floats = field(kw_only=True)
    counts: Floats = field(kw_only=True)
    gain: float = field(kw_only=True)
    _places_seen: dict[Row, int] = field(default_factory=dict, kw_only=True)

    def notice(
        self, memory: Memory, step: int, state: Row, action: Row, reward: float, *outcome: Row
    ) -> None:
        """Move the pair's value towards what the step has shown, by its share of the count."""
        (after, terminated), objective = outcome, self.problem.objective
        if terminated or step + 1 >= objective.horizon:
            return
        here, there = self._place(step, state), self._place(step + 1, after)
        column = int(np.abs(self.grid - action).sum(1).argmin())
        lowered, own, visits = memory.setdefault(here, np.zeros((3, len(self.grid))))
        planned = self.values[self.layer(step + 1), there]
        later = planned * objective.discount - self.gain * (
            self.layer(step) == self.layer(step + 1)
        )
        surprise = self._q(step, here)[column] - own[column] - reward - later
        visits[column] += 1
        own[column] += surprise / (visits[column] + self.counts[here, column])
        lowered[column] = own[column]
        # What the next state has lost meanwhile is no chance event, so it counts in full.
        left = self._q(step + 1, there) - (memory[there][0] if there in memory else 0)
        lowered[column] += objective.discount * (planned - left.max())

    def _place(self, step: int, state: Row | Floats) -> int:
        if (place := self._places_seen.get(key := tuple(state))) is None:
            assert self.index is not None
            found, weights = self.index.project(self._points(step, np.array([state])))
            place = self._places_seen[key] = int(found[0, weights[0].argmax()])
        return place

    def _q(self, step: int, place: int) -> Floats:
        layer = self.layer(step)
        return np.asarray(self.values[layer, place] + self.advantages[layer, place])

    def _values(self, step: int, states: Floats, memories: Sequence[Memory] | None) -> Floats:
        values = super()._values(step, states, None)
        for row, state, memory in zip(values, states, memories or (), strict=False):
            if memory and (place := self._place(step, state)) in memory:
                row -= memory[place][0]
        return values
