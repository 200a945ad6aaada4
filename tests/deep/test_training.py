"""Files, resuming, and what `train` refuses."""

import csv
import pickle
import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from deep.toys import QUIET, SMALL, Guess, OneState

torch = pytest.importorskip("torch")
deep = pytest.importorskip("bayes_ucbvi.deep")

DATA = Path(__file__).parents[1] / "data"


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("bayes-ucbdqn", {"pseudo_probability": 0.1, "replay_size": 50}),
        ("bootstrapped-dqn", {"mask_probability": 0.5, "heads": 3}),
        ("double-dqn", {"optimiser": "rmsprop", "epsilon_steps": 100}),
        ("double-dqn", {"optimiser": "centred-rmsprop", "loss": "huber", "return_steps": 3}),
    ],
)
def test_a_resumed_run_equals_one_that_never_stopped(name, settings, tmp_path):
    algorithm = deep.named(name, **SMALL, **settings)
    whole = deep.train("CartPole-v1", algorithm, episodes=8, seed=3, device="cpu", **QUIET)
    for episodes in 4, 8:
        options = {"out": tmp_path, "evaluate_every": 30, "evaluation_episodes": 1}
        parts = deep.train(
            "CartPole-v1", algorithm, episodes=episodes, seed=3, device="cpu", **options
        )
    np.testing.assert_array_equal(parts.returns, whole.returns)
    state = np.float32([0.1, 0, -0.1, 0])
    for agent in parts.agent, deep.Agent.load(tmp_path / "agent.npz", device="cpu"):
        np.testing.assert_array_equal(agent.head_values(state), whole.agent.head_values(state))


def test_the_folder_holds_the_returns_and_a_finished_run_takes_no_more_steps(tmp_path):
    env, algorithm = OneState(rewards=[1, 2, 3, 4], length=2), deep.DoubleDQN(**SMALL)
    options = {"out": tmp_path, "evaluate_every": 4, "evaluation_episodes": 2}
    result = deep.train(env, algorithm, steps=5, **options)
    assert result.steps == 5
    with (tmp_path / "returns.csv").open() as file:
        rows = list(csv.reader(file))
    assert rows == [["episode", "step", "return"], ["1", "2", "3.0"], ["2", "4", "7.0"]]
    assert (tmp_path / "evaluations.csv").read_text().split() == ["step,return", "4,5.0", "5,5.0"]
    assert (tmp_path / "returns.png").read_bytes().startswith(b"\x89PNG")
    taken = env.steps
    assert deep.train(env, algorithm, steps=5, **options).returns.tolist() == [3, 7]
    assert env.steps == taken


def test_training_leaves_global_state_alone_and_follows_its_seed():
    before = torch.get_num_threads(), torch.get_rng_state().tolist()
    values = [
        deep.train(OneState(), deep.BayesUCBDQN(**SMALL), 12, seed=seed).agent.q_values(0)[0]
        for seed in (0, 0, 2**64 - 1)
    ]
    assert values[0] == values[1] != values[2]
    assert (torch.get_num_threads(), torch.get_rng_state().tolist()) == before


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"seed": 1}, "its seed is 0, not 1"),
        ({"env": deep.DeepSea(3, seed=1)}, "its environment is"),
        ({"algorithm": deep.BayesUCBDQN()}, "its algorithm is double-dqn"),
        ({"algorithm": deep.DoubleDQN(**SMALL, discount=0.5)}, "its discount is 0.99, not 0.5"),
        ({"network": torch.nn.Flatten()}, "its network is None, not Flatten"),
    ],
)
def test_a_checkpoint_from_other_settings_is_refused_and_kept(change, cause, tmp_path):
    shutil.copy(DATA / "deep_checkpoint_v1.npz", path := tmp_path / "checkpoint.npz")
    stored = {"env": deep.DeepSea(3), "algorithm": deep.DoubleDQN(**SMALL), "seed": 0}
    with pytest.raises(ValueError, match=f"checkpoint from other settings: {cause}"):
        deep.train(**stored | change, episodes=30, out=tmp_path)
    assert path.read_bytes() == (DATA / "deep_checkpoint_v1.npz").read_bytes()


def test_version_1_files_open(tmp_path):
    shutil.copy(DATA / "deep_checkpoint_v1.npz", tmp_path / "checkpoint.npz")
    stored = np.load(DATA / "deep_checkpoint_v1.npz")["returns"]
    result = deep.train(deep.DeepSea(3), deep.DoubleDQN(**SMALL), episodes=21, out=tmp_path)
    assert (len(stored), result.steps) == (20, 63)
    assert result.returns[:20].tolist() == stored.tolist()
    agent = deep.Agent.load(DATA / "deep_agent_v1.npz")
    assert agent.evaluate(deep.DeepSea(3), episodes=1) == pytest.approx([0.99])


def test_version_2_files_open(tmp_path):
    shutil.copy(DATA / "deep_checkpoint_v2.npz", tmp_path / "checkpoint.npz")
    agent = deep.Agent.load(DATA / "deep_agent_v2.npz")
    assert (agent.algorithm.return_steps, agent.algorithm.optimiser) == (2, "centred-rmsprop")
    start, _ = deep.DeepSea(3).reset()
    assert agent.q_values(start) == pytest.approx([1.698e-5, 3.370e-3], abs=1e-6)
    reported = []
    deep.train(deep.DeepSea(3), agent.algorithm, 33, out=tmp_path, progress=reported.append)
    assert reported == [32, 33]


def test_a_damaged_checkpoint_is_named(tmp_path):
    (tmp_path / "checkpoint.npz").write_bytes((DATA / "deep_checkpoint_v1.npz").read_bytes()[:999])
    with pytest.raises(ValueError, match=r"cannot read .*checkpoint\.npz"):
        deep.train(deep.DeepSea(3), deep.DoubleDQN(**SMALL), episodes=1, out=tmp_path)


@pytest.mark.parametrize("reward", [np.nan, np.inf, 1e30])
def test_a_nan_loss_stops_the_run_and_keeps_the_last_checkpoint(reward, tmp_path):
    env, algorithm = OneState(rewards=[1] * 23 + [reward] * 80), deep.DoubleDQN(**SMALL)
    deep.train(env, algorithm, steps=20, out=tmp_path, **QUIET)
    good = (tmp_path / "checkpoint.npz").read_bytes()
    with pytest.raises(deep.DivergedError, match=r"loss,? is NaN or infinite at step 2") as raised:
        deep.train(env, algorithm, steps=100, out=tmp_path, **QUIET)
    assert (tmp_path / "checkpoint.npz").read_bytes() == good
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"env": "Pendulum-v1"}, "need discrete actions.* is continuous"),
        ({"env": Guess(gym.spaces.Text(3), ["a", "b"])}, "Text observation space"),
        ({"env": Guess(gym.spaces.Dict(a=gym.spaces.Text(2)), [])}, "Text observation space"),
        ({"env": Guess(gym.spaces.Dict(a=gym.spaces.Discrete(2)), [{}, {}])}, "no entry .'a'"),
        ({"env": Guess(gym.spaces.Discrete(2), [5, 5])}, "5 is outside the observation space"),
        ({"env": Guess(gym.spaces.Box(0, 1, (2,)), [[0], [0]])}, r"shape \(2,\), not \(1,\)"),
        ({"env": Guess(gym.spaces.Discrete(2**31), [0, 0])}, "layer of the network needs about"),
        ({"env": "Nothing-v0"}, "cannot make the environment 'Nothing-v0'"),
        ({"env": "deep-sea:depth=3"}, "not 'depth=3'"),
        ({"env": "deep-sea:size=0"}, "size must be from 1"),
        ({"env": 3}, "env must be a Gymnasium environment"),
        ({"algorithm": deep.DoubleDQN(replay_size=10**12)}, "a replay of .* needs about"),
        ({"algorithm": "double-dqn"}, "algorithm must be"),
        ({"steps": None}, "either steps or episodes"),
        ({"episodes": 1}, "either steps or episodes"),
        ({"steps": 0}, "steps must be from 1"),
        ({"device": "abacus"}, "device must be a name"),
        ({"device": "cuda:99"}, "cuda:99 is not available"),
        ({"threads": 0}, "threads must be"),
        ({"network": torch.nn.Linear(3, 3)}, r"inputs of shape \(4,\)"),
    ],
)
def test_bad_input_is_refused_with_its_cause(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        deep.train(**{"env": "CartPole-v1", "steps": 10} | arguments)


@pytest.mark.parametrize(
    "settings",
    [
        {"heads": 0},
        {"quantile": 1},
        {"discount": 1.5},
        {"learning_rate": np.nan},
        {"shared_layers": 64},
        {"head_layers": (0,)},
        {"optimiser": "sgd"},
        {"loss": "l1"},
        {"return_steps": 0},
        {"adam_epsilon": 0},
        {"double": "yes"},
        {"colour": 1},
    ],
)
def test_a_bad_setting_is_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        deep.named("bayes-ucbdqn", **settings)


def test_the_published_settings():
    paper = deep.BayesUCBDQN.paper()
    assert (paper.heads, paper.quantile, paper.double) == (10, 0.85, True)
    assert (paper.optimiser, paper.learning_rate, paper.batch_size) == (
        "centred-rmsprop",
        2.5e-4,
        32,
    )
    assert paper.loss == "huber"
    assert (paper.replay_size, paper.learning_starts, paper.discount) == (10**6, 50_000, 0.99)
    assert (4 * paper.update_every, 4 * paper.target_every) == (16, 120_000)
    assert not (paper.fading_prior or paper.pseudo_probability or paper.prior_scale)
    assert deep.Algorithm.from_dict(paper.to_dict()) == paper


@pytest.mark.parametrize(("length", "played"), [(25_001, 25_001), (10**9, 27_000)])
def test_an_evaluation_plays_all_its_episodes_however_long(length, played):
    env = OneState(length=length)
    agent = deep.Agent(deep.DoubleDQN(**SMALL), deep.spaces.Spaces.of(env))
    assert agent.evaluate(env, episodes=2).tolist() == [played] * 2
