"""`bayes-ucbvi compare`."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.base.settings import typed_value
from bayes_ucbvi.cli import common
from bayes_ucbvi.files.outputs import check_folder, locked_folder

if TYPE_CHECKING:
    from bayes_ucbvi.study import Study

_ALGORITHM_HELP = (
    f"{common.ALGORITHM_HELP} Or advisor, bayes-ucbdqn, bootstrapped-dqn or double-dqn. Repeat it. "
    "Default: bayes-ucbvi, psrl, ucbvi and rlsvi, or with no horizon bayes-ucbvi, psrl and ucrl2."
)
_MODELS_HELP = "Models, Gymnasium ids or MODULE:FACTORY; or one .toml file that flags override."
_FAILURE_HELP = "If a simulator raises or gives a NaN: raise (the default), skip, or a last reward."


def compare(
    models: Annotated[list[str], typer.Argument(metavar="MODEL...", help=_MODELS_HELP)],
    algorithm: Annotated[
        list[str] | None, typer.Option("--algorithm", "-a", metavar="NAME", help=_ALGORITHM_HELP)
    ] = None,
    episodes: Annotated[int | None, typer.Option(help="Episodes a run. Default: 1000.")] = None,
    seeds: Annotated[int | None, typer.Option(help="How many seeds. Default: 4.")] = None,
    seed: Annotated[int | None, typer.Option(help="The first seed. Default: 0.")] = None,
    horizon: common.AnyHorizon = None,
    initial_state: common.InitialState = None,
    max_return: common.MaxReturn = None,
    known_rewards: common.KnownRewards = False,
    workers: common.Workers = None,
    scheduler: common.Scheduler = None,
    out: common.Out = None,
    json: common.Json = False,
    steps: common.RunSteps = None,
    discount: common.Discount = None,
    average: common.Average = False,
    forget: common.Forget = None,
    reward_range: common.RewardRange = None,
    terminates: Annotated[
        bool | None, typer.Option(help="Whether a simulator's episodes can end early.")
    ] = None,
    against: Annotated[
        str | None, typer.Option(metavar="NAME", help="Also give the differences from this one.")
    ] = None,
    on_failure: Annotated[str | None, typer.Option(metavar="ACTION", help=_FAILURE_HELP)] = None,
) -> None:
    """Run algorithms on models over several seeds. With --out, a rerun does only what is left."""
    flags = common.given(**locals())
    from bayes_ucbvi.cli import study_file

    if out is not None:
        check_folder(out)  # before the models are built
    # A switch that is off is not a setting, so it leaves the file's as it is.
    off = [name for name in ("average", "known_rewards") if not flags[name]]
    flags = {k: v for k, v in flags.items() if k not in ("models", "algorithm", "json", *off)}
    flags |= common.given(algorithms=algorithm, on_failure=on_failure and typed_value(on_failure))
    if not any(model.lower().endswith(".toml") for model in models):
        arguments = study_file.arguments({"models": models}, flags)
    elif len(models) == 1:
        arguments = study_file.read(Path(models[0]), flags)
    else:
        raise InputError("give either models or one .toml file")
    print_study(run_study(**arguments), json, arguments.get("against"))


def run_study(
    models: Mapping[str, Any], algorithms: Mapping[str, Any], out: Path | None, **options: Any
) -> "Study":
    """Run `compare`, and then write its tables and plot in `out`."""
    from bayes_ucbvi import study
    from bayes_ucbvi.study.results import REPORT_FILES

    against = options.pop("against", None)
    if out is not None:
        check_folder(out, *REPORT_FILES)
    try:
        results = study.compare(models, algorithms, out=out, **options)
    except KeyboardInterrupt:
        kept = f"the same command goes on from {out}" if out else "--out would have kept the runs"
        common.note(f"interrupted: {kept}")
        raise
    if out is not None:
        with locked_folder(out):
            results.report(out, against=against)
        common.note_written(out, *REPORT_FILES)
    return results


def print_study(study: "Study", json: bool, against: str | None = None) -> None:
    summary = study.summary()
    differences = [] if against is None else study.differences(against)
    if json:
        rows = [
            row | {"settings": study.settings(row["model"], row["algorithm"])} for row in summary
        ]
        common.print_json({"summary": rows} | ({"differences": differences} if against else {}))
        return
    known = [row for row in summary if row["regret"] is not None]
    _print_rows("Total regret", known, ("regret", "low", "high", "final_regret"))
    unknown = [row for row in summary if row["regret"] is None]
    returns = "mean_return", "return_low", "return_high", "final_return"
    _print_rows("Mean return", unknown, (*returns, *summary[0].keys() & {"failures"}))
    columns = "measure", "difference", "low", "high", "wins", "losses"
    _print_rows(f"Minus {against}, paired by seed", differences, columns)


def _print_rows(title: str, rows: list[dict[str, Any]], columns: tuple[str, ...]) -> None:
    if not rows:
        return
    # Sizes that every row shares go in the title, so that the table fits a terminal.
    counts = [key for key in ("seeds", "episodes", "steps") if any(row.get(key) for row in rows)]
    shared = [key for key in (*counts[1:], "seeds") if len({row[key] for row in rows}) == 1]
    sizes = "".join(f"{common.counted(rows[0][key], key.removesuffix('s'))}, " for key in shared)
    keys = ["model", "algorithm", *(key for key in counts if key not in shared), *columns]
    common.print_table(
        f"{title}: {sizes}mean and 95% interval",
        [key.removeprefix("return_") for key in keys],
        ([row[key] for key in keys] for row in rows),
    )
