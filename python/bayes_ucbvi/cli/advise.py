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


def _option(metavar: str | None, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help)


_title, _titles = partial(_option, "COLUMN"), partial(_option, "COLUMN,...")
_LOG = typer.Argument(metavar="LOG", help="One row a decision, as CSV, .xlsx, .ods or Parquet.")
_BANDS = _option("COLUMN=EDGE,...", "Where to cut into bands. COLUMN=none keeps each value.")
_TRIED = _option(None, "Rule out an action where the log never takes it.", "--only-tried")
_RANGE = _option("LOW HIGH", "The least and the most that a step could pay. Default: the log's.")
_MARGIN = _option(None, "A gain too small to matter. Default: 2% of what is earned now.")
_ALGORITHM = _option("NAME", common.ALGORITHM_HELP, "--algorithm", "-a")
_APPLY = _option("TABLE", "Write the advice beside each row, to --out or TABLE-advised.csv.")
_PLAIN = (  # flags that are keywords of `Advisor.from_log` as they stand
    *("reward", "cost", "unit", "time", "weight", "propensity", "sheet", "dates", "decimal"),
    *("allowed", "only_tried", "baseline", "leaves", "forget", "horizon", "discount"),
    *("reward_range", "max_return", "seed"),
)
Text = str | None
Texts = list[str] | None


def advise(
    log: Annotated[Path, _LOG],
    state: Annotated[Texts, _titles("What the advice may depend on. Default: nothing.")] = None,
    action: Annotated[Texts, _titles("What was done.")] = None,
    reward: Annotated[Text, _title("What it earned.")] = None,
    cost: Annotated[Text, _title("What it cost, where less is better.")] = None,
    unit: Annotated[Text, _title("The machine or customer.")] = None,
    time: Annotated[Text, _title("The date, or a count of periods.")] = None,
    adjust: Annotated[Texts, _titles("What else was known when deciding. * is the rest.")] = None,
    ignore: Annotated[Texts, _titles("Results, and columns that mean nothing.")] = None,
    weight: Annotated[Text, _title("How many decisions a row stands for.")] = None,
    propensity: Annotated[Text, _title("The chance with which the action was chosen.")] = None,
    baseline: Annotated[Text, _option("ACTION", "The arm to beat. Default: the log's mix.")] = None,
    leaves: Annotated[int | None, _option(None, "Advise a tree of so many leaves at most.")] = None,
    limit: LimitFlags = None,
    forget: common.Forget = None,
    column: common.Columns = None,
    sheet: common.Sheet = None,
    dates: Annotated[Text, _option("ORDER", "day-first, month-first or year-first.")] = None,
    decimal: Annotated[Text, _option("MARK", "point or comma, as 1.250 needs.")] = None,
    period: Annotated[Text, _option("LENGTH", "Between rows: week, month, a number, any.")] = None,
    bands: Annotated[Texts, _BANDS] = None,
    allowed: Annotated[Text, _option("TABLE", "Possible actions: a file, sheet or column.")] = None,
    only_tried: Annotated[bool, _TRIED] = False,
    step: Annotated[int | None, _option(None, "The step to advise on. Default: the first.")] = None,
    horizon: common.AnyHorizon = None,
    discount: common.Discount = None,
    average: common.Average = False,
    reward_range: Annotated[tuple[float, float] | None, _RANGE] = None,
    actions: Annotated[Texts, _option("NAME,...", "Actions that the log has never tried.")] = None,
    max_return: common.MaxReturn = None,
    level: Annotated[float, _option(None, "The probability of the intervals.")] = 0.9,
    margin: Annotated[float | None, _MARGIN] = None,
    draws: Annotated[int | None, _option(None, "For the intervals. Default: up to 1000.")] = None,
    algorithm: Annotated[str, _ALGORITHM] = "bayes-ucbvi",
    seed: common.Seed = 0,
    apply: Annotated[Path | None, _APPLY] = None,
    out: Annotated[Path | None, _option("FILE", "Write the advice as .csv or .xlsx.")] = None,
    report: Annotated[Path | None, _option("FILE.html", "Write a report for a browser.")] = None,
    json: common.Json = False,
) -> None:
    """Say whether to change current practice, and what to try next, from a log of decisions."""
    given = locals()
    from bayes_ucbvi.advisor.logged import from_table
    from bayes_ucbvi.cli import advice

    checks.fraction("level", level)
    checks.number("margin", margin or 0, 0)
    if apply is not None and (out is None or out.is_dir()):
        out = (out or apply.parent) / f"{apply.stem}-advised.csv"
    out = _output("--out", out, "advice.csv", (".csv", ".xlsx"), [log, allowed, apply])
    report = _output("--report", report, "report.html", (".html", ".htm"), [log, allowed, apply])
    lists = "state", "action", "adjust", "ignore", "actions"
    logged = from_table(
        log,
        **{name: given[name] for name in _PLAIN},
        **{name: _names(f"--{name}", given[name]) for name in lists if given[name]},
        columns=common.titles(column),
        period=_period(period),
        bands=dict(map(_bands, bands or [])),
        limits=dict(map(parse_limit, limit or [])),
        average=average or None,
        strict=None,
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
