"""LaTeX tables in which users' text stays text."""

import math
import re
import unicodedata
from collections.abc import Sequence

# Besides what LaTeX reserves: what its default fonts draw as something else or join to a
# neighbour, and what `\\` or a rule would take for its own argument.
_SPECIAL = {
    **{mark: f"\\{mark}" for mark in "#$%&_{}"},
    **{mark: f"{{{mark}}}" for mark in "[*(`'"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "\N{GREEK LUNATE EPSILON SYMBOL}": r"$\epsilon$",
    "\N{LESS-THAN OR EQUAL TO}": r"$\leq$",
    "\N{GREATER-THAN OR EQUAL TO}": r"$\geq$",
    "\N{MINUS SIGN}": "$-$",
    "\N{INFINITY}": r"$\infty$",
}
# pdfLaTeX stops at a Greek letter. It has commands for those that look like no Latin one.
_SMALL = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
)
_SMALL += "upsilon phi chi psi omega"
_CAPITAL = "Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
for _case, _names in ("SMALL", _SMALL), ("CAPITAL", _CAPITAL):
    for _name in _names.split():
        _letter = unicodedata.lookup(f"GREEK {_case} LETTER {_name.replace('mbda', 'mda')}")
        _SPECIAL[_letter] = f"$\\{'var' * (_name == 'epsilon')}{_name}$"


def text(typed: str) -> str:
    """LaTeX that prints this as it is typed, with any control characters spelled out."""
    composed = unicodedata.normalize("NFC", typed)
    plain = "".join(c if c.isprintable() else repr(c)[1:-1] for c in composed)
    return re.sub(r"([-,])(?=\1)", r"\1{}", "".join(_SPECIAL.get(c, c) for c in plain))


def estimates(found: Sequence[tuple[float, float | None, float | None]]) -> list[tuple[str, str]]:
    """Two cells for each mean and its interval. All get the decimals that the finest needs."""
    sizes = [abs(value) for row in found for value in row if value and math.isfinite(value)]
    finest = min(filter(None, map(_resolution, found)), default=1.0)
    places = max(0, -math.floor(math.log10(max(finest, 1e-6 * max(sizes, default=0), 1e-30))))

    def number(value: float) -> str:
        return f"{round(value, places) + 0.0:,.{places}f}".replace(",", "{,}")

    return [
        (
            f"${number(mean)}$",
            "--" if low is None or high is None else f"$[{number(low)},\\ {number(high)}]$",
        )
        for mean, low, high in found
    ]


def _resolution(found: tuple[float, float | None, float | None]) -> float:
    """Two digits of the interval's width, and enough to show which side of 0 each end is."""
    mean, low, high = found
    if low is None or high is None or not high - low > 1e-9 * abs(mean):
        return abs(mean) / 100 if math.isfinite(mean) else 0
    return min(filter(None, ((high - low) / 10, abs(low), abs(high))))


def tabular(columns: str, header: Sequence[str], groups: Sequence[Sequence[Sequence[str]]]) -> str:
    """A booktabs table of cells that are LaTeX already, with a rule between its groups of rows."""

    def line(cells: Sequence[str]) -> str:
        return " & ".join(cells) + " \\\\\n"

    body = "".join("\\midrule\n" + "".join(map(line, rows)) for rows in groups)
    return (
        f"% needs \\usepackage{{booktabs}}\n\\begin{{tabular}}{{{columns}}}\n\\toprule\n"
        f"{line(header)}{body}\\bottomrule\n\\end{{tabular}}\n"
    )
