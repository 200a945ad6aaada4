"""Migrations of one run of a study. An unfinished run holds its learner, under `agent`."""

import numpy as np

from bayes_ucbvi.files.migrations import Arrays, Metadata, Record, embed, nest, under, upgrade


def _to_2(metadata: Metadata, arrays: Arrays) -> Record:
    """Version 2 holds an agent of version 2."""
    if metadata["agent"] is None:
        return metadata, arrays
    agent, inner = upgrade("agent", (metadata["agent"], under("agent", arrays)), 1, to=2)
    own = {name: arrays[name] for name in ("regret", "returns")}
    return metadata | {"agent": agent}, own | nest("agent", inner)


def _to_3(metadata: Metadata, arrays: Arrays) -> Record:
    """Version 3 may also hold an advisor or a deep checkpoint. An earlier run is valid as it is."""
    return metadata, arrays


def _to_4(metadata: Metadata, arrays: Arrays) -> Record:
    """Version 4 states its learner's kind and version, and has failures and evaluations."""
    metadata |= {"failures": 0, "signature": None}
    arrays["evaluations"] = np.empty((0, 2))
    if (learner := metadata["agent"]) is None:
        return metadata, arrays
    if "replay" in learner:
        kind, version = "deep checkpoint", 2
    elif "progress" in learner:
        kind, version = "advisor", 1
    else:
        kind, version = "agent", 2
    return metadata | embed("agent", kind, (learner, {}), version)[0], arrays


STEPS = (_to_2, _to_3, _to_4)
