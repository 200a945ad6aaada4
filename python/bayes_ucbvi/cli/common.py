"""What the commands share: their common options, and how they print."""

import json
import math
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from numbers import Integral, Real
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

Model = Annotated[
    str,
    typer.Argument(
        metavar="MODEL",
        help="A built-in name (five-rooms, deep-sea:size=20), a Gymnasium id, or a .csv or .npz.",
    ),
]
Episodes = Annotated[int, typer.Option("--episodes", help="How many episodes to run.")]
Seed = Annotated[int, typer.Option("--seed", help="The same seed gives the same result.")]
Seeds = Annotated[int, typer.Option("--seeds", help="How many seeds, counted from 0.")]
Horizon = Annotated[int | None, typer.Option("--horizon", help="The steps in an episode.")]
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
Json = Annotated[bool, typer.Option("--json", help="Print the results as JSON.")]

_SECONDS_BETWEEN_LOG_LINES = 10
_UNLIMITED_WIDTH = 100_000


def printable(text: str) -> str:
    """`text` with its control characters spelled out, so that a name cannot drive the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def note(message: str) -> None:
    """Print one line on stderr."""
    print(printable(message), file=sys.stderr)


@contextmanager
def progress_bar(description: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Yield `update(done)`, which moves a bar on stderr, or logs lines if that is no terminal."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    if not console.is_interactive:
        yield _progress_log(description, total)
        return
    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task(printable(description), total=total)
        yield lambda done: bar.update(task, completed=done)


def _progress_log(description: str, total: int | None) -> Callable[[int], None]:
    last = time.monotonic()

    def update(done: int) -> None:
        nonlocal last
        if time.monotonic() - last >= _SECONDS_BETWEEN_LOG_LINES:
            last = time.monotonic()
            note(f"{description}: {done:,}" + (f" of {total:,}" if total else ""))

    return update


def show(value: object) -> str:
    """A table's text for a value: about five digits of a number, and a dash for none."""
    if value is None or (isinstance(value, Real) and math.isnan(value)):
        return "-"
    if isinstance(value, bool) or not isinstance(value, Real):
        return printable(str(value))
    if isinstance(value, Integral):
        return f"{int(value):,}"
    number = float(value) + 0.0  # no negative zero
    return f"{number:,.0f}" if 1e3 <= abs(number) < 1e15 else f"{number:,.5g}"


def print_table(title: str | None, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table on stdout. Text is never markup, and columns of numbers align right."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    rows = list(rows)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for column, name in enumerate(header):
        numeric = any(isinstance(row[column], Real) for row in rows)
        table.add_column(Text(show(name)), justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(show(value)) for value in row))
    console = Console(width=None if sys.stdout.isatty() else _UNLIMITED_WIDTH)
    if title:
        console.print(Text(printable(title), style="bold"))
    console.print(table)


def print_facts(facts: Mapping[str, object]) -> None:
    """Print one aligned `name  value` line a fact on stdout."""
    width = max(map(len, facts))
    for name, value in facts.items():
        print(f"{name:{width}}  {show(value)}")


def print_json(data: Any) -> None:
    """Print strict JSON on stdout: arrays become lists, and NaN and infinity null."""
    print(json.dumps(_plain(data), indent=2))


def _plain(data: Any) -> Any:
    if isinstance(data, np.ndarray | np.generic):
        data = data.tolist()
    if isinstance(data, Mapping):
        return {str(key): _plain(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [_plain(value) for value in data]
    if isinstance(data, float) and not math.isfinite(data):
        return None
    return str(data) if isinstance(data, Path) else data
