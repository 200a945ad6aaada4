"""Finding a model from the text that names it."""

import inspect
import math
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from bayes_ucbvi.base.errors import InputError, users_code
from bayes_ucbvi.base.settings import name_in, settings_in
from bayes_ucbvi.core.objective import Steps, implied_horizon
from bayes_ucbvi.envs.chains import chain, deep_sea, river_swim, strens_chain
from bayes_ucbvi.envs.grids import five_rooms, grid_world
from bayes_ucbvi.envs.random import garnet
from bayes_ucbvi.models.errors import NoModelError
from bayes_ucbvi.models.mdp import MDP, Start

BUILT_IN: dict[str, Callable[..., MDP]] = {
    "five-rooms": five_rooms,
    "grid-world": grid_world,
    "river-swim": river_swim,
    "chain": chain,
    "deep-sea": deep_sea,
    "garnet": garnet,
    "strens-chain": strens_chain,
}

_FILE_SUFFIXES = (".csv", ".tsv", ".txt", ".npz", ".xlsx", ".ods", ".parquet")


def load(
    model: str | os.PathLike[str],
    horizon: Steps | None = None,
    initial_state: Start | None = None,
    *,
    discount: float | None = None,
    average: bool | None = None,
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
) -> MDP:
    """Return a built-in task, as `deep-sea:size=20`, or a Gymnasium id's or a file's model.

    A file is a stored model, a table, or a grid world's text map with the suffix `.map`.
    `MODULE:NAME` names an `MDP`, or a function that returns one. `columns`, `sheet` and `decimal`
    are for a table. The other arguments replace the model's own.
    """
    if columns or sheet or decimal:
        table: dict[str, Any] = {"columns": columns, "sheet": sheet, "decimal": decimal}
        return MDP.load(model, horizon, initial_state, discount=discount, average=average, **table)
    mdp = _found(model, implied_horizon(horizon, average), initial_state)
    return mdp.with_options(discount=discount, average=average)


def _found(model: Any, horizon: Steps | None, initial_state: Start | None) -> MDP:
    path = Path(model)
    if isinstance(model, str) and name_in(model) in BUILT_IN:
        return _built_in(model, horizon).with_options(horizon, initial_state)
    if path.suffix.lower() == ".map":
        from bayes_ucbvi.files.archive import reading
        from bayes_ucbvi.files.inputs import protect

        protect(path)
        with reading(path):
            world = grid_world(path.read_text(encoding="utf-8-sig"), horizon=horizon)
        return world.with_options(initial_state=initial_state)
    if not isinstance(model, str) or path.suffix.lower() in _FILE_SUFFIXES or path.is_file():
        return MDP.load(model, horizon, initial_state)

    from bayes_ucbvi.models.gym_table import UnknownIdError
    from bayes_ucbvi.workers.user_code import import_object, is_import_path

    if is_import_path(model):
        found = import_object(model)
        with users_code(model):
            found = found() if callable(found) and _takes_nothing(found) else found
        if not isinstance(found, MDP):
            raise NoModelError(f"{model} is not an MDP, or a function with no arguments for one")
        return found.with_options(horizon, initial_state)
    try:
        return MDP.from_gymnasium(model, horizon, initial_state)
    except UnknownIdError as error:
        raise InputError(
            f"{model!r} is not a file or a built-in model ({', '.join(BUILT_IN)}), and {error}"
        ) from None


def _takes_nothing(function: Callable[..., Any]) -> bool:
    arguments = inspect.signature(function).parameters.values()
    return all(a.default is not a.empty or str(a).startswith("*") for a in arguments)


def _built_in(text: str, horizon: Steps | None) -> MDP:
    name, settings = name_in(text), settings_in(text, last_wins=True)
    parameters = inspect.signature(BUILT_IN[name]).parameters
    kinds = int, int | None, float, Steps, Steps | None
    numeric = [key for key, parameter in parameters.items() if parameter.annotation in kinds]
    for key, value in settings.items():
        if key not in numeric:
            raise InputError(f"{name} has no setting {key!r}: it takes {', '.join(numeric)}")
        whole = parameters[key].annotation is not float and (key, value) != ("horizon", math.inf)
        if type(value) not in ((int,) if whole else (int, float)):
            kind = "a whole number" if whole else "a number"
            raise InputError(f"{key} of {name} must be {kind}, not {str(value)!r}")
    if horizon is not None and "horizon" in numeric:
        settings["horizon"] = horizon
    return BUILT_IN[name](**settings)
