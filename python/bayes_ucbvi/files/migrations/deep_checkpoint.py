"""Migrations of a deep agent's training checkpoint."""

from bayes_ucbvi.files.migrations import Arrays, Metadata, Record
from bayes_ucbvi.files.migrations.deep_agent import ADDED_IN_2


def _to_2(metadata: Metadata, arrays: Arrays) -> Record:
    """Version 2 added multi-step returns, the Huber loss and Adam's epsilon."""
    return metadata | {"settings": ADDED_IN_2 | metadata["settings"]}, arrays


STEPS = (_to_2,)
