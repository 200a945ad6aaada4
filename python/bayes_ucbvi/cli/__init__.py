"""The `bayes-ucbvi` command: its subcommands, and its entry point."""

import io
import sys
import warnings
from collections.abc import Sequence

import typer

from bayes_ucbvi import __version__
from bayes_ucbvi.cli import (
    advise,
    compare,
    failures,
    learn,
    reproduce,
    run,
    solve,
    streams,
    train,
)

_DEBUG = "--debug"

app = typer.Typer(add_completion=False, rich_markup_mode=None)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"bayes-ucbvi {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: bool = typer.Option(
        False, "--version", callback=_print_version, is_eager=True, help="Print the version."
    ),
    debug: bool = typer.Option(
        False, _DEBUG, help="Show the traceback of an error. It may also follow the command."
    ),
) -> None:
    """Learn to act in an unknown decision process, and measure what learning cost."""


app.command()(learn.learn)
app.command()(run.run)
app.command()(solve.solve)
app.command()(compare.compare)
app.command()(advise.advise)
app.command()(train.train)
app.add_typer(reproduce.app, name="reproduce")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. Its exit status is 2 after a mistake, 1 after our bug, 130 after Ctrl-C."""
    given = list(sys.argv[1:] if arguments is None else arguments)
    end = given.index("--") if "--" in given else len(given)
    words = [word for word in given[:end] if word != _DEBUG] + given[end:]
    if words in ([], ["reproduce"]):
        words.append("--help")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for a name outside the locale
    try:
        with warnings.catch_warnings(), streams.only_json_on_stdout("--json" in given[:end]):
            warnings.showwarning = failures.show_warning
            command = typer.main.get_command(app)
            return command.main(words, prog_name="bayes-ucbvi", standalone_mode=False) or 0
    except (Exception, SystemExit) as error:
        return failures.report(error, debug=_DEBUG in given[:end])
