"""Making a rough source of knowledge from what `Advisor.borrow` is given."""

import math
from collections import deque
from dataclasses import replace
from typing import Any

import numpy as np

from bayes_ucbvi.advisor import learning, logged
from bayes_ucbvi.advisor.learner import Learner, Purpose
from bayes_ucbvi.advisor.playing import open_player
from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.base.errors import InputError, concerning
from bayes_ucbvi.core import simulators
from bayes_ucbvi.core.arrays import Floats
from bayes_ucbvi.core.masks import SeenMasks
from bayes_ucbvi.core.problem import LAST_STEP, Problem
from bayes_ucbvi.core.space import Space
from bayes_ucbvi.core.transitions import Transitions
from bayes_ucbvi.dynamics import Source
from bayes_ucbvi.models.mdp import MDP

_EPISODES = {False: 200, True: 30}  # of a rough simulator, by whether the state is continuous
_EPISODE_STEPS = 20  # that count as an episode, with an infinite horizon
_BATCHES = 25  # that its episodes are played in, since a plan costs more than they do


def source(learner: Learner, given: Any, episodes: int | None, titles: dict[str, Any]) -> Source:
    """`given` is an MDP, a simulator, a log, or another advisor's learner."""
    real = learner.declared
    # A rough source need not keep to what is known of the real rewards, endings and masks.
    masks = SeenMasks(real.states, real.actions)
    problem = replace(
        real, reward_range=None, terminates=None, forget=None, masks=masks, leaves=None
    )
    plays = simulators.is_simulator(given) or simulators.is_factory(given)
    if episodes is not None and not plays:
        raise InputError("episodes= is for a simulator: all of a model or a log is borrowed")
    if titles and (plays or isinstance(given, MDP | Learner)):
        raise InputError(f"{next(iter(titles))}= names a column, so it is for a log")
    if isinstance(given, MDP):
        kind, data = "model", _outcomes(problem, given)
    elif isinstance(given, Learner):
        kind, data = "advisor", _translated(problem, given)
    elif plays:
        problem = problem if problem.tune else replace(problem, baseline=None)
        seed = learner.seed_for(Purpose.SOURCES, len(learner.sources))
        kind, data = "simulator", _played(Learner(problem, seed, learner.threads), given, episodes)
    else:
        kind, data = "log", logged.read_steps(problem, given, **titles)[0]
    if not len(data):
        raise InputError(f"the {kind} has no steps to borrow")
    data = data if kind == "model" else problem.evidence(data)
    if real.terminates is False:
        data = replace(data, terminated=np.zeros(len(data), np.bool_))
    alike = sum(other.name.split()[0] == kind for other in learner.sources)
    return Source(f"{kind} {alike + 1}" if alike else kind, data, exact=kind == "model")


def _played(inner: Learner, env: Any, episodes: int | None) -> Transitions:
    episodes = _EPISODES[inner.declared.states.is_continuous] if episodes is None else episodes
    episodes = checks.integer("episodes", episodes, 1, limits.EPISODES)
    if inner.declared.objective.infinite:
        with simulators.opened(env) as simulator:
            steps = episodes * _EPISODE_STEPS
            deque(learning.learn_steps(inner, simulator, steps, learning.Stopping(inner)), 0)
        return inner.data
    with open_player(env) as player:
        if player.at_once == 1:
            player = player._replace(at_once=math.ceil(episodes / _BATCHES))
        deque(learning.learn_episodes(inner, player, episodes, learning.Stopping(inner)), 0)
    return inner.data


def _translated(problem: Problem, other: Learner) -> Transitions:
    """Variables and labels are matched by name, so ours may have gained values since."""
    data, theirs = other.data, other.problem
    with concerning("the other advisor's steps do not fit this one's variables"):
        return replace(
            data,
            step=np.minimum(data.step, min(problem.horizon - 1, LAST_STEP)),
            state=problem.states.translated(data.state, theirs.states),
            action=problem.actions.translated(data.action, theirs.actions),
            next_state=problem.states.translated(data.next_state, theirs.states),
        )


def _outcomes(problem: Problem, mdp: MDP) -> Transitions:
    """Its start states get step 0. A model that changes by step is taken at its mean."""
    if mdp.state_space.names != ["state"]:  # it is from equations
        states = problem.states.translated(mdp.state_rows, mdp.state_space)
        actions = problem.actions.translated(mdp.action_space.grid, mdp.action_space)
    elif problem.states.is_continuous:
        raise InputError("an MDP has no continuous states: borrow a simulator, a log or an advisor")
    else:
        states = _rows(problem.states, mdp.states, mdp.state_names)
        actions = _rows(problem.actions, mdp.actions, mdp.action_names)
    outcomes = mdp.outcomes
    state, action = np.divmod(outcomes.pairs() % (mdp.states * mdp.actions), mdp.actions)
    step = np.where(mdp.initial_distribution[state] > 0, 0, min(1, problem.horizon - 1))
    results = outcomes.reward, states[outcomes.next_state], outcomes.terminated
    data = Transitions.of(step, states[state], actions[action], *results, outcomes.probability)
    return data.take(data.weight > 0)


def _rows(space: Space, size: int, names: Any) -> Floats:
    """By name where a lone variable's values are the model's names, and else by place."""
    if size != space.size:
        raise InputError(
            f"the model has {size:,} {space.what}s, but {', '.join(space.names)} make "
            f"{space.size:,}: number them as itertools.product does, the last changing fastest"
        )
    place = {str(value): index for index, value in enumerate(space.variables[0].values)}
    if names and space.width == 1 and set(names) == set(place):
        return space.grid[[place[name] for name in names]]
    return space.grid
