import numpy as np
import pytest
from scipy import stats

import bayes_ucbvi as bu
from coverage_trials import trial


@pytest.mark.slow
def test_the_90_percent_interval_covers_nine_times_in_ten():
    assert 0.85 <= np.mean([trial(seed, visits=50)[0] for seed in range(500)]) <= 0.95


def test_one_coin_has_about_a_beta_interval():
    agent = bu.Agent(bu.BayesUCBVI(), 1, 1, 1)
    agent.observe(0, 0, 0, np.arange(100) < 30, 0)
    expected = stats.beta(30.5, 70.5).interval(0.8)
    assert agent.value_interval(level=0.8, draws=20_000) == pytest.approx(expected, abs=0.003)


def test_the_interval_is_wide_where_the_policy_has_no_data():
    agent = bu.Agent(bu.BayesUCBVI(), states=50, actions=2, horizon=40)
    agent.observe(0, 0, 0, np.full(1000, 0.5), 0)
    known, unknown = (agent.value_interval(np.full(50, action)) for action in (0, 1))
    assert known == pytest.approx((20, 20), abs=1)
    assert unknown == pytest.approx((2, 38), abs=2)


def test_the_start_defaults_to_the_first_states_seen():
    agent = bu.Agent(bu.BayesUCBVI(), states=3, actions=1, horizon=1)
    state = np.repeat([0, 1], [3000, 1000])
    agent.observe(0, state, 0, state, 2)
    low, high = agent.value_interval()
    assert 0.23 < low < 0.25 < high < 0.27
    assert agent.value_interval(initial_state=1) == pytest.approx((1, 1), abs=0.01)
    assert agent.state_intervals()[0][0, :2] == pytest.approx([0, 1], abs=0.01)


def test_asking_does_not_change_the_agent():
    agent = bu.run(bu.envs.river_swim(), bu.PSRL(), 10).agent
    before = agent.to_record()
    assert agent.value_interval() == agent.value_interval(agent.recommend())
    np.testing.assert_equal(agent.to_record(), before)
