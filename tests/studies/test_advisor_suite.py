"""The advisor's suite: its models against its simulators, and against tables made elsewhere."""

import functools

import numpy as np
import pytest
import scipy.stats

import bayes_ucbvi as bu
from bayes_ucbvi.reproduce.advisor_suite import HALVES, TEST, TUNING, FactoredTask
from bayes_ucbvi.reproduce.advisor_suite import factored_psrl as rival


@functools.cache
def task_named(name):
    return (TUNING | TEST)[name]()


def test_each_half_has_both_traps():
    for half in HALVES.values():
        kinds = sorted(task_named(name).kind for name in half)
        assert kinds[:8] == ["hidden", "meaningless", *["structured"] * 6]


@pytest.mark.parametrize("name", TUNING | TEST)
def test_a_simulator_earns_what_its_model_says(name):
    task = task_named(name)
    env, rng, (low, high) = task.simulator(), np.random.default_rng(0), task.reward_range
    policy = task.baseline_policy.copy()
    for state in range(0, len(policy), 4):
        policy[state] = rng.choice(np.flatnonzero(task.available[state]))
    values = bu.evaluate(task.mdp, policy).values
    surprises = []
    for seed in range(25):
        state, _ = env.reset(seed=seed)
        for step in range(task.horizon):
            number = task.state_number(state)
            state, reward, ended, truncated, _ = env.step(task.action_list[policy[number]])
            assert low <= reward <= high
            later = 0 if ended else values[step + 1, task.state_number(state)]
            surprises.append(reward + later - values[step, number])
            if ended:
                break
        assert task.end_factor.any() if ended else truncated
    # Under the right model, each surprise has a mean of 0 whatever came before.
    assert abs(np.sum(surprises)) <= 4 * np.linalg.norm(surprises) + 1e-9
    assert 0.15 < task.shortfall(task.baseline_policy) < (0.75 if task.kind == "hidden" else 0.5)


def test_taxi_is_gymnasiums():
    import gymnasium

    taxi = next(name for name in gymnasium.registry if name.startswith("Taxi-"))
    ours, theirs = bu.solve(task_named("taxi").mdp), bu.solve(bu.MDP.from_gymnasium(taxi, 30))
    playing = [s["passenger"] != s["destination"] for s in task_named("taxi").state_list]
    assert ours.value == pytest.approx(theirs.value)
    np.testing.assert_allclose(ours.q_values[:, playing], theirs.q_values[:, playing])


def test_the_five_rooms_are_the_papers():
    rooms, task = bu.envs.five_rooms(), task_named("five rooms")
    numbers = [task.state_number({"x": x, "y": y}) for y, x in rooms.grid.positions]
    np.testing.assert_allclose(bu.solve(task.mdp).q_values[:, numbers], bu.solve(rooms).q_values)


@pytest.mark.parametrize("name", ["shop", "seats", "reservoirs"])
def test_a_rough_model_helps_and_a_misleading_one_harms(name):
    task = task_named(name)
    assert 0 < task.shortfall(bu.solve(task.rough.mdp).policy) < 0.1
    assert task.shortfall(bu.solve(task.misleading.mdp).policy) > 0.5


def test_a_simulator_refuses_a_forbidden_action():
    env = task_named("press").simulator()
    env.reset(seed=0)
    with pytest.raises(ValueError, match="not allowed"):
        env.step({"job": "replace", "order": "no"})


@pytest.mark.parametrize("name", ["shop", "two pumps", "seats", "press", "taxi"])
def test_factored_planning_is_flat_planning(name):
    task = task_named(name)
    going_on = 1 - task.end_factor
    q = rival.q_values(task, task.law_factors, list(task.reward_factors.values()), going_on)
    np.testing.assert_allclose(q, bu.solve(task.mdp).q_values, atol=1e-9)


def test_the_rival_draws_from_the_conjugate_posteriors():
    task = FactoredTask(
        states={"x": range(3)},
        actions={"a": [0]},
        horizon=2,
        baseline=lambda state: {"a": 0},
        start=lambda: True,
        laws={"x": lambda: [(0, 0.5), (1, 0.5)]},
        rewards={"pay": lambda x: 2.0 * x},
        noise={"pay": 2.0},
    )
    agent = rival.FactoredPSRL(task, rival.FactoredPrior(count=0.6, mean=0.25, spread=0.5))
    for following, pay in (0, 3.0), (0, 5.0), (1, 1.0):
        agent.observe([2, 0, following], {"pay": pay}, False)
    models = [agent.model(draw=True) for _ in range(1000)]
    chances, rewards = (np.array([m[part][0].ravel() for m in models]) for part in (0, 1))
    # The prior is N(1, 2^2), which is worth one visit.
    for draws, exact in [
        (chances[:, 0], scipy.stats.beta(2.2, 1.4)),
        (chances[:, 2], scipy.stats.beta(0.2, 3.4)),
        (rewards[:, 0], scipy.stats.norm(1, 2)),
        (rewards[:, 2], scipy.stats.norm(10 / 4, 1)),
    ]:
        assert scipy.stats.kstest(draws, exact.cdf).pvalue > 0.001


def test_the_rival_learns():
    task = task_named("battery")
    agent = rival.FactoredPSRL(task)
    regret = np.array(agent.learn(30, seed=0))[:, 0]
    assert regret.min() >= 0 and regret[-5:].mean() < regret[:5].mean() / 2
    assert task.shortfall(agent.plan()) < task.shortfall(task.baseline_policy)
