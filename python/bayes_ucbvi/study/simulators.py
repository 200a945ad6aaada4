"""What a study learns on: a model where there is one, and otherwise a simulator."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from bayes_ucbvi import envs
from bayes_ucbvi.base.errors import InputError, users_code
from bayes_ucbvi.base.settings import name_in
from bayes_ucbvi.core.objective import Objective, Steps, checked_horizon, implied_horizon
from bayes_ucbvi.models.errors import NoModelError
from bayes_ucbvi.models.mdp import MDP
from bayes_ucbvi.workers.user_code import (
    code_digest,
    function_name,
    import_function,
    is_import_path,
)

_GAMES = "ALE/", "MinAtar/"


@dataclass(frozen=True)
class Simulator:
    """`make()` gives a new environment, and `fingerprint` changes whenever that could.

    `horizon` is None if only the environment ends its episodes. `source` is the user's code in it.
    """

    name: str
    make: Callable[[], Any]
    fingerprint: str
    source: Callable[..., Any] | None = None
    horizon: Steps | None = None
    discount: float = 1.0
    average: bool = False

    @classmethod
    def of_model(cls, mdp: MDP) -> "Simulator":
        return cls("model", mdp.to_gymnasium, "", None, mdp.horizon, mdp.discount, mdp.average)

    @property
    def objective(self) -> Objective:
        return Objective(self.horizon, self.discount, self.average)

    @contextmanager
    def opened(self) -> Iterator[Any]:
        from bayes_ucbvi.advisor import simulators

        with simulators.opened(self.make) as env:
            if hasattr(env, "num_envs"):
                raise InputError("a run plays one episode at a time: make one simulator, no vector")
            simulators.spaces(env)
            yield env


def load(
    given: Any,
    horizon: Steps | None = None,
    initial_state: Any = None,
    *,
    discount: float | None = None,
    average: bool | None = None,
) -> MDP | Simulator:
    """From a model, a factory or a text that names either. The other arguments replace its own."""
    if isinstance(given, Simulator):
        return given
    if isinstance(given, MDP):
        return given.with_options(horizon, initial_state, discount=discount, average=average)
    if isinstance(given, str) and not _names_code(given):
        with suppress(NoModelError):
            return envs.load(given, horizon, initial_state, discount=discount, average=average)
    if initial_state is not None:
        raise InputError("a simulator chooses its own starts, so it takes no initial_state")
    if (horizon := implied_horizon(horizon, average)) is not None:
        horizon = checked_horizon(horizon)
    aim = Objective.checked(horizon or 1, discount, average or False)
    simulator = _named(given, horizon) if isinstance(given, str) else _made_by(given)
    if horizon is None:
        horizon = _time_limit(simulator)
    return replace(simulator, horizon=horizon, discount=aim.discount, average=aim.average)


def is_simulator(given: Any) -> bool:
    """Whether `load` would give a simulator."""
    if not isinstance(given, str):
        return not isinstance(given, MDP)
    if name_in(given) in envs.BUILT_IN or Path(given).is_file():
        return False
    if _names_code(given):
        return True
    try:
        MDP.from_gymnasium(given, horizon=1)
    except InputError as error:  # any other cause is for `load` to report
        return isinstance(error, NoModelError)
    return False


def _names_code(text: str) -> bool:
    if name_in(text) in envs.BUILT_IN or Path(text).is_file():
        return False
    return text.startswith(_GAMES) or is_import_path(text)


def _made_by(factory: Callable[[], Any]) -> Simulator:
    return Simulator(function_name(factory), factory, code_digest(factory), factory)


def _named(text: str, horizon: Steps | None) -> Simulator:
    if text.startswith(_GAMES):
        from bayes_ucbvi.deep import make_env

        return Simulator(text, partial(make_env, text), text)
    if is_import_path(text):
        return _made_by(import_function(text))

    import gymnasium
    from gymnasium.envs.registration import load_env_creator

    # Workers get the whole entry, since an id that the user's program registers is unknown there.
    with users_code("the simulator"), gymnasium.make(text) as env:
        spec = env.spec or gymnasium.spec(text.rpartition(":")[2])
    creator: Any = spec.entry_point
    creator = load_env_creator(creator) if isinstance(creator, str) else creator
    limit = spec.max_episode_steps if horizon in (None, math.inf) else horizon
    spec = replace(spec, entry_point=creator, max_episode_steps=limit)
    identity = partial(creator, spec.id, spec.additional_wrappers, **spec.kwargs)
    return Simulator(text, partial(gymnasium.make, spec), code_digest(identity), creator)


def _time_limit(simulator: Simulator) -> int | None:
    from bayes_ucbvi.advisor.simulators import time_limit

    with simulator.opened() as env, suppress(InputError):
        return time_limit(env)
    return None
