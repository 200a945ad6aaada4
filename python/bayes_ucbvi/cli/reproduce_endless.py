"""`bayes-ucbvi reproduce endless`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from bayes_ucbvi.base import checks
from bayes_ucbvi.cli import common
from bayes_ucbvi.files.outputs import check_folder


def infinite(
    task: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this task. May be repeated.")
    ] = None,
    steps: Annotated[int | None, typer.Option(help="Default: each task's own.")] = None,
    seeds: common.Seeds = 16,
    workers: common.Workers = None,
    scheduler: common.Scheduler = None,
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="Write the results here.")] = Path(
        "runs/endless"
    ),
    json: common.Json = False,
) -> None:
    """The default settings beside PSRL and UCRL2, on tasks with no end."""
    from bayes_ucbvi.reproduce import endless_report
    from bayes_ucbvi.reproduce import endless_suite as protocol
    from bayes_ucbvi.study import compare

    check_folder(out, "endless.csv", "endless.png", "longer/study.npz")
    tasks = protocol.TUNING | protocol.TEST
    models = {name: tasks[checks.choice("--task", name, tasks)].make() for name in task or tasks}
    lengths = {name: tasks[name].steps if steps is None else steps for name in models}
    options: dict[str, Any] = {"seeds": seeds, "workers": workers, "scheduler": scheduler}

    study = compare(models, protocol.ALGORITHMS, out=out, steps=lengths, **options)
    lengths = {name: protocol.LONGER * length for name, length in lengths.items()}
    default = {"default": protocol.ALGORITHMS["default"]}
    longer = compare(models, default, out=out / "longer", steps=lengths, **options)

    rows = endless_report.table(study, longer)
    rows.to_csv(out / "endless.csv")
    study.plot(out / "endless.png")
    common.note_written(out, "endless.csv", "endless.png")
    if json:
        common.print_json({"summary": rows})
    else:
        cells = ([round(x, 2) if isinstance(x, float) else x for x in row.values()] for row in rows)
        common.print_table("Mean total regret", list(rows[0]), cells)
