"""The example of the engineer's guide."""

import runpy
from pathlib import Path

import numpy as np
import scipy.stats

import bayes_ucbvi as bu

ROOT = Path(__file__).parents[2]
SHOP = runpy.run_path(str(ROOT / "examples" / "stock_ordering.py"))


def shop_model():
    """The shop, written again as a table."""
    stock, order, demand = np.ogrid[:7, :4, :40]
    on_shelf = np.minimum(stock + order, 6)
    sold = np.minimum(on_shelf, demand)
    profit = 10 * sold - 4 * order - 5 * (order > 0) - (on_shelf - sold)
    chance = scipy.stats.poisson.pmf(demand, 2)
    return bu.MDP.from_outcomes(stock, order, on_shelf - sold, chance, profit, horizon=7)


def test_the_shop_stops_when_it_surely_beats_its_rule(tmp_path):
    agent, mdp = SHOP["main"](tmp_path / "agent.npz"), shop_model()
    change = agent.improve(SHOP["RULE"])
    earned, before = (bu.evaluate(mdp, policy).value for policy in (change.policy, SHOP["RULE"]))
    assert change.verdict == "switch"
    assert change.gain[0] < earned - before < change.gain[1]
    assert earned > 0.85 * bu.solve(mdp).value
    assert agent.episodes < 1000


def test_the_shop_goes_on_from_its_file_as_if_never_stopped(tmp_path):
    SHOP["main"](tmp_path / "stopped.npz", budget=50)
    resumed, unbroken = (
        SHOP["main"](tmp_path / name, budget=100) for name in ("stopped.npz", "whole.npz")
    )
    assert resumed.episodes == 100
    assert np.array_equal(resumed.q_values, unbroken.q_values)


def test_no_luck_beats_the_shops_max_return():
    mdp, best = shop_model(), np.zeros(7)
    outcomes = mdp.outcomes
    assert (outcomes.reward.min(), outcomes.reward.max()) == SHOP["REWARD_RANGE"]
    for _ in range(mdp.horizon):
        best = np.maximum.reduceat(
            outcomes.reward + best[outcomes.next_state], outcomes.first[:-1:4]
        )
        assert best.max() <= SHOP["MAX_RETURN"]
