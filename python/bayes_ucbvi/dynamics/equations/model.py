"""The user's equations, with a posterior over their events, as a `DynamicsModel`."""

import copy
import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from bayes_ucbvi.base.forks import cached_property
from bayes_ucbvi.core.arrays import Flags, Floats, Indices
from bayes_ucbvi.core.problem import Problem
from bayes_ucbvi.core.protocols import SampledOutcomes, WeightedOutcomes
from bayes_ucbvi.core.transitions import Transitions
from bayes_ucbvi.dynamics.equations import observations, posterior
from bayes_ucbvi.dynamics.equations.observations import History, Observations
from bayes_ucbvi.dynamics.equations.table import reported
from bayes_ucbvi.models.equations import Equations

_MOST_OUTCOMES = 64  # of a pair, that a prediction lists
_CERTAIN = 1e6  # the pseudo-count of a known distribution


class EquationsModel:
    """A model whose only unknowns are the distributions of the equations' events.

    Attributes:
        observations: The history and then the steps that the equations explain.
        unexplained: A sentence for each step that they do not.
        contexts: `(events, periods)`: the context of each event in each of `observations`.
    """

    def __init__(
        self,
        problem: Problem,
        equations: Equations,
        history: History | None = None,
        prior: posterior.EventPrior | None = None,
    ) -> None:
        self.problem, self.equations = problem, equations
        self._history = observations.of_history(equations, history or {})
        self._prior = prior or posterior.EventPrior()
        self._explained: dict[bytes, tuple[Flags, str]] = {}
        self.fit(Transitions.empty(problem.states, problem.actions))

    @property
    def noise_size(self) -> int:
        return len(self.equations.events.each)

    def fit(self, data: Transitions) -> Self:
        """Infer the events of these steps. Each distinct step is explained only once."""
        pair = np.hstack([data.state, data.action])
        last = data.step == self.problem.horizon - 1
        outcome = data.next_state, data.reward, data.terminated, last, *data.info.values()
        keys = list(map(bytes, np.column_stack([pair, *outcome])))
        new = {key: row for row, key in enumerate(keys) if key not in self._explained}
        rows = list(new.values())
        found = observations.explain(self.equations, data.take(rows), last[rows])
        self._explained.update(zip(new, found, strict=True))
        found, self.data = [self._explained[key] for key in keys], data
        possible = np.array([flags for flags, _ in found], np.bool_)
        self._possible = possible.reshape(len(data), self.equations.events.size)
        self.unexplained = [self._describe(row, why) for row, (_, why) in enumerate(found) if why]
        good = self._possible.any(1)
        order = np.flatnonzero(good)[data.episode[good].argsort(kind="stable")]
        steps = Observations(self._possible, pair, data.weight, data.step.astype(np.float64))
        age = np.arange(len(self._history.weight))[::-1] + len(data)
        history = self._history._replace(weight=0.5 ** (age / (self.problem.forget or math.inf)))
        joined: Any = (np.concatenate([h, s[order]]) for h, s in zip(history, steps, strict=True))
        self.observations = Observations(*joined)
        states, actions = self._split(self.observations.pair)
        self.contexts = np.zeros((self.noise_size, len(states)), np.int64)
        for contexts, event in zip(self.contexts, self.equations.events.each, strict=True):
            contexts[:] = event.contexts(states, actions)
        for stale in "tables", "mean":
            vars(self).pop(stale, None)
        return self

    @property
    def learns(self) -> bool:
        """Whether any event's distribution is unknown."""
        return not all(event.known for event in self.equations.events.each)

    @cached_property
    def tables(self) -> list[Floats]:
        """Posterior draws of each event's probabilities, `(contexts, values, draws or 1)`."""
        events, seen = self.equations.events, self.observations
        if not self.learns:
            return [event.table[..., None] for event in events.each]
        return posterior.draw(events, seen.possible, self.contexts, seen.weight, self._prior)

    @cached_property
    def mean(self) -> list[Floats]:
        """Each event's posterior mean, `(contexts, values)`."""
        return [table.mean(-1) for table in self.tables]

    def draws(self, count: int) -> list[list[Floats]]:
        """Return the first `count` draws, each in the form of `mean`. With 0, return that."""
        if not (count and self.learns):
            return [self.mean]
        return [
            [table[..., draw % table.shape[-1]] for table in self.tables] for draw in range(count)
        ]

    def assuming(self, tables: list[Floats]) -> Self:
        """Return the model that predicts and samples with these probabilities."""
        model = copy.copy(self)
        vars(model)["mean"] = tables
        return model

    def probabilities(self, pairs: Floats, tables: Sequence[Floats] | None = None) -> Floats:
        """Return `(n, combinations)` for rows of a state followed by an action."""
        events = self.equations.events
        found = events.probabilities(*self._split(pairs), tables or self.mean)
        return np.broadcast_to(found, (len(pairs), events.size))

    def visits(self, states: Floats, actions: Floats) -> Floats:
        """Return the periods seen in each pair's context, for the event that has the fewest."""
        least = np.array(_CERTAIN)
        for event, contexts in zip(self.equations.events.each, self.contexts, strict=True):
            if not event.known:
                seen = np.bincount(contexts, self.observations.weight, len(event.table))
                least = np.minimum(least, seen[event.contexts(states, actions)])
        return np.broadcast_to(least, np.broadcast_shapes(states.shape[:-1], actions.shape[:-1]))

    def predict(
        self, states: Floats, actions: Floats, step: Any = 0, most: int = 0
    ) -> WeightedOutcomes:
        """Return an outcome for each combination of events, or a stratified sample of many."""
        probability = self.probabilities(np.hstack([states, actions]))
        if probability.shape[1] > (most := max(most, _MOST_OUTCOMES)):
            probability = np.diff(np.rint(most * probability.cumsum(1)), prepend=0) / most
        pair, events = probability.nonzero()
        found = self._outcomes(states[pair], actions[pair], events)
        chance = probability[pair, events]
        info: Any = {k: np.bincount(pair, chance * v, len(states)) for k, v in found.info.items()}
        return WeightedOutcomes(pair, *found[:3], chance, self.visits(states, actions) + 1, info)

    def sample(
        self, states: Floats, actions: Floats, noise: Floats, step: Any = 0
    ) -> SampledOutcomes:
        """Draw each event by inverting its distribution function at its own uniform."""
        events = np.zeros(len(states), np.int64)
        for event, table, uniform in zip(
            self.equations.events.each, self.mean, noise.T, strict=True
        ):
            if event.given:
                totals = table.cumsum(1)[event.contexts(states, actions)]
                position = (totals[:, :-1] <= uniform[:, None] * totals[:, -1:]).sum(1)
            else:
                position = table[0, :-1].cumsum().searchsorted(uniform, "right")
            events = events * table.shape[1] + position
        return self._outcomes(states, actions, events)

    def held_out_log_likelihood(self) -> Floats:
        """Return each step's leave-one-out log probability, by importance sampling of the draws."""
        pairs = np.hstack([self.data.state, self.data.action])
        each = [(self.probabilities(pairs, d) * self._possible).sum(1) for d in self.draws(64)]
        with np.errstate(divide="ignore"):
            return np.asarray(-np.log(np.mean(np.reciprocal(each), axis=0)))

    def _outcomes(self, states: Floats, actions: Floats, events: Indices) -> SampledOutcomes:
        found = self.equations.results(states, actions, events, np.ones(len(events), np.bool_))
        reward, ended, *columns = np.broadcast_arrays(
            found.reward, found.terminated, *found.next_state, events
        )
        after = np.where(ended[:, None], states, np.column_stack(columns[:-1]))
        limited = reported(found, self.problem.limits if len(events) else ())
        info = {name: limited.get(name, 0) + np.zeros(len(events)) for name in self.problem.limits}
        return SampledOutcomes(after, reward.copy(), ended.copy(), info)

    def _split(self, pairs: Floats) -> tuple[Floats, Floats]:
        pairs, width = np.nan_to_num(pairs), self.equations.states.width
        return pairs[:, :width], pairs[:, width:]

    def _describe(self, row: int, cause: str) -> str:
        data, states, actions = self.data, self.equations.states, self.equations.actions
        return (
            f"No event explains step {data.step[row]} of episode {data.episode[row]}, from "
            f"{states.describe(data.state[row])} with {actions.describe(data.action[row])}: {cause}"
        )
