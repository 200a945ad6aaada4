"""A small table of results."""

from bayes_ucbvi.terminal.records import Records


class Summary(Records):
    """A list of rows with the same keys. It shows as a table, and `pandas.DataFrame` takes it."""
