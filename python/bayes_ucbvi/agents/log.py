"""A log of whole episodes, and the agent that has seen a log of any shape."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields, replace
from itertools import compress
from numbers import Integral
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.agents import log_reading, log_steps
from bayes_ucbvi.agents.algorithms import Algorithm, BayesUCBVI
from bayes_ucbvi.agents.log_reading import Opened, Read, Request
from bayes_ucbvi.agents.task import NOT_SO_FAR, Task
from bayes_ucbvi.agents.time_limit import Transitions, without_time_limit
from bayes_ucbvi.base import limits
from bayes_ucbvi.base.errors import InputError, warn
from bayes_ucbvi.core.objective import is_infinite
from bayes_ucbvi.files import end_flags, values
from bayes_ucbvi.files.labels import numbered, ranks
from bayes_ucbvi.files.sheet import Column
from bayes_ucbvi.logs import cautions, cleaning
from bayes_ucbvi.logs.account import EXPECTED, Account
from bayes_ucbvi.logs.permissions import Permissions
from bayes_ucbvi.logs.readings import Reading
from bayes_ucbvi.logs.summary import Summary
from bayes_ucbvi.models.layout import Names


class Learner(Protocol):
    """What a log needs of an `Agent`."""

    task: Task

    def observe(
        self, step: Any, state: Any, action: Any, reward: Any, next_state: Any, terminated: Any
    ) -> None: ...


AnyAgent = TypeVar("AnyAgent", bound=Learner)


@dataclass(frozen=True)
class Log:
    """A file's transitions, numbered from 0, in the file's order."""

    states: int
    actions: int
    state_names: Names
    action_names: Names
    first_step: int  # what the file calls step 0
    episode: NDArray[np.intp]
    step: NDArray[np.int32]
    state: NDArray[np.int32]
    action: NDArray[np.int32]
    reward: NDArray[np.float64]
    next_state: NDArray[np.int32]
    terminated: NDArray[np.bool_]
    source: Column  # any column, to name rows with
    permissions: Permissions
    obeyed: NDArray[np.bool_]  # the rows whose action is allowed
    account: Account
    others: list[Column]

    @classmethod
    def read(cls, path: Any, actions: int | Iterable[str | int] | None = None) -> "Log":
        """`actions` names more actions than the file holds, or counts numbered ones."""
        return cls.of(Request(actions=actions).opened(path, others=False))

    @classmethod
    def of(cls, opened: Opened) -> "Log":
        """From a table that has episodes, steps and next states."""
        actions = opened.request.actions
        more, account = (
            log_reading.action_labels(actions),
            Account(len(opened.sheet.any_column.rows)),
        )
        sheet = cleaning.without_totals(opened.sheet, account)
        columns = sheet.columns
        step, first_step = values.steps(sheet)
        (reward,) = values.numbers(sheet, "reward")
        states, state_names, (state, after) = numbered([columns["state"], columns["next_state"]])
        count, action_names, (action,) = numbered([columns["action"]], more)
        if isinstance(actions, Integral) and count != actions:
            raise InputError(
                f"actions is {actions}, but the actions in {columns['action'].path} are not all "
                f"numbers below that: list the actions by name"
            )
        episode = ranks(columns["episode"])
        last = step == _greatest(episode, step)[episode]
        readings = (
            [Reading("state", state_names or tuple(range(states)))],
            [Reading("action", action_names or tuple(range(count)))],
        )
        permissions = opened.permissions(Permissions(*readings), sheet, state)
        entry = np.arange(len(step))
        obeyed = log_steps.obeying(permissions, state, action, columns["step"], entry, account)
        if opened.request.only_tried:
            permissions.add_tried(state[obeyed], action[obeyed])
        return cls(
            states=states,
            actions=count,
            state_names=state_names,
            action_names=action_names,
            first_step=first_step,
            episode=episode,
            step=step,
            state=state,
            action=action,
            reward=reward,
            next_state=after,
            terminated=end_flags.terminated(sheet, step < step.max(), last),
            source=columns["step"],
            permissions=permissions,
            obeyed=obeyed,
            account=account,
            others=sheet.others,
        )

    def summary(self) -> Summary:
        entry, account, permissions = np.flatnonzero(self.obeyed), self.account, self.permissions
        state, action = (c[entry].astype(np.int64) for c in (self.state, self.action))
        outcomes = self.reward[entry], self.next_state[entry]
        return Summary(
            self.source.path,
            account.rows,
            account.used,
            account.reasons(),
            {r.name: str(r) for r in (*permissions.states, *permissions.actions)},
            cautions.one_action(permissions, state, action)
            + cautions.hidden_causes(self.others, {}, entry, state, action, outcomes),
            unit="episode",
            units=self.episodes,
            first_step=self.first_step,
        )

    @property
    def episodes(self) -> int:
        return int(self.episode.max()) + 1

    def end_states(self) -> list[str | int]:
        """The states that the log knows only as the end of a terminated episode."""
        ends = np.ones(self.states, np.bool_)
        ends[self.state] = ends[self.next_state[~self.terminated]] = False
        return list(compress(self.state_names or range(self.states), ends))

    def agent(
        self,
        kind: Callable[..., AnyAgent],
        algorithm: Algorithm | None = None,
        horizon: Any = None,
        reward_range: tuple[float, float] | None = None,
        **options: Any,
    ) -> AnyAgent:
        """An agent that has observed the log. Further options are its constructor's."""
        if options.get("average"):
            horizon = horizon or math.inf
        if self.permissions:
            options["available"] = _available(self.permissions, np.arange(self.states), options)
        extremes = float(self.reward.min()), float(self.reward.max())
        if options.get("terminates") is None:
            ends_early = self.terminated[self.step < self.step.max()].any()
            options["terminates"] = True if ends_early else NOT_SO_FAR
        agent = kind(
            BayesUCBVI() if algorithm is None else algorithm,
            self.states,
            self.actions,
            int(self.step.max()) + 1 if horizon is None else horizon,
            extremes if reward_range is None else reward_range,
            state_names=self.state_names,
            action_names=self.action_names,
            **options,
        )
        task, order = agent.task, self._order()
        folds = self._folds(task)
        (replace(self, step=self.step % task.horizon) if folds else self)._require_fit(task)
        if folds or is_infinite(task.horizon):
            written = Transitions(*(getattr(self, name)[order] for name in Transitions._fields))
            rows = without_time_limit(written, int(self.step.max()) + 1)
            rows = rows._replace(step=rows.step % task.horizon) if folds else rows
        else:
            rows = self._transitions(order, task)
        kept = slice(None) if self.obeyed.all() else self.obeyed[order]
        agent.observe(*(column[kept] for column in rows))
        self._warn_of_jumps(order)
        self._warn_of_rows_past_an_end()
        self._warn_of_stray_steps()
        mean = self.reward.sum() / (np.count_nonzero(rows.step == 0) if folds else self.episodes)
        if (bound := agent.task.max_return) is not None and bound < mean - 1e-9 * abs(mean):
            warn(
                f"max_return is {bound:g}, but the episodes of {self.source.path} earn {mean:g} on "
                "average: a bound that is too low spoils the advice",
            )
        return agent

    def _folds(self, task: Task) -> bool:
        """Whether long runs are cut into stretches of one horizon. A lone late step is a slip."""
        lengths = np.bincount(self.episode)
        is_late = task.horizon <= self.step.max() and np.bincount(self.step).all()
        return bool(
            is_late and not task.stage_dependent and log_steps.is_long_run(lengths, task.horizon)
        )

    def _transitions(self, order: NDArray[np.intp] | slice, task: Task) -> Transitions:
        """The rows for an agent to see, in which a time limit does not pass for termination."""
        written = Transitions(*(getattr(self, name)[order] for name in Transitions._fields))
        length = int(self.step.max()) + 1
        if task.stage_dependent and task.horizon > length:
            return written  # such an agent can learn that one step ends every episode
        rows = without_time_limit(written, task.horizon)
        if task.refuses_termination:
            return rows._replace(terminated=np.zeros_like(rows.terminated))
        if rows is written:
            return rows
        if task.horizon > length and (rows.terminated != written.terminated).any():
            warn(
                f"the episodes of {self.source.path} are marked as ended after {length} steps, "
                f"which is read as a time limit that a horizon of {task.horizon} lifts: if the "
                f"task itself ends then, give the horizon {length}"
            )
        early = self.step < length - 1
        doubt = self.terminated & ~np.isin(self.action, self.action[early])
        doubt &= np.isin(self.state, self.state[early]) & np.isin(self.next_state, self.state)
        if doubt.any():
            entry = int(doubt.argmax())
            action = (self.action_names or range(self.actions))[self.action[entry]]
            warn(
                f"action {action!r} is taken only at the last step, and is read as ending the task "
                "at any step: if only the time ran out, mark its rows as not terminated "
                f"({self.source.where([entry])})"
            )
        return rows

    def _require_fit(self, task: Task) -> None:
        if (late := self.step >= task.horizon).any():
            entry = int(late.argmax())
            raise InputError(
                f"step {self.step[entry] + self.first_step} is past the horizon of "
                f"{task.horizon} steps ({self.source.where([entry])})"
            )
        ends = self.terminated & (self.step < task.horizon - 1)
        if task.refuses_termination and ends.any():
            raise InputError(
                "terminates is False, but an episode terminates before the horizon "
                f"({self.source.where([int(ends.argmax())])})"
            )
        low, high = task.reward_range
        if (outside := (self.reward < low) | (self.reward > high)).any():
            entry = int(outside.argmax())
            raise InputError(
                f"reward {self.reward[entry]:.12g} is outside the reward range, {low:.12g} to "
                f"{high:.12g} ({self.source.where([entry])})"
            )

    def _warn_of_jumps(self, order: NDArray[np.intp] | slice) -> None:
        """A mistyped state would otherwise pass for a new one."""
        follows = np.diff(self._time()[order]) == 1
        jumps = np.flatnonzero(follows & (self.next_state[order][:-1] != self.state[order][1:]))
        if len(jumps):
            before, after = np.arange(len(self.step))[order][jumps[0] : jumps[0] + 2].tolist()
            states = self.state_names or range(self.states)
            warn(
                f"a step ends in {states[self.next_state[before]]!r}, but the next begins in "
                f"{states[self.state[after]]!r}: all rows are counted as written "
                f"({self.source.where(sorted([before, after]))})",
            )

    def _warn_of_rows_past_an_end(self) -> None:
        ends = np.full(self.episodes, limits.HORIZON, self.step.dtype)
        np.minimum.at(ends, self.episode[self.terminated], self.step[self.terminated])
        if (past := self.step > ends[self.episode]).any():
            entry = int(past.argmax())
            warn(
                f"step {self.step[entry] + self.first_step} comes after its episode terminated, at "
                f"step {ends[self.episode[entry]] + self.first_step}, and is counted as written: "
                f"mend the flag or the episode, or delete the row ({self.source.where([entry])})"
            )

    def _warn_of_stray_steps(self) -> None:
        """One mistyped step can set the horizon, or the step that episodes start at."""
        at_step = np.bincount(self.step)
        if not at_step.all():
            return  # the sheet's reader has pointed out the gap
        lengths = np.bincount(self.episode)
        whole = lengths == _greatest(self.episode, self.step) + 1
        if len(at_step) > 1 and 3 * at_step[0] <= at_step[1]:
            stray, effect = self.step == 0, "starts the count, though most episodes start after it"
        elif 2 * whole.sum() >= len(whole) and (longest := lengths[whole].max()) < len(at_step):
            stray = self.step >= longest
            effect = f"lengthens the log, whose episodes without a gap last {longest} steps at most"
        else:
            return
        entry = int(stray.argmax())
        warn(
            f"step {self.step[entry] + self.first_step} {effect}: mend it if it is a slip "
            f"({self.source.where([entry])})"
        )

    def _time(self) -> NDArray[np.intp]:
        return self.episode * (limits.HORIZON + 1) + self.step

    def _order(self) -> NDArray[np.intp] | slice:
        """By episode and step. An agent's random draws depend on the order of what it saw."""
        time = self._time()
        if (time[1:] > time[:-1]).all():
            return slice(None)
        order = time.argsort()
        in_order = time[order]
        if not (repeats := in_order[1:] == in_order[:-1]).any():
            return order
        twins = np.flatnonzero(time == in_order[repeats.argmax()]).tolist()
        warn(
            "some rows have the same episode and step, and all are counted: delete any that were "
            f"pasted twice ({self.source.where(twins)})",
        )
        return np.lexsort(
            (self.terminated, self.reward, self.next_state, self.action, self.state, time)
        )


def agent_from_log(
    cls: Callable[..., AnyAgent], table: Any, algorithm: Algorithm | None, **options: Any
) -> AnyAgent:
    keywords = {f.name: options.pop(f.name) for f in fields(Request) if f.name in options}
    opened = Request(**keywords).opened(table, others=bool(keywords))
    if opened.is_complete:
        return Log.of(opened).agent(cls, algorithm, **options)
    horizon, discount, average = (
        options.pop(name, None) for name in ("horizon", "discount", "average")
    )
    found = log_reading.read(opened, horizon, discount, average, bool(options.get("forget")))
    account = found.history.account
    if not set(account.left_out) <= set(EXPECTED):
        warn(f"rows of {found.summary.source} are not used: {'; '.join(account.reasons())}")
    return _agent_of(found, cls, BayesUCBVI() if algorithm is None else algorithm, **options)


def _agent_of(
    found: Read, kind: Callable[..., AnyAgent], algorithm: Algorithm, **options: Any
) -> AnyAgent:
    """Its states are the combinations seen."""
    rows, permissions, objective = found.steps.rows, found.permissions, found.objective
    seen, (state, after) = np.unique([rows.state, rows.next_state], return_inverse=True)
    rows = rows._replace(state=state, next_state=after)
    if not objective.infinite:
        rows = without_time_limit(rows, objective.horizon)
    if options.get("terminates") is None:
        ends = rows.terminated[rows.step + 1 < objective.horizon].any()
        options["terminates"] = True if ends else NOT_SO_FAR
    if permissions:
        options["available"] = _available(permissions, seen, options)
    extremes = options.pop("reward_range", None)
    actions = np.arange(math.prod(len(reading.values) for reading in permissions.actions))
    agent = kind(
        algorithm,
        len(seen),
        len(actions),
        objective.horizon,
        (rows.reward.min().item(), rows.reward.max().item()) if extremes is None else extremes,
        state_names=_names(permissions.states, seen),
        action_names=_names(permissions.actions, actions),
        discount=objective.discount,
        average=objective.average,
        **options,
    )
    agent.observe(*rows)
    return agent


def _names(readings: Sequence[Reading], codes: NDArray[Any]) -> Names:
    digits = np.unravel_index(codes, [len(reading.values) for reading in readings])
    parts = (np.array(r.shown, object)[d] for r, d in zip(readings, digits, strict=True))
    names = tuple(", ".join(map(str, each)) for each in zip(*parts, strict=True))
    return None if names == tuple(map(str, range(len(names)))) else names


def _available(permissions: Permissions, states: NDArray[Any], options: dict[str, Any]) -> Any:
    if options.get("available") is not None:
        raise InputError("give available=, or allowed= and only_tried=, but not both")
    table = permissions.table(states)
    return table | ~table.any(1, keepdims=True)  # such a state is only ever reached


def _greatest(episode: NDArray[np.intp], step: NDArray[np.int32]) -> NDArray[np.int32]:
    """The last step of each episode."""
    greatest = np.zeros(episode.max() + 1, step.dtype)
    np.maximum.at(greatest, episode, step)
    return greatest
