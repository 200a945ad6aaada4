"""Action masks, `Dict` observations, vector environments and a changed environment."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, Tuple

import bayes_ucbvi as bu
from deep.toys import QUIET, SMALL, Guess, OneState

deep = pytest.importorskip("bayes_ucbvi.deep", exc_type=ImportError)


class Gate(gym.Env):
    """Two steps, in states that look alike. Action 2 pays 5, and only the first step allows it."""

    action_space = Discrete(3)

    def __init__(self, form):
        self.form, self.observation_space = form, Discrete(1)
        if form == "observation":
            self.observation_space = Dict(observation=Discrete(1), action_mask=MultiBinary(3))
        if form == "method":
            self.action_masks = self.mask

    def mask(self):
        return np.array([self.step_number == 1, self.step_number == 1, self.step_number == 0])

    def reset(self, *, seed=None, options=None):
        self.step_number = 0
        return self.shown()

    def step(self, action):
        assert self.mask()[action]
        self.step_number += 1
        state, info = self.shown()
        return state, [0.0, 1.0, 5.0][action], self.step_number == 2, False, info

    def shown(self):
        if self.form == "observation":
            return {"observation": 0, "action_mask": self.mask().astype(np.int8)}, {}
        return 0, {"action_mask": self.mask()} if self.form == "info" else {}


@pytest.mark.parametrize(
    ("form", "name", "settings"),
    [
        ("info", "double-dqn", {"epsilon": 0.5}),
        ("method", "bootstrapped-dqn", {"heads": 2, "prior_scale": 0, "epsilon": 0.5}),
        ("observation", "bayes-ucbdqn", {"heads": 2, "fading_prior": False, "epsilon": 0.5}),
    ],
)
def test_masks_are_obeyed_in_acting_and_in_targets(form, name, settings):
    algorithm = deep.named(name, **SMALL, **settings, discount=0.9, learning_rate=0.03)
    result = deep.train(env := Gate(form), algorithm, 250, evaluation_episodes=1)
    assert result.evaluation_returns.tolist() == [6]
    # With the forbidden action in the target, its value would tend to 5 / (1 - 0.9).
    assert result.agent.q_values(env.reset()[0]) == pytest.approx([0, 1, 5.9], abs=0.3)


def test_stored_masks_resume_bit_for_bit(tmp_path):
    algorithm = deep.BayesUCBDQN(**SMALL, pseudo_probability=0.5)
    whole = deep.train(Gate("info"), algorithm, 24, **QUIET).agent
    for steps in 12, 24:
        parts = deep.train(Gate("info"), algorithm, steps, out=tmp_path, **QUIET).agent
    np.testing.assert_array_equal(parts.head_values(0), whole.head_values(0))
    assert parts.act(0, mask=[0, 1, 0]) == 1
    with pytest.raises(bu.InputError, match="allows no action"):
        parts.act(0, mask=[0, 0, 0])


def test_every_part_of_a_nested_observation_reaches_the_network(tmp_path):
    space = Dict(level=Box(0, 1, (2,)), more=Tuple([Discrete(3, start=1), Box(0, 9, (), np.uint8)]))
    shown = [{"level": np.float32([0.5, 0]), "more": (kind, np.uint8(9))} for kind in (1, 3)]
    algorithm = deep.DoubleDQN(**SMALL, learning_rate=0.02)
    deep.train(Guess(space, shown), algorithm, 80, **QUIET).agent.save(tmp_path / "agent.npz")
    agent = deep.Agent.load(tmp_path / "agent.npz")
    assert agent.spaces.frames(shown[1]).tolist() == [[0.5, 0, 0, 0, 1, 1]]
    assert [agent.act(observation) for observation in shown] == [0, 1]


@pytest.mark.parametrize("mode", list(gym.vector.AutoresetMode))
def test_a_vector_learns_the_values_of_one_member_and_plays_the_episodes_asked(mode):
    env = gym.vector.SyncVectorEnv([lambda: Gate("info")] * 3, autoreset_mode=mode)
    algorithm = deep.DoubleDQN(**SMALL, discount=0.9, learning_rate=0.03)
    result = deep.train(env, algorithm, episodes=100, evaluation_episodes=4)
    assert (len(result.returns), result.steps, result.evaluation_returns[-1]) == (100, 200, 6)
    assert result.agent.q_values(0) == pytest.approx([0, 1, 5.9], abs=0.3)


def test_a_vector_learns_within_episodes_that_never_end():
    env = gym.vector.SyncVectorEnv([lambda: OneState(length=10**9)] * 2)
    result = deep.train(
        env, deep.DoubleDQN(**SMALL, discount=0.5, learning_rate=0.03), 150, **QUIET
    )
    assert (result.steps, len(result.returns)) == (150, 0)
    assert result.agent.q_values(0) == pytest.approx([2], abs=0.1)


def test_a_checkpoint_of_an_environment_that_pays_otherwise_is_refused(tmp_path):
    deep.train(OneState([4.0]), deep.DoubleDQN(**SMALL), 2, out=tmp_path, **QUIET)
    with pytest.raises(bu.InputError, match="its environment played differently"):
        deep.train(OneState([1.5]), deep.DoubleDQN(**SMALL), 4, out=tmp_path, **QUIET)
