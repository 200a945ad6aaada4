"""Taking a sample from an agent's engine."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.agents.record import allowed_actions
from bayes_ucbvi.agents.task import Range, Task
from bayes_ucbvi.base import _core, limits
from bayes_ucbvi.base.forks import IMPORTING
from bayes_ucbvi.evaluation.sample import Floats, Sample


def sample_of(engine: _core.Agent, task: Task, seed: int, steered: bool) -> Sample:
    objective, horizon = task.objective, task.rows
    limits.require_memory("judging a policy", 200 * horizon * task.states)
    atoms, reward = engine.seen_atoms()
    layer, state, action, after, ended, count = atoms.T[:6]
    layers = horizon if task.stage_dependent else 1
    if task.known_rewards is not None and len(task.known_rewards) <= layers:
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
        "horizon": horizon,
        "layers": layers,
        "average": objective.average,
        "seed": seed,
        "threads": engine.threads,
        "final_values": np.zeros(task.states) if final is None else final / unit,
        "continuing": continuing,
        "terminating": terminating,
        "terminates": bool(task.terminates or ended.any() or continuing is None),
        "steered": steered,
        "ends": ends,
        "allowed": _allowed(engine, task),
        "place": place[order],
        "next": after[order],
        "reward": reward[order] / unit,
        "count": count[order].astype(float),
    }
    if not objective.infinite:
        bounds = engine.return_bounds() / unit
        return Sample(discount=objective.discount, unit=unit, bounds=bounds, **parts)

    with IMPORTING:
        from bayes_ucbvi.evaluation import chains, infinite_horizon  # they load SciPy

    loss = 1 - objective.discount or infinite_horizon.TOTAL_LOSS
    cap = math.inf if task.max_return is None else task.max_return / unit
    if objective.average:
        loss, cap, unit = (
            infinite_horizon.AVERAGE_LOSS,
            math.inf,
            unit * infinite_horizon.AVERAGE_LOSS,
        )
    return infinite_horizon.Endless(
        discount=1 - loss,
        unit=unit,
        bounds=_endless_bounds(continuing, terminating, loss, cap),
        solver=chains.Solver(task.states),
        **parts,
    )


def _endless_bounds(
    going_on: Range | None, ending: Range | None, loss: float, cap: float
) -> Floats:
    extremes = [reward / loss for reward in going_on or ()] + list(ending or ())
    return np.minimum([[min(extremes)], [max(extremes)]], cap)


def _allowed(engine: _core.Agent, task: Task) -> NDArray[np.bool_]:
    if not engine.masks():
        return np.ascontiguousarray(task.mask[None])
    if task.infinite:
        return allowed_actions(engine, task)[None]
    limits.require_memory("judging a policy", 9 * task.rows * task.states * task.actions)
    return engine.mean_q_values(None) > -np.inf
