"""The user's equations, with a posterior over their events, as a `DynamicsModel`."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from bayes_ucbvi.base.forks import cached_property
from bayes_ucbvi.core.arrays import Floats, Indices
from bayes_ucbvi.core.problem import Problem
from bayes_ucbvi.core.protocols import SampledOutcomes, WeightedOutcomes
from bayes_ucbvi.core.transitions import Transitions
from bayes_ucbvi.dynamics.equations import observations, posterior
from bayes_ucbvi.dynamics.equations.table import EventTable, reported
from bayes_ucbvi.models.equations import Equations

_MOST_OUTCOMES = 64  # of a pair, that a prediction lists
_CERTAIN = 1e6  # the pseudo-count of a known distribution


class EquationsModel:
    """A model whose only unknowns are the distributions of the equations' events.

    Attributes:
        observations: The history and then the steps that the equations explain.
        unexplained: A sentence for each step that they do not.
        learns: Whether any event's distribution is unknown.
    """

    def __init__(
        self,
        problem: Problem,
        equations: Equations,
        history: observations.History | None = None,
        initial_state: Any = None,
    ) -> None:
        self.problem, self.equations, self.initial_state = problem, equations, initial_state
        self.noise_size = len(equations.events.each)
        self.learns = not all(event.known for event in equations.events.each)
        self._history = observations.of_history(equations, history or {})
        # Copies share these, which hold for any data.
        self._explained: dict[bytes, Any] = {}
        self._tables: dict[Any, EventTable] = {}
        self.fit(Transitions.empty(problem.states, problem.actions))

    def fit(self, data: Transitions) -> Self:
        """Infer the events of these steps."""
        last = data.step == self.problem.horizon - 1
        self._steps, self.unexplained = observations.of_steps(
            self.equations, data, last, self._explained
        )
        order = np.flatnonzero(self._steps.possible.any(1))
        order = order[data.episode[order].argsort(kind="stable")]
        history = self._history.faded(self.problem.forget or np.inf, len(data))
        joined = (np.concatenate([h, s[order]]) for h, s in zip(history, self._steps, strict=True))
        self.data, self.observations = data, observations.Observations._make(joined)
        for stale in "tables", "mean":
            vars(self).pop(stale, None)
        return self

    @cached_property
    def tables(self) -> list[Floats]:
        """Posterior draws of each event's probabilities, `(contexts, values, draws or 1)`."""
        return self.posterior(self.observations)

    def posterior(self, seen: observations.Observations) -> list[Floats]:
        """Return `tables` for other periods."""
        events = self.equations.events
        if not self.learns:
            return [event.table[..., None] for event in events.each]
        return posterior.draw(events, seen.possible, seen.contexts.T, seen.weight)

    @cached_property
    def mean(self) -> list[Floats]:
        """Each event's posterior mean, `(contexts, values)`."""
        return [table.mean(-1) for table in self.tables]

    def draws(self, count: int) -> list[list[Floats]]:
        """Return the first `count` draws, each in the form of `mean`. With 0, return that."""
        if not (count and self.learns):
            return [self.mean]
        return [[table[..., n % table.shape[-1]] for table in self.tables] for n in range(count)]

    def assuming(self, tables: list[Floats]) -> Self:
        """Return the model whose `mean` is these probabilities."""
        model = copy.copy(self)
        vars(model)["mean"] = tables
        return model

    def probabilities(self, pairs: Floats, tables: Sequence[Floats] | None = None) -> Floats:
        """Return `(n, combinations)` for rows of a state followed by an action."""
        states, actions = np.hsplit(np.nan_to_num(pairs), [self.problem.states.width])
        found = self.equations.events.probabilities(states, actions, tables or self.mean)
        return np.broadcast_to(found, (len(pairs), found.shape[-1]))

    def visits(self, states: Floats, actions: Floats) -> Floats:
        """Return the periods seen in each pair's context, for the event that has the fewest."""
        least, seen = np.array(_CERTAIN), self.observations
        for event, contexts in zip(self.equations.events.each, seen.contexts.T, strict=True):
            if not event.known:
                counts = np.bincount(contexts, seen.weight, len(event.table))
                least = np.minimum(least, counts[event.contexts(states, actions)])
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
        each, events = self.equations.events.each, np.zeros(len(states), np.int64)
        for event, table, uniform in zip(each, self.mean, noise.T, strict=True):
            totals = table.cumsum(1)[event.contexts(states, actions)]
            position = (totals[:, :-1] <= uniform[:, None] * totals[:, -1:]).sum(1)
            events = events * table.shape[1] + position
        return self._outcomes(states, actions, events)

    def held_out_log_likelihood(self) -> Floats:
        """Return each step's leave-one-out log probability, by importance sampling of the draws."""
        steps = self._steps
        each = [(self.probabilities(steps.pair, d) * steps.possible).sum(1) for d in self.draws(64)]
        with np.errstate(divide="ignore"):
            return np.asarray(-np.log(np.mean(np.reciprocal(each), axis=0)))

    @property
    def _memoised(self) -> Equations:
        """The equations, with their table as a memo where that is quicker than the function."""
        table = None if self.equations.vectorized else self._tables.get("all")
        return replace(self.equations, memo=table.look_up) if table else self.equations

    def _outcomes(self, states: Floats, actions: Floats, events: Indices) -> SampledOutcomes:
        found = self._memoised.results(states, actions, events, events >= 0)
        reward, ended, *columns = np.broadcast_arrays(*found[1:3], *found.next_state, events)
        after = np.where(ended[:, None], states, np.column_stack(columns[:-1]))
        limited = reported(found, self.problem.limits if len(events) else ())
        info = {name: limited.get(name, 0) + np.zeros(len(events)) for name in self.problem.limits}
        return SampledOutcomes(after, reward.copy(), ended.copy(), info)
