"""The findings in sentences."""

import math

from bayes_ucbvi.report.findings import Findings
from bayes_ucbvi.terminal.text import counted


def amount(findings: Findings, number: float, way: int = 0) -> str:
    """About three digits, with the currency. A `way` of -1 or 1 rounds down or up."""
    if not math.isfinite(number):
        return "\u2212" * bool(number < 0) + "\u221e"
    size = abs(number)
    decimals = 2 - math.floor(math.log10(size)) if size > 1e-300 else 0
    scaled = round(number * 10.0**decimals, 6)
    size = abs((round, math.ceil, math.floor)[way](scaled)) / 10.0**decimals
    sign = findings.terms.currency
    decimals = 2 if sign and decimals == 1 else max(decimals, 0)
    digits = f"{size:,.{decimals}f}" if decimals < 9 and size < 1e15 else f"{size:.3g}"
    money = f"{digits} {sign}" if sign[-1:].isalpha() or sign[-1:] == "." else sign + digits
    return "\u2212" * bool(number < 0) + money


def per(findings: Findings) -> str:
    """What a gain is counted over."""
    terms, objective = findings.terms, findings.objective
    each = f"per {terms.unit} " * (terms.unit.casefold() not in ("", "episode"))
    if objective.average or objective.horizon == 1:
        return f"{each}per {terms.period}"
    discounted = ", discounted" * (objective.discount < 1)
    if objective.infinite:
        return f"{each}in all{discounted}"
    if terms.period == "step":
        return f"{each or 'per episode '}over {objective.horizon:,} steps{discounted}"
    periods = f"periods of {terms.period}" if terms.period[0].isdigit() else f"{terms.period}s"
    return f"{each}over {objective.horizon:,} {periods}{discounted}"


def span(findings: Findings, factor: float = 1) -> str:
    assert findings.judged is not None
    low, high = (factor * end for end in findings.judged.gain)
    return f"{amount(findings, low, -1)} to {amount(findings, high, 1)}"


def headline(findings: Findings) -> str:
    judged, terms = findings.judged, findings.terms
    if judged is None:
        return "No verdict: the advice has not been compared with a current practice."
    effect = f"{'lower' if terms.is_cost else 'raise'} {terms.quantity}"
    if judged.verdict == "keep":
        most = amount(findings, judged.margin, 1)
        return (
            f"Keep current practice: no change would plausibly {effect} by more than {most} "
            f"{per(findings)}."
        )
    if judged.verdict == "switch":
        return f"Switch: the changes below would {effect} by {span(findings)} {per(findings)}."
    if not _is_hopeful(findings):
        return "Undecided: the data shows no gain over current practice, and does not rule one out."
    return (
        f"Undecided: the changes below may help, but could {effect} by anything from "
        f"{span(findings)} {per(findings)}."
    )


def _is_hopeful(findings: Findings) -> bool:
    """Whether there are changes whose gain is measured, but not sure."""
    judged = findings.judged
    return bool(judged and judged.verdict == "undecided" and findings.changes and any(judged.gain))


def details(findings: Findings) -> list[str]:
    judged, terms, objective = findings.judged, findings.terms, findings.objective
    lines = []
    if judged is not None and (judged.verdict == "switch" or _is_hopeful(findings)):
        lines.append(f"That range is {100 * findings.level:g}% sure.")
        if objective.average and terms.unit and terms.units > 1:
            total = span(findings, terms.units)
            lines.append(f"For all {terms.units:,} together, it is {total} per {terms.period}.")
    if (rows := int(findings.visits.sum())) and (objective.average or objective.horizon == 1):
        mean = findings.earned.sum() / rows * (-1 if terms.is_cost else 1)
        lines.append(
            f"So far, {terms.quantity} has averaged {amount(findings, mean)} {per(findings)}."
        )
    if judged is not None and judged.verdict != "keep" and math.isfinite(judged.headroom):
        lines.append(
            f"The best policy could gain up to {amount(findings, judged.headroom, 1)} more."
            if judged.headroom > judged.margin
            else "More data is unlikely to find anything better that matters."
        )
    return lines


def assumptions(findings: Findings) -> list[str]:
    terms, objective = findings.terms, findings.objective
    names = ", ".join(findings.columns)
    if objective.average:
        aim = f"The aim is {terms.quantity} per {terms.period} in the long run."
        aim += " A change may cost at first."
        if terms.unit:
            aim += f" The gain is the mean over each {terms.unit} in the log."
    elif objective.infinite:
        aim = f"The aim is the total of {terms.quantity}, with no last step."
    else:
        aim = f"The aim is the total of {terms.quantity} over {counted(objective.horizon, 'step')}."
        aim += " Nothing after that counts."
    if objective.discount < 1:
        aim += f" Each {terms.period} counts {objective.discount:g} times the one before."
    lines = [
        f"The state ({names}) holds everything that both guided past choices and bears on what "
        "followed. No range can allow for a cause that was not recorded.",
        aim,
        f"The future works as the past did, and each {terms.unit or 'episode'} as any other in the "
        "same state. Limits on how many can take an action at one time are not known.",
        *findings.assumptions,
    ]
    if findings.judged is not None:
        least = amount(findings, findings.judged.margin, 1)
        lines.append(
            f"The gain is for all the changes together. One below {least} "
            f"{per(findings)} counts as too small to matter."
        )
    return lines


def situation(state: dict[str, object]) -> str:
    return ", ".join(f"{name} {value}" for name, value in state.items())
