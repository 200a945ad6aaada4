"""What every `DynamicsModel`, `StateIndex` and `Optimiser` must do."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import bayes_ucbvi as bu
import dynamics_toys as toys
from bayes_ucbvi.advisor.equations import KnownEquations
from bayes_ucbvi.core.problem import Problem
from bayes_ucbvi.core.state_index import Embedding, InterpolatedIndex, TableIndex
from bayes_ucbvi.dynamics import Source, fit_model
from bayes_ucbvi.optimise import Planner
from bayes_ucbvi.optimise.equations import EquationsPlanner
from bayes_ucbvi.optimise.tuning import RuleTuner


def equations():
    problem, data = toys.store_problem(), toys.store_data()
    known = KnownEquations(toys.store, {"demand": range(3)}, False, None)
    return problem, data, known.model(problem, data)


def counts():
    problem, data = toys.store_problem(), toys.store_data()
    return problem, data, fit_model(problem, data)


def borrowed():
    problem, data = toys.store_problem(), toys.store_data()
    few = data.take(slice(20))
    return problem, few, fit_model(problem, few, [Source("log", data)])


def pooled():
    problem = Problem.of([f"s{i}" for i in range(70)], range(8), 5)
    leads = np.random.default_rng(1).integers(70, size=(70, 2))

    def step(rng, state, action):
        after = leads[state.astype(int), rng.integers(2, size=len(state))]
        return after / 70, [after]

    data = toys.scattered(problem, step, 1000)
    return problem, data, fit_model(problem, data)


def mixed():
    problem = Problem.of({"x": bu.Real(-1, 1), "mode": ["a", "b"]}, bu.Real(0, 1), 5)

    def step(rng, x, mode, push):
        after = (x + push - mode + rng.normal(0, 0.2, len(x))).clip(-1, 1)
        return -(after**2), [after, rng.random(len(x)) < 0.3], after > 0.9

    data = toys.scattered(problem, step, 400)
    return problem, data, fit_model(problem, data)


@pytest.fixture(
    params=map(cache, [equations, counts, borrowed, pooled, mixed]), ids=lambda f: f.__name__
)
def fitted(request):
    return request.param()


def test_a_prediction_is_a_distribution_over_valid_outcomes(fitted):
    problem, data, model = fitted
    found = model.predict(data.state[:20], data.action[:20])
    assert (np.diff(found.pair) >= 0).all()
    assert (found.probability >= 0).all()
    assert np.bincount(found.pair, found.probability) == pytest.approx(np.ones(20))
    assert (problem.states.clip(found.next_state) == found.next_state).all()
    assert np.isfinite(found.reward).all()
    assert found.pseudo_count.shape == (20,)
    assert (found.pseudo_count > 0).all()
    assert {name: x.shape for name, x in found.info.items()} == dict.fromkeys(problem.limits, (20,))


def test_samples_follow_the_prediction_and_their_noise_alone(fitted):
    problem, data, model = fitted
    pairs, draws = (data.state[:5], data.action[:5]), 2000
    noise = np.random.default_rng(0).random((5 * draws, model.noise_size))
    repeated = [rows.repeat(draws, axis=0) for rows in pairs]
    drawn = model.sample(*repeated, noise)
    reward, after, ends = toys.means(model, *pairs)
    for expected, column, seen in [
        (reward, drawn.reward, data.reward),
        (after[:, 0], drawn.next_state[:, 0], data.next_state[:, 0]),
    ]:
        assert column.reshape(5, -1).mean(1) == pytest.approx(expected, abs=0.12 * seen.std())
    assert drawn.terminated.reshape(5, -1).mean(1) == pytest.approx(ends, abs=0.12)
    assert (problem.states.clip(drawn.next_state) == drawn.next_state).all()
    again = model.sample(*(rows[::-7] for rows in (*repeated, noise)))
    assert again.next_state == pytest.approx(drawn.next_state[::-7])


def test_each_step_has_a_held_out_likelihood(fitted):
    _, data, model = fitted
    assert np.isfinite(model.held_out_log_likelihood()).sum() == len(data)


@pytest.mark.parametrize("make", [counts, equations])
def test_a_limited_quantity_is_predicted(make):
    _, _, model = make()
    short = model.predict(np.array([[0.0], [1], [4]]), np.zeros((3, 1))).info["short"]
    assert short == pytest.approx([1.1, 0.3, 0], abs=0.2)


@pytest.mark.parametrize("kind", [InterpolatedIndex, TableIndex])
def test_an_index_keeps_its_own_states_and_the_mean_of_any_other(kind):
    space = Problem.of({"a": range(20), "b": range(20)}, [0], 1).states
    states = space.grid[(space.grid % 2 == 0).all(1)]
    index = kind(states, Embedding.of(space, states), *[np.ones(2, bool)] * (kind is TableIndex))
    places, weights = index.project(states)
    assert (places[:, 0] == np.arange(len(states))).all()
    assert (weights[:, 0] == 1).all()
    between = space.grid[(space.grid < 18).all(1)]
    places, weights = index.project(between)
    assert (weights >= 0).all()
    assert weights.sum(1) == pytest.approx(1, abs=1e-5)
    assert np.einsum("nk,nkv->nv", weights, states[places]) == pytest.approx(between, abs=0.15)


def order_up_to(state, level=1):
    return {"order": min(max(level - state["stock"], 0), 2) if state["stock"] < 4 else 0}


@pytest.mark.parametrize("make", [counts, equations])
@pytest.mark.parametrize("kind", [Planner, RuleTuner, EquationsPlanner])
def test_an_optimiser_repeats_itself_keeps_to_what_is_allowed_and_beats_a_poor_rule(kind, make):
    if kind is EquationsPlanner and make is not equations:
        pytest.skip("it solves equations")

    def allowed(state, action):
        return state["stock"] + action["order"] <= 5

    _, data, model = make()
    tune = {"level": range(6)} if kind is RuleTuner else None
    problem = toys.store_problem(baseline=order_up_to, allowed=allowed, tune=tune, limits=None)
    if make is equations:
        known = KnownEquations(toys.store, {"demand": range(3)}, False, None)
        model = known.model(
            problem, replace(data.take((data.state + data.action)[:, 0] <= 5), info={})
        )
    arguments = {Planner: (data,), RuleTuner: (data, [], 0), EquationsPlanner: ()}[kind]
    keywords = {"trusted": True} if kind is RuleTuner else {}
    grid, tables = problem.states.grid, []
    for optimiser in (kind(problem, *arguments, **keywords) for _ in range(2)):
        *explored, advice = policies = [*optimiser.explore(model, 3), optimiser.recommend(model)]
        tables.append([policy.actions(0, grid) for policy in policies])
    assert len(explored) == 3
    assert np.array_equal(*tables)
    assert (grid + tables[0] <= 5).all()
    mdp = toys.store_mdp(horizon=6)
    usual, best = bu.evaluate(mdp, order_up_to).value, bu.solve(mdp).value
    assert bu.evaluate(mdp, advice).value > usual + 0.7 * (best - usual)
