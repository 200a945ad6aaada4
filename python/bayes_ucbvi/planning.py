"""A released path, which programs and pickles name."""

from bayes_ucbvi.models.planning import Solution, evaluate, solve

__all__ = ["Solution", "evaluate", "solve"]
