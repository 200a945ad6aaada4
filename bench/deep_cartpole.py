"""The first greedy evaluation of 475 or more on CartPole-v1, with the default settings.

python bench/deep_cartpole.py --seeds 3
"""

import argparse

from bayes_ucbvi import deep

GOAL = 475
STEPS = 100_000


def reached(result: deep.Result) -> bool:
    return bool((result.evaluation_returns >= GOAL).any())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--algorithm", choices=deep.ALGORITHMS, action="append")
    parser.add_argument("--seeds", type=int, default=1)
    args = parser.parse_args()
    for seed in range(args.seeds):
        for name in args.algorithm or deep.ALGORITHMS:
            result = deep.train("CartPole-v1", deep.named(name), STEPS, seed=seed, until=reached)
            outcome = f"reached at step {result.steps:,}" if reached(result) else "not reached"
            print(f"{name}, seed {seed}: {outcome}", result.evaluation_returns.round(), flush=True)


if __name__ == "__main__":
    main()
