"""The tabular agent, driven by hand, by an environment, or by `run`."""

import math
import os
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayes_ucbvi.agents import columns, interaction, mean_model, record, sampling
from bayes_ucbvi.agents.algorithms import Algorithm, check_suits, check_takes_pseudo_counts
from bayes_ucbvi.agents.custom import Custom, CustomCaller
from bayes_ucbvi.agents.practice import ActionCounts
from bayes_ucbvi.agents.task import Range, Task, run_length
from bayes_ucbvi.base import _core, checks, limits, policies
from bayes_ucbvi.base.errors import InputError, warn
from bayes_ucbvi.core import simulators
from bayes_ucbvi.core.arrays import Floats
from bayes_ucbvi.core.change import Change
from bayes_ucbvi.core.objective import Objective, Steps
from bayes_ucbvi.evaluation.baselines import BehaviourPolicy, KnownBaseline
from bayes_ucbvi.evaluation.improvement import assess
from bayes_ucbvi.evaluation.intervals import interval
from bayes_ucbvi.evaluation.sample import Sample
from bayes_ucbvi.evaluation.starts import Starts
from bayes_ucbvi.files import archive, migrations
from bayes_ucbvi.files.atomic import StrPath
from bayes_ucbvi.files.migrations import Arrays, Metadata
from bayes_ucbvi.files.migrations.pickles import agent_state
from bayes_ucbvi.models import options
from bayes_ucbvi.models.mdp import MDP, Start

if TYPE_CHECKING:
    import gymnasium

_UNSTATED_RANGE: Any = tuple(range(2))  # told apart, by identity, from a (0, 1) that is given
_EPISODES_OF_COSTS = 50  # with no termination, before an agent asks whether there can be one

_Entry = TypeVar("_Entry", bound=np.generic)


def _of_task(name: str) -> Any:
    return property(attrgetter(f"task.{name}"), doc=f"The agent's `{name}`, which is read-only.")


def _of_engine(name: str) -> Any:
    def read(agent: "Agent") -> Any:
        with agent._lock:
            return getattr(agent._engine, name)

    return property(read)


class Agent:
    """A tabular learner, which needs no model. Threads may share one: its methods take turns.

    Args:
        states, actions, horizon: The sizes. Steps, states and actions count from 0. With a
            horizon of `math.inf`, step 0 marks a start, and tables have no axis for the steps.
        reward_range: The lowest and the greatest reward of one step, by default 0 and 1.
        max_return: A bound on the return from any step on. It saves many episodes where a reward
            is paid only once.
        terminates: False if no episode ends before the horizon, which saves many episodes where
            rewards are costs. True if some do. By default, either may be so.
        discount, average, final_values: The objective, as for an `MDP`.
        forget: The half-life of what is seen, in steps. By default nothing is forgotten.
        available: An `(S, A)` mask of the actions allowed.
        threads: The most to plan on. By default, every core that the process may use.

    Attributes:
        failures: How many episodes of `learn` have failed.
        steered: Set it if another learner chose the observed actions. Intervals then allow for the
            bias of adaptive sampling.
        reward_range_is_known: False if `reward_range` was left out, or only read off the data. A
            "switch" then waits for 120 changed steps.
        doubts: Sentences that say why the data breaks the Markov model, or a function that finds
            them. While there are any, every verdict is "undecided".
    """

    states: int = _of_task("states")
    actions: int = _of_task("actions")
    horizon: Steps = _of_task("horizon")
    objective: Objective = _of_task("objective")
    discount: float = _of_task("discount")
    average: bool = _of_task("average")
    forget: float | None = _of_task("forget")
    reward_range: Range = _of_task("reward_range")
    state_names: tuple[str, ...] | None = _of_task("state_names")
    action_names: tuple[str, ...] | None = _of_task("action_names")
    plans: int = _of_engine("plans")
    """How many plans it has made."""
    episodes: int = _of_engine("episodes")
    """How many episodes have begun: the transitions observed at step 0."""
    total_visits: int = _of_engine("steps")
    """How many transitions have been observed."""

    def __init__(
        self,
        algorithm: Algorithm,
        states: int,
        actions: int,
        horizon: Steps = None,
        reward_range: Range = _UNSTATED_RANGE,
        seed: int = 0,
        *,
        max_return: float | None = None,
        terminates: bool | None = None,
        discount: float | None = None,
        average: bool = False,
        final_values: Any = None,
        forget: float | None = None,
        available: Any = None,
        state_names: Any = None,
        action_names: Any = None,
        threads: int | None = None,
    ) -> None:
        task = Task(
            states,
            actions,
            continuing=reward_range,
            terminating=reward_range,
            horizon=horizon,
            stage_dependent=bool(_checked(algorithm).stage_dependent),
            max_return=max_return,
            available=available,
            discount=1.0 if discount is None else discount,
            average=average,
            final_values=final_values,
            forget=forget,
            state_names=state_names,
            action_names=action_names,
        )
        self._start(algorithm, task.told(terminates), seed, threads)
        self.reward_range_is_known = reward_range is not _UNSTATED_RANGE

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
        """Return the agent that `run` makes: it knows the sizes, rewards' range and action mask."""
        staged = _checked(algorithm).stage_dependent
        task = Task.of_model(mdp, staged, known_rewards, max_return=max_return, forget=forget)
        return cls.__new__(cls)._start(algorithm, task, seed, threads)

    @classmethod
    def for_env(
        cls,
        algorithm: Algorithm,
        env: "gymnasium.Env[Any, Any]",
        horizon: Steps = None,
        **options: Any,
    ) -> Self:
        """Return an agent for an environment's spaces and, by default, its time limit.

        The options are the constructor's.
        """
        states, actions = interaction.discrete_spaces(env)
        if horizon is None and not options.get("average"):
            horizon = simulators.time_limit(env)
        return cls(algorithm, states.size, actions.size, horizon, **options)

    @classmethod
    def from_log(cls, path: Any, algorithm: Algorithm | None = None, **options: Any) -> "Agent":
        """Return an agent that has observed a log.

        It takes the sources and keywords of `Advisor.from_log`, and the constructor's. `horizon`,
        `reward_range` and `terminates` default to the log's.
        """
        from bayes_ucbvi.agents.log import agent_from_log

        return agent_from_log(cls, path, algorithm, **options)

    def _start(self, algorithm: Algorithm, task: Task, seed: int, threads: int | None) -> Self:
        self.algorithm, self.task, self.seed = algorithm, task, checks.seed(seed)
        self.failures, self.steered, self.reward_range_is_known = 0, False, True
        self.doubts: tuple[str, ...] | Callable[[], tuple[str, ...]] = ()
        self._lock = threading.RLock()
        self.threads = checks.threads(threads)
        self._engine = self._new_engine(task)
        self._practice = ActionCounts(task)
        self._next_look_at_costs: float = _EPISODES_OF_COSTS
        _LIVING[id(self)] = self
        return self

    def _new_engine(self, task: Task) -> _core.Agent:
        algorithm, recipe = self.algorithm, self.algorithm.recipe()
        check_suits(algorithm, task.objective, task.forget is not None)
        pairs, layers = task.states * task.actions, task.layers
        limits.require_memory(
            f"an agent with {task.states:,} states and horizon {task.horizon:,}",
            4 * task.rows * (task.states + 16)
            + 16 * pairs
            + 56 * task.states * task.infinite
            + layers * (200 + pairs / 8)
            + (recipe[0] == "q_learning") * 8 * pairs * (task.rows + layers),
        )
        caller = CustomCaller(algorithm, task, self.seed) if isinstance(algorithm, Custom) else None
        require_memory = partial(limits.require_memory, "this plan")
        engine = _core.Agent(task, recipe, self.seed, require_memory, caller)
        engine.threads = self.threads
        if caller is not None:
            caller.attach(engine)
        return engine

    @contextmanager
    def _engine_for(self, terminates: bool | np.bool_, cause: str) -> Iterator[_core.Agent]:
        """Yield the engine to give data to.

        If the data terminates and the bounds on returns did not allow for that, it is a copy with
        wider ones, which is kept only if the data is accepted.
        """
        if not terminates or self.task.terminating is not None:
            yield self._engine
            return
        task = self.task.allowing_termination(cause)
        engine = self._new_engine(task)
        record.restore_engine(engine, self.algorithm, task, record.engine_state(self._engine, task))
        yield engine
        self.task, self._engine = task, engine

    @contextmanager
    def engine_for_run(self, terminates: bool, threads: int) -> Iterator[_core.Agent]:
        """Yield the engine to `run`, which plays it on a model that may terminate."""
        with self._lock:
            with self._engine_for(terminates, "the model terminates") as engine:
                engine.threads = threads
            try:
                yield engine
            finally:
                engine.threads = self.threads
            self._warn_of_costs()

    def _by_step(self, table: NDArray[_Entry]) -> NDArray[_Entry]:
        """Return a table as users see it: with an infinite horizon, its only row."""
        return table[0] if self.task.infinite else table

    @property
    def terminates(self) -> bool | None:
        """Whether plans assume that an episode can end early, or None if that is open."""
        return False if self.task.terminating is None else self.task.terminates or None

    @property
    def visits(self) -> NDArray[np.int64]:
        """`(H, S, A)` counts of visits or, if it forgets, what is left of them, rounded.

        Pooled counts are repeated at every step, so their sum is `H` times `total_visits`.
        """
        shape = self.task.rows, self.states, self.actions
        limits.require_memory("visits", 8 * self.task.layers * self.task.mask.size)
        with self._lock:
            return self._by_step(np.broadcast_to(self._engine.visits(), shape))

    @property
    def q_values(self) -> Floats:
        """`(H, S, A)` of the last plan, `-inf` where unavailable. Each read computes a copy."""
        limits.require_memory("q_values", 8 * self.task.rows * self.states * self.actions)
        with self._lock:
            return self._by_step(self._engine.q_values())

    @property
    def policy(self) -> NDArray[np.int32]:
        """`(H, S)` actions of the last plan, as a copy."""
        limits.require_memory("the policy", 4 * self.task.rows * self.states)
        with self._lock:
            return self._by_step(self._engine.policy())

    def plan(self) -> None:
        """Plan on all the data so far, with new random draws."""
        with self._lock:
            self._engine.plan()

    def act(self, step: int, state: int, mask: ArrayLike | None = None) -> int:
        """Return the plan's action, which may explore.

        At step 0 it first plans, if there is new data. The default, and any algorithm with an
        infinite horizon, plans once the data has grown enough. `mask`, `(A,)`, says which actions
        are allowed now. The agent keeps it for this state, so plans and `recommend` avoid the
        others until a later mask allows them.
        """
        with self._lock:
            try:
                if mask is not None:
                    self._engine.set_mask(step, state, columns.mask(mask, self.actions))
                action = self._engine.act(step, state)
            except TypeError:
                checks.integer("step", step, 0, min(self.horizon - 1, 2**63 - 1))
                checks.integer("state", state, 0, self.states - 1)
                raise
            self._practice.counting = False
            if step == 0:
                self._warn_of_costs()
            return action

    def _warn_of_costs(self) -> None:
        """Look each time that the episodes have doubled, until termination is known or reported."""
        if self.terminates is not None or self._engine.episodes < self._next_look_at_costs:
            return
        atoms, rewards = self._engine.seen_atoms()
        never_terminated = self.horizon > 1 and not atoms[:, 4].any()
        costly = rewards @ atoms[:, 5] < 0
        looks_again = never_terminated and not costly
        self._next_look_at_costs = 2 * self._engine.episodes if looks_again else math.inf
        if never_terminated and costly:
            warn(
                f"the agent has paid costs for {_EPISODES_OF_COSTS} episodes or more and seen none "
                "terminate, so it keeps trying poor actions in case one does: make it with "
                "terminates=False if no episode can end early, or else with terminates=True"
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
            batch = columns.transitions(step, state, action, reward, next_state, terminated)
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
        """Replace all the pseudo-counts: outcomes that each count as `weight` visits.

        The arrays broadcast. A weight is at most 1e9, and a row with under 1e-12 is ignored. With
        no `step`, they count at every step. They take effect at the next plan, and a refused call
        changes nothing.
        """
        layers = self.task.layers if step is None else 1
        given = 0 if step is None else step, state, action, reward, next_state, terminated
        batch, weights = columns.weighted(*given, weight=weight, layers=layers)
        if weights[:1].any() or weights.any():  # the first row usually spares a pass over them all
            check_takes_pseudo_counts(self.algorithm)
        ends = batch.terminated.any() and weights.any(where=batch.terminated)
        with self._lock, self._engine_for(ends, "an outcome of borrow terminates") as engine:
            engine.borrow(batch, weights, step is not None)

    def learn(
        self,
        env: "gymnasium.Env[Any, Any]",
        episodes: int | None = None,
        *,
        steps: int | None = None,
        on_failure: str | float = "raise",
    ) -> Floats:
        """Play episodes on an environment with discrete spaces, and return their returns.

        With an infinite horizon, reset it, take `steps`, and return their rewards. Each reset is
        seeded from the agent's seed and its count of episodes. Action masks are obeyed.

        Args:
            on_failure: What to do when the environment raises or gives a NaN: `"raise"`, `"skip"`
                to another episode, or end the episode with this number as its last reward. The
                steps before a failure stay in the data.
        """
        length = run_length(self.objective, episodes, steps, least=0)
        return interaction.learn(self, env, length, simulators.checked_on_failure(on_failure))

    def recommend(self) -> NDArray[np.int32]:
        """Return the optimal policy of the posterior-mean model, `(H, S)`.

        A state-action pair with no visits or pseudo-counts has the lowest return.
        """
        limits.require_memory("the policy", 8 * self.task.rows * self.states)
        with self._lock:
            return self._mean_plan().policy[0] if self.task.infinite else self._engine.recommend()

    def mean_q_values(self) -> Floats:
        """Return the Q that `recommend` is greedy on, `(H, S, A)`."""
        limits.require_memory("q_values", 8 * self.task.rows * self.task.mask.size)
        with self._lock:
            return self._mean_plan().q[0] if self.task.infinite else self._engine.mean_q_values()

    def _mean_plan(self) -> mean_model.Plan:
        engine, task = self._engine, self.task
        seen, rewards, faded = engine.weighted_atoms()
        planned, newer = engine.pseudo_counts()
        pseudo, reals, _ = newer or planned
        _, state, action, after, ended = np.concatenate([seen[:, :5], pseudo]).T
        weight = np.append(seen[:, 5] if task.forget is None else faded[::2], reals[:, 1])
        reward = np.append(rewards, reals[:, 0])
        counts = columns.PseudoCounts(state, action, reward, after, weight, ended)
        allowed = sampling.allowed_actions(engine, task)[0]
        return mean_model.solve(task, counts, allowed, engine.threads)

    def value_interval(
        self,
        policy: ArrayLike | None = None,
        level: float = 0.9,
        *,
        initial_state: Start | None = None,
        draws: int = 1000,
    ) -> tuple[float, float]:
        """Return an interval for the expected return of a policy: actions, or their shares.

        The policy defaults to `recommend()`, whose interval allows for its having been chosen on
        the same data. The start defaults to the first states seen.
        """
        low, high = self._interval(policy, level, draws, self._starts(initial_state))
        return low.item(), high.item()

    def state_intervals(
        self, policy: ArrayLike | None = None, level: float = 0.9, *, draws: int = 1000
    ) -> tuple[Floats, Floats]:
        """Return the two ends, each `(H, S)`, of `value_interval` from every step and state."""
        low, high = self._interval(policy, level, draws, None)
        return self._by_step(low), self._by_step(high)

    def _interval(
        self, policy: ArrayLike | None, level: float, draws: int, starts: Starts | None
    ) -> Floats:
        level, rows = checks.fraction("level", level), self.task.rows
        draws = checks.integer("draws", draws, 2, limits.SAMPLES)
        with self._lock:
            sample, best = self._sample(), self.recommend().reshape(rows, -1)
        table = best if policy is None else policies.checked(policy, rows, self.task.mask)
        if table.ndim == 3 and (table.max(2) == 1).all():
            table = table.argmax(2).astype(np.int32)
        # The best policy was chosen on this data, whether or not the caller passes it back.
        return interval(sample, table, starts, level, draws, np.array_equal(table, best))

    def practice(self) -> Floats:
        """Return the behaviour policy, `(H, S, A)`, pooled over the steps where those agree."""
        with self._lock:
            return self._by_step(self._baseline(None, self._sample()).table)

    def improve(
        self,
        baseline: ArrayLike | None = None,
        level: float = 0.9,
        margin: float | None = None,
        initial_state: Start | None = None,
        *,
        whole: bool = False,
    ) -> Change:
        """Return a policy that leaves the baseline only where the data beats it, with a verdict.

        Args:
            baseline: The policy in use, as actions or their shares. By default, `practice()`.
            level: The confidence, which holds over 20 looks as the data grows.
            margin: A gain too small to matter. By default, 2% of the baseline's return.
            whole: Where the policy leaves a baseline that mixes actions, it takes one alone.
        """
        whole = checks.flag("whole", whole)
        return self._change(None, baseline, level, margin, initial_state, whole)

    def judge(
        self,
        policy: ArrayLike,
        baseline: ArrayLike | None = None,
        level: float = 0.9,
        margin: float | None = None,
        initial_state: Start | None = None,
    ) -> Change:
        """As `improve`, for a policy of your own. It must not have been chosen on this data."""
        if policy is None:
            raise InputError("judge needs a policy: to have one chosen, call improve")
        shares = policies.shares(policy, self.task.rows, self.task.mask)
        return self._change(shares, baseline, level, margin, initial_state, False)

    def _change(
        self,
        policy: Floats | None,
        baseline: ArrayLike | None,
        level: float,
        margin: float | None,
        start: Start | None,
        whole: bool,
    ) -> Change:
        level = checks.fraction("level", level)
        margin = None if margin is None else checks.number("margin", margin, 0)
        with self._lock:
            sample, starts = self._sample(), self._starts(start)
            base = self._baseline(baseline, sample)
        is_bounded = self.reward_range_is_known
        found = assess(sample, policy, base, starts, level, margin, whole, is_bounded)
        if doubts := self._found_doubts():
            unknown: dict[str, Any] = {"gain": (-math.inf, math.inf), "headroom": math.inf}
            found = replace(found, verdict="undecided", reasons=doubts, **unknown)
        new, old, worth = map(self._by_step, (found.policy, found.baseline, found.worth))
        per = "a step" if self.average else "in all" if self.task.infinite else "an episode"
        return replace(found, policy=new, baseline=old, worth=worth, per=per)

    def _found_doubts(self) -> tuple[str, ...]:
        self.doubts = tuple(self.doubts() if callable(self.doubts) else self.doubts)
        return self.doubts

    def _sample(self) -> Sample:
        steered = self.steered or self._engine.plans > 1
        return sampling.sample_of(self._engine, self.task, self.seed, steered)

    def _starts(self, given: Start | None) -> Starts:
        if given is None:
            with self._lock:
                return Starts.counted(self.states, self._engine.starts())
        return Starts(np.array(options.start(given, self.task.layout), float))

    def _baseline(self, given: ArrayLike | None, sample: Sample) -> KnownBaseline:
        task = self.task
        limits.require_memory("evaluating a change", 100 * task.rows * task.mask.size)
        if given is not None:
            return KnownBaseline(policies.shares(given, task.rows, task.mask, "baseline"))
        visits = self._practice.visits(self._engine.steps)
        if task.forget is not None:  # a pair's visits fade alike at every step
            seen = visits if task.stage_dependent else visits.sum(0)
            visits *= sample.dense(sample.visits) / np.maximum(seen, 1)
        return BehaviourPolicy(visits, task.mask)

    def save(self, path: StrPath) -> None:
        """Store the whole agent, atomically. Loaded, it goes on bit for bit."""
        archive.write_archive(path, "agent", *self.to_record())

    @classmethod
    def load(cls, path: StrPath, algorithm: Algorithm | None = None) -> Self:
        """Read a stored agent. `algorithm` replaces the stored one, as a `Custom` one needs."""
        stored = archive.read_archive(path, "agent")
        with archive.reading(path):
            return cls.from_record(*stored, algorithm)

    def to_record(self) -> migrations.Record:
        """Return JSON-able metadata and arrays, for storing the agent inside another archive."""
        with self._lock:
            task, told = self.task.to_record()
            progress, data = record.engine_state(self._engine, self.task)
            data["practice"] = self._practice.to_table()
        own = {
            "task": task,
            "seed": self.seed,
            "failures": self.failures,
            "steered": bool(self.steered),
            "reward_range_is_known": bool(self.reward_range_is_known),
            "doubts": list(self._found_doubts()),
            "has_acted": not self._practice.counting,
        }
        return record.algorithm_record(self.algorithm) | own | progress, told | data

    @classmethod
    def from_record(
        cls,
        metadata: Metadata,
        arrays: Arrays,
        algorithm: Any = None,
        *,
        threads: int | None = None,
    ) -> Self:
        """Undo `to_record`, checking everything."""
        return cls.__new__(cls)._restore(metadata, arrays, algorithm, threads)

    def _restore(self, metadata: Metadata, arrays: Arrays, given: Any, threads: int | None) -> Self:
        task = Task.from_record(metadata["task"], arrays)
        algorithm = record.stored_algorithm(metadata) if given is None else _checked(given)
        if algorithm.stage_dependent not in (None, task.stage_dependent):
            raise InputError(f"its counts were kept with stage_dependent={task.stage_dependent}")
        self._start(algorithm, task, metadata["seed"], threads)
        record.restore_engine(self._engine, self.algorithm, task, (metadata, arrays))
        self._practice.restore(arrays["practice"], checks.flag("has_acted", metadata["has_acted"]))
        self.failures = checks.integer("failures", metadata["failures"], 0, 2**53)
        self.doubts = tuple(map(str, metadata["doubts"]))
        for name in "steered", "reward_range_is_known":
            setattr(self, name, checks.flag(name, metadata[name]))
        return self

    def __getstate__(self) -> tuple[Any, ...]:
        return *self.to_record(), self.algorithm, migrations.current_version("agent")

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        stored, algorithm = agent_state(state)
        self._restore(*stored, algorithm, None)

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
        raise InputError(f"algorithm must be one such as BayesUCBVI(), not {algorithm!r}")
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
