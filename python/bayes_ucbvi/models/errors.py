"""Errors about Gymnasium environments, which callers can catch without importing Gymnasium."""

from bayes_ucbvi.base.errors import InputError


class NoModelError(InputError):
    """An environment can be played, but has no table that is the truth about it."""


class NoHorizonError(InputError):
    """An environment has a table but no time limit, and no horizon was given."""
