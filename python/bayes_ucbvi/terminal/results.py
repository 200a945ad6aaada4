"""Results on stdout: tables, lists of facts and JSON."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from bayes_ucbvi.base.text import printable
from bayes_ucbvi.terminal.text import show

_UNLIMITED_WIDTH = 100_000


def format_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Return a plain-text table with one line a row. Columns of numbers align right."""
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
