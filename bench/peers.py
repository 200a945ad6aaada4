"""Gamma draws, solve, two threads, the live agent and the import, each beside its peer.

Needs `pip install quantecon`.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import argparse
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from quantecon_model import discrete_dp
from timing import Work, least_seconds, report

import bayes_ucbvi as bu


def gamma() -> None:
    if not hasattr(bu._core, "gamma_draws"):
        print("Gamma draws are timed only after: pip install . -C cmake.define.BU_PROBES=ON")
        return
    rng = np.random.default_rng(0)
    kinds = {
        "whole, 1 to 1,000": np.round(np.geomspace(1, 1000, 2048)),
        "0.05 to 1e7": np.geomspace(0.05, 1e7, 2048),
    }
    for name, shapes in kinds.items():
        shapes = rng.permutation(shapes).astype(np.float32)
        ours = partial(bu._core.gamma_draws, shapes, 64, 0)
        peer = partial(rng.standard_gamma, shapes[:, None], (len(shapes), 64), np.float32)
        report(f"Gamma, shapes {name}", *least_seconds(ours, peer, rounds=200))


def solve() -> None:
    from quantecon.markov import backward_induction

    mdp = bu.envs.garnet(100_000)
    peer = discrete_dp(mdp)
    ours = partial(bu.solve, mdp, threads=1)
    theirs = partial(backward_induction, peer, mdp.horizon)
    np.testing.assert_allclose(ours().values, theirs()[0])
    report("solve, 100,000 states", *least_seconds(ours, theirs, rounds=10))
    copies = [bu.envs.garnet(100_000) for _ in range(5)]
    first = least_seconds(lambda: bu.solve(copies.pop(), threads=1), theirs)
    report("the first solve of a model", *first)


def side_by_side(work: Work) -> None:
    with ThreadPoolExecutor(2) as pool:
        for run in pool.submit(work), pool.submit(work):
            run.result()


def threads() -> None:
    for states, episodes in (10_000, 500), (100_000, 50):
        mdp = bu.envs.garnet(states)
        for name, algorithm in ("default", bu.BayesUCBVI()), ("paper", bu.BayesUCBVI.paper()):
            two, one = (partial(bu.run, mdp, algorithm, episodes, threads=n) for n in (2, 1))
            shared, alone, apart = least_seconds(two, one, partial(side_by_side, one), rounds=10)
            report(f"two threads, {name}, {states:,} states", shared, alone)
            report("  the ceiling: two runs that share nothing", apart, 2 * alone)


def live() -> None:
    import gymnasium

    env, agent = gymnasium.make("FrozenLake-v1"), bu.Agent(bu.BayesUCBVI(), 16, 4, 100)
    env.reset(seed=0)

    def pairs() -> None:
        for _ in range(20_000):
            agent.observe(1, 3, agent.act(1, 3), 0.0, 2, False)

    def steps() -> None:
        for _ in range(20_000):
            env.step(3)  # up, which never leaves the top row

    report("20,000 act and observe, against step", *least_seconds(pairs, steps))


def imports() -> None:
    commands = ([sys.executable, "-c", f"import {name}"] for name in ("bayes_ucbvi", "numpy"))
    works = (partial(subprocess.run, command, check=True) for command in commands)
    report("import, against NumPy's", *least_seconds(*works, rounds=10))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (gamma, solve, threads, live, imports)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, nargs="+", default=parts)
    print(bu.build_info())
    for name in parser.parse_args().only:
        parts[name]()
