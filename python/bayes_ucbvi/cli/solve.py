"""`bayes-ucbvi solve`."""

from pathlib import Path
from typing import Annotated

import typer

from bayes_ucbvi.base import checks
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.cli import common
from bayes_ucbvi.files.outputs import check_file, check_folder

_MOST_ROWS = 25


def solve(
    model: common.Model,
    horizon: common.Horizon = None,
    initial_state: common.InitialState = None,
    step: Annotated[int, typer.Option(help="The step whose policy is printed, from 0.")] = 0,
    threads: common.Threads = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="Write every step's policy to this folder or .csv file."),
    ] = None,
    json: common.Json = False,
) -> None:
    """Find the best policy of a known model, and its value."""
    from bayes_ucbvi import envs
    from bayes_ucbvi.cli import policies
    from bayes_ucbvi.models import planning

    one_file = out is not None and out.suffix.lower() == ".csv"
    if out is not None and not one_file:
        check_folder(out, "policy.csv", "maps.png")
    elif (
        out is not None
        and check_file(out).exists()
        and Path(model).exists()
        and out.samefile(model)
    ):
        raise InputError(f"--out would overwrite the model, {model}: name another file")
    mdp = envs.load(model, horizon, initial_state)
    checks.integer("step", step, 0, mdp.horizon - 1)
    best = planning.solve(mdp, threads=threads)

    if out is not None and one_file:
        policies.write_policy(out, mdp, best.policy, best.values)
        common.note(f"wrote {out}")
    elif out is not None:
        policies.write_policy(out / "policy.csv", mdp, best.policy, best.values)
        names = ["policy.csv"]
        if mdp.grid is not None:
            from bayes_ucbvi.plots import grid_maps

            grid_maps(mdp, values=best.values, policy=best.policy, step=step, path=out / "maps.png")
            names.append("maps.png")
        common.note_written(out, *names)

    header = ("state", "action", "value")
    rows = list(policies.policy_rows(mdp, best.policy[step], best.values[step]))
    if json:
        policy = [dict(zip(header, row, strict=True)) for row in rows]
        facts = policies.model_facts(model, mdp)
        common.print_json(facts | {"value": best.value, "step": step, "policy": policy})
        return
    common.print_facts(
        {"model": policies.describe_model(model, mdp), "optimal value": f"{best.value:.12g}"}
    )
    print()
    common.print_table(f"Best actions at step {step}", header, rows[:_MOST_ROWS])
    if len(rows) > _MOST_ROWS:
        print(f"and {len(rows) - _MOST_ROWS:,} more states: --out and --json give them all")
