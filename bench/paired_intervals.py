"""How often a 95% interval of `Study.differences` holds the true difference, by number of seeds.

Usage: python bench/paired_intervals.py

Many seeds stand for the truth, and small studies are drawn from them with replacement.
"""

from itertools import combinations

import numpy as np

import bayes_ucbvi as bu
from bayes_ucbvi.base.averages import mean_interval

MODELS = "river-swim", "chain", "deep-sea:size=6", "garnet:states=8,actions=3"
ALGORITHMS = {
    "paper": bu.BayesUCBVI.paper(),
    "PSRL": bu.PSRL(),
    "RLSVI": bu.RLSVI(),
    "UCBVI": bu.UCBVI(),
}
EPISODES, SEEDS, STUDIES = 200, 1000, 10_000
SIZES = 3, 4, 8, 16, 32, 64
rng = np.random.default_rng(0)


def held(differences, size):
    """The shares of intervals that hold the true mean, and that lie wholly on its other side."""
    _, low, high = mean_interval(rng.choice(differences, (size, STUDIES)))
    truth = differences.mean()
    return ((low <= truth) & (truth <= high)).mean(), (high < 0 if truth > 0 else low > 0).mean()


def row(name, shares, digits=0):
    print("|", name, "|", " | ".join(f"{share:.{digits}%}" for share in shares), "|")


def main():
    models = {name: name for name in MODELS}
    study = bu.compare(models, ALGORITHMS, EPISODES, SEEDS, workers=1, progress=False)
    pairs = {
        f"{a} less {b} on {model}": (study.regret(model, a) - study.regret(model, b)).sum(axis=1)
        for model in MODELS
        for a, b in combinations(ALGORITHMS, 2)
    }
    found = np.array(
        [[held(differences, size) for size in SIZES] for differences in pairs.values()]
    )
    print("| seeds |", " | ".join(map(str, SIZES)), "|")
    row(f"holds: the median of {len(pairs)} pairs", np.median(found[..., 0], axis=0))
    row("holds: the worst pair", found[..., 0].min(axis=0))
    row("names the wrong winner: the worst pair", found[..., 1].max(axis=0), 1)
    # A rival that is better on most seeds, and worse on average for the few that stick.
    stuck = rng.normal(-0.5, 1, 10**6) + 20 * (rng.random(10**6) < 0.05)
    shares = np.array([held(stuck, size) for size in SIZES])
    row("holds: one seed in 20 sticks", shares[:, 0])
    row("names the wrong winner: the same", shares[:, 1], 1)
    print("the worst pair:", list(pairs)[found[:, 2, 0].argmin()])


if __name__ == "__main__":
    main()
