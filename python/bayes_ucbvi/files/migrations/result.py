"""Migrations of a stored result."""

from bayes_ucbvi.files.migrations import Arrays, Metadata, Record


def _to_2(metadata: Metadata, arrays: Arrays) -> Record:
    """Version 2 added only optional entries, to the model and the agent inside."""
    return metadata, arrays


def _to_3(metadata: Metadata, arrays: Arrays) -> Record:
    """Version 3 states the versions of the model and the agent inside."""
    kinds = "model", "agent"
    return {
        kind: {"kind": kind, "version": 2, "metadata": metadata[kind]} for kind in kinds
    }, arrays


STEPS = (_to_2, _to_3)
