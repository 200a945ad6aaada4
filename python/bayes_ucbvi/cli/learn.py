"""`bayes-ucbvi learn`."""

import pkgutil
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import typer
from numpy.typing import NDArray

from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.base.errors import InputError, users_code
from bayes_ucbvi.cli import common
from bayes_ucbvi.files.outputs import check_folder
from bayes_ucbvi.files.tables import write_csv

if TYPE_CHECKING:
    from bayes_ucbvi.advisor import Policy

_FILES = "advisor.npz", "policy.npz", "policy.png", "returns.csv", "returns.png"
_LAST_EPISODES = 5
_KEYWORD = r"\b(horizon|grid|seed|max_return|reward_range)="


def learn(
    env: Annotated[
        str,
        typer.Argument(
            metavar="ENV",
            help="A Gymnasium id (MountainCar-v0, Taxi-v4), or MODULE:FACTORY, a function that "
            "makes an environment.",
        ),
    ],
    episodes: Annotated[
        int, typer.Option(help="How many episodes in all, with any that --out holds.")
    ] = 20,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Save here after each episode, and resume."),
    ] = None,
    seed: common.Seed = 0,
    horizon: common.Horizon = None,
    max_return: common.MaxReturn = None,
    reward_range: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="LOW HIGH", help="The lowest and greatest reward of a step."),
    ] = None,
    grid: Annotated[
        int | None, typer.Option(help="How many values to try of each action in a Box.")
    ] = None,
    test: Annotated[
        int, typer.Option(help="Fresh episodes of the recommendation, to measure its return.")
    ] = 0,
    workers: Annotated[
        int | None, typer.Option(help="Episodes at a time, each in a process of its own.")
    ] = None,
    threads: common.Threads = None,
    json: common.Json = False,
) -> None:
    """Learn a policy from a few episodes of a simulator, with discrete or measured states."""
    checks.integer("--episodes", episodes, 1, limits.EPISODES)
    checks.integer("--test", test, 0, limits.EPISODES)
    if out is not None:
        check_folder(out, *_FILES)
    from bayes_ucbvi.advisor import Advisor

    make = _factory(env, horizon)
    bounds: dict[str, Any] = {"max_return": max_return, "reward_range": reward_range}
    with _naming_flags():
        advisor = Advisor.for_env(make, horizon, grid=grid, seed=seed, threads=threads, **bounds)
        returns = advisor.learn(make, episodes, out=out, workers=workers)
    policy, found = advisor.recommend(), advisor.explain()
    if out is not None:
        _write(out, policy, returns)
    tested = advisor.test(make, test, policy)
    facts = {
        "environment": env,
        "episodes": advisor.episodes,
        "recent_return": returns[-_LAST_EPISODES:].mean(),
        "test_return": tested.mean() if test else None,
    }
    if json:
        more = {"returns": returns, "test_returns": tested, "explanation": str(found)}
        common.print_json(facts | more)
    else:
        common.print_facts({k.replace("_", " "): v for k, v in facts.items() if v is not None})
        print(found)


@contextmanager
def _naming_flags() -> Iterator[None]:
    """The advisor's refusals speak of its keywords."""
    try:
        yield
    except InputError as error:
        text = re.sub(_KEYWORD, lambda name: f"--{name[1].replace('_', '-')} ", str(error))
        text = text.replace("go on with it by Advisor.load", "go on with the flags that made it")
        error.args = (" ".join(text.split()),)
        raise


def _factory(text: str, horizon: int | None) -> Callable[[], Any]:
    """Gymnasium's own `module:Name-v0` is an id too."""
    from bayes_ucbvi.models.gym_table import make

    module, colon, name = text.partition(":")
    if colon and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    if not colon or not all(part.isidentifier() for part in name.split(".")):
        limit = horizon and checks.integer("--horizon", horizon, 1, limits.HORIZON)
        return partial(make, text, max_episode_steps=limit or None)
    with users_code(f"importing {text}"):
        factory = pkgutil.resolve_name(f"{module.removesuffix('.py')}:{name}")
    if not callable(factory):
        raise InputError(f"{text} must be a function that makes an environment, not {factory!r}")
    return factory  # type: ignore[no-any-return]


def _write(folder: Path, policy: "Policy", returns: NDArray[np.float64]) -> None:
    from bayes_ucbvi.plots.lines import curves

    numbers = np.arange(1, len(returns) + 1)
    policy.save(folder / "policy.npz")
    write_csv(folder / "returns.csv", ["episode", "return"], zip(numbers, returns, strict=True))
    series = {"while exploring": (numbers, returns)}
    curves(series, xlabel="episode", ylabel="return", path=folder / "returns.png")
    with suppress(InputError):  # too many squares for a map
        policy.plot(path=folder / "policy.png")
    common.note_written(folder, *(name for name in _FILES if (folder / name).exists()))
