"""A log of episodes in CSV, and the agent that has seen it."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import compress
from numbers import Integral
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.agents.algorithms import Algorithm, BayesUCBVI
from bayes_ucbvi.agents.task import Task
from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.files import values
from bayes_ucbvi.files.atomic import StrPath
from bayes_ucbvi.files.labels import natural_order, numbered
from bayes_ucbvi.files.sheet import Column, read_sheet
from bayes_ucbvi.models.layout import Names

_COLUMNS = ("episode", "step", "state", "action", "reward", "next_state")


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

    @classmethod
    def read(cls, path: StrPath, actions: int | Iterable[str | int] | None = None) -> "Log":
        """`actions` names more actions than the file holds, or counts numbered ones."""
        more = _action_labels(actions)
        sheet = read_sheet(path, _COLUMNS, ("terminated",))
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
        return cls(
            states=states,
            actions=count,
            state_names=state_names,
            action_names=action_names,
            first_step=first_step,
            episode=_episodes(columns["episode"]),
            step=step,
            state=state,
            action=action,
            reward=reward,
            next_state=after,
            terminated=values.terminated(sheet),
            source=columns["step"],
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
        horizon: int | None = None,
        reward_range: tuple[float, float] | None = None,
        **options: Any,
    ) -> AnyAgent:
        """An agent that has observed the log. Further options are its constructor's."""
        extremes = float(self.reward.min()), float(self.reward.max())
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
        self._require_fit(agent.task)
        order = self._order()
        columns = self.step, self.state, self.action, self.reward, self.next_state, self.terminated
        agent.observe(*(column[order] for column in columns))
        self._warn_of_jumps(order)
        mean = self.reward.sum() / self.episodes
        if (bound := agent.task.max_return) is not None and bound < mean - 1e-9 * abs(mean):
            warnings.warn(
                f"max_return is {bound:g}, but the episodes of {self.source.path} earn {mean:g} on "
                "average: a bound that is too low spoils the advice",
                stacklevel=2,
            )
        return agent

    def _require_fit(self, task: Task) -> None:
        if (late := self.step >= task.horizon).any():
            entry = int(late.argmax())
            raise InputError(
                f"step {self.step[entry] + self.first_step} is past the horizon of "
                f"{task.horizon} steps ({self.source.where([entry])})"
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
            warnings.warn(
                f"a step ends in {states[self.next_state[before]]!r}, but the next begins in "
                f"{states[self.state[after]]!r}: all rows are counted as written "
                f"({self.source.where(sorted([before, after]))})",
                stacklevel=2,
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
        warnings.warn(
            "some rows have the same episode and step, and all are counted: delete any that were "
            f"pasted twice ({self.source.where(twins)})",
            stacklevel=2,
        )
        return np.lexsort(
            (self.terminated, self.reward, self.next_state, self.action, self.state, time)
        )


def agent_from_log(
    cls: Callable[..., AnyAgent],
    path: StrPath,
    algorithm: Algorithm | None,
    actions: int | Iterable[str | int] | None = None,
    **options: Any,
) -> AnyAgent:
    return Log.read(path, actions).agent(cls, algorithm, **options)


def _action_labels(actions: Any) -> list[str]:
    if actions is None:
        return []
    if isinstance(actions, str):
        actions = [actions]
    elif not isinstance(actions, Iterable):
        actions = range(checks.integer("actions", actions, 1, limits.ACTIONS))
    labels = list(map(str, actions))
    if not all(map(str.strip, labels)):
        raise InputError("each of actions must be a name that is not blank")
    return labels


def _episodes(column: Column) -> NDArray[np.intp]:
    """Each row's episode, counted in sorted order. An episode's label may be any text."""
    texts = list(map(str.strip, column.texts))
    if "" in texts:
        raise column.fault([not text for text in texts], "is empty")
    try:
        rank = np.unique(np.fromiter(map(float, texts), np.float64), return_inverse=True)[1]
    except ValueError:
        rank_of = {text: i for i, text in enumerate(sorted(set(texts), key=natural_order))}
        rank = np.array([rank_of[text] for text in texts])
    return np.take(rank, column.codes)
