"""What the commands share: their common options, and how they print."""

import math
import re
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.cli.streams import print_json as print_json
from bayes_ucbvi.terminal import counted as counted
from bayes_ucbvi.terminal import note as note
from bayes_ucbvi.terminal import print_facts as print_facts
from bayes_ucbvi.terminal import print_table as print_table
from bayes_ucbvi.terminal import progress_bar as progress_bar
from bayes_ucbvi.terminal import show as show

ALGORITHM_HELP = (
    "bayes-ucbvi, paper, theory, incr-bayes-ucbvi, incr-paper, ucbvi, psrl, optimistic-psrl, "
    "rlsvi, ucrl2, eqo, k-learning, optimistic-q-learning or q-learning, "
    "with any settings as in ucbvi:bonus=bernstein."
)


def _steps(text: str) -> float:
    if text.strip().lower() in ("inf", "infinity"):
        return math.inf
    try:
        return int(text)
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not a whole number, or inf") from None


Model = Annotated[
    str,
    typer.Argument(
        metavar="MODEL",
        help="A built-in name (deep-sea:size=20), a Gymnasium id, a file, or MODULE:NAME.",
    ),
]
Episodes = Annotated[int, typer.Option("--episodes", help="How many episodes to run.")]
RunSteps = Annotated[
    int | None, typer.Option("--steps", help="With no horizon, the steps of a run. Default: 10000.")
]
Forget = Annotated[
    float | None, typer.Option("--forget", metavar="STEPS", help="The half-life of what is seen.")
]
Seed = Annotated[int, typer.Option("--seed", help="The same seed gives the same result.")]
Seeds = Annotated[int, typer.Option("--seeds", help="How many seeds, counted from 0.")]
Horizon = Annotated[int | None, typer.Option("--horizon", help="The steps in an episode.")]
AnyHorizon = Annotated[
    float | None,
    typer.Option(
        "--horizon", parser=_steps, metavar="STEPS", help="The steps in an episode, or inf."
    ),
]
Discount = Annotated[
    float | None,
    typer.Option("--discount", help="What a reward one step later is worth, from 0 to 1."),
]
Average = Annotated[
    bool, typer.Option("--average", help="Maximise the long-run average reward, with no horizon.")
]
InitialState = Annotated[
    str | None, typer.Option("--initial-state", help="Where episodes start: a number or a name.")
]
MaxReturn = Annotated[
    float | None,
    typer.Option("--max-return", help="A bound on the return from any step on. Saves episodes."),
]
KnownRewards = Annotated[
    bool, typer.Option("--known-rewards", help="Tell the learner each action's mean reward.")
]
Threads = Annotated[
    int | None, typer.Option("--threads", help="The most threads to use. Default: all cores.")
]
Workers = Annotated[
    int | None, typer.Option("--workers", help="The local worker processes. Default: all cores.")
]
Scheduler = Annotated[
    str | None,
    typer.Option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler's workers."),
]
Out = Annotated[
    Path | None, typer.Option("--out", metavar="FOLDER", help="Write the results here.")
]
Columns = Annotated[
    list[str] | None,
    typer.Option("--column", metavar="NAME=TITLE", help="A column's title, as in step=week."),
]
Sheet = Annotated[
    str | None, typer.Option("--sheet", metavar="NAME", help="The sheet of a workbook to read.")
]
RewardRange = Annotated[
    tuple[float, float] | None,
    typer.Option(metavar="LOW HIGH", help="The lowest and greatest reward of a step."),
]
Json = Annotated[bool, typer.Option("--json", help="Print the results as JSON.")]


def note_written(folder: Path, *names: str) -> None:
    note(f"wrote {', '.join(names)} in {folder}")


def import_from(folder: Path) -> None:
    """Let the user's modules in this folder be imported."""
    if (place := str(folder.resolve())) not in sys.path:
        sys.path.append(place)


def titles(columns: list[str] | None) -> dict[str, str] | None:
    """Read `--column`, which may be repeated, or list its pairs with commas between."""
    pairs = [pair for text in columns or [] for pair in re.split(r",(?=[^,=]+=)", text)]
    if bad := [pair for pair in pairs if "=" not in pair]:
        raise InputError(f"--column takes NAME=TITLE, as in step=week, not {bad[0]!r}")
    return {name.strip(): title for name, _, title in (p.partition("=") for p in pairs)} or None


def given(**flags: Any) -> dict[str, Any]:
    """Return the flags that the user set."""
    return {name: value for name, value in flags.items() if value is not None}
