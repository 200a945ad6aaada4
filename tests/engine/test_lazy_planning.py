"""The default skips plans and sweeps that would change little. No other algorithm does."""

import numpy as np
import pytest

import bayes_ucbvi as bu


def agent_with_two_arms(algorithm):
    agent = bu.Agent(algorithm, 1, 2, 1)
    agent.observe(0, 0, np.repeat([0, 1], [800, 80]), 0.5, 0, False)
    agent.act(0, 0)
    return agent


def visits_until_it_plans(agent, action):
    for visits in range(1, 1000):
        agent.observe(0, 0, action, 0.5, 0, False)
        agent.act(0, 0)
        if agent.plans > 1:
            return visits


@pytest.mark.parametrize(("action", "visits"), [(0, 100), (1, 10)])
def test_the_default_plans_again_once_a_pair_has_grown_by_an_eighth(action, visits):
    assert visits_until_it_plans(agent_with_two_arms(bu.BayesUCBVI()), action) == visits


@pytest.mark.parametrize(
    "algorithm", [bu.BayesUCBVI.paper(), bu.BayesUCBVI(hope="told"), bu.PSRL()]
)
def test_the_others_plan_on_any_new_data(algorithm):
    assert visits_until_it_plans(agent_with_two_arms(algorithm), 0) == 1


def test_a_loaded_agent_plans_when_the_saved_one_would(tmp_path):
    agent = agent_with_two_arms(bu.BayesUCBVI())
    agent.observe(0, 0, np.ones(6, int), 0.5, 0, False)
    agent.save(tmp_path / "agent.npz")
    assert visits_until_it_plans(bu.Agent.load(tmp_path / "agent.npz"), 1) == 4


def lazy_and_full_q(rows, states, horizon):
    """Pseudo-counts give the default the prior of `hope="told"`, which sweeps every step."""
    found = []
    for hope in "seen", "told":
        told = {"reward_range": (0, 1), "terminates": True, "max_return": 1}
        agent = bu.Agent(bu.BayesUCBVI(hope=hope), states, 2, horizon, **told)
        agent.observe(1, *rows)
        agent.borrow(0, 0, 0.0, 0, False, 1.0)
        agent.plan()
        found.append(agent.q_values)
    return found


@pytest.mark.parametrize("visits", [400, 10_000])
def test_settled_values_are_within_the_tolerance_of_those_of_every_sweep(visits):
    rng, size = np.random.default_rng(0), 10 * visits
    state, action, after = rng.integers([10, 2, 10], size=(size, 3)).T
    ends = rng.random(size) < 0.05
    reward = 1.0 * (ends & (rng.random(size) < 0.2 + 0.05 * state))
    lazy, full = lazy_and_full_q((state, action, reward, after, ends), 10, 300)
    assert (lazy[0] == lazy[100]).all()
    moved = np.abs(full[0] - full[-1]).mean()
    assert 0 < np.abs(lazy[0] - full[0]).mean() < moved / np.sqrt(visits)


def test_a_prize_at_the_end_of_a_long_corridor_reaches_the_start():
    length = 200
    state, action = np.divmod(np.arange(2 * length).repeat(5000), 2)
    wins = (state == length - 1) & (action == 1)
    after = np.minimum(state + 1, length - 1) * action
    lazy, _ = lazy_and_full_q((state, action, 1.0 * wins, after, wins), length, length + 50)
    assert lazy[0, 0, 1] > 0.99
