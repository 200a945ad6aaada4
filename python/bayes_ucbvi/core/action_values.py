"""The decision rule that takes the action of the greatest value, interpolated between states."""

import random
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.base import checks
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.base.forks import cached_property
from bayes_ucbvi.core.arrays import Flags, Floats, Indices
from bayes_ucbvi.core.problem import Problem
from bayes_ucbvi.core.protocols import Memory
from bayes_ucbvi.core.state_index import Embedding, InterpolatedIndex, TableIndex
from bayes_ucbvi.files.archive import Record

_HELD = 4  # steps that a random action lasts in a long episode, since a state may move slowly


@dataclass(frozen=True, eq=False)
class ActionValues:
    """Advantages on planned states and on a grid of actions. With no `index`, all actions tie.

    Attributes:
        index: The planned states. They may have the step as one more variable.
        axes: The values of each action variable. The grid is their product.
        advantages: `(layers, states, grid)`, in units of `scale`, at most 0. One more column may
            hold the baseline's, which then answers wherever it is the best.
        steps_left: Rising: the most steps to go that each layer serves. The last serves any more.
        reach: The distance from the planned states past which the baseline answers.
        supported: Which planned states have data near them.
        refined: Which action variables may take values between those of their axis.
        seed, epsilon: An exploring rule breaks ties at random, and takes so many random actions.
    """

    problem: Problem
    index: InterpolatedIndex | None
    axes: Sequence[Floats]
    advantages: NDArray[np.floating]
    steps_left: Sequence[int] = (1,)
    scale: float = 1.0
    reach: float = np.inf
    supported: Flags | None = None
    refined: Sequence[bool] = ()
    seed: int | None = None
    epsilon: float = 0.0

    kind: ClassVar[str] = "action values"
    ranks_actions: ClassVar[bool] = True

    @classmethod
    def uniform(cls, problem: Problem, seed: int) -> "ActionValues":
        """Return the rule that takes random actions."""
        axes = [variable.numbers for variable in problem.actions.variables]
        return cls(problem, None, axes, np.zeros((1, 0, problem.actions.size)), seed=seed)

    def act(
        self, step: int, states: Floats, allowed: Flags | None, memories: Sequence[Memory] | None
    ) -> Floats:
        """Return the best allowed action in each state, or NaN where the baseline answers."""
        values, size = self._values(step, states, memories), len(self.grid)
        own = values[:, :size]
        if allowed is not None:
            own = np.where(allowed[:, self._places], own, -np.inf)
        best = own.argmax(1) if self.seed is None else self._explored(step, states, own)
        actions, peak = self._refined(own, best)
        if values.shape[1] > size:
            actions[values[:, size] >= peak] = np.nan
        elif self.problem.baseline and self.seed is None and not isinstance(self.index, TableIndex):
            usual = self.problem.actions.index(
                np.nan_to_num(self.problem.baseline.act(step, states))
            )
            actions[own[np.arange(len(own)), usual] >= peak] = np.nan
        if self.index is not None and self.problem.baseline and self.reach < np.inf:
            squares = self.index.nearest(self._points(step, states))[1][:, 0]
            actions[squares > self.reach**2] = np.nan
        return actions

    def scores(self, step: int, states: Floats) -> Floats:
        """Return `(n, A)`: the advantage of each of the problem's actions, in units of reward."""
        places = [
            np.abs(variable.numbers[:, None] - axis).argmin(1)
            for variable, axis in zip(self.problem.actions.variables, self.axes, strict=True)
        ]
        columns = np.ravel_multi_index(np.ix_(*places), list(map(len, self.axes))).ravel()
        return np.asarray(self._values(step, states, None)[:, columns] * self.scale)

    def is_far(self, states: Floats) -> Flags:
        """Return which states have no data near them."""
        if self.index is None or self.supported is None:
            return np.full(len(states), self.index is None)
        found, squares = self.index.nearest(self._points(None, states))
        return np.asarray(~self.supported[found[:, 0]] | (squares[:, 0] > 0.25))

    @property
    def planned_states(self) -> Floats | None:
        return None if self.index is None else self.index.states[:, : self.problem.states.width]

    @cached_property
    def grid(self) -> Floats:
        """The row of each action that has a column, `(grid, variables)`."""
        return product_of(self.axes)

    @cached_property
    def _places(self) -> Indices:
        return self.problem.actions.index(self.grid)

    def layer(self, step: int) -> int:
        """Return the layer that serves a step."""
        left = self.problem.horizon - step
        return min(bisect_left(self.steps_left, left), len(self.steps_left) - 1)

    def _points(self, step: int | None, states: Floats) -> Floats:
        assert self.index is not None
        if self.index.states.shape[1] == states.shape[1]:
            return states
        now = np.median(self.index.states[:, -1]) if step is None else step
        return np.column_stack([states, np.full(len(states), now)])

    def _values(self, step: int, states: Floats, memories: Sequence[Memory] | None) -> Floats:
        if self.index is None:
            return np.zeros((len(states), len(self.grid)))
        found, weights = self.index.project(self._points(step, states))
        return np.asarray((weights[:, None] @ self.advantages[self.layer(step)][found])[:, 0])

    def _explored(self, step: int, states: Floats, values: Floats) -> Indices:
        """Break ties at random. With no plan, a draw is held for a few steps."""
        holds = self.index is None and self.problem.states.is_continuous
        spell = step // _HELD if holds and self.problem.horizon > 10 * _HELD else step
        if not self.epsilon and (values == values.max(1, keepdims=True)).sum() == len(values):
            return np.asarray(values.argmax(1))
        chosen = []
        for state, row in zip(states.tolist(), values, strict=True):
            rng = random.Random(f"{self.seed} {spell} {'' if holds and spell else state}")
            options = row > -np.inf if rng.random() < self.epsilon else row == row.max()
            chosen.append(rng.choice(np.flatnonzero(options) if options.any() else [0]))
        return np.array(chosen, np.int64)

    def _refined(self, values: Floats, best: Indices) -> tuple[Floats, Floats]:
        """Move each best action, along each free axis, to the peak of a parabola through three."""
        rows, stride = np.arange(len(best)), len(self.grid)
        actions, peak = self.grid[best], values[rows, best]
        for place, axis in enumerate(self.axes):
            stride //= len(axis)
            if not (self.refined and self.refined[place] and len(axis) > 2):
                continue
            own = best // stride % len(axis)
            three = own.clip(1, len(axis) - 2) + np.array([[-1], [0], [1]])
            x, y = axis[three], values[rows, best + (three - own) * stride]
            usable = np.isfinite(y).all(0)
            slopes = np.diff(np.where(usable, y, 0), axis=0) / np.diff(x, axis=0)
            bend = (slopes[1] - slopes[0]) / (x[2] - x[0])
            usable &= (bend < 0) & (values[rows, best] >= y.max(0))
            top = ((x[0] + x[1]) / 2 - slopes[0] / np.where(usable, 2 * bend, 1)).clip(x[0], x[2])
            gain = (top - x[0]) * (slopes[0] + bend * (top - x[1]))
            peak = peak + np.where(usable, gain, 0)
            peak[usable] += y[0][usable] - values[rows, best][usable]
            actions[usable, place] = top[usable]
        return actions, peak

    def to_record(self) -> Record:
        metadata = {
            "axes": [axis.tolist() for axis in self.axes],
            "steps_left": list(self.steps_left),
            "reach": self.reach if self.reach < np.inf else None,
            "refined": list(self.refined),
        } | {name: getattr(self, name) for name in ("scale", "seed", "epsilon")}
        arrays: dict[str, NDArray[Any]] = {"advantages": self.advantages}
        if self.index is not None:
            states, embedding = self.index.states, self.index.embedding
            short = states.astype(np.float32)
            arrays |= {name: getattr(embedding, name) for name in _EMBEDDING}
            arrays["states"] = short if (short == states).all() else states
            arrays |= {"kept": self.index.kept} if isinstance(self.index, TableIndex) else {}
            arrays |= {} if self.supported is None else {"supported": self.supported}
        return metadata, arrays

    @classmethod
    def from_record(cls, problem: Problem, metadata: Any, arrays: Any) -> "ActionValues":
        """Undo `to_record`, and refuse what is impossible."""
        axes = [checks.floats("an axis", axis).ravel() for axis in metadata["axes"]]
        left = [checks.integer("a count of steps", n, 1, 2**53) for n in metadata["steps_left"]]
        index = _stored_index(problem, arrays) if "states" in arrays else None
        advantages, size = arrays["advantages"], int(np.prod([len(axis) for axis in axes]))
        shape = len(left), 0 if index is None else len(index.states)
        supported = arrays["supported"].reshape(shape[1]) if "supported" in arrays else None
        if (
            advantages.dtype.kind != "f"
            or advantages.shape not in ((*shape, size), (*shape, size + 1))
            or not (size and left and np.isfinite(advantages).all())
            or (supported is not None and supported.dtype != np.bool_)
            or len(axes) != problem.actions.width
            or len(metadata["refined"]) not in (0, len(axes))
        ):
            raise InputError("its action values do not match its states")
        problem.actions.checked_rows(product_of(axes))
        reach, seed = metadata["reach"], metadata["seed"]
        return cls(
            problem,
            index,
            axes,
            advantages,
            left,
            checks.number("scale", metadata["scale"], 0),
            np.inf if reach is None else checks.number("reach", reach, 0),
            supported,
            [bool(flag) for flag in metadata["refined"]],
            None if seed is None else checks.seed(seed),
            checks.number("epsilon", metadata["epsilon"], 0, 1),
        )


_EMBEDDING = "labels", "periods", "centres", "scales"


def product_of(axes: Sequence[Floats]) -> Floats:
    """Return the rows of a grid, with the last variable changing fastest."""
    return np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(-1, len(axes))


def _stored_index(problem: Problem, arrays: Any) -> InterpolatedIndex:
    states = checks.floats("states", arrays["states"])
    labels, *numbers = (checks.floats(name, arrays[name]).ravel() for name in _EMBEDDING)
    if not np.isfinite(labels).all():
        raise InputError("its planned states do not match its variables")
    embedding = Embedding(labels.clip(0, 64).astype(np.int64), *numbers)
    width = len(labels)
    if (
        width - problem.states.width not in (0, 1)
        or states.shape[1:] != (width,)
        or len(embedding.periods) != width
        or not len(embedding.centres) == len(embedding.scales) == len(embedding.owners)
        or (embedding.labels * embedding.periods).any()
        or not (len(states) and all((np.abs(x) < 1e150).all() for x in (states, *numbers)))
    ):
        raise InputError("its planned states do not match its variables")
    if "kept" in arrays:
        return TableIndex(states, embedding, arrays["kept"].reshape(width) != 0)
    return InterpolatedIndex(states, embedding)
