"""Migrations of a stored model."""

from bayes_ucbvi.files.migrations import Arrays, Metadata, Record


def _to_2(metadata: Metadata, arrays: Arrays) -> Record:
    """Version 2 added only optional entries: an objective and final values."""
    return metadata, arrays


def _to_3(metadata: Metadata, arrays: Arrays) -> Record:
    """Version 3 added the named variables of a model from equations, and its `info`."""
    return {"variables": None} | metadata, arrays


STEPS = (_to_2, _to_3)
