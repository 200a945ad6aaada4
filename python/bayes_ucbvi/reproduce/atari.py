"""The Atari protocols, of 200 million frames and of 100,000 steps, and their scores."""

import csv
import re
from collections.abc import Callable, Sequence
from functools import cache, partial
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import trim_mean

from bayes_ucbvi.base import checks
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core.arrays import Floats
from bayes_ucbvi.deep.algorithms import MAX_STEPS
from bayes_ucbvi.deep.environments import ACTION_REPEAT
from bayes_ucbvi.files.archive import Record
from bayes_ucbvi.plots.figures import axes_or_new, finish, legend
from bayes_ucbvi.reproduce.deep_benchmarks import DeepRuns, DeepTask, groups
from bayes_ucbvi.reproduce.harness import Row
from bayes_ucbvi.terminal.records import Records

_RESAMPLES, _POINTS = 2000, 10  # of the bootstrap, and of a learning curve
_ENDS = 0.025, 0.975

# Each takes scores as `(..., games, seeds)`. They are those of Agarwal et al. (2021).
_AGGREGATES: dict[str, Callable[[Floats], Any]] = {
    "median": lambda scores: np.median(scores.mean(-1), -1),
    "iqm": lambda scores: trim_mean(scores.reshape(*scores.shape[:-2], -1), 0.25, -1),
    "mean": lambda scores: scores.mean((-2, -1)),
}


class AtariProtocol(NamedTuple):
    """What `reproduce atari` runs where no flag says otherwise."""

    preset: str
    frames: int
    seeds: int
    out: Path
    games: Sequence[str]


@cache
def atari57() -> dict[str, tuple[float, float]]:
    """Return each game's random and human score, as DeepMind's DQN Zoo lists them."""
    lines = resources.files(__package__).joinpath("atari57.csv").read_text("utf-8").splitlines()
    return {game: (float(random), float(human)) for game, random, human in csv.reader(lines[1:])}


# Those of Kaiser et al. (2020).
_GAMES_100K = """Alien Amidar Assault Asterix BankHeist BattleZone Boxing Breakout ChopperCommand
CrazyClimber DemonAttack Freeway Frostbite Gopher Hero Jamesbond Kangaroo Krull KungFuMaster
MsPacman Pong PrivateEye Qbert RoadRunner Seaquest UpNDown"""
PROTOCOLS = {
    "200m": AtariProtocol("paper", 200_000_000, 1, Path("runs/atari"), list(atari57())),
    "100k": AtariProtocol("atari100k", 400_000, 5, Path("runs/atari-100k"), _GAMES_100K.split()),
}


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


def atari(
    runs: DeepRuns, games: Sequence[str], frames: int, episodes: int
) -> tuple[dict[str, Records], Figure]:
    """Train for `frames` on each game, score so many `episodes`, and return tables and curves."""
    steps = checks.integer("frames", frames, ACTION_REPEAT, MAX_STEPS) // ACTION_REPEAT
    episodes = checks.integer("evaluation_episodes", episodes, 1, 10**6)

    def score(game: str, record: Record) -> Row:
        (metadata, arrays), mean = record, float(record[1]["evaluations"][-1, 1])
        curve = learning_curve(arrays["returns"], arrays["ends"], steps, atari57()[game][0])
        return {
            "frames": metadata["steps"] * ACTION_REPEAT,
            "score": mean,
            "human_normalised": human_normalised(game, mean),
            "curve": [human_normalised(game, point) for point in curve],
        }

    tasks = {
        g: DeepTask(f"ALE/{g}-v5", g, steps, partial(score, g), evaluation_episodes=episodes)
        for g in map(atari_game, games)
    }
    rows = runs.on("game", tasks)
    figure = _plot(rows, frames)
    for row in rows:
        del row["curve"]
    return {"runs": rows, "summary": atari_summary(rows)}, figure


def learning_curve(returns: Floats, ends: Floats, steps: int, first: float) -> list[float]:
    """Return `first`, and then the mean return of the episodes that end in each tenth of `steps`.

    A tenth in which none ends keeps the value before it.
    """
    curve, parts = [first], (ends - 1) * _POINTS // steps
    for part in range(_POINTS):
        curve.append(returns[parts == part].mean() if part in parts else curve[-1])
    return curve


def atari_summary(rows: Sequence[Row]) -> Records:
    """Return each algorithm's aggregate scores, with 95% intervals if it has several seeds."""
    summary = Records()
    for label, scores in _by_algorithm(rows, "human_normalised").items():
        row: Row = {"algorithm": label, "games": len(scores)}
        for name, aggregate in _AGGREGATES.items():
            ends = _interval(scores, aggregate).tolist() if scores.shape[1] > 1 else (None, None)
            row[f"{name}_human_normalised"] = float(aggregate(scores))
            row[f"{name}_low"], row[f"{name}_high"] = ends
        summary.append(row)
    return summary


def _interval(scores: Floats, aggregate: Callable[[Floats], Floats]) -> Floats:
    """Return the percentile interval of a stratified bootstrap, which redraws each game's seeds."""
    seeds = np.random.default_rng(0).integers(scores.shape[1], size=(_RESAMPLES, *scores.shape))
    return np.quantile(aggregate(np.take_along_axis(scores[None], seeds, -1)), _ENDS)


def _by_algorithm(rows: Sequence[Row], column: str) -> dict[str, Floats]:
    """Return a column as `(games, seeds, ...)`."""
    return {
        label: np.array([[row[column] for row in seeds] for seeds in groups(own, "game").values()])
        for (label,), own in groups(rows, "algorithm").items()
    }


def _plot(rows: Sequence[Row], frames: int) -> Figure:
    """Draw the median over games against frames, as Tiapkin et al. (2022) do."""
    ax, median, lines = axes_or_new(None), _AGGREGATES["median"], {}
    x = np.linspace(0, frames, _POINTS + 1)
    for label, curves in _by_algorithm(rows, "curve").items():
        points = curves.transpose(2, 0, 1)
        (lines[label],) = ax.plot(x, median(points))
        low, high = np.transpose([_interval(point, median) for point in points])
        ax.fill_between(x, low, high, color=lines[label].get_color(), alpha=0.2, linewidth=0)
    ax.set(xlabel="frames", ylabel="median human-normalised score, while training")
    legend(ax, list(lines.values()), list(lines))
    return finish(ax, None, None)
