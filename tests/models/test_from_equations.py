"""Models from equations, against published optima and against outcomes listed by hand."""

import itertools
import json
import math
import pickle
import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

import bayes_ucbvi as bu
from bayes_ucbvi.base import machine
from equation_tasks import START, STORE, ZIPKIN, lost_sales, order_up_to, store

POISSON = {"demand": stats.poisson(5)}


@pytest.fixture(scope="module")
def shop():
    return bu.MDP.from_equations(store, *STORE, POISSON, initial_state=START, average=True)


@pytest.mark.parametrize(("penalty", "lead"), list(itertools.product(ZIPKIN, (1, 2))))
def test_zipkins_optima_and_best_base_stocks(penalty, lead):
    mdp = bu.MDP.from_equations(
        *lost_sales(lead, penalty, order=24), POISSON, average=True, vectorized=True
    )
    rules = (lambda state, level=level: order_up_to(state, level, 24) for level in range(10, 25))
    values = bu.solve(mdp).value, max(bu.evaluate(mdp, rule).value for rule in rules)
    assert 5 * penalty - np.array(values) == pytest.approx(ZIPKIN[penalty][lead - 1], abs=6e-4)


def test_scalar_and_vectorised_equations_give_one_model(shop):
    options = {"initial_state": START, "average": True, "vectorized": True}
    assert shop == bu.MDP.from_equations(*lost_sales(2, 9), POISSON, **options)


def machine_step(state, action, event):
    if action == "scrap":
        return None, 3 - state["age"], True, {"kind": "text", "down": 0}
    broken = action == "run" and event["wear"] + event["shock"] > 1
    state["age"] = min(state["age"] + 1, 3) if action == "run" else 0
    state["mode"] = "down" if broken else "up"
    return state, 0.5 * event["wear"] - broken, False, {"down": broken}


MACHINE = {"mode": ["up", "down", "never"], "age": range(4)}, ["run", "fix", "scrap"]
WEAR = {"wear": lambda age: stats.binom(2, 0.1 + 0.2 * age), "shock": {0: 0.75, 1: 0.25}}


def may(state, action):
    return action != "run" or state["mode"] == "up"


@pytest.mark.parametrize(
    "objective",
    [
        {"horizon": 6},
        {"horizon": 6, "discount": 0.9, "final_values": 2.0},
        {"horizon": math.inf, "discount": 0.9},
        {"average": True},
    ],
)
def test_it_is_the_model_of_the_outcomes_listed_one_by_one(objective):
    start = {"mode": "up", "age": 0}
    mdp = bu.MDP.from_equations(
        machine_step, *MACHINE, WEAR, initial_state=start, allowed=may, **objective
    )
    states = mdp.state_space.values(mdp.state_rows)
    assert len(states) == 7 and {"mode": "down", "age": 0} not in states
    rows = []
    for (s, state), (a, action), wear, shock in itertools.product(
        enumerate(states), enumerate(MACHINE[1]), range(3), range(2)
    ):
        if may(state, action):
            event = {"wear": wear, "shock": shock}
            after, reward, ended, _ = machine_step(dict(state), action, event)
            chance = WEAR["wear"](state["age"]).pmf(wear) * WEAR["shock"][shock]
            rows.append((s, a, s if ended else states.index(after), chance, reward, ended))
    *columns, ended = zip(*rows, strict=True)
    listed = bu.MDP.from_outcomes(*columns, terminated=ended, initial_state=0, **objective)
    for ours, theirs in zip(mdp.outcomes, listed.outcomes, strict=True):
        assert ours == pytest.approx(theirs, abs=1e-12)
    assert bu.solve(mdp).value == pytest.approx(bu.solve(listed).value)
    assert list(mdp.info) == ["down"]


def test_an_event_may_depend_on_the_action_and_final_values_on_the_state():
    def sell(stock, price, event):
        sold = np.minimum(stock, event["buyers"])
        return stock - sold, price * sold

    events = {"buyers": lambda action: stats.bernoulli(1 - action)}
    for vectorized in False, True:
        options = {"final_values": lambda stock: 0.2 * stock, "vectorized": vectorized}
        mdp = bu.MDP.from_equations(sell, range(2), [0.5, 0.6, 0.7], events, 1, 1, **options)
        best = bu.solve(mdp)
        assert best.value == pytest.approx(0.6 * 0.4 + 0.6 * 0.2)
        assert bu.Policy.of(mdp, best.policy)(1) == 0.6


def test_a_rule_a_policy_and_a_table_have_one_value(shop):
    best = bu.solve(shop)
    policy = bu.Policy.of(shop, best.policy)
    for same in policy, lambda state: policy(state):
        assert bu.evaluate(shop, same).value == pytest.approx(best.value)


def test_info_is_the_mean_over_steps(shop):
    def newsvendor(state, action, event):
        return 0, 0, False, {"short": event["demand"] > action}

    for objective in {"horizon": 7, "discount": 0.5}, {"average": True}:
        mdp = bu.MDP.from_equations(newsvendor, [0], range(9), POISSON, **objective)
        assert bu.evaluate(mdp, lambda state: 6).info["short"] == pytest.approx(
            stats.poisson.sf(6, 5)
        )
    low, high = (bu.evaluate(shop, lambda s, n=n: order_up_to(s, n)).info for n in (12, 24))
    assert low["short"] > 0.3 > 0.05 > high["short"]


def test_a_rule_must_work_only_where_it_goes(shop):
    def uncapped(state):
        return {"order": max(14 - sum(state.values()), 0)}  # 14 in an empty shop

    def from_seven(state):
        return {"order": 7 if state["due"] in (5, 7) else 99}

    always = bu.evaluate(shop, lambda state: {"order": 7})
    assert bu.evaluate(shop, from_seven).value == pytest.approx(always.value)
    with pytest.raises(ValueError, match=r"'stock': 0, 'due': 0.*order must be one of.*not 14"):
        bu.evaluate(shop.with_options(initial_state={"stock": 0, "due": 0}), uncapped)
    with pytest.raises(ValueError, match="takes memory"):
        bu.evaluate(shop, lambda state, memory: {"order": 5})


def test_a_rule_may_take_the_step_and_must_keep_to_what_is_allowed():
    start = {"mode": "up", "age": 0}
    mdp = bu.MDP.from_equations(machine_step, *MACHINE, WEAR, 3, start, allowed=may)
    late = bu.evaluate(mdp, lambda state, step: "run" if step == 0 else "scrap")
    assert late.value == pytest.approx(0.1 - (0.01 + 0.18 * 0.25) + 2)
    with pytest.raises(ValueError, match=r"'run' is not available in state 'mode=down, age=1'"):
        bu.evaluate(mdp, lambda state: "run")


@pytest.mark.parametrize("vectorized", [False, True])
def test_a_next_state_outside_its_values_is_refused_by_name(vectorized):
    def grow(state, action, event):
        return {"queue": state["queue"] + event["new"] * action, "open": True}, 0

    spaces = {"open": [False, True], "queue": range(4)}, [0, 1], {"new": {0: 0.5, 1: 0.5, 9: 0}}
    with pytest.raises(ValueError, match=r"make queue 4 in the state.*'queue': 3.*'new': 1"):
        bu.MDP.from_equations(grow, *spaces, 5, vectorized=vectorized)
    options = {"allowed": lambda s, a: s["queue"] + a < 4, "vectorized": vectorized}
    assert (
        bu.MDP.from_equations(grow, *spaces, 5, {"open": True, "queue": 1}, **options).states == 3
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"events": {"demand": range(9)}}, "demand has values but no probabilities"),
        ({"events": {"demand": stats.norm(5)}}, "demand: it needs a discrete distribution"),
        ({"events": {"demand": stats.poisson}}, "needs a discrete distribution"),
        ({"events": {"demand": stats.poisson(-1)}}, "valid parameters"),
        ({"events": {"demand": stats.zipf(1.5)}}, "values matter"),
        ({"events": {"demand": {0: 0.5, 1: 0.4}}}, "sum to 0.9"),
        ({"events": {"demand": lambda day: {0: 1}}}, "takes day.*stock, due, order"),
        ({"events": [1, 2]}, "events must be a dictionary"),
        ({"equations": lambda s, a, e: s}, r"must return \(next_state, reward\)"),
        ({"equations": lambda s, a, e: ({"stock": 0}, 0)}, "has no due"),
        ({"equations": lambda s, a, e: (s, math.nan)}, "the reward nan in the state"),
        ({"equations": lambda s, a, e: (s | {"due": 0.5}, 0)}, "make due 0.5"),
        ({"equations": lambda s, a, e: (s, np.zeros(3)), "vectorized": True}, "elementwise"),
        ({"allowed": lambda s, a: s["stock"] > 5}, "no action is allowed where stock=5"),
        ({"initial_state": {"stock": 99, "due": 0}}, "initial_state: stock must be one of"),
        ({"horizon": None}, "needs a horizon"),
    ],
)
def test_mistakes_are_named(change, message):
    given = {"equations": store, "states": STORE[0], "actions": STORE[1], "events": POISSON}
    with pytest.raises(ValueError, match=message):
        bu.MDP.from_equations(**given | {"horizon": 3, "initial_state": START} | change)


def test_a_tail_is_cut_where_stated_and_a_rare_value_of_a_short_list_is_not():
    def pay(state, action, event):
        return 0, event["x"]

    def rewards(law, **options):
        return bu.MDP.from_equations(pay, [0], [0], {"x": law}, 1, **options).outcomes

    cut = rewards(stats.poisson(5), tail=1e-3)
    assert cut.reward.max() == stats.poisson.isf(1e-3, 5) == 13
    assert cut.probability[-1] == pytest.approx(stats.poisson.sf(12, 5))
    assert rewards(stats.bernoulli(1e-12)).reward.tolist() == [0, 1]
    both_ways = rewards(stats.skellam(2, 3))
    assert both_ways.reward @ both_ways.probability == pytest.approx(-1)


def test_a_large_declared_space_costs_only_what_is_reached():
    def walk(state, action, event):
        return state | {"x": (state["x"] + event["step"]) % 5}, state["x"]

    states = {"x": range(10**6), "y": range(10**6), "z": range(10**5)}
    start = {"x": 0, "y": 7, "z": 10**5 - 1}
    events = {"step": {0: 0.5, 1: 0.5}}
    mdp = bu.MDP.from_equations(walk, states, [0], events, initial_state=start, average=True)
    assert (mdp.states, bu.solve(mdp).value) == (5, pytest.approx(2))


def test_a_model_past_the_free_memory_is_refused_early(monkeypatch):
    monkeypatch.setattr(machine, "free_memory", lambda: 2e8)
    equations, states, actions = lost_sales(7, 9)
    seen = []

    def counted(state, action, event):
        seen.append(len(state["stock"]))
        return equations(state, action, event)

    start = dict.fromkeys(states, 0)
    with pytest.raises(ValueError, match=r"reach [\d,]+ states or more.*GB is free"):
        bu.MDP.from_equations(counted, states, actions, POISSON, 5, start, vectorized=True)
    assert sum(seen) < 20_000


def test_it_is_stored_with_its_names(shop, tmp_path):
    shop.save(tmp_path / "shop.npz")
    bu.run(shop, bu.BayesUCBVI(), steps=20).save(tmp_path / "run.npz")
    loaded = bu.MDP.load(tmp_path / "shop.npz"), bu.Result.load(tmp_path / "run.npz").mdp
    for again in *loaded, pickle.loads(pickle.dumps(shop)):
        assert again == shop and again.state_names[1] == "stock=0, due=1"
        ours, theirs = (bu.evaluate(mdp, order_up_to) for mdp in (again, shop))
        assert (ours.value, ours.info) == (theirs.value, theirs.info)


def test_the_commands_take_a_module_and_print_its_names(tmp_path):
    (tmp_path / "kiosk.py").write_text(
        "import bayes_ucbvi as bu\n"
        "def step(state, action, event):\n"
        "    sold = min(state['stock'], event['demand'])\n"
        "    return {'stock': min(state['stock'] - sold + action['stock'], 2)}, sold\n"
        "def model():\n"
        "    sizes = {'stock': range(3)}, {'stock': range(2)}\n"
        "    return bu.MDP.from_equations(step, *sizes, {'demand': {0: 0.5, 1: 0.5}}, 3)\n"
    )

    def command(*words):
        line = [sys.executable, "-P", "-m", "bayes_ucbvi", *words]
        return subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, check=True).stdout

    found = json.loads(command("solve", "kiosk:model", "--initial-state", "stock=0", "--json"))
    assert found["value"] == 1
    assert "kiosk:model" in command("run", "kiosk:model", "--episodes", "5", "--out", "out")
    assert (tmp_path / "out/policy.csv").read_text().startswith("step,state.stock,action.stock,")
    assert found["policy"][0] == {"state.stock": 0, "action.stock": 1, "value": 1}
