"""Evidence with a half-life."""

import math

import numpy as np
import pytest

import bayes_ucbvi as bu


@pytest.mark.parametrize("half_life", [3, 10.5, 320])
@pytest.mark.parametrize("batched", [False, True])
def test_a_mean_is_weighted_by_age(half_life, batched):
    rewards = np.linspace(0, 1, 700) > np.random.default_rng(0).random(700)
    agent = bu.Agent(bu.BayesUCBVI(), 1, 1, 1, forget=half_life)
    for reward in [rewards] if batched else rewards.astype(float):
        agent.observe(0, 0, 0, reward, 0)
    weights = 0.5 ** (np.arange(700)[::-1] / half_life)
    assert agent.mean_q_values().item() == pytest.approx(
        np.average(rewards, weights=weights), rel=0.003
    )
    assert agent.visits.item() == pytest.approx(weights.sum(), rel=0.03, abs=0.5)
    assert agent.total_visits == 700


def test_a_cell_long_unvisited_keeps_its_mean_and_is_hoped_for_again():
    agent = bu.Agent(bu.BayesUCBVI(), 1, 2, 1, forget=2)
    agent.observe(0, 0, 0, 0.25, 0)
    agent.observe(0, 0, 1, np.full(10_000, 0.5), 0)
    assert agent.mean_q_values().ravel() == pytest.approx([0.25, 0.5])
    assert agent.act(0, 0) == 0


def test_borrowed_outcomes_do_not_fade():
    agent = bu.Agent(bu.BayesUCBVI(), 1, 1, 1, forget=1)
    agent.borrow(0, 0, 1, 0, 2)
    agent.observe(0, 0, 0, np.zeros(100), 0)
    assert agent.mean_q_values().item() == pytest.approx(0.5)


@pytest.mark.parametrize("horizon", [20, math.inf])
def test_an_agent_that_forgets_follows_a_reversal(horizon):
    chances = np.array([[[0.9, 0.1], [0.2, 0.8]], [[0.6, 0.4], [0.1, 0.9]]])
    aim = {"average": horizon == math.inf, "layout": "state-first"}
    before, after = (
        bu.MDP(p, [[0, 0], [1, 1]], horizon, **aim) for p in (chances, chances[:, ::-1])
    )

    def recommended(forget):
        agent = bu.Agent.for_model(bu.BayesUCBVI(), before, forget=forget)
        for mdp, steps in (before, 20_000), (after, 1000):
            bu.run(mdp, agent, **({"steps": steps} if mdp.average else {"episodes": steps // 20}))
        return np.atleast_2d(agent.recommend())[0].tolist()

    assert recommended(200) == [0, 0]
    assert recommended(None) != [0, 0]
