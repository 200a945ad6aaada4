"""The flag `--limit`, which `advise` and `learn` share."""

from typing import Annotated

import typer

from bayes_ucbvi.base.errors import InputError

LimitFlags = Annotated[
    list[str] | None,
    typer.Option(
        "--limit",
        metavar="NAME=HIGH",
        help="A bound on a quantity's mean. NAME=LOW: and NAME=LOW:HIGH bound it below.",
    ),
]


def parse_limit(text: str) -> tuple[str, tuple[float | None, float | None]]:
    """Return the name and the ends of `NAME=HIGH`, `NAME=LOW:`, `NAME=LOW:HIGH` or `NAME>=LOW`."""
    name, _, bounds = text.rpartition("=")
    ends = bounds.rpartition(":")[:: -2 if name.endswith(">") and ":" not in bounds else 2]
    try:
        low, high = (float(end) if end.strip() else None for end in ends)
    except ValueError:
        name = ""
    if not name.rstrip("<> "):
        raise InputError(f"--limit takes NAME=HIGH, NAME=LOW: or NAME=LOW:HIGH, not {text!r}")
    return name.rstrip("<> "), (low, high)
