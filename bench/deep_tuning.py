"""The same search for both ensembles on DeepSea: the default, then one change at a time.

python bench/deep_tuning.py bootstrapped-dqn runs/tuning
"""

import argparse

from bayes_ucbvi.cli import main as command

COMMON = ["learning_rate=0.0003", "learning_rate=0.003", "target_every=1", "target_every=16"]
# A weaker and a stronger prior, fewer or more heads, the other's network, and a smaller one.
OWN = {
    "bayes-ucbdqn": [
        "optimism=1.2",
        "optimism=6",
        "heads=20",
        "shared_layers=none,head_layers=50x50",
        "shared_layers=20",
    ],
    "bootstrapped-dqn": [
        "prior_scale=1",
        "prior_scale=10",
        "heads=10",
        "shared_layers=64x64,head_layers=none",
        "head_layers=20",
    ],
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("algorithm", choices=OWN)
    parser.add_argument("out")
    args = parser.parse_args()
    words = ["reproduce", "deep-sea", "--sizes=20", "--seeds=2", "--episodes=300", "--workers=1"]
    changed = [f"{args.algorithm}:{change}" for change in COMMON + OWN[args.algorithm]]
    words += [f"--algorithm={text}" for text in (args.algorithm, *changed)]
    return command([*words, f"--out={args.out}"])


if __name__ == "__main__":
    raise SystemExit(main())
