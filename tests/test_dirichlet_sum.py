import json
import math
import pickle
from pathlib import Path

import numpy as np
import pytest
from scipy import optimize, special, stats

from bayes_ucbvi import DirichletSum
from dirichlet_oracles import mixture_sf, race_logsf

REFERENCE = json.loads((Path(__file__).parent / "data" / "dirichlet.json").read_text())
TAILS = np.array([0.999, 0.6, 0.15, 1e-3, 1e-24])


def close(expected, rel=1e-9):
    return pytest.approx(expected, rel=rel, abs=0)


def random_laws(count, least=0.01, greatest=1e5):
    rng = np.random.default_rng(0)
    for _ in range(count):
        atoms = rng.integers(2, 9)
        alpha = np.exp(rng.uniform(math.log(least), math.log(greatest), atoms))
        yield DirichletSum(alpha, rng.normal(size=atoms))


def assert_is_quantile(law, tail):
    """The tail crosses its level within a few doubles, since it may be too steep to meet it."""
    x = law.isf(tail)
    margin = 4 * abs(np.spacing(x)) + 1e-13 * np.abs(law.values - x)[law.values != x].min()
    before, after = law.logsf([x - margin, x + margin])
    assert before + 1e-9 >= math.log(tail) >= after - 1e-9


@pytest.mark.parametrize("case", REFERENCE["tails"])
def test_reference_tails(case):
    law = DirichletSum(case["alpha"], case["values"])
    assert law.logsf(case["x"]) == close(case["logsf"])
    assert law.sf(case["x"]) == close(math.exp(case["logsf"]))
    assert law.kinf(case["x"]) == close(case["kinf"])


@pytest.mark.parametrize("case", REFERENCE["quantiles"])
def test_reference_quantiles(case):
    assert DirichletSum(case["alpha"], case["values"]).isf(case["tail"]) == close(case["isf"])


@pytest.mark.parametrize("a", [1e-12, 0.001, 0.05, 1, 7.5, 839, 1e7])
@pytest.mark.parametrize("b", [1e-12, 0.001, 0.05, 1, 7.5, 839, 1e7])
def test_two_atoms_are_a_beta_law(a, b):
    law, beta = DirichletSum([a, b], [1, 0]), stats.beta(a, b)
    x = np.clip([1e-9, 0.3, 0.9, *(beta.mean() + beta.std() * np.array([-2, 0.1, 9]))], 0, 1)
    assert law.sf(x) == pytest.approx(special.betaincc(a, b, x), rel=1e-9, abs=1e-280)
    assert law.cdf(x) == pytest.approx(special.betainc(a, b, x), rel=1e-9, abs=1e-280)
    assert (law.mean(), law.var(), law.std()) == close((beta.mean(), beta.var(), beta.std()))


def test_whole_counts_match_a_race_of_exponentials():
    rng = np.random.default_rng(1)
    for atoms in rng.integers(3, 8, 60):
        counts, values = rng.integers(1, 9, atoms), rng.normal(size=atoms)
        law, atom = DirichletSum(counts, values), np.sort(values)[1]
        for x in (*law.isf([0.7, 0.15, 1e-9]), atom, np.nextafter(atom, 9)):
            assert law.logsf(x) == pytest.approx(race_logsf(counts, values, x), abs=1e-11)
            assert law.logcdf(x) == pytest.approx(race_logsf(counts, -values, -x), abs=1e-11)


def test_values_of_every_size_in_one_law():
    rng = np.random.default_rng(2)
    for _ in range(30):
        counts = rng.integers(1, 4, 5)
        values = [1, -1, 1, -1, rng.choice([-1, 1])] * 10 ** rng.uniform(-300, 300, 5)
        expected = race_logsf(counts, values, 0)
        assert DirichletSum(counts, values).logsf(0) == pytest.approx(expected, 1e-12, 1e-11)


@pytest.mark.parametrize("least", [-2, -40])
def test_small_alphas_match_a_mixture_of_betas(least):
    rng = np.random.default_rng(3)
    for _ in range(15):
        alpha = 10 ** np.where(rng.random(5) < 0.6, rng.uniform(least, 0, 5), rng.random(5))
        values = [1, 1, 1, -3, -3] * rng.uniform(1, 2, 5)
        expected = mixture_sf(alpha, values, 0, terms=150)
        assert DirichletSum(alpha, values).sf(0) == close(expected, 1e-10)


def test_a_far_lighter_top_atom_does_not_hide_the_next():
    law = DirichletSum([1e-130, 1e-70, 2e6], [1.2, 1, 0])
    assert law.sf(2e-4) == close(special.betaincc(1e-70, 2e6, 2e-4))


def test_a_thousand_atoms_far_into_the_tail():
    counts, values = np.ones(1000), np.random.default_rng(4).normal(size=1000)
    x = DirichletSum(counts, values).isf(1e-300)
    assert race_logsf(counts, values, x) == pytest.approx(math.log(1e-300), abs=1e-9)


def test_logsf_goes_on_where_sf_underflows():
    # Above all atoms but one, whose alpha is 1, the tail is a product.
    law = DirichletSum([1, 1e6, 2e6], [4, 0, 2])
    assert law.sf(3) == 0
    assert law.logsf(3) == close(1e6 * math.log(1 / 4) + 2e6 * math.log(1 / 2), 1e-13)


def test_sf_and_isf_invert_each_other():
    for law in random_laws(100, least=5):
        assert law.sf(law.isf(TAILS)) == close(TAILS, 1e-8)
        assert law.cdf(law.ppf(TAILS)) == close(TAILS, 1e-8)
        x = law.mean() + law.std() * np.array([-1, 0.5, 2])
        assert law.isf(law.sf(x)) == pytest.approx(x, abs=1e-12)


@pytest.mark.parametrize(("least", "greatest"), [(0.01, 100), (1e-8, 1e8), (1e-300, 1e14)])
def test_quantiles_of_skewed_laws(least, greatest):
    for law in random_laws(40, least, greatest):
        for tail in (*TAILS, 1e-200):
            assert_is_quantile(law, tail)


@pytest.mark.parametrize("nudge", [0, 1e-15])
def test_splitting_an_atom_changes_nothing(nudge):
    # Atoms that tie are merged, so the nudge is what makes the integral see two.
    for law in random_laws(100, least=1, greatest=1000):
        alpha = [0.3 * law.alpha[0], *law.alpha[1:], 0.7 * law.alpha[0]]
        split = DirichletSum(alpha, [*law.values, law.values[0] + nudge])
        assert split.isf(TAILS) == pytest.approx(law.isf(TAILS), abs=1e-11)
        x = law.isf(TAILS[:3])
        assert split.sf(x) == close(law.sf(x))
        assert split.kinf(x) == pytest.approx(law.kinf(x), abs=1e-10)


@pytest.mark.parametrize("scale", [1e-300, -1, 1e300])
def test_scaling_the_values_scales_the_law(scale):
    alpha, values = [2.5, 3.7, 0.3], np.array([-2, 0.5, 4])
    law, scaled = DirichletSum(alpha, values), DirichletSum(alpha, scale * values)
    quantile = scaled.isf if scale > 0 else scaled.ppf
    assert quantile(TAILS) / scale == close(law.isf(TAILS))
    assert (scaled.mean() / scale, scaled.std() / abs(scale)) == close((law.mean(), law.std()))
    assert scaled.rvs(50) / scale == close(law.rvs(50))


def test_the_upper_bound_always_holds():
    for law in random_laws(200):
        x = law.isf(TAILS)
        lower, upper = law.crossing_bounds(x)
        assert (lower == 0).all()
        assert (law.sf(x) <= upper).all()
        assert upper == close(np.exp(-law.alpha.sum() * law.kinf(x)))


def test_the_tail_lies_between_its_bounds():
    rng = np.random.default_rng(5)
    for atoms in rng.integers(1, 8, 100):
        law = DirichletSum([950, *rng.integers(950, 50_000, atoms)], [2, *rng.random(atoms)])
        x = law.isf([0.4, 0.01, 1e-24, 1e-250])
        lower, upper = law.crossing_bounds(x)
        assert ((lower > 0) & (lower < law.sf(x)) & (law.sf(x) < upper)).all()
        assert lower == close(upper / law.alpha.sum() ** 1.5)


@pytest.mark.parametrize(
    ("alpha", "values", "x"),
    [
        ([900, 1000.5], [2, 0], 1),
        ([800, 1000], [2, 0], 1),
        ([900, 899], [2, 0], 1.1),
        ([900, 1000], [2, 1], 1.5),
        ([900, 1000], [2, -0.01], 1),
        ([900, 1000], [2, 0], 0.9),
    ],
)
def test_the_lower_bound_is_zero_outside_its_theorem(alpha, values, x):
    assert DirichletSum([900, 1000], [2, 0]).crossing_bounds(1)[0] > 0
    lower, upper = DirichletSum(alpha, values).crossing_bounds(x)
    assert lower == 0 < upper


def test_kinf_is_the_greatest_value_of_its_dual():
    for law in random_laws(30, least=0.5, greatest=50):
        law = DirichletSum([*law.alpha, 0], [*law.values, law.values.max() + 1])
        x, shares = law.isf(0.01), law.alpha[:-1] / law.alpha.sum()
        offsets = (law.values[:-1] - x) / (law.values[-1] - x)

        def loss(tilt, shares=shares, offsets=offsets):
            return -shares @ np.log1p(-tilt * offsets)

        found = optimize.minimize_scalar(loss, bounds=(0, 1), options={"xatol": 1e-10})
        assert law.kinf(x) == close(-min(found.fun, loss(1)))


@pytest.mark.parametrize(
    ("alpha", "values"), [([3], [2]), ([1, 0.5, 4], [2, 2, 2]), ([0, 1, 0], [-1, 2, 5])]
)
def test_a_single_atom_is_a_constant(alpha, values):
    law = DirichletSum(alpha, values)
    assert law.sf([1.9, 2, 2.1]).tolist() == [1, 0, 0]
    assert law.cdf([1.9, 2, 2.1]).tolist() == [0, 1, 1]
    assert {*law.isf([0, 1e-24, 1]), *law.ppf([0, 0.5, 1]), *law.rvs(40), law.mean()} == {2}
    assert (law.var(), law.kinf(2), law.crossing_bounds(2)) == (0, 0, (0, 1))


def test_the_ends_of_the_range():
    law = DirichletSum([1, 2, 3, 0], [-1, 0, 4, 9])
    assert law.support() == tuple(law.ppf([0, 1])) == tuple(law.isf([1, 0])) == (-1, 4)
    assert law.sf([-np.inf, -1, 4, np.inf]).tolist() == [1, 1, 0, 0]
    assert law.kinf([-np.inf, 1, 9, np.inf]).tolist() == [0, 0, np.inf, np.inf]


@pytest.mark.parametrize("method", ["sf", "logsf", "cdf", "logcdf", "ppf", "isf", "kinf"])
def test_results_take_the_shape_of_the_argument(method):
    function = getattr(DirichletSum([1, 2, 3], [0, 1, 0.2]), method)
    grid = np.linspace(0.1, 0.9, 6).reshape(2, 3).T
    assert isinstance(function(0.5), float)
    assert function(grid).tolist() == [[function(x) for x in row] for row in grid]
    assert function([]).shape == (0,)


def test_a_law_keeps_its_own_arrays_and_pickles():
    alpha = np.array([1.0, 2.0])
    law = DirichletSum(alpha, [0, 1])
    alpha[0] = 50
    assert pickle.loads(pickle.dumps(law)).sf(0.5) == close(0.75)
    assert repr(law) == "DirichletSum(alpha=[1., 2.], values=[0., 1.])"


@pytest.mark.parametrize(
    ("alpha", "values", "cause"),
    [
        ([1, -1], [0, 1], r"alpha\[1\] is negative"),
        ([0, 0], [0, 1], "all zero"),
        ([1, 1], [0, 1, 2], "same length, not 2 and 3"),
        ([], [], "empty"),
        ([1, np.nan], [0, 1], r"alpha\[1\] is NaN"),
        ([1, 0], [0, np.nan], r"values\[1\] is NaN"),
        ([np.inf, 1], [0, 1], r"alpha\[0\] must be finite"),
        ([1, 1], [-np.inf, 1], r"values\[0\] must be finite"),
        ([1, 1], [-1e308, 1e308], "range of values"),
        ([1e-310, 1], [0, 1], "at least 1e-300"),
        ([1e308, 1e308], [0, 1], "sum to at most"),
        ([[1, 1]], [0, 1], "one dimension"),
        ([1, 1], ["low", "high"], "values must be an array of real numbers"),
    ],
)
def test_a_bad_law_is_refused(alpha, values, cause):
    with pytest.raises(ValueError, match=cause):
        DirichletSum(alpha, values)


@pytest.mark.parametrize(
    ("method", "argument", "cause"),
    [
        *((name, [0.5, np.nan], "NaN") for name in ("sf", "cdf", "isf", "ppf", "kinf")),
        ("crossing_bounds", np.nan, "NaN"),
        ("isf", -0.1, "p must be a probability"),
        ("ppf", 85, "q must be a probability"),
        ("rvs", -1, "size"),
        ("rvs", 2.5, "size"),
        ("rvs", (10**6, 10**6), "size"),
    ],
)
def test_a_bad_argument_is_refused(method, argument, cause):
    with pytest.raises(ValueError, match=cause):
        getattr(DirichletSum([1, 1], [0, 1]), method)(argument)
