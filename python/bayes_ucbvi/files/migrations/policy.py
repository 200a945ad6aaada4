"""Migrations of a stored policy."""

from bayes_ucbvi.files.migrations import Migration

STEPS: tuple[Migration, ...] = ()
