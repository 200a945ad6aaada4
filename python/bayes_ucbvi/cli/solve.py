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
    horizon: common.AnyHorizon = None,
    initial_state: common.InitialState = None,
    column: common.Columns = None,
    sheet: common.Sheet = None,
    step: Annotated[int, typer.Option(help="The step whose policy is printed, from 0.")] = 0,
    threads: common.Threads = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="Write every step's policy to this folder or .csv file."),
    ] = None,
    json: common.Json = False,
    discount: common.Discount = None,
    average: common.Average = False,
    tolerance: Annotated[
        float | None, typer.Option(help="With no horizon, the error to prove. Default: 1e-8.")
    ] = None,
) -> None:
    """Find the best policy of a known model, and its value."""
    from bayes_ucbvi import envs
    from bayes_ucbvi.cli import policies
    from bayes_ucbvi.files.tables import write_csv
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
    mdp = envs.load(
        model,
        horizon,
        initial_state,
        discount=discount,
        average=average or None,
        columns=common.titles(column),
        sheet=sheet,
    )
    infinite = mdp.objective.infinite
    if infinite and step:
        raise InputError("--step needs a horizon: with none, the policy is the same at every step")
    checks.integer("step", step, 0, mdp.horizon - 1)
    best = planning.solve(mdp, threads=threads, tolerance=tolerance)
    actions, values = (
        (best.policy, best.values) if infinite else (best.policy[step], best.values[step])
    )
    columns = {"value": values} if best.gains is None else {"value": values, "gain": best.gains}
    header = ("state", "action", *columns)
    rows = list(policies.policy_rows(mdp, actions, *columns.values()))

    if out is not None:
        table = out if one_file else out / "policy.csv"
        if infinite:
            write_csv(table, header, rows)
        else:
            policies.write_policy(table, mdp, best.policy, best.values)
        if one_file:
            common.note(f"wrote {out}")
        elif mdp.grid is None:
            common.note_written(out, "policy.csv")
        else:
            from bayes_ucbvi.plots import grid_maps

            grid_maps(mdp, values=best.values, policy=best.policy, step=step, path=out / "maps.png")
            common.note_written(out, "policy.csv", "maps.png")

    if json:
        policy = [dict(zip(header, row, strict=True)) for row in rows]
        facts = policies.model_facts(model, mdp) | {"value": best.value}
        facts |= {"error": best.error} if infinite else {"step": step}
        common.print_json(facts | {"policy": policy})
        return
    worth = "optimal reward a step" if mdp.average else "optimal value"
    facts = {"model": policies.describe_model(model, mdp), worth: f"{best.value:.12g}"}
    common.print_facts(facts | ({"error": f"at most {best.error:.2g}"} if infinite else {}))
    print()
    title = "Best actions" if infinite else f"Best actions at step {step}"
    common.print_table(title + ", with relative values" * mdp.average, header, rows[:_MOST_ROWS])
    if len(rows) > _MOST_ROWS:
        print(f"and {len(rows) - _MOST_ROWS:,} more states: --out and --json give them all")
