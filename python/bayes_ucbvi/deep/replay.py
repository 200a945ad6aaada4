"""Experience replay that keeps each frame once."""

import math
import zlib
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.deep.spaces import Spaces
from bayes_ucbvi.files.archive import Record

_BYTES_A_CHUNK = 2**24
_MAX_ADDED = 2**62


class ReplayBatch(NamedTuple):
    frames: NDArray[Any]
    actions: NDArray[np.int64]
    rewards: NDArray[np.float32]
    discounts: NDArray[np.float32]
    next_frames: NDArray[Any]
    weights: NDArray[np.float32]
    next_forbidden: NDArray[np.bool_] | None = None


def _columns(heads: int) -> dict[str, np.dtype[Any]]:
    """Return the columns. `frame` and its episode's `first` count all frames ever stored."""
    return {
        "frame": np.dtype(np.int64),
        "first": np.dtype(np.int64),
        "action": np.dtype(np.int64),
        "reward": np.dtype(np.float32),
        "discount": np.dtype(np.float32),
        "weights": np.dtype((np.float32, (heads,))),
    }


class Replay:
    """A ring of frames, and a ring of transitions that point into it.

    A transition leads from its frame to the one after. An episode takes one more frame than it
    has steps, so that a time limit keeps the observation to go on from.
    """

    def __init__(self, size: int, spaces: Spaces, heads: int) -> None:
        self.require_memory(size, spaces, heads)
        self._size = size
        self._stack = np.arange(1 - spaces.stack, 1)
        self._frames = np.zeros((size + spaces.stack, *spaces.frame_shape), spaces.dtype)
        self._table = {name: np.zeros(size, dtype) for name, dtype in _columns(heads).items()}
        self._forbidden = np.zeros((0, spaces.actions), np.bool_)  # by frame, once a mask is seen
        self._frames_added = self._first = self._added = self._oldest = 0

    @staticmethod
    def bytes_needed(size: int, spaces: Spaces, heads: int) -> int:
        frame = math.prod(spaces.frame_shape) * np.dtype(spaces.dtype).itemsize
        row = sum(dtype.itemsize for dtype in _columns(heads).values())
        return (size + spaces.stack) * frame + size * row

    @classmethod
    def require_memory(cls, size: int, spaces: Spaces, heads: int) -> None:
        what = f"a replay of {size:,} steps (replay_size)"
        limits.require_memory(what, cls.bytes_needed(size, spaces, heads))

    def __len__(self) -> int:
        return self._added - self._oldest

    def begin(self, frame: NDArray[Any]) -> None:
        """Start an episode at this frame."""
        self._first = self._frames_added
        self.advance(frame)

    def advance(self, frame: NDArray[Any], allowed: NDArray[np.bool_] | None = None) -> None:
        """Store the next frame and its mask, and drop the transitions that lose a frame."""
        self._frames[place := self._frames_added % len(self._frames)] = frame
        if allowed is not None or len(self._forbidden):
            self._masks()[place] = False if allowed is None else ~allowed
        self._frames_added += 1
        frames = self._table["frame"]
        while len(self) and frames[self._oldest % self._size] < self._frames_added - self._size - 1:
            self._oldest += 1

    def add(self, action: int, reward: float, discount: float, weights: NDArray[Any]) -> None:
        """Store a transition between the last two frames."""
        row = self._frames_added - 2, self._first, action, reward, discount, weights
        for column, value in zip(self._table.values(), row, strict=True):
            column[self._added % self._size] = value
        self._added += 1
        self._oldest = max(self._oldest, self._added - self._size)

    def sample(self, size: int, rng: np.random.Generator, steps: int = 1) -> ReplayBatch:
        """Draw transitions uniformly, with replacement, each joined to up to `steps - 1` more."""
        rows = rng.integers(self._oldest, self._added, size) % self._size
        frame, first, action, reward, discount, weights = (c[rows] for c in self._table.values())
        last = frame + 1
        for step in range(1, steps):
            rows = (rows + 1) % self._size
            # Any other row is another episode's, a pseudo-transition, or not yet written.
            joined = (last == frame + step) & (self._table["frame"][rows] == last)
            reward += joined * discount * self._table["reward"][rows]
            discount *= np.where(joined, self._table["discount"][rows], 1)
            last += joined
        before, after = (self._stacks(newest, first) for newest in (frame, last))
        forbidden = self._forbidden[last % len(self._frames)] if len(self._forbidden) else None
        return ReplayBatch(before, action, reward, discount, after, weights, forbidden)

    def to_record(self) -> Record:
        """Return the part in use, with the frames compressed: those of games shrink greatly."""
        packed = [zlib.compress(chunk.data, 1) for chunk in self._chunks()]
        arrays = {name: column[: self._added] for name, column in self._table.items()}
        arrays |= {f"frames.{i}": np.frombuffer(chunk, np.uint8) for i, chunk in enumerate(packed)}
        arrays["forbidden"] = self._forbidden[: self._frames_added]
        return {"frames": self._frames_added, "added": self._added, "oldest": self._oldest}, arrays

    def restore(self, counts: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> None:
        self._frames_added = checks.integer("frames", counts["frames"], 0, _MAX_ADDED)
        self._added = checks.integer("added", counts["added"], 0, _MAX_ADDED)
        self._oldest = checks.integer("oldest", counts["oldest"], 0, self._added)
        for name, column in self._table.items():
            column[: self._added] = arrays[name]
        if len(arrays["forbidden"]):
            self._masks()[: self._frames_added] = arrays["forbidden"]
        for i, chunk in enumerate(self._chunks()):
            try:
                unpacked = zlib.decompressobj().decompress(arrays[f"frames.{i}"].data, len(chunk))
            except zlib.error as error:
                raise InputError(f"its frames are damaged ({error})") from error
            chunk[:] = np.frombuffer(unpacked, np.uint8)

    def _masks(self) -> NDArray[np.bool_]:
        if not len(self._forbidden):
            shape = len(self._frames), self._forbidden.shape[1]
            limits.require_memory("the replay's action masks (replay_size)", math.prod(shape))
            self._forbidden = np.zeros(shape, np.bool_)
        return self._forbidden

    def _stacks(self, newest: NDArray[np.int64], first: NDArray[np.int64]) -> NDArray[Any]:
        numbers = np.maximum(newest[:, None] + self._stack, first[:, None])
        stacks: NDArray[Any] = self._frames.take(numbers % len(self._frames), 0)
        return stacks

    def _chunks(self) -> Iterator[NDArray[np.uint8]]:
        used = self._frames[: self._frames_added].reshape(-1).view(np.uint8)
        return (used[at : at + _BYTES_A_CHUNK] for at in range(0, len(used), _BYTES_A_CHUNK))
