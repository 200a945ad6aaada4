"""The table of the suite with no end."""

import math
from typing import Any

from bayes_ucbvi.reproduce import endless_suite as suite
from bayes_ucbvi.study import Study, Summary

_RIVALS = {"over untuned": ("PSRL", "UCRL2"), "over tuned": ("PSRL tuned", "UCRL2 tuned")}


def table(study: Study, longer: Study) -> Summary:
    """A row for each task, and each half's geometric means.

    After each algorithm's mean regret come the default's over the better rival's on that task, and
    the factor by which the default's grew in the `longer` runs.
    """
    rows = Summary()
    for half, tasks in suite.HALVES.items():
        if part := [_row(study, longer, task) for task in study.models if task in tasks]:
            figures = [name for name in part[0] if name not in ("task", "steps")]
            means = {n: math.prod(row[n] for row in part) ** (1 / len(part)) for n in figures}
            rows += [*part, {"task": f"{half} half", "steps": None} | means]
    return rows


def _row(study: Study, longer: Study, task: str) -> dict[str, Any]:
    def regret(source: Study, algorithm: str) -> float:
        return float(source.regret(task, algorithm).sum(axis=1).mean())

    regrets = {name: regret(study, name) for name in suite.ALGORITHMS}
    ours = regrets["default"]
    better = {name: min(regrets[rival] for rival in pair) for name, pair in _RIVALS.items()}
    return {
        "task": task,
        "steps": study.regret(task, "default").shape[1],
        **regrets,
        **{name: ours / (theirs or math.nan) for name, theirs in better.items()},
        f"{suite.LONGER}x longer": regret(longer, "default") / (ours or math.nan),
    }
