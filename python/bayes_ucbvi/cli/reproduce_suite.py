"""`bayes-ucbvi reproduce suite`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from bayes_ucbvi.base import checks
from bayes_ucbvi.cli import common
from bayes_ucbvi.files.outputs import check_folder


def suite(
    task: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this task. May be repeated.")
    ] = None,
    episodes: Annotated[int | None, typer.Option(help="Default: each task's own.")] = None,
    seeds: Annotated[int | None, typer.Option(help="Default: 8, and 100 on tiny tasks.")] = None,
    workers: common.Workers = None,
    scheduler: common.Scheduler = None,
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="Write the results here.")] = Path(
        "runs/suite"
    ),
    json: common.Json = False,
) -> None:
    """The default settings beside their tuned rivals, on fifteen tasks."""
    from bayes_ucbvi import plots
    from bayes_ucbvi.reproduce import suite as protocol
    from bayes_ucbvi.reproduce import suite_report
    from bayes_ucbvi.study import compare

    check_folder(out, "suite.csv", "suite.png", "longer/study.npz")
    tasks = protocol.TUNING | protocol.TEST
    models = {name: tasks[checks.choice("--task", name, tasks)].make() for name in task or tasks}
    tiny = {name: mdp for name, mdp in models.items() if mdp.states <= protocol.TINY_STATES}
    lengths = {name: tasks[name].episodes if episodes is None else episodes for name in models}
    usual, more = (protocol.SEEDS, protocol.TINY_SEEDS) if seeds is None else (seeds, seeds)
    where: dict[str, Any] = {"workers": workers, "scheduler": scheduler}

    counts = {name: more if name in tiny else usual for name in models}
    study, longer = compare(models, protocol.ALGORITHMS, lengths, counts, out, **where), None
    if tiny:
        lengths = {name: protocol.LONGER * lengths[name] for name in tiny}
        default = {"default": protocol.ALGORITHMS["default"]}
        longer = compare(tiny, default, lengths, more, out / "longer", **where)

    rows = suite_report.table(study, longer)
    rows.to_csv(out / "suite.csv")
    plots.save(suite_report.plot(study), out / "suite.png")
    common.note_written(out, "suite.csv", "suite.png")
    if json:
        common.print_json({"summary": rows})
    else:
        cells = ([_rounded(value) for value in row.values()] for row in rows)
        common.print_table("Mean regret over PSRL's", list(rows[0]), cells)


def _rounded(value: object) -> object:
    return round(value, 2) if isinstance(value, float) else value
