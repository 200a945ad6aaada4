"""`bayes-ucbvi advise`."""

import csv
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from bayes_ucbvi.base import checks
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.cli import common
from bayes_ucbvi.files.outputs import check_file

_RANGE = "--reward-range"


class Command(TyperCommand):
    """Takes `--reward-range 0,10` for `--reward-range 0 10`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        words: list[str] = []
        for word in args:
            if word.startswith(f"{_RANGE}="):
                words.append(_RANGE)
                word = word.removeprefix(f"{_RANGE}=")
            words += word.split(",") if words[-1:] == [_RANGE] else [word]
        return super().parse_args(ctx, words)


def _title(help: str) -> Any:
    return typer.Option(metavar="COLUMN", help=help)


def _titles(help: str) -> Any:
    return typer.Option(metavar="COLUMN,...", help=help)


def advise(
    log: Annotated[
        Path,
        typer.Argument(metavar="LOG", help="One row a decision, as CSV, .xlsx, .ods or Parquet."),
    ],
    state: Annotated[list[str] | None, _titles("What was known when deciding.")] = None,
    action: Annotated[list[str] | None, _titles("What was done.")] = None,
    reward: Annotated[str | None, _title("What it earned.")] = None,
    cost: Annotated[str | None, _title("What it cost, where less is better.")] = None,
    unit: Annotated[str | None, _title("The machine or customer.")] = None,
    time: Annotated[str | None, _title("The date, or a count of periods.")] = None,
    column: common.Columns = None,
    sheet: common.Sheet = None,
    dates: Annotated[
        str | None,
        typer.Option(metavar="ORDER", help="day-first or month-first, as 01/02/2024 needs."),
    ] = None,
    period: Annotated[
        str | None,
        typer.Option(
            metavar="LENGTH",
            help="The time between a unit's rows: week, month, a number, or any.",
        ),
    ] = None,
    bands: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN=EDGE,...",
            help="Where to cut a measurement into bands. COLUMN=none keeps each value apart.",
        ),
    ] = None,
    allowed: Annotated[
        str | None,
        typer.Option(metavar="TABLE", help="The actions possible: a file, a sheet or a column."),
    ] = None,
    only_tried: Annotated[
        bool, typer.Option("--only-tried", help="Rule out an action where the log never takes it.")
    ] = False,
    step: Annotated[
        int | None,
        typer.Option(help="The step to advise on, as the log counts them. Default: the first."),
    ] = None,
    horizon: common.AnyHorizon = None,
    discount: common.Discount = None,
    average: common.Average = False,
    reward_range: Annotated[
        tuple[float, float] | None,
        typer.Option(
            _RANGE,
            metavar="LOW HIGH",
            help="The lowest and greatest reward that a step could pay. Default: the log's.",
        ),
    ] = None,
    actions: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME,...", help="Actions that the log has never tried."),
    ] = None,
    max_return: common.MaxReturn = None,
    level: Annotated[float, typer.Option(help="The probability of the intervals.")] = 0.9,
    margin: Annotated[
        float | None,
        typer.Option(help="A gain too small to matter. Default: 2% of what is earned now."),
    ] = None,
    draws: Annotated[
        int | None,
        typer.Option(help="Random draws for the intervals. Default: 1000, or fewer if large."),
    ] = None,
    algorithm: Annotated[
        str, typer.Option("--algorithm", "-a", metavar="NAME", help=common.ALGORITHM_HELP)
    ] = "bayes-ucbvi",
    seed: common.Seed = 0,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the advice as .csv or .xlsx.")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Write a report to read in a browser.")
    ] = None,
    json: common.Json = False,
) -> None:
    """Say whether to change current practice, and what to try next, from a log of decisions."""
    from bayes_ucbvi.agents.log_reading import Request
    from bayes_ucbvi.cli import advice

    checks.fraction("level", level)
    checks.number("margin", margin or 0, 0)
    inputs = [log, *[Path(allowed or "")] * bool(allowed)]
    out = _output("--out", out, "advice.csv", inputs)
    report = _output("--report", report, "report.html", inputs)
    if out is not None and out.suffix.lower() in (".xls", ".ods", ".xlsm", ".html", ".parquet"):
        raise InputError(
            f"--out writes CSV or a workbook: end its name in .csv or .xlsx, not {out.suffix}"
        )
    if report is not None and report.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--report writes a web page: end its name in .html, not {report.name}")
    opened = Request(
        _names("--state", state) or None,
        _names("--action", action) or None,
        reward,
        cost,
        unit,
        time,
        common.titles(column),
        sheet,
        dates,
        _period(period),
        dict(map(_bands, bands or [])),
        _names("--actions", actions),
        allowed,
        only_tried,
    ).opened(log)
    task = {
        "horizon": horizon,
        "reward_range": reward_range,
        "max_return": max_return,
        "seed": seed,
    }
    task |= common.given(discount=discount, average=average or None)
    asked = advice.Asked(log, step, level, margin, draws, algorithm, out, report, json)
    is_released = opened.is_complete and not average and horizon != float("inf")
    (advice.on_episodes if is_released else advice.on_any_log)(opened, task, asked)


def _output(flag: str, path: Path | None, name: str, inputs: list[Path]) -> Path | None:
    if path is None:
        return None
    path = path / name if path.is_dir() else path
    for what, source in zip(("log", "allowed actions"), inputs, strict=False):
        if check_file(path).exists() and source.exists() and path.samefile(source):
            raise InputError(f"{flag} would overwrite the {what}, {source}: name another file")
    return path


def _names(flag: str, lists: list[str] | None) -> list[str]:
    try:
        return [name for row in csv.reader(lists or [], skipinitialspace=True) for name in row]
    except csv.Error as error:
        raise InputError(f"{flag} must be names with commas between them: {error}") from None


def _period(text: str | None) -> str | float | None:
    try:
        return None if text is None else float(text)
    except ValueError:
        return text


def _bands(text: str) -> tuple[str, int | list[float]]:
    title, _, edges = text.rpartition("=")
    try:
        return title, 0 if edges.strip() == "none" else list(map(float, edges.split(",")))
    except ValueError:
        raise InputError(f"--bands takes COLUMN=EDGE,EDGE or COLUMN=none, not {text!r}") from None
