"""`bayes-ucbvi reproduce deep-sea` and `atari`."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from bayes_ucbvi.base import checks
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.base.settings import typed_value
from bayes_ucbvi.cli import common
from bayes_ucbvi.cli.train import ALGORITHM_HELP, Device, parse_deep_algorithm
from bayes_ucbvi.files.outputs import locked_folder

if TYPE_CHECKING:
    from bayes_ucbvi.deep import Algorithm
    from bayes_ucbvi.deep.jobs import Job, Outcome

Key = TypeVar("Key")

_FILES = "runs.csv", "summary.csv"
_Algorithms = Annotated[
    list[str] | None,
    typer.Option(
        "--algorithm", "-a", help=f"{ALGORITHM_HELP} Repeat it for several. Default: all."
    ),
]
_Out = Annotated[
    Path, typer.Option(metavar="FOLDER", help="Write checkpoints and results here, and resume.")
]


def deep_sea(
    sizes: Annotated[str, typer.Option(help="The seas' sizes, with commas.")] = "10,20,30",
    algorithm: _Algorithms = None,
    seeds: common.Seeds = 5,
    episodes: Annotated[int, typer.Option(help="Give up after this many episodes.")] = 1000,
    device: Device = None,
    workers: common.Workers = None,
    scheduler: common.Scheduler = None,
    out: _Out = Path("runs/deep-sea"),
    json: common.Json = False,
) -> None:
    """The episodes that each deep agent needs to solve DeepSea."""
    from bayes_ucbvi.deep import protocols
    from bayes_ucbvi.workers import check_place

    numbers = [_size(size) for size in _listed("sizes", sizes)]
    algorithms = _algorithms(algorithm, "default")
    jobs = protocols.deep_sea_jobs(numbers, algorithms, seeds, episodes, out, device)
    check_place(None, scheduler, workers)
    with locked_folder(out, *_FILES):
        rows = protocols.deep_sea_rows(_run(jobs, workers, scheduler, total=None))
        _report(rows, protocols.deep_sea_summary(rows), out, json)


def atari(
    games: Annotated[
        str | None, typer.Option(help="Such as pong,space_invaders. Default: all 57.")
    ] = None,
    algorithm: _Algorithms = None,
    preset: Annotated[
        str, typer.Option(help="paper, or paper-v1 to resume runs with uncentred RMSProp.")
    ] = "paper",
    frames: Annotated[int, typer.Option(help="Frames a run, four to a step.")] = 200_000_000,
    seeds: common.Seeds = 1,
    evaluation_episodes: Annotated[int, typer.Option(help="Greedy episodes at the end.")] = 10,
    device: Device = None,
    workers: common.Workers = None,
    scheduler: common.Scheduler = None,
    out: _Out = Path("runs/atari"),
    json: common.Json = False,
) -> None:
    """The Atari-57 protocol, and each agent's median human-normalised score."""
    from bayes_ucbvi.deep import protocols
    from bayes_ucbvi.workers import check_place

    names = list(protocols.atari57()) if games is None else _listed("games", games)
    algorithms = _algorithms(algorithm, preset)
    jobs = protocols.atari_jobs(names, algorithms, seeds, frames, evaluation_episodes, out, device)
    total = sum(int(job.steps) for job in jobs.values())
    check_place(None, scheduler, workers)
    with locked_folder(out, *_FILES):
        rows = protocols.atari_rows(_run(jobs, workers, scheduler, total))
        _report(rows, protocols.atari_summary(rows), out, json)


def _listed(name: str, text: str) -> list[str]:
    if not (items := [item.strip() for item in text.split(",") if item.strip()]):
        raise InputError(f"--{name} lists nothing")
    return items


def _size(text: str) -> int:
    return checks.integer("a size", typed_value(text), 1, 10**9)


def _algorithms(texts: list[str] | None, preset: str) -> dict[str, "Algorithm"]:
    from bayes_ucbvi import deep

    return {text: parse_deep_algorithm(text, preset) for text in texts or deep.ALGORITHMS}


def _run(
    jobs: Mapping[Key, "Job"], workers: int | None, scheduler: str | None, total: int | None
) -> dict[Key, "Outcome"]:
    from bayes_ucbvi.deep.jobs import most_at_once, run_jobs
    from bayes_ucbvi.workers import open_executor

    listed = list(jobs.values())
    with (
        open_executor(scheduler=scheduler, workers=workers, jobs=most_at_once(listed)) as pool,
        common.progress_bar("steps", total) as update,
    ):
        return dict(zip(jobs, run_jobs(listed, pool, update), strict=True))


def _report(
    runs: list[dict[str, Any]], summary: list[dict[str, Any]], out: Path, json: bool
) -> None:
    from bayes_ucbvi.files.tables import write_csv

    tables = {"runs": runs, "summary": summary}
    for name, rows in tables.items():
        write_csv(out / f"{name}.csv", rows[0], (row.values() for row in rows))
    common.note_written(out, *_FILES)
    if json:
        common.print_json(tables)
        return
    for name, rows in tables.items():
        header = [column.replace("_", " ") for column in rows[0]]
        common.print_table(name.capitalize(), header, [list(row.values()) for row in rows])
