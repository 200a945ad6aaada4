"""Tune PSRL and UCRL2 on the tuning half of the infinite-horizon suite.

Each has 36 settings, and its best four are run again on more seeds. A score is the geometric mean
of the regret.
"""

import argparse
from itertools import product
from statistics import geometric_mean

import bayes_ucbvi as bu
from bayes_ucbvi.reproduce import infinite_horizon_suite

GRIDS: list[list[bu.Algorithm]] = [
    [bu.UCRL2(0.05, *scales) for scales in product([0.001, 0.003, 0.01, 0.03, 0.1, 0.3], repeat=2)],
    [
        bu.PSRL(*priors)
        for priors in product([0.003, 0.01, 0.03, 0.1, 0.3, 1], [0.01, 0.03, 0.1, 0.3, 1, 3])
    ],
]
FIRST_SEEDS, MORE_SEEDS = range(1000, 1002), range(1002, 1012)  # the suite is judged on others

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int)
    where = {"workers": parser.parse_args().workers, "progress": False}
    models = {name: task.make() for name, task in infinite_horizon_suite.TUNING.items()}
    steps = {name: task.length for name, task in infinite_horizon_suite.TUNING.items()}

    def score(algorithm: bu.Algorithm, seeds: range) -> float:
        study = bu.compare(models, {"one": algorithm}, seeds=seeds, steps=steps, **where)
        found = geometric_mean(row["regret"] for row in study.summary())
        print(f"{found:8.1f}  {len(seeds):2} seeds  {algorithm}", flush=True)
        return found

    for grid in GRIDS:
        finalists = sorted(grid, key=lambda algorithm: score(algorithm, FIRST_SEEDS))[:4]
        print("best:", min(finalists, key=lambda algorithm: score(algorithm, MORE_SEEDS)))
    score(bu.BayesUCBVI(), MORE_SEEDS)
