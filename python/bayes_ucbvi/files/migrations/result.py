"""Migrations of a stored result."""

from bayes_ucbvi.files.migrations import Arrays, Metadata, Record


def _to_2(metadata: Metadata, arrays: Arrays) -> Record:
    """Version 2 added only optional entries, to the model and the agent inside."""
    return metadata, arrays


def _to_3(metadata: Metadata, arrays: Arrays) -> Record:
    """Version 3 states the versions of the model and the agent inside."""
    inner = {k: {"kind": k, "version": 2, "metadata": metadata[k]} for k in ("model", "agent")}
    return inner, arrays


STEPS = (_to_2, _to_3)
