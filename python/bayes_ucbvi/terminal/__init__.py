"""What is printed, in which users' text is never markup."""

from bayes_ucbvi.base.text import printable
from bayes_ucbvi.terminal.progress import progress_bar
from bayes_ucbvi.terminal.results import format_table, print_facts, print_json, print_table
from bayes_ucbvi.terminal.text import counted, note, show

__all__ = [
    "counted",
    "format_table",
    "note",
    "print_facts",
    "print_json",
    "print_table",
    "printable",
    "progress_bar",
    "show",
]
