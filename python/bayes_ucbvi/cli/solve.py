"""`bayes-ucbvi solve`."""

from pathlib import Path
from typing import Annotated

import typer

from bayes_ucbvi.base import checks
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.cli import common, policies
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
    decimal: policies.Decimal = None,
    *,
    context: typer.Context,
) -> None:
    """Find the best policy of a known model, and its value."""
    from bayes_ucbvi.models import planning

    one_file = out is not None and out.suffix.lower() == ".csv"
    if out is not None and one_file:
        check_file(out, inputs=[model])
    elif out is not None:
        check_folder(out, "policy.csv", "maps.png", inputs=[model])
    mdp = policies.load_model(context)
    infinite = mdp.objective.infinite
    if infinite and step:
        raise InputError("--step needs a horizon: with none, the policy is the same at every step")
    checks.integer("step", step, 0, mdp.horizon - 1)
    best = planning.solve(mdp, threads=threads, tolerance=tolerance)
    columns = {"value": best.values} | ({} if best.gains is None else {"gain": best.gains})
    header = policies.policy_header(mdp, *columns)
    tables = (table if infinite else table[step] for table in (best.policy, *columns.values()))
    rows = list(policies.policy_rows(mdp, *tables))

    if out is not None:
        policies.write_policy(out if one_file else out / "policy.csv", mdp, best.policy, **columns)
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
