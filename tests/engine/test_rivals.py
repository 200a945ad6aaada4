"""EQO, K-learning and Q-learning against their twins, and where they differ from the others."""

import json
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import bayes_ucbvi as bu
import rival_oracles as twins
from bayes_ucbvi.cli import main
from oracles import World, random_model

staging = pytest.mark.parametrize("staged", [False, True])
RIVALS = [bu.EQO(), bu.KLearning(), bu.OptimisticQLearning(), bu.QLearning()]


def shares_of_plans(agent, plans):
    """(H, S, A): how often a new plan on the same data takes each action."""
    counts = 0
    for _ in range(plans):
        agent.plan()
        counts += np.eye(agent.actions)[agent.policy]
    return counts / plans


@staging
@pytest.mark.parametrize("cap", [None, 3])
@pytest.mark.parametrize("scale, growth", [(0.2, 0), (0.01, 0.05)])
def test_eqo(scale, growth, cap, staged):
    algorithm, world = bu.EQO(scale, growth, stage_dependent=staged), World(3, staged, cap=cap)
    expected = twins.eqo(world, algorithm)
    assert (expected[0, world.available] < world.upper[0]).mean() > 0.4
    np.testing.assert_allclose(world.agent(algorithm).q_values, expected, atol=1e-5)


@staging
@pytest.mark.parametrize(
    "scale, temperature, cap", [(1, 1, None), (0.2, 0.5, 3), (0.01, 0.1, None)]
)
def test_k_learning(scale, temperature, cap, staged):
    algorithm = bu.KLearning(scale, temperature, stage_dependent=staged)
    world = World(3, staged, cap=cap)
    agent, (values, chances) = world.agent(algorithm), twins.k_learning(world, algorithm)
    np.testing.assert_allclose(agent.q_values, values, atol=1e-4)
    shares = shares_of_plans(agent, 2000)
    np.testing.assert_allclose(shares, chances, atol=0.045)  # four deviations
    assert not shares[:, ~world.available].any()


@staging
@pytest.mark.parametrize(
    "algorithm",
    [
        bu.OptimisticQLearning(0.01, None, episodes=100),
        bu.OptimisticQLearning(0.003, 10, delta=0.5, episodes=7),
        bu.QLearning(0.2, None, 1),
        bu.QLearning(0.2, 0.3, 0.25),
    ],
    ids=repr,
)
def test_q_learning_equals_a_learner_that_updates_at_every_step(algorithm, staged):
    algorithm, rng = replace(algorithm, stage_dependent=staged), np.random.default_rng(0)
    available, final_values = np.array([[1, 1, 1], [1, 0, 1], [0, 1, 1]], bool), [0, 1, 0.5]
    options = {"available": available, "discount": 0.9, "final_values": final_values}
    agent = bu.Agent(algorithm, 3, 3, 4, (-1, 2), max_return=5, **options)
    upper = np.array([5, 5, 2 + 0.9 * 2.9, 2.9])
    lower = -np.array([3.439, 2.71, 1.9, 1])
    twin = twins.QLearner(algorithm, upper, lower, available, 0.9, final_values)
    for _ in range(60):
        agent.plan()
        np.testing.assert_allclose(agent.q_values, twin.capped(), atol=1e-12)
        state = 0
        for step in range(4):
            row = agent.act(step, state), rng.uniform(-1, 2), rng.integers(3), rng.random() < 0.1
            for learner in agent, twin:
                learner.observe(step, state, *row)
            *_, state, ended = row
            if ended:
                break
    assert (twin.capped() < upper[:, None, None])[:, available].mean() > 0.5


def test_the_first_updates_of_optimistic_q_learning_by_hand():
    agent = bu.Agent(bu.OptimisticQLearning(0.1, None, delta=math.exp(-4)), 1, 1, 1)
    first = 0.1 * math.sqrt(4 + math.log(2))  # before the second episode
    second = first + 2 / 3 * (0.5 + 0.1 * math.sqrt((4 + math.log(3)) / 2) - first)
    for reward, expected in (0, first), (0.5, second):
        agent.observe(0, 0, 0, reward, 0)
        agent.plan()
        assert agent.q_values.item() == pytest.approx(expected)


def test_epsilon_is_spread_over_the_allowed_actions():
    agent = bu.Agent(bu.QLearning(0.3, 1, 0), 1, 4, 1)
    agent.observe(0, 0, 2, 1, 0)
    agent.act(0, 0, mask=[True, False, True, True])
    shares = shares_of_plans(agent, 5000).ravel()
    assert shares == pytest.approx([0.1, 0, 0.8, 0.1], abs=0.02)
    assert shares[1] == 0


def test_q_learning_does_not_count_on_a_forbidden_action():
    agent = bu.Agent(bu.QLearning(0, 1, 1, stage_dependent=True), 2, 2, 2)
    agent.observe(1, 1, agent.act(1, 1, mask=[True, False]), 0.25, 0)
    agent.observe(0, 0, 0, 0.5, 1)
    agent.plan()
    assert agent.q_values[0, 0, 0] == 0.75


@pytest.mark.parametrize("algorithm", RIVALS, ids=repr)
def test_a_rival_refuses_what_its_formula_cannot_take(algorithm):
    with pytest.raises(bu.InputError, match="needs a horizon"):
        bu.Agent(algorithm, 2, 2, math.inf, discount=0.9)
    with pytest.raises(bu.InputError, match="cannot borrow"):
        bu.Agent(algorithm, 2, 2, 2).borrow(0, 0, 0, 0, 1)


def test_q_learning_cannot_forget_or_go_on_from_counts():
    with pytest.raises(bu.InputError, match="forget"):
        bu.Agent(bu.QLearning(), 2, 2, 2, forget=100)
    record = bu.run(random_model(0), bu.PSRL(), 3).agent.to_record()
    with pytest.raises(bu.InputError, match="transitions in order"):
        bu.Agent.from_record(*record, bu.QLearning())


@pytest.mark.parametrize("name", ["q_table", "q_visits", "q_waiting", "q_waiting_rewards"])
@pytest.mark.parametrize("damage", [lambda a: a[1:], lambda a: a * np.nan], ids=["short", "nan"])
def test_a_damaged_table_is_refused(name, damage):
    metadata, arrays = bu.run(random_model(1), bu.QLearning(), 5).agent.to_record()
    assert len(arrays["q_waiting"]) > 2
    with pytest.raises(bu.InputError):
        bu.Agent.from_record(metadata, arrays | {name: damage(arrays[name])})


@pytest.mark.parametrize(
    "text, algorithm",
    [
        ("eqo:scale=0.5", bu.EQO(scale=0.5)),
        ("k-learning:temperature=1", bu.KLearning(temperature=1)),
        ("optimistic-q-learning:rate-horizon=none", bu.OptimisticQLearning(rate_horizon=None)),
        ("q-learning:epsilon=0.2", bu.QLearning(epsilon=0.2)),
    ],
)
def test_the_command_line_runs_the_same_rival(text, algorithm, capsys):
    assert main(["run", "river-swim", "-a", text, "--episodes=30", "--json"]) == 0
    expected = bu.run(bu.envs.river_swim(), algorithm, 30).regret.sum()
    assert json.loads(capsys.readouterr().out)["regret"] == pytest.approx(expected)


def test_a_stored_table_opens_with_the_transition_that_waits():
    agent = bu.Agent.load(Path(__file__).parents[1] / "data" / "agent-q-learning-v2.npz")
    assert agent.q_values.ravel().tolist() == [0.5, 1]
    agent.plan()
    assert agent.q_values.ravel().tolist() == [0.5, 0.75]
