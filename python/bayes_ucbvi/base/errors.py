"""The one kind of error that is the user's to mend, and warnings of likely ones."""

import sys
import warnings


class InputError(ValueError):
    """A mistake in an argument, a file or a simulator. Its message names the cause."""


def warn(message: str) -> None:
    """Warn of a likely mistake, at the line of the user's code that called this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("bayes_ucbvi."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)
