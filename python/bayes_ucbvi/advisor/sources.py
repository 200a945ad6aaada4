"""Making a rough source from what `Advisor.borrow` is given."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayes_ucbvi.advisor import learning, logs, unbroken
from bayes_ucbvi.advisor.learner import Learner
from bayes_ucbvi.advisor.rough import Rough
from bayes_ucbvi.advisor.rows import Rows
from bayes_ucbvi.advisor.setting import LAST_STEP, Setting
from bayes_ucbvi.advisor.simulators import is_factory, is_simulator
from bayes_ucbvi.advisor.variables import Codes, Space
from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.models.mdp import MDP

_BATCHES = 25  # that a simulator's episodes are played in, since a plan costs more than they do


def source(learner: Learner, given: Any, episodes: int | None, names: dict[str, Any]) -> Rough:
    """`given` is an MDP, a simulator, a log, or another advisor's learner."""
    real = learner.setting
    # A rough source need not keep to what is known of the real rewards and endings.
    rules = learner.rules_type(real.states, real.actions, None, real.rules.allowed)
    seed = learner.source_seed()
    setting = replace(real, rules=rules, reward_range=None, terminates=None, seed=seed, forget=None)
    plays = is_simulator(given) or is_factory(given)
    if episodes is not None and not plays:
        raise InputError("episodes= is for a simulator: all of a model or a log is borrowed")
    if names and (plays or isinstance(given, MDP | Learner)):
        raise InputError(f"{next(iter(names))}= names a column, so it is for a log")
    if isinstance(given, MDP):
        if real.states.is_measured:
            raise InputError("an MDP has no measurements: borrow a simulator, a log or an advisor")
        kind, rows = "model", _outcomes(setting, given)
    elif isinstance(given, Learner):
        kind, rows = "advisor", _rows_of(setting, given)
    elif plays:
        count = learner.rough_episodes if episodes is None else episodes
        kind, rows = "simulator", _played(type(learner)(setting), given, count)
    else:
        kind, rows = "log", logs.read(setting, given, **names)
    if not rows.size:
        raise InputError(f"the {kind} has no steps to borrow")
    if kind != "model":
        rows = rows.without_time_limits(setting.horizon)
    if real.terminates is False:
        rows = rows._replace(terminated=np.zeros(rows.size, np.bool_))
    alike = sum(other.name.split()[0] == kind for other in learner.sources)
    name = f"{kind} {alike + 1}" if alike else kind
    return learner.source(name, rows, exact=kind == "model")


def _played(inner: Learner, simulator: Any, episodes: int) -> Rows:
    episodes = checks.integer("episodes", episodes, 1, limits.EPISODES)
    if inner.setting.objective.infinite:
        steps = episodes * inner.setting.episode_steps
        unbroken.learn(inner, simulator, steps, None, None, None, False)
        return inner.rows
    with learning.open_player(simulator) as player:
        batches = player._replace(at_once=-(-episodes // _BATCHES))
        learning.learn(
            inner, batches if player.at_once == 1 else player, episodes, None, None, False
        )
    return inner.rows


def _rows_of(setting: Setting, other: Learner) -> Rows:
    for ours, theirs in (
        (setting.states, other.setting.states),
        (setting.actions, other.setting.actions),
    ):
        if ours.variables != theirs.variables:
            raise InputError(f"the other advisor's {ours.what} has other variables or values")
    return other.rows._replace(
        step=np.minimum(other.rows.step, min(setting.horizon - 1, LAST_STEP))
    )


def _outcomes(setting: Setting, mdp: MDP) -> Rows:
    """Its start states get step 0. A model that changes by step is taken at its mean."""
    states = _codes(setting.states, mdp.states, mdp.state_names)
    actions = _codes(setting.actions, mdp.actions, mdp.action_names)
    outcomes = mdp.outcomes
    state, action = np.divmod(outcomes.pairs() % (mdp.states * mdp.actions), mdp.actions)
    step = np.where(mdp.initial_distribution[state] > 0, 0, min(1, setting.horizon - 1))
    after, chance = states[outcomes.next_state], outcomes.probability
    columns = states[state], actions[action], outcomes.reward, after, outcomes.terminated
    return Rows.from_columns([step, *columns, chance]).take(chance > 0)


def _codes(space: Space, size: int, names: Any) -> Codes:
    """By name where a lone variable's values are the model's names, and else by place."""
    if size != space.size:
        raise InputError(
            f"the model has {size:,} {space.what}s, but {', '.join(space.names)} make "
            f"{space.size:,}: number them as itertools.product does, the last changing fastest"
        )
    place = {str(value): code for code, value in enumerate(space.variables[0].values)}
    if names and len(space.variables) == 1 and set(names) == set(place):
        return np.array([place[name] for name in names])
    return np.arange(size)
