"""Models with no horizon, against linear programs, closed forms and every policy."""

import math
from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse import csgraph

import bayes_ucbvi as bu
import infinite_horizon_oracles as oracle

pytestmark = pytest.mark.filterwarnings("error")
SEEDS = range(40)


def listed(*rows, **options):
    """From rows of state, action, next state, probability and reward."""
    return bu.MDP.from_outcomes(*zip(*rows, strict=True), horizon=math.inf, **options)


def random_shares(mdp, seed):
    weights = np.random.default_rng(seed).random(mdp.available.shape) * mdp.available
    return weights / weights.sum(1, keepdims=True)


@pytest.mark.parametrize("discount", [0, 0.5, 0.95, 0.999])
def test_discounted_values_agree_with_a_linear_program(discount):
    models = [oracle.tangle(seed, [-2, 0, 1.5], ending=seed % 2 / 5) for seed in range(10)]
    for mdp in [*models, bu.envs.garnet(60, 3, 9), bu.envs.river_swim(40), bu.envs.five_rooms()]:
        mdp = mdp.with_options(math.inf, discount=discount)
        best = bu.solve(mdp)
        assert best.error <= 1e-8
        np.testing.assert_allclose(best.values, oracle.program_values(mdp), rtol=0, atol=1e-6)
        np.testing.assert_allclose(best.q_values.max(1), best.values, rtol=0, atol=2e-8)
        assert (best.q_values[~mdp.available] == -np.inf).all()


@pytest.mark.parametrize("tolerance", [10, 0.1, 1e-4])
@pytest.mark.parametrize("discount", [0.7, 0.99])
def test_a_loose_error_still_bounds_the_values_and_the_policy(discount, tolerance):
    for mdp in bu.envs.garnet(80, 3), bu.envs.chain(50), oracle.tangle(3, [-1, 2], 30):
        mdp = mdp.with_options(math.inf, discount=discount)
        best = bu.solve(mdp, tolerance=tolerance)
        chances, rewards = oracle.chain(mdp, best.policy)
        earned = np.linalg.solve(np.eye(mdp.states) - discount * chances, rewards)
        assert best.error <= tolerance
        assert np.abs(best.values - earned).max() <= best.error + 1e-12
        assert np.abs(best.values - oracle.program_values(mdp)).max() <= best.error + 1e-9


@pytest.mark.parametrize("discount", [0.9, 0.9999, 1 - 1e-9, 1 - 1e-13])
def test_the_error_covers_rounding(discount):
    mdp = listed((0, 0, 1, 1, 0.1), (1, 0, 2, 1, 7.3), (2, 0, 0, 1, -2.9), discount=discount)
    best, rate = bu.solve(mdp), Fraction(discount)
    exact = (Fraction(0.1) + rate * Fraction(7.3) + rate**2 * Fraction(-2.9)) / (1 - rate**3)
    assert abs(Fraction(best.value) - exact) <= best.error < 1e-8 + 1e-12 * exact


def test_large_values_are_still_proved_closely():
    rows = (0, 0, 1, 1, 0), (0, 1, 2, 1, -1e12), (1, 0, 0, 1, 200)
    best, rate = bu.solve(listed(*rows, discount=0.999), tolerance=1e-9), Fraction(0.999)
    assert abs(Fraction(best.value) - 200 * rate / (1 - rate**2)) <= best.error <= 1e-9


SHAPES = {
    "ring": lambda state, moves: (state + moves) % 4900,
    "wide band": lambda state, moves: np.clip(state + 9 * moves + 1, 0, 4899),
    "shuffled ring": lambda state, moves: (state * 11 + moves) * 891 % 4900,  # 11 * 891 = 1
    "torus": lambda state, moves: (state + np.where(abs(moves) == 2, 35 * moves, moves)) % 4900,
    "wear and renewal": lambda state, moves: np.minimum(state + 1, 4899) * (moves != 2),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_slowly_mixing_models_satisfy_bellmans_equation(shape):
    """Each shape takes another way to solve a policy's equations."""
    rng, state = np.random.default_rng(0), np.arange(4900)[:, None, None]
    after = SHAPES[shape](state, np.array([-2, -1, 1, 2]))
    chances = rng.dirichlet([1, 1, 1, 0.001 if "wear" in shape else 1], (4900, 2))
    rewards = rng.random((4900, 2, 1))
    mdp = bu.MDP.from_outcomes(state, [[0], [1]], after, chances, rewards, horizon=math.inf)
    best, rows = bu.solve(mdp.with_options(discount=0.995)), mdp.outcomes
    matrix = sparse.csr_array((rows.probability, rows.next_state, rows.first))
    q = rewards[..., 0] + 0.995 * (matrix @ best.values).reshape(-1, 2)
    assert best.error <= 1e-8
    assert np.abs(q.max(1) - best.values).max() <= 2 * best.error + 1e-12
    assert (q.max(1) - q[np.arange(4900), best.policy]).max() <= 2 * best.error + 1e-12


def test_mixed_policies_agree_with_linear_algebra():
    for seed in range(15):
        mdp = oracle.tangle(seed, [-2, 0, 1.5], discount=0.97, ending=seed % 2 / 5)
        shares = random_shares(mdp, seed)
        chances, rewards = oracle.chain(mdp, shares)
        found = bu.evaluate(mdp, shares)
        exact = np.linalg.solve(np.eye(mdp.states) - 0.97 * chances, rewards)
        np.testing.assert_allclose(found.values, exact, rtol=0, atol=found.error + 1e-12)
        found = bu.evaluate(mdp.with_options(average=True), shares)
        np.testing.assert_allclose(found.gains, oracle.gains_and_bias(mdp, shares)[0], atol=1e-7)


def test_gains_agree_with_the_multichain_program():
    uneven = 0
    for seed in SEEDS:
        mdp = oracle.tangle(seed, [-2, 0, 1.5, 3], 9, 2, ending=seed % 2 / 8, average=True)
        best, exact = bu.solve(mdp), oracle.program_gains(mdp)
        assert best.error <= 1e-8
        np.testing.assert_allclose(best.gains, exact, atol=1e-7)
        np.testing.assert_allclose(oracle.gains_and_bias(mdp, best.policy)[0], exact, atol=1e-7)
        np.testing.assert_allclose(best.q_values.max(1), best.values, atol=1e-7)
        uneven += np.ptp(exact) > 0.01
    assert uneven >= 8


def test_totals_agree_with_trying_every_policy():
    seen = set()
    for seed in SEEDS:
        mdp = oracle.tangle(seed, [[-2, -0.7, 0], [-2, 0, 0, 1.1]][seed % 2], 5, 2)
        worth = {}
        for policy in oracle.policies(mdp):
            gains, bias = oracle.gains_and_bias(mdp, policy)
            worth[tuple(policy)] = np.where(abs(gains) > 1e-9, np.copysign(np.inf, gains), bias)
        exact = np.max(list(worth.values()), 0)
        if exact.max() == np.inf or exact[0] == -np.inf:
            seen.add("gains" if exact.max() == np.inf else "loses")
            with pytest.raises(bu.InputError, match="unbounded"):
                bu.solve(mdp)
            continue
        seen.add("finite")
        best = bu.solve(mdp)
        assert best.error <= 1e-8
        np.testing.assert_allclose(best.values, exact, atol=1e-8)
        np.testing.assert_allclose(worth[tuple(best.policy)], exact, atol=1e-8)
        np.testing.assert_allclose(bu.evaluate(mdp, best.policy).values, exact, atol=1e-8)
    assert seen == {"gains", "loses", "finite"}


@pytest.mark.parametrize("period", [2, 7, 3000])
def test_a_periodic_chain_has_its_mean_reward(period):
    state = np.arange(period)
    mdp = bu.MDP.from_outcomes(state, 0, (state + 1) % period, 1, state == 0, average=True)
    best = bu.solve(mdp)
    assert abs(best.value - 1 / period) <= best.error <= 1e-8
    np.testing.assert_allclose(best.values[1:], state[1:] / period - 1, atol=1e-4)


def test_a_large_prize_does_not_buy_a_slightly_worse_gain():
    rows = (0, 0, 1, 1, 1e6), (0, 1, 2, 1, 0), (1, 0, 1, 1, 1), (2, 0, 2, 1, 1 + 1e-6)
    best = bu.solve(listed(*rows, average=True))
    assert best.policy[0] == 1 and best.q_values[0, 0] == -np.inf
    assert best.gains == pytest.approx([1 + 1e-6, 1, 1 + 1e-6], abs=1e-12)


def test_a_rare_fall_decides_the_long_run():
    rows = (0, 0, 0, 1 - 1e-12, 5), (0, 0, 1, 1e-12, 5), (0, 1, 0, 1, 1), (1, 0, 1, 1, 0)
    best = bu.solve(listed(*rows, average=True))
    assert best.policy[0] == 1 and best.value == pytest.approx(1)


def test_where_everything_ends_the_relative_values_are_the_totals():
    mdp = bu.MDP.from_gymnasium("FrozenLake-v1", math.inf)
    best = bu.solve(mdp.with_options(average=True))
    assert best.value == 0
    assert best.values[0] == pytest.approx(14 / 17, abs=1e-6)


@pytest.mark.parametrize(
    ("name", "value"),
    [("FrozenLake-v1", 14 / 17), ("FrozenLake8x8-v1", 1), ("CliffWalking-v1", -13)],
)
def test_totals_of_gymnasium_tables(name, value):
    mdp = bu.MDP.from_gymnasium(name, math.inf)
    best = bu.solve(mdp)
    assert best.value == pytest.approx(value, abs=1e-12) and best.error < 1e-9
    assert bu.evaluate(mdp.with_options(5000), best.policy).value == pytest.approx(value)


def test_a_certain_prize_is_fetched_and_not_put_off():
    """Every policy wins in the end, but one that walks away takes 9**200 steps."""
    state, action = np.arange(200)[:, None, None], np.arange(2)[:, None]
    after = np.maximum(state + np.array([-1, 1]), 0)
    chances = [[0.9, 0.1], [0.1, 0.9]]
    mdp = bu.MDP.from_outcomes(state, action, after, chances, after == 200, horizon=math.inf)
    best = bu.solve(mdp)
    assert best.value == pytest.approx(1) and best.error <= 1e-8
    assert bu.evaluate(mdp.with_options(400), best.policy).value == pytest.approx(1)


def test_a_trap_that_can_be_avoided_is_worth_minus_infinity():
    best = bu.solve(listed((0, 0, 1, 1, 9), (0, 1, 2, 1, 1), (1, 0, 1, 1, -1e-9)))
    assert best.values.tolist() == [1, -np.inf, 0]
    assert best.q_values[0].tolist() == [-np.inf, 1]


def test_a_total_with_no_limit_names_its_cause():
    names = {"state_names": ["a", "b", "end"], "action_names": ["go", "quit"]}
    quits = (0, 1, 2, 1, 0)
    with pytest.raises(bu.InputError, match=r"state 'b', action 'go' .* gain 0\.5 a step"):
        bu.solve(listed((0, 0, 1, 1, -1), (1, 0, 0, 1, 2), quits, **names))
    with pytest.raises(bu.InputError, match="gains and losses cancel"):
        bu.solve(listed((0, 0, 1, 1, -1), (1, 0, 0, 1, 1), quits, **names))
    with pytest.raises(bu.InputError, match="from state 'a' this policy may go on for ever"):
        bu.evaluate(listed((0, 0, 1, 1, -2), (1, 0, 0, 1, 1), quits, **names), [0, 0, 0])


@pytest.mark.parametrize("unit", [1e-200, 1e-12, 1e12, 1e200])
@pytest.mark.parametrize("objective", [{"discount": 0.99}, {"average": True}, {}])
def test_the_unit_of_reward_does_not_matter(unit, objective):
    ending = 0.3 * (not objective)
    plain, scaled = (
        bu.solve(oracle.tangle(1, size * np.array([-3, -2.2, -1]), 20, ending=ending, **objective))
        for size in (1, unit)
    )
    assert scaled.value / unit == pytest.approx(plain.value, rel=1e-7)


def test_a_tolerance_out_of_reach_is_pointed_out():
    mdp = bu.envs.garnet(horizon=math.inf).with_options(discount=0.99)
    with pytest.warns(UserWarning, match="only proved to be within"):
        assert 1e-20 < bu.solve(mdp, tolerance=1e-20).error < 1e-10
    with pytest.raises(bu.InputError, match="tolerance must be above 0"):
        bu.solve(mdp, tolerance=0)


@pytest.mark.parametrize("mdp", [bu.envs.garnet(9000), bu.envs.river_swim(9000)], ids=repr)
def test_threads_change_no_bit(mdp):
    mdp = mdp.with_options(math.inf, discount=0.99)
    one, three = bu.solve(mdp, 1), bu.solve(mdp, 3)
    assert one.values.tobytes() == three.values.tobytes()
    assert one.policy.tolist() == three.policy.tolist()


def drifting_grid(size, rewards, trap=False):
    """Two actions move along x or y, forwards 3 times in 4. A third may end it all, for nothing."""
    x, y, action, back = np.indices((size, size, 2, 2))
    step = 1 - 2 * back
    after = np.clip([x + step * (action == 0), y + step * (action == 1)], 0, size - 1)
    rows = x * size + y, action, after[0] * size + after[1], 0.75 - back / 2, rewards[x, y, action]
    extra = [[0, size**2], [2, 0], [size**2] * 2, [1, 1], [0, 0]] if trap else [[]] * 5
    return bu.MDP.from_outcomes(*map(np.append, rows, extra), average=True)


@pytest.mark.parametrize("seed", range(16))
def test_the_average_against_a_drift_meets_its_tolerance(seed):
    """The best line can take 3**49 steps to reach. Along it, the chain's law is geometric."""
    rewards = np.random.default_rng(seed).random((50, 50, 2))
    mdp = drifting_grid(50, rewards, trap=seed % 4 == 0)
    law = 3.0 ** np.arange(50) / (3.0 ** np.arange(50)).sum()
    best_line = max((law @ rewards[..., 0]).max(), (rewards[..., 1] @ law).max())
    best = bu.solve(mdp)
    assert best.error <= 1e-8
    assert best.gains[:2500].min() >= best_line - 1e-8
    # The policy's recurrent classes, from its graph alone, all earn that gain.
    chances, paid = oracle.sparse_chain(mdp, best.policy)
    label = csgraph.connected_components(chances, connection="strong")[1]
    source, target = chances.nonzero()
    for closed in set(label[:2500]) - set(label[source[label[source] != label[target]]]):
        inside = np.flatnonzero(label == closed)
        system = np.eye(len(inside)) - chances[inside][:, inside].toarray().T + 1
        stationary = np.linalg.solve(system, np.ones(len(inside)))
        assert stationary @ paid[inside] == pytest.approx(best.gains[0], abs=1e-8)


@pytest.mark.parametrize("forwards, shuffled", [(0.75, False), (0.55, False), (0.75, True)])
def test_a_long_ring_heads_for_its_one_prize_by_the_shorter_way(forwards, shuffled):
    size, (state, action, back) = 100_000, np.indices((100_000, 2, 2))
    name = np.random.default_rng(0).permutation(size) if shuffled else np.arange(size)
    after = (state + (2 * action - 1) * (1 - 2 * back)) % size
    chance = np.where(back, 1 - forwards, forwards)
    mdp = bu.MDP.from_outcomes(name[state], action, name[after], chance, state == 0, average=True)
    best = bu.solve(mdp)
    assert abs(best.value - (1 - 0.5 / forwards)) <= best.error <= 1e-8
    assert best.policy[name[1:49_990]].max() == 0
    assert best.policy[name[50_010:]].min() == 1


def test_a_slippery_maze_satisfies_the_average_reward_equation():
    x, y, action, move = np.indices((70, 70, 4, 4))
    steps = np.array([[1, -1, 0, 0], [0, 0, 1, -1]])[:, move]
    after = np.clip(np.stack([x, y]) + steps, 0, 69)
    rewards = np.random.default_rng(0).random((70, 70))[x, y]
    chance = np.where(move == action, 0.7, 0.1)
    mdp = bu.MDP.from_outcomes(
        x * 70 + y, action, after[0] * 70 + after[1], chance, rewards, average=True
    )
    best = bu.solve(mdp)
    values = best.values.reshape(70, 70)
    q = (chance * (rewards + values[after[0], after[1]])).sum(3)
    assert best.error <= 1e-8
    np.testing.assert_allclose(q.max(2) - values, best.value, atol=1e-7)


def test_values_beyond_double_precision_are_refused_unless_a_tolerance_is_given():
    """The end takes 1e18 steps: two chances of 1e-9 in a row."""
    rows = [0, 0, 1, 1], 0, [0, 1, 0, 1], [1 - 1e-9, 1e-9, 1 - 1e-9, 1e-9], -1
    mdp = bu.MDP.from_outcomes(*rows, terminated=np.arange(4) == 3, horizon=math.inf)
    with pytest.raises(bu.InputError, match="more digits than double precision"):
        bu.solve(mdp)
    with pytest.warns(UserWarning, match="only proved"):
        assert bu.solve(mdp, tolerance=1).error > 1e15
