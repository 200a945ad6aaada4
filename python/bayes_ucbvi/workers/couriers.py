"""Carrying a slice to a worker, and its state back."""

import pickle
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass, field
from typing import Any

import cloudpickle

from bayes_ucbvi.base.errors import InputError, warn

# More bytes than this go between the caller and a Dask worker, and not through the scheduler.
_LARGE = 50_000
_STATE = 1  # its place in a call


class LostSliceError(Exception):
    """A worker died with the only copy on the cluster of what a slice needed."""


@dataclass
class Parcel:
    """A slice under way, of `size` bytes.

    `placed` has what waits on the cluster for the job's next slice: by its place among the
    arguments, the object, its future and its size.
    """

    future: Any
    size: int
    placed: dict[int, tuple[Any, Any, int]] = field(default_factory=dict)


class Courier:
    """For a `concurrent.futures` executor, whose workers keep nothing between slices."""

    def __init__(self, executor: Any) -> None:
        self._executor = executor

    def send(self, call: Sequence[Any], last: Parcel | None) -> Parcel:
        """`call` is a function, a state and constants. `last` is the job's slice before this."""
        parts = list(map(_packed, call))
        return Parcel(self._executor.submit(_call, *parts), sum(map(len, parts)))

    def receive(self, parcel: Parcel) -> Any:
        return pickle.loads(parcel.future.result())


class DaskCourier(Courier):
    """For a Dask client. A large state or model stays on the cluster from slice to slice, and
    only a copy of the state comes back, straight from its worker.

    A chain of slices starts from scattered data, which Dask cannot compute again. So the
    scheduler forgets each slice once the next is done, and a loss never replays the chain.
    """

    def __init__(self, client: Any) -> None:
        self._client = client
        self._direct: bool | None = False if client.direct_to_workers is False else None

    def send(self, call: Sequence[Any], last: Parcel | None) -> Parcel:
        parcel, parts = Parcel(None, 0), []
        for place, thing in enumerate(call):
            if last and place in last.placed and last.placed[place][0] is thing:
                _, part, size = last.placed[place]
            elif (size := len(part := _packed(thing))) > _LARGE:
                part = self._scatter(part)
            if not isinstance(part, bytes):
                parcel.placed[place] = (None if place == _STATE else thing), part, size
            parts.append(part)
            parcel.size += size
        parcel.future = self._unless_lost(self._client.submit, _call, *parts, pure=False)
        return parcel

    def receive(self, parcel: Parcel) -> Any:
        future = parcel.future
        if self._direct is None and future.status == "finished" and self._size(future) > _LARGE:
            self._scatter(b"")  # to find out whether workers can be reached
        packed = self._unless_lost(self._client.gather, future, direct=bool(self._direct))
        state = pickle.loads(packed)
        if _STATE in parcel.placed:
            parcel.placed[_STATE] = state, future, len(packed)
        return state

    def _size(self, future: Any) -> int:
        try:
            return int(self._client.nbytes([future.key], summary=False)[future.key])
        except KeyError:  # lost just now
            return 0

    def _scatter(self, data: bytes) -> Any:
        client = self._client
        if not client.nthreads():  # a task waits for workers, and makes an adaptive cluster grow
            client.submit(int, pure=False).result()
        # A second try goes to another worker, in case the first has just died.
        for _ in range(0 if self._direct is False else 2):
            try:
                future = client.scatter(data, direct=True, hash=False)
            except OSError:
                continue
            self._direct = True
            return future
        if self._direct is None:
            self._direct = False
            warn(
                "Dask's workers cannot be reached from here, so checkpoints will come through the "
                "scheduler: Client(..., direct_to_workers=False) spares the wait to find that out"
            )
        return client.scatter(data, direct=False, hash=False)

    def _unless_lost(self, method: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        try:
            return method(*arguments, **options)
        except CancelledError as error:
            if self._client.status != "running":
                raise
            raise LostSliceError from error


def _packed(thing: Any) -> bytes:
    # Cloudpickle carries functions from notebooks and scripts, which most executors cannot.
    try:
        payload: bytes = cloudpickle.dumps(thing)
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(
            f"a job cannot be sent to a worker ({error}): workers=1 runs it in this process"
        ) from error
    return payload


def _call(*parts: bytes) -> bytes:
    advance, *arguments = map(pickle.loads, parts)
    result: bytes = cloudpickle.dumps(advance(*arguments))
    return result
