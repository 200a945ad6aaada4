"""The CPU time of DirichletSum and the bootstraps on one thread, each beside NumPy or SciPy."""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import time
import timeit
import tracemalloc
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy import special, stats

import bayes_ucbvi as bu

CELLS = 20
RNG = np.random.default_rng(0)


def seconds(work: Callable[[], object], repeat: int = 5) -> float:
    return min(timeit.repeat(work, timer=time.process_time, number=1, repeat=repeat))


def posteriors(atoms: int, prior_count: float) -> list[bu.DirichletSum]:
    """Posteriors as a plan meets them: one optimistic atom, and others seen 1 to 1,000 times."""
    counts = np.round(10 ** RNG.uniform(0, 3, (CELLS, atoms - 1)))
    return [bu.DirichletSum([prior_count, *row], [2, *RNG.random(atoms - 1)]) for row in counts]


def microseconds(calls: list[Callable[[], object]], points: int = 1) -> float:
    return 1e6 * seconds(lambda: [call() for call in calls]) / len(calls) / points


def numpy_draws(total: bu.DirichletSum, size: int) -> NDArray[np.float64]:
    return RNG.dirichlet(total.alpha, size) @ total.values


def sampled_quantile(total: bu.DirichletSum) -> float:
    return float(np.quantile(numpy_draws(total, 1000), 0.85))


def quantiles() -> None:
    print("Microseconds a quantile")
    print(f"{'atoms':>6} {'tail 0.15':>10} {'1e-24':>10} {'1,000 NumPy draws':>18} {'ratio':>6}")
    for atoms in (2, 3, 5, 20, 200, 2000):
        points, usual = max(1, 200 // atoms), posteriors(atoms, 1)
        near, far = (
            microseconds([partial(total.isf, np.full(points, tail)) for total in sums], points)
            for sums, tail in ((usual, 0.15), (posteriors(atoms, 839), 1e-24))
        )
        peer = microseconds([partial(sampled_quantile, total) for total in usual[: points + 1]])
        print(f"{atoms:6} {near:10.1f} {far:10.1f} {peer:18.0f} {peer / near:6.0f}")


def compare(name: str, ours: Callable[[], object], peer: Callable[[], object]) -> None:
    mine, theirs = seconds(ours, 3), seconds(peer, 3)
    print(f"{name}: {1e3 * mine:.1f} ms against {1e3 * theirs:.1f} ms, ratio {theirs / mine:.1f}")


def draws() -> None:
    tails, beta = RNG.random(10_000), bu.DirichletSum([7.5, 40], [1, 0])
    compare(
        "10,000 Beta quantiles, against scipy.special.betainccinv",
        lambda: beta.isf(tails),
        lambda: special.betainccinv(7.5, 40, tails),
    )
    total = posteriors(5, 1)[0]
    compare(
        "1,000,000 draws of 5 atoms, against NumPy",
        lambda: total.rvs(10**6),
        lambda: numpy_draws(total, 10**6),
    )


def bootstraps() -> None:
    data, samples, batch = RNG.normal(size=100_000), 5000, 20
    ones = np.ones(len(data))
    print("100,000 observations by 5,000 draws")
    for name, work in {
        "bayesian_bootstrap": lambda: bu.bayesian_bootstrap(data, samples),
        "bayesian_bootstrap, statistic=numpy.average": lambda: bu.bayesian_bootstrap(
            data, samples, statistic=np.average
        ),
        "NumPy's Dirichlet weights, in batches": lambda: [
            RNG.dirichlet(ones, batch) @ data for _ in range(samples // batch)
        ],
        "efron_bootstrap": lambda: bu.efron_bootstrap(data, samples),
        "scipy.stats.bootstrap, in batches": lambda: stats.bootstrap(
            (data,), np.mean, n_resamples=samples, batch=batch, method="percentile", rng=RNG
        ),
    }.items():
        tracemalloc.start()
        elapsed = seconds(work, 1)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"  {name}: {elapsed:.2f} s, {peak / 1e6:.0f} MB of arrays")


if __name__ == "__main__":
    quantiles()
    draws()
    bootstraps()
