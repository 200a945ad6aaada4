"""What the agents learn, where the answer is known."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete, MultiBinary, MultiDiscrete, Tuple
from scipy import stats

from bayes_ucbvi.core.rollout import Step
from deep.toys import QUIET, SMALL, Guess, OneState

torch = pytest.importorskip("torch")
deep = pytest.importorskip("bayes_ucbvi.deep")


@pytest.mark.parametrize("name", ["bayes-ucbdqn", "bootstrapped-dqn", "double-dqn"])
def test_a_time_limit_is_not_termination(name):
    algorithm = deep.named(name, **SMALL, discount=0.9, learning_rate=0.02, target_every=1)
    result = deep.train(OneState(length=5, terminates=False), algorithm, steps=300, **QUIET)
    assert result.agent.q_values(0) == pytest.approx([10], abs=0.3)
    assert result.returns.tolist() == [5] * 60


def test_termination_cuts_the_value():
    algorithm = deep.DoubleDQN(shared_layers=(), discount=0.9, learning_rate=0.05, batch_size=512)
    agent = deep.train(OneState(length=5), algorithm, steps=600, **QUIET).agent
    assert agent.q_values(0) == pytest.approx([1 / (1 - 0.9 * 0.8)], abs=0.3)


def test_heads_spread_like_the_bayesian_bootstrap():
    rewards = np.array([0, 0, 0, 0, 1, 1, 2, 8.0])
    algorithm = deep.BayesUCBDQN(
        heads=400, shared_layers=(), fading_prior=False, learning_rate=0.02, learning_starts=100
    )
    learner = deep.learner.DeepQLearner(deep.Agent(algorithm, deep.spaces.Spaces.of(OneState())), 0)
    for reward in rewards:
        learner.begin(0)
        learner.observe(learner.new_episode(), Step(0, 0, 0, reward, 0, True, False, {}, None))
    for _ in range(500):
        learner.update()
    heads = learner.agent.head_values(0)[:, 0]
    posterior = np.random.default_rng(0).dirichlet(np.ones(8), 20_000) @ rewards
    assert stats.ks_2samp(heads, posterior).pvalue > 0.01
    assert heads.std() == pytest.approx(np.sqrt(rewards.var() / 9), rel=0.15)


def test_the_fading_prior_fades_only_where_there_is_data():
    agent = deep.Agent(deep.BayesUCBDQN(), deep.spaces.Spaces(2, 0, (100,), "float32"))
    learner = deep.learner.DeepQLearner(agent, seed=0)
    seen, unseen = np.eye(100)[:2]
    assert agent.acting_values(seen) == pytest.approx([2, 2], abs=0.01)
    learner.begin(seen)
    learner.observe(learner.new_episode(), Step(0, seen, 0, 0.25, seen, True, False, {}, None))
    for _ in range(150):
        learner.update()
    assert agent.acting_values(seen) == pytest.approx([0.25, 2], abs=0.05)
    assert (agent.acting_values(unseen) > 1.5).all()


def test_pseudo_transitions_mix_the_pseudo_value_in():
    algorithm = deep.BayesUCBDQN(
        **SMALL, fading_prior=False, pseudo_probability=0.5, optimism=6, learning_rate=0.01
    )
    agent = deep.train(OneState(rewards=[0]), algorithm, steps=400, **QUIET).agent
    # One transition in three is a pseudo-transition.
    assert agent.q_values(0) == pytest.approx([2], abs=0.5)


def test_bayes_solves_a_deep_sea_that_dithering_would_not():
    def solved(result):
        return deep.DeepSea.solved_at(result.returns) is not None

    assert solved(deep.train(deep.DeepSea(10), episodes=100, until=solved, **QUIET))


def test_clipping_changes_what_is_learnt_but_not_the_returns():
    algorithm = deep.DoubleDQN(**SMALL, clip_rewards=True, learning_rate=0.02)
    result = deep.train(OneState(rewards=[50]), algorithm, steps=120, **QUIET)
    assert result.agent.q_values(0) == pytest.approx([1], abs=0.05)
    assert set(result.returns) == {50}


def test_a_lost_life_zeroes_the_discount_without_ending_the_episode():
    class Lives(gym.Wrapper):
        def reset(self, **options):
            return self.env.reset(**options)[0], {"lives": 5}

        def step(self, action):
            return *self.env.step(action)[:4], {"lives": self.env.left}

    algorithm = deep.DoubleDQN(**SMALL, episodic_life=True, learning_rate=0.02)
    result = deep.train(Lives(OneState(length=5, terminates=False)), algorithm, 120, **QUIET)
    assert result.agent.q_values(0) == pytest.approx([1], abs=0.05)
    assert set(result.returns) == {5}


def corners(shape, dtype, high=1):
    pair = np.zeros((2, *shape), dtype)
    pair[0].flat[: pair[0].size // 2] = pair[1].flat[pair[0].size // 2 :] = high
    return Box(0, high, shape, dtype), pair


OBSERVATIONS = {
    "discrete": (Discrete(3, start=-1), [-1, 1]),
    "multi-discrete": (MultiDiscrete([2, 3], start=[1, 0]), np.array([[1, 2], [2, 2]])),
    "tuple": (Tuple([Discrete(2), Discrete(3)]), [(0, 1), (0, 2)]),
    "binary": (MultiBinary(2), np.eye(2, dtype=np.int8)),
    "scalar": (Box(-1, 1, ()), np.float32([-1, 1])),
    "float64": corners((4,), np.float64),
    "one-hot": (Box(0, 1, (64,)), np.eye(64, dtype=np.float32)[:2]),
    "channels last": corners((6, 5, 2), bool),
    "channels first": corners((2, 5, 6), np.float32),
    "large grey": corners((36, 40), np.uint8, 255),
}


@pytest.mark.parametrize("kind", OBSERVATIONS)
def test_each_kind_of_observation_is_told_apart(kind):
    space, pair = OBSERVATIONS[kind]
    algorithm = deep.DoubleDQN(**SMALL, learning_rate=0.003)
    result = deep.train(Guess(space, pair, first_action=7), algorithm, steps=100)
    assert [result.agent.act(observation) for observation in pair] == [7, 8]
    assert result.evaluation_returns.tolist() == [1]


def test_the_one_hot_look_up_equals_the_product():
    spaces = deep.spaces.Spaces(2, 0, (80,), "float32")
    network = deep.Agent(deep.BootstrappedDQN(heads=2), spaces, device="cpu").network
    frames = np.zeros((3, 1, 80), np.float32)
    frames[0, 0, 5], frames[2, 0, 79] = 1, 0.5
    short = spaces.inputs(frames, "cpu")
    assert isinstance(short, deep.spaces.OneHot)
    torch.testing.assert_close(network(short), network(torch.tensor(frames[:, 0])))
    for value in -1, 0.25:
        frames[2, 0, 3] = value
        assert spaces.inputs(frames, "cpu").tolist() == frames[:, 0].tolist()


def test_an_own_module_is_trained_as_a_copy_and_reloaded(tmp_path):
    module = torch.nn.Sequential(torch.nn.Linear(3, 8), torch.nn.BatchNorm1d(8), torch.nn.Tanh())
    before = module[0].weight.clone()
    env, algorithm = Guess(Discrete(3), [0, 2]), deep.BayesUCBDQN(**SMALL, learning_rate=0.01)
    agent = deep.train(env, algorithm, steps=100, network=module, out=tmp_path).agent
    assert [agent.act(0), agent.act(2)] == [0, 1]
    assert torch.equal(module[0].weight, before)
    assert not torch.equal(agent.network.trained.torso.module[0].weight.cpu(), before)

    loaded = deep.Agent.load(tmp_path / "agent.npz", network=module)
    np.testing.assert_array_equal(loaded.head_values(2), agent.head_values(2))
    with pytest.raises(ValueError, match="weights of your Sequential"):
        deep.Agent.load(tmp_path / "agent.npz")
    with pytest.raises(ValueError, match="another network's"):
        deep.Agent.load(tmp_path / "agent.npz", network=torch.nn.Linear(3, 8))
