"""A small table, to print or to write."""

from typing import Any

from bayes_ucbvi.files.atomic import StrPath
from bayes_ucbvi.files.tables import write_csv
from bayes_ucbvi.terminal.results import format_table, print_table


class Records(list[dict[str, Any]]):
    """A list of rows with the same keys. It shows as a table, and `pandas.DataFrame` takes it."""

    def print(self, title: str | None = None) -> None:
        """Print the table on stdout."""
        print_table(title, *self._table())

    def to_csv(self, path: StrPath) -> None:
        """Write the table as a CSV file."""
        write_csv(path, *self._table())

    def __repr__(self) -> str:
        return format_table(*self._table())

    def _table(self) -> tuple[list[str], list[list[Any]]]:
        return list(self[0] if self else ()), [list(row.values()) for row in self]
