"""A released path, which programs and pickles name."""

from bayes_ucbvi.agents.task import Task

__all__ = ["Task"]
