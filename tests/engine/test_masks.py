"""Masks of the actions allowed, given to `act` or by an environment."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import bayes_ucbvi as bu
from oracles import ALGORITHMS


def mean_backup(data, next_values, step, rng):
    return data.mean(next_values)


EVERY = ALGORITHMS | {"custom": bu.Custom(mean_backup)}


class Booth(gymnasium.Env):
    """One state. It keeps the actions taken, and gives the same mask each time."""

    observation_space = spaces.Discrete(1)

    def __init__(self, action_space, mask):
        self.action_space, self.info, self.taken = action_space, {"action_mask": mask}, []

    def reset(self, *, seed=None, options=None):
        return 0, self.info

    def step(self, action):
        self.taken.append(action)
        return 0, 0.0, False, False, self.info


@pytest.mark.parametrize("name", EVERY)
def test_act_never_takes_a_masked_action(name):
    agent, rng = bu.Agent(EVERY[name], 3, 4, 3), np.random.default_rng(0)
    for turn in range(60):
        state, mask = int(rng.integers(3)), rng.permutation(4) < rng.integers(1, 5)
        action = agent.act(turn % 3, state, mask)
        assert mask[action]
        agent.observe(turn % 3, state, action, action / 3, int(rng.integers(3)))


def fork_in_the_road(algorithm):
    """From state 0, action 0 pays 0.5 and ends. Action 1 leads to state 1, which pays 0 or 1."""
    agent = bu.Agent(algorithm, 2, 2, 2)
    rows = [(0, 0, 0, 0.5, 0, True), (0, 0, 1, 0, 1, False), (1, 1, 0, 0, 0, True)]
    agent.observe(*np.repeat([*rows, (1, 1, 1, 1, 0, True)], 200, axis=0).T)
    return agent


@pytest.mark.parametrize("algorithm", [bu.BayesUCBVI(), bu.UCBVI(), bu.Custom(mean_backup)])
def test_plans_stop_counting_on_a_masked_action_until_it_is_allowed_again(algorithm):
    agent = fork_in_the_road(algorithm)
    assert agent.act(0, 0) == agent.recommend()[0, 0] == 1
    assert agent.act(1, 1, [1, 0]) == 0
    assert agent.act(0, 0) == agent.recommend()[0, 0] == 0
    assert agent.q_values[1, 1, 1] == -np.inf
    assert agent.act(1, 1, [1, 1]) == 1
    assert agent.act(0, 0) == agent.recommend()[0, 0] == 1


def test_masks_may_depend_on_the_step_and_are_stored(tmp_path):
    agent = bu.Agent(bu.BayesUCBVI(), 1, 3, 4)
    for step, allowed in enumerate([2, 0, 1]):
        agent.act(step, 0, np.arange(3) == allowed)
    agent.save(tmp_path / "agent.npz")
    for copy in agent, bu.Agent.load(tmp_path / "agent.npz"):
        assert copy.policy[:, 0].tolist() == copy.recommend()[:, 0].tolist() == [2, 0, 1, 1]


def test_a_mask_that_allows_everything_changes_nothing():
    plain, masked = (fork_in_the_road(bu.BayesUCBVI.paper()) for _ in range(2))
    assert plain.act(0, 0) == masked.act(0, 0, [True, True])
    assert np.array_equal(plain.q_values, masked.q_values)


@pytest.mark.parametrize(
    "mask, message",
    [
        ([0, 0, 0], "no available action"),
        ([0, 0, 1], "no available action"),
        ([1, 1], "one entry for each action"),
        ([0, 2, 1], "only True and False"),
    ],
)
def test_a_wrong_mask_is_refused_and_not_kept(mask, message):
    agent = bu.Agent(bu.BayesUCBVI(), 1, 3, 1, available=[[1, 1, 0]])
    with pytest.raises(bu.InputError, match=message):
        agent.act(0, 0, mask)
    assert np.isfinite(agent.q_values[0, 0]).tolist() == [True, True, False]


def test_learn_obeys_the_masks_of_taxi():
    env = gymnasium.make("Taxi-v4")
    agent = bu.Agent.for_env(bu.BayesUCBVI(), env, 30, reward_range=(-10, 20))
    agent.learn(env, 5)
    tried = np.argwhere(agent.visits[0])
    assert len(tried) > 50
    assert all(env.unwrapped.action_mask(state)[action] for state, action in tried)


@pytest.mark.parametrize(
    "space, mask, taken",
    [
        (spaces.Discrete(3, start=5), np.int8([0, 1, 0]), 6),
        (spaces.MultiDiscrete([2, 3]), (np.int8([0, 1]), np.int8([1, 0, 0])), [1, 0]),
        (spaces.MultiDiscrete([2, 2]), [0, 1, 1, 0], [1, 0]),
        (
            spaces.Dict(a=spaces.Discrete(2), b=spaces.Discrete(3)),
            {"b": [0, 0, 1], "a": [1, 0]},
            {"a": 0, "b": 2},
        ),
    ],
)
def test_learn_reads_a_mask_in_the_form_that_the_space_samples_with(space, mask, taken):
    env = Booth(space, mask)
    bu.Agent.for_env(bu.BayesUCBVI(), env, 4).learn(env, 3)
    np.testing.assert_equal(env.taken, [taken] * 12)


def test_learn_refuses_a_mask_that_allows_nothing():
    env = Booth(spaces.Discrete(2), [0, 0])
    with pytest.raises(bu.InputError, match="state 0 with no available action"):
        bu.Agent.for_env(bu.BayesUCBVI(), env, 2).learn(env, 3)
    assert not env.taken


@pytest.mark.parametrize("mask", [[1, 0, 1], "all", 3])
def test_learn_refuses_a_mask_that_it_cannot_read(mask):
    env = Booth(spaces.Discrete(2), mask)
    with pytest.raises(bu.InputError, match="mask needs 2 flags"):
        bu.Agent.for_env(bu.BayesUCBVI(), env, 2).learn(env, 3)
    assert not env.taken


def test_learn_asks_an_action_masks_method():
    env = Booth(spaces.Discrete(3), None)
    env.action_masks = lambda: [False, False, True]
    bu.Agent.for_env(bu.BayesUCBVI(), env, 4).learn(gymnasium.Wrapper(env), 3)
    assert env.taken == [2] * 12
