"""This build's speed beside another's: `python bench/against_release.py OTHER_PYTHON [CASE ...]`.

The two take turns on one thread, and each pair of turns gives one ratio of CPU times.
"""

import os
import statistics
import subprocess
import sys
import time

import numpy as np

import bayes_ucbvi as bu

PAIRS = 21


def by_hand(episodes):
    agent = bu.Agent(bu.BayesUCBVI(), 20, 3, 50, threads=1)
    for turn in range(50 * episodes):
        step, state = turn % 50, turn * 7 % 20
        agent.observe(step, state, agent.act(step, state), 0.5, turn * 13 % 17)


def observe_each(rows):
    agent = bu.Agent(bu.BayesUCBVI(), 1000, 4, 10, threads=1)
    for row in rows:
        agent.observe(*row)


def cases():
    rooms, river, garnet = bu.envs.five_rooms(), bu.envs.river_swim(), bu.envs.garnet(3000)
    rng = np.random.default_rng(0)
    log = [rng.integers(size, size=300_000) for size in (10, 1000, 4, 2, 1000)]
    rows = list(zip(*(column[:30_000].tolist() for column in log), strict=True))
    algorithms = {
        "default": bu.BayesUCBVI(),
        "paper": bu.BayesUCBVI.paper(),
        "ucbvi": bu.UCBVI(),
        "psrl": bu.PSRL(),
        "incremental": bu.IncrBayesUCBVI(),
    }
    found = {
        f"{name}/{task}": lambda a=algorithm, m=mdp, n=episodes: bu.run(m, a, n, threads=1)
        for name, algorithm in algorithms.items()
        for task, mdp, episodes in [
            ("rooms", rooms, 200),
            ("river", river, 2000),
            ("garnet", garnet, 15),
        ]
    }
    return found | {
        "solve": lambda: [bu.solve(garnet, threads=1) for _ in range(10)],
        "observe/batch": lambda: bu.Agent(bu.BayesUCBVI(), 1000, 4, 10, threads=1).observe(*log),
        "observe/each": lambda: observe_each(rows),
        "act+observe": lambda: by_hand(200),
    }


def serve():
    work = cases()
    print(*work, flush=True)
    for name in sys.stdin:
        start = time.process_time()
        work[name.strip()]()
        print(time.process_time() - start, flush=True)


def start(python, environment):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    return subprocess.Popen([python, __file__, "--serve"], env=environment, **pipes)


def seconds(server, name):
    print(name, file=server.stdin)
    return float(server.stdout.readline())


def compare(python, *wanted):
    own_packages = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    with start(python, own_packages) as other, start(sys.executable, None) as this:
        other.stdout.readline()
        names = this.stdout.readline().split()
        print(f"{'case':20} other ms  this ms  speed (median ratio)")
        for name in wanted or names:
            pairs = [(seconds(other, name), seconds(this, name)) for _ in range(PAIRS + 1)][1:]
            theirs, ours = 1e3 * np.median(pairs, axis=0)
            speed = statistics.median(a / b for a, b in pairs)
            print(f"{name:20} {theirs:8.1f} {ours:8.1f} {speed:6.2f}", flush=True)


if __name__ == "__main__":
    serve() if sys.argv[1:] == ["--serve"] else compare(*sys.argv[1:])
