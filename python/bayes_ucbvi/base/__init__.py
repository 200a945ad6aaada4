"""Errors, checks, limits and the machine: what every other layer stands on."""

from bayes_ucbvi import _core
from bayes_ucbvi.base.errors import InputError

_core.raise_input_errors_as(InputError)

__all__ = ["_core"]
