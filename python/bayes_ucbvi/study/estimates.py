"""Means over seeds with Student's intervals, and their table in LaTeX."""

import math
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np

from bayes_ucbvi.base.averages import mean_interval
from bayes_ucbvi.core.arrays import Floats
from bayes_ucbvi.files import latex

Estimate = tuple[float, float | None, float | None]
"""A mean over seeds and the ends of its interval, if it has one."""


def estimate(by_seed: Floats, level: float, floor: float = -math.inf) -> Estimate:
    mean, low, high = map(float, mean_interval(by_seed, level, floor))
    return (mean, None, None) if math.isnan(low) else (mean, low, high)


def paired(differences: Floats, level: float) -> Estimate:
    """Return the mean difference. If all seeds give the same one, it gets no interval."""
    mean, low, high = estimate(differences, level)
    return (mean, low, high) if np.ptp(differences) > 1e-12 * abs(mean) else (mean, None, None)


def as_latex(
    rows: Sequence[tuple[str, str, str, int, Estimate]],
    level: float,
    differences: Sequence[dict[str, Any]],
) -> str:
    """Return a `tabular`. A row has a model, an algorithm, a measure, the seeds and an estimate."""
    measures = {measure for _, _, measure, _, _ in rows}
    interval = f"{100 * level:g}\\% interval"
    only = measures.pop() if len(measures) == 1 else None
    header = ["model", "algorithm", "seeds", only or "mean", interval]
    if differences:
        header += [f"minus {latex.text(differences[0]['against'])}", interval]
    groups = []
    for model, grouped in groupby(rows, lambda row: row[0]):
        part, paired_rows = list(grouped), [row for row in differences if row["model"] == model]
        means = latex.estimates([row[-1] for row in part])
        gaps = latex.estimates([(r["difference"], r["low"], r["high"]) for r in paired_rows])
        gap_of = {row["algorithm"]: gap for row, gap in zip(paired_rows, gaps, strict=True)}
        cells: list[list[str]] = []
        for (_, algorithm, measure, seeds, _), mean in zip(part, means, strict=True):
            title = "" if cells else latex.text(model) + ("" if only else f", {measure}")
            gap = gap_of.get(algorithm, ("", "")) if differences else ()
            cells.append([title, latex.text(algorithm), str(seeds), *mean, *gap])
        groups.append(cells)
    return latex.tabular("ll" + "r" * (len(header) - 2), header, groups)
