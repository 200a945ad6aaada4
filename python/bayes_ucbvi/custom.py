"""A released path, which programs and pickles name."""

from bayes_ucbvi.agents.custom import Custom, Data

__all__ = ["Custom", "Data"]
