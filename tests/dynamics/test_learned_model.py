"""What the learned model finds in data whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest

import bayes_ucbvi as bu
import dynamics_toys as toys
from bayes_ucbvi.core.problem import Problem
from bayes_ucbvi.dynamics import Source, explain, fit_model

LINE = Problem.of({"x": bu.Real()}, [0, 1], 10)


def test_it_finds_what_each_variable_and_the_reward_depend_on():
    def step(rng, level, tide, noise, pump, lamp):
        after = (level + pump - (rng.random(600) < 0.5)).clip(0, 9)
        turned = np.where(rng.random(600) < 0.9, tide, 1 - tide)
        return level * tide + rng.normal(0, 0.1, 600), [after, turned, rng.integers(4, size=600)]

    states = {"level": range(10), "tide": [0, 1], "noise": range(4)}
    problem = Problem.of(states, {"pump": [0, 1, 2], "lamp": [0, 1]}, 5)
    found = toys.explained(problem, toys.scattered(problem, step))
    assert found.depends_on == {"level": ["level", "pump"], "tide": ["tide"], "noise": []}
    assert "stays near level + pump" in found
    assert (found.reward_depends_on, found.irrelevant) == (["level", "tide"], ["noise"])
    assert found.errors["reward"] == pytest.approx(0.1, rel=0.15)
    assert found.model_weight > 10


def test_a_reward_that_is_noisy_in_one_corner_is_seldom_laid_to_bystanders():
    def step(rng, stock, a, b, c, order):
        short = np.maximum(rng.poisson(5, 600) - stock, 0)
        return -stock - 9.0 * short, [stock, a, b, c]

    problem = Problem.of({"stock": range(30)} | dict.fromkeys("abc", range(13)), range(13), 5)
    samples = (toys.scattered(problem, step, seed=seed) for seed in range(6))
    causes = [toys.explained(problem, data).reward_depends_on for data in samples]
    assert all(found[0] == "stock" for found in causes)
    assert np.mean([len(found) - 1 for found in causes]) < 2  # of 4


def test_variables_that_move_together_are_predicted_together():
    problem = Problem.of({"a": range(4), "b": range(4)}, [0, 1], 5)
    data = toys.scattered(problem, lambda rng, a, b, go: (a == b, [rng.integers(4, size=600)] * 2))
    assert toys.explained(problem, data).depends_on == {"a": [], "b": ["next a"]}


def test_continuous_noise_keeps_its_correlation_and_its_size_in_each_place():
    def step(rng, a, b, go):
        shared = rng.normal(0, 0.15 + 0.1 * a)
        return a, [a / 2 + shared, b / 2 - shared]

    problem = Problem.of({"a": bu.Real(), "b": bu.Real()}, [0], 5)
    model = fit_model(problem, toys.scattered(problem, step))
    noise = np.random.default_rng(0).random((2000, model.noise_size))
    for a in -0.7, 0.7:
        after = model.sample(np.tile([a, 0], (2000, 1)), np.zeros((2000, 1)), noise).next_state
        assert after.std(0) == pytest.approx(0.15 + 0.1 * a, rel=0.2)
        assert np.corrcoef(after.T)[0, 1] < -0.9


def test_variables_that_mean_nothing_earn_no_trust_and_each_pair_keeps_its_own_data():
    table = np.random.default_rng(1).integers(6, size=(6, 6, 3, 3))

    def step(rng, *pair):
        reward, a, b = table[tuple(np.array(pair, int))].T
        return reward + rng.normal(0, 0.1, 600), [a, b]

    problem = Problem.of({"a": range(6), "b": range(6)}, range(3), 5)
    model = fit_model(problem, data := toys.scattered(problem, step))
    found = explain(model, 1, 600)
    assert found.model_weight < 2
    assert "learned on its own" in found
    reward, after, _ = toys.means(model, data.state, data.action)
    assert np.abs(reward - data.reward).mean() < 0.15
    assert np.abs(after - data.next_state).mean() < 0.15


def test_labels_whose_actions_do_the_same_are_pooled():
    leads = np.random.default_rng(1).integers(80, size=(80, 3))

    def step(rng, state, action):
        return 0 * state, [leads[state.astype(int), rng.integers(3, size=len(state))]]

    problem = Problem.of(range(80), range(20), 5)
    model = fit_model(problem, toys.scattered(problem, step, 2500))
    found = model.predict(problem.states.grid, np.zeros((80, 1)))
    right = (found.next_state == leads[found.pair]).any(1)
    assert found.probability @ right / 80 > 0.85  # a pair has been seen 1.6 times
    assert "other actions" in explain(model, 1, 1)


def test_a_count_is_learned_alike_as_a_range_and_as_a_real():
    data = toys.store_data(2000)
    grid = [[stock] for stock in range(6)], [[1]] * 6
    shelf = np.minimum(np.arange(6) + 1, 5)
    left = sum(p * np.maximum(shelf - demand, 0) for demand, p in toys.DEMAND.items())
    for stock in range(6), bu.Real(0), bu.Real():
        model = fit_model(Problem.of({"stock": stock}, {"order": range(3)}, 6), data)
        assert toys.means(model, *grid)[1][:, 0] == pytest.approx(left, abs=0.15)
        assert not (model.predict(*map(np.array, grid)).next_state % 1).any()


@pytest.mark.parametrize("size", [30, 600])
def test_decay_is_learned_even_where_an_end_cuts_it_off(size):
    def moved(level, feed, noise):
        return np.round((0.9 - 0.15 * feed) * level + (0.3 * feed + noise) * size).clip(0, size - 1)

    def step(rng, level, feed):
        return level / size, [moved(level, feed, rng.normal(0, 0.05, 150))]

    problem = Problem.of(range(size), range(3), 5)
    model = fit_model(problem, toys.scattered(problem, step, 150))
    level, feed = np.divmod(np.arange(0, 3 * size, size // 30), 3)
    true = moved(level, feed, np.random.default_rng(1).normal(0, 0.05, (2000, 1))).mean(0)
    found = toys.means(model, level[:, None], feed[:, None])[1][:, 0]
    assert np.abs(found - true).mean() < 0.02 * size


def test_an_angle_wraps_around():
    def step(rng, angle, go):
        return angle, [(angle + 0.6 * go - 0.3 + rng.normal(0, 0.01, 200) + 1) % 2 - 1]

    problem = Problem.of(bu.Real(-1, 1), [0, 1], 5)
    model = fit_model(problem, toys.scattered(problem, step, 200))
    assert toys.means(model, [[0.9], [-0.9]], [[1], [0]])[1][:, 0] == pytest.approx(
        [-0.8, 0.8], abs=0.01
    )
    assert "wraps around" in explain(model, 1, 1)


@pytest.mark.parametrize("placed", [False, True])
def test_chance_endings_are_given_no_place_and_do_not_blur_a_real_one(placed):
    def step(rng, x, go):
        after = x + 0.1 * go
        return 0 * x, [after], (rng.random(1500) < 0.01) | (placed & (after > 0.95))

    model = fit_model(LINE, toys.scattered(LINE, step, 1500))
    ends = toys.means(model, [[-0.8], [-0.3], [0.2], [0.7], [0.95]], [[1]] * 5)[2]
    assert ends == pytest.approx([0.01] * 4 + [1 if placed else 0.01], abs=0.04 if placed else 0.01)


def test_rare_shocks_count_by_their_mean_and_leave_the_trend_exact():
    def step(rng, x, go):
        return x - 100 * (np.arange(600) % 100 == 7), [x]

    model = fit_model(LINE, toys.scattered(LINE, step))
    assert toys.means(model, [[-0.5], [0.5]], [[0], [1]])[0] == pytest.approx([-1.5, -0.5], abs=0.2)
    assert len(explain(model, 1, 1).outliers) == 6


def test_rare_losses_under_one_action_outweigh_its_small_gain():
    def step(rng, x, skip):
        return skip * (1 - 100 * (rng.random(600) < 0.04)), [x]

    reward = toys.means(fit_model(LINE, toys.scattered(LINE, step)), [[0], [0]], [[0], [1]])[0]
    assert reward[1] < reward[0] - 1


def test_a_wild_reading_is_named_and_harmless():
    def step(rng, now, x, go):
        after = 0.8 * x + go - 0.5 + rng.normal(0, 0.05, len(x))
        return -(after**2), [after]

    clean = toys.played(LINE, step, [0], 20)
    state, after = clean.state.copy(), clean.next_state.copy()
    after[33] = state[34] = 999
    wild = replace(clean, state=state, next_state=after)
    model = fit_model(LINE, wild)
    assert "x = 999 at step 3 of episode 3" in explain(model, 20, 200).outliers[0]
    assert toys.means(model, [[1]], [[0]])[1] == pytest.approx(0.3, abs=0.05)
    policy = toys.advised(LINE, wild)
    assert [policy({"x": x}) for x in (-0.6, -0.2, 0.2, 0.6)] == [1, 1, 0, 0]


def test_a_reward_at_the_last_step_is_laid_to_the_step():
    def step(rng, now, x, go):
        after = x + 0.2 * go + rng.normal(0, 0.3, len(x))
        return 5 * after * (now == 9) - 0.1 * go, [after]

    model = fit_model(LINE, data := toys.played(LINE, step, [0], 30))
    assert "the step" in explain(model, 1, 1).reward_depends_on
    rewards = toys.means(model, [[1], [1]], [[0], [0]], np.array([4, 9]))[0]
    assert rewards == pytest.approx([0, 5], abs=0.4)
    assert toys.advised(LINE, data)({"x": 0.5}, 3) == 1


def test_forgetting_follows_a_change():
    def step(rng, state, go):
        return np.where(np.arange(600) < 400, go, -go) + rng.normal(0, 0.1, 600), [state]

    for states in [0, 1], bu.Real():
        kept, forgotten = (Problem.of(states, [0, 1], 1, forget=f) for f in (None, 40))
        data = toys.scattered(kept, step)
        assert [toys.advised(problem, data)(0) for problem in (kept, forgotten)] == [1, 0]


@pytest.mark.parametrize(("push", "trusted"), [(0.28, True), (-0.3, False)])
def test_a_source_is_trusted_as_far_as_it_predicts(push, trusted):
    def pushed(by):
        return lambda rng, x, go: (-(x**2), [x + by * go + rng.normal(0, 0.1, len(x))])

    source = Source("simulator", toys.scattered(LINE, pushed(push), 300, seed=1))
    model = fit_model(LINE, toys.scattered(LINE, pushed(0.3), 60), [source])
    assert (explain(model, 1, 1).trust["simulator"] > 0.5) == trusted
    assert toys.means(model, [[0]], [[1]])[1] == pytest.approx(0.3, abs=0.1)


def test_a_state_and_an_action_of_one_name_are_told_apart():
    problem = Problem.of({"staff": range(5)}, {"staff": range(3)}, 5)
    data = toys.scattered(problem, lambda rng, have, hire: (have - hire, [have]), 100)
    assert toys.explained(problem, data).reward_depends_on == ["staff", "the action staff"]


def test_an_update_counts_new_visits_and_a_surprise_calls_for_a_fit():
    problem, data = toys.store_problem(), toys.store_data()
    model, pair = fit_model(problem, data.take(slice(550))), (data.state[-1:], data.action[-1:])
    assert model.updated(data).predict(*pair).pseudo_count > model.predict(*pair).pseudo_count
    assert not model.is_outdated_by(data)
    assert model.is_outdated_by(replace(data, reward=np.append(data.reward[:-1], 50)))


def test_forty_variables_and_ten_actions_are_learned():
    problem = Problem.of(
        {f"x{i}": bu.Real() for i in range(40)}, {f"u{i}": bu.Real(-1, 1) for i in range(10)}, 5
    )

    def step(rng, *pair):
        after = [
            0.5 * pair[i] + 0.3 * pair[i - 1 if i else 39] + pair[40 + i % 10] for i in range(40)
        ]
        return pair[0] - pair[45] ** 2, after

    model, fresh = (
        fit_model(problem, toys.scattered(problem, step, 200)),
        toys.scattered(problem, step, 50, 1),
    )
    drawn = model.sample(fresh.state, fresh.action, np.full((50, model.noise_size), 0.5))
    assert drawn.next_state == pytest.approx(fresh.next_state, abs=0.02)
    assert drawn.reward == pytest.approx(fresh.reward, abs=0.05)


@pytest.mark.parametrize("count", [1, 2, 7])
@pytest.mark.parametrize("ended", [False, True])
def test_any_few_steps_are_enough_to_answer(count, ended):
    problem = Problem.of({"x": bu.Real(), "m": ["a", "b"]}, ["go", "stop"], 3)
    data = toys.scattered(problem, lambda rng, x, m, a: (0 * x, [x, m], [ended] * count), count)
    assert toys.advised(problem, data)({"x": -1e90, "m": "b"}) in ("go", "stop")


def test_an_action_never_tried_at_a_common_value_has_little_support():
    problem = Problem.of({"broken": [0, 1]}, {"job": ["wait", "mend"]}, 5)
    data = toys.scattered(problem, lambda rng, broken, job: (-broken, [broken]))
    model = fit_model(problem, data.take((data.state[:, 0] == 0) | (data.action[:, 0] == 0)))
    counts = model.predict(np.ones((2, 1)), np.array([[0.0], [1.0]])).pseudo_count
    assert counts[0] > 50 and counts[1] < 1
