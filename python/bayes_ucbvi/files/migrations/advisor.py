"""Migrations of a stored advisor."""

from bayes_ucbvi.files.migrations import Migration

STEPS: tuple[Migration, ...] = ()
