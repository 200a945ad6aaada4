from dataclasses import replace

import numpy as np
import pytest

import bayes_ucbvi as bu
from oracles import random_model


def dense_q(transitions, rewards, terminal, available, policy=None):
    q, values = np.empty(transitions.shape[:3]), np.zeros(len(terminal))
    for step in reversed(range(len(q))):
        targets = rewards[step] + np.where(terminal, 0, values)
        q[step] = np.where(available, (transitions[step] * targets).sum(2), -np.inf)
        values = q[step].max(1) if policy is None else q[step, np.arange(len(values)), policy[step]]
    return q, values


@pytest.mark.parametrize("staged", [False, True])
@pytest.mark.parametrize("seed", range(10))
def test_solve_and_evaluate_against_dense_numpy(seed, staged):
    rng = np.random.default_rng(seed)
    states, actions, horizon = rng.integers(2, [12, 5, 60])
    cells = (horizon if staged else 1, states, actions)
    transitions = rng.dirichlet(np.full(states, 0.3), cells)
    rewards = rng.normal(size=transitions.shape) * 10.0 ** rng.integers(-3, 6)
    terminal = (np.arange(states) == states - 1) & (seed % 2 == 0)
    available = (rng.random((states, actions)) < 0.7) | (np.arange(actions) == 0)
    given = (x if staged else x[0] for x in (transitions, rewards))
    mdp = bu.MDP(*given, horizon, terminal=terminal, available=available, layout="state-first")
    dense = [np.resize(x, (horizon, *x.shape[1:])) for x in (transitions, rewards)]
    close = {"rtol": 1e-10, "atol": 1e-10 * np.abs(rewards).max()}

    q, values = dense_q(*dense, terminal, available)
    best = bu.solve(mdp)
    np.testing.assert_allclose(best.q_values[:, ~terminal], q[:, ~terminal], **close)
    np.testing.assert_allclose(best.value, values[0], **close)
    assert np.array_equal(best.policy, best.q_values.argmax(2))

    policy = (rng.random(q.shape) * available).argmax(2)
    _, values = dense_q(*dense, terminal, available, policy)
    np.testing.assert_allclose(bu.evaluate(mdp, policy).value, values[0], **close)


def test_the_five_rooms_optimum():
    assert bu.solve(bu.envs.five_rooms()).value == pytest.approx(15.128076664545787, abs=1e-9)


@pytest.mark.parametrize("mdp", [random_model(1, staged=True), bu.envs.garnet(3000)], ids=repr)
def test_regret_is_the_exact_gap_at_the_start_drawn(mdp):
    best, agent = bu.solve(mdp).values[0], bu.Agent.for_model(bu.PSRL(stage_dependent=True), mdp)
    for _ in range(10):
        before = agent.visits[0].sum(1)
        regret = bu.run(mdp, agent, 1).regret.item()
        start = (agent.visits[0].sum(1) - before).argmax()
        assert regret == best[start] - bu.evaluate(mdp, agent.policy).values[0, start]


def test_returns_average_to_the_policys_value():
    mdp = random_model(2)
    result = bu.run(mdp, bu.RLSVI(), 20_000)
    earned = result.returns + result.regret
    assert earned.mean() == pytest.approx(bu.solve(mdp).value, abs=4 * earned.std() / 141)


@pytest.mark.parametrize(
    "policy, message",
    [([0, 0], "shape"), ([0, 0, 0, 9], "action 9 at step 0 in state 3"), ([0.5] * 4, "whole")],
)
def test_a_bad_policy_is_named(policy, message):
    with pytest.raises(ValueError, match=message):
        bu.evaluate(random_model(0), policy)


def repeating_model(seed, states=40, actions=6, horizon=150):
    """Long rows that often end the episode. Most actions of a state share theirs."""
    rng = np.random.default_rng(seed)
    transitions = 0.6 * rng.dirichlet(np.ones(states), (states, actions))
    transitions[..., -2:] += 0.2
    copies = rng.random((states, actions)) < 0.7
    transitions = np.where(copies[..., None], transitions[:, :1], transitions)
    transitions[5] = transitions[4]
    rewards = np.zeros(transitions.shape)
    rewards[..., -1] = 1
    rewards[::3, -1, -1] = 0.9 + 0.2 * rng.random()  # an equal row that pays otherwise
    terminal = np.arange(states) >= states - 2
    return transitions, rewards, terminal, bu.MDP(transitions, rewards, horizon, terminal=terminal)


@pytest.mark.parametrize("seed", range(3))
def test_equal_rows_are_shared_without_changing_the_solution(seed):
    *dense, terminal, mdp = repeating_model(seed, horizon=20)
    dense = [np.resize(x, (mdp.horizon, *x.shape)) for x in dense]
    q, _ = dense_q(*dense, terminal, True)
    best = bu.solve(mdp)
    np.testing.assert_allclose(best.q_values[:, ~terminal], q[:, ~terminal], rtol=1e-12)
    assert np.array_equal(best.policy, best.q_values.argmax(2))


@pytest.mark.parametrize("threads", [1, 2])
def test_regrets_found_side_by_side_are_those_of_each_policy_alone(threads):
    mdp = repeating_model(0, horizon=12)[-1]
    best, agent, alone = bu.solve(mdp).value, bu.Agent.for_model(bu.PSRL(), mdp), []
    for _ in range(43):
        bu.run(mdp, agent, 1)
        alone.append(best - bu.evaluate(mdp, agent.policy).value)
    assert bu.run(mdp, bu.PSRL(), 43, threads=threads).regret.tolist() == alone


@pytest.mark.parametrize("algorithm", [bu.BayesUCBVI(hope="told"), bu.UCBVI()])
def test_settled_values_spare_sweeps_without_changing_the_plan(algorithm):
    """A reward known for each step apart forces every sweep, even where all are alike."""
    transitions, rewards, terminal, mdp = repeating_model(1, states=12, actions=3)
    staged = bu.MDP(
        *(np.resize(x, (mdp.horizon, *x.shape)) for x in (transitions, rewards)), terminal=terminal
    )
    algorithm = replace(algorithm, stage_dependent=False)
    options = {"known_rewards": True, "max_return": 1.5}
    spared, swept = (bu.run(m, algorithm, 400, **options).agent for m in (mdp, staged))
    assert np.array_equal(spared.q_values[0], spared.q_values[5])
    assert not np.array_equal(spared.q_values[0], spared.q_values[-2])
    assert np.array_equal(spared.q_values, swept.q_values)
    assert np.array_equal(spared.policy, swept.policy)

    state = spared.q_values[0].max(1).argmin()
    for agent in spared, swept:
        agent.act(3, state, mask=np.arange(3) != agent.policy[3, state])
    assert np.array_equal(spared.q_values, swept.q_values)
