"""What an agent is told, or works out, about episodes that end early."""

import pickle
import warnings

import numpy as np
import pytest

import bayes_ucbvi as bu
from bayes_ucbvi.agents.task import NOT_SO_FAR


def worse_pulls(shift, episodes=300, **options):
    agent = bu.Agent(bu.BayesUCBVI(), 1, 2, 6, (shift, shift + 1), **options)
    rng = np.random.default_rng(0)
    for turn in range(6 * episodes):
        action = agent.act(turn % 6, 0)
        agent.observe(turn % 6, 0, action, shift + (rng.random() < (0.3, 0.7)[action]), 0)
    return agent.visits[0, 0, 0]


def test_without_termination_a_shift_of_the_rewards_changes_nothing():
    pulls = {worse_pulls(shift, terminates=False) for shift in (0, -10, -100, -1000)}
    assert len(pulls) == 1 and pulls.pop() < 40


def test_an_agent_that_pays_costs_and_sees_no_end_warns_once():
    with pytest.warns(UserWarning, match="terminates=False") as caught:
        assert worse_pulls(-100) > 400
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize(
    "shift, episodes, terminates", [(0, 120, None), (-9, 40, None), (-9, 120, True)]
)
def test_it_is_silent_with_gains_with_few_episodes_or_once_told(shift, episodes, terminates):
    with warnings.catch_warnings(action="error"):
        assert worse_pulls(shift, episodes, terminates=terminates) > 0


def test_it_is_silent_once_an_episode_has_ended():
    agent = bu.Agent(bu.BayesUCBVI(), 1, 1, 3, (-1, 0))
    agent.observe(0, 0, 0, -1, 0, np.arange(100) == 0)
    with warnings.catch_warnings(action="error"):
        assert agent.act(0, 0) == 0


def costly(terminates):
    agent = bu.Agent(bu.BayesUCBVI(), 2, 2, 3, (-2, -1), terminates=terminates)
    agent.observe(0, 0, 0, -1, 0)
    return agent


@pytest.mark.parametrize("terminated", [True, np.True_, 1, [False, True]])
def test_a_termination_is_refused_where_the_user_ruled_it_out(terminated):
    agent = pickle.loads(pickle.dumps(costly(False)))
    with pytest.raises(bu.InputError, match="terminates=False"):
        agent.observe(0, 0, 1, -2, 0, terminated)
    assert agent.terminates is False and agent.episodes == 1


def test_a_model_that_terminates_is_refused_likewise():
    lake = bu.MDP.from_gymnasium("FrozenLake-v1")
    agent = bu.Agent(bu.PSRL(), 16, 4, lake.horizon, terminates=False)
    with pytest.raises(bu.InputError, match="the model terminates"):
        bu.run(lake, agent, 1)


def test_what_was_only_worked_out_gives_way():
    inferred, open_minded = pickle.loads(pickle.dumps(costly(NOT_SO_FAR))), costly(None)
    with pytest.raises(ValueError, match="reward 5"):
        inferred.observe(0, 0, 1, 5, 0, True)
    assert inferred.terminates is False
    for agent in inferred, open_minded:
        agent.observe(0, 0, 1, -2, 0, True)
    assert inferred.terminates is None
    assert np.array_equal(inferred.q_values, open_minded.q_values)
    assert inferred.recommend()[0, 0] == 1  # ending at -2 beats three steps at -1
