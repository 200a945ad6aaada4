import functools
import tracemalloc

import numpy as np
import pytest
from scipy import stats

from bayes_ucbvi import DirichletSum, bayesian_bootstrap, efron_bootstrap

DATA = np.random.default_rng(0).exponential(size=30)
both = pytest.mark.parametrize("bootstrap", [bayesian_bootstrap, efron_bootstrap])


def test_the_bayesian_bootstrap_of_two_points_is_uniform():
    result = bayesian_bootstrap([0, 1])
    assert result.draws.shape == (10_000,)
    assert result.interval(0.9) == pytest.approx((0.05, 0.95), abs=0.01)
    assert stats.kstest(result.draws, "uniform").pvalue > 0.001


def test_the_bayesian_mean_follows_its_exact_law():
    law = DirichletSum(np.ones(len(DATA)), DATA)
    assert stats.kstest(bayesian_bootstrap(DATA).draws, law.cdf).pvalue > 0.001


def test_efrons_bootstrap_of_two_points_is_binomial():
    values, counts = np.unique(efron_bootstrap([0, 1]).draws, return_counts=True)
    assert values.tolist() == [0, 0.5, 1]
    assert counts / 10_000 == pytest.approx([0.25, 0.5, 0.25], abs=0.02)


def test_efrons_interval_is_scipys_percentile_interval():
    rng = np.random.default_rng(3)
    expected = stats.bootstrap((DATA,), np.median, n_resamples=500, method="percentile", rng=rng)
    found = efron_bootstrap(DATA, samples=500, seed=3, statistic=np.median)
    assert found.interval(0.95) == pytest.approx(tuple(expected.confidence_interval))


@both
@pytest.mark.parametrize(
    "statistic",
    [
        np.average,
        lambda x, w: (x * w).sum() / w.sum(),
        lambda weights, data: np.average(data, weights=weights),
        lambda data, *, weights: data @ weights,
    ],
)
def test_a_weighted_mean_gives_the_default_draws(bootstrap, statistic):
    found = bootstrap(DATA, samples=200, statistic=statistic)
    assert found.draws == pytest.approx(bootstrap(DATA, samples=200).draws, rel=1e-12)


def test_a_weighted_median_is_an_observation_with_binomial_chances():
    median = functools.partial(np.quantile, q=0.5, method="inverted_cdf")
    draws = bayesian_bootstrap([0, 1, 2, 3, 4], samples=3000, statistic=median).draws
    shares = np.bincount(draws.astype(int)) / 3000
    assert shares == pytest.approx(stats.binom.pmf(range(5), 4, 0.5), abs=0.03)


@both
def test_rows_are_observations_and_results_may_be_arrays(bootstrap):
    table, means = np.column_stack([DATA, 2 * DATA, -DATA]), bootstrap(DATA, samples=50).draws
    result = bootstrap(table, samples=50)
    assert result.draws == pytest.approx(np.outer(means, [1, 2, -1]))
    assert [end.shape for end in result.interval(0.5)] == [(3,), (3,)]
    nested = bootstrap(table, samples=50, statistic=lambda x, w: [w @ x, -w @ x])
    assert nested.draws == pytest.approx(np.stack([result.draws, -result.draws], axis=1))


@both
def test_draws_do_not_repeat_from_block_to_block(bootstrap):
    data = np.random.default_rng(1).normal(size=50_000)
    draws = bootstrap(data, samples=100, statistic=np.average).draws
    assert len(set(draws)) == 100
    assert draws == pytest.approx(bootstrap(data, samples=100).draws, abs=1e-12)


@both
def test_the_seed_decides_the_draws(bootstrap):
    first, again, other = (bootstrap(DATA, samples=20, seed=s).draws.tolist() for s in (1, 1, 2))
    assert first == again != other


def test_constant_data_have_no_spread():
    assert bayesian_bootstrap([0.1] * 7).interval(1) == (0.1, 0.1)
    assert bayesian_bootstrap([3]).interval() == (3, 3)


@pytest.mark.parametrize("statistic", [None, lambda x, w: w[0]])
def test_memory_does_not_grow_with_observations_times_draws(statistic):
    data = np.random.default_rng(2).normal(size=100_000)
    tracemalloc.start()
    try:
        result = bayesian_bootstrap(data, samples=5000, statistic=statistic)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 50e6
    assert result.draws.std() == pytest.approx(1e-5 if statistic else 1e5**-0.5, rel=0.1)


@both
def test_a_statistic_cannot_change_the_callers_data(bootstrap):
    data = DATA.copy()
    with pytest.raises(ValueError, match=r"read-only|returned None"):
        bootstrap(data, statistic=lambda x, w: x.sort())
    assert data.flags.writeable
    assert (data == DATA).all()


@both
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"data": []}, "empty"),
        ({"data": 3}, "one observation a row"),
        ({"data": [1, np.nan]}, r"data\[1\] is NaN"),
        ({"data": [[1, 2], [np.inf, 3]]}, r"data\[1, 0\] must be finite"),
        ({"data": np.ma.masked_equal([1, 2, -999], -999)}, "masked"),
        ({"data": ["a", "b"]}, "real numbers"),
        ({"samples": 0}, "samples"),
        ({"samples": 10**12}, "samples"),
        ({"data": np.ones((2, 10_000)), "samples": 10**9}, "memory"),
        ({"seed": -1}, "seed"),
        ({"statistic": "mean"}, "must be a function"),
        ({"statistic": lambda x, w: None}, "returned None"),
        ({"statistic": lambda x, w: x[x * w > 0.05]}, "returned shape"),
    ],
)
def test_bad_arguments_are_refused(bootstrap, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        bootstrap(**{"data": DATA} | arguments)


@pytest.mark.parametrize("statistic", [np.median, np.cov, max, lambda x: x.mean()])
def test_the_bayesian_bootstrap_refuses_a_statistic_without_weights(statistic):
    with pytest.raises(ValueError, match=r"function of \(data, weights\)"):
        bayesian_bootstrap(DATA, statistic=statistic)


def test_efrons_bootstrap_needs_two_observations():
    with pytest.raises(ValueError, match="at least 2 observations"):
        efron_bootstrap([1])


@pytest.mark.parametrize("confidence", [90, -0.1, np.nan])
def test_a_bad_confidence_is_refused(confidence):
    with pytest.raises(ValueError, match="confidence"):
        bayesian_bootstrap(DATA, samples=10).interval(confidence)
