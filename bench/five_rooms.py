"""2,500 episodes on the five rooms, on one thread, beside a NumPy program that does the same work.

The peer is a file with a function `learn("bayes" | "ucbvi", episodes)`.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import argparse
import runpy
from functools import partial

from timing import least_seconds, report

import bayes_ucbvi as bu

EPISODES = 2500
RIVALS = {
    "bayes": {"BayesUCBVI.paper()": bu.BayesUCBVI.paper(), "BayesUCBVI()": bu.BayesUCBVI()},
    "ucbvi": {"UCBVI()": bu.UCBVI()},
}


def learn(algorithm: bu.Algorithm) -> None:
    bu.run(bu.envs.five_rooms(), algorithm, EPISODES, threads=1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("yardstick", help="the peer's path")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    peer = runpy.run_path(options.yardstick)["learn"]
    for mode, algorithms in RIVALS.items():
        works = [partial(learn, algorithm) for algorithm in algorithms.values()]
        theirs, *ours = least_seconds(partial(peer, mode, EPISODES), *works, rounds=options.rounds)
        for name, seconds in zip(algorithms, ours, strict=True):
            report(f"{name}, {bu.build_info()['isa']}", seconds, theirs)
