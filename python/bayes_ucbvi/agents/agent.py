"""The one tabular agent, driven by hand, by an environment, or by `run`."""

import math
import os
import threading
import weakref
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayes_ucbvi.agents import batches, mean_model, record
from bayes_ucbvi.agents.algorithms import Algorithm, check_takes_borrowed
from bayes_ucbvi.agents.engine import new_engine
from bayes_ucbvi.agents.practice import Practice
from bayes_ucbvi.agents.spaces import action_mask, numberings
from bayes_ucbvi.agents.task import Task, Terminates, run_length
from bayes_ucbvi.base import _core, checks, limits, policies
from bayes_ucbvi.base.errors import InputError, users_code, warn
from bayes_ucbvi.base.forks import IMPORTING
from bayes_ucbvi.core.objective import Objective, Steps
from bayes_ucbvi.models.mdp import MDP, Start

if TYPE_CHECKING:
    import gymnasium

    from bayes_ucbvi.evaluation.change import Change
    from bayes_ucbvi.evaluation.judge import Judge
    from bayes_ucbvi.files.archive import Record
    from bayes_ucbvi.files.atomic import StrPath

_EPISODES_OF_COSTS = 50  # with none ending, before an agent asks whether any can

_Entry = TypeVar("_Entry", bound=np.generic)


class Agent:
    """A learner that needs no model. Threads may share one: its methods take turns.

    Args:
        states, actions, horizon: The sizes. Steps, states and actions count from 0. With a
            horizon of `math.inf`, step 0 marks a start, and tables have no axis for the steps.
        reward_range: The lowest and the greatest reward of one step.
        max_return: A bound on the return from any step on. It saves many episodes where a reward
            is paid only once.
        terminates: False if no episode ends before the horizon, which saves many episodes where
            rewards are costs. True if some do. By default, either may be so.
        discount, average, final_values: What to make the most of, as for an `MDP`.
        forget: The half-life of what is seen, in steps. By default nothing is forgotten.
        available: An `(S, A)` mask of the actions allowed.
        threads: The most to plan on. By default, every core that the process may use.
    """

    def __init__(
        self,
        algorithm: Algorithm,
        states: int,
        actions: int,
        horizon: Steps = None,
        reward_range: tuple[float, float] = (0, 1),
        seed: int = 0,
        *,
        max_return: float | None = None,
        terminates: Terminates = None,
        discount: float | None = None,
        average: bool = False,
        final_values: Any = None,
        forget: float | None = None,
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
            discount=1.0 if discount is None else discount,
            average=average,
            final_values=final_values,
            forget=forget,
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
        forget: float | None = None,
        threads: int | None = None,
    ) -> Self:
        """The agent that `run` makes: it knows the sizes, extreme rewards and available actions."""
        task = Task.of_model(
            mdp, _checked(algorithm).stage_dependent, known_rewards, max_return, forget
        )
        return cls.__new__(cls)._start(algorithm, task, seed, threads)

    @classmethod
    def for_env(
        cls,
        algorithm: Algorithm,
        env: "gymnasium.Env[Any, Any]",
        horizon: Steps = None,
        **options: Any,
    ) -> Self:
        """An agent with the sizes of an environment's spaces. Options are the constructor's."""
        states, actions = numberings(env)
        return cls(algorithm, states.size, actions.size, horizon, **options)

    @classmethod
    def from_log(cls, path: Any, algorithm: Algorithm | None = None, **options: Any) -> "Agent":
        """An agent that has seen a log. It takes the sources and keywords of `Advisor.from_log`,
        and the constructor's. `horizon`, `reward_range` and `terminates` default to the log's.
        """
        from bayes_ucbvi.agents.log import agent_from_log

        return agent_from_log(cls, path, algorithm, **options)

    def _start(self, algorithm: Algorithm, task: Task, seed: int, threads: int | None) -> Self:
        self.algorithm, self.task, self.seed = algorithm, task, checks.seed(seed)
        self._lock = threading.RLock()
        self._engine = new_engine(algorithm, task, self.seed, checks.threads(threads))
        self._practice = Practice(task)
        self.steered = False  # set it if another learner chose the actions that this one observes
        self._next_look_at_costs: float = _EPISODES_OF_COSTS
        _LIVING[id(self)] = self
        return self

    @contextmanager
    def _engine_for(self, ends: bool | np.bool_, cause: str) -> Iterator[_core.Agent]:
        """The engine to give data to. If the data `ends` an episode and the bounds on returns
        did not allow for that, it is a copy with wider ones, kept only if the data is accepted.
        """
        if not ends or self.task.terminating is not None:
            yield self._engine
            return
        task = self.task.allowing_termination(cause)
        engine = new_engine(self.algorithm, task, self.seed, self._engine.threads)
        state = record.engine_state(self._engine, task)
        record.restore_engine(engine, self.algorithm, task, *state)
        yield engine
        self.task, self._engine = task, engine

    @property
    def states(self) -> int:
        return self.task.states

    @property
    def actions(self) -> int:
        return self.task.actions

    @property
    def horizon(self) -> Steps:
        return self.task.horizon

    @property
    def objective(self) -> Objective:
        return self.task.objective

    @property
    def discount(self) -> float:
        return self.task.discount

    @property
    def average(self) -> bool:
        return self.task.average

    @property
    def forget(self) -> float | None:
        return self.task.forget

    @property
    def plans(self) -> int:
        """How many plans it has made."""
        with self._lock:
            return self._engine.plans

    def _by_step(self, table: NDArray[_Entry]) -> NDArray[_Entry]:
        """One of the engine's tables, as users see it: with no end, its only row."""
        return table[0] if self.task.infinite else table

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
        """`(H, S, A)` counts of what was seen. Pooled counts are repeated at every step, so their
        sum is `H` times too much: see `total_visits`. If it forgets, what is left, rounded.
        """
        layers = self.horizon if self.task.stage_dependent else 1
        shape = self.task.rows, self.states, self.actions
        limits.require_memory("visits", 8 * layers * self.states * self.actions)
        with self._lock:
            return self._by_step(np.broadcast_to(self._engine.visits(), shape))

    @property
    def total_visits(self) -> int:
        """How many transitions have been observed."""
        with self._lock:
            return self._engine.steps

    @property
    def q_values(self) -> NDArray[np.float64]:
        """`(H, S, A)` of the last plan, `-inf` where unavailable. Each read computes a copy."""
        limits.require_memory("q_values", 8 * self.task.rows * self.states * self.actions)
        with self._lock:
            return self._by_step(self._engine.q_values())

    @property
    def policy(self) -> NDArray[np.int32]:
        """`(H, S)` of the last plan, as a copy."""
        limits.require_memory("the policy", 4 * self.task.rows * self.states)
        with self._lock:
            return self._by_step(self._engine.policy())

    def plan(self) -> None:
        """Plan on all the data so far, with new random draws."""
        with self._lock:
            self._engine.plan()

    def act(self, step: int, state: int, mask: ArrayLike | None = None) -> int:
        """The plan's action. At step 0, plans first if there is data that no plan has seen. With no
        horizon, plans once the data has grown enough.

        `mask`, `(A,)`, says which actions are allowed now. The agent keeps it for this state, so
        plans and `recommend` stop counting on the others, until a later mask allows them.
        """
        with self._lock:
            try:
                if mask is not None:
                    self._engine.set_mask(step, state, batches.mask(mask, self.actions))
                action = self._engine.act(step, state)
            except TypeError:
                checks.integer("step", step, 0, min(self.horizon - 1, 2**63 - 1))
                checks.integer("state", state, 0, self.states - 1)
                raise
            self._practice.counting = False
            if step == 0:
                self._warn_of_endless_costs()
            return action

    def _warn_of_endless_costs(self) -> None:
        """It looks each time that the episodes have doubled, until it knows or has warned."""
        if self.terminates is not None or self._engine.episodes < self._next_look_at_costs:
            return
        atoms, rewards = self._engine.seen_atoms()
        may_be_infinite = self.horizon > 1 and not atoms[:, 4].any()
        costly = rewards @ atoms[:, 5] < 0
        looks_again = may_be_infinite and not costly
        self._next_look_at_costs = 2 * self._engine.episodes if looks_again else math.inf
        if may_be_infinite and costly:
            warn(
                f"the agent has paid costs for {_EPISODES_OF_COSTS} episodes or more and seen none "
                "terminate, so it keeps trying poor actions in the hope that one ends the paying: "
                "make it with terminates=False if no episode can end early, or else with "
                "terminates=True"
            )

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
                    if self._practice.counting:
                        self._practice.add(step, state, action)
                    return
            batch = batches.transitions(step, state, action, reward, next_state, terminated)
            with self._engine_for(batch.terminated.any(), "a transition terminates") as engine:
                engine.observe_batch(batch)
            if self._practice.counting:
                self._practice.add_batch(batch.step, batch.state, batch.action)

    def borrow(
        self,
        state: ArrayLike,
        action: ArrayLike,
        reward: ArrayLike,
        next_state: ArrayLike,
        weight: ArrayLike,
        terminated: ArrayLike = False,
        *,
        step: ArrayLike | None = None,
    ) -> None:
        """Replace all the borrowed outcomes: guesses, each worth `weight` visits to its cell.

        The arrays broadcast. A weight is at most 1e9, and a row with under 1e-12 is ignored. With
        no `step`, they count at every step. They take effect at the next plan, and a refused call
        changes nothing.
        """
        layers = self.horizon if self.task.stage_dependent and step is None else 1
        given = 0 if step is None else step, state, action, reward, next_state, terminated
        batch, weights = batches.weighted(*given, weight=weight, layers=layers)
        if weights[:1].any() or weights.any():  # the first row usually spares a pass over them all
            check_takes_borrowed(self.algorithm)
        ends = batch.terminated.any() and weights.any(where=batch.terminated)
        with self._lock, self._engine_for(ends, "a borrowed outcome terminates") as engine:
            engine.borrow(batch, weights, step is not None)

    def learn(
        self,
        env: "gymnasium.Env[Any, Any]",
        episodes: int | None = None,
        *,
        steps: int | None = None,
    ) -> NDArray[np.float64]:
        """Play episodes on an environment with discrete spaces, and return their returns. With no
        horizon, reset it and take `steps`, and return their rewards.

        An episode stops at `horizon` or at truncation. Each reset is seeded from the agent's seed
        and its count of episodes. An `action_mask` in the environment's info is passed to `act`.
        """
        length = run_length(self.objective, episodes, steps, least=0)
        states, actions = numberings(env)
        if (states.size, actions.size) != (self.states, self.actions):
            raise InputError(
                f"the environment has {states.size} states and {actions.size} actions, "
                f"but the agent has {self.states} and {self.actions}"
            )
        limits.require_memory("the returns", 8 * length)

        def episode() -> Iterator[float]:
            """Its rewards, and then any final value."""
            seed = np.random.SeedSequence([self.seed, self.episodes]).generate_state(1).item()
            with users_code("the environment"):
                point, info = env.reset(seed=seed)
            state, step, terminated, truncated = states.number_of(point), 0, False, False
            while step < self.horizon and not (terminated or truncated):
                action = self.act(step, state, action_mask(info, actions))
                with users_code("the environment"):
                    point, reward, terminated, truncated, info = env.step(actions.point_of(action))
                next_state = states.number_of(point)
                self.observe(step, state, action, reward, next_state, bool(terminated))
                state, step = next_state, step + 1
                yield float(reward)
            if step == self.horizon and not terminated and self.task.final_values is not None:
                yield float(self.task.final_values[state])

        if self.task.infinite:
            return np.fromiter(chain.from_iterable(iter(episode, None)), np.float64, length)
        returns = np.zeros(length)
        for number in range(length):
            for step, reward in enumerate(episode()):
                returns[number] += self.discount**step * reward
        return returns

    def recommend(self) -> NDArray[np.int32]:
        """`(H, S)`: the best policy on the mean of all that is seen or borrowed. A cell with
        neither has the lowest return.
        """
        limits.require_memory("the policy", 8 * self.task.rows * self.states)
        with self._lock:
            if self.task.infinite:
                return self._plan_on_means(None).policy
            return self._engine.recommend()

    def mean_q_values(self, policy: ArrayLike | None = None) -> NDArray[np.float64]:
        """`(H, S, A)`: the Q that `recommend` is greedy on, or that of going on with `policy`."""
        rows = self.task.rows
        table = None if policy is None else policies.actions(policy, rows, self.task.mask)
        limits.require_memory("q_values", 8 * rows * self.states * self.actions)
        with self._lock:
            if self.task.infinite:
                return self._plan_on_means(None if table is None else table[0]).q
            return self._engine.mean_q_values(table)

    _mean_q_values = mean_q_values

    def _plan_on_means(self, follow: NDArray[np.int32] | None) -> mean_model.MeanPlan:
        engine, task = self._engine, self.task
        allowed = record.allowed_actions(engine, task) if follow is None else task.mask
        return mean_model.solve(
            task, record.all_counts(engine, task), allowed, follow, engine.threads
        )

    def value_interval(
        self,
        policy: ArrayLike | None = None,
        level: float = 0.9,
        *,
        initial_state: Start | None = None,
        draws: int = 1000,
    ) -> tuple[float, float]:
        """An interval for the expected return of a policy: actions, or their shares.

        The policy defaults to `recommend()`, whose interval allows for its having been chosen on
        the same data. The start defaults to the first states seen.
        """
        with self._lock:
            judge, best = self._judge(), self.recommend()
        return judge.value_interval(policy, best, level, draws, initial_state)

    def state_intervals(
        self, policy: ArrayLike | None = None, level: float = 0.9, *, draws: int = 1000
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The two ends, each `(H, S)`, of `value_interval` from every step and state."""
        with self._lock:
            judge, best = self._judge(), self.recommend()
        return judge.state_intervals(policy, best, level, draws)

    def practice(self) -> NDArray[np.float64]:
        """`(H, S, A)`: the data's shares of actions, pooled over the steps where those agree."""
        with self._lock:
            judge = self._judge()
            return judge.shown(judge.baseline(None, self._practice).table)

    def improve(
        self,
        baseline: ArrayLike | None = None,
        level: float = 0.9,
        margin: float | None = None,
        initial_state: Start | None = None,
        *,
        whole: bool = False,
    ) -> "Change":
        """A policy that leaves the baseline only where the data beats it, and the verdict on it.

        Args:
            baseline: The policy in use, as actions or their shares. By default, `practice()`.
            level: The confidence, which holds over 20 looks as the data grows.
            margin: A gain too small to matter. By default, 2% of the baseline's return.
            whole: Where the policy leaves a baseline that mixes actions, it takes one alone.
        """
        return self._change(None, baseline, level, margin, initial_state, whole)

    def judge(
        self,
        policy: ArrayLike,
        baseline: ArrayLike | None = None,
        level: float = 0.9,
        margin: float | None = None,
        initial_state: Start | None = None,
    ) -> "Change":
        """As `improve`, for a policy of your own. It must not have been chosen on this data."""
        if policy is None:
            raise InputError("judge needs a policy: to have one chosen, call improve")
        return self._change(policy, baseline, level, margin, initial_state)

    def _change(
        self, policy: ArrayLike | None, baseline: ArrayLike | None, *options: Any
    ) -> "Change":
        with self._lock:
            judge = self._judge()
            shares = judge.baseline(baseline, self._practice)
        return judge.change(policy, shares, *options)

    def _judge(self) -> "Judge":
        with IMPORTING:
            from bayes_ucbvi.evaluation.judge import Judge

        return Judge(self._engine, self.task, self.seed, self.steered or self._engine.plans > 1)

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
        with self._lock:
            task, told = self.task.to_record()
            progress, data = record.engine_state(self._engine, self.task)
            acted, practice = self._practice.to_record()
        metadata = record.algorithm_record(self.algorithm) | {"task": task, "seed": self.seed}
        return metadata | progress | acted | {"steered": bool(self.steered)}, told | data | practice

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
        algorithm = record.stored_algorithm(metadata, given, task)
        self._start(algorithm, task, metadata["seed"], None)
        record.restore_engine(self._engine, algorithm, task, metadata, arrays)
        self._practice.restore(metadata, arrays)
        self.steered = checks.flag("steered", metadata.get("steered", False))
        return self

    def __getstate__(self) -> tuple[Any, ...]:
        return (*self.to_record(), self.algorithm)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._restore(*state)

    def __repr__(self) -> str:
        aim = "" if self.discount == 1 else f", discount={self.discount}"
        aim += ", average=True" if self.average else ""
        aim += "" if self.forget is None else f", forget={self.forget:g}"
        seen = f"steps={self.total_visits}" if self.task.infinite else f"episodes={self.episodes}"
        return (
            f"Agent({self.algorithm!r}, states={self.states}, actions={self.actions}, "
            f"horizon={self.horizon}{aim}, {seen})"
        )


def _checked(algorithm: Any) -> Algorithm:
    if not isinstance(algorithm, Algorithm):
        raise InputError(
            f"algorithm must be one such as BayesUCBVI() or Custom(backup), not {algorithm!r}"
        )
    return algorithm


_LIVING: weakref.WeakValueDictionary[int, Agent] = weakref.WeakValueDictionary()


def _free_agents_after_fork() -> None:
    """A child has only the thread that forked, so no other will release what it held."""
    for agent in list(_LIVING.values()):
        if agent._lock.acquire(blocking=False):
            agent._lock.release()
        else:
            agent._lock = threading.RLock()
            agent._engine.recover_from_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_free_agents_after_fork)
