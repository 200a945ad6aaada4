"""`Agent.from_log` on a million rows, beside one bare pass of `csv.reader` over the same file.

Usage: python bench/log_loading.py [ROWS]
"""

import csv
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import bayes_ucbvi as bu

HORIZON, REPEATS = 20, 3
KINDS = (
    "numbers",
    "names",
    "shuffled rows",
    "last rows flagged",
    "any next state",
    "10,000 states, any next state",
    "continuous rewards",
    "continuous rewards, any next state",
)


def write_log(path: Path, rows: int, kind: str) -> None:
    """A walk with 4 actions. Unless `kind` says otherwise: 100 states, 4 outcomes, 2 rewards."""
    rng = np.random.default_rng(0)
    episode, step = np.divmod(np.arange(rows), HORIZON)
    action = rng.integers(4, size=rows)
    states = 10_000 if "10,000 states" in kind else 100
    moves = rng.integers(states if "any next state" in kind else 4, size=rows)
    walk = (action + moves).cumsum() % states
    state: Any = np.append(0, walk)
    reward: Any = rng.random(rows) if "continuous rewards" in kind else rng.integers(2, size=rows)
    if kind == "names":
        state, action = np.strings.add("bay ", state.astype(str)), np.array(list("NESW"))[action]
    columns: tuple[Any, ...] = episode, step, state[:-1], action, reward, state[1:]
    header = ["episode", "step", "state", "action", "reward", "next_state"]
    if kind == "last rows flagged":
        header.append("terminated")
        columns += ((step == HORIZON - 1).astype(int),)
    order = rng.permutation(rows) if kind == "shuffled rows" else slice(None)
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(header)
        writer.writerows(zip(*(column[order].tolist() for column in columns), strict=True))


def bare_pass(path: Path) -> None:
    with path.open(newline="") as file:
        deque(csv.reader(file), maxlen=0)


def seconds(read: Callable[[Path], object], path: Path) -> float:
    started = time.process_time()
    read(path)
    return time.process_time() - started


def main() -> None:
    rows = int(sys.argv[1]) if sys.argv[1:] else 1_000_000
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "log.csv"
        for kind in KINDS:
            write_log(path, rows, kind)
            pairs = [
                (seconds(bare_pass, path), seconds(bu.Agent.from_log, path)) for _ in range(REPEATS)
            ]
            peer, ours = np.min(pairs, axis=0)
            print(f"{kind:35} csv.reader {peer:.2f} s  from_log {ours:.2f} s  {ours / peer:.1f}x")


if __name__ == "__main__":
    main()
