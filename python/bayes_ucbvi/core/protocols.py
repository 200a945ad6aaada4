"""What the five steps ask of each other: a dynamics model, a state index, a decision rule."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol, Self

from bayes_ucbvi.core.arrays import Flags, Floats, Indices
from bayes_ucbvi.core.transitions import Transitions
from bayes_ucbvi.files.archive import Record

Memory = dict[Any, Any]
"""What a policy keeps during one episode. It is empty at the start."""


class WeightedOutcomes(NamedTuple):
    """A model's predictions for `n` state-action pairs, as `m` outcomes sorted by pair.

    Attributes:
        pair: `(m,)`: which pair each outcome is of.
        probability: `(m,)`, summing to 1 over each pair's outcomes.
        pseudo_count: `(n,)`: how many visits each pair's prediction is worth.
        info: `(n,)` each: the mean of each quantity that a limit bounds.
    """

    pair: Indices
    next_state: Floats
    reward: Floats
    terminated: Flags
    probability: Floats
    pseudo_count: Floats
    info: Mapping[str, Floats]


class SampledOutcomes(NamedTuple):
    """One outcome for each of `n` state-action pairs. Next states are valid rows."""

    next_state: Floats
    reward: Floats
    terminated: Flags
    info: Mapping[str, Floats]


class DynamicsModel(Protocol):
    """A model of the next state, the reward and termination. States and actions are rows.

    A planner also reads these attributes where a model has them: `relevant`, which flags the state
    variables that bear on the return; `stage_dependent`, which says that `step` matters; `skill`,
    from 1 up, which says how far it extrapolates; and `fitted`, the model before any update, with
    its `data`, under which predictions are cached.
    """

    @property
    def noise_size(self) -> int:
        """How many uniform numbers `sample` needs for each pair."""

    def fit(self, data: Transitions) -> Self:
        """Fit the model to these steps alone, and return it."""

    def predict(
        self, states: Floats, actions: Floats, step: int | Indices = 0, most: int = 64
    ) -> WeightedOutcomes:
        """Return the predictive distribution of each pair. It may be thinned to about `most`."""

    def sample(
        self, states: Floats, actions: Floats, noise: Floats, step: int | Indices = 0
    ) -> SampledOutcomes:
        """Draw from it by `(n, noise_size)` uniforms, so that policies can share random numbers."""

    def held_out_log_likelihood(self) -> Floats:
        """Return, for each step fitted, its log density under a fit that did not see it."""


class StateIndex(Protocol):
    """The finite set of states that a plan covers."""

    def project(self, states: Floats) -> tuple[Indices, Floats]:
        """Return `(n, k)` planned states for each state, and their weights, which sum to 1."""


class DecisionRule(Protocol):
    """The part of a `Policy` that chooses: action values, a table, a tree or a user's rule.

    One that adapts within an episode also has `notice(memory, step, state, action, reward,
    next_state, terminated)`. Its class has `from_record(problem, metadata, arrays)`.
    """

    kind: ClassVar[str]  # its name in a file, listed in `core.policy`

    @property
    def ranks_actions(self) -> bool:
        """Whether `act` needs `allowed`."""

    def act(
        self, step: int, states: Floats, allowed: Flags | None, memories: Sequence[Memory] | None
    ) -> Floats:
        """Return an action for each state. A row of NaN leaves the state to the baseline.

        `allowed` is `(n, A)` over the actions' indices, or None where all are allowed.
        """

    def to_record(self) -> Record: ...


class PlayedEpisode(NamedTuple):
    """A real episode of a rule. With an infinite horizon, it is a spell of steps.

    Attributes:
        parameters: A row of `Problem.tune`.
        seed: The simulator's, or None if that is unknown.
        value: Its return, or for a spell the mean reward a step.
        limits: The mean over its steps of each quantity that a limit bounds.
    """

    parameters: Floats
    seed: int | None
    value: float
    limits: Mapping[str, float]
