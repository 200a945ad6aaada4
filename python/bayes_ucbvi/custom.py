"""Tabular algorithms written as one Python function."""

from bayes_ucbvi.agents.custom import Custom, Data

__all__ = ["Custom", "Data"]
