"""The advisor: model-based learning on the user's own variables, from few episodes."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

from numpy.typing import ArrayLike

from bayes_ucbvi.advisor import (
    ask_tell,
    learning,
    optimisers,
    resuming,
    size_limits,
    store,
    verdict,
)
from bayes_ucbvi.advisor.learner import Learner
from bayes_ucbvi.advisor.playing import open_player
from bayes_ucbvi.agents.task import run_length
from bayes_ucbvi.base import checks
from bayes_ucbvi.base.blas import one_blas_thread
from bayes_ucbvi.base.errors import InputError, concerning
from bayes_ucbvi.base.text import printable
from bayes_ucbvi.core import simulators
from bayes_ucbvi.core.arrays import Floats
from bayes_ucbvi.core.change import Change
from bayes_ucbvi.core.objective import Steps
from bayes_ucbvi.core.policy import Policy
from bayes_ucbvi.core.problem import Problem
from bayes_ucbvi.core.transitions import Transitions
from bayes_ucbvi.dynamics import Explanation
from bayes_ucbvi.files.archive import Record
from bayes_ucbvi.files.atomic import StrPath
from bayes_ucbvi.terminal.progress import progress_bar
from bayes_ucbvi.terminal.text import counted, note
from bayes_ucbvi.workers import Pace, drive, locked_checkpoint

if TYPE_CHECKING:
    from bayes_ucbvi.logs.summary import LogSummary

_OF_THE_PROBLEM = inspect.signature(Problem.of).parameters
_STEPS_PACE = Pace(seconds=5)


class Advisor:
    """Model-based learning from few episodes, on your own variables.

    It learns what each variable and the reward depend on, so that one state teaches the others.
    It explores optimistically, advises pessimistically, and certifies gains on real data.

    Args:
        states, actions: A dictionary of each variable's values or `Real`, one of those alone, or
            a Gymnasium space. States and actions go in and come out in that form.
        horizon: The most steps in an episode, or `math.inf`. An average needs none.
        baseline: `baseline(state) -> action`, the practice to beat. It may also take `step`, and
            `memory`, a dictionary that is empty at the start of each episode.
        allowed: `allowed(state, action) -> bool`.
        tune: The values of each of the baseline's parameters, given as a variable's are. Every
            policy is then the baseline with some parameters.
        leaves: The advice is then a decision tree with at most this many leaves.
        limits: Bounds on the mean, over steps, of quantities in each step's `info`. A number is an
            upper bound, and `(low, None)` a lower one.
        equations: `equations(state, action, event) -> (next_state, reward)`, where they are known.
        events: Each random event's values, if its distribution is to be learned, or else that.
        vectorized: Whether the equations take NumPy arrays.
        initial_state: Where the equations start, until a step has been seen.
        reward_range: The lowest and greatest reward of a step, if known.
        max_return: The greatest return of an episode, if known.
        terminates: False if no episode ends before the horizon.
        discount: What a reward one step later is worth.
        average: Whether the long-run reward a step counts.
        forget: The half-life of what is seen, in steps.
        grid: How many values each action that is a `Real` or a `Box` may take.
        threads: The most to use, by default one a core.
    """

    def __init__(
        self,
        states: Any,
        actions: Any,
        horizon: Steps | None = None,
        *,
        baseline: Callable[..., Any] | None = None,
        allowed: Callable[[Any, Any], Any] | None = None,
        tune: Mapping[str, Any] | None = None,
        leaves: int | None = None,
        limits: Mapping[str, Any] | None = None,
        equations: Callable[..., Any] | None = None,
        events: Mapping[str, Any] | None = None,
        vectorized: bool = False,
        initial_state: Any = None,
        reward_range: tuple[float, float] | None = None,
        max_return: float | None = None,
        terminates: bool | None = None,
        discount: float | None = None,
        average: bool = False,
        forget: float | None = None,
        grid: int | None = None,
        seed: int = 0,
        threads: int | None = None,
    ) -> None:
        told = {name: value for name, value in locals().items() if name in _OF_THE_PROBLEM}
        problem = Problem.of(**told)
        size_limits.check(problem := replace(problem, needs_info=equations is None))
        self._learner = Learner(problem, checks.seed(seed), checks.threads(threads))
        if equations is not None:
            from bayes_ucbvi.advisor.equations import KnownEquations

            self._learner.equations = KnownEquations(equations, events, vectorized, initial_state)
            self._learner.model(0)  # a mistake in them is told at once
        elif events is not None or vectorized or initial_state is not None:
            raise InputError("events, vectorized and initial_state go with equations=")

    @classmethod
    def for_env(cls, env: Any, horizon: Steps | None = None, **options: Any) -> Self:
        """Return an advisor with the spaces and the time limit of an environment, a vector of them
        or a factory. Other keywords are the constructor's.
        """
        with simulators.opened(env) as simulator:
            states, actions = simulators.spaces(simulator)
            wants_horizon = horizon is None and not options.get("average")
            if wants_horizon and (horizon := simulators.time_limit(simulator)) is None:
                raise InputError("the simulator states no time limit: give horizon=")
        return cls(states, actions, horizon, **options)

    @classmethod
    def from_log(
        cls,
        table: Any,
        *,
        state: str | Sequence[str] | None = None,
        action: str | Sequence[str] | None = None,
        reward: str | None = None,
        cost: str | None = None,
        unit: str | None = None,
        time: str | None = None,
        adjust: str | Sequence[str] | None = None,
        ignore: str | Sequence[str] | None = None,
        weight: str | None = None,
        propensity: str | None = None,
        columns: Mapping[str, str] | None = None,
        sheet: str | None = None,
        dates: str | None = None,
        decimal: str | None = None,
        period: str | float | None = None,
        bands: Mapping[str, int | Sequence[float]] | None = None,
        actions: Sequence[Any] | None = None,
        allowed: Any = None,
        only_tried: bool = False,
        **options: Any,
    ) -> Self:
        """Return an advisor that has seen a log, and whose baseline is the practice in it.

        Other keywords are the constructor's, and `baseline` may also be one action. The horizon is
        that of the log's episodes. With no episodes, the objective is the long-run average. `log`
        says how the table was read.

        Args:
            table: A CSV, workbook or Parquet file, or a data frame.
            state: The titles of what the advice may depend on. Without it, this is an A/B test.
            action: The title of one column or several.
            reward, cost: The title of what a row earned, or of what it cost. Or both.
            unit, time: The titles of the machine or customer, and of the date.
            adjust: Other columns that were known before the decision.
            ignore: Columns that are results, or mean nothing.
            weight: The title of how many decisions a row stands for.
            propensity: The title of the probability with which a row's action was chosen.
            columns: Titles for `episode`, `step`, `terminated` and `next_NAME`.
            sheet: Of a workbook, where more than one has these columns.
            dates: `"day-first"` or `"month-first"`, where no date shows which.
            decimal: `"point"` or `"comma"`, where no number shows which.
            period: The time between a unit's rows: `"week"` and the like, a number, or `"any"`.
            bands: For a column of numbers, its edges, how many bands, or 0 for none.
            actions: Values of the action that the log has never tried.
            allowed: A function, a small table, or the name of a column or a sheet.
            only_tried: Rule out the actions that the log never takes in a state.
        """
        keywords = {k: v for k, v in locals().items() if k not in ("cls", "table", "options")}
        from bayes_ucbvi.advisor import logged

        if "equations" in options:
            raise InputError("with equations, declare the variables, and call observe_log")
        log = logged.from_table(table, **keywords, **options)
        seed, threads = checks.seed(options.get("seed", 0)), checks.threads(options.get("threads"))
        learner = Learner(log.problem, seed, threads)
        learner.log, learner.data = log, log.transitions
        return cls._of(learner)

    @classmethod
    def _of(cls, learner: Learner) -> Self:
        advisor = cls.__new__(cls)
        advisor._learner = learner
        return advisor

    @property
    def log(self) -> "LogSummary | None":
        """After `from_log`: which rows were used, how each column was read, and any warnings."""
        return None if self._learner.log is None else self._learner.log.summary

    @property
    def horizon(self) -> Steps:
        """The most steps in an episode, or `math.inf`."""
        return self._learner.declared.horizon

    @property
    def episodes(self) -> int:
        """How many have been observed. Borrowed ones do not count, nor those that failed."""
        return self._learner.episodes

    @property
    def failures(self) -> int:
        """How many episodes the simulator has failed in."""
        return self._learner.failures

    @property
    def transitions(self) -> Transitions:
        """Every step that has been observed."""
        return self._learner.data

    def learn(
        self,
        env: Any,
        episodes: int | None = None,
        *,
        steps: int | None = None,
        until: str | None = None,
        margin: float | None = None,
        on_failure: str | float = "raise",
        out: StrPath | None = None,
        workers: int | None = None,
        executor: Any = None,
        scheduler: str | None = None,
        progress: bool = True,
    ) -> Floats:
        """Play episodes, and return their returns. With no horizon, reset the simulator and take
        `steps`, and return their rewards.

        Args:
            env: A simulator with Gymnasium's `reset` and `step`, a vector environment, or a
                function that makes a simulator.
            until: Stop early: at a `"verdict"` on the baseline, or when `"decided"`, which is when
                no policy could plausibly earn more than `margin` above the advice.
            margin: A gain too small to matter, as in `improve`.
            on_failure: What to do when the simulator raises or gives a NaN: `"raise"`, `"skip"` the
                episode, or end it with this number as its last reward.
            out: A folder or an `.npz` file, saved to after each episode. Episodes that an earlier
                run of the same program left there are taken up, and count towards `episodes`.
            workers: Episodes at a time, each on a new simulator in a process of its own.
            executor, scheduler: Run them there instead, as `compare` does: by default 8 at a time.
        """
        problem = self._learner.declared
        objective, first_step = problem.objective, self._learner.steps
        length = run_length(objective, episodes, steps, least=0)
        verdict.check_until(self._learner, until)
        margin = None if margin is None else checks.number("margin", margin, 0)
        options = until, margin, simulators.checked_on_failure(on_failure)
        is_parallel = workers not in (None, 1) or executor or scheduler
        if objective.infinite and is_parallel:
            raise InputError("with no horizon there is one run, which workers cannot share")

        def count() -> int:
            return self._learner.steps if objective.infinite else self._learner.episodes

        first = count()
        with ExitStack() as stack:
            file = stack.enter_context(locked_checkpoint(out, store.FILE_NAME))
            if not is_parallel:
                env = stack.enter_context(simulators.opened(env))
            if file is not None and file.exists():
                self._learner = resuming.resumed(self._learner, file, env)
                if progress and count() > first:
                    note(f"resuming after the {counted(count(), objective.unit)} in {out}")
            learner = self._learner
            stops = learning.Stopping(learner, *options)
            if objective.infinite:
                work = learning.learn_steps(learner, env, first + length, stops)
            else:
                functions = [f.function for f in (problem.baseline, problem.allowed) if f]
                opened = open_player(env, functions, workers, executor, scheduler)
                player = stack.enter_context(opened)
                work = learning.learn_episodes(learner, player, first + length, stops)
            if learner.origin is None and not learner.played:
                learner.origin = {"simulator": resuming.description(env)}
            save: Callable[[], object] = partial(store.save, learner, file) if file else int
            save()
            stack.callback(save if objective.infinite else int)
            show: Callable[[int], object] = int
            if progress:
                bar = progress_bar(f"{objective.unit}s", length, count() - first)
                show = stack.enter_context(bar)
            shown: Iterator[object] = (show(count() - first) for _ in work)
            drive(shown, save, _STEPS_PACE if objective.infinite else Pace())
        data = learner.data.take(slice(first_step, None))
        return data.reward.copy() if objective.infinite else data.returns(objective.discount)

    def act(self, step: int, state: Any, mask: Any = None) -> Any:
        """Return the action to try. `mask` is the simulator's action mask, if it gives one."""
        learner = self._learner
        step = learner.declared.checked_step(step)
        learner.row_of(state)
        actor = ask_tell.actor_for(learner, step)
        action = actor.act(step, state, mask)
        learner.note_masks(actor.masks)
        actor.masks.clear()
        return action

    def observe(
        self,
        step: int,
        state: Any,
        action: Any,
        reward: float,
        next_state: Any,
        terminated: bool = False,
        info: Mapping[str, float] | None = None,
    ) -> None:
        """Record one step. A time limit is not `terminated`. A refused step changes nothing.

        Several episodes may be observed in turn. `info` has the quantities that `limits` bound.
        """
        learner = self._learner
        problem = learner.declared
        step, taken = problem.checked_step(step), problem.actions.row(action)
        now = learner.row_of(state)
        with concerning("in the next state"):
            after = learner.row_of(next_state)
        ended = problem.checked_ending(step, terminated)
        transition = step, now, taken, problem.checked_reward(reward), after, ended
        episode = learner.observe(transition, problem.checked_info(info))
        if learner.actor is not None:
            learner.actor.notice(*transition)
        if problem.tune and not problem.objective.infinite and (ended or step + 1 == self.horizon):
            ask_tell.recognise(learner, learner.data.take(learner.data.episode == episode))

    def observe_log(self, table: Any, **keywords: Any) -> int:
        """Record a table of steps, and return how many rows were new.

        It takes the sources and the column keywords of `from_log`. Columns are named as the
        variables are, unless the keywords give other titles. A row with the same unit and time, or
        episode and step, as one that was observed before counts once.
        """
        return ask_tell.observe_log(self._learner, table, keywords)

    def observe_events(self, table: Any, **keywords: Any) -> None:
        """Record a history of the equations' events: a table with a column for each.

        `columns` gives other titles, as in `{"demand": "Sales"}`. `censored` is the title of a flag
        that says that the event was at least this value. `sheet` and `decimal` are `from_log`'s.
        """
        learner = self._learner
        if learner.equations is None:
            raise InputError("events go with equations: give equations= and events=")
        learner.equations.observe_events(learner.declared, table, **keywords)
        learner.actor = None
        learner.forget_answers()

    def borrow(self, rough: Any, episodes: int | None = None, **titles: Any) -> None:
        """Add knowledge that may be wrong. It is trusted as far as it predicts the real steps.

        `rough` is a cheap simulator, played for `episodes`, by default 200, or 30 with continuous
        states; an `MDP`; another advisor; or an older log, with the keywords of `observe_log`.
        With no horizon, an episode stands for 20 steps.
        """
        from bayes_ucbvi.advisor.borrowing import source

        if self._learner.equations is not None:
            raise InputError("with equations, give what is known of the events to observe_events")
        given = rough._learner if isinstance(rough, Advisor) else rough
        self._learner.borrow(source(self._learner, given, episodes, titles))

    def suggest(self, count: int = 1) -> list[Policy]:
        """Return policies to try at one time, an episode each. Each explores something else."""
        return ask_tell.suggest(self._learner, count)

    def recommend(self) -> Policy:
        """Return the best policy on what is known. It leaves the baseline as far as real returns
        bear the model out.
        """
        learner = self._learner
        if learner.is_log and learner.log:
            return learner.log.recommend()
        return verdict.advice(learner)

    def test(
        self,
        env: Any,
        episodes: int | None = None,
        policy: Policy | None = None,
        *,
        steps: int | None = None,
    ) -> Floats:
        """Return the returns of fresh episodes of the recommendation, or of `policy`. With no
        horizon, return the rewards of `steps`.

        Nothing is learned from them. Every call meets the same seeds, which learning never uses.
        """
        objective = self._learner.declared.objective
        length = run_length(objective, episodes, steps, least=0)
        if policy is not None and not isinstance(policy, Policy):
            raise InputError(f"policy must be a Policy, not {policy!r}")
        return learning.test(self._learner, env, policy or self.recommend(), length)

    def improve(
        self,
        baseline: Callable[..., Any] | None = None,
        level: float = 0.9,
        margin: float | None = None,
    ) -> Change:
        """Return a policy, an interval for its gain over the baseline, and a verdict.

        They rest on real data alone, never on the learned model or on what was borrowed.
        """
        learner, level = self._learner, checks.fraction("level", level)
        margin = None if margin is None else checks.number("margin", margin, 0)
        if learner.is_log and learner.log:
            return learner.log.improve(level, margin, baseline)
        if learner.log and baseline is None and learner.declared.baseline is None:
            raise InputError(
                "this advisor has steps beyond its logs, so they no longer show current practice: "
                "give baseline="
            )
        return verdict.explained(learner, verdict.improve(learner, baseline, level, margin))

    def candidate(self) -> Policy:
        """Return the policy to test against the baseline, in trials that you run yourself."""
        return ask_tell.candidate(self._learner)

    def observe_trial(
        self, candidate: ArrayLike, baseline: ArrayLike, limits: Mapping[str, Any] | None = None
    ) -> None:
        """Record the returns of fresh episodes of the last `candidate()` and of the baseline.

        They are taken in pairs, in order. Like conditions within a pair narrow the interval. With
        `limits`, give for each quantity the candidate's mean in each episode, and the baseline's.
        """
        ask_tell.observe_trial(self._learner, candidate, baseline, limits or {})

    def explain(self) -> Explanation:
        """Return what each variable was found to depend on, and how far each source is trusted."""
        return optimisers.explanation(self._learner, self.recommend)

    @one_blas_thread()
    def report(
        self, path: StrPath | None = None, *, level: float = 0.9, margin: float | None = None
    ) -> str:
        """Return the verdict, the advice and its checks as one HTML page that works offline.

        It is also written to `path`, if that is given. A path that ends in `.xlsx` gets the advice
        as a workbook instead.
        """
        from bayes_ucbvi import report
        from bayes_ucbvi.advisor import findings

        learner = self._learner
        if learner.is_log and learner.log:
            return report.write(findings.of_log(learner.log, level, margin), path)
        problem = learner.problem
        found = findings.of_episodes(
            problem,
            learner.data,
            self.improve(None, level, margin) if problem.baseline else None,
            self.recommend(),
            level,
            explanation=self.explain(),
            effects=optimisers.tuner(learner).effects(learner.model(learner.steps))
            if problem.tune
            else (),
            facts=[("borrowed", source.name) for source in learner.sources],
        )
        return report.write(found, path)

    def save(self, path: StrPath) -> None:
        """Store the advisor as `.npz`. A loaded one goes on as this one would."""
        store.save(self._learner, path)

    @classmethod
    def load(
        cls,
        path: StrPath,
        *,
        baseline: Callable[..., Any] | None = None,
        allowed: Callable[[Any, Any], Any] | None = None,
        equations: Callable[..., Any] | None = None,
        events: Mapping[str, Any] | None = None,
        threads: int | None = None,
    ) -> Self:
        """Read an advisor from a file, or from a folder that was given as `out`.

        A file holds no code. So give the functions again, unless their tables were small enough to
        store. One that answers otherwise than it did is refused.
        """
        known = {"equations": equations, "events": events}
        return cls._of(store.load(path, threads, baseline=baseline, allowed=allowed, **known))

    def to_record(self) -> Record:
        """Return what `save` stores, for a file that holds an advisor among other things."""
        return store.to_record(self._learner)

    def restore(self, record: Record) -> None:
        """Become the advisor of a record, which had the same functions."""
        self._learner = resuming.restored(self._learner, record)

    def __repr__(self) -> str:
        problem = self._learner.declared
        states, actions = (", ".join(space.names) for space in (problem.states, problem.actions))
        return printable(
            f"Advisor({states} -> {actions}, horizon={self.horizon}, episodes={self.episodes})"
        )
