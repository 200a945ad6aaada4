"""Tune each rival on the suite's tuning half, over 42 settings.

Each line is the geometric mean of the regret over `PSRL()`'s. The slippery cliff is cut to 5,000
episodes.
"""

import argparse
from itertools import product, starmap
from statistics import geometric_mean

import bayes_ucbvi as bu
from bayes_ucbvi.agents.algorithms import ALGORITHMS
from bayes_ucbvi.reproduce import suite

LONGEST = 5000
GRIDS = {  # each rival's first settings, in order
    "psrl": product([0.003, 0.01, 0.03, 0.1, 0.3, 1, 3], [0.01, 0.03, 0.1, 0.3, 1, 3]),
    "optimistic-psrl": product([1, 2, 4], [0.004, 0.015, 0.06, 0.125, 0.25, 0.5, 1], [1, None]),
    "eqo": product([0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1], [0, 0.003, 0.01, 0.03, 0.1, 0.3]),
    "k-learning": [  # its bonus goes by the scale over the temperature
        (round(bonus * temperature, 9), temperature)
        for bonus in [0.001, 0.003, 0.01, 0.03, 0.1, 0.3]
        for temperature in [0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1]
    ],
    "optimistic-q-learning": product(
        [0, 1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 0.01], [1, 3, 10, 30, 100, None]
    ),
    "q-learning": product([0, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3], [0.1, 0.5, None], [0, 1]),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rival", action="append", choices=GRIDS, help="default: all of them")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--out", default="runs/rival-tuning")
    options = parser.parse_args()
    for rival in options.rival or GRIDS:
        candidates = starmap(ALGORITHMS[rival], GRIDS[rival])
        study = bu.compare(
            {name: task.make() for name, task in suite.TUNING.items()},
            {repr(algorithm): algorithm for algorithm in [*candidates, bu.PSRL(), bu.BayesUCBVI()]},
            episodes={name: min(task.length, LONGEST) for name, task in suite.TUNING.items()},
            seeds=range(1000, 1000 + options.seeds),  # the suite is judged on other seeds
            out=options.out,
            workers=options.workers,
        )
        scores = {
            algorithm: geometric_mean(
                study.regret(task, algorithm).sum() / study.regret(task, repr(bu.PSRL())).sum()
                for task in study.models
            )
            for algorithm in study.algorithms
        }
        for algorithm in sorted(scores, key=scores.__getitem__):
            print(f"{scores[algorithm]:6.3f}  {algorithm}")
        print(flush=True)
