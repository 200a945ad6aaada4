"""The default's regret on the practice tasks, beside that of `hope="told"`."""

import argparse
import warnings
from statistics import fmean, geometric_mean

from practice_tasks import ORDINARY, PAID_ONCE, TRAPS, Practice

import bayes_ucbvi as bu


def mean_regret(algorithm: bu.Algorithm, task: Practice, seeds: range) -> float:
    mdp = task.make()

    def agent(seed: int) -> bu.Agent:
        if task.told is None:
            return bu.Agent.for_model(algorithm, mdp, seed, threads=1)
        return bu.Agent(algorithm, mdp.states, mdp.actions, mdp.horizon, task.told, seed, threads=1)

    return fmean(bu.run(mdp, agent(seed), task.episodes).regret.sum() for seed in seeds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=4, help="times each task's own seeds")
    parser.add_argument("--first-seed", type=int, default=0, help="the choice used 1000 and up")
    options = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    for title, tasks in {"ordinary": ORDINARY, "traps": TRAPS, "paid once": PAID_ONCE}.items():
        ratios = []
        for name, task in tasks.items():
            seeds = range(options.first_seed, options.first_seed + options.repeats * task.seeds)
            seen, told = (mean_regret(bu.BayesUCBVI(hope=h), task, seeds) for h in ("seen", "told"))
            ratios.append(seen / told)
            print(f"{name:20} {seen:8.1f} {told:8.1f} {seen / told:6.2f}")
        print(f"{title.upper():38} {geometric_mean(ratios):6.2f}\n")
