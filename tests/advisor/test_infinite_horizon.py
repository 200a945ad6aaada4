"""An advisor with a discount, an average or a total, and one that forgets."""

import math
from itertools import product

import numpy as np
import pytest

import bayes_ucbvi as bu

STATES, JOBS = {"wear": range(4), "shift": ["day", "night"]}, ["run", "repair"]
AIMS = {"average": {"average": True}, "discounted": {"discount": 0.9}, "total": {}}


class Machine:
    """Running pays less as it wears. A repair makes it new. The shift means nothing."""

    def __init__(self, ending=0.0, price=1.0):
        self.ending, self.price, self.resets = ending, price, 0

    def reset(self, seed=None):
        self.rng, self.wear, self.resets = np.random.default_rng(seed), 0, self.resets + 1
        return {"wear": 0, "shift": "day"}, {}

    def step(self, job):
        wears, night, ends = (self.rng.random(3) < (0.5, 0.5, self.ending)).tolist()
        reward = -self.price if job == "repair" else 3.0 - self.wear
        self.wear = 0 if job == "repair" else min(self.wear + wears, 3)
        return {"wear": self.wear, "shift": STATES["shift"][night]}, reward, ends, False, {}


def value(policy, aim, price=1.0):
    """A total that ends with a chance of 0.1 is a sum with the discount 0.9."""
    moves, rewards = np.zeros((8, 2, 8)), np.c_[3 - np.arange(8) // 2, np.full(8, -price)]
    for state, wears, night in product(range(8), (0, 1), (0, 1)):
        moves[state, 0, 2 * min(state // 2 + wears, 3) + night] += 0.25
        moves[state, 1, night] += 0.25
    mdp = bu.MDP(moves, rewards, horizon=math.inf, **AIMS[aim] or AIMS["discounted"])
    if policy is None:
        return bu.solve(mdp).value
    states = (dict(zip(STATES, parts, strict=True)) for parts in product(*STATES.values()))
    return bu.evaluate(mdp, [JOBS.index(policy(state)) for state in states]).value


def late(state):
    return JOBS[state["wear"] == 3]


def never(state):
    return "run"


def advisor_for(aim, **options):
    return bu.Advisor(STATES, JOBS, math.inf, threads=1, **AIMS[aim], **options)


@pytest.mark.parametrize("aim", AIMS)
def test_one_run_teaches_a_policy_near_the_best(aim):
    advisor, machine = advisor_for(aim), Machine(0.1 * (aim == "total"))
    rewards = advisor.learn(machine, steps=100, progress=False)
    assert rewards.shape == (100,) and (machine.resets == 1) == (aim != "total")
    assert value(advisor.recommend(), aim) > 0.95 * value(None, aim)


def test_a_verdict_on_a_rule_comes_with_a_gain_that_holds():
    advisor = advisor_for("average", baseline=never, reward_range=(-1, 3))
    rewards = advisor.learn(Machine(), steps=1000, until="verdict", progress=False)
    change = advisor.improve()
    assert change.verdict == "switch" and len(rewards) < 1000 and change.per == "a step"
    assert change.gain[0] < value(change.policy, "average") < change.gain[1]
    earned = advisor.test(Machine(), steps=2000, policy=change.policy).mean()
    assert earned == pytest.approx(value(change.policy, "average"), abs=0.1)


def drive(advisor, machine, state, steps):
    jobs = []
    for step in steps:
        jobs.append(advisor.act(step, state))
        after, reward, *_ = machine.step(jobs[-1])
        advisor.observe(step, state, jobs[-1], reward, after)
        state = after
    return jobs, state


def test_a_loaded_advisor_and_policy_go_on_alike(tmp_path):
    def life(stored):
        advisor, machine = advisor_for("average", forget=30), Machine()
        _, state = drive(advisor, machine, machine.reset(0)[0], range(22))
        if stored:
            advisor.save(tmp_path / "advisor.npz")
            advisor = bu.Advisor.load(tmp_path / "advisor.npz")
        return drive(advisor, machine, state, range(22, 36))[0], advisor.recommend()

    (jobs, policy), (same_jobs, same_policy) = life(False), life(True)
    policy.save(tmp_path / "policy.npz")
    loaded = bu.Policy.load(tmp_path / "policy.npz")
    assert jobs == same_jobs and loaded.horizon == math.inf
    assert list(loaded.table(None)) == list(same_policy.table(10**9))


@pytest.mark.parametrize("horizon", [10, math.inf])
def test_forgetting_follows_a_change_of_price(horizon):
    def worn_is_repaired(forget):
        advisor = bu.Advisor(STATES, JOBS, horizon, discount=0.9, forget=forget, threads=1)
        for price, steps in (0, 5000), (30, 500):
            machine, rng = Machine(price=price), np.random.default_rng(0)
            state = machine.reset(0)[0]
            for step in range(steps):
                job = JOBS[int(rng.random() < 0.2)]
                after, reward, *_ = machine.step(job)
                advisor.observe(step % 10, state, job, reward, after)
                state = after
        return advisor.recommend()({"wear": 3, "shift": "day"}) == "repair"

    assert worn_is_repaired(None) and not worn_is_repaired(100)


def test_a_discount_counts_in_the_returns_of_episodes():
    advisor = bu.Advisor(STATES, ["repair"], 3, discount=0.5)
    assert advisor.learn(Machine(), 1, progress=False).tolist() == [-1.75]
    assert advisor.test(Machine(), 1).tolist() == [-1.75]


def test_a_rough_simulator_teaches_before_any_step(tmp_path):
    advisor = advisor_for("average")
    advisor.borrow(Machine(price=1.5), episodes=4)
    assert value(advisor.recommend(), "average") > value(late, "average")
    assert len(advisor.suggest(2)) == 2
    rewards = advisor.learn(Machine(), steps=7, out=tmp_path, progress=False)
    assert bu.Advisor.load(tmp_path).transitions.reward.tolist() == rewards.tolist()


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda: advisor_for("average").learn(Machine(), 5), "steps="),
        (lambda: advisor_for("average").learn(Machine, steps=5, workers=2), "one run"),
        (lambda: advisor_for("average").learn(Machine(1), steps=5), "never ends"),
        (lambda: advisor_for("average", baseline=late).candidate(), "needs a horizon"),
        (lambda: advisor_for("average", max_return=1), "max_return"),
        (lambda: advisor_for("total", terminates=False), "task that terminates"),
        (lambda: advisor_for("total", forget=0), "forget"),
    ],
)
def test_what_has_no_meaning_is_refused(mistake, cause):
    with pytest.raises(bu.InputError, match=cause):
        mistake()
