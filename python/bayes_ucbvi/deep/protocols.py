"""The DeepSea and Atari-57 experiments: their jobs, and their scores."""

import csv
import math
import re
import statistics
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from importlib import resources
from itertools import product
from pathlib import Path
from typing import Any

from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.deep.algorithms import Algorithm
from bayes_ucbvi.deep.deep_sea import DeepSea
from bayes_ucbvi.deep.environments import ATARI_ACTION_REPEAT, make_env
from bayes_ucbvi.deep.hardware import Device
from bayes_ucbvi.deep.jobs import Job, Outcome
from bayes_ucbvi.deep.replay import Replay
from bayes_ucbvi.deep.spaces import Spaces

Row = dict[str, Any]

_MOST_SEEDS = 1000
_MOST_FRAMES = 10**12
# Without sticky actions, a purely greedy player can wait for ever to serve.
_ATARI_EVALUATION_EPSILON = 0.01


def deep_sea_jobs(
    sizes: Sequence[int],
    algorithms: Mapping[str, Algorithm],
    seeds: int,
    episodes: int,
    out: Path,
    device: Device = None,
) -> dict[tuple[int, str, int], Job]:
    """A job for each size, algorithm and seed. The seed also draws the sea."""
    checks.integer("episodes", episodes, 1, limits.EPISODES)
    return {
        (size, label, seed): Job(
            f"deep-sea:size={size},seed={seed}",
            algorithms[label],
            seed,
            _checkpoint(out, f"size-{size}", label, seed),
            _replay_bytes(Spaces.of(DeepSea(size)), algorithms[label], episodes * size),
            episodes=episodes,
            goal=DeepSea.solved_at,
            device=device,
        )
        for size, label, seed in product(sizes, algorithms, _seeds(seeds))
    }


def deep_sea_rows(outcomes: Mapping[tuple[int, str, int], Outcome]) -> list[Row]:
    return [
        {
            "size": size,
            "algorithm": label,
            "seed": seed,
            "solved_at": DeepSea.solved_at(outcome.returns),
            "episodes": len(outcome.returns),
            "cpu_seconds": round(outcome.seconds, 1),
        }
        for (size, label, seed), outcome in outcomes.items()
    ]


def deep_sea_summary(rows: Sequence[Row]) -> list[Row]:
    """A seed that failed counts as infinitely slow, so the median is None if half did."""
    summary = []
    for (size, label), group in _groups(rows, lambda row: (row["size"], row["algorithm"])).items():
        solved = [row["solved_at"] for row in group]
        median = statistics.median(math.inf if at is None else at for at in solved)
        summary.append(
            {
                "size": size,
                "algorithm": label,
                "solved": sum(at is not None for at in solved),
                "seeds": len(solved),
                "median_episodes": median if median < math.inf else None,
            }
        )
    return summary


@cache
def atari57() -> dict[str, tuple[float, float]]:
    """Each game's random and human score, as DeepMind's DQN Zoo lists them."""
    lines = resources.files(__package__).joinpath("atari57.csv").read_text("utf-8").splitlines()
    return {
        row["game"]: (float(row["random"]), float(row["human"])) for row in csv.DictReader(lines)
    }


def atari_game(name: str) -> str:
    """The game that `space_invaders`, `SpaceInvaders` or `ALE/SpaceInvaders-v5` names."""
    games = {game.lower(): game for game in atari57()}
    plain = re.sub(r"^ale/|-v5$|[-_ ]", "", name.strip().lower())
    if plain not in games:
        raise InputError(f"{name!r} is not one of the 57 games: {', '.join(atari57())}")
    return games[plain]


def human_normalised(game: str, score: float) -> float:
    """0 for random play and 1 for the human's."""
    random, human = atari57()[atari_game(game)]
    return (score - random) / (human - random)


def atari_jobs(
    games: Sequence[str],
    algorithms: Mapping[str, Algorithm],
    seeds: int,
    frames: int,
    evaluation_episodes: int,
    out: Path,
    device: Device = None,
) -> dict[tuple[str, str, int], Job]:
    """A job for each game, algorithm and seed."""
    games = [atari_game(game) for game in games]
    checks.integer("frames", frames, ATARI_ACTION_REPEAT, _MOST_FRAMES)
    checks.integer("evaluation_episodes", evaluation_episodes, 1, 10**6)
    with make_env(f"ALE/{games[0]}-v5") as env:
        spaces = Spaces.of(env)
    steps = frames // ATARI_ACTION_REPEAT
    return {
        (game, label, seed): Job(
            f"ALE/{game}-v5",
            algorithms[label],
            seed,
            _checkpoint(out, game, label, seed),
            _replay_bytes(spaces, algorithms[label], steps),
            steps=steps,
            evaluation_episodes=evaluation_episodes,
            evaluation_epsilon=_ATARI_EVALUATION_EPSILON,
            device=device,
        )
        for game, label, seed in product(games, algorithms, _seeds(seeds))
    }


def atari_rows(outcomes: Mapping[tuple[str, str, int], Outcome]) -> list[Row]:
    return [
        {
            "game": game,
            "algorithm": label,
            "seed": seed,
            "frames": outcome.steps * ATARI_ACTION_REPEAT,
            "score": outcome.score,
            "human_normalised": human_normalised(game, outcome.score),
            "cpu_seconds": round(outcome.seconds, 1),
        }
        for (game, label, seed), outcome in outcomes.items()
    ]


def atari_summary(rows: Sequence[Row]) -> list[Row]:
    """The median over games of the mean over seeds."""
    summary = []
    for label, group in _groups(rows, lambda row: row["algorithm"]).items():
        games = _groups(group, lambda row: row["game"]).values()
        means = [statistics.fmean(row["human_normalised"] for row in seeds) for seeds in games]
        median = statistics.median(means)
        summary.append({"algorithm": label, "games": len(means), "median_human_normalised": median})
    return summary


def _groups(rows: Sequence[Row], key: Callable[[Row], Any]) -> dict[Any, list[Row]]:
    groups: dict[Any, list[Row]] = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    return groups


def _seeds(seeds: int) -> range:
    return range(checks.integer("seeds", seeds, 1, _MOST_SEEDS))


def _replay_bytes(spaces: Spaces, algorithm: Algorithm, steps: int) -> int:
    """What `steps` fill of a replay, which is refused if the whole of it would not fit."""
    Replay.require_memory(algorithm.replay_size, spaces, algorithm.heads)
    return Replay.bytes_needed(min(steps, algorithm.replay_size), spaces, algorithm.heads)


def _checkpoint(out: Path, task: str, label: str, seed: int) -> Path:
    return out / task / re.sub(r"[^A-Za-z0-9=.-]", "_", f"{label}-seed-{seed}.npz")
