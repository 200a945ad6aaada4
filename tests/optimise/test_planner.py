"""The planner, on models learned from data whose best policies are known."""

import math
import pickle

import numpy as np
import pytest

import bayes_ucbvi as bu
import dynamics_toys as toys
from bayes_ucbvi.core.actor import Actor, rollout
from bayes_ucbvi.core.problem import Problem
from bayes_ucbvi.dynamics import fit_model
from bayes_ucbvi.optimise import Planner

OBJECTIVES = [
    {"horizon": 6},
    {"horizon": math.inf, "discount": 0.9},
    {"horizon": None, "average": True},
]


def slide(rng, x, push):
    after = (x + push + rng.normal(0, 0.01, len(x))).clip(-1, 1)
    return -(after**2), [after]


def slider(**options):
    return Problem.of(
        bu.Real(-1, 1), options.pop("push", bu.Real(-1, 1)), **{"horizon": 4} | options
    )


@pytest.mark.parametrize("objective", OBJECTIVES, ids=str)
def test_on_exact_states_it_nears_the_optimum_of_every_objective(objective):
    policy = toys.advised(toys.store_problem(**objective), toys.store_data())
    mdp = toys.store_mdp(**objective)
    assert bu.evaluate(mdp, policy).value == pytest.approx(bu.solve(mdp).value, rel=0.03)


@pytest.mark.parametrize("objective", OBJECTIVES, ids=str)
def test_continuous_actions_are_refined_past_the_grid_and_run_past_the_horizon(objective):
    problem = slider(**objective)
    policy = toys.advised(problem, toys.scattered(problem, slide, 300))
    for x in -0.5, 0.15, 0.82:
        assert (
            policy(x, 0) == policy(x, 1000) == pytest.approx(-x, abs=0.09)
        )  # the grid is 0.33 apart


def test_a_given_grid_is_kept_to():
    problem = slider(push=bu.Real(-1, 1, grid=5))
    policy = toys.advised(problem, toys.scattered(problem, slide, 300))
    assert [policy(x) for x in (-0.6, 0.1, 0.9)] == [0.5, 0, -1]


def test_caution_draws_the_advice_to_the_baseline():
    problem = slider(baseline=lambda x: 0.0)
    model = fit_model(problem, data := toys.scattered(problem, slide, 300))
    pushes = [Planner(problem, data).recommend(model, c)(0.8) for c in (0, 8, 1e4)]
    assert pushes[0] == pytest.approx(-0.8, abs=0.06)
    assert pushes[0] + 0.1 < pushes[1] < pushes[2] == 0


def test_a_best_baseline_between_the_grid_is_kept():
    problem = slider(push=bu.Real(-1, 1, grid=2), baseline=lambda x: -x)
    assert toys.advised(problem, toys.scattered(problem, slide, 300))(0.3) == -0.3


@pytest.mark.parametrize("baseline", [None, lambda level: 0.9])
def test_actions_that_tie_go_to_the_baselines_or_to_their_neighbours(baseline):
    def step(rng, level, release):  # any release from 0.3 on empties it
        return np.minimum(release, 0.3) + 0 * level, [rng.uniform(0, 1, len(level))]

    problem = Problem.of(bu.Real(0, 1), bu.Real(0, 1, grid=6), 3, baseline=baseline)
    policy = toys.advised(problem, toys.scattered(problem, step, 300))
    releases = [policy(level) for level in np.linspace(0.05, 0.95, 19)]
    assert min(releases) > 0.3
    assert set(releases) == {0.9} if baseline else np.count_nonzero(np.diff(releases)) <= 2


def test_what_is_allowed_holds_in_exploring_and_in_advice():
    problem = slider(allowed=lambda x, push: push > -0.5)
    model = fit_model(problem, data := toys.scattered(problem, slide, 200))
    planner = Planner(problem, data)
    for policy in *planner.explore(model, 2), planner.recommend(model):
        assert all(policy(x) > -0.5 for x in np.linspace(-1, 1, 21))
    assert policy(0.9) < -0.3


def test_a_pair_that_breaks_the_trend_keeps_its_own_data():
    def step(rng, a, b, go):
        return go + 5 * ((a == 2) & (b == 3) & (go == 0)) + rng.normal(0, 0.1, 600), [a, b]

    problem = Problem.of({"a": range(5), "b": range(5)}, {"go": [0, 1]}, 5)
    policy = toys.advised(problem, toys.scattered(problem, step))
    assert [(row["a"], row["b"]) for row in policy.table() if row["go"] == 0] == [(2, 3)]


def test_a_reward_may_be_the_lesser_of_two_counts():
    def step(rng, demand, bake):
        return 2 * np.minimum(demand, bake) - bake + rng.normal(0, 0.3, 120), [demand]

    problem = Problem.of(range(14), range(14), 1)
    policy = toys.advised(problem, toys.scattered(problem, step, 120))
    assert [policy(demand) for demand in range(14)] == list(range(14))


def test_leaving_the_data_risks_the_worst_ending_seen():
    def step(rng, x, move):  # staying costs a little, and the left end costs 1
        falls = (x < -0.9) & (move == 0)
        return np.where(falls, -1, 0.001 * (move - 1)), [x + 0.3 * move], falls

    problem = Problem.of(bu.Real(), [0, 1], 20, terminates=True)
    assert toys.advised(problem, toys.scattered(problem, step, 300))(1.0) == 0


def test_thirty_variables_cost_only_those_that_matter():
    def step(rng, *pair):
        return pair[30] == (pair[3] > 1), list(rng.integers(4, size=(30, 300)))

    problem = Problem.of({f"v{i}": range(4) for i in range(30)}, [0, 1], 10)
    policy = toys.advised(problem, toys.scattered(problem, step, 300))
    assert len(policy.decision.planned_states) < 300
    assert [policy(dict.fromkeys(problem.states.names, v)) for v in range(4)] == [0, 0, 1, 1]


def test_a_large_batch_shares_a_few_plans_and_still_differs():
    problem, data = toys.store_problem(), toys.store_data(30)
    policies = Planner(problem, data).explore(fit_model(problem, data), 1024)
    assert len({id(policy.decision.advantages) for policy in policies}) <= 8
    tables = {
        b"".join(p.actions(t, problem.states.grid).tobytes() for t in range(6))
        for p in policies[:40]
    }
    assert len(tables) > 20
    assert pickle.loads(pickle.dumps(policies[0]))({"stock": 1}) == policies[0]({"stock": 1})


def test_optimism_finds_a_prize_that_no_trend_leads_to():
    class Corridor:
        def reset(self, seed=None):
            self.place = 0
            return 0, {}

        def step(self, move):
            self.place = min(max(self.place + move, 0), 24)
            return self.place, float(self.place == 24), False, False, {}

    problem, model, data = Problem.of(range(25), [-1, 1], 30, reward_range=(0, 1)), None, None
    for episode in range(6):  # random actions get there once in 100,000 episodes
        policy = Planner(problem, data, episode).explore(model, 1)[0]
        new = rollout(Corridor(), Actor(policy), episode)
        data = new if data is None else data.then(new)
        model = fit_model(problem, data)
    assert data.reward.any()


def test_a_stored_policy_is_small_acts_alike_and_holds_no_reading(tmp_path):
    def step(rng, now, x, speed, push):
        speed = 0.8 * speed + 0.2 * push + rng.normal(0, 0.02, len(x))
        return -(x**2), [x + 0.2 * speed, speed]

    problem = Problem.of({"x": bu.Real(), "speed": bu.Real()}, bu.Real(-1, 1), 100)
    policy = toys.advised(problem, data := toys.played(problem, step, [0.37, 0.11], 4))
    policy.save(path := tmp_path / "policy.npz")
    assert path.stat().st_size < 2e6
    with np.load(path) as file:
        stored = [file[name].ravel() for name in file.files if file[name].dtype.kind == "f"]
    assert not np.isin(np.float32(data.state), np.concatenate(stored).astype(np.float32)).any()
    assert (bu.Policy.load(path).actions(3, data.state) == policy.actions(3, data.state)).all()


def test_lost_sales_is_planned_on_representative_states_in_a_small_file(tmp_path):
    def step(rng, now, stock, first, second, third, order):
        demand = rng.poisson(5, len(stock))
        left = np.maximum(stock - demand, 0)
        after = [np.minimum(left + first, 80), second, third, order]
        return -left - 9 * np.maximum(demand - stock, 0), after

    pipeline = dict.fromkeys(["first", "second", "third"], range(10))
    problem = Problem.of({"stock": range(81)} | pipeline, range(10), 50)
    totals = np.zeros(3)
    for seed in range(3):
        policy = toys.advised(problem, toys.played(problem, step, [20, 0, 0, 0], 20, seed=seed))
        rng, states = np.random.default_rng(0), np.tile([20.0, 0, 0, 0], (300, 1))
        for now in range(50):
            reward, after = step(rng, now, *states.T, policy.actions(now, states)[:, 0])
            states, totals[seed] = np.column_stack(after), totals[seed] + reward.mean()
    assert np.median(totals) > -395  # the best base stock costs 384
    policy.save(tmp_path / "policy.npz")
    assert (tmp_path / "policy.npz").stat().st_size < 2e6


def test_a_variable_that_only_the_baseline_reads_does_not_mislead_a_cautious_plan():
    def serve(rng, queue, day, staff):
        return (staff == 1) - queue, [rng.integers(n, size=len(day)) for n in (2, 4)]

    def rota(state):
        return 1 if state["day"] == 0 else 0

    problem = Problem.of({"queue": range(2), "day": range(4)}, range(2), 4, baseline=rota)
    model = fit_model(problem, data := toys.scattered(problem, serve, 400))
    policy = Planner(problem, data).recommend(model, 1)
    assert [policy({"queue": 0, "day": day}) for day in range(4)] == [1] * 4
