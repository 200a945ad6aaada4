"""Tune factored PSRL's prior on the structured tasks of the advisor suite's tuning half.

python bench/factored_tuning.py [COUNT,MEAN,SPREAD ...]
"""

import sys

import numpy as np

from bayes_ucbvi.reproduce.advisor_suite import TUNING
from bayes_ucbvi.reproduce.advisor_suite.factored_psrl import FactoredPrior, FactoredPSRL

EPISODES = 100
# A search by steps from the first. The last line is around the best, and differs little.
TRIED = """
    1,0.5,0.3 1,0.5,0.02 1,0.25,0.1 0.1,0.5,0.1 0.1,0.5,0.02 0.1,0.75,0.1 0.01,0.5,0.1 0.1,0,0.1
    0.1,0.25,0.1 0.1,0.25,0.3 0.1,0.1,0.3 0.001,0.25,0.1
    0.01,0.25,0.1 0.01,0,0.1 0.01,0.1,0.1 0.01,0.1,0.3 0.01,0.1,0.03
"""

tasks = {name: task for name, make in TUNING.items() if (task := make()).kind == "structured"}
print(f"Mean shortfall of the policies played in {EPISODES} episodes:", *tasks, sep=" | ")
for settings in sys.argv[1:] or TRIED.split():
    prior = FactoredPrior(*map(float, settings.split(",")))
    shortfalls = [
        np.mean([regret for regret, _ in FactoredPSRL(task, prior).learn(EPISODES, seed=0)])
        / (task.best_value - task.random_value)
        for task in tasks.values()
    ]
    overall = np.exp(np.log(shortfalls).mean())
    print(prior, np.round(shortfalls, 3), f"geometric mean {overall:.3f}", flush=True)
