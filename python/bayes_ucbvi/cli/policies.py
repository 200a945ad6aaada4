"""A model's policies as the commands print and write them, with states and actions by name."""

from collections.abc import Iterator, Sequence
from itertools import compress
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from bayes_ucbvi.files.tables import write_csv
from bayes_ucbvi.models.mdp import MDP
from bayes_ucbvi.terminal import counted


def model_facts(model: str, mdp: MDP) -> dict[str, Any]:
    sizes = {"states": mdp.states, "actions": mdp.actions}
    return {"model": model, **sizes, **mdp.objective.to_record()}


def describe_model(model: str, mdp: MDP) -> str:
    states, actions = counted(mdp.states, "state"), counted(mdp.actions, "action")
    final = ", final values" * (mdp.final_values is not None)
    return f"{model}: {states}, {actions}, {mdp.objective}{final}"


def policy_rows(
    mdp: MDP, actions: NDArray[Any], *values: NDArray[Any]
) -> Iterator[tuple[Any, ...]]:
    """State, action and values at one step, for each state in which an episode can go on."""
    state_names: Sequence[str | int] = mdp.state_names or range(mdp.states)
    action_names: Sequence[str | int] = mdp.action_names or range(mdp.actions)
    chosen = (action_names[action] for action in actions.tolist())
    rows = zip(state_names, chosen, *(column.tolist() for column in values), strict=True)
    return compress(rows, ~mdp.terminal)


def write_policy(path: Path, mdp: MDP, policy: NDArray[Any], values: NDArray[Any]) -> None:
    steps = range(mdp.horizon)
    rows = ((step, *row) for step in steps for row in policy_rows(mdp, policy[step], values[step]))
    write_csv(path, ("step", "state", "action", "value"), rows)
