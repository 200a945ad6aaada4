"""A released path, which programs and pickles name."""

from bayes_ucbvi.agents.experiment import Interrupted, Result, run

__all__ = ["Interrupted", "Result", "run"]
