"""The DeepSea and Atari-57 experiments: their tasks, and their scores."""

import csv
import math
import re
import statistics
from collections.abc import Sequence
from functools import cache
from importlib import resources
from typing import Any

from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.deep import DeepSea
from bayes_ucbvi.deep.algorithms import MAX_STEPS
from bayes_ucbvi.deep.environments import ACTION_REPEAT
from bayes_ucbvi.reproduce.deep_jobs import DeepRuns as DeepRuns
from bayes_ucbvi.reproduce.deep_jobs import DeepTask
from bayes_ucbvi.reproduce.harness import Row
from bayes_ucbvi.terminal.records import Records

# Without sticky actions, a purely greedy player can wait for ever to serve.
_ATARI_EVALUATION_EPSILON = 0.01


def deep_sea(runs: DeepRuns, sizes: Sequence[int], episodes: int) -> dict[str, Records]:
    """Train until each sea is solved, and return the tables. The seed also draws the sea."""
    checks.integer("episodes", episodes, 1, limits.EPISODES)
    tasks = {}
    for n in sizes:
        name = f"deep-sea:size={n},seed={{seed}}"
        tasks[n] = DeepTask(name, f"size-{n}", episodes * n, episodes, DeepSea.solved_at)
    rows = Records(
        {
            "size": size,
            "algorithm": label,
            "seed": seed,
            "solved_at": DeepSea.solved_at(outcome.returns),
            "episodes": len(outcome.returns),
            "cpu_seconds": outcome.seconds,
        }
        for (size, label, seed), outcome in runs.on(tasks).items()
    )
    return {"runs": rows, "summary": deep_sea_summary(rows)}


def deep_sea_summary(rows: Sequence[Row]) -> Records:
    """Return the median episodes to solve, which is None if half of the seeds failed."""
    summary = Records()
    for (size, label), group in _groups(rows, "size", "algorithm").items():
        solved = [row["solved_at"] for row in group]
        median = statistics.median(math.inf if at is None else at for at in solved)
        row = {"size": size, "algorithm": label, "solved": len(solved) - solved.count(None)}
        row |= {"seeds": len(solved), "median_episodes": median if median < math.inf else None}
        summary.append(row)
    return summary


@cache
def atari57() -> dict[str, tuple[float, float]]:
    """Return each game's random and human score, as DeepMind's DQN Zoo lists them."""
    lines = resources.files(__package__).joinpath("atari57.csv").read_text("utf-8").splitlines()
    return {game: (float(random), float(human)) for game, random, human in csv.reader(lines[1:])}


def atari_game(name: str) -> str:
    """Return the game that `space_invaders`, `SpaceInvaders` or `ALE/SpaceInvaders-v5` names."""
    games = {game.lower(): game for game in atari57()}
    plain = re.sub(r"^ale/|-v5$|[-_ ]", "", name.strip().lower())
    if plain not in games:
        raise InputError(f"{name!r} is not one of the 57 games: {', '.join(atari57())}")
    return games[plain]


def human_normalised(game: str, score: float) -> float:
    """Return a score on the scale where random play is 0 and the human's is 1."""
    random, human = atari57()[atari_game(game)]
    return (score - random) / (human - random)


def atari(runs: DeepRuns, games: Sequence[str], frames: int, episodes: int) -> dict[str, Records]:
    """Train for `frames` on each game, score so many `episodes`, and return the tables."""
    steps = checks.integer("frames", frames, ACTION_REPEAT, MAX_STEPS) // ACTION_REPEAT
    scoring: dict[str, Any] = {
        "evaluation_episodes": checks.integer("evaluation_episodes", episodes, 1, 10**6),
        "evaluation_epsilon": _ATARI_EVALUATION_EPSILON,
    }
    tasks = {g: DeepTask(f"ALE/{g}-v5", g, steps, **scoring) for g in map(atari_game, games)}
    rows = Records(
        {
            "game": game,
            "algorithm": label,
            "seed": seed,
            "frames": outcome.steps * ACTION_REPEAT,
            "score": outcome.score,
            "human_normalised": human_normalised(game, outcome.score),
            "cpu_seconds": outcome.seconds,
        }
        for (game, label, seed), outcome in runs.on(tasks).items()
    )
    return {"runs": rows, "summary": atari_summary(rows)}


def atari_summary(rows: Sequence[Row]) -> Records:
    """Return the median over games of the mean over seeds."""
    summary = Records()
    for (label,), group in _groups(rows, "algorithm").items():
        games = _groups(group, "game").values()
        means = [statistics.fmean(row["human_normalised"] for row in seeds) for seeds in games]
        median = statistics.median(means)
        summary.append({"algorithm": label, "games": len(means), "median_human_normalised": median})
    return summary


def _groups(rows: Sequence[Row], *columns: str) -> dict[tuple[Any, ...], list[Row]]:
    groups: dict[tuple[Any, ...], list[Row]] = {}
    for row in rows:
        groups.setdefault(tuple(row[column] for column in columns), []).append(row)
    return groups
