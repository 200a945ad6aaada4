"""The `bayes-ucbvi` command: its subcommands, and how a mistake ends it."""

import io
import sys
import warnings
from collections.abc import Sequence

import typer

from bayes_ucbvi import __version__
from bayes_ucbvi.cli import (
    advise,
    compare,
    reproduce_deep,
    reproduce_suite,
    reproduce_tabular,
    run,
    solve,
    train,
)
from bayes_ucbvi.cli.common import note

app = typer.Typer(add_completion=False, rich_markup_mode=None)
reproduce = typer.Typer(rich_markup_mode=None, help="Run a published experiment again.")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"bayes-ucbvi {__version__}")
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
app.command(cls=advise.Command)(advise.advise)
app.command()(train.train)
app.add_typer(reproduce, name="reproduce")
reproduce.command()(reproduce_tabular.five_rooms)
reproduce.command()(reproduce_tabular.theory)
reproduce.command()(reproduce_suite.suite)
reproduce.command()(reproduce_deep.deep_sea)
reproduce.command()(reproduce_deep.atari)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status: 2 after a mistake, 130 after Ctrl-C."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    if words in ([], ["reproduce"]):
        words.append("--help")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for a name outside the locale
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            command = typer.main.get_command(app)
            return command.main(words, prog_name="bayes-ucbvi", standalone_mode=False) or 0
    except (typer.TyperException, ValueError, OSError, MemoryError, ImportError) as error:
        _say("error", _cause(error))
        return 2


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    from rich.text import Text

    # Gymnasium colours its warnings.
    _say("warning", Text.from_ansi(str(message)).plain.removeprefix("WARN: "))


def _say(kind: str, message: str) -> None:
    note(f"{kind}: {' '.join(message.splitlines())}")


def _cause(error: Exception) -> str:
    if isinstance(error, typer.TyperException):
        return error.format_message()
    if isinstance(error, FileExistsError):
        return f"{error.filename} is a file, where a folder is needed"
    if isinstance(error, OSError) and error.filename is not None:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, MemoryError):
        return f"out of memory. {error}".strip()
    return str(error)
