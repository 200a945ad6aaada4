"""Tables and progress bars, in which users' text is never markup."""

import math
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from numbers import Integral, Real

_SECONDS_BETWEEN_LOG_LINES = 10
_UNLIMITED_WIDTH = 100_000


def printable(text: str) -> str:
    """`text` with its control characters spelled out, so that a name cannot drive the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def note(message: str) -> None:
    """Print one line on stderr."""
    print(printable(message), file=sys.stderr)


@contextmanager
def progress_bar(
    description: str, total: int | None, start: int = 0
) -> Iterator[Callable[[int], None]]:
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
        task = bar.add_task(printable(description), total=total, completed=start)
        bar.advance(task, 0)  # or the speed is measured only from the first update on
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


def format_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A plain-text table with one line a row. Columns of numbers align right."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    rows = list(rows)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for column, name in enumerate(header):
        numeric = any(isinstance(row[column], Real) for row in rows)
        table.add_column(Text(show(name)), justify="right" if numeric else "left")
    for row in rows:
        table.add_row(*(Text(show(value)) for value in row))
    console = Console(width=_UNLIMITED_WIDTH, color_system=None, force_jupyter=False)
    with console.capture() as captured:
        console.print(table)
    return "\n".join(line.rstrip() for line in captured.get().splitlines())


def print_table(title: str | None, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table on stdout."""
    if title:
        print(printable(title))
    print(format_table(header, rows))
