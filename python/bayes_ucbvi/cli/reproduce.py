"""`bayes-ucbvi reproduce`: the published experiments and the benchmark suites."""

from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bayes_ucbvi.base import checks
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.base.settings import typed_value
from bayes_ucbvi.cli import common
from bayes_ucbvi.cli.algorithm_text import parse_deep_algorithm
from bayes_ucbvi.cli.train import ALGORITHM_HELP, Device
from bayes_ucbvi.files.outputs import check_folder
from bayes_ucbvi.terminal.records import Records

if TYPE_CHECKING:
    from bayes_ucbvi.reproduce.harness import Suite

app = typer.Typer(rich_markup_mode=None, help="Run a published experiment again.")

_Tasks = Annotated[
    list[str] | None, typer.Option(metavar="NAME", help="Only this task. May be repeated.")
]
_PROTOCOLS = "Default: the protocol's."
_Protocol = Annotated[int | None, typer.Option(help=_PROTOCOLS)]
_Out = Annotated[Path, typer.Option(metavar="FOLDER", help="Write the results here, and resume.")]
_DeepAlgorithms = Annotated[
    list[str] | None,
    typer.Option("--algorithm", "-a", help=f"{ALGORITHM_HELP} May be repeated. Default: all."),
]
_DEEP_TITLES = {"runs": "Runs", "summary": "Summary"}


@app.command()
def five_rooms(
    episodes: _Protocol = None,
    seeds: _Protocol = None,
    known_rewards: Annotated[
        bool, typer.Option("--known-rewards/--learned-rewards", help="The theory assumes known.")
    ] = True,
    workers: common.Workers = None,
    scheduler: common.Scheduler = None,
    out: _Out = Path("runs/five-rooms"),
    json: common.Json = False,
) -> None:
    """The paper's regret curves of five algorithms, and our figures beside the published ones."""
    from bayes_ucbvi.reproduce.five_rooms import SUITE
    from bayes_ucbvi.study.results import REPORT_FILES

    check_folder(out, "published.csv", *REPORT_FILES)
    options: dict[str, Any] = {"workers": workers, "scheduler": scheduler}
    studies = SUITE.run(None, episodes, seeds, out, known_rewards=known_rewards, **options)
    studies[""].report(out)
    tables = SUITE.tables(studies)
    facts = {key: studies[""].summary()[0][key] for key in ("episodes", "seeds")}
    results = facts | {"known_rewards": known_rewards, "summary": tables["published"]}
    _report(tables, SUITE.titles, out, results if json else None, *REPORT_FILES)


@app.command()
def theory(
    episodes: _Protocol = None,
    seeds: Annotated[int | None, typer.Option(help="Random models. Default: 20.")] = None,
    workers: common.Workers = None,
    out: _Out = Path("runs/theory"),
    json: common.Json = False,
) -> None:
    """The exact Dirichlet tail between its bounds, and how often Q falls below Q*."""
    from bayes_ucbvi import plots
    from bayes_ucbvi.reproduce import theory

    check_folder(out, "crossing.csv", "optimism.csv", "theory.png")
    sizes = {"models": theory.MODELS, "episodes": theory.EPISODES}
    sizes |= common.given(models=seeds, episodes=episodes)
    with common.progress_bar("models", sizes["models"]) as update:
        found = theory.optimism(**sizes, workers=workers, progress=update)
    rows = Records({"algorithm": name, **each.summary()} for name, each in found.items())
    tables = {"crossing": theory.tails(), "optimism": rows}
    titles = {
        "crossing": f"P(mean >= {theory.THRESHOLD}) and its bounds, by total count",
        "optimism": "Shares below Q*, and V - V* at the start",
    }
    plots.save(theory.plot(tables["crossing"], found), out / "theory.png")
    _report(tables, titles, out, sizes | tables if json else None, "theory.png")


def _add_suite(name: str, module: str, summary: str, **usual: Any) -> None:
    """Add the command that runs the `SUITE` of a module, on tasks from its `HALVES`."""
    usual = {"unit": "episodes", "half": None, "seeds": None} | usual

    @app.command(name, help=summary)
    def command(
        half: Annotated[str | None, typer.Option(help="Only test or tuning.")] = usual["half"],
        task: _Tasks = None,
        length: Annotated[int | None, typer.Option("--" + usual["unit"], help=_PROTOCOLS)] = None,
        seeds: _Protocol = usual["seeds"],
        workers: common.Workers = None,
        scheduler: common.Scheduler = None,
        out: _Out = Path("runs", name),
        json: common.Json = False,
    ) -> None:
        from bayes_ucbvi import plots

        found, figure = import_module(f"bayes_ucbvi.reproduce.{module}"), f"{name}.png"
        suite: Suite = found.SUITE
        tasks = task or (half and found.HALVES[checks.choice("--half", half, found.HALVES)])
        indexes = (str(Path(folder, "study.npz")) for folder in suite.experiments)
        check_folder(out, figure, *(f"{table}.csv" for table in suite.titles), *indexes)
        studies = suite.run(tasks, length, seeds, out, workers=workers, scheduler=scheduler)
        tables = suite.tables(studies)
        plots.save(suite.plot(studies), out / figure)
        results = tables if len(suite.titles) > 1 else {"summary": tables[name]}
        _report(tables, suite.titles, out, results if json else None, figure)


_add_suite("suite", "suite", "The default settings beside their tuned rivals, on fifteen tasks.")
_add_suite("endless", "infinite_horizon_suite", "The same with no horizon.", unit="steps", seeds=16)
_add_suite("advisor", "advisor_suite.protocol", "The advisor beside its rivals.", half="test")


@app.command()
def deep_sea(
    sizes: Annotated[str, typer.Option(help="The seas' sizes, with commas.")] = "10,20,30",
    algorithm: _DeepAlgorithms = None,
    seeds: common.Seeds = 5,
    episodes: Annotated[int, typer.Option(help="Give up after this many episodes.")] = 1000,
    device: Device = None,
    workers: common.Workers = None,
    scheduler: common.Scheduler = None,
    out: _Out = Path("runs/deep-sea"),
    json: common.Json = False,
) -> None:
    """The episodes that each deep agent needs to solve DeepSea."""
    from bayes_ucbvi.reproduce.deep_benchmarks import DeepRuns, deep_sea

    numbers = [checks.integer("a size", typed_value(n), 1, 10**9) for n in _listed("sizes", sizes)]
    runs = DeepRuns(_deep(algorithm, "default"), seeds, out, device, workers, scheduler)
    tables = deep_sea(runs, numbers, episodes)
    _report(tables, _DEEP_TITLES, out, tables if json else None)


@app.command()
def atari(
    context: typer.Context,
    protocol: Annotated[
        str,
        typer.Option(
            help="200m frames on 57 games, or 100k steps on 26. With 100k the defaults are "
            "--preset atari100k --frames 400000 --seeds 5 --out runs/atari-100k."
        ),
    ] = "200m",
    games: Annotated[
        str | None, typer.Option(help=f"Such as pong,space_invaders. {_PROTOCOLS}")
    ] = None,
    algorithm: _DeepAlgorithms = None,
    preset: Annotated[str, typer.Option(help="The settings to start from.")] = "paper",
    frames: Annotated[int, typer.Option(help="Frames a run, four to a step.")] = 200_000_000,
    seeds: common.Seeds = 1,
    evaluation_episodes: Annotated[int, typer.Option(help="Greedy episodes at the end.")] = 10,
    device: Device = None,
    workers: common.Workers = None,
    scheduler: common.Scheduler = None,
    out: _Out = Path("runs/atari"),
    json: common.Json = False,
) -> None:
    """An Atari protocol, and each agent's human-normalised scores."""
    from bayes_ucbvi.plots import save
    from bayes_ucbvi.reproduce.atari import PROTOCOLS, atari
    from bayes_ucbvi.reproduce.deep_benchmarks import DeepRuns

    plan = PROTOCOLS[checks.choice("--protocol", protocol.lower(), PROTOCOLS)]
    flags: dict[str, Any] = {"preset": preset, "frames": frames, "seeds": seeds, "out": out}
    typed = (n for n in flags if getattr(context.get_parameter_source(n), "name", "") != "DEFAULT")
    plan = plan._replace(**{name: flags[name] for name in typed})
    check_folder(out := plan.out, "atari.png")
    names = plan.games if games is None else _listed("games", games)
    runs = DeepRuns(_deep(algorithm, plan.preset), plan.seeds, out, device, workers, scheduler)
    tables, figure = atari(runs, names, plan.frames, evaluation_episodes)
    save(figure, out / "atari.png")
    _report(tables, _DEEP_TITLES, out, tables if json else None, "atari.png")


def _report(
    tables: Mapping[str, Records], titles: Mapping[str, str], out: Path, json: Any, *written: str
) -> None:
    """Write the tables. Print them, or else `json` if that is given."""
    for name, rows in tables.items():
        rows.to_csv(out / f"{name}.csv")
    common.note_written(out, *(f"{name}.csv" for name in tables), *written)
    if json is not None:
        common.print_json(json)
        return
    for name, rows in tables.items():
        rows.print(titles[name])


def _listed(name: str, text: str) -> list[str]:
    if not (items := [item.strip() for item in text.split(",") if item.strip()]):
        raise InputError(f"--{name} lists nothing")
    return items


def _deep(texts: list[str] | None, preset: str) -> dict[str, Any]:
    from bayes_ucbvi import deep

    return {text: parse_deep_algorithm(text, preset) for text in texts or deep.ALGORITHMS}
