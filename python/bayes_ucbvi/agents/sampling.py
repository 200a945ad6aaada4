"""An agent's observed outcomes, copied into the form that evaluation reads."""

import math
from typing import Any

import numpy as np

from bayes_ucbvi.agents.task import Task
from bayes_ucbvi.base import _core, limits
from bayes_ucbvi.base.forks import IMPORTING
from bayes_ucbvi.core.arrays import Flags
from bayes_ucbvi.evaluation.sample import Sample


def sample_of(engine: _core.Agent, task: Task, seed: int, steered: bool) -> Sample:
    """Return the sample, in a unit that is the least power of 2 above every reward."""
    limits.require_memory("evaluating a policy", 200 * task.rows * task.states)
    atoms, reward = engine.seen_atoms()
    layer, state, action, after, ended, count = atoms.T[:6]
    if task.known_rewards is not None and len(task.known_rewards) <= task.layers:
        reward = task.known_rewards[layer % len(task.known_rewards), state, action]
    place = (layer * task.states + state) * task.actions + action
    ends = np.zeros(task.states, np.bool_)
    ends[after] = True
    ends[state] = ends[after[ended == 0]] = False
    after = np.where(ended, task.states, after).astype(np.int32)
    order = np.lexsort((reward, after, place))
    unit = math.ldexp(1, math.frexp(max(map(abs, task.reward_range)))[1])
    ranges, final = (task.continuing, task.terminating), task.final_values
    continuing, terminating = (pair and (pair[0] / unit, pair[1] / unit) for pair in ranges)
    parts: dict[str, Any] = {
        "states": task.states,
        "actions": task.actions,
        "horizon": task.rows,
        "layers": task.layers,
        "average": task.average,
        "seed": seed,
        "threads": engine.threads,
        "final_values": np.zeros(task.states) if final is None else final / unit,
        "continuing": continuing,
        "terminating": terminating,
        "terminates": bool(task.terminates or ended.any() or continuing is None),
        "steered": steered,
        "ends": ends,
        "allowed": allowed_actions(engine, task),
        "place": place[order],
        "next": after[order],
        "reward": reward[order] / unit,
        "count": count[order].astype(float),
    }
    if not task.infinite:
        bounds = engine.return_bounds() / unit
        return Sample(discount=task.discount, unit=unit, bounds=bounds, **parts)

    with IMPORTING:
        from bayes_ucbvi.evaluation import stationary  # it loads SciPy

    rate = stationary.AVERAGE_RATE if task.average else 1 - task.discount or stationary.TOTAL_RATE
    extremes = [reward / rate for reward in continuing or ()] + list(terminating or ())
    cap = math.inf if task.max_return is None else task.max_return / unit
    bounds = np.minimum([[min(extremes)], [max(extremes)]], cap)
    unit *= rate if task.average else 1
    return stationary.StationarySample(discount=1 - rate, unit=unit, bounds=bounds, **parts)


def allowed_actions(engine: _core.Agent, task: Task) -> Flags:
    """Return the available actions that no mask forbids, `(1, S, A)` or `(H, S, A)`."""
    if engine.masks() and not task.infinite:
        limits.require_memory("evaluating a policy", 9 * task.rows * task.mask.size)
        return engine.mean_q_values() > -np.inf
    allowed = task.mask.copy()
    for state, forbidden, _ in engine.masks():
        allowed[state] = task.mask[state]
        allowed[state, forbidden] = False
    return allowed[None]
