"""`bayes-ucbvi learn`."""

import ast
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import typer

from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.base.errors import InputError, concerning
from bayes_ucbvi.cli import common
from bayes_ucbvi.cli.limits import LimitFlags, parse_limit
from bayes_ucbvi.core.arrays import Floats
from bayes_ucbvi.core.variables import Real
from bayes_ucbvi.files.outputs import check_folder
from bayes_ucbvi.files.tables import write_csv
from bayes_ucbvi.workers.user_code import import_function, is_import_path

if TYPE_CHECKING:
    from bayes_ucbvi.core.policy import Policy

_FILES = "advisor.npz", "policy.npz", "policy.png", "returns.csv", "returns.png"
_EXPORTS = "parameters.json", "rule.py", "rule.sql", "report.html"
_CHANGE = "verdict", "gain", "estimate", "reasons", "limits"
_ENV_HELP = "A Gymnasium id (Taxi-v4), or MODULE:FACTORY, a function that makes an environment."
_TUNE_HELP = (
    "A parameter of the rule to tune: level=10:45 for any number between, cap=3..10 for whole "
    "ones, or mode=fast,slow. Repeat it for each."
)
_LAST_EPISODES = 5
_KEYWORD = r"\b(horizon|grid|seed|max_return|reward_range|baseline|tune|leaves|on_failure)="


def learn(
    env: Annotated[str, typer.Argument(metavar="ENV", help=_ENV_HELP)],
    episodes: Annotated[
        int, typer.Option(help="How many episodes in all, with any that --out holds.")
    ] = 20,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Save here after each episode, and resume."),
    ] = None,
    baseline: Annotated[
        str | None,
        typer.Option(metavar="MODULE:RULE", help="Today's rule: a function from state to action."),
    ] = None,
    tune: Annotated[list[str] | None, typer.Option(metavar="NAME=VALUES", help=_TUNE_HELP)] = None,
    limit: LimitFlags = None,
    leaves: Annotated[
        int | None, typer.Option(help="Advise a decision tree of at most so many leaves.")
    ] = None,
    until: Annotated[
        str | None,
        typer.Option(metavar="verdict", help="Stop once a gain over the baseline is certified."),
    ] = None,
    on_failure: Annotated[
        str,
        typer.Option(
            metavar="raise|skip|REWARD", help="What an episode in which the simulator fails does."
        ),
    ] = "raise",
    seed: common.Seed = 0,
    horizon: common.Horizon = None,
    max_return: common.MaxReturn = None,
    reward_range: common.RewardRange = None,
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
    """Learn a policy from a few episodes of a simulator, with discrete or continuous states."""
    checks.integer("--episodes", episodes, 1, limits.EPISODES)
    checks.integer("--test", test, 0, limits.EPISODES)
    if out is not None:
        check_folder(out, *_FILES, *_EXPORTS)
    from bayes_ucbvi.advisor import Advisor

    if baseline or ":" in env:
        common.import_from(Path.cwd())
    make = _factory(env, horizon)
    options: dict[str, Any] = {
        "baseline": baseline and import_function(baseline),
        "tune": dict(map(_parameter, tune)) if tune else None,
        "limits": dict(map(parse_limit, limit or ())),
        "leaves": leaves,
        "max_return": max_return,
        "reward_range": reward_range,
    }
    with _naming_flags():
        advisor = Advisor.for_env(make, horizon, grid=grid, seed=seed, threads=threads, **options)
        returns = advisor.learn(
            make, episodes, until=until, on_failure=_value(on_failure), out=out, workers=workers
        )
    policy, found = advisor.recommend(), advisor.explain()
    change = advisor.improve() if baseline else None
    if out is not None:
        advisor.report(out / "report.html")
        _write(out, policy, returns, exports=bool(tune or leaves))
    tested = advisor.test(make, test, policy)
    facts = {
        "environment": env,
        "episodes": advisor.episodes,
        "failed_episodes": advisor.failures,
        "recent_return": returns[-_LAST_EPISODES:].mean(),
        "test_return": tested.mean() if test else None,
    }
    advice = str(policy) if tune or leaves else None
    if json:
        more = {"returns": returns, "test_returns": tested, "explanation": str(found)}
        verdict = {name: getattr(change, name) for name in _CHANGE} if change else {}
        rule = {"parameters": policy.parameters, "rule": advice}
        common.print_json(facts | more | verdict | rule)
    else:
        facts["failed_episodes"] = advisor.failures or None
        common.print_facts({k.replace("_", " "): v for k, v in facts.items() if v is not None})
        print(*filter(None, (found, advice, change)), sep="\n\n")


def _parameter(text: str) -> tuple[str, Any]:
    name, _, values = text.partition("=")
    with concerning(f"--tune {text}"):
        if whole := re.fullmatch(r"(-?\d+)\.\.(-?\d+)", values):
            return name, range(int(whole[1]), int(whole[2]) + 1)
        if values.count(":") == 1:
            return name, Real(*map(_value, values.split(":")))
        if "," not in values:
            raise InputError("give NAME=LOW:HIGH, NAME=FIRST..LAST or NAME=ONE,OTHER")
        return name, list(map(_value, values.split(",")))


def _value(text: str) -> Any:
    """Return a number or a truth value as such, and anything else as text."""
    with suppress(ValueError, SyntaxError):
        if isinstance(value := ast.literal_eval(text.strip()), int | float):
            return value
    return text.strip()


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

    if is_import_path(text):
        return import_function(text)
    limit = horizon and checks.integer("--horizon", horizon, 1, limits.HORIZON)
    return partial(make, text, max_episode_steps=limit or None)


def _write(folder: Path, policy: "Policy", returns: Floats, exports: bool) -> None:
    from bayes_ucbvi.plots.lines import curves

    numbers = np.arange(1, len(returns) + 1)
    policy.save(folder / "policy.npz")
    write_csv(folder / "returns.csv", ["episode", "return"], zip(numbers, returns, strict=True))
    series = {"while exploring": (numbers, returns)}
    curves(series, xlabel="episode", ylabel="return", path=folder / "returns.png")
    with suppress(InputError):  # too many squares for a map
        policy.plot(path=folder / "policy.png")
    for name in _EXPORTS[:3] if exports else ():
        with suppress(InputError):  # each kind of policy has its own
            policy.export(folder / name)
    common.note_written(folder, *(name for name in _FILES + _EXPORTS if (folder / name).exists()))
