"""Finding the sum, such as `stock + order`, that a variable's next value stays close to."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bayes_ucbvi.advisor.rows import Floats
from bayes_ucbvi.advisor.structure.columns import Column, Frame
from bayes_ucbvi.advisor.variables import Digits
from bayes_ucbvi.base import _core

Term = tuple[Column, Digits]

_MOST_TERMS = 3
_TERM_COST = 4.0  # of log evidence


class _Sum(NamedTuple):
    terms: list[Term]
    evidence: float
    cut: bool  # off at the ends, before the noise is added
    place: Digits  # in each row


def find_anchor(
    frame: Frame, weight: Floats, now: Column, after: Column, others: Sequence[Column]
) -> Column | None:
    """The sum, in steps of the variable, or None where none beats its value or its change."""
    next_digit, share = frame[after], weight / weight.sum()

    def evidence(anchor: Digits, *tested: Column) -> float:
        anchors = np.array([np.zeros_like(anchor), anchor])
        features = np.array([frame[c.coarse] for c in tested], np.uint8).reshape(-1, len(anchor))
        return _core.Forest(features, anchors, next_digit, weight, now.size, [(0, 0)]).evidence()

    def total(terms: list[Term]) -> Digits:
        return sum((table[frame[column]] for column, table in terms), np.zeros_like(next_digit))

    def scored(terms: list[Term]) -> _Sum:
        whole = total(terms)
        plain, cut = _Sum(terms, evidence(whole), False, whole), whole.clip(0, now.size - 1)
        if (cut != whole).any() and (score := evidence(cut) - 1) > plain.evidence:
            return _Sum(terms, score, True, cut)
        return plain

    def additions(terms: list[Term]) -> Iterator[_Sum]:
        left = next_digit - total(terms)
        for column in others:
            if all(column is not used for used, _ in terms):
                for table in _tables(column, frame[column], left, share, now):
                    yield scored([*terms, (column, table)])

    def is_better(longer: _Sum) -> bool:
        """What only shifts the odds, as a season does a demand, is left to the trees."""
        return longer.evidence > found.evidence + _TERM_COST and (
            longer.evidence > evidence(found.place, longer.terms[-1][0])
        )

    found = own = scored([(now, np.arange(now.size, dtype=np.int32))])
    for _ in range(_MOST_TERMS):
        options = [*additions(found.terms), *(additions([]) if found is own else ())]
        ranked = sorted(options, key=lambda option: -option.evidence)
        if (best := next(filter(is_better, ranked), None)) is None:
            break
        found = best
    if found is own:
        return None
    name = "".join(f" {'-+'[int(table[-1] >= table[0])]} {c.name}" for c, table in found.terms)
    ends = (0, now.size - 1) if found.cut else None
    return Column.sum(name.removeprefix(" +").strip(), found.terms, ends)


def _tables(
    column: Column, digits: Digits, left: Digits, share: Floats, now: Column
) -> Iterator[Digits]:
    """What each value of `column` might add: its amount, its place, or a fitted multiple."""
    unit = (now.amounts[-1] - now.amounts[0]) / (now.size - 1) or 1
    shares, sums = (np.bincount(digits, w, column.size) for w in (share, share * left))
    tried = set()
    for scale in column.amounts / unit, np.arange(column.size, dtype=float):
        centred = scale - shares @ scale
        if (variance := shares @ centred**2) < 1e-12:
            continue
        slope = float(sums @ centred / variance)
        # The ends hide part of a slope, so a weak one may still be a whole step.
        for factor in sorted({np.sign(slope) * (abs(slope) > 0.3), round(slope)} - {0}):
            table = np.round(factor * scale)
            shape = (table - table[0]).tobytes()
            if 0 < np.ptp(table) <= 2 * now.size and shape not in tried:
                tried.add(shape)
                table -= table.min() if np.abs(table).max() > 2 * now.size else 0
                yield table.astype(np.int32)
