"""The report as one HTML page, with no script and nothing to fetch."""

import math
from functools import partial
from importlib.resources import files
from typing import Any

import jinja2
import numpy as np

from bayes_ucbvi.base.text import printable
from bayes_ucbvi.report import wording
from bayes_ucbvi.report.findings import THIN, Findings
from bayes_ucbvi.report.maps import maps
from bayes_ucbvi.terminal.text import show

_MOST_TRIALS, _POINTS = 8, 300


def render(findings: Findings) -> str:
    """Return the page."""
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    template = environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
    table, seen = findings.table, findings.table.visits.sum(1) > 0
    page = template.render(
        findings=findings,
        table=table,
        wording=wording,
        amount=partial(wording.amount, findings),
        show=show,
        changes=_changes(findings),
        maps=seen.any() and table.columns and table.is_grid and maps(findings),
        visits=table.visits[table.allowed & seen[:, None]],
        enough=THIN,
        trials=_trials(findings),
        curve=_curve(findings.curve),
        effects=_effects(findings),
    )
    return printable(page, keep="\n")


def _changes(findings: Findings) -> list[dict[str, Any]]:
    """Return one for each state and new action, with its steps and their whole worth."""
    groups: dict[tuple[Any, ...], dict[str, Any]] = {}
    for change in findings.changes:
        key = *change["state"].values(), change["to"]
        group = groups.setdefault(key, change | {"steps": [], "worth": 0})
        group["steps"] += [change.get("step")] * (len(findings.table.advised) > 1)
        group["worth"] += change["worth"] or 0
    most = max((abs(group["worth"]) for group in groups.values()), default=0) or 1
    for group in groups.values():
        group["bar"] = max(group["worth"], 0) / most if math.isfinite(most) else 0
    return sorted(groups.values(), key=lambda group: -group["worth"])


def _trials(findings: Findings) -> list[tuple[int, int]]:
    """Return the states, the commonest first, in which another action might beat the advice."""
    table = findings.table
    if findings.verdict == "keep" or not table.visits.any():
        return []
    bold, seen = table.try_next(findings.layer), table.visits.sum(1)
    seen *= table.advised[findings.layer, np.arange(len(bold)), bold] < 0.9
    if table.upper_values is None:
        seen *= table.visits[np.arange(len(bold)), bold] < THIN
    return [(s, bold[s]) for s in np.argsort(-seen, kind="stable")[:_MOST_TRIALS] if seen[s]]


def _curve(earned: Any) -> dict[str, Any] | None:
    if len(earned) < 2:
        return None
    window = max(len(earned) // 10, 1)
    ends, sums = np.arange(1, len(earned) + 1), np.append(0, earned.cumsum())
    begins = np.maximum(ends - window, 0)
    means = (sums[ends] - sums[begins]) / (ends - begins)
    shown = np.unique(np.linspace(0, len(earned) - 1, _POINTS).round().astype(int))
    dots, line = (_points(shown, y[shown], earned.min(), earned.max()) for y in (earned, means))
    return {"dots": dots, "line": line, "window": window, "means": means}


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
        chart = {"of": effect, "is_curve": is_curve, "bottom": low, "top": high}
        chart["marks"] = _points(np.array(marks, float), np.zeros(2), low, high, ends)
        for name in "mean", "low", "high":
            chart[name] = _points(across, getattr(effect, name), low, high, ends)
        charts.append(chart)
    return charts


def _points(x: Any, y: Any, low: float, high: float, ends: Any = None) -> list[tuple[float, float]]:
    """Return points in a square of side 100, with `high` at the top, which is 0."""
    left, right = ends or (x.min(), x.max())
    across = 100 * (x - left) / (right - left or 1)
    down = 100 * (high - np.asarray(y)) / (high - low) if high > low else np.full(len(x), 50.0)
    return list(zip(across.round(2).tolist(), down.round(2).tolist(), strict=True))
