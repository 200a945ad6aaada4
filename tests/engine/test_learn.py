"""`Agent.learn` on simulators that fail, or that answer in unusual types."""

import math
import pickle
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import bayes_ucbvi as bu


class Flaky(gymnasium.Env):
    """Each step pays 1, but one episode in five fails at its step `at`: -1 is the reset."""

    observation_space, action_space = spaces.Discrete(2), spaces.Discrete(2)

    def __init__(self, at, how="raise", chance=0.2):
        self.at, self.how, self.chance, self.failed = at, how, chance, 0

    def answer(self):
        if self.doomed and self.time == self.at:
            self.failed += 1
            if self.how == "nan":
                return math.nan
            raise OSError("the licence server is down")
        return 1.0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time, self.doomed = -1, self.np_random.random() < self.chance
        self.answer()
        return 0, {}

    def step(self, action):
        self.time += 1
        return 1, self.answer(), False, False, {}


def agent_for(env, horizon=3, **options):
    return bu.Agent.for_env(bu.BayesUCBVI(), env, horizon, reward_range=(-9, 1), **options)


@pytest.mark.parametrize("at", [-1, 0, 2])
def test_a_failure_stops_the_run_and_the_next_run_gets_past_it(at):
    agent = agent_for(env := Flaky(at))
    for failures in range(1, 9):
        with pytest.raises(OSError, match="licence") as caught:
            agent.learn(env, 1000)
        assert "on_failure='skip'" in caught.value.__notes__[-1]
        agent = pickle.loads(pickle.dumps(agent))
        assert agent.failures == failures
    assert agent.episodes > 12


@pytest.mark.parametrize("at, how", [(-1, "raise"), (0, "nan"), (1, "raise")])
def test_failed_episodes_can_be_skipped(at, how):
    agent = agent_for(env := Flaky(at, how))
    assert agent.learn(env, 50, on_failure="skip").tolist() == [3] * 50
    assert agent.failures == env.failed > 3


def test_a_failed_episode_can_be_penalised():
    agent = agent_for(env := Flaky(1, "nan"), discount=0.5)
    returns = agent.learn(env, 50, on_failure=-9)
    assert set(returns) == {1.75, 1 - 4.5}
    assert (returns < 0).sum() == agent.failures == env.failed
    assert agent.total_visits == 150 - env.failed
    with pytest.raises(bu.InputError, match="on_failure must be within reward_range"):
        agent.learn(env, 1, on_failure=-10)


def test_an_unbroken_run_starts_again_after_a_penalty():
    agent = agent_for(env := Flaky(2, chance=1), math.inf, average=True)
    assert agent.learn(env, steps=7, on_failure=-9).tolist() == [1, 1, -9, 1, 1, -9, 1]


@pytest.mark.parametrize("at, on_failure", [(0, "skip"), (-1, -9)])
def test_a_simulator_that_always_fails_stops_the_run(at, on_failure):
    with pytest.raises(OSError, match="licence") as caught:
        agent_for(env := Flaky(at, chance=1)).learn(env, 5, on_failure=on_failure)
    assert "20 episodes in a row" in caught.value.__notes__[-1]


def test_a_simulator_cannot_exit_the_program():
    env = Flaky(0)
    env.step = lambda action: sys.exit(0)
    with pytest.raises(RuntimeError, match=r"sys\.exit"):
        agent_for(env).learn(env, 1)


@pytest.mark.filterwarnings("error")
def test_arrays_of_one_element_and_small_types_are_read():
    env = Flaky(0, chance=0)
    env.observation_space = spaces.MultiDiscrete([100, 100], np.int8)
    env.reset = lambda seed: (np.int8([99, 98]), {})
    env.step = lambda action: (np.int8([99, 99]), np.float32([0.5]), np.array([True]), 0, {})
    agent = agent_for(env)
    assert agent.learn(env, 2).tolist() == [0.5, 0.5]
    assert agent.visits[0, 9998].sum() == 2


def test_the_horizon_defaults_to_the_time_limit():
    lake = gymnasium.make("FrozenLake-v1", max_episode_steps=300)
    assert bu.Agent.for_env(bu.BayesUCBVI(), lake).horizon == 300
