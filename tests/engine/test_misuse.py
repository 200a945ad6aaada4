"""Calls that could give a wrong number in silence, and whose mistake each error is."""

import warnings

import gymnasium
import numpy as np
import pytest

import bayes_ucbvi as bu


def test_the_total_of_visits_counts_each_transition_once():
    for staged, repeats in (False, 5), (True, 1):
        agent = bu.Agent(bu.UCBVI(stage_dependent=staged), 2, 2, 5)
        agent.observe(np.arange(7) % 5, 0, 1, 0.5, 1)
        assert (agent.total_visits, agent.visits.sum()) == (7, 7 * repeats)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("place", range(6))
@pytest.mark.parametrize("kind", [np.array, np.atleast_1d, lambda x: np.array(x)[()]])
def test_any_argument_of_observe_may_be_numpys_or_an_array_of_one(place, kind):
    agent, given = bu.Agent(bu.UCBVI(), 3, 2, 1), [0, 2, 1, 0.25, 1, True]
    given[place] = kind(given[place])
    agent.observe(*given)
    atoms, rewards = agent._engine.seen_atoms()
    assert (atoms[:, :6].tolist(), rewards.tolist()) == ([[0, 2, 1, 1, 1, 1]], [0.25])


def test_a_masked_array_is_refused_unless_it_hides_nothing():
    agent = bu.Agent(bu.BayesUCBVI(), 1, 1, 1)
    with pytest.raises(bu.InputError, match="reward is a masked array"):
        agent.observe(0, 0, 0, np.ma.masked_equal([0.0, 1.0], 1), 0)
    with pytest.raises(bu.InputError, match="reward nan"), pytest.warns(match="masked element"):
        agent.observe(0, 0, 0, np.ma.masked, 0)
    agent.observe(0, 0, 0, np.ma.masked_equal([0.0, 1.0], 2), 0)
    assert agent.total_visits == 2


@pytest.mark.parametrize("option", [{"seed": 0}, {"max_return": 9.0}, {"known_rewards": True}])
def test_run_warns_of_an_option_unlike_the_agents_own(option):
    mdp = bu.envs.river_swim()
    agent = bu.Agent.for_model(bu.PSRL(), mdp, seed=3)
    with pytest.warns(UserWarning, match=f"{next(iter(option))}=.* is ignored"):
        result = bu.run(mdp, agent, 5, **option)
    assert np.array_equal(result.regret, bu.run(mdp, bu.PSRL(), 5, seed=3).regret)


def test_run_is_silent_where_the_options_agree_or_are_left_out():
    mdp, options = bu.envs.river_swim(), {"seed": 3, "max_return": 19.0, "known_rewards": True}
    agent = bu.Agent.for_model(bu.PSRL(), mdp, **options)
    with warnings.catch_warnings(action="error"):
        bu.run(mdp, agent, 2)
        bu.run(mdp, agent, 2, **options)
    assert agent.episodes == 4


@pytest.mark.parametrize("threads", [None, 1])
def test_an_agent_keeps_its_threads_through_a_run(threads):
    mdp = bu.envs.river_swim()
    agent = bu.Agent.for_model(bu.PSRL(), mdp, threads=37)
    own = agent._engine.threads
    bu.run(mdp, agent, 2, threads=threads)
    assert agent._engine.threads == own


def test_a_vector_environment_is_named():
    env = gymnasium.make_vec("FrozenLake-v1", 8)
    with pytest.raises(bu.InputError, match="vector environment of 8 copies"):
        bu.Agent.for_env(bu.BayesUCBVI(), env, 10)
    with pytest.raises(bu.InputError, match="vector environment of 8 copies"):
        bu.Agent(bu.BayesUCBVI(), 16, 4, 10).learn(env, 1)


def test_a_cell_of_many_outcomes_is_the_same_seen_singly_or_at_once():
    rng = np.random.default_rng(0)
    next_states, rewards = rng.integers(2000, size=6000), rng.integers(2, size=6000) / 2
    singly, at_once = (bu.Agent(bu.PSRL(), 2000, 1, 2) for _ in range(2))
    at_once.observe(1, 0, 0, rewards, next_states)
    for reward, next_state in zip(rewards.tolist(), next_states.tolist(), strict=True):
        singly.observe(1, 0, 0, reward, next_state)
    np.testing.assert_equal(singly.to_record(), at_once.to_record())
    atoms, atom_rewards = singly._engine.seen_atoms()
    _, counts = np.unique(next_states + rewards, return_counts=True)
    assert np.array_equal(atoms[np.argsort(atoms[:, 3] + atom_rewards), 5], counts)


def test_a_solution_holds_no_memory_that_was_never_written():
    mdp = bu.envs.river_swim()
    for make in bu.solve, lambda mdp: bu.evaluate(mdp, [0] * mdp.states):
        np.full((mdp.horizon + 1, mdp.states + 1), np.nan)  # freed, and likely to be used again
        assert not make(mdp)._rows[:, -1].any()


def test_the_engine_tells_a_users_mistake_from_a_fault_of_ours():
    agent = bu.Agent(bu.BayesUCBVI(), 2, 2, 2)
    with pytest.raises(bu.InputError, match="state must be from 0 to 1"):
        agent.observe(0, 2, 0, 0.0, 0)
    with pytest.raises(bu.InputError, match="negative"):
        bu.DirichletSum([1, -1], [0, 1])
    with pytest.raises(RuntimeError, match="has 3 entries"):
        agent._engine.set_mask(0, 0, np.ones(3, bool))
