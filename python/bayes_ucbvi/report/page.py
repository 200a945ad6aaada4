"""The report as one HTML page, with no script and nothing to fetch."""

import math
from collections.abc import Iterable
from importlib.resources import files
from typing import Any

import jinja2
import numpy as np

from bayes_ucbvi.report import wording
from bayes_ucbvi.report.findings import THIN, Findings, spelled
from bayes_ucbvi.report.maps import Maps

_MOST_CHANGES, _MOST_TRIALS = 25, 8
_POINTS = 300


def render(findings: Findings) -> str:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    template = environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
    unsure = findings.verdict in ("undecided", "keep") and bool(findings.changes)
    maps = Maps(findings) if findings.visits.any() else None
    changes, seen = _changes(findings), findings.visits.any(1)
    is_one_step = (
        maps and not maps.by_step and findings.has_steps and findings.objective.horizon > 1
    )
    return template.render(
        findings=findings,
        headline=wording.headline(findings),
        details=wording.details(findings),
        per=wording.per(findings),
        unsure=unsure,
        changes=changes[:_MOST_CHANGES],
        more_changes=max(len(changes) - _MOST_CHANGES, 0),
        panels=maps.panels("Worth testing" if unsure else "Advised") if maps else [],
        averaged=maps.averaged if maps else [],
        step=findings.layer + findings.first_step if is_one_step else None,
        pairs=int(findings.allowed[seen].sum()),
        thin=int((findings.allowed & (findings.visits < THIN))[seen].sum()),
        untried=int((findings.allowed & (findings.visits == 0))[seen].sum()),
        enough=THIN,
        trials=_trials(findings),
        curve=_curve(findings),
        assumptions=wording.assumptions(findings),
    )


def _changes(findings: Findings) -> list[dict[str, Any]]:
    """One for each state and new action, whatever the steps."""
    groups: dict[tuple[Any, ...], list[dict[str, Any]]] = {}
    for change in findings.changes:
        groups.setdefault((*change["state"].values(), change["to"]), []).append(change)
    totals = [(sum(each["worth"] or 0 for each in group), group) for group in groups.values()]
    totals.sort(key=lambda pair: -pair[0])
    most = max((abs(worth) for worth, _ in totals), default=0) or 1
    shows_steps = len(findings.advised) > 1
    return [
        {
            "where": wording.situation(group[0]["state"]),
            "when": _ranges(each["step"] for each in group) if shows_steps else "",
            "old": spelled(group[0]["from"]),
            "new": spelled(group[0]["shares"]),
            "rows": group[0]["rows"],
            "worth": "" if findings.worth is None else wording.amount(findings, worth),
            "bar": round(100 * max(worth, 0) / most) if math.isfinite(most + worth) else 0,
        }
        for worth, group in totals
    ]


def _ranges(steps: Iterable[int]) -> str:
    ordered = np.array(sorted(steps))
    runs = np.split(ordered, np.flatnonzero(np.diff(ordered) > 1) + 1)
    listed = ", ".join(f"{run[0]}" + f" to {run[-1]}" * (len(run) > 1) for run in runs)
    return f"step{'s' * (len(ordered) > 1)} {listed}"


def _trials(findings: Findings) -> list[dict[str, Any]]:
    """Actions that might beat the advice, by how much they might and how often the state comes."""
    if findings.verdict == "keep" or not findings.visits.any():
        return []
    bold, advised = findings.try_next(findings.layer), findings.advised[findings.layer]
    places, seen = np.arange(len(bold)), findings.visits.sum(1)
    tried = findings.visits[places, bold]
    promise = (tried < THIN) / (1.0 + tried)
    if findings.hopes is not None:
        hopes = findings.hopes[findings.layer]
        finite = np.where(np.isfinite(hopes), hopes, 0)
        lead = np.where(tried > 0, finite[places, bold] - (advised * finite).sum(1), 0).clip(0)
        promise = np.where(tried > 0, lead / (lead.max() or 1) + 1e-9 * promise, 1)
    promise = np.where(advised[places, bold] < 0.9, promise * seen, 0)
    return [
        {
            "where": wording.situation(findings.state(place)),
            "action": findings.actions[bold[place]],
            "rows": int(tried[place]),
            "of": int(seen[place]),
        }
        for place in np.argsort(-promise, kind="stable")[:_MOST_TRIALS].tolist()
        if promise[place] > 0
    ]


def _curve(findings: Findings) -> dict[str, Any] | None:
    """Points in a square of side 100, with the top at 0."""
    earned = findings.curve
    if len(earned) < 2:
        return None
    window = max(len(earned) // 10, 1)
    ends, sums = np.arange(1, len(earned) + 1), np.append(0, earned.cumsum())
    begins = np.maximum(ends - window, 0)
    means = (sums[ends] - sums[begins]) / (ends - begins)
    low, high = earned.min(), earned.max()
    shown = np.unique(np.linspace(0, len(earned) - 1, _POINTS).round().astype(int))

    def points(series: Any) -> list[tuple[float, float]]:
        up = (series[shown] - low) / (high - low) if high > low else np.full(len(shown), 0.5)
        across = 100 * shown / (len(earned) - 1)
        return list(zip(across.round(2).tolist(), (100 - 100 * up).round(2).tolist(), strict=True))

    return {
        "each": points(earned),
        "means": points(means),
        "window": window,
        "count": len(earned),
        "noun": "episode" if findings.has_steps else "step",
        "low": wording.amount(findings, low),
        "high": wording.amount(findings, high),
        "first": wording.amount(findings, means[window - 1]),
        "last": wording.amount(findings, means[-1]),
    }
