"""Errors, checks, limits and the machine: what every other layer stands on."""

from bayes_ucbvi import _core

__all__ = ["_core"]
