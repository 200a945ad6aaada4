"""The advisor: learning on the user's own variables, from few episodes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayes_ucbvi.advisor import (
    judging,
    learning,
    logs,
    schedule,
    simulators,
    sources,
    store,
    unbroken,
)
from bayes_ucbvi.advisor.explanation import Explanation
from bayes_ucbvi.advisor.measured import learner_type
from bayes_ucbvi.advisor.policy import Policy
from bayes_ucbvi.advisor.rules import Allowed, Baseline
from bayes_ucbvi.advisor.setting import Setting
from bayes_ucbvi.advisor.variables import Space
from bayes_ucbvi.agents import log_reading
from bayes_ucbvi.agents.log_reading import Opened, Request
from bayes_ucbvi.agents.task import run_length
from bayes_ucbvi.base import checks
from bayes_ucbvi.base.errors import InputError, warn
from bayes_ucbvi.core.objective import Steps
from bayes_ucbvi.files.atomic import StrPath
from bayes_ucbvi.logs.summary import Summary

_MOST_SUGGESTIONS = 1024


class Advisor:
    """Learns what each variable and the reward depend on, so that one state teaches the others.

    Args:
        states, actions: A dictionary of each variable's values or `Real`, one of those alone, or
            a Gymnasium space. States and actions go in and come out in that form.
        horizon: Steps in an episode, at most, or `math.inf`. An average needs none.
        baseline: `baseline(state) -> action`, the practice to beat.
        allowed: `allowed(state, action) -> bool`.
        reward_range: The lowest and greatest reward of a step, if known.
        max_return: The greatest return of an episode, if known.
        terminates: False if no episode ends before the horizon.
        discount: What a reward one step later is worth.
        average: Whether the long-run reward a step counts.
        forget: The half-life of what is seen, in steps.
        grid: How many values are tried of each action that is a `Real` or a `Box`.
    """

    def __init__(
        self,
        states: Any,
        actions: Any,
        horizon: Steps | None = None,
        *,
        baseline: Baseline | None = None,
        allowed: Allowed | None = None,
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
        spaces = Space.of(states, "state"), Space.of(actions, "action", grid)
        kind = learner_type(spaces[0])
        rules = kind.rules_type(*spaces, baseline, allowed)
        bounds = reward_range, max_return, terminates
        aim = 1.0 if discount is None else discount, average, forget
        self._learner = kind(Setting(rules, horizon, *bounds, seed, checks.threads(threads), *aim))

    @classmethod
    def for_env(cls, env: Any, horizon: Steps | None = None, **options: Any) -> Self:
        """With the spaces of an environment, a vector of them or a factory, and its time limit."""
        with simulators.opened(env) as simulator:
            states, actions = simulators.spaces(simulator)
            if horizon is None and not options.get("average"):
                horizon = simulators.time_limit(simulator)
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
        columns: Mapping[str, str] | None = None,
        sheet: str | None = None,
        dates: str | None = None,
        period: str | float | None = None,
        bands: Mapping[str, int | Sequence[float]] | None = None,
        actions: Sequence[Any] | None = None,
        allowed: Any = None,
        only_tried: bool = False,
        **options: Any,
    ) -> Self:
        """An advisor that has seen a log, and whose baseline is the practice in it.

        Other keywords are the constructor's. The horizon is that of the log's episodes. With no
        episodes, the objective is the long-run average. `log` says how the table was read.

        Args:
            table: A CSV, `.xlsx`, `.ods` or Parquet file, or a data frame.
            state, action: The titles of one column or several.
            reward, cost: The title of what a row earned, or of what it cost. Or both.
            unit, time: The titles of the machine or customer, and of the date.
            columns: Titles for `episode`, `step`, `terminated` and `next_NAME`.
            sheet: Of a workbook, where more than one has these columns.
            dates: `"day-first"` or `"month-first"`, where no date shows which.
            period: The time between a unit's rows: `"week"` and the like, a number, or `"any"`.
            bands: For a column of numbers, its edges, how many bands, or 0 for none.
            actions: Values of the action that the log has never tried.
            allowed: A function, a small table, or the name of a column or a sheet.
            only_tried: Rule out the actions that the log never takes in a state.
        """
        named = state, action, reward, cost, unit, time, columns, sheet, dates, period, bands
        listed = None if callable(allowed) else allowed
        opened = Request(*named, actions, listed, only_tried).opened(table)
        return cls._from_opened(opened, allowed if callable(allowed) else None, **options)

    @classmethod
    def _from_opened(cls, opened: Opened, allowed: Allowed | None, **options: Any) -> Self:
        horizon, discount, average = (
            options.pop(name, None) for name in ("horizon", "discount", "average")
        )
        found = log_reading.read(opened, horizon, discount, average, bool(options.get("forget")))
        objective, permissions = found.objective, found.permissions
        if not objective.plain:
            options |= {"discount": objective.discount, "average": objective.average}
        if not found.steps.rows.terminated.any() and objective.infinite:
            options.setdefault("terminates", False)
        advisor = cls(
            logs.variables(permissions.states),
            logs.variables(permissions.actions),
            objective.horizon,
            allowed=logs.Permitted(permissions, allowed) if permissions else allowed,
            **options,
        )
        learner = advisor._learner
        learner.set_rows(logs.first_rows(learner.setting, found))
        learner.log = found.summary
        for caution in found.summary.warnings:
            warn(caution)
        return advisor

    @property
    def log(self) -> Summary | None:
        """After `from_log`: which rows were used, how each column was read, and any warnings."""
        return self._learner.log

    @property
    def horizon(self) -> Steps:
        return self._learner.setting.horizon

    @property
    def episodes(self) -> int:
        """How many have been observed. Borrowed ones do not count."""
        return self._learner.episodes

    def learn(
        self,
        env: Any,
        episodes: int | None = None,
        *,
        steps: int | None = None,
        until: str | None = None,
        margin: float | None = None,
        out: StrPath | None = None,
        workers: int | None = None,
        executor: Any = None,
        scheduler: str | None = None,
        progress: bool = True,
    ) -> NDArray[np.float64]:
        """Play episodes, and return their returns. With no horizon, reset the simulator and take
        `steps`, and return their rewards.

        Args:
            env: A simulator with Gymnasium's `reset` and `step`, a vector environment, or a
                function that makes a simulator.
            until: Stop early: at a `"verdict"` on the baseline, or when `"decided"`, which is when
                no policy could plausibly earn more than `margin` above the advice.
            margin: A gain too small to matter, as in `improve`.
            out: A folder or an `.npz` file, saved to after each episode. Episodes that an earlier
                run of the same program left there are taken up, and count towards `episodes`.
            workers: Episodes at a time, each on a new simulator in a process of its own.
            executor, scheduler: Run them there instead, as `compare` does: by default 8 at a time.
        """
        objective = self._learner.setting.objective
        length = run_length(objective, episodes, steps, least=0)
        if until is not None and checks.choice("until", until, ("decided", "verdict")) == "verdict":
            judging.require_baseline(self._learner.setting.rules)
        if until == "decided" and self._learner.setting.states.is_measured:
            raise InputError(
                "with measurements, no episodes can show that nothing better is left: give a "
                "baseline and until='verdict'"
            )
        margin = None if margin is None else checks.number("margin", margin, 0)
        if objective.infinite:
            if workers not in (None, 1) or executor is not None or scheduler is not None:
                raise InputError("with no horizon there is one run, which workers cannot share")
            return unbroken.learn(self._learner, env, length, until, margin, out, progress)
        with learning.open_player(env, workers, executor, scheduler) as player:
            return learning.learn(self._learner, player, length, until, out, progress, margin)

    def act(self, step: int, state: Any, mask: Any = None) -> Any:
        """The action to try. `mask` is the simulator's action mask, if it gives one."""
        learner, rules = self._learner, self._learner.setting.rules
        step, code = learner.setting.step(step), rules.states.code(state)
        flags = rules.masks.checked(mask)
        action = learner.plan_for(step).choose(step, code, flags)
        learner.note_mask(code, flags)
        return rules.actions.value(action)

    def observe(
        self,
        step: int,
        state: Any,
        action: Any,
        reward: float,
        next_state: Any,
        terminated: bool = False,
    ) -> None:
        """Record one step. A time limit is not `terminated`. A refused step changes nothing."""
        given = step, state, action, reward, next_state, terminated
        self._learner.observe(self._learner.setting.transition(*given))

    def observe_log(self, table: Any, **keywords: Any) -> int:
        """Record a table of steps, and return how many rows were used.

        It takes the sources and the column keywords of `from_log`. Columns are named as the
        variables are, unless the keywords give other titles.
        """
        learner = self._learner
        rows, history = logs.later_rows(learner.setting, table, learner.log is None, **keywords)
        learner.set_rows(learner.rows.then(rows))
        if learner.log is not None:
            account = history.account
            counts = account.rows, account.used, account.reasons()
            learner.log = learner.log.plus(history.source.path, *counts)
        return rows.size

    def borrow(self, rough: Any, episodes: int | None = None, **titles: Any) -> None:
        """Add knowledge that may be wrong. It is trusted as far as it predicts the real steps.

        `rough` is a cheap simulator, played for `episodes`, by default 200, or 30 with
        measurements; an `MDP`; another advisor; or an older log, with the keywords of
        `observe_log`. With no horizon, an episode stands for 20 steps.
        """
        given = rough._learner if isinstance(rough, Advisor) else rough
        self._learner.borrow(sources.source(self._learner, given, episodes, titles))

    def suggest(self, count: int = 1) -> list[Policy]:
        """Policies to try at one time, an episode each. Each explores what the others leave."""
        count = checks.integer("count", count, 1, _MOST_SUGGESTIONS)
        return [plan.policy for plan in self._learner.suggest(count)]

    def recommend(self) -> Policy:
        """The best policy on what is known. It keeps to the baseline until it knows better."""
        return self._learner.recommendation

    def test(
        self,
        env: Any,
        episodes: int | None = None,
        policy: Policy | None = None,
        *,
        steps: int | None = None,
    ) -> NDArray[np.float64]:
        """The returns of fresh episodes of the recommendation, or of `policy`. With no horizon,
        the rewards of `steps`.

        Nothing is learned from them. Every call meets the same seeds, which learning never uses.
        """
        objective = self._learner.setting.objective
        length = run_length(objective, episodes, steps, least=0)
        if policy is not None and not isinstance(policy, Policy):
            raise InputError(f"policy must be a Policy, not {policy!r}")
        if objective.infinite:
            return unbroken.test(self._learner, env, policy or self.recommend(), length)
        with learning.open_player(env) as player:
            return learning.test(self._learner, player, policy or self.recommend(), length)

    def improve(
        self, baseline: Baseline | None = None, level: float = 0.9, margin: float | None = None
    ) -> judging.Change:
        """A policy, an interval for its gain over the baseline, the headroom, and a verdict.

        They rest on the real steps alone, never on learned structure or on what was borrowed.
        """
        change = judging.improve(self._learner, baseline, level, margin)
        return replace(change, per=judging.per(self._learner.setting.objective))

    def candidate(self) -> Policy:
        """The policy to test against the baseline, for those who run trials without `learn`."""
        judging.require_trials(self._learner.setting)
        return schedule.candidate(self._learner).policy

    def observe_trial(self, candidate: ArrayLike, baseline: ArrayLike) -> None:
        """Record the returns of fresh episodes of the last `candidate()` and of the baseline.

        They are taken in pairs, in order. Like conditions within a pair narrow the interval.
        """
        if not self._learner.trials.past:
            raise InputError("no trial is under way: call candidate() for the policy to test")
        self._learner.trials.past[-1].add(candidate, baseline)

    def explain(self) -> Explanation:
        """What each variable was found to depend on, and how far each source is trusted."""
        return self._learner.explain()

    def report(
        self, path: StrPath | None = None, *, level: float = 0.9, margin: float | None = None
    ) -> str:
        """The verdict, the changes, maps and assumptions as one HTML page that works offline.

        It is returned, and written to `path` if that is given. A path that ends in `.xlsx` gets
        the advice as a workbook instead.
        """
        from bayes_ucbvi import report
        from bayes_ucbvi.advisor.findings import findings

        return report.write(findings(self._learner, level, margin), path)

    def save(self, path: StrPath) -> None:
        """Store the advisor as `.npz`. A loaded one goes on as this one would."""
        store.save(self._learner, path)

    @classmethod
    def load(
        cls,
        path: StrPath,
        *,
        baseline: Baseline | None = None,
        allowed: Allowed | None = None,
        threads: int | None = None,
    ) -> Self:
        """From a file, or a folder given as `out`.

        The functions are needed only where their tables were too large to store.
        """
        advisor = cls.__new__(cls)
        advisor._learner = store.load(path, baseline, allowed, threads)
        return advisor

    def __repr__(self) -> str:
        setting = self._learner.setting
        states, actions = (", ".join(space.names) for space in (setting.states, setting.actions))
        return f"Advisor({states} -> {actions}, horizon={self.horizon}, episodes={self.episodes})"
