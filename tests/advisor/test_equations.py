"""An advisor that is told the equations, and learns only the events' distributions."""

import pickle
import re

import numpy as np
import pytest
from scipy import stats

import bayes_ucbvi as bu
from bayes_ucbvi.core.problem import Problem
from bayes_ucbvi.dynamics.equations import posterior
from bayes_ucbvi.dynamics.equations.exact import SolvableModel
from bayes_ucbvi.dynamics.equations.posterior import EventPrior
from bayes_ucbvi.models.equations import Equations
from bayes_ucbvi.models.events import Events
from equation_tasks import Simulator, lost_sales, order_up_to

EQUATIONS, STATES, ACTIONS = lost_sales(1, 9, stock=25, order=20)
START, DEMAND = {"stock": 8}, {"demand": range(21)}


def shop(level=None, **options):
    options = {"equations": EQUATIONS, "events": DEMAND, "vectorized": True} | options
    rule = None if level is None else lambda state: order_up_to(state, level, 20)
    return bu.Advisor(STATES, ACTIONS, **{"average": True, "baseline": rule} | options)


def truth(law=None, equations=EQUATIONS, **objective):
    events, objective = {"demand": law or stats.poisson(5)}, objective or {"average": True}
    return bu.MDP.from_equations(
        equations, STATES, ACTIONS, events, initial_state=START, vectorized=True, **objective
    )


def play(advisor, demands, level, equations=EQUATIONS):
    state = START
    for step, demand in enumerate(demands):
        action = order_up_to(state, level, 20)
        after, reward = equations(state, action, {"demand": demand})[:2]
        advisor.observe(step, state, action, reward, after)
        state = after
    return advisor


def poisson(size, seed=0):
    return np.random.default_rng(seed).poisson(5, size)


def test_it_learns_a_near_optimal_policy_from_sales_alone():
    advisor = shop()
    advisor.learn(Simulator(EQUATIONS, START, lambda rng, _: {"demand": rng.poisson(5)}), steps=200)
    assert 45 - bu.evaluate(truth(), advisor.recommend()).value < 1.03 * 5.438


def test_a_stock_out_is_censored_demand():
    demands = poisson(1500)
    advisor = play(shop(), demands, 11)
    mean = float(re.search(r"Its mean is ([\d.]+)", advisor.explain())[1])
    assert mean == pytest.approx(demands.mean(), abs=0.12)
    assert advisor.transitions.reward.mean() < 9 * 4.6  # sales alone understate it


def test_under_censoring_it_stocks_more_to_see_more():
    def newsvendor(state, action, event):
        return 0, 3 * min(action, event["demand"]) - 2 * action

    advisor = bu.Advisor([0], range(15), average=True, equations=newsvendor, events=DEMAND)
    for step, demand in enumerate(np.random.default_rng(0).poisson(9, 60)):
        advisor.observe(step, 0, 4, 3 * min(4, demand) - 8, 0)
    assert advisor.suggest()[0](0) > advisor.recommend()(0) > 4


def test_the_data_outweighs_the_smooth_prior():
    lumpy = {0: 0.5, 6: 0.3, 12: 0.2}
    advisor = shop()
    advisor.observe_events(
        {"demand": np.random.default_rng(0).choice(list(lumpy), 150, p=[0.5, 0.3, 0.2])}
    )
    best = bu.solve(truth(lumpy)).value
    assert bu.evaluate(truth(lumpy), advisor.recommend()).value > 0.99 * best


@pytest.mark.parametrize(
    "objective", [{"average": True}, {"horizon": 8}, {"horizon": np.inf, "discount": 0.9}]
)
def test_with_a_known_distribution_the_gain_is_exact(objective):
    known = {"events": {"demand": stats.poisson(5)}, "initial_state": START, "average": False}
    change, mdp = shop(8, **known | objective).improve(), truth(**objective)
    gain = bu.solve(mdp).value - bu.evaluate(mdp, lambda state: order_up_to(state, 8, 20)).value
    assert change.verdict == "switch" and change.decided
    assert change.gain == pytest.approx((gain, gain))


def test_a_verdict_needs_no_trial_and_its_interval_holds():
    advisor = shop(8)
    advisor.observe_events({"demand": poisson(20)})
    assert "Only 20 periods" in advisor.improve().reasons[0]
    advisor.observe_events({"demand": poisson(130, 1)})
    change = advisor.improve()
    values = [bu.evaluate(truth(), p).value for p in (change.policy, lambda s: order_up_to(s, 8))]
    assert change.verdict == "switch" and change.pairs == 0
    assert 0 < change.gain[0] < values[0] - values[1] < change.gain[1]
    assert play(shop(13), poisson(600), 13).improve().verdict == "keep"


@pytest.mark.parametrize(
    ("demands", "cause"),
    [
        (np.random.default_rng(0).poisson(np.linspace(9, 3, 150)), "demand drifts.*forget="),
        (poisson(50).repeat(3), "demand is correlated"),
        (np.random.default_rng(0).poisson(np.tile([3, 3, 3, 3, 3, 9, 9], 25)), "is correlated"),
    ],
)
def test_events_that_are_not_independent_give_no_verdict(demands, cause):
    change = play(shop(12), demands, 12).improve()
    assert (change.verdict, change.gain) == ("undecided", (-np.inf, np.inf))
    assert re.search(cause, str(change))


def test_a_gain_that_the_latest_periods_do_not_bear_out_gives_no_switch():
    change = play(shop(11), np.random.default_rng(11).poisson([7] * 85 + [4] * 15), 11).improve()
    assert change.gain[0] < 0 and change.verdict == "undecided"
    assert "less over the latest" in change.reasons[0]


def test_a_baseline_that_fails_where_it_may_go_is_not_replaced_in_silence():
    advisor = shop(baseline=lambda state: {"order": max(22 - state["stock"], 0)})
    advisor.observe_events({"demand": poisson(50)})
    with pytest.raises(ValueError, match=r"no initial_state.*order"):
        advisor.improve()


def test_forgetting_cures_a_shift():
    advisor = shop(6, forget=40)
    advisor.observe_events({"demand": np.append(poisson(200) // 3, poisson(300, 1))})
    change = advisor.improve()
    assert change.verdict == "switch"
    assert bu.evaluate(truth(), change.policy).value > 45 - 1.1 * 5.438


def test_a_step_that_no_event_explains_is_named():
    advisor = play(shop(8), poisson(60), 8)
    advisor.observe(60, {"stock": 4}, {"order": 2}, -4, {"stock": 9})
    with pytest.warns(UserWarning, match="No event explains step 60"):
        change = advisor.improve()
    assert change.verdict == "undecided"
    assert (
        "stock=4 with order=2: stock was 9, where the nearest that they give is 6"
        in change.reasons[0]
    )
    wrong = play(shop(8), poisson(60), 8, lost_sales(1, 8)[0])
    with pytest.warns(UserWarning, match="the reward was"):
        assert wrong.improve().verdict == "undecided"


def test_a_reward_rounded_to_cents_is_explained():
    def thirds(state, action, event):
        after, reward = EQUATIONS(state, action, event)
        return after, reward / 3

    def logged(*given):
        return thirds(*given)[0], round(thirds(*given)[1], 2)

    found = play(shop(8, equations=thirds), poisson(80), 8, logged).explain()
    assert found == play(shop(8), poisson(80), 8).explain() and "No event" not in found


def week(state, action, event):
    day = "weekend" if state["day"] == "weekday" else "weekday"
    return {"day": day}, 3 * min(action["bake"], event["demand"]) - action["bake"]


def test_an_event_may_depend_on_a_variable_and_is_doubted_if_that_is_not_said():
    days = ["weekday", "weekend"] * 100
    demands = np.random.default_rng(0).poisson([3, 10] * 100)
    given = {"day": days[:2]}, {"bake": range(16)}
    options = {"average": True, "equations": week, "baseline": lambda state: {"bake": 6}}
    advisor = bu.Advisor(*given, events={"demand": lambda day: range(25)}, **options)
    with pytest.raises(ValueError, match="demand depends on day, so the table needs"):
        advisor.observe_events({"demand": demands})
    advisor.observe_events({"Day": [day.title() for day in days], "demand": demands})
    policy = advisor.recommend()
    assert [policy({"day": day})["bake"] for day in days[:2]] == pytest.approx(
        stats.poisson.ppf(2 / 3, [3, 10]), abs=1
    )
    assert advisor.improve().verdict == "switch"
    blind = bu.Advisor(*given, events={"demand": range(25)}, **options)
    for step, (day, demand) in enumerate(zip(days, demands, strict=True)):
        after, reward = week({"day": day}, {"bake": 15}, {"demand": demand})
        blind.observe(step, {"day": day}, {"bake": 15}, reward, after)
    assert blind.improve().verdict == "undecided"


def test_a_price_that_was_never_tried_is_explored_but_not_advised():
    def sell(state, action, event):
        return 0, action["price"] * event["buyers"]

    events = {"buyers": lambda price: range(12)}
    advisor = bu.Advisor([0], {"price": [4, 5]}, average=True, equations=sell, events=events)
    advisor.observe_events({"price": [4] * 50, "buyers": poisson(50)})
    assert (advisor.recommend()(0), advisor.suggest()[0](0)) == ({"price": 4}, {"price": 5})


def test_two_events_are_told_apart_by_their_difference_and_doubted_if_they_move_together():
    def net(state, action, event):
        return 0, action * (event["in"] - event["out"])

    def advisor(**events):
        options = {"equations": net, "events": events, "baseline": lambda state: 0}
        return bu.Advisor([0], [0, 1], average=True, **options)

    rng = np.random.default_rng(0)
    learner = advisor(**{"in": range(12), "out": stats.binom(4, 0.5)})
    differences = rng.poisson(3, 300) - rng.binomial(4, 0.5, 300)
    for step, difference in enumerate(differences):
        learner.observe(step, 0, 1, difference, 0)
    change, error = learner.improve(), differences.std() / 300**0.5
    assert change.estimate == pytest.approx(differences.mean(), abs=error / 2)
    assert 4 * error < np.ptp(change.gain) < 8 * error
    tied = advisor(**{"in": range(15), "out": range(15)})
    tied.observe_events({"in": poisson(80) + 1, "out": poisson(80)})
    assert "in and out move together" in str(tied.improve())


def test_a_history_may_be_censored_have_blanks_and_grow(tmp_path):
    demands = poisson(400)
    rows = [f"{day},{min(d, 6)},{'yes' if d >= 6 else 'no'}" for day, d in enumerate(demands)]
    rows[3] = "3,,no"
    advisor, keywords = shop(), {"columns": {"demand": "Sales"}, "censored": "Sold out"}
    for size in 100, 400:
        (tmp_path / "sales.csv").write_text("\n".join(["Day,Sales,Sold out", *rows[:size]]))
        advisor.observe_events(tmp_path / "sales.csv", **keywords)
    exact = np.delete(demands < 6, 3).sum()
    assert f"from 400 periods, {exact} exact" in advisor.explain()
    with pytest.raises(ValueError, match=r"demand is 25, but its values are 0, 1, 2, \.\.\., 20"):
        advisor.observe_events({"demand": [3, 25]})
    with pytest.raises(ValueError, match="needs a column for an event"):
        advisor.observe_events({"orders": [3]})


def reporting(state, action, event):
    after, reward = EQUATIONS(state, action, event)
    ordering = 12 * (action["order"] > 0)
    return after, reward - ordering, False, {"short": event["demand"] > state["stock"]}


def reorder(state, low=12, high=14):
    return {"order": min(max(high - state["stock"], 0), 20) if state["stock"] <= low else 0}


KNOWN = {"equations": reporting, "events": {"demand": stats.poisson(5)}, "initial_state": START}


def test_the_best_reorder_rule_under_a_service_level():
    mdp, grid = truth(equations=reporting), {"low": range(5, 14), "high": range(14, 26)}
    rules = [lambda s, a=a, b=b: reorder(s, a, b) for a in grid["low"] for b in grid["high"]]
    found = [bu.evaluate(mdp, rule) for rule in rules]
    best = max(each.value for each in found if each.info["short"] <= 0.03)
    assert best < max(each.value for each in found) - 0.1
    advisor = shop(baseline=reorder, tune=grid, limits={"short": 0.03}, **KNOWN)
    advised, change = bu.evaluate(mdp, advisor.recommend()), advisor.improve()
    assert advised.value == pytest.approx(best)
    assert change.verdict == "switch"
    assert change.limits["short"] == pytest.approx((advised.info["short"],) * 2)


def test_a_table_within_a_limit_and_a_short_tree():
    mdp = truth(equations=reporting)
    free, limited = (
        bu.solve(mdp),
        bu.evaluate(mdp, shop(limits={"short": 0.03}, **KNOWN).recommend()),
    )
    assert free.info["short"] > 0.03 >= limited.info["short"] > 0.015
    tree = shop(baseline=reorder, leaves=3, **KNOWN).improve()
    assert tree.verdict == "switch" and len(str(tree.policy).splitlines()) < 8
    assert tree.estimate > 0.7 * (free.value - bu.evaluate(mdp, reorder).value)
    with pytest.raises(ValueError, match="limits names 'late'"):
        shop(limits={"late": 0.1}, **KNOWN).recommend()


def test_continuous_states_and_rules_with_memory_are_simulated():
    def tank(state, action, event):
        level = 0.5 * state["level"] + action + event["rain"]
        return {"level": level}, -((level - 4) ** 2)

    options = {"equations": tank, "events": {"rain": range(4)}, "initial_state": {"level": 2.0}}
    advisor = bu.Advisor({"level": bu.Real(0, 12)}, range(3), 6, baseline=lambda s: 2, **options)
    advisor.observe_events({"rain": np.random.default_rng(0).binomial(3, 0.5, 60)})
    change = advisor.improve()
    assert change.verdict == "switch" and change.policy({"level": 6.0}) == 0


def test_it_is_stored_with_its_history(tmp_path):
    advisor = play(shop(8), poisson(30), 8)
    advisor.observe_events({"demand": poisson(40, 1)})
    advisor.save(tmp_path / "shop.npz")
    with pytest.raises(ValueError, match="pass equations="):
        bu.Advisor.load(tmp_path / "shop.npz")
    again = bu.Advisor.load(tmp_path / "shop.npz", equations=EQUATIONS)
    assert again.improve().gain == advisor.improve().gain
    advisor.recommend().save(tmp_path / "policy.npz")
    assert bu.Policy.load(tmp_path / "policy.npz")(START) == advisor.recommend()(START)
    known = shop(**KNOWN).recommend()
    assert pickle.loads(pickle.dumps(known))(START) == known(START)
    assert "switch" in advisor.report().lower()


def test_the_censored_posterior_is_the_generalised_dirichlet():
    sets = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 1, 1]], bool)
    seen = sets, np.zeros((1, 4), int), np.array([20.0, 6, 4, 50])
    (drawn,) = posterior.draw(Events({"x": list("abc")}, ()), *seen, EventPrior(draws=4000))
    first, second, third = drawn[0]
    assert stats.kstest(first, stats.beta(20.5, 61).cdf).pvalue > 0.01
    assert stats.kstest(third / (second + third), stats.beta(4.5, 6.5).cdf).pvalue > 0.01


@pytest.mark.parametrize("mean", [5, 300])
def test_the_posterior_of_a_count_has_the_mean_and_error_of_its_sample(mean):
    sample, values = np.random.default_rng(1).poisson(mean, 100), np.arange(3 * mean + 10)
    seen = sample[:, None] == values, np.zeros((1, 100), int), np.ones(100)
    means = values @ posterior.draw(Events({"x": values}, ()), *seen, EventPrior())[0][0]
    assert means.mean() == pytest.approx(sample.mean(), abs=stats.sem(sample) / 2)
    assert 0.8 < means.std() / stats.sem(sample) < 1.5


def test_the_model_samples_what_it_predicts_and_scores_held_out_steps():
    problem = Problem.of(STATES, ACTIONS, average=True, limits={"short": 1})
    events = Events(DEMAND, ())
    model = SolvableModel(
        problem, Equations(reporting, problem.states, problem.actions, events, True)
    )
    demands = poisson(300)
    model.fit(play(shop(equations=reporting), demands, 25, reporting).transitions)
    pair, noise = (np.array([[6.0]]), np.array([[2.0]])), (np.arange(4000)[:, None] + 0.5) / 4000
    predicted = model.predict(*pair)
    drawn = model.sample(*(rows.repeat(4000, 0) for rows in pair), noise)
    assert predicted.probability.sum() == pytest.approx(1)
    assert drawn.reward.mean() == pytest.approx(predicted.probability @ predicted.reward, abs=0.05)
    assert drawn.info["short"].mean() == pytest.approx(predicted.info["short"][0], abs=1e-3)
    assert predicted.info["short"][0] == pytest.approx((demands > 6).mean(), abs=0.03)
    true = stats.poisson.logpmf(demands, 5).mean()
    assert model.held_out_log_likelihood().mean() == pytest.approx(true, abs=0.04)


def test_episodes_that_end_and_a_run_that_resumes(tmp_path):
    def seats(state, action, event):
        left = state["seats"] - (event["offer"] >= action["price"])
        return {"seats": left}, action["price"] * (state["seats"] - left), left == 0

    def advisor():
        options = {"equations": seats, "events": {"offer": range(10)}}
        return bu.Advisor(
            {"seats": range(4)}, {"price": range(1, 10)}, 6, baseline=cheap, **options
        )

    def cheap(state):
        return {"price": 2}

    env = Simulator(seats, {"seats": 3}, lambda rng, _: {"offer": rng.binomial(9, 0.6)})
    advisor().learn(env, 4, out=tmp_path)
    resumed = advisor()
    resumed.learn(env, 30, until="verdict", out=tmp_path)
    assert resumed.improve().verdict == "switch" and resumed.episodes < 30
    assert (
        resumed.recommend()({"seats": 1}, 0)["price"]
        > resumed.recommend()({"seats": 3}, 5)["price"]
    )
