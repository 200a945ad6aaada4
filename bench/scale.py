"""Time and peak memory as the states, the horizon and the episodes grow tenfold.

Each run has a fresh process and one thread, on a Garnet model with 4 actions and 4 outcomes a pair.
The time is that of `run`. The memory is the whole process's, on Linux.
"""

import resource
import time
from concurrent.futures import ProcessPoolExecutor

import bayes_ucbvi as bu

# States, horizon, episodes. Each line's first entry is the peer of the others.
# A plan costs what has been tried, so the lines differ in how many steps there are to a pair.
SERIES = [
    [(100_000, 20, 20), (1_000_000, 20, 20), (100_000, 200, 20), (100_000, 20, 200)],
    [(10_000, 20, 100), (100_000, 20, 100), (10_000, 200, 100), (10_000, 20, 1000)],
    [(100, 20, 2000), (1000, 20, 2000), (100, 200, 2000), (100, 20, 20_000)],
]
ROUNDS = 3


def measure(algorithm: bu.Algorithm, states: int, horizon: int, episodes: int) -> list[float]:
    mdp = bu.envs.garnet(states, horizon=horizon)
    start = time.perf_counter()
    bu.run(mdp, algorithm, episodes, threads=1)
    return [time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3]


if __name__ == "__main__":
    for name, algorithm in ("default", bu.BayesUCBVI()), ("paper", bu.BayesUCBVI.paper()):
        for series in SERIES:
            with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
                turns = [
                    [pool.submit(measure, algorithm, *sizes).result() for sizes in series]
                    for _ in range(ROUNDS)
                ]
            costs = [min(rounds) for rounds in zip(*turns, strict=True)]
            for sizes, (seconds, megabytes) in zip(series, costs, strict=True):
                print(
                    f"{name:8} {sizes!s:20} {seconds:7.3f} s {seconds / costs[0][0]:5.1f}x"
                    f" {megabytes:7.0f} MB {megabytes / costs[0][1]:5.1f}x"
                )
