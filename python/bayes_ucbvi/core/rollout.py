"""The one loop over a simulator, and its twin for a vector of them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from bayes_ucbvi.core import simulators
from bayes_ucbvi.core.objective import Steps
from bayes_ucbvi.core.simulators import call, member_info, read_flag, read_number, unpacked

Act = Callable[[int, Any, Any], Any]
"""Gives the action from the step, the state, and the simulator's mask as it came, or None."""

_SIMULATOR = "the simulator"
_STEP = "state, reward, terminated, truncated, info"


class Step(NamedTuple):
    """One step in the simulator's own values. `truncated` is also set at the horizon."""

    step: int
    state: Any
    action: Any
    reward: float
    next_state: Any
    terminated: bool
    truncated: bool
    info: Mapping[str, Any]
    next_mask: Any


def interact(env: Any, act: Act, horizon: Steps, seed: int | None) -> Iterator[Step]:
    """Reset a simulator, and yield each step of one episode before the next is chosen.

    A simulator may change a state in place, so encode `state` in `act`, and `next_state` at once.
    """
    masks = simulators.mask_method(env)
    state, info = unpacked(call(_SIMULATOR, env.reset, seed=seed), "reset", "state, info")
    mask = _mask(info, state, masks)
    for number in count():
        action = act(number, state, mask)
        answer = unpacked(call(_SIMULATOR, env.step, action), "step", _STEP)
        step = _step(number, state, action, answer, horizon, masks)
        yield step
        if step.terminated or step.truncated:
            return
        state, mask = step.next_state, step.next_mask


def interact_vector(
    env: Any, acts: Sequence[Act], idle: Act, horizon: Steps, seeds: Sequence[int]
) -> Iterator[tuple[int, Step]]:
    """Play one episode on each of a vector's first members, and yield each step with its member.

    A member with no episode, or whose episode is over, takes `idle`'s actions until all are over.
    """
    from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, utils

    size, live = env.num_envs, set(range(len(acts)))
    # Only a vector of separate simulators takes a seed for each, or has members to ask for masks.
    separate = isinstance(env.unwrapped, SyncVectorEnv | AsyncVectorEnv)
    asks = separate and all(env.unwrapped.call("has_wrapper_attr", "action_masks"))
    method = (lambda: env.unwrapped.call("action_masks")) if asks else simulators.mask_method(env)
    seed = [*seeds, *seeds[:1] * (size - len(seeds))] if separate else seeds[0]
    batch, infos = call(_SIMULATOR, env.reset, seed=seed)

    def masks_in(batch: Any, infos: Any) -> list[Any]:
        states = enumerate(utils.iterate(env.observation_space, batch))
        given = [_mask(member_info(infos, i), state) for i, state in states]
        asked = given if method is None else call(_SIMULATOR, method)
        return [other if mask is None else mask for mask, other in zip(given, asked, strict=True)]

    masks = masks_in(batch, infos)
    for number in count():
        states = list(utils.iterate(env.observation_space, batch))
        actions = [
            (acts[i] if i in live else idle)(number, states[i], masks[i]) for i in range(size)
        ]
        room: Any = utils.create_empty_array(env.single_action_space, size)
        joined = utils.concatenate(env.single_action_space, actions, room)
        batch, *outcomes, infos = call(_SIMULATOR, env.step, joined)
        masks = masks_in(batch, infos)
        for i, after in enumerate(utils.iterate(env.observation_space, batch)):
            if i in live:
                info = member_info(infos, i)
                last = info.get("final_obs", after), *(column[i] for column in outcomes)
                step = _step(
                    number, states[i], actions[i], (*last, info.get("final_info", info)), horizon
                )
                if step.terminated or step.truncated:
                    live.remove(i)
                yield i, step._replace(next_mask=masks[i])
        if not live:
            return
        over = np.logical_or(*outcomes[1:])
        if over.any() and env.metadata.get("autoreset_mode") == AutoresetMode.DISABLED:
            batch, fresh = call(_SIMULATOR, env.reset, options={"reset_mask": over})
            masks = [
                pair[bool(was)]
                for *pair, was in zip(masks, masks_in(batch, fresh), over, strict=True)
            ]


def _step(
    number: int, state: Any, action: Any, answer: tuple[Any, ...], horizon: Steps, masks: Any = None
) -> Step:
    after, reward, terminated, truncated, info = answer
    terminated = read_flag("terminated", terminated)
    truncated = read_flag("truncated", truncated) or number + 1 == horizon
    info = info if isinstance(info, Mapping) else {}
    reward, mask = read_number("reward", reward), _mask(info, after, None if terminated else masks)
    return Step(number, state, action, reward, after, terminated, truncated, info, mask)


def _mask(info: Any, state: Any, method: Any = None) -> Any:
    """Return the mask in `info`, in a dictionary state as PettingZoo gives it, or from `method`."""
    for held in info, state:
        for name in simulators.MASK_NAMES if isinstance(held, Mapping) else ():
            if (mask := held.get(name)) is not None:
                return mask
    return None if method is None else call(_SIMULATOR, method)
