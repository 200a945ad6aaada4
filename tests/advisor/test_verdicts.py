import numpy as np
import pytest

import advisor_toys as toys
import bayes_ucbvi as bu
from bayes_ucbvi.advisor.trials import gain_interval
from continuous_toys import HORIZON, Slider

BEST = bu.solve(toys.shop_model())


def best_rule(state):
    return {"order": 2 * int(BEST.policy[0, 2 * state["stock"] + (state["season"] == "high")])}


def rule_value(rule):
    return toys.value(lambda state, step: rule(state))


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, n: rng.normal(size=n),
        lambda rng, n: rng.exponential(size=n) - 1,
        lambda rng, n: rng.standard_t(3, size=n),
    ],
    ids=["normal", "skewed", "heavy"],
)
def test_a_trial_holds_the_gain_at_every_look(draw):
    rng, missed = np.random.default_rng(0), 0
    for _ in range(100):
        gains = draw(rng, 50)
        ends = [gain_interval(gains[:count], 0.1, (1, 1)) for count in range(5, 51, 5)]
        held = all(low <= 0 <= high for low, high in ends)
        missed += not held
    assert missed <= 12


def test_a_run_of_small_wins_does_not_rule_out_a_rare_loss():
    wins = np.ones(50)  # a loss of 20 in one pair of 20 hides so 8% of the time
    assert gain_interval(wins, 0.05, (20, 0))[0] < 0 < gain_interval(wins, 0.05, (2, 0))[0]


def test_learning_stops_at_a_true_switch():
    def idle(state):
        return {"order": 0}

    advisor = toys.advisor(baseline=idle, reward_range=(-5.2, 8.4))
    assert len(advisor.learn(toys.Shop(), 150, until="verdict")) < 100
    change = advisor.improve()
    assert change.verdict == "switch"
    assert change.gain[0] <= toys.value(change.policy) - rule_value(idle) <= change.gain[1]


def test_a_wrong_model_cannot_bring_a_switch():
    advisor = toys.advisor(baseline=best_rule)
    advisor.borrow(toys.shop_model(pay=lambda shelf, order, sold: 5.0 * order))
    for _ in range(4):
        advisor.learn(toys.Shop(), 10)
        assert advisor.improve().verdict != "switch"


def test_it_is_decided_only_near_the_best():
    advisor = toys.advisor(reward_range=(-5.2, 8.4))
    assert 20 < len(advisor.learn(toys.Shop(), 600, until="decided", margin=8)) < 600
    assert toys.value(advisor.recommend()) > BEST.value - 1


def test_trials_run_by_hand_give_the_verdict():
    advisor = toys.trained(5, baseline=toys.timid, reward_range=(-6, 9))
    with pytest.raises(bu.InputError, match="candidate"):
        advisor.observe_trial([1], [0])
    advisor.candidate()
    rng = np.random.default_rng(0)
    advisor.observe_trial(rng.normal(15, 1, 30), rng.normal(12, 1, 30))
    change = advisor.improve()
    assert (change.verdict, change.pairs) == ("switch", 30)
    assert change.gain[0] < 3 < change.gain[1]


class Chore:
    """Skipping saves 1, and costs 100 once in 50."""

    def reset(self, seed=None):
        self.rng = np.random.default_rng(seed)
        return 0, {}

    def step(self, action):
        wrecked = self.rng.random() < 0.02
        return 0, -1.0 if action == "do" else -100.0 * wrecked, False, False, {}


@pytest.mark.parametrize("seed", range(4))
def test_a_rare_loss_is_given_time_to_show(seed):
    advisor = bu.Advisor([0], ["do", "skip"], 2, baseline=lambda state: "do", seed=seed)
    advisor.learn(Chore(), 60, until="verdict")
    assert advisor.improve().verdict != "switch"


def test_a_verdict_says_how_rare_a_loss_it_cannot_rule_out():
    env = Slider()
    advisor = bu.Advisor.for_env(env, HORIZON, baseline=lambda state: 0)
    advisor.learn(env, 300, until="verdict")
    change = advisor.improve()
    assert change.verdict == "switch" and 0 < change.unseen_loss < 0.02
    assert "cannot be ruled out" in str(change)
    earned = [
        advisor.test(env, 200, policy).mean() for policy in (advisor.recommend(), change.policy)
    ]
    assert earned[0] > earned[1] - 0.05
    assert change.gain[0] < earned[1] + 8 / 3 < change.gain[1]  # staying earns -8/3


def test_with_no_candidate_it_says_so():
    change = toys.trained(2, baseline=toys.timid).improve()
    assert "0 to 0" not in str(change) and "No policy has yet earned more" in str(change)


class Trap(Slider):
    """Each push costs 3 at the end, which the state does not show."""

    def reset(self, **keywords):
        self.debt = self.steps = 0
        return super().reset(**keywords)

    def step(self, action):
        state, reward, *rest = super().step(action)
        self.debt, self.steps = self.debt + 3 * (action != 0), self.steps + 1
        return state, reward - self.debt * (self.steps == HORIZON), *rest


def test_the_advice_keeps_to_the_baseline_where_real_returns_belie_the_model():
    advisor = bu.Advisor.for_env(Trap(), HORIZON, baseline=lambda state: 0)
    usual = advisor.test(Trap(), 50).mean()
    for _ in range(4):
        advisor.learn(Trap(), 5)
        assert advisor.test(Trap(), 50).mean() > usual - 0.3
