"""Simulators as people write them: failing, masked, oddly typed, and changed between runs."""

import itertools
import math
import sys
from concurrent.futures import ThreadPoolExecutor

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import SyncVectorEnv

import advisor_toys as toys
import bayes_ucbvi as bu


class Flaky(toys.Shop):
    """It fails in the third step of one episode in three."""

    def __init__(self, how):
        super().__init__()
        self.how, self.steps = how, 0

    def reset(self, seed=None):
        self.steps = 0
        return super().reset(seed)

    def step(self, action):
        state, reward, *rest = super().step(action)
        self.steps += 1
        fails = self.steps == 3 and self.seeds[-1] % 3 == 0
        return state, self.how() if fails else reward, *rest


def diverge():
    raise ArithmeticError("the solver", "diverged")


@pytest.mark.parametrize("how", [diverge, lambda: math.nan, lambda: sys.exit(0)])
def test_a_failed_episode_is_skipped_or_penalised_and_counted(how):
    env, advisor = Flaky(how), toys.advisor()
    assert len(advisor.learn(env, 8, on_failure="skip")) == 8
    assert advisor.failures == sum(seed % 3 == 0 for seed in env.seeds) > 0
    assert f"failed in {advisor.failures} episode" in advisor.explain()
    env, advisor = Flaky(how), toys.advisor()
    returns = advisor.learn(env, 8, on_failure=-100)
    assert (returns < -80).tolist() == [seed % 3 == 0 for seed in env.seeds]


def test_by_default_a_failure_stops_the_run_and_the_next_goes_on(tmp_path):
    seeds = []
    for _ in range(20):
        env = Flaky(diverge)
        try:
            returns = toys.advisor().learn(env, 6, out=tmp_path)
            break
        except ArithmeticError:
            seeds.append(env.seeds[-1])
    assert len(returns) == 6
    assert len(set(seeds)) == len(seeds) == bu.Advisor.load(tmp_path).failures > 0


def test_a_simulator_that_always_fails_is_not_skipped_for_ever():
    class Broken(toys.Shop):
        def step(self, action):
            diverge()

    with ThreadPoolExecutor(2) as executor, pytest.raises(ArithmeticError, match="diverged"):
        toys.advisor().learn(Broken, 5, on_failure="skip", workers=2, executor=executor)


FRESH = itertools.count(1)


class Bakery(toys.Shop):
    def __init__(self, price, repeats=True):
        super().__init__()
        self.price, self.repeats = price, repeats

    def reset(self, seed=None):
        return super().reset(seed if self.repeats else next(FRESH))

    def step(self, action):
        state, reward, *rest = super().step(action)
        return state, self.price * reward, *rest


@pytest.mark.parametrize("repeats", [True, False])
def test_another_simulators_episodes_are_not_taken_up(tmp_path, capsys, repeats):
    first = toys.advisor().learn(Bakery(4, repeats), 3, out=tmp_path)
    with pytest.raises(bu.InputError, match="another simulator"):
        toys.advisor().learn(Bakery(1.5, repeats), 4, out=tmp_path)
    again = toys.advisor().learn(Bakery(4, repeats), 4, out=tmp_path)
    assert again[:3].tolist() == first.tolist()
    assert "resuming after the 3 episodes" in capsys.readouterr().err


def test_another_gymnasium_id_is_not_taken_up(tmp_path):
    def learn(**options):
        env = gymnasium.make("FrozenLake-v1", **options)
        return bu.Advisor.for_env(env, 20).learn(env, 3, out=tmp_path)

    learn()
    with pytest.raises(bu.InputError, match="another simulator"):
        learn(is_slippery=False)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"baseline": lambda state: {"order": 0}}, "another baseline"),
        ({"baseline": None}, "another baseline"),
        ({"allowed": lambda state, action: action["order"] == 0}, "another allowed"),
        ({"limits": {"short": 1}}, "limits="),
    ],
)
def test_another_rule_is_not_taken_up(tmp_path, options, cause):
    toys.advisor(baseline=toys.timid).learn(toys.Shop(), 2, out=tmp_path)
    with pytest.raises(bu.InputError, match=cause):
        toys.advisor(**{"baseline": toys.timid} | options).learn(toys.Shop(), 3, out=tmp_path)


def test_another_source_is_not_taken_up(tmp_path):
    def learn(price):
        advisor = toys.advisor()
        advisor.borrow(toys.shop_model(pay=lambda shelf, order, sold: price * sold))
        return advisor.learn(toys.Shop(), 2, out=tmp_path).tolist()

    assert learn(1) == learn(1)
    with pytest.raises(bu.InputError, match="something else borrowed"):
        learn(2)


@pytest.mark.parametrize("kind", [bu.Advisor, bu.Policy])
def test_loading_with_another_baseline_is_refused(tmp_path, kind):
    def rule(gain):
        return lambda level: min(max(gain * level, 0), 1)

    advisor = bu.Advisor(bu.Real(), bu.Real(0, 1), 3, baseline=rule(0.5))
    (advisor if kind is bu.Advisor else advisor.recommend()).save(tmp_path / "a.npz")
    assert kind.load(tmp_path / "a.npz", baseline=rule(0.5)).horizon == 3
    with pytest.raises(bu.InputError, match="not the one that it was stored with"):
        kind.load(tmp_path / "a.npz", baseline=rule(0.6))


def test_an_allowed_that_raises_allows_nothing_after_a_load(tmp_path):
    advisor = bu.Advisor(range(2), ["a", "b"], 2, allowed=lambda state, action: 1 / state > 0)
    advisor.recommend().save(tmp_path / "policy.npz")
    policy = bu.Policy.load(tmp_path / "policy.npz")
    assert policy(1) == "a"
    with pytest.raises(bu.InputError, match="no action is allowed"):
        policy(0)


class Switches(gymnasium.Env):
    """The first switch must stay off, as sb3-contrib's method says. Its outputs are arrays."""

    observation_space = spaces.Box(-100, 100, (1,), np.int8)
    action_space = spaces.MultiDiscrete([2, 2])

    def reset(self, *, seed=None, options=None):
        return np.int8([100]), {}

    def action_masks(self):
        return [True, False, True, True]

    def step(self, action):
        assert action[0] == 0
        return np.int8([-100]), np.float32(1e30 * action[1]), False, False, {}


class Boxed(gymnasium.Wrapper):
    def step(self, action):
        state, reward, *flags, info = super().step(action)
        return state, np.array([reward]), *(np.array([flag]) for flag in flags), info


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "make",
    [
        lambda: Boxed(Switches()),
        lambda: SyncVectorEnv([Switches] * 2),
        lambda: gymnasium.wrappers.vector.DictInfoToList(SyncVectorEnv([Switches] * 2)),
    ],
)
def test_a_method_for_masks_and_numpy_outputs_are_taken(make):
    advisor = bu.Advisor.for_env(make(), 3)
    assert advisor.learn(make(), 6).max() == pytest.approx(3e30)


def test_masks_in_a_vectors_list_of_infos_are_obeyed():
    env = gymnasium.wrappers.vector.DictInfoToList(SyncVectorEnv([toys.Corridor] * 2))
    assert len(bu.Advisor.for_env(env, 6).learn(env, 8)) == 8  # the corridor asserts its mask


@pytest.mark.parametrize("mode", ["sync", "async", "vector_entry_point"])
def test_a_vector_has_its_own_time_limit(mode):
    env = gymnasium.make_vec("CartPole-v1", 2, mode, max_episode_steps=300)
    assert bu.Advisor.for_env(env).horizon == 300
    env.close()


def test_episodes_observed_in_turn_are_kept_apart():
    advisor, totals = toys.advisor(), []
    for count in 4, 8, 12:
        policies, shops = advisor.suggest(4), [toys.Shop() for _ in range(4)]
        states, earned = [shop.reset(count + i)[0] for i, shop in enumerate(shops)], np.zeros(4)
        for day in range(toys.HORIZON):
            for i, (policy, shop) in enumerate(zip(policies, shops, strict=True)):
                after, reward, *_ = shop.step(action := policy(states[i], day))
                advisor.observe(day, states[i], action, reward, after)
                states[i], earned[i] = after, earned[i] + reward
        totals.append(earned.sum())
        assert advisor.episodes == count
    assert advisor.transitions.returns().reshape(3, 4).sum(1) == pytest.approx(totals)


def test_a_count_past_its_guessed_range_loses_nothing(tmp_path):
    guessed = toys.STATES | {"stock": range(3)}
    advisor = bu.Advisor(guessed, toys.ACTIONS, toys.HORIZON, allowed=toys.fits)
    assert len(advisor.learn(toys.Shop(), 12, out=tmp_path)) == 12
    assert advisor.transitions.state[:, 0].max() > 2
    loaded = bu.Advisor.load(tmp_path, allowed=toys.fits)
    assert toys.value(loaded.recommend()) > 0.85 * bu.solve(toys.shop_model()).value


def test_old_episodes_are_borrowed_after_a_variable_gains_a_value():
    wider = {"season": ["storm", "high", "low"], "stock": range(7)}
    advisor = bu.Advisor(wider, toys.ACTIONS, toys.HORIZON, allowed=toys.fits)
    advisor.borrow(toys.trained(12))
    assert toys.value(advisor.recommend()) > 0.85 * bu.solve(toys.shop_model()).value


def test_a_state_and_an_action_of_one_name_are_told_apart():
    advisor = bu.Advisor(
        {"staff": range(2)}, {"staff": range(3)}, 1, baseline=lambda s: {"staff": 2}
    )
    assert advisor.recommend().table()[1] == {"staff": 1, "action.staff": 2}


def test_control_characters_are_text_in_every_repr():
    advisor = bu.Advisor({"a\x1b[2J": range(2)}, {"b\x07": [0]}, 1)
    assert all(text.isprintable() for text in (repr(advisor), repr(advisor.recommend())))
