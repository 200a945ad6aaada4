"""Keeps the pickles that users made of agents and algorithms opening."""

import importlib
import sys
from typing import Any

from bayes_ucbvi.files.migrations import Record, upgrade

# Each module that a release's pickles name, and the module that now has its classes.
_MOVED_MODULES = {"agent": "agents.agent", "algorithms": "agents.algorithms"}


def alias_moved_modules() -> None:
    """Let `pickle` find the moved modules, which it looks up in `sys.modules`."""
    for old, new in _MOVED_MODULES.items():
        sys.modules[f"bayes_ucbvi.{old}"] = importlib.import_module(f"bayes_ucbvi.{new}")


def agent_state(state: tuple[Any, ...]) -> tuple[Record, Any]:
    """Return the record, in its current version, and the algorithm of a pickled agent.

    The state is `(metadata, arrays, algorithm, version)`. Versions 1 and 2 left out the last,
    and a record of version 1 is also one of version 2.
    """
    metadata, arrays, algorithm, *stated = state
    return upgrade("agent", (metadata, arrays), stated[0] if stated else 2), algorithm
