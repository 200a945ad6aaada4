"""Timing two pieces of work side by side."""

import time
from collections.abc import Callable

Work = Callable[[], object]


def least_seconds(
    *works: Work, rounds: int = 5, clock: Callable[[], float] = time.perf_counter
) -> list[float]:
    """The works take turns, so a busy spell of the machine falls on all of them."""

    def once(work: Work) -> float:
        start = clock()
        work()
        return clock() - start

    turns = [[once(work) for work in works] for _ in range(rounds)]
    return [min(times) for times in zip(*turns, strict=True)]


def report(name: str, ours: float, peer: float) -> None:
    print(f"{name:44} {1e3 * ours:10.2f} ms, peer {1e3 * peer:10.2f} ms {peer / ours:7.2f}x")
