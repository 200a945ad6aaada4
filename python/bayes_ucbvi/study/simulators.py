"""What a study learns on: a model where there is one, and otherwise a simulator."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from bayes_ucbvi import envs
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.base.settings import name_in
from bayes_ucbvi.core import replay_check, simulators
from bayes_ucbvi.core.objective import Objective, Steps, checked_horizon, implied_horizon
from bayes_ucbvi.models.errors import NoModelError
from bayes_ucbvi.models.mdp import MDP
from bayes_ucbvi.workers.user_code import code_digest, function_name, import_object, is_import_path

_GAMES = "ALE/", "MinAtar/"


@dataclass(frozen=True)
class SimulatorSource:
    """A way to make a simulator, and the objective that it is played for.

    Attributes:
        fingerprint: A digest of the code and the constants behind `make`.
        code: The user's function or class in `make`, which workers may lack.
        objective: Its horizon is None if only the simulator ends its episodes.
        is_registered: Whether `make` is Gymnasium's, whose time limit a horizon replaces.
    """

    name: str
    make: Callable[..., Any]
    objective: Objective
    fingerprint: str = ""
    code: object = None
    is_registered: bool = False

    @contextmanager
    def opened(self) -> Iterator[Any]:
        horizon = self.objective.horizon
        replaces = self.is_registered and horizon not in (None, math.inf)
        make = partial(self.make, max_episode_steps=horizon) if replaces else self.make
        with simulators.opened(make) as env:
            yield env

    @cached_property
    def signature(self) -> list[float] | None:
        with self.opened() as env:
            return replay_check.signature(env, self.objective.horizon)


def resolve(given: Any) -> MDP | SimulatorSource | str:
    """Return the model or the simulator that is given, or else a text for `envs.load`."""
    if isinstance(given, str):
        if name_in(given) in envs.BUILT_IN or Path(given).is_file():
            return given
        if given.startswith(_GAMES):
            from bayes_ucbvi.deep import make_env

            return _made_by(partial(make_env, given), given, given)
        if not is_import_path(given):
            return given if _may_have_table(given) else _registered(given)
        text, given = given, import_object(given)
        if not (isinstance(given, MDP) or simulators.is_factory(given)):
            raise InputError(f"{text} must be an MDP, or a function that makes one or a simulator")
    if isinstance(given, MDP | SimulatorSource):
        return given
    return _made_by(given, function_name(given), code_digest(given), given)


def load(
    given: Any,
    horizon: Steps | None = None,
    initial_state: Any = None,
    *,
    discount: float | None = None,
    average: bool | None = None,
) -> MDP | SimulatorSource:
    """Return what `resolve` finds, with the other arguments in place of its own."""
    found = resolve(given)
    if isinstance(found, str):
        return envs.load(found, horizon, initial_state, discount=discount, average=average)
    if isinstance(found, MDP):
        return found.with_options(horizon, initial_state, discount=discount, average=average)
    if initial_state is not None:
        raise InputError("a simulator chooses its own starts, so it takes no initial_state")
    if horizon is None and discount is None and average is None:
        return found
    horizon = implied_horizon(horizon, average)
    horizon = found.objective.horizon if horizon is None else checked_horizon(horizon)
    checked = Objective.checked(horizon or 1, discount, average or False)
    return replace(found, objective=replace(checked, horizon=horizon))


def _may_have_table(text: str) -> bool:
    try:
        MDP.from_gymnasium(text, horizon=1)
    except InputError as error:  # any other cause is for `load` to report
        return not isinstance(error, NoModelError)
    return True


def _made_by(
    make: Callable[..., Any], name: str, digest: str, code: object = None, registered: bool = False
) -> MDP | SimulatorSource:
    """Make one, for its time limit and its classes, which `make` may name only by an id."""
    made = simulators.call("the simulator's factory", make)
    if isinstance(made, MDP):
        return made
    with simulators.opened(lambda: made) as env:
        if simulators.is_vector(env):
            raise InputError("a run plays one episode at a time: make one simulator, no vector")
        simulators.spaces(env)
        objective = Objective(simulators.time_limit(env))
        inner = getattr(env, "unwrapped", env)
        fingerprint = digest + code_digest(type(inner))
    return SimulatorSource(name, make, objective, fingerprint, code, registered)


def _registered(text: str) -> MDP | SimulatorSource:
    import gymnasium
    from gymnasium.envs.registration import load_env_creator

    # Workers get the whole entry, since an id that the user's program registers is unknown there.
    with simulators.call("the simulator", gymnasium.make, text) as env:
        spec = env.spec or gymnasium.spec(text.rpartition(":")[2])
    creator: Any = spec.entry_point
    creator = load_env_creator(creator) if isinstance(creator, str) else creator
    make = partial(gymnasium.make, replace(spec, entry_point=creator))
    digest = code_digest(partial(creator, spec.id, spec.additional_wrappers, **spec.kwargs))
    return _made_by(make, text, digest, creator, registered=True)
