"""What the advisor learns from measurements."""

import itertools

import gymnasium
import numpy as np
import pytest

import bayes_ucbvi as bu
from bayes_ucbvi.advisor.measured import advice, knowledge
from bayes_ucbvi.reproduce import cold_store
from measured_toys import BEST, HORIZON, Slider, pushes


def taught(env, episodes=6, **options):
    advisor = bu.Advisor.for_env(env, HORIZON, **options)
    advisor.learn(env, episodes, progress=False)
    return advisor


def idle(state):
    return 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "episodes", "mark", "luck"),
    [
        ("MountainCar-v0", 10, -115, lambda rng: 0),
        ("MountainCar-v0", 10, -140, lambda rng: rng.normal()),
        ("CartPole-v1", 20, 100, lambda rng: -50 * (rng.random() < 0.005)),  # random actions: 22
    ],
    ids=["plain", "noise", "fines"],
)
def test_a_classic_is_solved_whatever_luck_its_rewards_have(
    monkeypatch, name, episodes, mark, luck
):
    monkeypatch.setattr(advice, "_OUTCOMES", 6000)
    plain, rng = gymnasium.make(name, max_episode_steps=200), np.random.default_rng(0)
    env = gymnasium.wrappers.TransformReward(plain, lambda reward: reward + luck(rng))
    advisor = bu.Advisor.for_env(env)
    advisor.learn(env, episodes, progress=False)
    assert advisor.test(plain, 10).mean() > mark


@pytest.mark.parametrize("seed", range(3))
def test_leaving_the_data_risks_the_worst_ending_seen(seed):
    """Staying costs a little. Moving is free, and leads off the data. The left end costs 1."""
    advisor = bu.Advisor({"x": bu.Real()}, [0, 1], 20, terminates=True, seed=seed)
    for place, x in enumerate(np.linspace(-1, 1, 200)):
        move, falls = place % 2, x < -0.9 and not place % 2
        reward = -1 if falls else 0.001 * (move - 1)
        advisor.observe(0, {"x": x}, move, reward, {"x": x + 0.3 * move}, falls)
    assert advisor.recommend()({"x": 1.0}) == 0  # beyond the edge, it could only stay in doubt


def test_endings_are_not_laid_to_a_clock_that_rises_with_their_cause():
    advisor = bu.Advisor({"wear": bu.Real(), "hour": bu.Real()}, [0], 50, terminates=True)
    for rate in 0.1, 0.101, 0.102, 0.103:
        for hour in range(10):
            before, after = ({"wear": rate * at, "hour": at} for at in (hour, hour + 1))
            after["wear"] += 0.002 * (hour % 2 == 0)
            before["wear"] += 0.002 * (hour % 2 == 1)
            advisor.observe(hour, before, 0, 1.0, after, hour == 9)
    assert advisor.explain().ending_depends_on == ["next wear"]


@pytest.mark.slow
def test_a_noisy_task_of_labels_and_measurements_comes_near_its_best():
    env, advisor = cold_store.ColdStore(), bu.Advisor(cold_store.STATES, cold_store.ACTIONS, 48)
    advisor.learn(env, 15, progress=False)
    assert advisor.test(env, 20).mean() > -27  # the best earns about -21, and a thermostat -34
    found = advisor.explain()
    assert found.depends_on["temperature"] == ["temperature", "frost", "action"]
    assert found.depends_on["tariff"] == ["tariff"]
    assert "tariff" in found.reward_depends_on


def test_units_and_order_change_nothing_and_noise_is_found_irrelevant():
    plain, other = Slider(), Slider(unit=1e-9, backwards=True)
    first, second = taught(plain), taught(other)
    assert pushes(first.recommend()) == pushes(second.recommend(), other) == BEST
    assert (first.explain().irrelevant, second.explain().irrelevant) == (["state[1]"], ["state[0]"])
    assert first.explain().depends_on["state[0]"] == ["state[0]", "action"]


def test_one_step_with_two_real_actions_finds_the_best_on_its_grid():
    actions = {"a": bu.Real(0, 1, grid=3), "b": bu.Real(0, 1)}
    advisor, rng = bu.Advisor({"x": bu.Real(0, 1)}, actions, 1), np.random.default_rng(0)
    for x, a, b in rng.random((60, 3)):
        advisor.observe(
            0, {"x": x}, {"a": a, "b": b}, -((a - x) ** 2) - (b - 0.25) ** 2, {"x": x}, True
        )
    assert [advisor.recommend()({"x": x}) for x in (0.1, 0.9)] == [
        {"a": a, "b": 0.25} for a in (0, 1)
    ]


def test_allowed_and_masks_hold_in_play_and_in_advice():
    def allowed(state, action):
        return not (action == -1 and 0 < state[0] < 0.5)

    env = Slider(masked=True)  # it asserts its masks
    advisor = taught(env, allowed=allowed)
    rows, policy = advisor._learner.rows, advisor.recommend()
    assert all(map(allowed, rows.state, rows.action[:, 0] - 1))
    assert all(allowed([x], policy(env.state(x))) for x in np.linspace(-1, 1, 101))
    assert policy(env.state(0.8)) == -1
    assert policy(env.state(0.8), mask=[0, 1, 0]) == 0


def test_the_baseline_stands_until_it_is_beaten_and_only_trials_give_a_verdict():
    env = Slider()
    advisor = taught(env, 1, baseline=idle)
    assert pushes(advisor.recommend()) == [0] * 5
    advisor.learn(env, 6, progress=False)
    assert pushes(advisor.recommend()) == BEST
    assert advisor.recommend()(env.state(50)) == 0  # far from all that it knows
    change = advisor.improve()
    assert (change.verdict, change.gain) == ("undecided", (0, 0))
    assert "fresh episodes of both" in str(change)
    rule = bu.Advisor.for_env(env, HORIZON, baseline=idle).recommend()
    advisor.observe_trial(advisor.test(env, 60, advisor.candidate()), advisor.test(env, 60, rule))
    change = advisor.improve()
    assert change.verdict == "switch"
    assert change.gain[0] < 2.44 < change.gain[1]  # the best's gain, by integration


def test_a_best_baseline_between_the_grid_is_kept():
    advisor = bu.Advisor(bu.Real(), bu.Real(-1, 1, grid=2), 5, baseline=lambda x: -x / 2)
    for episode, step in itertools.product(range(5), range(5)):
        x = np.cos(episode + 7 * step)
        action = advisor.act(step, x)
        advisor.observe(step, x, action, -((action + x / 2) ** 2), np.cos(episode + 7 * step + 7))
    assert advisor.recommend()(0.3) == -0.15


@pytest.mark.parametrize(("push", "trusted"), [(0.2, True), (-0.25, False)])
def test_a_rough_simulator_is_trusted_as_far_as_it_predicts(push, trusted):
    advisor = bu.Advisor.for_env(Slider(), HORIZON)
    advisor.borrow(Slider(push), episodes=6)
    assert (pushes(advisor.recommend()) == BEST) == trusted
    advisor.learn(Slider(), 5, progress=False)
    assert (advisor.explain().trust["simulator"] > 0.7) == trusted
    assert pushes(advisor.recommend()) == BEST


def test_a_batch_explores_in_different_ways():
    vector = gymnasium.vector.SyncVectorEnv([Slider] * 4)
    advisor = taught(vector, 8)
    grid = [Slider().state(x) for x in np.linspace(-3, 3, 40)]
    assert len({tuple(map(policy, grid)) for policy in advisor.suggest(4)}) > 2
    assert pushes(advisor.recommend()) == BEST


def test_a_fit_takes_a_bounded_number_of_rows(monkeypatch):
    monkeypatch.setattr(knowledge, "_MOST_ROWS", 30)
    assert taught(Slider(), 5)._learner.latest.world.model.rows.size == 30


@pytest.mark.parametrize("ended", [False, True])
def test_one_step_that_changes_nothing_is_enough_to_answer(ended):
    advisor, state = bu.Advisor({"x": bu.Real(), "m": ["a", "b"]}, ["go"], 3), {"x": 1.0, "m": "a"}
    advisor.observe(0, state, "go", 0, state, ended)
    assert advisor.act(0, state) == advisor.recommend()({"x": -1e90, "m": "b"}) == "go"
    assert "1 step" in advisor.explain()
