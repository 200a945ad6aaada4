"""Migrations of a stored deep agent."""

from bayes_ucbvi.files.migrations import Arrays, Metadata, Record

# The settings that version 2 added, with the values that version 1 used.
ADDED_IN_2 = {"return_steps": 1, "loss": "squared", "adam_epsilon": 1e-8}
SPACES_ADDED_IN_3: Metadata = {"path": [], "parts": []}


def _to_2(metadata: Metadata, arrays: Arrays) -> Record:
    """Version 2 added multi-step returns, the Huber loss and Adam's epsilon."""
    return metadata | {"algorithm": ADDED_IN_2 | metadata["algorithm"]}, arrays


def _to_3(metadata: Metadata, arrays: Arrays) -> Record:
    """Version 3 added observations that are a `Dict` or a `Tuple` of spaces."""
    return metadata | {"spaces": metadata["spaces"] | SPACES_ADDED_IN_3}, arrays


def to_4(metadata: Metadata, arrays: Arrays) -> Record:
    """Version 4 added the data-efficient torso, LayerNorm, dueling heads and a mean backup."""
    added: Metadata = {"torso": "dqn", "layer_norm": False, "dueling": False}
    if metadata["algorithm"]["name"] == "bayes-ucbdqn":
        added["backup"] = "quantile"
    return metadata | {"algorithm": added | metadata["algorithm"]}, arrays


STEPS = (_to_2, _to_3, to_4)
