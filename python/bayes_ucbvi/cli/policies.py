"""What `solve` and `run` share: loading a model, and its policies as tables of named columns."""

from collections.abc import Iterator
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bayes_ucbvi.cli import common

if TYPE_CHECKING:
    from bayes_ucbvi.models.mdp import MDP

Decimal = Annotated[
    str | None, typer.Option(metavar="point|comma", help="A table's decimal mark, if unclear.")
]


def load_model(context: typer.Context) -> "MDP":
    """Return the model that a command's options name. `MODULE:NAME` may be in this folder."""
    from bayes_ucbvi import envs

    given = context.params
    common.import_from(Path.cwd())
    options = {k: given[k] for k in ("horizon", "initial_state", "discount", "sheet", "decimal")}
    titles = common.titles(given["column"])
    return envs.load(given["model"], average=given["average"] or None, columns=titles, **options)


def model_facts(model: str, mdp: "MDP") -> dict[str, Any]:
    sizes = {"states": mdp.states, "actions": mdp.actions}
    return {"model": model} | sizes | mdp.objective.to_record()


def describe_model(model: str, mdp: "MDP") -> str:
    states, actions = common.counted(mdp.states, "state"), common.counted(mdp.actions, "action")
    final = ", final values" * (mdp.final_values is not None)
    return f"{model}: {states}, {actions}, {mdp.objective}{final}"


def policy_header(mdp: "MDP", *values: str) -> list[str]:
    """Return the variables' names and then `values`. A name that is taken says what it is of."""
    spaces, taken = (mdp.state_space, mdp.action_space), ["step", *values]
    taken += spaces[0].names + spaces[1].names
    own = ((space.what, name) for space in spaces for name in space.names)
    return [f"{what}.{name}" if taken.count(name) > 1 else name for what, name in own] + [*values]


def policy_rows(mdp: "MDP", actions: Any, *values: Any) -> Iterator[tuple[Any, ...]]:
    """Return the variables and the values at one step, for each state that is not terminal."""
    columns = mdp.state_space.columns(mdp.state_rows)
    columns += mdp.action_space.columns(mdp.action_space.rows(actions))
    return compress(zip(*columns, *(v.tolist() for v in values), strict=True), ~mdp.terminal)


def write_policy(path: Path, mdp: "MDP", policy: Any, **values: Any) -> None:
    """Write a policy and its named values as CSV: for every step, where there is a horizon."""
    from bayes_ucbvi.files.tables import write_csv

    header = policy_header(mdp, *values)
    if mdp.objective.infinite:
        return write_csv(path, header, policy_rows(mdp, policy, *values.values()))
    by_step = enumerate(zip(policy, *values.values(), strict=False))
    rows = ((step, *row) for step, tables in by_step for row in policy_rows(mdp, *tables))
    write_csv(path, ["step", *header], rows)
