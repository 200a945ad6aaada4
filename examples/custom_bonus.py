"""A new bonus, written in NumPy and run with the same exact regret as the built-in ones."""

import numpy as np
from numpy.typing import NDArray

import bayes_ucbvi as bu
from bayes_ucbvi.custom import Data


def variance_bonus(
    data: Data, next_values: NDArray[np.float64], step: int, rng: np.random.Generator
) -> NDArray[np.float64]:
    n = np.maximum(data.visits, 1)
    bonus = np.sqrt(data.variance(next_values) / n) + (data.bound - data.lowest) / n
    return np.minimum(data.mean(next_values) + bonus, data.bound)


for name, algorithm in {"variance bonus": bu.Custom(variance_bonus), "UCBVI": bu.UCBVI()}.items():
    print(f"{name}: regret {bu.run(bu.envs.river_swim(), algorithm, 500).regret.sum():.1f}")
