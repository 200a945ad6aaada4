"""LaTeX tables in which users' text stays text."""

import math
import re
import unicodedata
from collections.abc import Sequence

from bayes_ucbvi.base.text import printable

# pylatexenc leaves these alone, but LaTeX's default fonts draw them as something else or join them
# to a neighbour, or `\\` and a rule would take them for their own argument.
_GUARDED = {
    **{ord(mark): f"{{{mark}}}" for mark in "[*(`'"},
    ord("|"): r"\textbar",
    ord('"'): r"\texttt{\char34}",
}
# ASCII, Greek and mathematics. Other scripts stay UTF-8, since their commands need packages.
_ENCODED = re.compile("[ -~\u0370-\u03ff\u2190-\u22ff]+")


def text(typed: str) -> str:
    """Return LaTeX that prints this as it is typed, with any control characters spelled out."""
    from pylatexenc import latexencode as encode

    rules = [encode.UnicodeToLatexConversionRule(encode.RULE_DICT, _GUARDED), "defaults"]
    encoder = encode.UnicodeToLatexEncoder(conversion_rules=rules, unknown_char_warning=False)
    plain = unicodedata.normalize("NFC", printable(typed))
    encoded = _ENCODED.sub(lambda found: encoder.unicode_to_latex(found[0]), plain)
    return re.sub(r"([-,])(?=\1)", r"\1{}", encoded)


def estimates(found: Sequence[tuple[float, float | None, float | None]]) -> list[tuple[str, str]]:
    """Return two cells for each mean and its interval, with the decimals that the finest needs."""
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
    """Return a step that shows two digits of the interval's width, and each end's sign."""
    mean, low, high = found
    if low is None or high is None or not high - low > 1e-9 * abs(mean):
        return abs(mean) / 100 if math.isfinite(mean) else 0
    return min(filter(None, ((high - low) / 10, abs(low), abs(high))))


def tabular(columns: str, header: Sequence[str], groups: Sequence[Sequence[Sequence[str]]]) -> str:
    """Return a booktabs table of cells that are LaTeX, with a rule between its groups of rows."""

    def line(cells: Sequence[str]) -> str:
        return " & ".join(cells) + " \\\\\n"

    body = "".join("\\midrule\n" + "".join(map(line, rows)) for rows in groups)
    return (
        f"% needs \\usepackage{{booktabs}}\n\\begin{{tabular}}{{{columns}}}\n\\toprule\n"
        f"{line(header)}{body}\\bottomrule\n\\end{{tabular}}\n"
    )
