"""Transitions from small processes whose truth is known, for the tests of models and planners."""

import numpy as np

import bayes_ucbvi as bu
from bayes_ucbvi.core.problem import Problem
from bayes_ucbvi.core.transitions import Transitions
from bayes_ucbvi.dynamics import explain, fit_model
from bayes_ucbvi.optimise import Planner

DEMAND = {0: 0.2, 1: 0.5, 2: 0.3}


def random_rows(space, count, rng):
    """Uniform over each variable's values, or between its ends, or from -1 to 1."""
    columns = [
        rng.uniform(max(v.real.low, -1), min(v.real.high, 1), count)
        if v.real
        else rng.choice(v.numbers, count)
        for v in space.variables
    ]
    return np.column_stack(columns)


def scattered(problem, step, count=600, seed=0):
    """Random pairs. `step(rng, *state, *action)` gives the reward, next columns and any endings."""
    rng = np.random.default_rng(seed)
    states, actions = (random_rows(s, count, rng) for s in (problem.states, problem.actions))
    reward, after, *ended = step(rng, *states.T, *actions.T)
    ended = ended[0] if ended else np.zeros(count, bool)
    steps = np.zeros(count, int)
    return Transitions.of(steps, states, actions, reward, np.column_stack(after), ended)


def played(problem, step, start, episodes, horizon=None, seed=0):
    """Random episodes from one start, with `step(rng, t, *state, *action)` on columns."""
    rng, states, parts = np.random.default_rng(seed), np.tile(start, (episodes, 1)) * 1.0, []
    for now in range(horizon or problem.horizon):
        actions = random_rows(problem.actions, episodes, rng)
        reward, after = step(rng, now, *states.T, *actions.T)
        after = np.column_stack(after)
        parts.append((np.full(episodes, now), states, actions, reward, after))
        states = after
    columns = [np.stack(column, 1) for column in zip(*parts, strict=True)]
    columns = [column.reshape(-1, *column.shape[2:]) for column in columns]
    return Transitions.of(*columns, np.zeros(len(columns[0]), bool))


def explained(problem, data):
    return explain(fit_model(problem, data), 1, len(data))


def advised(problem, data, caution=1.0):
    return Planner(problem, data).recommend(fit_model(problem, data), caution)


def means(model, states, actions, step=0):
    """The predicted mean reward, next state and chance of ending of each pair."""
    found = model.predict(np.array(states, float), np.array(actions, float), step, 256)
    columns = found.reward, *found.next_state.T, found.terminated
    reward, *after, ends = (np.bincount(found.pair, found.probability * x) for x in columns)
    return reward, np.transpose(after), ends


def store(state, action, event):
    shelf = min(state["stock"] + action["order"], 5)
    sold = min(shelf, event["demand"])
    reward = 3 * sold - action["order"] - 0.3 * shelf
    return {"stock": shelf - sold}, reward, False, {"short": event["demand"] - sold}


def store_problem(**options):
    options = {"horizon": 6, "limits": {"short": 0.5}} | options
    return Problem.of({"stock": range(6)}, {"order": range(3)}, **options)


def store_data(count=600):
    rng, problem = np.random.default_rng(0), store_problem()
    states, actions = (random_rows(s, count, rng) for s in (problem.states, problem.actions))
    demand = rng.choice(list(DEMAND), count, p=list(DEMAND.values()))
    shelf = np.minimum(states[:, 0] + actions[:, 0], 5)
    sold = np.minimum(shelf, demand)
    reward, after = 3 * sold - actions[:, 0] - 0.3 * shelf, (shelf - sold)[:, None]
    zeros = np.zeros(count, int)
    return Transitions.of(
        zeros, states, actions, reward, after, zeros, info={"short": demand - sold}
    )


def store_mdp(**objective):
    states, actions = {"stock": range(6)}, {"order": range(3)}
    starts = {"initial_state": {"stock": 0}}
    return bu.MDP.from_equations(store, states, actions, {"demand": DEMAND}, **starts, **objective)
