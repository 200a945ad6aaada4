"""2,500 episodes on the five rooms, on one thread, beside the same work in NumPy."""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import argparse
import runpy
import time
from functools import partial
from pathlib import Path

from timing import least_seconds, report

import bayes_ucbvi as bu

RIVALS = {
    "bayes": {"BayesUCBVI.paper()": bu.BayesUCBVI.paper(), "BayesUCBVI()": bu.BayesUCBVI()},
    "ucbvi": {"UCBVI()": bu.UCBVI()},
}


def learn(algorithm: bu.Algorithm, episodes: int) -> None:
    bu.run(bu.envs.five_rooms(), algorithm, episodes, threads=1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "peers",
        nargs="*",
        type=Path,
        default=[Path(__file__).with_name("numpy_baseline.py")],
        help='other files with a function learn("bayes" | "ucbvi", episodes)',
    )
    parser.add_argument("--episodes", type=int, default=2500)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    peers, isa = [runpy.run_path(path)["learn"] for path in options.peers], bu.build_info()["isa"]
    for mode, algorithms in RIVALS.items():
        works = [partial(peer, mode, options.episodes) for peer in peers]
        works += [partial(learn, algorithm, options.episodes) for algorithm in algorithms.values()]
        seconds = least_seconds(*works, rounds=options.rounds, clock=time.process_time)
        for path, theirs in zip(options.peers, seconds, strict=False):
            for name, ours in zip(algorithms, seconds[len(peers) :], strict=True):
                report(f"{name}, {isa}, {path.stem}", ours, theirs)
