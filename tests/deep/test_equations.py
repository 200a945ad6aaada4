"""The targets and the loss, against values worked out by hand."""

import copy

import gymnasium as gym
import numpy as np
import pytest

from deep.toys import QUIET, SMALL, Guess, OneState

torch = pytest.importorskip("torch")
deep = pytest.importorskip("bayes_ucbvi.deep")
equations = pytest.importorskip("bayes_ucbvi.deep.equations")

# Three heads by two actions. The middle head values are 2 and 3, and the largest 6 and 4.
ONLINE = [[1.0, 4.0], [6.0, 3.0], [2.0, 0.0]]
# The middle values are 20 and 15, and the largest 30 and 40.
TARGET = [[10.0, 40.0], [30.0, 15.0], [20.0, 5.0]]


def learner_with_tables(algorithm, online, target):
    """A learner in one state, whose networks have no hidden layer and so are these tables."""
    agent = deep.Agent(algorithm, deep.spaces.Spaces.of(OneState(actions=2)), device="cpu")
    learner = deep.learner.DeepQLearner(agent, seed=0)
    for heads, table in (agent.network.trained, online), (learner.target, target):
        heads.weight0.data = torch.tensor(table).view(1, -1)
    return learner


def two_transitions(weights):
    """Action 0 pays 1 and goes on at discount 0.5. Action 1 pays 2 and terminates."""
    state = np.zeros((2, 1, 1), np.int64)
    rewards, discounts = np.float32([1, 2]), np.float32([0.5, 0])
    return deep.replay.ReplayBatch(
        state, np.array([0, 1]), rewards, discounts, state, np.float32(weights)
    )


def bayes(**settings):
    return deep.BayesUCBDQN(heads=3, shared_layers=(), fading_prior=False, **settings)


@pytest.mark.parametrize(
    ("quantile", "double", "target"),
    [(0.5, False, 1 + 20 / 2), (0.5, True, 1 + 15 / 2), (0.85, False, 21), (0.85, True, 16)],
)
def test_bayes_heads_share_the_quantile_target(quantile, double, target):
    learner = learner_with_tables(bayes(quantile=quantile, double=double), ONLINE, TARGET)
    assert learner.targets(two_transitions(np.ones((2, 3)))).tolist() == [[target], [2]]


def test_bayes_loss_weights_each_heads_squared_error():
    learner = learner_with_tables(bayes(quantile=0.5), ONLINE, TARGET)
    loss = learner.loss(two_transitions([[1, 2, 0.5], [3, 0, 1]]))
    # Against 11: 1*100 + 2*25 + 0.5*81 = 190.5. Against 2: 3*4 + 0*1 + 1*4 = 16.
    assert loss.item() == (190.5 + 16) / 2


def test_the_huber_loss_is_half_the_square_with_its_slope_held_to_1():
    learner = learner_with_tables(
        bayes(loss="huber"), [[11.5, 2.0], [14.0, 0.0], [11.0, 2.0]], TARGET
    )
    batch = two_transitions([[4, 2, 0.5], [3, 1, 1]])._replace(discounts=np.float32([0.25, 0]))
    # Against 11: 4*0.125 + 2*2.5 + 0 = 5.5. Against 2: 0 + 1*1.5 + 0.
    assert learner.loss(batch).item() == (5.5 + 1.5) / 2


@pytest.mark.parametrize(("double", "targets"), [(False, [21, 16, 11]), (True, [6, 8.5, 11])])
def test_bootstrapped_heads_have_their_own_targets(double, targets):
    algorithm = deep.BootstrappedDQN(heads=3, head_layers=(), prior_scale=0, double=double)
    learner = learner_with_tables(algorithm, [[1.0, 0.0], [0.0, 1.0], [1.0, 0.0]], TARGET)
    assert learner.targets(two_transitions(np.ones((2, 3)))).tolist() == [targets, [2, 2, 2]]


def test_double_dqn_chooses_with_one_network_and_values_with_the_other():
    learner = learner_with_tables(deep.DoubleDQN(shared_layers=()), [[1.0, 4.0]], [[30.0, 10.0]])
    batch = two_transitions([[1], [1]])
    assert learner.targets(batch).tolist() == [[6], [2]]
    assert learner.loss(batch).item() == (25 + 4) / 2


def test_each_algorithm_acts_by_its_own_rule():
    assert learner_with_tables(bayes(), ONLINE, TARGET).agent.acting_values(0).tolist() == [6, 4]
    algorithm = deep.BootstrappedDQN(heads=3, head_layers=(), prior_scale=0)
    agent = learner_with_tables(algorithm, ONLINE, TARGET).agent
    assert agent.acting_values(0, head=2).tolist() == [2, 0]
    assert agent.q_values(0) == pytest.approx([3, 7 / 3])
    assert agent.act(0) == 0


@pytest.mark.parametrize(
    ("heads", "quantile", "rank"), [(10, 0.85, 9), (20, 0.85, 17), (100, 0.07, 7), (1, 0.85, 1)]
)
def test_the_quantile_is_the_ceiling_rank(heads, quantile, rank):
    values = torch.arange(heads, 0, -1.0).view(1, heads, 1)
    assert equations.upper_quantile(values, quantile).item() == rank
    assert equations.upper_quantile(values.requires_grad_(), quantile).item() == rank


def test_the_pseudo_outcome_lifts_a_value_by_its_weight_and_never_lowers_it():
    frozen = torch.tensor([[[2.0, -2.0, 2.0, -2.0]]])
    weight = equations.pseudo_weight(torch.tensor([[[0.0, 1.0, -3.0, 2.0]]]), frozen)
    assert weight.tolist() == [[[0, 1 / 16, 1, 1]]]
    lifted = equations.with_pseudo_outcome(torch.tensor([[[0.0, 0.0, 1.0, 5.0]]]), weight, 2)
    assert lifted.tolist() == [[[0, 1 / 8, 2, 5]]]


def test_batched_heads_equal_a_loop_over_heads():
    algorithm = deep.BootstrappedDQN(heads=3, shared_layers=(6,), head_layers=(5, 4))
    spaces = deep.spaces.Spaces(actions=2, first_action=0, shape=(7,), dtype="float32")
    heads = deep.Agent(algorithm, spaces, device="cpu").network.trained.requires_grad_(False)
    generator = torch.Generator().manual_seed(0)
    for parameter in heads.parameters():
        parameter.normal_(generator=generator)
    x = torch.randn(9, 7, generator=generator)
    shared = (x @ heads.weight0 + heads.bias0).relu()
    for b in range(3):
        own = slice(5 * b, 5 * b + 5)
        y = (shared @ heads.weight1[:, own] + heads.bias1[own]).relu()
        y = (y @ heads.weight2[b] + heads.bias2[b]).relu() @ heads.weight3[b] + heads.bias3[b]
        torch.testing.assert_close(heads(x)[:, b], y, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("kind", ["adam", "rmsprop"])
def test_the_optimiser_steps_as_pytorchs_class_does(kind):
    ours, theirs = (torch.tensor([1.0, -2.0, 0.0], requires_grad=True) for _ in range(2))
    optimiser = deep.optimisers.GradientOptimiser(kind, 0.01, {"x": ours})
    rmsprop = torch.optim.RMSprop([theirs], 0.01, alpha=0.95, eps=1e-5)
    reference = torch.optim.Adam([theirs], 0.01) if kind == "adam" else rmsprop
    for update in range(95, 105):
        optimiser.descend((ours**4).sum(), update)
        reference.zero_grad()
        (theirs**4).sum().backward()
        reference.step()
    torch.testing.assert_close(ours, theirs)


def test_centred_rmsprop_takes_dqn_zoos_steps():
    gradients = np.random.default_rng(0).normal(1, 1, (30, 5)) * [1e-5, 1e-3, 0.1, 10, 0]
    weights = torch.zeros(5, requires_grad=True)
    optimiser = deep.optimisers.GradientOptimiser("centred-rmsprop", 0.01, {"x": weights})
    expected = mean = square = np.zeros(5)
    for update, gradient in enumerate(gradients):
        optimiser.descend(weights @ torch.tensor(gradient).float(), update)
        mean, square = 0.95 * mean + 0.05 * gradient, 0.95 * square + 0.05 * gradient**2
        expected = expected - 0.01 * gradient / np.sqrt(square - mean**2 + 9.765625e-6)
    np.testing.assert_allclose(weights.detach(), expected, rtol=1e-5)


def test_a_steady_gradient_does_not_make_the_centred_variance_negative():
    weights = torch.zeros(50, requires_grad=True)
    optimiser = deep.optimisers.GradientOptimiser("centred-rmsprop", 0.01, {"x": weights})
    for update in range(400):
        optimiser.descend(weights @ torch.linspace(10, 500, 50), update)
    assert weights.isfinite().all()


def test_adams_epsilon_shortens_the_step_of_a_small_gradient():
    weight = torch.zeros(1, requires_grad=True)
    deep.optimisers.GradientOptimiser("adam", 0.1, {"x": weight}, 0.003).descend(
        0.001 * weight.sum(), 1
    )
    assert weight.item() == pytest.approx(-0.1 / 4)


@pytest.mark.parametrize("kind", ["adam", "rmsprop", "centred-rmsprop"])
def test_a_channels_last_network_learns_as_a_contiguous_one_does(kind):
    space = gym.spaces.Box(0, 1, (3, 5, 5))
    images = np.random.default_rng(0).random((2, 3, 5, 5), np.float32)
    plain = torch.nn.Conv2d(3, 4, 3)
    plain.weight.data.normal_(generator=torch.Generator().manual_seed(0))
    plain.bias.data.zero_()
    algorithm = deep.DoubleDQN(**SMALL, optimiser=kind)
    trained = [
        deep.train(Guess(space, images), algorithm, 12, network=module, **QUIET).agent.network
        for module in (plain, copy.deepcopy(plain).to(memory_format=torch.channels_last))
    ]
    torch.testing.assert_close(*(net.state_dict() for net in trained), atol=1e-4, rtol=0)
