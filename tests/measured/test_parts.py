"""The pieces of the measured advisor, each against something independent."""

import numpy as np
import pytest
from scipy.spatial import KDTree

import bayes_ucbvi as bu
from bayes_ucbvi.advisor.measured.boundary import Boundary
from bayes_ucbvi.advisor.measured.focused import Focused
from bayes_ucbvi.advisor.measured.forest import Forest
from bayes_ucbvi.advisor.measured.frame import Frame, periods_of
from bayes_ucbvi.advisor.measured.motions import Drift, Jump
from bayes_ucbvi.advisor.measured.pay import Pay
from bayes_ucbvi.advisor.measured.points import Points, spread_out
from bayes_ucbvi.advisor.measured.smooth import Smooth, _surprise
from bayes_ucbvi.advisor.measured.surface import Surface
from bayes_ucbvi.advisor.variables import Space
from bayes_ucbvi.base import _core


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(
    ("count", "width"), [(1, 1), (16, 2), (17, 3), (33, 1), (1000, 2), (4097, 6)]
)
def test_neighbours_are_within_the_stated_factor_of_the_true_ones(rng, count, width):
    points, queries = rng.normal(size=(count, width)), 1.5 * rng.normal(size=(200, width))
    found, squares = Points(points).nearest(queries, 8)
    true = KDTree(points).query(queries, range(1, min(count, 8) + 1))[0]
    assert squares == pytest.approx(((points[found] - queries[:, None]) ** 2).sum(2), abs=1e-4)
    assert all(len(set(row)) == len(row) for row in found.tolist())
    assert (np.sqrt(squares) <= 1.42 * true + 1e-5).all()
    assert np.sqrt(squares).mean() < 1.02 * true.mean()


def test_a_spread_query_keeps_its_mean(rng):
    points, queries = rng.uniform(size=(2000, 3)), rng.uniform(0.2, 0.8, (500, 3))
    found, shares = Points(points).spread(queries)
    assert shares.min() >= 0
    assert shares.sum(1) == pytest.approx(1, abs=1e-5)
    bias = np.linalg.norm((shares[..., None] * points[found]).sum(1) - queries, axis=1)
    assert bias.mean() < 0.2 * KDTree(points).query(queries)[0].mean()


def test_equal_points_and_huge_queries_still_get_shares():
    _, shares = Points(np.zeros((100, 2))).spread(np.array([[0, 0], [1e99, -1e99]]))
    assert shares.sum(1).tolist() == [1, 1]


def test_a_few_spread_out_points_reach_a_sparse_region(rng):
    points = np.vstack([0.01 * rng.normal(size=(5000, 2)), rng.uniform(-3, 3, (100, 2))])
    assert KDTree(points[spread_out(points, 40, rng)]).query(points)[0].max() < 1.5


def test_closeness_is_the_exponential_of_a_clipped_number():
    numbers = np.append(np.linspace(-70, 1, 10_001), [-np.inf, 0])
    wanted = np.exp(numbers.clip(-60, 0))
    _core.to_closeness(numbers)
    assert np.abs(numbers / wanted - 1).max() < 1e-12


def test_the_evidence_has_the_gradient_that_it_states(rng):
    inputs, logs = rng.normal(size=(30, 2)), rng.normal(size=4) / 2
    given = inputs, np.sin(inputs[:, 0]), inputs @ inputs.T + 1, np.zeros(4)
    steps = [
        _surprise(logs + d, *given)[0] - _surprise(logs - d, *given)[0] for d in 1e-6 * np.eye(4)
    ]
    assert _surprise(logs, *given)[1] == pytest.approx(np.divide(steps, 2e-6), rel=1e-4)


@pytest.mark.parametrize("noise", [0, 0.2])
def test_a_smooth_fit_finds_the_function_and_its_noise(rng, noise):
    def truth(x):
        return np.sin(2 * x[:, 0]) * x[:, 1] + x[:, 1]

    inputs, fresh = rng.uniform(-1.7, 1.7, (2, 300, 3))
    smooth = Smooth(inputs, truth(inputs) + noise * rng.normal(size=300))
    assert np.std(smooth(fresh) - truth(fresh)) < 0.01 + noise / 2
    assert smooth.error**0.5 == pytest.approx(noise, abs=0.03)
    assert smooth.crossed(fresh[:9, :2], fresh[:9, 2:]).diagonal() == pytest.approx(
        smooth(fresh[:9])
    )


def test_a_narrow_peak_among_wide_excursions_is_found_and_noise_is_left_alone(rng):
    inputs = rng.normal(size=(300, 3)) * rng.choice([0.03, 1], (300, 1), p=[0.6, 0.4])
    inputs, near = inputs[spread_out(inputs, 300, rng)], 0.01 * rng.normal(size=(50, 3))
    peak, true = (-np.hypot(*x.T[:2]) for x in (inputs, near))
    focused = Focused.or_smooth(inputs, peak, 2)
    assert np.std(focused(near) - true) < np.std(Smooth(inputs, peak)(near) - true) / 3
    assert focused.crossed(near[:, :2], near[:, 2:]).diagonal() == pytest.approx(focused(near))
    assert type(Focused.or_smooth(inputs, rng.normal(inputs[:, 0]), 2)) is Smooth


def test_a_frame_is_stretched_where_the_states_have_narrowed(rng):
    rows = rng.normal(size=(500, 3))
    frame = Frame.of(Space.of(dict.fromkeys("abc", bu.Real()), "state"), rows)
    fitted = frame.fitted_to(rows * [0.25, 0.5625, 0.01], np.array([True, True, False]))
    assert fitted.scales / frame.scales == pytest.approx([1.5, 1 / 1.5, 1])


def test_states_are_put_back_on_a_circle_and_left_alone_without_one(rng):
    angle = rng.uniform(-3, 3, 300)
    states = np.column_stack([np.cos(angle), 7 * np.sin(angle), rng.normal(size=300)])
    moved = Surface(states.astype(np.float32).astype(float), [0, 1, 2]).nearest(states * 1.03)
    assert np.hypot(moved[:, 0], moved[:, 1] / 7) == pytest.approx(1, abs=1e-3)
    assert moved[:, 2] == pytest.approx(1.03 * states[:, 2], abs=1e-4)
    loose = states + 0.01 * rng.normal(size=states.shape)
    assert (Surface(loose, [0, 1, 2]).nearest(states) == states).all()


def test_an_angle_wraps_and_wear_that_is_reset_does_not(rng):
    space, before = Space.of({"x": bu.Real(0, 1)}, "state"), rng.uniform(size=(200, 1))
    assert periods_of(space, before, (before + 0.1 * rng.normal(size=(200, 1))) % 1) == [1]
    assert periods_of(space, before, np.where(before > 0.9, 0, before + 0.1 * before)) == [0]
    assert periods_of(space, before, rng.uniform(size=(200, 1))) == [0]


def test_a_wall_is_an_end_and_the_furthest_step_of_a_lattice_is_not(rng):
    (variable,) = Space.of(bu.Real(), "state").variables
    before = rng.uniform(-1, 1, 200)
    wall = Drift(variable, 0, before, np.minimum(before + rng.normal(size=200) / 4, 1))
    before = rng.integers(20, size=200) / 4
    lattice = Drift(variable, 0, before, (before + rng.integers(-1, 2, 200) / 4).clip(0, 4.75))
    assert [drift.within_ends(np.array([-9, 9])).tolist() for drift in (wall, lattice)] == [
        [-9, 1],
        [-9, 9],
    ]


def test_a_boundary_is_used_for_a_region_and_not_for_chance(rng):
    inputs, fresh = rng.normal(size=(2, 1000, 3))
    boundary = Boundary.parting(inputs, inputs[:, 0] * inputs[:, 1] > 2, np.arange(3))
    assert np.mean((boundary(fresh)[:, 1] > 0.5) != (fresh[:, 0] * fresh[:, 1] > 2)) < 0.005
    by_chance = rng.random(1000) < 0.2
    assert Boundary.parting(inputs, by_chance, np.arange(3)) is None
    assert np.abs(Forest(inputs, by_chance, rng)(fresh)[:, 1] - 0.2).mean() < 0.06


def test_weighted_draws_of_a_jump_keep_a_rare_class_at_its_chance(rng):
    after = 1.0 * (rng.random(2000) < 0.05)
    jump = Jump(np.array([0.0, 1.0]), np.zeros(2000), after)
    jump.fit(np.zeros((2000, 1)), np.arange(2000), rng)
    drawn, weight = jump.draw(np.zeros((1, 1)), np.zeros(1), np.arange(0.5, 6)[None] / 6)
    assert (drawn * weight).sum() == pytest.approx(after.mean())


def pay_of(inputs, rewards, rng):
    return Pay(inputs, rewards, rng.permutation(len(rewards)), inputs.shape[1], rng)


@pytest.mark.parametrize(("slope", "shock"), [(0, -50), (0, 50), (10, -50)])
def test_scattered_shocks_count_by_about_their_mean_everywhere(rng, slope, shock):
    inputs = rng.uniform(-2, 2, (1000, 3))
    usual = 1 + slope * inputs[:, 0]
    pay = pay_of(inputs, usual + shock * (np.arange(1000) % 125 == 0), rng)
    added = (pay(inputs) - usual) / (shock / 125)
    assert added.mean() == pytest.approx(1, abs=0.01)
    assert added == pytest.approx(1, abs=0.8)
    assert pay.lasting == pytest.approx((usual.min(), usual.max()), abs=0.8)
    assert pay.error == pytest.approx(shock**2 * 124 / 125**2, rel=0.01)


@pytest.mark.parametrize("seed", range(5))
def test_a_few_losses_under_one_action_outweigh_its_small_gain(seed):
    rng = np.random.default_rng(seed)
    states, risky = rng.normal(size=(600, 3)), np.arange(600) % 2
    rewards = 0.2 * risky - 50 * (np.arange(600) % 100 == 1)  # so it loses 0.8 a step
    pay = Pay(np.column_stack([states, 2 * risky - 1]), rewards, rng.permutation(600), 3, rng)
    safe, other = pay.crossed(states, np.array([[-1.0], [1.0]])).mean(0)
    assert safe - other > 0.2


def test_an_effect_that_noise_could_fake_still_ranks_the_actions(rng):
    states, better = rng.normal(size=(600, 3)), np.arange(600) % 2
    noise = rng.normal(0, 3, 300).repeat(2)
    pay = pay_of(np.column_stack([states, 2 * better - 1]), 0.1 * better + noise, rng)
    assert pay.is_level
    assert (np.diff(pay.crossed(states, np.array([[-1.0], [1.0]]))) > 0).mean() > 0.9


def test_a_rare_prize_that_has_a_place_stays_there(rng):
    inputs = rng.uniform(-2, 2, (1500, 2))
    rewards = 100.0 * (np.hypot(*(inputs - 1).T) < 0.28)
    assert 0 < np.count_nonzero(rewards) < 0.02 * len(rewards)
    pay = pay_of(inputs, rewards, rng)
    there, elsewhere = pay(np.array([[1.0, 1.0], [-1.0, -1.0]]))
    assert there > 70
    assert elsewhere < 5
    assert 0 < pay.lasting[1] < 20  # no step after step has paid it


def test_a_fine_past_a_limit_leaves_the_small_costs_elsewhere_exact(rng):
    inputs, fresh = rng.uniform(-2, 2, (1000, 2)), rng.uniform(-1, 1, (100, 2))
    pay = pay_of(inputs, -(inputs**2).sum(1) - 50 * (inputs[:, 0] > 1.5), rng)
    assert pay(fresh) == pytest.approx(-(fresh**2).sum(1), abs=0.02)
    assert pay(np.array([[1.8, 0.0]])) == pytest.approx(-53.24, abs=1)


def test_noise_in_the_rewards_is_not_something_that_can_last(rng):
    inputs = rng.normal(size=(1000, 2))
    assert pay_of(inputs, rng.normal(-1, 1, 1000), rng).lasting == pytest.approx((-1, -1), abs=0.3)


@pytest.mark.parametrize("count", [1, 2, 3, 26, 49, 50, 51, 200])
def test_any_few_rewards_give_a_finite_fit(rng, count):
    inputs = rng.normal(size=(count, 2)).round()
    wild = rng.standard_cauchy(count) ** 3
    for rewards in (
        wild,
        wild.round().clip(-1, 0),
        np.full(count, 0.1),
        99.0 * (wild > 1) + inputs[:, 0],
    ):
        pay = pay_of(inputs, rewards, rng)
        assert np.isfinite([*pay(inputs), *pay.lasting, pay.error, pay.unexplained]).all()
