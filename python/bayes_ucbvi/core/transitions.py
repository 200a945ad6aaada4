"""Steps of experience, as columns."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.base.forks import cached_property
from bayes_ucbvi.core.arrays import Flags, Floats, Indices
from bayes_ucbvi.core.space import Space
from bayes_ucbvi.core.variables import LARGEST
from bayes_ucbvi.files.archive import nest, under

_COLUMNS = {
    "step": np.int64,
    "state": np.float64,
    "action": np.float64,
    "reward": np.float64,
    "next_state": np.float64,
    "terminated": np.bool_,
    "weight": np.float64,
    "episode": np.int64,
}


@dataclass(frozen=True, eq=False)
class Transitions:
    """One entry for each step, in the order seen. States and actions are rows of their `Space`.

    Attributes:
        step: `(n,)`, counted from 0 in each episode.
        state, action, next_state: `(n, variables)`.
        terminated: Whether the task itself ended. A time limit is not termination.
        weight: How many visits each entry counts as.
        episode: The number of each entry's episode. Episodes may be interleaved.
        info: Other quantities that each step reported, such as those that limits bound. NaN
            marks a step that did not report one.
    """

    step: Indices
    state: Floats
    action: Floats
    reward: Floats
    next_state: Floats
    terminated: Flags
    weight: Floats
    episode: Indices
    info: Mapping[str, Floats] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        step: Any,
        state: Any,
        action: Any,
        reward: Any,
        next_state: Any,
        terminated: Any,
        weight: Any = None,
        episode: Any = None,
        info: Mapping[str, Any] | None = None,
    ) -> Self:
        """Convert the columns. By default each weighs 1, and each step 0 begins an episode."""
        if weight is None:
            weight = np.ones(len(step))
        if episode is None:
            episode = np.maximum(np.cumsum(np.asarray(step) == 0) - 1, 0)
        given = step, state, action, reward, next_state, terminated, weight, episode
        columns: list[Any] = list(map(np.asarray, given, _COLUMNS.values()))
        reported = {name: np.asarray(column, np.float64) for name, column in (info or {}).items()}
        return cls(*columns, reported)  # type: ignore[call-arg]

    @classmethod
    def empty(cls, states: Space, actions: Space) -> Self:
        rows = np.empty((0, states.width))
        return cls.of([], rows, np.empty((0, actions.width)), [], rows, [])

    def __len__(self) -> int:
        return len(self.step)

    @cached_property
    def episodes(self) -> int:
        return len(np.unique(self.episode))

    def take(self, chosen: Any) -> Self:
        """Return the entries that a slice, a mask or indices choose."""
        info = {name: column[chosen] for name, column in self.info.items()}
        return replace(self, info=info, **{name: getattr(self, name)[chosen] for name in _COLUMNS})

    def then(self, *later: "Transitions", renumber: bool = True) -> Self:
        """Return these entries followed by `later`, whose episodes get new numbers by default."""
        parts: list[Transitions] = [self, *(part for part in later if len(part))]
        columns = {name: [getattr(part, name) for part in parts] for name in _COLUMNS}
        first = 0
        for place, episode in enumerate(columns["episode"] if renumber else ()):
            if len(episode):
                columns["episode"][place] = episode + (first - episode.min() if place else 0)
                first = int(columns["episode"][place].max()) + 1
        info = {
            name: np.concatenate(
                [part.info.get(name, np.full(len(part), np.nan)) for part in parts]
            )
            for name in dict.fromkeys(name for part in parts for name in part.info)
        }
        joined: dict[str, Any] = {name: np.concatenate(held) for name, held in columns.items()}
        return replace(self, info=info, **joined)

    def returns(self, discount: float = 1.0) -> Floats:
        """Return each episode's discounted sum of rewards, in the order of their numbers."""
        episode = np.unique(self.episode, return_inverse=True)[1]
        return np.bincount(episode, self.reward * discount**self.step).astype(np.float64)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        return {name: getattr(self, name) for name in _COLUMNS} | nest("info", self.info)

    @classmethod
    def from_arrays(cls, states: Space, actions: Space, arrays: Mapping[str, NDArray[Any]]) -> Self:
        """Undo `to_arrays`, and refuse what is impossible."""
        columns: dict[str, Any] = {name: arrays[name].ravel() for name in _COLUMNS}
        for name, space in ("state", states), ("action", actions), ("next_state", states):
            columns[name] = space.checked_rows(arrays[name])
        data = cls.of(**columns, info={k: v.ravel() for k, v in under("info", arrays).items()})
        if any(len(column) != len(data) for column in data.to_arrays().values()) or not np.all(
            (data.step >= 0)
            & (abs(data.reward) <= LARGEST)
            & (data.weight > 0)
            & (data.weight < LARGEST)
        ):
            raise InputError("it holds an impossible transition")
        return data
