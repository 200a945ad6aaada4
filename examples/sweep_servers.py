"""Which exploration method learns most cheaply how many servers to run?

    python examples/sweep_servers.py [FOLDER]

Stop it whenever you like: running it again does only what is missing.
"""

import sys

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binom, poisson

import bayes_ucbvi as bu
from bayes_ucbvi.custom import Data

ROOM = 12  # the most jobs that can wait
SERVERS = 3
HOURS = 12
FEE, SERVER_COST, WAITING_COST = 1.0, 0.9, 0.1  # a job done, a server-hour, an hour in the queue


def server_pool(arrivals_an_hour: float) -> bu.MDP:
    """The state is the queue's length, and the action the servers to run for the next hour.

    A server takes two jobs an hour, and finishes each with probability 0.8.
    """
    queue, servers, done, arrived = np.ix_(
        range(ROOM + 1), range(SERVERS + 1), range(2 * SERVERS + 1), range(ROOM + 1)
    )
    arrival_chance = np.where(
        arrived < ROOM,
        poisson.pmf(arrived, arrivals_an_hour),
        poisson.sf(ROOM - 1, arrivals_an_hour),
    )
    return bu.MDP.from_outcomes(
        state=queue,
        action=servers,
        next_state=np.clip(queue - done + arrived, 0, ROOM),
        probability=binom.pmf(done, np.minimum(queue, 2 * servers), 0.8) * arrival_chance,
        reward=FEE * done - SERVER_COST * servers - WAITING_COST * queue,
        horizon=HOURS,
    )


def variance_bonus(
    data: Data, next_values: NDArray[np.float64], step: int, rng: np.random.Generator
) -> NDArray[np.float64]:
    """An idea of our own: one standard error, and a little more while data is scarce."""
    visits = np.maximum(data.visits, 1)
    bonus = np.sqrt(data.variance(next_values) / visits) + 2 / visits
    return np.minimum(data.mean(next_values) + bonus, data.bound)


def main(folder: str, episodes: int = 500, seeds: int = 6) -> bu.Study:
    models = {"quiet": server_pool(1.5), "busy": server_pool(3.5)}
    algorithms: dict[str, bu.Algorithm] = {
        "Bayes-UCBVI": bu.BayesUCBVI(),
        **{f"quantile {q}": bu.BayesUCBVI(quantile=q) for q in (0.85, 0.95)},
        "PSRL": bu.PSRL(),
        "variance bonus": bu.Custom(variance_bonus),
    }
    study = bu.compare(models, algorithms, episodes=episodes, seeds=seeds, out=folder)
    print(study.summary())
    study.report(folder)
    return study


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "runs/servers")
