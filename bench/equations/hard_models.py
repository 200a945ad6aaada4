"""Models that are hard to build or to solve for an average, in CPU seconds on one thread.

Usage: python bench/equations/hard_models.py
"""

import time
import warnings

import numpy as np

import bayes_ucbvi as bu


def timed(work, *arguments, **keywords):
    started = time.process_time()
    return work(*arguments, **keywords), time.process_time() - started


def perishables() -> list[np.ndarray]:
    """Return flat columns of 5 million outcomes: four ages of stock, 11 orders and 31 demands."""
    state, order, unmet = np.ogrid[: 11**4, :11, :31]
    chances, left = np.random.default_rng(0).dirichlet(np.ones(31)), []
    for stock in (state // 11**age % 11 for age in range(4)):
        left.append(np.maximum(stock - unmet, 0))
        unmet = np.maximum(unmet - stock, 0)
    after = left[1] + 11 * left[2] + 121 * left[3] + 1331 * order
    cost = 3.0 * order + 5 * unmet + 7 * left[0] + sum(left[1:])
    return [column.flatten() for column in np.broadcast_arrays(state, order, after, chances, -cost)]


def ring(size: int) -> bu.MDP:
    """Return a ring with one prize. An action goes its way 3 times in 4."""
    state, action, back = np.indices((size, 2, 2))
    after = (state + (2 * action - 1) * (1 - 2 * back)) % size
    return bu.MDP.from_outcomes(state, action, after, 0.75 - back / 2, state == 0, average=True)


def grid(seed: int, size: int = 50) -> bu.MDP:
    """Return a grid of random rewards. Two actions move along x or y, forwards 3 times in 4."""
    x, y, action, back = np.indices((size, size, 2, 2))
    step, reward = 1 - 2 * back, np.random.default_rng(seed).random((size, size, 2, 1))
    after = np.clip([x + step * (action == 0), y + step * (action == 1)], 0, size - 1)
    columns = x * size + y, action, after[0] * size + after[1], 0.75 - back / 2, reward
    return bu.MDP.from_outcomes(*columns, average=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    columns = perishables()
    seconds = min(timed(bu.MDP.from_outcomes, *columns, horizon=10)[1] for _ in range(3))
    print(f"from_outcomes on {len(columns[0]):,} outcomes: {seconds:.2f} s")
    for size in 10_000, 100_000:
        best, seconds = timed(bu.solve, ring(size), 1)
        print(f"a ring of {size:,}: {seconds:.3f} s, error {best.error:.1e}")
    solved = [timed(bu.solve, grid(seed), 1) for seed in range(16)]
    errors, seconds = [best.error for best, _ in solved], np.mean([each for _, each in solved])
    print(f"{sum(error <= 1e-8 for error in errors)} of 16 grids within 1e-8, {seconds:.2f} s each")
