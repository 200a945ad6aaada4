"""The report as one HTML page, with no script and nothing to fetch."""

import math
from collections.abc import Iterable
from importlib.resources import files
from typing import Any

import jinja2
import numpy as np

from bayes_ucbvi.base.text import printable
from bayes_ucbvi.report import wording
from bayes_ucbvi.report.findings import THIN, Findings
from bayes_ucbvi.report.maps import PolicyMaps
from bayes_ucbvi.terminal.text import show

_MOST_CHANGES, _MOST_TRIALS = 25, 8
_POINTS = 300
_WORDED = "headline", "details", "per", "outcomes", "limits", "checks", "sensitivity", "assumptions"


def render(findings: Findings) -> str:
    """Return the page."""
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    template = environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
    table, changes = findings.table, _changes(findings)
    unsure, seen = findings.verdict in ("undecided", "keep") and bool(changes), table.visits.any(1)
    maps = PolicyMaps(findings) if seen.any() and table.columns and table.is_grid else None
    is_one_step = maps and not maps.by_step and len(table.advised) > 1
    page = template.render(
        findings=findings,
        table=table,
        say={name: getattr(wording, name)(findings) for name in _WORDED},
        unsure=unsure,
        changes=changes[:_MOST_CHANGES],
        more_changes=max(len(changes) - _MOST_CHANGES, 0),
        panels=maps.panels("Worth testing" if unsure else "Advised") if maps else [],
        averaged=maps.averaged if maps else [],
        step=findings.layer + findings.terms.first_step if is_one_step else None,
        pairs=int(table.allowed[seen].sum()),
        thin=int((table.allowed & (table.visits < THIN))[seen].sum()),
        untried=int((table.allowed & (table.visits == 0))[seen].sum()),
        enough=THIN,
        trials=_trials(findings),
        curve=_curve(findings),
        effects=_effects(findings),
    )
    return printable(page, keep="\n")


def _changes(findings: Findings) -> list[dict[str, Any]]:
    """Return one for each state and new action, whatever the steps."""
    groups: dict[tuple[Any, ...], list[dict[str, Any]]] = {}
    for change in findings.changes:
        groups.setdefault((*change["state"].values(), change["to"]), []).append(change)
    totals = [(sum(each["worth"] or 0 for each in group), group) for group in groups.values()]
    totals.sort(key=lambda pair: -pair[0])
    most = max((abs(worth) for worth, _ in totals), default=0) or 1
    shows_steps = len(findings.table.advised) > 1
    return [
        {
            "where": wording.situation(group[0]["state"]),
            "when": _ranges(each["step"] for each in group) if shows_steps else "",
            "old": findings.table.spelled(group[0]["from"], 3),
            "new": findings.table.spelled(group[0]["shares"], 3),
            "rows": group[0]["rows"],
            "worth": "" if findings.table.worth is None else wording.amount(findings, worth),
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
    """Return actions that might beat the advice, by how much and how often the state comes."""
    table = findings.table
    if findings.verdict == "keep" or not table.visits.any():
        return []
    bold, advised = table.try_next(findings.layer), table.advised[findings.layer]
    places, seen = np.arange(len(bold)), table.visits.sum(1)
    tried = table.visits[places, bold]
    promise = (tried < THIN) / (1.0 + tried)
    if table.upper_values is not None:
        upper = table.upper_values[findings.layer]
        finite = np.where(np.isfinite(upper), upper, 0)
        lead = np.where(tried > 0, finite[places, bold] - (advised * finite).sum(1), 0).clip(0)
        promise = np.where(tried > 0, lead / (lead.max() or 1) + 1e-9 * promise, 1)
    promise = np.where(advised[places, bold] < 0.9, promise * seen, 0)
    return [
        {
            "where": wording.situation(table.state(place)),
            "action": table.actions[bold[place]],
            "rows": int(tried[place]),
            "of": int(seen[place]),
        }
        for place in np.argsort(-promise, kind="stable")[:_MOST_TRIALS].tolist()
        if promise[place] > 0
    ]


def _curve(findings: Findings) -> dict[str, Any] | None:
    earned = findings.curve
    if len(earned) < 2:
        return None
    window = max(len(earned) // 10, 1)
    ends, sums = np.arange(1, len(earned) + 1), np.append(0, earned.cumsum())
    begins = np.maximum(ends - window, 0)
    means = (sums[ends] - sums[begins]) / (ends - begins)
    low, high = earned.min(), earned.max()
    shown = np.unique(np.linspace(0, len(earned) - 1, _POINTS).round().astype(int))
    return {
        "each": _points(shown, earned[shown], low, high),
        "means": _points(shown, means[shown], low, high),
        "window": window,
        "count": len(earned),
        "noun": findings.objective.unit,
        "low": wording.amount(findings, low),
        "high": wording.amount(findings, high),
        "first": wording.amount(findings, means[window - 1]),
        "last": wording.amount(findings, means[-1]),
    }


def _effects(findings: Findings) -> list[dict[str, Any]]:
    """Return a chart for each tuned parameter. They share a scale, so that they can be compared."""
    low = min([0, *(np.min(effect.low) for effect in findings.effects)])
    high = max([0, *(np.max(effect.high) for effect in findings.effects)])
    charts = []
    for effect in findings.effects:
        values = list(effect.values)
        is_curve = len(values) > 2 and all(isinstance(value, int | float) for value in values)
        across = np.array(values, float) if is_curve else np.arange(len(values)) + 0.5
        ends = (across.min(), across.max()) if is_curve else (0, len(values))
        marks = [v if is_curve else values.index(v) + 0.5 for v in (effect.default, effect.chosen)]
        lines = {name: getattr(effect, name) for name in ("mean", "low", "high")}
        charts.append(
            {name: _points(across, line, low, high, ends) for name, line in lines.items()}
            | {
                "title": f"{effect.name}: {show(effect.chosen)}, now {show(effect.default)}",
                "is_curve": is_curve,
                "labels": list(map(show, [values[0], values[-1]] if is_curve else values)),
                "marks": _points(np.array(marks, float), np.zeros(2), low, high, ends),
                "bottom": wording.amount(findings, low),
                "top": wording.amount(findings, high),
            }
        )
    return charts


def _points(x: Any, y: Any, low: float, high: float, ends: Any = None) -> list[tuple[float, float]]:
    """Return points in a square of side 100, with `high` at the top, which is 0."""
    left, right = ends or (x.min(), x.max())
    across = 100 * (x - left) / (right - left or 1)
    down = 100 * (high - np.asarray(y)) / (high - low) if high > low else np.full(len(x), 50.0)
    return list(zip(across.round(2).tolist(), down.round(2).tolist(), strict=True))
