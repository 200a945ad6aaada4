"""Whether the default locks in on 8 arms that pay 1 with chances from 0.02 to 0.12.

The state is whether the last pull won. Each entry is a regret over 20,000 steps, as a multiple of
PSRL's mean.

Usage: python bench/rare_rewards.py [SEEDS]
"""

import sys

import numpy as np

import bayes_ucbvi as bu

STEPS = 20_000
CHANCES = {
    "even": np.linspace(0.02, 0.12, 8),
    "geometric": np.geomspace(0.02, 0.12, 8),
    "one far ahead": np.array([0.02, 0.03, 0.04, 0.05, 0.05, 0.06, 0.07, 0.12]),
}


def regrets(mdp, algorithm, seeds):
    length = {"steps": STEPS} if mdp.average else {"episodes": STEPS // mdp.horizon}
    runs = (bu.run(mdp, algorithm, seed=seed, threads=1, **length) for seed in range(seeds))
    return np.array([run.regret.sum() for run in runs])


def main(seeds=100):
    print("| chances | objective | PSRL's regret | mean | worst seed | seeds above 3 |")
    state, action, won = np.indices((2, 8, 2))
    for name, chances in CHANCES.items():
        probability = np.where(won, chances[action], 1 - chances[action])
        arms = bu.MDP.from_outcomes(state, action, won, probability, won, horizon=1)
        for mdp in arms, arms.with_options(horizon=20), arms.with_options(average=True):
            psrl = regrets(mdp, bu.PSRL(), int(seeds)).mean()
            ratios = regrets(mdp, bu.BayesUCBVI(), int(seeds)) / psrl
            figures = f"{psrl:.0f} | {ratios.mean():.2f} | {ratios.max():.1f} | {sum(ratios > 3)}"
            print(f"| {name} | {mdp.objective} | {figures} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
