import itertools

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

deep = pytest.importorskip("bayes_ucbvi.deep", exc_type=ImportError)


def all_returns(env):
    returns = {}
    for actions in itertools.product((0, 1), repeat=env.size):
        env.reset()
        steps = [env.step(action) for action in actions]
        assert [step[2] for step in steps] == [False] * (env.size - 1) + [True]
        assert [step[0].sum() for step in steps] == [1] * (env.size - 1) + [0]
        returns[actions] = sum(step[1] for step in steps)
    return returns


def test_deep_sea_pays_one_path_and_charges_for_each_move_right():
    returns = sorted(all_returns(deep.DeepSea(5)).values())
    # Of the 32 paths, comb(5, k) go right k times.
    costs = [-0.008] * 5 + [-0.006] * 10 + [-0.004] * 10 + [-0.002] * 5 + [0]
    assert returns == pytest.approx([*costs, 0.99])


def test_deep_seas_own_seed_alone_fixes_which_way_is_right():
    def best(env):
        returns = all_returns(env)
        return max(returns, key=returns.get)

    reseeded = deep.DeepSea(6, seed=0)
    reseeded.reset(seed=99)
    assert best(reseeded) == best(deep.DeepSea(6, seed=0))
    assert len({best(deep.DeepSea(6, seed)) for seed in range(4)}) > 2


def test_deep_sea_is_a_gymnasium_environment():
    check_env(deep.DeepSea(4), skip_render_check=True)
    with pytest.raises(gym.error.ResetNeeded):
        deep.DeepSea(4).step(0)


@pytest.mark.parametrize(
    ("returns", "solved"), [([], None), ([0.99], 1), ([0] * 9 + [1], None), ([0] * 9 + [1, 1], 11)]
)
def test_solved_once_less_than_nine_tenths_missed(returns, solved):
    assert deep.DeepSea.solved_at(returns) == solved


def test_minatar_gets_a_small_convolution():
    pytest.importorskip("minatar")
    algorithm = deep.BayesUCBDQN.minatar(learning_starts=20)
    agent = deep.train("MinAtar/Breakout-v1", algorithm, steps=50, evaluation_episodes=1).agent
    assert agent.spaces.input_shape == (4, 10, 10)
    assert agent.network.trained.weight0.shape == (16 * 8 * 8, 128)


def test_atari_follows_the_protocol():
    pytest.importorskip("ale_py")
    pytest.importorskip("cv2")
    with deep.make_env("ALE/Breakout-v5") as env:
        ale = env.unwrapped.ale
        assert ale.getFloat("repeat_action_probability") == 0
        assert ale.getInt("max_num_frames_per_episode") == 108_000
        observation, _ = env.reset(seed=0)
        start = ale.getEpisodeFrameNumber()
        env.step(1)
        assert 1 <= start <= 30
        assert ale.getEpisodeFrameNumber() == start + 4
        assert (observation.shape, observation.dtype) == ((4, 84, 84), np.uint8)
        assert deep.spaces.Spaces.of(env) == deep.spaces.Spaces(4, 0, (84, 84), "uint8", 4, 1 / 255)
    games = pytest.importorskip("bayes_ucbvi.reproduce.atari").atari57()
    assert len(games) == 57
    assert all(f"ALE/{game}-v5" in gym.registry for game in games)


@pytest.mark.parametrize("game", ["Breakout", "Seaquest"])
def test_an_atari_reset_loads_no_rom_and_plays_as_one_that_does(game, monkeypatch):
    pytest.importorskip("ale_py")
    pytest.importorskip("cv2")

    def episode(env, seed):
        return env.reset(seed=seed)[0], [env.step(step % 4)[:4] for step in range(40)]

    quick = deep.make_env(f"ALE/{game}-v5")
    monkeypatch.setattr(quick.unwrapped, "load_game", None)
    monkeypatch.setattr(deep.environments, "KeepRom", lambda env: env)
    loading = deep.make_env(f"ALE/{game}-v5")
    assert str(quick) == str(loading)
    for seed in 5, 6:
        np.testing.assert_equal(episode(quick, seed), episode(loading, seed))


def test_minatar_forgets_its_sticky_action_at_a_reset():
    pytest.importorskip("minatar")
    env = deep.make_env("MinAtar/Breakout-v1")
    assert str(env) == str(gym.make("MinAtar/Breakout-v1"))
    for seed in range(40):
        after = []
        for last_action in 1, 2:
            env.reset()
            env.step(last_action)
            env.reset(seed=seed)
            after.append(env.step(0)[0])
        np.testing.assert_array_equal(*after)
