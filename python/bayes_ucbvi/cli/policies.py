"""A model's policies as the commands print and write them, with states and actions by name."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from bayes_ucbvi.files.tables import write_csv
from bayes_ucbvi.models.mdp import MDP
from bayes_ucbvi.terminal import counted


def model_facts(model: str, mdp: MDP) -> dict[str, Any]:
    return {"model": model, "states": mdp.states, "actions": mdp.actions, "horizon": mdp.horizon}


def describe_model(model: str, mdp: MDP) -> str:
    states, actions = counted(mdp.states, "state"), counted(mdp.actions, "action")
    return f"{model}: {states}, {actions}, horizon {mdp.horizon:,}"


def policy_rows(
    mdp: MDP, actions: NDArray[Any], values: NDArray[Any]
) -> Iterator[tuple[str | int, str | int, float]]:
    """State, action and value at one step, for each state in which an episode can go on."""
    state_names: Sequence[str | int] = mdp.state_names or range(mdp.states)
    action_names: Sequence[str | int] = mdp.action_names or range(mdp.actions)
    rows = zip(state_names, actions.tolist(), values.tolist(), mdp.terminal, strict=True)
    return ((state, action_names[action], value) for state, action, value, over in rows if not over)


def write_policy(path: Path, mdp: MDP, policy: NDArray[Any], values: NDArray[Any]) -> None:
    steps = range(mdp.horizon)
    rows = ((step, *row) for step in steps for row in policy_rows(mdp, policy[step], values[step]))
    write_csv(path, ("step", "state", "action", "value"), rows)
