"""`solve` with an infinite horizon, beside each method of QuantEcon and mdpsolver, on one thread.

Needs `pip install quantecon mdpsolver`, and a system that can fork. Each of the peers' methods
runs once, and is stopped when it has taken 1.2 times as long as the best so far. The fastest then
takes turns with `solve`. Times are CPU times, and leave out building the model.
"""

import os

os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", NUMBA_NUM_THREADS="1")

import argparse
import math
import multiprocessing
import resource
import signal
import time
from collections.abc import Callable
from functools import partial
from statistics import geometric_mean

import numpy as np
from growth import tabular
from quantecon_model import discrete_dp, mean_rewards
from timing import least_seconds, report

import bayes_ucbvi as bu

TOLERANCE = 1e-6
PATIENCE = 20  # seconds
MDPSOLVERS_DEFAULT = "mdpsolver mpi, standard, k=100, parallel"  # never cut short, to check values
DISCOUNTS = 0.95, 0.99, 0.999
Method = Callable[[], Callable[[], object]]  # solves, and returns what fetches the values


def garnet(states: int) -> bu.MDP:
    return bu.envs.garnet(states, horizon=math.inf)


def ring(states: int, prizes: bool = False) -> bu.MDP:
    """Four actions, each with random chances of moving -2, -1, 1 or 2 places, and random rewards.

    With `prizes` only one state in 10,000 pays, so news of it has far to travel.
    """
    rng, state = np.random.default_rng(0), np.arange(states)[:, None, None]
    chances, rewards = rng.dirichlet(np.ones(4), (states, 4)), rng.random((states, 4, 1))
    return bu.MDP.from_outcomes(
        state,
        np.arange(4)[:, None],
        (state + np.array([-2, -1, 1, 2])) % states,
        chances,
        state % 10_000 == 0 if prizes else rewards,
        horizon=math.inf,
    )


MODELS = {"garnet": garnet, "ring": ring, "prizes": partial(ring, prizes=True)}
MODELS |= {"shelves": partial(tabular.model, actions=4, horizon=math.inf)}
MODELS |= {"field": partial(tabular.field, horizon=math.inf)}


def quantecon_methods(mdp: bu.MDP) -> dict[str, Method]:
    peer = discrete_dp(mdp)
    peer.solve("mpi", max_iter=1)  # compiles it

    def method(name: str, k: int) -> Callable[[], object]:
        # Its values are within half of epsilon.
        found = peer.solve(name, epsilon=2 * TOLERANCE, max_iter=10**6, k=k)
        return lambda: found.v

    tried = ("mpi", 20), ("pi", 0), *(("mpi", k) for k in (3, 5, 10, 100, 500)), ("vi", 0)
    return {
        f"QuantEcon {name}" + f", k={k}" * (k > 0): partial(method, name, k) for name, k in tried
    }


def mdpsolver_methods(mdp: bu.MDP) -> dict[str, Method]:
    import mdpsolver

    rows, peer = mdp.outcomes, mdpsolver.model()

    def nested(column: np.ndarray) -> list[list[list[float]]]:
        pairs = [part.tolist() for part in np.split(column, rows.first[1:-1])]
        return [pairs[first : first + mdp.actions] for first in range(0, len(pairs), mdp.actions)]

    peer.mdp(
        discount=mdp.discount,
        rewards=mean_rewards(mdp).reshape(mdp.states, mdp.actions).tolist(),
        tranMatProbs=nested(rows.probability),
        tranMatColumns=nested(rows.next_state),
    )

    def method(name: str, update: str, k: int, parallel: bool) -> Callable[[], object]:
        options = {"parIterLim": k, "makeFinalCheck": False, "parallel": parallel}
        peer.solve(name, 2 * TOLERANCE, update, **options)
        return peer.getValueVector

    return {
        f"mdpsolver {name}, {update}" + f", k={k}" * (name == "mpi") + ", parallel" * parallel: (
            partial(method, name, update, k, parallel)
        )
        for name, k in (("mpi", 100), ("mpi", 10), ("pi", 100), ("vi", 100))
        for update, parallel in (("standard", True), ("standard", False), ("gs", False))
    }


def timed(method: Method, exact: np.ndarray, limit: float) -> tuple[float, float]:
    """The seconds taken, or infinity past the limit, and the greatest error in a value."""
    context = multiprocessing.get_context("fork")
    result = context.RawArray("d", [math.inf, math.nan])

    def work() -> None:
        signal.setitimer(signal.ITIMER_PROF, limit)
        start = time.process_time()
        values = method()
        seconds = time.process_time() - start
        signal.setitimer(signal.ITIMER_PROF, 0)
        result[:] = seconds, np.abs(values() - exact).max()

    child = context.Process(target=work)
    child.start()
    child.join()
    assert child.exitcode in (0, -signal.SIGPROF)
    return result[0], result[1]


def race(name: str, mdp: bu.MDP, rounds: int) -> float:
    print(f"{name}, discount {mdp.discount}")
    exact = bu.solve(mdp, tolerance=TOLERANCE / 100).values
    methods = quantecon_methods(mdp) | mdpsolver_methods(mdp)
    least, leader = math.inf, ""
    for label, method in methods.items():
        limit = PATIENCE if label == MDPSOLVERS_DEFAULT else min(1.2 * least, PATIENCE)
        seconds, error = timed(method, exact, limit)
        if seconds < math.inf:
            print(f"  {label:42} {1e3 * seconds:8.0f} ms, values differ by {error:.0e}", flush=True)
        if seconds < least:
            least, leader = seconds, label
    ours = partial(bu.solve, mdp, threads=1, tolerance=TOLERANCE)
    assert ours().error <= TOLERANCE
    if not leader:
        print(f"  no peer finished in {PATIENCE} s, so the ratio is a lower bound")
        return PATIENCE / least_seconds(ours, rounds=rounds, clock=time.process_time)[0]
    mine, theirs = least_seconds(ours, methods[leader], rounds=rounds, clock=time.process_time)
    report(f"  solve, beside {leader}", mine, theirs)
    return theirs / mine


def memory(name: str, objective: dict[str, float]) -> None:
    mdp = MODELS[name](1_000_000).with_options(**objective)
    start = time.process_time()
    error = bu.solve(mdp, threads=1).error
    seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(f"{name:7} {mdp.objective}: {seconds:.1f} s, error {error:.0e}, peak {peak:.2f} GB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", choices=MODELS, nargs="+", default=["garnet", "ring"])
    parser.add_argument("--discounts", type=float, nargs="+", default=DISCOUNTS)
    parser.add_argument("--states", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--million", action="store_true", help="peak memory on a million states")
    given = parser.parse_args()
    if given.million:
        for name in given.models:
            # A ring's average takes more rounds the longer it is, and too many at this size.
            for objective in [{"discount": 0.999}] + [{"average": True}] * (name == "garnet"):
                child = multiprocessing.Process(target=memory, args=(name, objective))
                child.start()
                child.join()
    else:
        ratios = [
            race(name, mdp.with_options(discount=discount), given.rounds)
            for name in given.models
            for mdp in [MODELS[name](given.states)]
            for discount in given.discounts
        ]
        print(f"geometric mean {geometric_mean(ratios):.1f}x, least {min(ratios):.1f}x")
