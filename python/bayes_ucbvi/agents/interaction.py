"""A tabular agent's episodes on a Gymnasium environment."""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import Any

import numpy as np

from bayes_ucbvi.base import limits
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core import simulators
from bayes_ucbvi.core.arrays import Floats
from bayes_ucbvi.core.masks import read_mask
from bayes_ucbvi.core.rollout import interact
from bayes_ucbvi.core.space import Space

_MOST_FAILURES_IN_A_ROW = 20


def discrete_spaces(env: Any) -> tuple[Space, Space]:
    """Return the spaces of an environment's states and actions, unless one is continuous."""
    if not hasattr(env, "observation_space"):
        raise InputError(f"env must be an environment, as gymnasium.make returns, not {env!r}")
    if simulators.is_vector(env):
        raise InputError(
            f"env is a vector environment of {env.num_envs} copies, but an agent plays one episode "
            "at a time: pass a single environment, as gymnasium.make returns"
        )
    states, actions = Space.of(env.observation_space, "state"), Space.of(env.action_space, "action")
    for space, given in (states, env.observation_space), (actions, env.action_space):
        if space.is_continuous:
            raise InputError(
                f"the {space.what} space is {given}, but a tabular agent needs a discrete one: "
                "bu.Advisor.for_env and `bayes-ucbvi learn` take continuous variables, and bu.deep "
                "takes long vectors and images"
            )
    return states, actions


def learn(agent: Any, env: Any, length: int, on_failure: simulators.OnFailure) -> Floats:
    """Return an `Agent`'s returns in `length` episodes, or its rewards in so many steps."""
    states, actions = discrete_spaces(env)
    if (states.size, actions.size) != (agent.states, agent.actions):
        raise InputError(
            f"the environment has {states.size} states and {actions.size} actions, "
            f"but the agent has {agent.states} and {agent.actions}"
        )
    low, high = agent.reward_range
    if not isinstance(on_failure, str) and not low <= on_failure <= high:
        raise InputError(f"on_failure must be within reward_range, {low:g} to {high:g}")
    limits.require_memory("the returns", 8 * length)
    return np.fromiter(_returns(agent, env, states, actions, on_failure), np.float64, length)


def _returns(
    agent: Any, env: Any, states: Space, actions: Space, on_failure: simulators.OnFailure
) -> Iterator[float]:
    """Play for ever, and yield each episode's return or each step's reward."""
    infinite, discount, final_values = agent.task.infinite, agent.discount, agent.task.final_values
    taken: tuple[int, int, int] | None  # the last step, state and action
    state, in_a_row = 0, 0
    index_of: Callable[[Any], int] = states.index_of
    value_at: Callable[[int], Any] = actions.value_at
    if "variable" in states.form:  # the usual Discrete spaces need no assembling
        index_of = states.variables[0].position
    if "variable" in actions.form:
        value_at = actions.variables[0].values.__getitem__
    read_flat = lru_cache(1024)(partial(read_mask, actions=actions))

    def act(step: int, observation: Any, given: Any) -> Any:
        nonlocal taken
        is_flat = type(given) is np.ndarray and given.ndim == 1 and given.dtype != object
        mask = read_flat(tuple(given.tolist())) if is_flat else read_mask(given, actions)
        here = state if step else index_of(observation)
        taken = step, here, agent.act(step, here, mask)
        return value_at(taken[2])

    while True:
        taken, total = None, 0.0
        seeds = np.random.SeedSequence([agent.seed, agent.episodes + agent.failures])
        try:
            for step in interact(env, act, agent.horizon, seeds.generate_state(1).item()):
                assert taken is not None
                state = index_of(step.next_state)
                agent.observe(*taken, step.reward, state, step.terminated)
                if infinite:
                    in_a_row = 0
                    yield step.reward
                total += discount**step.step * step.reward
            if step.step + 1 == agent.horizon and not step.terminated and final_values is not None:
                total += discount**agent.horizon * final_values[state]
        except Exception as error:
            if not simulators.is_failure(error):
                raise
            agent.failures, in_a_row = agent.failures + 1, in_a_row + 1
            if taken is not None and not isinstance(on_failure, str):
                agent.observe(*taken, on_failure, taken[1], not agent.average)
                yield on_failure if infinite else total + discount ** taken[0] * on_failure
            elif on_failure == "raise" or in_a_row >= _MOST_FAILURES_IN_A_ROW:
                error.add_note(
                    f"{in_a_row} episodes in a row failed."
                    if on_failure != "raise"
                    else "The agent keeps its data, and its next episode takes another seed. To go "
                    "on past a failure, give on_failure='skip', or the reward that it is worth."
                )
                raise
        else:
            in_a_row = 0
            if not infinite:
                yield total
