"""An environment's spaces, and how an observation becomes a stored frame and a network's input."""

import json
import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cached_property, reduce
from operator import getitem
from typing import Any, NamedTuple, Self

import gymnasium as gym
import numpy as np
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from numpy.typing import NDArray

from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core import simulators
from bayes_ucbvi.core.arrays import Flags, Indices
from bayes_ucbvi.core.masks import read_mask
from bayes_ucbvi.core.space import Space

Env = gym.Env[Any, Any]

# Below this width a matrix product is cheaper than finding out that a batch is one-hot.
_NARROWEST_ONE_HOT = 64
_MAX_INPUTS = 2**31
# The least side that DQN's three convolutions fit in.
_SMALLEST_LARGE_IMAGE = 36
_MASK = "action_mask"  # the key under which PettingZoo and RLlib put it in an observation


class OneHot(NamedTuple):
    """Rows that are 0 but in one column each: (batch,) columns, and (batch, 1) values there."""

    columns: torch.Tensor
    values: torch.Tensor


Inputs = torch.Tensor | OneHot


@dataclass(frozen=True)
class Spaces:
    """What an agent knows of its environment.

    A frame is an observation, or the newest layer of one that stacks `stack` of them. Discrete
    observations have one of `counts` and one of `starts` for each component; others have none.
    In a `Dict` or a `Tuple`, the keys in `path` lead to the one entry that is observed. Several
    entries are the `parts`, which are flattened and joined.
    """

    actions: int
    first_action: int
    shape: tuple[int, ...]
    dtype: str
    stack: int = 1
    scale: float = 1.0
    counts: tuple[int, ...] = ()
    starts: tuple[int, ...] = ()
    path: tuple[str | int, ...] = ()
    parts: tuple["Spaces", ...] = ()

    def __post_init__(self) -> None:
        checks.integer("the number of actions", self.actions, 1, limits.ACTIONS)
        checks.choice("a frame's type", self.dtype, ("uint8", "int64", "float32"))
        for size in self.stack, *self.shape, *self.counts, math.prod(self.input_shape):
            checks.integer("an observation's size", size, 1, _MAX_INPUTS)

    @classmethod
    def of(cls, env: Any) -> "Spaces":
        if not isinstance(env, gym.Env | gym.vector.VectorEnv):
            raise InputError(f"env must be a Gymnasium environment, not {env!r}")
        space, action = simulators.spaces(env)
        if not isinstance(action, Discrete):
            kind = "continuous" if isinstance(action, Box) else "not a single Discrete space"
            raise InputError(f"the deep agents need discrete actions, but {action} is {kind}")
        actions = int(action.n), int(action.start)
        stack = _frames_stacked(env) if isinstance(space, Box | MultiBinary) else 1
        parts = tuple(_leaf(*actions, leaf, stack, path) for path, leaf in _leaves(space, ()))
        if len(parts) == 1:
            return parts[0]
        width = sum(math.prod(part.input_shape) for part in parts)
        return cls(*actions, (width,), "float32", parts=parts)

    def to_dict(self) -> dict[str, Any]:
        return dict(json.loads(json.dumps(asdict(self))))

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        plain: dict[str, Any] = {k: tuple(v) if type(v) is list else v for k, v in stored.items()}
        plain["parts"] = tuple(map(cls.from_dict, stored["parts"]))
        return cls(**plain)

    def allowed(self, observation: Any, mask: Any) -> Flags | None:
        """Return a flag for each action, from `mask` or the observation's own, or else None."""
        if mask is None and isinstance(observation, dict):
            mask = observation.get(_MASK)
        return None if mask is None else read_mask(mask, self._action_space)

    def choices(self, observation: Any, mask: Any) -> Indices | None:
        """Return the actions that are allowed, counted from 0, or None if there is no mask."""
        if (allowed := self.allowed(observation, mask)) is None:
            return None
        if not allowed.any():
            raise InputError("the action mask allows no action, though the episode is not over")
        return np.flatnonzero(allowed)

    def random_action(self, rng: np.random.Generator, observation: Any, mask: Any) -> int:
        """Return a uniform draw from the allowed actions, counted from 0."""
        choices = self.choices(observation, mask)
        return int(rng.integers(self.actions) if choices is None else rng.choice(choices))

    def idle(self, step: int, observation: Any, mask: Any) -> int:
        """Return an action for a member of a vector whose episode is not used."""
        allowed = self.allowed(observation, mask)
        return self.first_action + (0 if allowed is None else int(allowed.argmax()))

    @cached_property
    def _action_space(self) -> Space:
        return Space.of(range(self.actions), "action")

    @cached_property
    def is_image(self) -> bool:
        """Whether frames have three axes, or two of grey levels: bytes, or large and stacked."""
        if len(self.shape) == 2:
            stacked = self.stack > 1 and min(self.shape) >= _SMALLEST_LARGE_IMAGE
            return stacked or (self.scale == 1 / 255 and min(self.shape) >= 3)
        return len(self.shape) == 3 and sorted(self.shape)[1] >= 3

    @cached_property
    def is_large_image(self) -> bool:
        return self.is_image and min(self.input_shape[1:]) >= _SMALLEST_LARGE_IMAGE

    @cached_property
    def input_shape(self) -> tuple[int, ...]:
        """The shape of one input to a network. Images are (channels, height, width)."""
        if self.counts:
            return (sum(self.counts),)
        if not self.is_image:
            return self._observation_shape or (1,)
        if len(self.shape) == 2:
            return self.stack, *self.shape
        first, second, third = self.shape
        if self._channels_last:
            return self.stack * third, first, second
        return self.stack * first, second, third

    @cached_property
    def frame_shape(self) -> tuple[int, ...]:
        return self.shape

    def frames(self, observation: Any) -> NDArray[Any]:
        """Return an observation as the replay stores it, `(stack, *frame_shape)`."""
        if self.parts:
            return np.concatenate([part._dense(observation) for part in self.parts])[None]
        try:
            array = np.asarray(reduce(getitem, self.path, observation), self.dtype)
        except LookupError:
            raise InputError(f"an observation has no entry {list(self.path)}") from None
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(f"an observation must be numbers of {self.dtype}: {error}") from None
        if self.counts and array.size == len(self.counts):
            array = array.ravel() - self.starts
            if not ((array >= 0) & (array < self.counts)).all():
                raise InputError(f"the observation {observation} is outside the observation space")
        elif array.shape != self._observation_shape:
            raise InputError(
                f"an observation must have shape {self._observation_shape}, not {array.shape}"
            )
        return array.reshape(self.stack, *self.shape)

    def inputs(self, frames: NDArray[Any], device: torch.device) -> Inputs:
        """Return a batch of `frames` as floats of `input_shape`, or as `OneHot` if they are."""
        if len(self.counts) == 1:
            ones = torch.ones(len(frames), 1, device=device)
            return OneHot(torch.tensor(frames.ravel(), device=device), ones)
        if self.counts:
            columns = frames[:, 0] + np.cumsum((0, *self.counts[:-1]))
            blank = torch.zeros(len(frames), sum(self.counts), device=device)
            return blank.scatter_(1, torch.tensor(columns, device=device), 1.0)
        if not (frames.flags.c_contiguous and frames.flags.writeable):
            frames = frames.copy()
        if not self.is_image and self.scale == 1:
            rows = frames.reshape(-1, *self.input_shape)
            return _one_hot(frames, device) or torch.from_numpy(rows).to(device, torch.float32)
        if self.is_image and self._channels_last and self.stack == 1 and str(device) == "cpu":
            # The same as below, but NumPy's calls cost far less than PyTorch's on a small image.
            pixels = np.multiply(frames[:, 0], self.scale, dtype=np.float32)
            return torch.from_numpy(pixels.transpose(0, 3, 1, 2))
        # Bytes cross to the device before they grow into floats.
        batch = torch.from_numpy(frames).to(device)
        if self.is_image and self._channels_last:
            batch = batch.permute(0, 1, 4, 2, 3)
        # A first convolution runs twice as fast when a pixel's channels are side by side.
        layout = torch.channels_last if self.is_image else torch.preserve_format
        batch = batch.reshape(-1, *self.input_shape).to(torch.float32, memory_format=layout)
        return batch if self.scale == 1 else batch.mul_(self.scale)

    def _dense(self, observation: Any) -> NDArray[Any]:
        """Return this part of an observation as a vector, in which discrete values are one-hot."""
        frame = self.frames(observation).ravel()
        if not self.counts:
            return frame.astype(np.float32) * self.scale
        dense = np.zeros(sum(self.counts), np.float32)
        dense[frame + np.cumsum((0, *self.counts[:-1]))] = 1
        return dense

    @cached_property
    def _observation_shape(self) -> tuple[int, ...]:
        return (self.stack, *self.shape) if self.stack > 1 else self.shape

    @cached_property
    def _channels_last(self) -> bool:
        return len(self.shape) == 3 and self.shape[2] <= self.shape[0]


def _leaves(space: Any, path: tuple[Any, ...]) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """Yield each innermost space with the keys that lead to it. A tuple of integers is one."""
    entries: list[tuple[Any, Any]]
    if isinstance(space, Dict) and space.keys() - {_MASK}:
        entries = [(key, inner) for key, inner in space.items() if path or key != _MASK]
    elif isinstance(space, Tuple) and not all(isinstance(inner, Discrete) for inner in space):
        entries = list(enumerate(space))
    else:
        yield path, space
        return
    for key, inner in entries:
        yield from _leaves(inner, (*path, key))


def _leaf(actions: int, first: int, space: Any, stack: int, path: tuple[Any, ...]) -> Spaces:
    if isinstance(space, Box | MultiBinary):
        shape = tuple(map(int, space.shape[1:] if stack > 1 else space.shape))
        if isinstance(space, MultiBinary) or space.dtype == np.bool_:
            return Spaces(actions, first, shape, "uint8", stack, path=path)
        if space.dtype == np.uint8:
            scale = 1 / max(1, int(space.high.max()))
            return Spaces(actions, first, shape, "uint8", stack, scale, path=path)
        return Spaces(actions, first, shape, "float32", stack, path=path)
    if isinstance(space, MultiDiscrete):
        counts, starts = (tuple(each.ravel().tolist()) for each in (space.nvec, space.start))
    elif isinstance(space, Discrete) or (isinstance(space, Tuple) and len(space)):
        each = [space] if isinstance(space, Discrete) else space
        counts, starts = tuple(int(s.n) for s in each), tuple(int(s.start) for s in each)
    else:
        raise InputError(
            f"a {type(space).__name__} observation space is not supported: use Box, Discrete, "
            "MultiDiscrete or MultiBinary, or a Dict or Tuple of those"
        )
    return Spaces(actions, first, (len(counts),), "int64", counts=counts, starts=starts, path=path)


def _frames_stacked(env: Any) -> int:
    """Return how many frames Gymnasium stacks in an observation that reaches the agent as is."""
    while isinstance(env, gym.Wrapper):
        if isinstance(env, gym.wrappers.FrameStackObservation):
            return int(env.stack_size) if env.padding_type == "reset" else 1
        if isinstance(env, gym.ObservationWrapper):
            break
        if env.observation_space is not env.env.observation_space:
            break
        env = env.env
    return 1


def _one_hot(frames: NDArray[Any], device: torch.device) -> OneHot | None:
    """Return the batch as `OneHot`, if its rows are wide and have at most one positive number."""
    rows = frames.reshape(len(frames), -1)
    if rows.shape[1] < _NARROWEST_ONE_HOT or np.count_nonzero(rows[0] != 0) > 1:
        return None
    columns = rows.argmax(1)
    values = rows[np.arange(len(rows)), columns]
    # Bytes are counted many times faster than floats.
    if np.count_nonzero(rows.view(np.uint8)) != np.count_nonzero(values.view(np.uint8)):
        return None
    heights = values.astype(np.float32)[:, None]
    return OneHot(torch.from_numpy(columns).to(device), torch.from_numpy(heights).to(device))
