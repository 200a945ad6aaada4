"""Models from Gymnasium's tables, and models as environments."""

import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.envs.toy_text import FrozenLakeEnv
from gymnasium.utils.env_checker import check_env

import bayes_ucbvi as bu
from models.samples import awkward_model


@pytest.mark.parametrize(
    ("name", "horizon", "sizes", "optimum"),
    [
        ("FrozenLake-v1", None, (16, 4, 100), 0.744190287829),
        ("FrozenLake-v1", 6, (16, 4, 6), 1 / 243),
        ("FrozenLake-v1", 5, (16, 4, 5), 0),
        ("FrozenLake8x8-v1", None, (64, 4, 200), 0.913220150202),
        ("CliffWalking-v1", 100, (48, 4, 100), -13),
        ("Taxi-v4", None, (500, 6, 200), 7.93),
    ],
)
def test_known_optima(name, horizon, sizes, optimum):
    mdp = bu.MDP.from_gymnasium(name, horizon=horizon)
    assert (mdp.states, mdp.actions, mdp.horizon) == sizes
    best = bu.solve(mdp)
    assert best.value == pytest.approx(optimum, abs=1e-9)
    assert bu.evaluate(mdp, best.policy).value == pytest.approx(optimum, abs=1e-9)


def test_taxi_has_300_starts():
    start = bu.MDP.from_gymnasium("Taxi-v4").initial_distribution
    assert np.count_nonzero(start) == 300
    assert start.sum() == pytest.approx(1, abs=1e-13)


def test_falling_off_the_cliff_does_not_end_the_episode():
    mdp = bu.MDP.from_gymnasium("CliffWalking-v1", horizon=3)
    assert bu.evaluate(mdp, np.full((3, 48), 1)).value == -300


def test_one_next_state_keeps_its_different_rewards():
    outcomes = bu.MDP.from_gymnasium("CliffWalkingSlippery-v1", horizon=3).outcomes
    up_from_the_start = slice(*outcomes.first[[36 * 4, 36 * 4 + 1]])
    assert outcomes.next_state[up_from_the_start].tolist() == [24, 36, 36]
    assert outcomes.reward[up_from_the_start].tolist() == [-1, -100, -1]


def test_entries_of_probability_zero_are_dropped():
    sure = gymnasium.make("FrozenLake-v1", success_rate=1.0)
    dry = gymnasium.make("FrozenLake-v1", is_slippery=False)
    assert bu.MDP.from_gymnasium(sure) == bu.MDP.from_gymnasium(dry)


def test_wrappers_that_only_watch_are_fine_and_the_tightest_limit_counts():
    env = wrappers.RecordEpisodeStatistics(wrappers.TimeLimit(gymnasium.make("FrozenLake-v1"), 6))
    assert bu.solve(bu.MDP.from_gymnasium(env)).value == pytest.approx(1 / 243)


class GenerousLake(FrozenLakeEnv):
    def step(self, action):
        state, reward, *rest = super().step(action)
        return state, reward + 1, *rest


def lake():
    return gymnasium.make("FrozenLake-v1")


@pytest.mark.parametrize(
    "make",
    [
        lambda: gymnasium.make("Taxi-v4", fickle_passenger=True),
        lambda: wrappers.TransformReward(lake(), lambda reward: 2 * reward),
        lambda: wrappers.TransformAction(lake(), lambda action: 3 - action, None),
        lambda: wrappers.TransformObservation(lake(), lambda state: 15 - state, None),
        lambda: wrappers.StickyAction(lake(), 0.5),
        GenerousLake,
        lambda: "Blackjack-v1",
        lambda: "CartPole-v1",
    ],
)
def test_a_table_that_is_not_the_truth_is_refused(make):
    with pytest.raises(bu.InputError, match=r"Agent\.learn|bayes-ucbvi learn"):
        bu.MDP.from_gymnasium(make(), horizon=10)


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ("CliffWalking-v1", "no time limit: give a horizon"),
        ("FrozenLak-v1", "cannot make 'FrozenLak-v1'"),
        ("Taxi-v3", "Taxi-v4"),
        (3, "must be a Gymnasium environment or its id"),
    ],
)
def test_what_is_missing_is_named(env, message):
    with pytest.raises(bu.InputError, match=message):
        bu.MDP.from_gymnasium(env)


class Corridor(gymnasium.Env):
    """A user's own table, whose states and actions count from 1."""

    def __init__(self):
        self.observation_space = gymnasium.spaces.Discrete(3, start=1)
        self.action_space = gymnasium.spaces.Discrete(2, start=1)
        self.P = {
            s: {1: [(1.0, s, 0, False)], 2: [(1.0, min(s + 1, 3), s, s == 3)]} for s in (1, 2, 3)
        }

    def reset(self, *, seed=None, options=None):
        return 2, {}


def test_a_users_own_table():
    assert bu.solve(bu.MDP.from_gymnasium(Corridor(), horizon=9)).value == 2 + 3


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "make", [bu.envs.five_rooms, awkward_model, lambda: bu.MDP([[[1]]], [[1]], horizon=1)]
)
def test_a_model_passes_check_env_and_comes_back(make):
    mdp = make()
    check_env(mdp.to_gymnasium(), skip_render_check=True, skip_close_check=True)
    assert bu.MDP.from_gymnasium(mdp.to_gymnasium()) == mdp


def test_the_simulator_pays_the_exact_value_on_average():
    mdp = awkward_model()
    env, best, returns = mdp.to_gymnasium(), bu.solve(mdp), np.zeros(4000)
    env.reset(seed=0)
    for episode in range(len(returns)):
        state, info = env.reset()
        for step in range(3):
            assert info["action_mask"].tolist() == mdp.available[state].tolist()
            state, reward, terminated, truncated, info = env.step(best.policy[step, state])
            returns[episode] += reward
            assert (terminated, truncated) == (state == 3, step == 2)
            if terminated:
                break
    assert returns.mean() == pytest.approx(best.value, abs=4 * returns.std() / len(returns) ** 0.5)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)
