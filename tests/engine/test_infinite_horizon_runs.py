"""`run` and `learn` with a discount or with no end."""

import math

import numpy as np
import pytest

import bayes_ucbvi as bu

CHAIN = bu.envs.strens_chain()


def always(action):
    def backup(data, next_values, step, rng):
        return np.broadcast_to(np.arange(2.0) == action, data.visits.shape)

    return bu.Custom(backup)


def one_state(horizon, **aim):
    return bu.MDP([[[1], [1]]], [[1, 3]], horizon, layout="state-first", **aim)


@pytest.mark.parametrize("aim", [{"discount": 0.5}, {"average": True}])
def test_a_step_that_pays_1_for_3_has_a_regret_of_2(aim):
    result = bu.run(one_state(math.inf, **aim), always(0), steps=5)
    assert result.regret == pytest.approx([2] * 5)
    assert result.rewards.tolist() == [1] * 5
    assert repr(result) == "Result(steps=5, total_regret=10)"


def test_an_episodes_regret_and_return_have_the_discount_and_the_final_value():
    mdp = one_state(2, discount=0.5, final_values=10)
    result = bu.run(mdp, always(0), 3)
    assert (result.regret.tolist(), result.returns.tolist()) == ([3] * 3, [4] * 3)
    assert result.agent.learn(one_state(2).to_gymnasium(), 2).tolist() == [4, 4]


def test_regret_is_the_expected_reward_lost():
    """On Strens' chain the best gain is 3.6768, and going back always earns 1.6032."""
    regret = bu.run(CHAIN, always(1), steps=100_000).regret
    assert regret.mean() == pytest.approx(3.6768 - 1.6032, rel=0.005)


def test_a_trap_costs_its_lost_gain_at_every_step():
    mdp = bu.MDP.from_outcomes(
        [0, 0, 1, 1], [0, 1, 0, 1], [0, 1, 1, 1], 1, [3, 3, 1, 1], average=True
    )
    assert bu.run(mdp, always(1), steps=10).regret[1:] == pytest.approx([2] * 9)
    assert not bu.run(mdp, always(0), steps=10).regret.any()


@pytest.mark.parametrize("forget", [None, 100])
@pytest.mark.parametrize("algorithm", [bu.BayesUCBVI(), bu.PSRL(), bu.UCRL2()], ids=repr)
def test_a_stored_run_goes_on_unbroken(tmp_path, algorithm, forget):
    whole, first = (bu.run(CHAIN, algorithm, seed=3, steps=n, forget=forget) for n in (900, 333))
    first.save(tmp_path / "result.npz")
    rest = bu.run(CHAIN, bu.Result.load(tmp_path / "result.npz").agent, steps=567)
    assert np.array_equal(rest.regret, whole.regret[333:])
    assert np.array_equal(rest.rewards, whole.rewards[333:])
    np.testing.assert_equal(rest.agent.to_record(), whole.agent.to_record())


def test_threads_change_nothing():
    mdp = bu.envs.garnet(3000, 4).with_options(math.inf, discount=0.7)
    one, two = (bu.run(mdp, bu.BayesUCBVI(), steps=40, threads=n).agent for n in (1, 2))
    assert np.array_equal(one.q_values, two.q_values)


@pytest.mark.parametrize(
    "algorithm", [bu.BayesUCBVI(), bu.PSRL(), bu.UCRL2(0.05, 0.1, 0.1)], ids=repr
)
def test_plans_and_regret_grow_rarer(algorithm):
    first = bu.run(CHAIN, algorithm, steps=20_000)
    plans = first.agent.plans
    rest = bu.run(CHAIN, first.agent, steps=180_000)
    assert rest.agent.plans < 4 * plans
    assert rest.regret.sum() < 3 * first.regret.sum()
    assert not rest.agent.recommend().any()


@pytest.mark.parametrize("name", ["FrozenLake-v1", "CliffWalking-v1"])
def test_a_total_is_learned_by_starting_again_after_each_end(name):
    mdp = bu.MDP.from_gymnasium(name, math.inf)
    agent = bu.run(mdp, bu.BayesUCBVI(), steps=30_000).agent
    assert agent.episodes > 300
    assert bu.evaluate(mdp, agent.recommend()).value > bu.solve(mdp).value - 0.05


def test_a_start_that_cannot_be_reached_again_is_not_chased_for_ever():
    state, action, slips = np.indices((3, 2, 2))
    after, chance = action ^ slips, np.where(slips, 0.2, 0.8)
    reward = (state == 1) * (after == 1) * (1 - 0.8 * action)
    mdp = bu.MDP.from_outcomes(state, action, after, chance, reward, average=True, initial_state=2)
    regret = sum(bu.run(mdp, bu.BayesUCBVI(), seed=s, steps=200_000).regret for s in range(3))
    assert regret.sum() < 3 * regret[:20_000].sum()


def test_an_environment_is_played_for_exactly_the_steps():
    env = bu.envs.river_swim(horizon=7).to_gymnasium()
    agent = bu.Agent.for_env(bu.BayesUCBVI(), env, average=True)
    assert agent.learn(env, steps=30).shape == (30,)
    assert (agent.total_visits, agent.episodes) == (30, 5)


def test_the_length_must_be_in_the_models_unit():
    with pytest.raises(bu.InputError, match="give steps="):
        bu.run(CHAIN, bu.PSRL(), 100)
    with pytest.raises(bu.InputError, match="counted in episodes"):
        bu.run(one_state(2), bu.PSRL(), steps=100)


def test_an_agent_with_another_objective_is_refused():
    agent = bu.Agent.for_model(bu.PSRL(), CHAIN.with_options(discount=0.9))
    with pytest.raises(bu.InputError, match=r"average reward.*discount 0\.9"):
        bu.run(CHAIN, agent, steps=5)
    with pytest.raises(bu.InputError, match="final values"):
        bu.run(one_state(2, final_values=1), bu.Agent.for_model(bu.PSRL(), one_state(2)), 5)


def test_a_total_that_can_be_lost_for_ever_is_refused():
    mdp = bu.MDP.from_outcomes(
        [0, 0, 1, 1], [0, 1, 0, 1], [0, 1, 1, 1], 1, -1, terminated=[1, 0, 0, 0], horizon=math.inf
    )
    with pytest.raises(bu.InputError, match=r"state 1.*no bound"):
        bu.run(mdp, bu.BayesUCBVI(), steps=5)
