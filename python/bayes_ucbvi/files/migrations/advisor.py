"""Migrations of a stored advisor."""

from typing import Any

import numpy as np

from bayes_ucbvi.files.migrations import Arrays, Metadata, Migration, Record, nest, policy, under
from bayes_ucbvi.files.migrations.problem import from_version_1, rows_of

_BY_HAND = 2**40


def _to_2(metadata: Metadata, arrays: Arrays) -> Record:
    """States and actions become rows of numbers, and the trials share the baseline's scores."""
    progress = metadata["progress"]
    problem, shared = from_version_1(metadata, arrays, metadata["setting"])
    data = _transitions(metadata, under("rows", arrays))
    held = nest("problem", shared) | nest("data", data) | {"keys": np.empty((0, 2), np.int64)}
    for place in range(len(progress["sources"])):
        held |= nest(f"source{place}", _transitions(metadata, under(f"source{place}", arrays)))
    trials, scores = _trials(metadata, progress["trials"]["past"], under("trials", arrays))
    if (log := progress.get("log")) is not None:
        held |= nest("log", {name: column[: log["used"]] for name, column in data.items()})
    return {
        "seed": metadata["setting"]["seed"],
        "problem": problem,
        "trials": trials,
        "log": log and {"records": None, "summary": log},
        **{name: progress[name] for name in ("sources", "fitted", "planned")},
        **dict.fromkeys(["played", "failures", "tuned", "tuned_episodes"], 0),
        **{"history": [], "suggested": []},
        **dict.fromkeys(["origin", "scales", "equations"]),
    }, held | nest("trials", scores)


def _transitions(metadata: Metadata, rows: Arrays) -> Arrays:
    spaces = {"state": "states", "action": "actions", "next_state": "states"}
    coded = {name: rows_of(metadata[space], rows[name]) for name, space in spaces.items()}
    return rows | coded | {"episode": np.maximum(np.cumsum(rows["step"] == 0) - 1, 0)}


def _trials(metadata: Metadata, past: list[Any], arrays: Arrays) -> Record:
    """How many steps of a pair differed from the baseline's was not kept, which NaN marks."""
    held: Arrays = {}
    entries, baseline, first = [], [], _BY_HAND

    def scores(name: str, pairs: list[Any]) -> Arrays:
        rows = np.array([(value, 1, np.nan) for _, value in pairs])
        return nest(name, {"pairs": np.array([n for n, _ in pairs], np.int64), "scores": rows})

    for place, trial in enumerate(past):
        record, own = policy.from_version_1(metadata, trial["policy"], under(str(place), arrays))
        new, old = ([(first + n, value) for n, value in side] for side in trial["returns"])
        entries.append(
            {"policy": record, "arm": "plan 1", "began": trial["began"], "confirmatory": True}
        )
        held |= nest(f"{place}.policy", own) | scores(str(place), new)
        baseline += old
        first = max([first, *(n + 1 for n, _ in new + old)])
    return {"past": entries}, held | scores("baseline", baseline)


STEPS: tuple[Migration, ...] = (_to_2,)
