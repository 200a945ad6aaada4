"""Time and peak memory of building sparse models, beside SciPy's own building of the matrix.

Usage: python bench/model_building.py [STATES ...]
"""

import multiprocessing
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import scipy.sparse

import bayes_ucbvi as bu

ACTIONS, OUTCOMES, HORIZON = 4, 4, 20


def scipy_matrix(states: int) -> scipy.sparse.csr_array:
    rng = np.random.default_rng(0)
    pairs = states * ACTIONS
    row = np.arange(pairs, dtype=np.int32).repeat(OUTCOMES)
    column = rng.integers(states, size=len(row), dtype=np.int32)
    probability = rng.dirichlet(np.ones(OUTCOMES), pairs).ravel()
    return scipy.sparse.csr_array((probability, (row, column)), (pairs, states))


def measure(work: str, states: int, stored: Path) -> tuple[float, float]:
    """Seconds of CPU, and the whole process's peak megabytes. Linux only."""
    matrix = scipy_matrix(states) if work == "MDP(sparse)" else None
    started = time.process_time()
    if work == "scipy.sparse":
        scipy_matrix(states)
    elif work == "MDP(sparse)":
        bu.MDP(matrix, np.ones((states, ACTIONS)), HORIZON)
    elif work == "envs.garnet":
        mdp = bu.envs.garnet(states, ACTIONS, OUTCOMES, horizon=HORIZON)
    else:
        bu.MDP.load(stored)
    seconds = time.process_time() - started
    status = Path("/proc/self/status").read_text().split()
    if work == "envs.garnet":
        mdp.save(stored)
    return seconds, int(status[status.index("VmHWM:") + 1]) * 1024 / 1e6


def main() -> None:
    spawn = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool,
    ):
        stored = Path(folder) / "model.npz"
        for states in map(int, sys.argv[1:] or ["100000", "1000000"]):
            peer = None
            for work in "scipy.sparse", "MDP(sparse)", "envs.garnet", "MDP.load":
                seconds, megabytes = pool.submit(measure, work, states, stored).result()
                peer = peer or seconds
                print(
                    f"{states:>9,} states  {work:12} {seconds:6.2f} s  {seconds / peer:4.1f}x  "
                    f"{megabytes:6,.0f} MB"
                )


if __name__ == "__main__":
    main()
