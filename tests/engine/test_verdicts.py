"""A verdict claims no more than its data can."""

import numpy as np
import pytest
from scipy import stats

import bayes_ucbvi as bu
from bayes_ucbvi.evaluation.verdicts import decide


def skipping(rng, skips):
    """Skipping saves 1, and costs 100 once in 50. The range of rewards is that of those seen."""
    rewards = np.append(np.zeros(500), np.where(rng.random(skips) < 0.02, -100, 1))
    agent = bu.Agent(bu.BayesUCBVI(), 1, 2, 1, (rewards.min(), rewards.max()))
    agent.observe(0, 0, np.arange(500 + skips) >= 500, rewards, 0)
    agent.reward_range_is_known = False
    return agent.improve([0])


def test_a_rare_loss_gives_no_switch_on_few_steps_and_seldom_on_more():
    rng = np.random.default_rng(0)
    few = [skipping(rng, 60) for _ in range(20)]
    assert {change.verdict for change in few} == {"undecided"}
    assert any("collect 120 such steps" in str(change) for change in few)
    switched = [change for _ in range(100) if (change := skipping(rng, 120)).verdict == "switch"]
    assert 0 < len(switched) <= stats.binom(100, 0.1).ppf(0.95)
    assert "fewer than 1 in 53 changed steps" in str(switched[0])


@pytest.mark.parametrize("steps, level", [(5, 0.9), (119, 0.9), (120, 0.9), (4000, 0.99)])
def test_the_loss_that_could_be_missed_is_clopper_and_pearsons_bound(steps, level):
    ruling = decide(1, 5, 0.1, level, steps)
    assert ruling.verdict == ("switch" if steps >= 120 else "undecided")
    assert ruling.unseen_loss == pytest.approx(stats.beta(1, steps).ppf(level))
    assert bool(ruling.reasons) == (steps < 120)


def test_a_stated_range_needs_no_floor_and_doubts_overrule_any_gain():
    agent = bu.Agent(bu.BayesUCBVI(), 1, 2, 1, reward_range=(0, 1))
    agent.observe(0, 0, np.arange(100) % 2, np.arange(100) % 2, 0)
    change = agent.improve([0])
    assert (change.verdict, change.unseen_loss, change.reasons) == ("switch", None, ())
    assert change.estimate == pytest.approx(1)
    agent.doubts = lambda: ("Rewards drift.",)
    for change in agent.improve([0]), agent.judge([1], [0]):
        assert (change.verdict, change.reasons) == ("undecided", ("Rewards drift.",))
        assert change.gain == (-np.inf, np.inf)


def test_the_default_range_is_no_statement_that_nothing_can_be_lost():
    verdicts = []
    for stated in {}, {"reward_range": (0, 1)}:
        agent = bu.Agent(bu.BayesUCBVI(), 1, 2, 1, **stated)
        agent.observe(0, 0, [0, 1] * 60, [0.2, 0.9] * 60, 0)
        verdicts.append(agent.improve([0]).verdict)
    assert verdicts == ["undecided", "switch"]
