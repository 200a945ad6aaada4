import gymnasium as gym
import numpy as np
import pytest

from deep.toys import Counter

deep = pytest.importorskip("bayes_ucbvi.deep", exc_type=ImportError)


@pytest.mark.parametrize("size", [2, 5, 23, 1000])
def test_samples_are_the_stacks_that_gymnasium_showed(size):
    env = gym.wrappers.FrameStackObservation(Counter(), 4)
    spaces = deep.spaces.Spaces.of(gym.wrappers.RecordEpisodeStatistics(env))
    assert (spaces.stack, spaces.shape) == (4, (3, 3))
    replay, rng, shown = deep.replay.Replay(size, spaces, heads=1), np.random.default_rng(0), {}
    for episode in range(30):
        before, over = env.reset(seed=episode)[0], False
        replay.begin(before[-1])
        while not over:
            after, reward, _, over, _ = env.step(0)
            replay.advance(after[-1])
            replay.add(1, reward, 0.5, [reward])
            shown[reward], before = (before, after), after
            batch = replay.sample(20, rng)
            expected = np.array([shown[reward] for reward in batch.rewards])
            np.testing.assert_array_equal(batch.frames, expected[:, 0])
            np.testing.assert_array_equal(batch.next_frames, expected[:, 1])
            np.testing.assert_array_equal(batch.weights[:, 0], batch.rewards)
    kept = [reward for reward in shown if reward > max(shown) - size]
    assert sorted(set(replay.sample(5000, rng).rewards)) == kept

    copy = deep.replay.Replay(size, spaces, heads=1)
    copy.restore(*replay.to_record())
    batches = (each.sample(50, np.random.default_rng(1)) for each in (replay, copy))
    np.testing.assert_equal(*batches)


def test_stacks_that_the_replay_could_not_rebuild_are_kept_whole():
    zero_padded = gym.wrappers.FrameStackObservation(Counter(), 4, padding_type="zero")
    stacked = gym.wrappers.FrameStackObservation(Counter(), 4)
    flipped = gym.wrappers.TransformObservation(stacked, np.flip, stacked.observation_space)
    for env in zero_padded, flipped:
        assert deep.spaces.Spaces.of(env).shape == (4, 3, 3)


def test_a_million_atari_transitions_fit_in_8_gb():
    atari = deep.spaces.Spaces(18, 0, (84, 84), "uint8", stack=4)
    assert deep.replay.Replay.bytes_needed(10**6, atari, heads=10) < 7.2e9
    small = deep.replay.Replay(100, atari, heads=10)
    held = small._frames.nbytes + sum(column.nbytes for column in small._table.values())
    assert held == small.bytes_needed(100, atari, heads=10)


@pytest.mark.parametrize("size", [3, 11, 1000])
def test_joined_steps_stop_at_an_episodes_end_and_at_the_newest(size):
    env = gym.wrappers.FrameStackObservation(Counter(), 2)
    replay = deep.replay.Replay(size, deep.spaces.Spaces.of(env), heads=1)
    rng, steps = np.random.default_rng(0), []
    for episode in range(15):
        before, over = env.reset(seed=episode)[0], False
        replay.begin(before[-1])
        while not over:
            after, reward, _, over, _ = env.step(0)
            discount = 0.5 if reward % 5 else 0.0
            replay.advance(after[-1])
            replay.add(len(steps), reward, discount, [1])
            steps.append((episode, before, reward, discount, after))
            before = after
            for frames, first, *joined in zip(*replay.sample(8, rng, steps=3)[:5], strict=True):
                chain = [step for step in steps[first : first + 3] if step[0] == steps[first][0]]
                discounts = np.cumprod([1] + [step[3] for step in chain])
                total = discounts[:-1] @ [step[2] for step in chain]
                np.testing.assert_equal(joined, [total, discounts[-1], chain[-1][4]])
                np.testing.assert_array_equal(frames, chain[0][1])


def test_a_pseudo_transition_is_never_joined_to_a_real_one():
    replay = deep.replay.Replay(10, deep.spaces.Spaces(2, 0, (1,), "float32"), heads=1)
    replay.begin([0])
    for frame in 1, 2, 3:
        replay.advance([frame])
        replay.add(0, 1, 0.5, [1])
        if frame == 2:
            replay.add(1, 100, 0, [1])
    batch = replay.sample(100, np.random.default_rng(0), steps=3)
    assert set(zip(batch.rewards, batch.discounts, strict=True)) == {
        (1.5, 0.25),
        (1, 0.5),
        (100, 0),
    }
