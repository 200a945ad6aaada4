"""`improve`, `judge` and current practice, against models whose values are known."""

from pathlib import Path

import numpy as np
import pytest

import bayes_ucbvi as bu
from coverage_trials import FAMILIES, biased_shares, holds, tied

ROOT = Path(__file__).parents[2]


def arms(*heads, visits=1000, shift=0, scale=1, **options):
    ends = shift, shift + scale
    agent = bu.Agent(bu.BayesUCBVI(), 1, len(heads), 1, ends, **options)
    for action, (share, size) in enumerate(np.broadcast(heads, visits)):
        agent.observe(0, 0, action, shift + scale * (np.arange(size) < share * size), 0)
    return agent


@pytest.mark.parametrize("name", ["coins", "rare losses", "river"])
def test_the_gain_and_the_headroom_hold(name):
    held = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        world = FAMILIES[name](rng)
        habit = biased_shares(rng, world)
        change = world.log(world.agent(seed), rng, habit, 300).improve()
        value = world.value(change.policy)
        held.append(holds(change.gain, value - world.value(habit)))
        held.append(holds((0, change.headroom), bu.solve(world.mdp).value - value))
    assert np.mean(held) >= 0.9


def test_ties_are_never_a_switch_and_in_the_end_a_keep():
    rng = np.random.default_rng(0)
    world = tied(FAMILIES["coins"](rng))
    agent, baseline = world.agent(), np.zeros(5, int)
    assert all(world.probe(agent, rng, 20).improve(baseline).verdict != "switch" for _ in range(20))
    change = world.probe(agent, rng, 30_000).improve(baseline)
    assert (change.verdict, change.gain, change.decided) == ("keep", (0, 0), True)
    assert np.array_equal(change.policy, change.baseline)


@pytest.mark.parametrize(("shift", "scale"), [(0, 1), (-1000, 1), (0, 1e-9), (-1e200, 1e200)])
def test_a_clear_gain_is_a_switch_in_any_units(shift, scale):
    change = arms(0.3, 0.7, shift=shift, scale=scale).improve([0])
    assert isinstance(change, bu.Change)
    assert (change.verdict, change.policy.tolist()) == ("switch", [[[0, 1]]])
    assert 0.3 * scale < change.gain[0] < 0.4 * scale < change.gain[1] < 0.5 * scale
    assert change.worth.sum() == pytest.approx(0.4 * scale, rel=0.01)


def test_a_gain_within_the_margin_is_a_keep():
    assert arms(0.3, 0.7).improve([0], margin=0.5).verdict == "keep"
    assert arms(0.3, 0.7).improve([0]).margin == pytest.approx(0.02 * 0.3)


def test_a_few_lucky_visits_change_nothing_and_decide_nothing():
    change = arms(0.7, 1, visits=[1000, 3]).improve([0])
    assert (change.verdict, change.policy.tolist()) == ("undecided", [[[1, 0]]])
    assert change.headroom >= 0.3


def test_a_baseline_with_no_data_is_not_left():
    change = arms(0, 0.7, visits=[0, 1000]).improve([0])
    assert (change.verdict, change.policy.tolist()) == ("undecided", [[[1, 0]]])


def test_a_masked_action_is_never_advised():
    agent = arms(0.3, 0.5, 0.9)
    agent.act(0, 0, [True, True, False])
    change = agent.improve([0])
    assert (change.policy.tolist(), change.decided) == ([[[0, 1, 0]]], True)


def test_borrowed_outcomes_are_no_evidence():
    agent = arms(0.5, 0.5, visits=30)
    before = agent.improve([0])
    agent.borrow(0, 1, 1, 0, 1e6)
    assert repr(agent.improve([0])) == repr(before)


def test_a_policy_from_elsewhere_gets_the_two_sample_interval():
    change = arms(0.5, 0.45, visits=10_000).judge([1], [0])
    error = 2.576 * np.sqrt((0.25 + 0.45 * 0.55) / 10_000)
    assert change.gain == pytest.approx((-0.05 - error, -0.05 + error), abs=0.001)
    assert (change.verdict, change.policy.tolist()) == ("keep", [[[0, 1]]])


@pytest.mark.parametrize("episodes", [10, 100, 20_000])
def test_a_log_of_the_best_policy_is_no_reason_to_switch(episodes):
    mdp = bu.MDP.load(ROOT / "examples/machine_model.csv", horizon=6, initial_state="good")
    best, rng, outcomes = bu.solve(mdp), np.random.default_rng(0), mdp.outcomes
    agent = bu.Agent.for_model(bu.BayesUCBVI(), mdp)
    state = np.full(episodes, mdp.state_names.index("good"))
    ladder = np.append(0, outcomes.probability.cumsum())
    for step, actions in enumerate(best.policy):
        floor = ladder[outcomes.first[state * mdp.actions + actions[state]]]
        drawn = ladder.searchsorted(floor + rng.random(len(state))) - 1
        after, ended = outcomes.next_state[drawn], outcomes.terminated[drawn]
        agent.observe(step, state, actions[state], outcomes.reward[drawn], after, ended)
        state = after[~ended]
    assert agent.improve().verdict != "switch"
    if episodes >= 100:
        assert bu.evaluate(mdp, agent.practice()).value == pytest.approx(504.2, abs=0.05)


def test_practice_is_pooled_only_where_the_steps_agree():
    agent = bu.Agent(bu.BayesUCBVI(), 3, 3, 3, available=[[1, 1, 1], [1, 1, 1], [1, 0, 1]])
    agent.observe(
        np.repeat([0, 0, 1, 1], [16, 4, 14, 6]), 0, np.repeat([0, 1] * 2, [16, 4, 14, 6]), 0, 0
    )
    for step in [0, 1] * 20:
        agent.observe(step, 1, step, 0, 0)
    by_state = [[[0.75, 0.25, 0]] * 3, [[1, 0, 0], [0, 1, 0], [0, 1, 0]], [[0.5, 0, 0.5]] * 3]
    assert agent.practice().swapaxes(0, 1).tolist() == by_state


def test_practice_is_stored_and_lasts_until_the_agent_chooses(tmp_path):
    agent = arms(0.3, 0.7, visits=[30, 10])
    action = agent.act(0, 0)
    agent.save(tmp_path / "agent.npz")
    loaded = bu.Agent.load(tmp_path / "agent.npz")
    assert loaded.practice().tolist() == [[[0.75, 0.25]]]
    assert repr(loaded.improve()) == repr(agent.improve())
    loaded.observe(0, 0, action, 1, 0)
    played = bu.run(bu.envs.river_swim(), bu.BayesUCBVI(), 2).agent
    for chooser in loaded, played, bu.Agent.load(ROOT / "tests/data/agent-v1.npz"):
        with pytest.raises(bu.InputError, match="baseline="):
            chooser.improve()
        assert chooser.improve(chooser.recommend()).gain[1] >= 0


def test_no_data_decides_nothing():
    change = bu.Agent(bu.BayesUCBVI(), 2, 2, 3).improve()
    assert (change.verdict, change.gain, change.headroom) == ("undecided", (0, 0), 3)


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"level": 1}, "level"), ({"margin": -1}, "margin"), ({"baseline": [2]}, "baseline")],
)
def test_bad_arguments_are_named(options, cause):
    with pytest.raises(bu.InputError, match=cause):
        arms(0.3, 0.7).improve(**options)
