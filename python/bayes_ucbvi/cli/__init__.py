"""The `bayes-ucbvi` command: its subcommands, and how a mistake ends it."""

import sys
from collections.abc import Sequence

import typer

from bayes_ucbvi.cli import compare, reproduce_deep, reproduce_tabular, run, solve, train
from bayes_ucbvi.cli.common import note

app = typer.Typer(add_completion=False, rich_markup_mode=None)
reproduce = typer.Typer(rich_markup_mode=None, help="Run a published experiment again.")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"bayes-ucbvi {version('bayes-ucbvi')}")
        raise typer.Exit


@app.callback()
def _root(
    version: bool = typer.Option(
        False, "--version", callback=_print_version, is_eager=True, help="Print the version."
    ),
) -> None:
    """Learn to act in an unknown episodic decision process, and measure what learning cost."""


app.command()(run.run)
app.command()(solve.solve)
app.command()(compare.compare)
app.command()(train.train)
app.add_typer(reproduce, name="reproduce")
reproduce.command()(reproduce_tabular.five_rooms)
reproduce.command()(reproduce_tabular.theory)
reproduce.command()(reproduce_deep.deep_sea)
reproduce.command()(reproduce_deep.atari)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status: 2 after a mistake, 130 after Ctrl-C."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    if words in ([], ["reproduce"]):
        words.append("--help")
    try:
        command = typer.main.get_command(app)
        return command.main(words, prog_name="bayes-ucbvi", standalone_mode=False) or 0
    except (typer.TyperException, ValueError, OSError, MemoryError, ImportError) as error:
        note("error: " + " ".join(_cause(error).splitlines()))
        return 2


def _cause(error: Exception) -> str:
    if isinstance(error, typer.TyperException):
        return error.format_message()
    if isinstance(error, OSError) and error.filename is not None:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, MemoryError):
        return f"out of memory. {error}".strip()
    return str(error)
