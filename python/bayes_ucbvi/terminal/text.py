"""Names, numbers and messages as text."""

import math
import sys
from numbers import Integral, Real

from bayes_ucbvi.base.text import printable as printable


def note(message: str) -> None:
    """Print one line on stderr."""
    print(printable(message), file=sys.stderr)


def show(value: object) -> str:
    """Return a table's text for a value: about five digits of a number, and a dash for none."""
    if value is None or (isinstance(value, Real) and math.isnan(value)):
        return "-"
    if isinstance(value, bool) or not isinstance(value, Real):
        return printable(str(value))
    if isinstance(value, Integral):
        return f"{int(value):,}"
    number = float(value) + 0.0  # no negative zero
    return f"{number:,.0f}" if 1e3 <= abs(number) < 1e15 else f"{number:,.5g}"


def counted(count: int, noun: str) -> str:
    """Return a count with its noun, such as `1 seed` or `5,000 episodes`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
