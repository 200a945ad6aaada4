"""The data-efficient torso, LayerNorm, dueling heads and the mean backup."""

import gymnasium as gym
import numpy as np
import pytest

from deep.toys import QUIET, Guess

deep = pytest.importorskip("bayes_ucbvi.deep", exc_type=ImportError)
torch = pytest.importorskip("torch")
Spaces = pytest.importorskip("bayes_ucbvi.deep.spaces").Spaces


@pytest.mark.parametrize(
    ("shape", "stack", "to_planes"),
    [
        ((84, 84), 4, lambda x: x),
        ((50, 61, 3), 1, lambda x: x.transpose(2, 0, 1)),
        ((3, 77, 40), 1, lambda x: x),
        ((50, 50, 3), 2, lambda x: x.transpose(0, 3, 1, 2).reshape(6, 50, 50)),
    ],
)
def test_the_torso_is_two_strided_convolutions_of_the_middle_of_the_image(shape, stack, to_planes):
    spaces = Spaces(3, 0, shape, "uint8", stack, 1 / 255)
    agent = deep.Agent(deep.DoubleDQN.atari100k(), spaces, device="cpu")
    image = np.random.default_rng(0).integers(256, size=(stack,) * (stack > 1) + shape)
    torso = agent.network.trained.torso.requires_grad_(False)
    torso.bias0.normal_(generator=torch.Generator().manual_seed(0))
    found = torso(agent.spaces.inputs(agent.spaces.frames(image)[None], "cpu"))

    x = torch.tensor(to_planes(image) / 255, dtype=torch.float32)[None]
    for axis in 2, 3:
        x = x.narrow(axis, x.shape[axis] % 25 // 2, x.shape[axis] // 25 * 25)
    x = torch.conv2d(x, torso.weight0.T.reshape(32, -1, 5, 5), torso.bias0, 5).relu()
    second = torso.weight1.reshape(5, 5, 32, 64).permute(3, 2, 0, 1)
    x = torch.conv2d(x, second, torso.bias1, 5).relu()
    np.testing.assert_allclose(found, x.permute(0, 2, 3, 1).flatten(1), atol=1e-4)


def test_a_dueling_head_is_a_value_plus_centred_advantages_of_standardised_features():
    algorithm = deep.DoubleDQN(shared_layers=(6,), layer_norm=True, dueling=True)
    agent = deep.Agent(algorithm, Spaces(3, 0, (2,), "float32"), device="cpu")
    (first, _), (last, _) = ((w.detach().numpy(), b) for w, b in agent.network.trained.shared)
    hidden = np.array([3.0, -8.0]) @ first
    value, *advantages = np.maximum((hidden - hidden.mean()) / hidden.std(), 0) @ last
    expected = value + advantages - np.mean(advantages)
    np.testing.assert_allclose(agent.q_values([3.0, -8.0]), expected, atol=1e-4)


def test_a_mean_backup_still_acts_on_the_quantile():
    algorithm = deep.BayesUCBDQN(heads=4, quantile=0.75, backup="mean")
    values = torch.tensor([[[0.0], [1.0], [7.0], [4.0]]])
    assert algorithm.target_values(values).item() == 3
    assert algorithm.acting_values(values, 0).item() == 4


@pytest.mark.parametrize("name", list(deep.ALGORITHMS))
def test_the_100k_preset_learns_from_images_and_its_files_open(name, tmp_path):
    images = np.zeros((2, 50, 50), np.uint8)
    images[0, :25], images[1, 25:] = 255, 255
    env = Guess(gym.spaces.Box(0, 255, (50, 50), np.uint8), images)
    quick = {"learning_starts": 32, "update_every": 1, "batch_size": 8, "replay_size": 200}
    algorithm = deep.named(name, "atari100k", **quick)
    deep.train(env, algorithm, 60, out=tmp_path, threads=1, **QUIET)
    resumed = deep.train(env, algorithm, 150, out=tmp_path, threads=1, **QUIET).agent
    straight = deep.train(env, algorithm, 150, threads=1, **QUIET).agent
    np.testing.assert_array_equal(resumed.head_values(images[0]), straight.head_values(images[0]))
    assert list(map(deep.Agent.load(tmp_path / "agent.npz").act, images)) == [0, 1]
