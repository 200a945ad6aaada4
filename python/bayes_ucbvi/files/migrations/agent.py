"""Migrations of a stored agent."""

import json
from collections import Counter

import numpy as np

from bayes_ucbvi.files.migrations import Arrays, Metadata, Record


def _to_2(metadata: Metadata, arrays: Arrays) -> Record:
    """Version 2 added only optional entries."""
    return metadata, arrays


def _to_3(metadata: Metadata, arrays: Arrays) -> Record:
    """Version 3 states every entry that was optional, and renames a setting in a recipe."""
    # A state-action pair in the newer table replaces the planned one.
    planned, newer = Counter[tuple[int, ...]](), Counter[tuple[int, ...]]()
    for name, visits in () if "clock" in metadata else (("planned", planned), ("newer", newer)):
        for row in arrays[f"{name}_atoms"].reshape(-1, 7).tolist():
            visits[tuple(row[:3])] += int(row[5])
    clock = {"steps": (planned | newer).total(), "planned_steps": planned.total()}
    metadata = {
        "lineage": None,
        "planned_borrowed_by_step": None,
        "newer_borrowed_by_step": None,
        "clock": clock | {"last_interval": 0, "doubled": 0, "position": 0},
        "has_q_table": "q_table" in arrays,
        "has_acted": False,
        "steered": False,
        "failures": 0,
        "doubts": [],
        "reward_range_is_known": True,
    } | metadata
    task = {"refuses_termination": False, "discount": 1.0, "average": False, "forget": None}
    held = {name: name in arrays for name in ("available", "known_rewards", "final_values")}
    metadata["task"] = task | metadata["task"] | held
    if lineage := metadata["lineage"]:
        backup, settings = json.loads(lineage["recipe"])
        settings = {{"follows_data": "empirical_prior"}.get(k, k): v for k, v in settings.items()}
        metadata["lineage"] = lineage | {"recipe": json.dumps([backup, settings], sort_keys=True)}
    empty = "planned_faded", "newer_faded", "start_values", "settled_values", "masks", "mask_uses"
    defaults: Arrays = dict.fromkeys(empty, np.empty(0)) | {"practice": np.empty((0, 4))}
    return metadata, defaults | arrays


STEPS = (_to_2, _to_3)
