"""Migrations of a stored model."""

from bayes_ucbvi.files.migrations import Arrays, Metadata, Record


def _to_2(metadata: Metadata, arrays: Arrays) -> Record:
    """Version 2 added only optional entries: an objective, final values and named variables."""
    return metadata, arrays


STEPS = (_to_2,)
