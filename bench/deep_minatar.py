"""A million frames of MinAtar Breakout. The same command resumes.

python bench/deep_minatar.py double-dqn runs/minatar-double
"""

import argparse
import time

from bayes_ucbvi import deep
from bayes_ucbvi.cli.train import parse_deep_algorithm

GAME = "MinAtar/Breakout-v1"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("algorithm", help="a name, or name:setting=value,...")
    parser.add_argument("out")
    parser.add_argument("--frames", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    result = deep.train(
        GAME,
        parse_deep_algorithm(args.algorithm, "minatar"),
        steps=args.frames,
        seed=args.seed,
        out=args.out,
        evaluate_every=100_000,
        evaluation_episodes=20,
        threads=1,
    )
    greedy = result.agent.evaluate(deep.make_env(GAME), episodes=100, seed=args.seed + 1)
    last = result.returns[result.episode_ends > 0.9 * args.frames]
    for name, returns in ("training, last tenth", last), ("greedy, at the end", greedy):
        error = returns.std(ddof=1) / len(returns) ** 0.5
        print(f"{name}: {returns.mean():.1f} +- {error:.1f} over {len(returns)} episodes")
    print(f"CPU minutes: {time.process_time() / 60:.1f}")


if __name__ == "__main__":
    main()
