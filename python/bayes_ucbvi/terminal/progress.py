"""Progress on stderr."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from bayes_ucbvi.base.text import printable
from bayes_ucbvi.terminal.text import note

_SECONDS_BETWEEN_LOG_LINES = 10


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
