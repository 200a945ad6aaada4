"""The planners' Gamma sampler and selection. `test_same_bits` extends these to every CPU."""

import numpy as np
import pytest
from scipy import stats

from bayes_ucbvi import _core

pytestmark = pytest.mark.skipif(not hasattr(_core, "gamma_draws"), reason="it needs BU_PROBES=ON")

SHAPES = [0.05, 0.25, 0.9, 1, 1.5, 2, 3, 7, 30, 1e3, 1e5, 1e7]


@pytest.mark.parametrize("mixed", [False, True])
def test_gamma_draws_pass_a_kolmogorov_smirnov_test(mixed):
    shapes = np.tile(SHAPES, 16) if mixed else np.repeat(SHAPES, 16)
    draws = _core.gamma_draws(shapes, 6400, 0).astype(float)
    for shape in SHAPES:
        # Below the least float32 lie 1.3% of the draws of shape 0.05, so look above that.
        law, sample = stats.gamma(shape), draws[:, shapes == shape].ravel()
        lost, kept = law.cdf(1e-30), sample[sample > 1e-30]
        assert 1 - len(kept) / len(sample) == pytest.approx(lost, abs=0.002)
        assert stats.kstest((law.cdf(kept) - lost) / (1 - lost), "uniform").pvalue > 1e-3


def test_draws_are_uncorrelated_across_cells_samples_and_seeds():
    draws, other = (_core.gamma_draws(np.full(2000, 2), 64, seed) for seed in (0, 1))
    for a, b in (draws, other), (draws[1:], draws[:-1]), (draws[:, 1:], draws[:, :-1]):
        assert abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]) < 4 / np.sqrt(a.size)


@pytest.mark.parametrize("samples", [1, 2, 7, 16, 33, 64, 100, 1000])
def test_selection_equals_sorting(samples):
    rng = np.random.default_rng(samples)
    for reach in 3, 32_000:
        draws = rng.integers(-reach, reach, (samples, 37), np.int32)
        ordered = np.sort(draws, axis=0)
        for rank in {*range(1, min(samples, 40) + 1), samples // 2 + 1, samples}:
            assert np.array_equal(_core.select_largest(draws, rank), ordered[-rank])
