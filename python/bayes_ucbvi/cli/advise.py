"""The flags of `bayes-ucbvi advise`."""

import csv
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from bayes_ucbvi.base import checks
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.cli import common
from bayes_ucbvi.cli.limits import LimitFlags, parse_limit
from bayes_ucbvi.files.outputs import check_file


def _option(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help)


_title, _titles = partial(_option, "COLUMN"), partial(_option, "COLUMN,...")


def advise(
    log: Annotated[
        Path,
        typer.Argument(metavar="LOG", help="One row a decision, as CSV, .xlsx, .ods or Parquet."),
    ],
    state: Annotated[
        list[str] | None, _titles("What the advice may depend on. Default: nothing.")
    ] = None,
    action: Annotated[list[str] | None, _titles("What was done.")] = None,
    reward: Annotated[str | None, _title("What it earned.")] = None,
    cost: Annotated[str | None, _title("What it cost, where less is better.")] = None,
    unit: Annotated[str | None, _title("The machine or customer.")] = None,
    time: Annotated[str | None, _title("The date, or a count of periods.")] = None,
    adjust: Annotated[list[str] | None, _titles("What else was known when deciding.")] = None,
    ignore: Annotated[list[str] | None, _titles("Results, and columns that mean nothing.")] = None,
    weight: Annotated[str | None, _title("How many decisions a row stands for.")] = None,
    propensity: Annotated[
        str | None, _title("The chance with which the action was chosen.")
    ] = None,
    baseline: Annotated[
        str | None, _option("ACTION", "The control arm to beat. Default: the log's practice.")
    ] = None,
    leaves: Annotated[
        int | None, typer.Option(help="Advise a tree of so many leaves at most.")
    ] = None,
    limit: LimitFlags = None,
    forget: common.Forget = None,
    column: common.Columns = None,
    sheet: common.Sheet = None,
    dates: Annotated[
        str | None,
        _option("ORDER", "day-first, month-first or year-first."),
    ] = None,
    decimal: Annotated[str | None, _option("MARK", "point or comma, as 1.250 needs.")] = None,
    period: Annotated[
        str | None,
        _option("LENGTH", "The time between a unit's rows: week, month, a number, or any."),
    ] = None,
    bands: Annotated[
        list[str] | None,
        _option(
            "COLUMN=EDGE,...",
            "Where to cut a measurement into bands. COLUMN=none keeps each value apart.",
        ),
    ] = None,
    allowed: Annotated[
        str | None,
        _option("TABLE", "The actions possible: a file, a sheet or a column."),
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
            "--reward-range",
            metavar="LOW HIGH",
            help="The lowest and greatest reward that a step could pay. Default: the log's.",
        ),
    ] = None,
    actions: Annotated[
        list[str] | None,
        _option("NAME,...", "Actions that the log has never tried."),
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
    apply: Annotated[
        Path | None,
        _option(
            "TABLE", "Write the advice beside each of its rows, to --out or TABLE-advised.csv."
        ),
    ] = None,
    out: Annotated[Path | None, _option("FILE", "Write the advice as .csv or .xlsx.")] = None,
    report: Annotated[
        Path | None, _option("FILE.html", "Write a report to read in a browser.")
    ] = None,
    json: common.Json = False,
) -> None:
    """Say whether to change current practice, and what to try next, from a log of decisions."""
    from bayes_ucbvi.advisor.logged import from_table
    from bayes_ucbvi.cli import advice

    checks.fraction("level", level)
    checks.number("margin", margin or 0, 0)
    if apply is not None and (out is None or out.is_dir()):
        out = (out or apply.parent) / f"{apply.stem}-advised.csv"
    out = _output("--out", out, "advice.csv", (".csv", ".xlsx"), [log, allowed, apply])
    report = _output("--report", report, "report.html", (".html", ".htm"), [log, allowed, apply])
    lists: dict[str, Any] = {
        "state": state,
        "action": action,
        "adjust": adjust,
        "ignore": ignore,
        "actions": actions,
    }
    logged = from_table(
        log,
        **{name: _names(f"--{name}", given) for name, given in lists.items() if given},
        reward=reward,
        cost=cost,
        unit=unit,
        time=time,
        weight=weight,
        propensity=propensity,
        columns=common.titles(column),
        sheet=sheet,
        dates=dates,
        decimal=decimal,
        period=_period(period),
        bands=dict(map(_bands, bands or [])),
        allowed=allowed,
        only_tried=only_tried,
        strict=None,
        baseline=baseline,
        leaves=leaves,
        limits=dict(map(parse_limit, limit or [])),
        forget=forget,
        horizon=horizon,
        discount=discount,
        average=average or None,
        reward_range=reward_range,
        max_return=max_return,
        seed=seed,
    )
    advised = advice.LogAdvice(logged, level, margin, step, draws, algorithm)
    advised.write(report, out, apply)
    if json:
        common.print_json({"log": log} | advised.as_json())
    else:
        advised.print()


def _output(
    flag: str, path: Path | None, name: str, kinds: tuple[str, str], inputs: list[Any]
) -> Path | None:
    if path is None:
        return None
    path = check_file(path / name if path.is_dir() else path, inputs=inputs)
    if path.suffix.lower() not in (*kinds, *(".txt", "") * (flag == "--out")):
        raise InputError(f"{flag} cannot write {path.name}: end its name in {' or '.join(kinds)}")
    return path


def _names(flag: str, lists: list[str]) -> Any:
    try:
        return [name for row in csv.reader(lists, skipinitialspace=True) for name in row]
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
