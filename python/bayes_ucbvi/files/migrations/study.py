"""Migrations of a stored study."""

from bayes_ucbvi.files.migrations import Migration

STEPS: tuple[Migration, ...] = ()
