"""The one tabular agent, driven by hand, by an environment, or by `run`."""

import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayes_ucbvi.agents import intervals, record
from bayes_ucbvi.agents.algorithms import Algorithm
from bayes_ucbvi.agents.custom import Caller, Custom
from bayes_ucbvi.agents.spaces import numberings
from bayes_ucbvi.agents.task import Task, Terminates
from bayes_ucbvi.base import _core, checks, limits
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.models import options
from bayes_ucbvi.models.layout import Layout
from bayes_ucbvi.models.mdp import MDP, Start

if TYPE_CHECKING:
    import gymnasium

    from bayes_ucbvi.files.archive import Record
    from bayes_ucbvi.files.atomic import StrPath


class Agent:
    """A learner that needs no model. Threads may share one: its methods take turns.

    Args:
        states, actions, horizon: The sizes. Steps, states and actions count from 0.
        reward_range: The lowest and the greatest reward of one step.
        max_return: A bound on the return from any step on. It saves many episodes where a reward
            is paid only once.
        terminates: False if no episode ends before the horizon, which saves many episodes where
            rewards are costs. True if some do. By default, either may be so.
        available: An `(S, A)` mask of the actions allowed.
        threads: The most to plan on. By default, every core that the process may use.
    """

    def __init__(
        self,
        algorithm: Algorithm,
        states: int,
        actions: int,
        horizon: int,
        reward_range: tuple[float, float] = (0, 1),
        seed: int = 0,
        *,
        max_return: float | None = None,
        terminates: Terminates = None,
        available: Any = None,
        state_names: Iterable[str] | None = None,
        action_names: Iterable[str] | None = None,
        threads: int | None = None,
    ) -> None:
        staged = bool(_checked(algorithm).stage_dependent)
        names: dict[str, Any] = {"state_names": state_names, "action_names": action_names}
        task = Task(
            states,
            actions,
            horizon,
            staged,
            continuing=reward_range,
            terminating=reward_range,
            max_return=max_return,
            available=available,
            **names,
        )
        self._start(algorithm, task.told(terminates), seed, threads)

    @classmethod
    def for_model(
        cls,
        algorithm: Algorithm,
        mdp: MDP,
        seed: int = 0,
        *,
        known_rewards: bool = False,
        max_return: float | None = None,
        threads: int | None = None,
    ) -> Self:
        """The agent that `run` makes: it knows the sizes, extreme rewards and available actions."""
        task = Task.of_model(mdp, _checked(algorithm).stage_dependent, known_rewards, max_return)
        return cls.__new__(cls)._start(algorithm, task, seed, threads)

    @classmethod
    def for_env(
        cls, algorithm: Algorithm, env: "gymnasium.Env[Any, Any]", horizon: int, **options: Any
    ) -> Self:
        """An agent with the sizes of an environment's spaces. Options are the constructor's."""
        states, actions = numberings(env)
        return cls(algorithm, states.size, actions.size, horizon, **options)

    @classmethod
    def from_log(
        cls, path: "StrPath", algorithm: Algorithm | None = None, **options: Any
    ) -> "Agent":
        """An agent that has seen a CSV log. Options: `horizon`, `reward_range`, `actions`,
        `terminates`, `max_return` and `seed`. The first four default to the log's.
        """
        from bayes_ucbvi.agents.log import agent_from_log

        return agent_from_log(cls, path, algorithm, **options)

    def _start(self, algorithm: Algorithm, task: Task, seed: int, threads: int | None) -> Self:
        self.algorithm, self.task, self.seed = algorithm, task, checks.seed(seed)
        self._lock = threading.RLock()
        self._engine = self._new_engine(task, checks.threads(threads))
        return self

    def _new_engine(self, task: Task, threads: int) -> _core.Agent:
        algorithm = self.algorithm
        cells, layers = task.states * task.actions, task.horizon if task.stage_dependent else 1
        limits.require_memory(
            f"an agent with {task.states:,} states and horizon {task.horizon:,}",
            4 * task.horizon * (task.states + 16) + 16 * cells + layers * (200 + cells / 8),
        )
        caller = Caller(algorithm, task, self.seed) if isinstance(algorithm, Custom) else None
        engine = _core.Agent(
            task.states,
            task.actions,
            task.horizon,
            task.stage_dependent,
            task.engine_bounds(),
            task.terminates,
            () if task.available is None else task.available,
            () if task.known_rewards is None else task.known_rewards,
            *algorithm.recipe(),
            caller,
            self.seed,
            threads,
        )
        if caller is not None:
            caller.attach(engine)
        return engine

    @contextmanager
    def _engine_for(self, ends: bool, cause: str) -> Iterator[_core.Agent]:
        """The engine to give data to. If the data `ends` an episode and the bounds on returns
        did not allow for that, it is a copy with wider ones, kept only if the data is accepted.
        """
        if not ends or self.task.terminating is not None:
            yield self._engine
            return
        task = self.task.allowing_termination(cause)
        engine = self._new_engine(task, self._engine.threads)
        record.restore_engine(engine, task, *record.engine_state(self._engine))
        yield engine
        self.task, self._engine = task, engine

    @property
    def states(self) -> int:
        return self.task.states

    @property
    def actions(self) -> int:
        return self.task.actions

    @property
    def horizon(self) -> int:
        return self.task.horizon

    @property
    def reward_range(self) -> tuple[float, float]:
        return self.task.reward_range

    @property
    def terminates(self) -> bool | None:
        """Whether the plans take it that an episode can end early, or None if that is open."""
        return False if self.task.terminating is None else self.task.terminates or None

    @property
    def state_names(self) -> tuple[str, ...] | None:
        return self.task.state_names

    @property
    def action_names(self) -> tuple[str, ...] | None:
        return self.task.action_names

    @property
    def episodes(self) -> int:
        """How many episodes have begun: the transitions observed at step 0."""
        with self._lock:
            return self._engine.episodes

    @property
    def visits(self) -> NDArray[np.int64]:
        """`(H, S, A)` counts of all the data. Pooled counts are the same at every step."""
        layers = self.horizon if self.task.stage_dependent else 1
        limits.require_memory("visits", 8 * layers * self.states * self.actions)
        with self._lock:
            return np.broadcast_to(self._engine.visits(), (self.horizon, self.states, self.actions))

    @property
    def q_values(self) -> NDArray[np.float64]:
        """`(H, S, A)` of the last plan, `-inf` where unavailable. Each read computes a copy."""
        limits.require_memory("q_values", 8 * self.horizon * self.states * self.actions)
        with self._lock:
            return self._engine.q_values()

    @property
    def policy(self) -> NDArray[np.int32]:
        """`(H, S)` of the last plan, as a copy."""
        limits.require_memory("the policy", 4 * self.horizon * self.states)
        with self._lock:
            return self._engine.policy()

    def plan(self) -> None:
        """Plan on all the data so far, with new random draws."""
        with self._lock:
            self._engine.plan()

    def act(self, step: int, state: int) -> int:
        """The plan's action. At step 0, plans first if there is data that no plan has seen."""
        with self._lock:
            try:
                return self._engine.act(step, state)
            except TypeError:
                checks.integer("step", step, 0, self.horizon - 1)
                checks.integer("state", state, 0, self.states - 1)
                raise

    def observe(
        self,
        step: Any,
        state: Any,
        action: Any,
        reward: Any,
        next_state: Any,
        terminated: Any = False,
    ) -> None:
        """Count one transition, or arrays of them. A refused batch changes nothing.

        `terminated` means that the task itself ended. A time limit is not termination.
        """
        with self._lock:
            if terminated is False or self.task.terminating is not None:
                try:
                    self._engine.observe(step, state, action, reward, next_state, terminated)
                except TypeError:
                    pass  # not plain scalars
                else:
                    return
            batch = _batch(step, state, action, reward, next_state, terminated)
            with self._engine_for(batch[-1].any().item(), "a transition terminates") as engine:
                engine.observe_batch(*batch)

    def learn(self, env: "gymnasium.Env[Any, Any]", episodes: int) -> NDArray[np.float64]:
        """Play episodes on an environment with discrete spaces, and return their returns.

        An episode stops at `horizon` or at truncation. Each reset is seeded from the agent's seed
        and its count of episodes.
        """
        episodes = checks.integer("episodes", episodes, 0, limits.EPISODES)
        states, actions = numberings(env)
        if (states.size, actions.size) != (self.states, self.actions):
            raise InputError(
                f"the environment has {states.size} states and {actions.size} actions, "
                f"but the agent has {self.states} and {self.actions}"
            )
        limits.require_memory("the returns", 8 * episodes)
        returns = np.zeros(episodes)
        for episode in range(episodes):
            seed = np.random.SeedSequence([self.seed, self.episodes]).generate_state(1).item()
            state, total = states.number_of(env.reset(seed=seed)[0]), 0.0
            for step in range(self.horizon):
                action = self.act(step, state)
                point, reward, terminated, truncated, _ = env.step(actions.point_of(action))
                next_state = states.number_of(point)
                self.observe(step, state, action, reward, next_state, bool(terminated))
                state, total = next_state, total + float(reward)
                if terminated or truncated:
                    break
            returns[episode] = total
        return returns

    def recommend(self) -> NDArray[np.int32]:
        """`(H, S)`: the best policy on the data so far. An untried cell has the lowest return."""
        limits.require_memory("the policy", 8 * self.horizon * self.states)
        with self._lock:
            return self._engine.recommend()

    def value_interval(
        self,
        policy: ArrayLike | None = None,
        level: float = 0.9,
        *,
        initial_state: Start | None = None,
        draws: int = 1000,
    ) -> tuple[float, float]:
        """A credible interval for a policy's expected return, by posterior draws.

        The policy defaults to `recommend()`, and the start to the first states seen.
        """
        level, draws = intervals.checked(level, draws)
        with self._lock:
            starts: Mapping[int, float] = self._engine.starts()
            known = initial_state is not None or not starts
            if known:
                layout = Layout.checked(self.states, self.actions, None, self.state_names, None)
                anywhere = np.full(self.states, 1 / self.states)
                shares = options.start(anywhere if initial_state is None else initial_state, layout)
                starts = {int(state): shares[state] for state in np.flatnonzero(shares)}
            table = self._policy_to_judge(policy)
            return intervals.start_interval(
                self._engine, table, level, draws, starts, known, self.seed
            )

    def state_intervals(
        self, policy: ArrayLike | None = None, level: float = 0.9, *, draws: int = 1000
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The two ends, each `(H, S)`, of `value_interval` from every step and state."""
        level, draws = intervals.checked(level, draws)
        with self._lock:
            return intervals.state_intervals(
                self._engine, self._policy_to_judge(policy), level, draws
            )

    def _policy_to_judge(self, policy: ArrayLike | None) -> NDArray[np.int32]:
        if policy is None:
            return self.recommend()
        return checks.policy(policy, self.horizon, self.task.mask)

    def save(self, path: "StrPath") -> None:
        """Store the whole agent, atomically. Loaded, it goes on bit for bit."""
        from bayes_ucbvi.files.archive import write_archive

        write_archive(path, "agent", record.FORMAT_VERSION, *self.to_record())

    @classmethod
    def load(cls, path: "StrPath", algorithm: Algorithm | None = None) -> Self:
        """Read a stored agent. `algorithm` replaces the stored one, as a `Custom` one needs."""
        from bayes_ucbvi.files.archive import read_archive, reading

        stored = read_archive(path, "agent", record.FORMAT_VERSION)
        with reading(path):
            return cls.from_record(*stored, algorithm)

    def to_record(self) -> "Record":
        """JSON-able metadata and arrays, for storing the agent inside another archive."""
        task, told = self.task.to_record()
        with self._lock:
            progress, data = record.engine_state(self._engine)
        metadata = {"algorithm": self.algorithm.to_dict(), "task": task, "seed": self.seed}
        return metadata | progress, told | data

    @classmethod
    def from_record(
        cls,
        metadata: Mapping[str, Any],
        arrays: Mapping[str, NDArray[Any]],
        algorithm: Algorithm | None = None,
        *,
        threads: int | None = None,
    ) -> Self:
        """Undo `to_record`, checking everything."""
        agent = cls.__new__(cls)._restore(metadata, arrays, algorithm)
        agent._engine.threads = checks.threads(threads)
        return agent

    def _restore(
        self, metadata: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]], algorithm: Any
    ) -> Self:
        task = Task.from_record(metadata["task"], arrays)
        given = None if algorithm is None else _checked(algorithm)
        algorithm = record.stored_algorithm(metadata["algorithm"], given, task)
        self._start(algorithm, task, metadata["seed"], None)
        record.restore_engine(self._engine, task, metadata, arrays)
        return self

    def __getstate__(self) -> tuple[Any, ...]:
        return (*self.to_record(), self.algorithm)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._restore(*state)

    def __repr__(self) -> str:
        return (
            f"Agent({self.algorithm!r}, states={self.states}, actions={self.actions}, "
            f"horizon={self.horizon}, episodes={self.episodes})"
        )


def _checked(algorithm: Any) -> Algorithm:
    if not isinstance(algorithm, Algorithm):
        raise InputError(
            f"algorithm must be one such as BayesUCBVI() or Custom(backup), not {algorithm!r}"
        )
    return algorithm


def _batch(*given: Any) -> list[NDArray[Any]]:
    names = "step", "state", "action", "reward", "next_state", "terminated"
    columns = {name: checks.floats(name, value) for name, value in zip(names, given, strict=True)}
    shapes = {name: column.shape for name, column in columns.items() if column.ndim}
    if len(set(shapes.values())) > 1:
        raise InputError(f"the arrays of a batch must have one shape, not {shapes}")
    limits.require_memory("this batch", 130 * max(column.size for column in columns.values()))
    reward, ended = columns.pop("reward"), columns.pop("terminated")
    if ((ended != 0) & (ended != 1)).any():
        raise InputError("terminated must hold only True and False")
    step, state, action, next_state = (checks.whole_numbers(*pair) for pair in columns.items())
    return list(np.broadcast_arrays(step, state, action, reward, next_state, ended != 0))
