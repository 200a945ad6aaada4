import numpy as np
import pytest
from scipy import stats

from bayes_ucbvi import DirichletSum, _core


@pytest.mark.parametrize(
    "alpha",
    [
        [1, 1, 1],
        [0.2, 0.3, 0.25],
        [0.05, 4, 2.5],
        [839, 1e6, 1e6],
        [9e6, 1e7, 2e7],
        [1, 1e12, 3e14],
        [1e14, 2e14, 3e14],
    ],
)
def test_draws_follow_the_exact_law(alpha):
    law = DirichletSum(alpha, [5, 0, 1])
    assert stats.kstest(law.rvs(10_000, seed=1), law.cdf).pvalue > 0.001


def test_an_alpha_of_zero_gets_no_weight():
    alpha = np.array([0.09, 0.085, 0, 0, 0])
    weights = _core.dirichlet_weights(alpha, 200_000, 0)
    assert (weights[:, 2:] == 0).all()
    assert np.abs(weights.sum(axis=1) - 1).max() < 1e-15
    assert weights[:, 0].mean() == pytest.approx(0.5143, abs=0.004)
    assert DirichletSum(alpha, [1, 0, 1e300, -1e300, 7]).rvs(200_000) == pytest.approx(
        weights[:, 0], abs=1e-15
    )


def test_small_alphas_put_nearly_all_the_weight_on_one_entry():
    weights = _core.dirichlet_weights(np.full(3, 0.001), 200_000, 0)
    assert not np.isnan(weights).any()
    expected = 3 * stats.beta.sf(0.99, 0.001, 0.002)
    assert (weights.max(axis=1) > 0.99).mean() == pytest.approx(expected, abs=0.001)


@pytest.mark.parametrize("unit", [1e-9, 1e-40, 1e-300])
def test_vanishing_alphas_pick_an_atom_in_proportion(unit):
    draws = DirichletSum([unit, 3 * unit], [1, 0]).rvs(100_000)
    assert set(draws) == {0, 1}
    assert draws.mean() == pytest.approx(0.25, abs=0.005)


def test_values_near_the_largest_double_do_not_overflow():
    draws = DirichletSum([500, 500], [1.7e308, 1.5e308]).rvs(1000)
    assert (draws / 1e308).mean() == pytest.approx(1.6, abs=0.001)


def test_the_seed_decides_the_draws_whatever_their_shape():
    law = DirichletSum([1, 2, 0.5], [0, 1, 3])
    draws = law.rvs(100, seed=7)
    assert law.rvs((5, 7), seed=7).tolist() == draws[:35].reshape(5, 7).tolist()
    assert law.rvs(seed=7) == draws[0]
    assert not set(law.rvs(100, seed=8)) & set(draws)
    assert law.rvs(0).shape == (0,)
