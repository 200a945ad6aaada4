"""Taking up a stored run, once it is shown to be this advisor's own future."""

import inspect
import numbers
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from bayes_ucbvi.advisor import store
from bayes_ucbvi.advisor.learner import Learner
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core import simulators
from bayes_ucbvi.core.replay_check import MAX_STEPS, has_changed
from bayes_ucbvi.core.rollout import interact, interact_vector
from bayes_ucbvi.core.stored_rules import OtherFunctionError
from bayes_ucbvi.core.transitions import Transitions
from bayes_ucbvi.files.archive import Record, read_archive, reading


def restored(learner: Learner, record: Record) -> Learner:
    """Return a stored learner, with this one's functions."""
    problem, equations = learner.declared, learner.equations
    return store.from_record(
        record,
        learner.threads,
        baseline=problem.baseline and problem.baseline.function,
        allowed=problem.allowed and problem.allowed.function,
        equations=equations and equations.equations,
        events=equations and equations.events,
    )


def resumed(learner: Learner, file: Path, env: Any) -> Learner:
    """Return the learner in `file` if it has gone further than this one, and else this one."""
    record = read_archive(file, "advisor")
    given = {name: getattr(learner.declared, name) is not None for name in ("baseline", "allowed")}
    with reading(file):
        lacking = [name for name in given if given[name] != record[0]["problem"][name]]
        difference = f"another {lacking[0]}" if lacking else None
        try:
            stored = learner if lacking else restored(learner, record)
        except OtherFunctionError as error:
            stored, difference = learner, f"another {error.name}"
    is_later = stored.steps > learner.steps or stored.played > learner.played
    difference = difference or _difference(learner, stored)
    if not difference and is_later and not _is_same_simulator(stored, env):
        difference = "episodes of another simulator"
    if difference:
        raise InputError(
            f"{file} holds an advisor with {difference}: go on with it by Advisor.load, or name "
            "another place"
        )
    if not is_later:
        return learner
    for source in learner.sources[len(stored.sources) :]:
        stored.borrow(source)
    return stored


def description(env: Any) -> dict[str, Any]:
    """Return what a simulator says of itself: its class, its id, and its plain arguments."""
    inner = getattr(env, "unwrapped", env)
    inner = getattr(inner, "envs", [inner])[0]
    inner = getattr(inner, "unwrapped", inner)
    try:
        names = list(inspect.signature(type(inner)).parameters)
    except (TypeError, ValueError):
        names = []
    given = {name: getattr(inner, name, None) for name in names}
    return {
        "class": type(inner).__name__,
        "id": getattr(getattr(inner, "spec", None), "id", None),
        "arguments": {k: repr(v) for k, v in given.items() if isinstance(v, numbers.Real)},
    }


def _difference(ours: Learner, stored: Learner) -> str | None:
    mine, theirs = ours.declared, stored.declared
    if _variables(ours) != _variables(stored):
        return "other variables"
    settings = mine.settings() | {"seed": ours.seed}
    for name, value in (theirs.settings() | {"seed": stored.seed}).items():
        if value != settings[name]:
            return f"{name}={value!r}"
    if (ours.equations is None) != (stored.equations is None):
        return "other equations"
    common = slice(min(ours.steps, stored.steps))
    if not _are_equal(ours.data.take(common), stored.data.take(common)):
        return "other episodes"
    if len(stored.sources) > len(ours.sources):
        return "more borrowed"
    # A simulator that is borrowed gives the same steps only within one release.
    if stored.origin and not all(
        _are_equal(mine.data, theirs.data)
        for mine, theirs in zip(ours.sources, stored.sources, strict=False)
    ):
        return "something else borrowed"
    return None


def _variables(learner: Learner) -> list[object]:
    problem = learner.declared
    spaces = (space for space in (problem.states, problem.actions, problem.tune) if space)
    return [
        (
            space.form,
            [(v.name, list(v.values), v.edges, v.real and v.real.low) for v in space.variables],
        )
        for space in spaces
    ]


def _are_equal(first: Transitions, second: Transitions) -> bool:
    names = "step", "state", "action", "reward", "next_state"
    return all(np.array_equal(getattr(first, name), getattr(second, name)) for name in names)


def _is_same_simulator(stored: Learner, given: Any) -> bool:
    """Replay the first episode's actions on its seed. A simulator that does not repeat itself is
    known by its description instead.
    """
    if not stored.origin or "seed" not in stored.origin:
        return True
    data = stored.data.take(slice(stored.origin["first"], None))
    data = data.take(np.flatnonzero(data.episode == data.episode[:1])[:MAX_STEPS])
    with simulators.opened(given) as env:
        first = _replay(stored, env, data)
        if not has_changed(first, np.c_[data.next_state, data.reward]):
            return True
        if np.array_equal(first, _replay(stored, env, data)):
            return False
        return bool(description(env) == stored.origin["simulator"])


def _replay(stored: Learner, env: Any, data: Transitions) -> np.ndarray:
    assert stored.origin is not None
    problem, seed, found = stored.problem, stored.origin["seed"], []

    def act(step: int, state: Any, mask: Any) -> Any:
        if has_changed(row := problem.states.row(state, extend=True), data.state[step]):
            found.append((*row, np.inf))
            raise InputError("it has strayed, and the stored action may not be allowed here")
        return problem.actions.value(data.action[step])

    steps = interact(env, act, len(data), seed)
    if simulators.is_vector(env):
        every = interact_vector(env, [act] * env.num_envs, act, len(data), [seed] * env.num_envs)
        steps = (step for member, step in every if member == 0)
    with suppress(InputError):
        for step in islice(steps, len(data)):
            reward = problem.checked_reward(step.reward)
            found.append((*problem.states.row(step.next_state, extend=True), reward))
    return np.array(found)
