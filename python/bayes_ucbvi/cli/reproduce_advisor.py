"""`bayes-ucbvi reproduce advisor`."""

from pathlib import Path
from typing import Annotated

import typer

from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.cli import common
from bayes_ucbvi.files.outputs import check_folder

_TITLES = {
    "structure": "Regret in 100 episodes, and the advice's shortfall. The rival is factored PSRL",
    "knowledge": "With a rough model, a misleading one, and a rule of thumb",
    "episodes": "Episodes to a shortfall of 0.05",
    "meaningless": "Where the variables mean nothing: regret, and shortfall",
    "hidden": "Episodes to find a hidden cell",
}


def advisor(
    half: Annotated[str, typer.Option(help="test or tuning.")] = "test",
    task: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this task. May be repeated.")
    ] = None,
    episodes: Annotated[int | None, typer.Option(help="The most that any run plays.")] = None,
    seeds: Annotated[int | None, typer.Option(help="Default: 5.")] = None,
    workers: common.Workers = None,
    scheduler: common.Scheduler = None,
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="Write the results here.")] = Path(
        "runs/advisor"
    ),
    json: common.Json = False,
) -> None:
    """The advisor beside flat learning and factored PSRL, on tasks with named variables."""
    from bayes_ucbvi import plots
    from bayes_ucbvi.reproduce.advisor_suite import HALVES, TEST, TUNING, protocol, report

    asked = task or list(HALVES[checks.choice("--half", half, HALVES)])
    names = dict.fromkeys(checks.choice("--task", name, TUNING | TEST) for name in asked)
    seeds = protocol.SEEDS if seeds is None else checks.integer("--seeds", seeds, 1, 1000)
    if episodes is not None:
        checks.integer("--episodes", episodes, 1, limits.EPISODES)
    check_folder(out, "advisor.png", *(f"{name}.csv" for name in _TITLES))

    results = protocol.run_all(list(protocol.jobs(names, seeds, episodes)), workers, scheduler)
    tables = report.tables(results)
    for name, rows in tables.items():
        rows.to_csv(out / f"{name}.csv")
    plots.save(report.plot(results), out / "advisor.png")
    common.note_written(out, *(f"{name}.csv" for name in tables), "advisor.png")
    if json:
        common.print_json(tables)
        return
    for name, rows in tables.items():
        cells = ([round(x, 3) if isinstance(x, float) else x for x in r.values()] for r in rows)
        common.print_table(_TITLES[name], list(rows[0]), cells)
