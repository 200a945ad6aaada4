"""Greedy returns on MinAtar, for each game, algorithm and seed. The same command resumes.

python bench/deep_minatar.py runs/minatar
"""

import argparse
import re
import time
from itertools import product
from pathlib import Path

import numpy as np

from bayes_ucbvi import deep
from bayes_ucbvi.cli.algorithm_text import parse_deep_algorithm

EPISODES = 200


def greedy_return(game: str, algorithm: str, seed: int, frames: int, out: Path) -> float:
    started, name = time.process_time(), f"MinAtar/{game}-v1"
    result = deep.train(
        name,
        parse_deep_algorithm(algorithm, "minatar"),
        steps=frames,
        seed=seed,
        out=out / game / re.sub(r"[^\w=.-]", "_", f"{algorithm}-seed-{seed}"),
        evaluation_episodes=0,
        threads=1,
        progress=lambda _: None,
    )
    minutes = (time.process_time() - started) / 60
    greedy = result.agent.evaluate(deep.make_env(name), EPISODES, seed + 1)
    last = result.returns[result.episode_ends > 0.9 * frames]
    print(
        f"{game}, {algorithm}, seed {seed}: greedy {greedy.mean():.1f} "
        f"+- {greedy.std(ddof=1) / EPISODES**0.5:.1f}; training, last tenth {last.mean():.1f}; "
        f"{minutes:.1f} CPU minutes",
        flush=True,
    )
    return float(greedy.mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--game", action="append", help="such as Breakout")
    parser.add_argument("--algorithm", action="append", help="a name, or name:setting=value,...")
    parser.add_argument("--frames", type=int, default=500_000)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    args = parser.parse_args()
    games = args.game or ["Breakout", "SpaceInvaders"]
    for game, algorithm in product(games, args.algorithm or ["bayes-ucbdqn", "double-dqn"]):
        returns = [greedy_return(game, algorithm, s, args.frames, args.out) for s in args.seeds]
        print(f"{game}, {algorithm}: mean {np.mean(returns):.1f}", flush=True)


if __name__ == "__main__":
    main()
