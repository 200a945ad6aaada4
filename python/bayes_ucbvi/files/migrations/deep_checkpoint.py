"""Migrations of a deep agent's training checkpoint."""

import hashlib

import numpy as np

from bayes_ucbvi.files.migrations import Arrays, Metadata, Record
from bayes_ucbvi.files.migrations.deep_agent import ADDED_IN_2, SPACES_ADDED_IN_3, to_4


def _to_2(metadata: Metadata, arrays: Arrays) -> Record:
    """Version 2 added multi-step returns, the Huber loss and Adam's epsilon."""
    return metadata | {"settings": ADDED_IN_2 | metadata["settings"]}, arrays


def _to_3(metadata: Metadata, arrays: Arrays) -> Record:
    """Version 3 added masks and a signature, and keeps the algorithm apart from the task."""
    settings = dict(metadata.pop("settings"))
    names = "environment", "environment options", "time limit", "seed", "spaces", "network"
    task = {name: settings.pop(name) for name in names}
    task["environment options"] = hashlib.sha256(task["environment options"].encode()).hexdigest()
    task["spaces"] = task["spaces"] | SPACES_ADDED_IN_3
    algorithm = {"name": settings.pop("algorithm"), **settings}
    metadata |= {"algorithm": algorithm, "task": task, "signature": None}
    metadata.setdefault("seconds", 0)
    return metadata, arrays | {"replay.forbidden": np.zeros((0, 0), np.bool_)}


STEPS = (_to_2, _to_3, to_4)
