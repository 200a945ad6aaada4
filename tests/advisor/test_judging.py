import numpy as np
import pytest

import advisor_toys as toys
import bayes_ucbvi as bu
from bayes_ucbvi.advisor.trials import Trial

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
        trial, held = Trial(None, 0), True
        for _ in range(10):
            trial.add(draw(rng, 5), np.zeros(5))
            low, high = trial.interval(0.1, stake=1)
            held &= low <= 0 <= high
        missed += not held
    assert missed <= 12


def test_a_run_of_small_wins_does_not_rule_out_a_rare_loss():
    trial = Trial(None, 0)
    trial.add(np.ones(50), np.zeros(50))  # a loss of 20 in one pair of 20 hides so 8% of the time
    assert trial.interval(0.05, stake=20)[0] < 0 < trial.interval(0.05, stake=2)[0]


def test_learning_stops_at_a_true_switch():
    def idle(state):
        return {"order": 0}

    advisor = toys.advisor(baseline=idle)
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
    advisor = toys.trained(5, baseline=toys.timid)
    with pytest.raises(bu.InputError, match="candidate"):
        advisor.observe_trial([1], [0])
    advisor.candidate()
    rng = np.random.default_rng(0)
    advisor.observe_trial(rng.normal(15, 1, 30), rng.normal(12, 1, 30))
    change = advisor.improve()
    assert (change.verdict, change.pairs) == ("switch", 30)
    assert change.gain[0] < 3 < change.gain[1]
