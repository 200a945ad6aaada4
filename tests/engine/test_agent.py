"""The agent driven by hand and by environments."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import bayes_ucbvi as bu
from oracles import ALGORITHMS, World, random_model


def test_a_plan_keeps_to_its_own_data_until_the_next_episode():
    agent = World(0).agent(bu.BayesUCBVI.paper())
    q, policy = agent.q_values, agent.policy
    agent.observe(0, 0, 0, np.full(100, -1), 1)
    assert agent.act(1, 0) == policy[1, 0]
    assert np.array_equal(agent.q_values, q)
    agent.act(0, 0)
    assert agent.q_values[0, 0, 0] < q[0, 0, 0]
    q = agent.q_values
    agent.act(0, 0)
    assert np.array_equal(agent.q_values, q)


@pytest.mark.parametrize("staged", [False, True])
@pytest.mark.parametrize("name", ["default", "psrl", "incremental"])
def test_a_batch_equals_its_rows_one_by_one(name, staged):
    rng = np.random.default_rng(0)
    size = 20_000
    rewards = np.where(rng.random(size) < 0.5, rng.random(size), 1)
    columns = [*rng.integers([3, 4, 2], size=(size, 3)).T, rewards, rng.integers(4, size=size)]
    columns.append(rng.random(size) < 0.1)
    algorithm = type(ALGORITHMS[name])(stage_dependent=staged)
    together, apart = (bu.Agent(algorithm, 4, 2, 3) for _ in range(2))
    for part in slice(100), slice(100, None):
        together.observe(*(column[part] for column in columns))
    for row in zip(*columns, strict=True):
        apart.observe(*row)
    np.testing.assert_equal(together.to_record(), apart.to_record())
    assert np.array_equal(together.q_values, apart.q_values)


@pytest.mark.parametrize(
    "change, message",
    [
        (
            {"reward": [0, 1.5, 0]},
            r"reward 1.5 is outside the agent's reward_range \(0, 1\) \(entry 1",
        ),
        ({"reward": np.nan}, "reward nan"),
        ({"reward": "high"}, "reward must be"),
        ({"state": [0, 0, 3]}, "state must be from 0 to 2, not 3"),
        ({"state": 0.5}, "whole numbers"),
        ({"state": 10**30}, "whole numbers"),
        ({"next_state": -1}, "next_state must be from 0"),
        ({"step": 4}, "step must be from 0 to 3"),
        ({"action": [0, 0, 1]}, "action 1 is not available in state 0"),
        ({"terminated": 2}, "True and False"),
        ({"state": [0, 0], "reward": [0, 0, 0]}, "one shape"),
    ],
)
def test_refused_data_leaves_the_agent_as_it_was(change, message):
    agent = bu.Agent(bu.BayesUCBVI(), 3, 2, 4, available=[[1, 0], [1, 1], [1, 1]])
    agent.observe(0, 1, 1, 1, 2)
    before = agent.to_record()
    with pytest.raises(ValueError, match=message):
        agent.observe(**{"step": 0, "state": 0, "action": 0, "reward": 0, "next_state": 0} | change)
    np.testing.assert_equal(agent.to_record(), before)


@pytest.mark.parametrize("place", [(4, 0), (0, 3), (-1, 0), (0, 0.5), (0, "a"), (0, 10**30)])
def test_act_refuses_a_place_that_does_not_exist(place):
    with pytest.raises(ValueError, match=r"^(step|state) must be"):
        bu.Agent(bu.BayesUCBVI(), 3, 2, 4).act(*place)


def test_continuous_rewards_keep_their_mean_in_bounded_memory():
    rewards = np.random.default_rng(0).beta(2, 5, 200_000)
    agent = bu.Agent(bu.Custom(lambda data, values, step, rng: data.mean(values)), 1, 1, 1)
    agent.observe(0, 0, 0, rewards, 0)
    assert agent.q_values.item() == pytest.approx(rewards.mean(), rel=1e-10)
    assert len(agent.to_record()[1]["planned_rewards"]) <= 160


def test_recommend_is_not_optimistic():
    agent = bu.Agent(bu.BayesUCBVI(), states=1, actions=3, horizon=1)
    agent.observe(0, 0, [1, 2], [0.1, 0], 0)
    assert (agent.act(0, 0), agent.recommend().item()) == (0, 1)


def test_recommend_plans_on_the_empirical_model():
    world = World(1)

    def empirical(step, state, action, values):
        counts, targets = world.atoms(step, state, action, values)
        return counts @ targets / counts.sum() if len(counts) else world.lower[step]

    q = world.induction(empirical)
    chosen = np.take_along_axis(q, world.agent(bu.PSRL()).recommend()[..., None], 2)
    np.testing.assert_allclose(chosen[..., 0], q.max(2), atol=1e-9)


class Echo(gymnasium.Env):
    """Shows a random point of a space, and pays for answering with the same one."""

    def __init__(self, space):
        self.observation_space = self.action_space = space

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        self.point = self.observation_space.sample()
        return self.point, {}

    def step(self, action):
        assert action in self.action_space
        flat = [spaces.flatten(self.action_space, point) for point in (action, self.point)]
        return self.point, float(np.array_equal(*flat)), True, False, {}


@pytest.mark.parametrize(
    "space",
    [
        spaces.Discrete(3, start=1),
        spaces.MultiDiscrete([2, 3], start=[-1, 5]),
        spaces.Tuple([spaces.Discrete(2), spaces.Discrete(2, start=7)]),
        spaces.Dict(a=spaces.Discrete(2), b=spaces.MultiBinary(1)),
    ],
    ids=repr,
)
def test_learn_takes_any_discrete_space(space):
    env = Echo(space)
    returns = bu.Agent.for_env(bu.BayesUCBVI(), env, horizon=1).learn(env, 150)
    assert returns[:5].mean() < 1 == returns[-20:].mean()


def test_learn_points_to_deep_agents_for_a_box():
    with pytest.raises(ValueError, match=r"bu\.deep"):
        bu.Agent(bu.BayesUCBVI(), 4, 2, 10).learn(gymnasium.make("CartPole-v1"), 1)


@pytest.mark.slow
def test_learn_plays_blackjack():
    env = gymnasium.make("Blackjack-v1")
    agent = bu.Agent.for_env(bu.BayesUCBVI(), env, 6, reward_range=(-1, 1), max_return=1)
    assert agent.learn(env, 4000)[-2000:].mean() > -0.25  # at random it is -0.39


def test_a_time_limit_is_not_termination():
    env = gymnasium.wrappers.TimeLimit(bu.MDP([[[1]]], [[1]], 10).to_gymnasium(), 2)
    agent = bu.Agent(bu.BayesUCBVI(), 1, 1, horizon=10)
    assert agent.learn(env, 20).tolist() == [2] * 20
    assert agent.q_values[0].item() == 10


def test_learning_in_two_parts_equals_one_go():
    env = gymnasium.make("FrozenLake-v1")
    split, whole = (bu.Agent(bu.BayesUCBVI(), 16, 4, 30, seed=3) for _ in range(2))
    split.learn(env, 20)
    split.learn(gymnasium.make("FrozenLake-v1"), 20)
    whole.learn(env, 40)
    np.testing.assert_equal(split.to_record(), whole.to_record())


def test_run_refuses_an_agent_that_does_not_fit():
    mdp = random_model(0)
    with pytest.raises(ValueError, match="states, actions and horizon"):
        bu.run(mdp, bu.Agent(bu.PSRL(), 2, 2, 2), 1)
    with pytest.raises(ValueError, match="leave the agent's range"):
        bu.run(mdp, bu.Agent(bu.PSRL(), 4, 3, 4, available=mdp.available), 1)
