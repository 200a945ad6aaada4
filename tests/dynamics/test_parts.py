"""The numerical parts of the learned model, each against something independent."""

import numpy as np
import pytest
from scipy import optimize, spatial

from bayes_ucbvi.base import _core
from bayes_ucbvi.core.state_index import NearestNeighbours, spread_out
from bayes_ucbvi.dynamics import gaussian_process
from bayes_ucbvi.dynamics.constraints import Constraints
from bayes_ucbvi.dynamics.mixtures import mixture_shares
from bayes_ucbvi.dynamics.predictions import Predictions


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(("count", "width"), [(1, 1), (17, 2), (1000, 6)])
def test_neighbours_are_within_the_stated_factor_of_the_true_ones(rng, count, width):
    points, queries = rng.normal(size=(count, width)), rng.normal(size=(200, width))
    found, squares = NearestNeighbours(points).nearest(queries, 5)
    true = np.sort(spatial.distance.cdist(queries, points, "sqeuclidean"))[:, :5]
    assert squares == pytest.approx(((points[found] - queries[:, None]) ** 2).sum(2), abs=1e-4)
    assert (squares <= 2.001 * true + 1e-6).all()


def test_equal_points_and_huge_queries_still_get_shares():
    shares = NearestNeighbours(np.zeros((40, 2))).spread(np.array([[0, 0], [1e90, -1e90]]))[1]
    assert shares.sum(1) == pytest.approx(1)


def test_a_few_spread_out_points_reach_a_sparse_region(rng):
    points = np.append(rng.normal(0, 0.01, 5000), 9)[:, None]
    assert 5000 in spread_out(points, 4, rng)


def test_the_kernels_exponential_is_numpys():
    exponents = np.linspace(-70, 1, 1001)
    expected = np.exp(exponents.clip(-60, 0))
    _core.to_closeness(exponents)
    assert exponents == pytest.approx(expected, rel=1e-10)


def test_the_evidence_has_the_gradient_that_it_states(rng):
    inputs, target, logs = rng.normal(size=(30, 3)), rng.normal(size=30), rng.normal(size=5)
    given = inputs, target, inputs @ inputs.T + 1, np.zeros(5)
    evidence = gaussian_process.negative_evidence
    numeric = optimize.approx_fprime(logs, lambda at: evidence(at, *given)[0], 1e-7)
    assert evidence(logs, *given)[1] == pytest.approx(numeric, rel=1e-3, abs=1e-3)


def test_states_are_put_back_on_a_circle_and_left_alone_without_one(rng):
    angle = rng.uniform(0, 6, 100)
    circle = np.column_stack([np.cos(angle), np.sin(angle)])
    moved = Constraints(circle, [0, 1]).project(1.02 * circle)
    assert np.hypot(*moved.T) == pytest.approx(1, abs=2e-3)
    assert not Constraints(rng.normal(size=(100, 2)), [0, 1])


def test_mixture_shares_recover_those_of_the_data(rng):
    draws = rng.normal(4.0 * (rng.random(4000) < 0.3))
    logs = -0.5 * (draws[:, None] - [0, 4]) ** 2
    assert mixture_shares(logs, np.ones(2)) == pytest.approx([0.7, 0.3], abs=0.03)


def test_thinning_is_unbiased_and_keeps_each_pairs_total(rng):
    chance, pairs = rng.dirichlet(np.full(50, 0.3)), 2000
    pair, reward = np.arange(pairs).repeat(50), np.tile(np.arange(50), pairs)
    whole = Predictions(pair, reward[:, None], reward, reward < 0, np.tile(chance, pairs), {})
    thin = whole.thinned(8, rng.random(pairs))
    assert np.bincount(thin.pair).max() <= 9
    assert np.bincount(thin.pair, thin.probability) == pytest.approx(1)
    assert np.bincount(thin.reward, thin.probability, 50) / pairs == pytest.approx(
        chance, abs=0.006
    )
