"""Locks that Python would leave held in a child, were it forked while another thread works."""

import functools
import os
import threading
from contextlib import nullcontext
from typing import TYPE_CHECKING

__all__ = ["IMPORTING", "cached_property"]

# A fork waits for this, so hold it around a late import.
IMPORTING = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=IMPORTING.acquire,
        after_in_parent=IMPORTING.release,
        after_in_child=IMPORTING.release,
    )

if TYPE_CHECKING:
    from functools import cached_property
else:

    class cached_property(functools.cached_property):
        """Without the lock that, before Python 3.12, all instances of a class share."""

        def __init__(self, func) -> None:
            super().__init__(func)
            self.lock = nullcontext()
