"""The findings in sentences."""

import math
from typing import Any

import numpy as np

from bayes_ucbvi.report.findings import Findings
from bayes_ucbvi.terminal.text import counted, show


def amount(findings: Findings, number: float, way: int = 0, length: int = 3) -> str:
    """Return so many digits, with the currency. A `way` of -1 or 1 rounds down or up."""
    if not math.isfinite(number):
        return "unknown" if math.isnan(number) else "\u2212" * bool(number < 0) + "\u221e"
    size = abs(number)
    decimals = length - 1 - math.floor(math.log10(size)) if size > 1e-300 else 0
    scaled = round(number * 10.0**decimals, 6)
    size = abs((round, math.ceil, math.floor)[way](scaled)) / 10.0**decimals
    sign = findings.terms.currency
    decimals = 2 if sign and decimals == 1 else max(decimals, 0)
    digits = f"{size:,.{decimals}f}" if decimals < 9 and size < 1e15 else f"{size:.3g}"
    money = f"{digits} {sign}" if sign[-1:].isalpha() or sign[-1:] == "." else sign + digits
    return "\u2212" * bool(number < 0) + money


def span(findings: Findings, ends: Any, factor: float = 1, length: int = 3) -> str:
    """Return an interval, rounded outwards."""
    low, high = sorted(factor * end for end in ends)
    return f"{amount(findings, low, -1, length)} to {amount(findings, high, 1, length)}"


def per(findings: Findings) -> str:
    """Say what a gain is counted over."""
    terms, objective = findings.terms, findings.objective
    each = f"per {terms.unit} " * (terms.unit.casefold() not in ("", "episode"))
    if objective.average or objective.horizon == 1:
        return "per decision" if terms.period == "decision" else f"{each}per {terms.period}"
    discounted = ", discounted" * (objective.discount < 1)
    if objective.infinite:
        return f"{each}in all{discounted}"
    if terms.period == "step":
        return f"{each or 'per episode '}over {objective.horizon:,} steps{discounted}"
    periods = f"periods of {terms.period}" if terms.period[0].isdigit() else f"{terms.period}s"
    return f"{each}over {objective.horizon:,} {periods}{discounted}"


def headline(findings: Findings) -> str:
    """Return the verdict in one sentence."""
    change, terms = findings.change, findings.terms
    if change is None:
        return "No verdict: the advice has not been compared with a current practice."
    effect = f"{'lower' if terms.is_cost else 'raise'} {terms.quantity}"
    about = f"{effect} by about {amount(findings, change.estimate)} {per(findings)}"
    if change.verdict == "switch":
        return f"Switch: the changes below would {about}."
    if change.verdict == "keep" and change.gain[0] > 0:
        return f"Keep current practice: the changes below would {about}, which is under the margin."
    if change.verdict == "keep":
        most = f"{amount(findings, change.margin, 1)} {per(findings)}"
        return f"Keep current practice: no change would plausibly {effect} by more than {most}."
    if not math.isfinite(sum(change.gain)):
        return "Undecided: this data cannot say what a change would earn."
    if not any(change.gain):
        return "Undecided: the data shows no gain over current practice, and does not rule one out."
    if change.gain[0] > 0:
        return "Undecided: the changes below look better, but that is not yet sure."
    return (
        f"Undecided: the changes below may help, but could {effect} by anything from "
        f"{span(findings, change.gain)} {per(findings)}."
    )


def details(findings: Findings) -> list[str]:
    """Return the sentences that follow the headline."""
    change, terms, objective = findings.change, findings.terms, findings.objective
    lines = []
    if change is not None and any(change.gain) and math.isfinite(sum(change.gain)):
        sure = f"{100 * findings.level:g}% sure to be from {span(findings, change.gain)}"
        estimate = f"The gain is estimated at {amount(findings, change.estimate)}."
        lines.append(estimate if change.verdict == "undecided" else f"The gain is {sure}.")
        if objective.average and terms.unit and terms.units > 1 and change.verdict == "switch":
            total = span(findings, change.gain, terms.units)
            lines.append(f"For all {terms.units:,} together, it is {total} per {terms.period}.")
    if (rows := findings.table.visits.sum()) and (objective.average or objective.horizon == 1):
        mean = amount(findings, findings.table.earned.sum() / rows * (-1 if terms.is_cost else 1))
        lines.append(f"So far, {terms.quantity} has averaged {mean} {per(findings)}.")
    if change is not None and change.verdict != "keep" and math.isfinite(change.headroom):
        lines.append(
            "More data is unlikely to find anything better that matters."
            if change.decided
            else f"The best policy could gain up to {amount(findings, change.headroom, 1)} more."
        )
    return lines


def outcomes(findings: Findings) -> tuple[list[str], list[list[str]]]:
    """Return a header and a row for each action that was taken, with its mean outcome."""
    sign, name = -1 if findings.terms.is_cost else 1, findings.terms.quantity
    pairs = zip(findings.table.actions, findings.outcomes, strict=False)
    rows = []
    for action, (count, *means, ends) in pairs:
        figures = *(amount(findings, sign * m, 0, 4) for m in means), span(findings, ends, sign, 4)
        rows += [[str(action), f"{count:,.0f}", *figures]] * bool(count)
    return [findings.table.action_name, "rows", f"mean {name}", "adjusted", "range"], rows


def limits(findings: Findings) -> tuple[list[str], list[list[str]]]:
    """Return a header and a row for each limit, with the mean under the advice."""
    rows, found = [], findings.change.limits if findings.change else {}
    for name, (least, most) in findings.limits.items():
        ends = {"at least": least, "at most": most}
        bounds = [f"{word} {show(end)}" for word, end in ends.items() if math.isfinite(end)]
        low, high = found.get(name, (-math.inf, math.inf))
        result = "broken" if high < least or low > most else "not sure"
        result = "kept" if least <= low <= high <= most else result
        mean = f"{low:.3g} to {high:.3g}" if math.isfinite(high - low) else "unknown"
        rows.append([name, " and ".join(bounds), mean, result])
    return ["quantity", "limit", "mean under the advice", "result"], rows


def checks(findings: Findings) -> list[tuple[str, str, str]]:
    """Return each check's name, result and finding. A flaw has failed if it stops a verdict."""
    reasons = findings.change.reasons if findings.change else ()
    return [
        (name, "passed" if held else "failed" if finding in reasons else "allowed for", finding)
        for name, held, finding in findings.checks
    ]


def sensitivity(findings: Findings) -> str:
    """Say how strong an unrecorded cause would have to be, or nothing if no gain is claimed."""
    if findings.robustness is None or findings.verdict != "switch":
        return ""
    return (
        "To overturn the verdict, a cause that was not recorded would have to explain "
        f"{100 * findings.robustness:.2g}% of the remaining variation in both "
        f"{findings.table.action_name} and {findings.terms.quantity}. If actions were drawn by "
        "lot, there is no such cause."
    )


def assumptions(findings: Findings) -> list[str]:
    """Return what the figures mean, and what they take for granted."""
    terms, objective, change = findings.terms, findings.objective, findings.change
    if objective.average:
        aim = f"The aim is {terms.quantity} per {terms.period} in the long run."
        aim += " A change may cost at first."
        aim += f" The gain is the mean over each {terms.unit} in the log." * bool(terms.unit)
    elif objective.horizon == 1:
        aim = f"The aim is each decision's own {terms.quantity}. Nothing after that counts."
    elif objective.infinite:
        aim = f"The aim is the total of {terms.quantity}, with no last step."
    else:
        aim = f"The aim is the total of {terms.quantity} over {counted(objective.horizon, 'step')}."
        aim += " Nothing after that counts."
    if objective.discount < 1:
        aim += f" Each {terms.period} counts {objective.discount:g} times the one before."
    lines = [aim, *findings.assumptions]
    if change is not None:
        least = f"{amount(findings, change.margin, 1)} {per(findings)}"
        lines.append(f"The gain is for all changes together. One below {least} does not matter.")
    if change is not None and change.unseen_loss and change.verdict == "switch":
        lines.append(
            f"A loss that comes in fewer than 1 in {1 / change.unseen_loss:,.0f} changed "
            f"{terms.record}s may not have been seen yet."
        )
    return lines


def situation(state: dict[str, object]) -> str:
    """Return a state as a few words."""
    parts = [f"{name} {value}" for name, value in state.items() if value != "any"]
    return ", ".join(parts) or "everywhere"


def steps(numbers: list[int]) -> str:
    """Return steps as in "steps 1 to 3, 5"."""
    runs = np.split(np.sort(numbers), np.flatnonzero(np.diff(sorted(numbers)) > 1) + 1)
    listed = ", ".join(f"{run[0]}" + f" to {run[-1]}" * (len(run) > 1) for run in runs)
    return f"step{'s' * (len(numbers) > 1)} {listed}"
