"""The rule tuner, alone on returns with a known best, and through all that an advisor offers."""

import math

import numpy as np
import pytest

import bayes_ucbvi as bu
from bayes_ucbvi.core.problem import Problem
from bayes_ucbvi.core.protocols import PlayedEpisode, SampledOutcomes
from bayes_ucbvi.core.transitions import Transitions
from bayes_ucbvi.optimise.tuning import RuleTuner, TuningSettings
from bayes_ucbvi.optimise.tuning.cube import UnitCube
from bayes_ucbvi.optimise.tuning.surrogate import Surrogate

QUICK = TuningSettings(generations=2, simulated_steps=48)
MIXED = {"x": bu.Real(0, 1), "n": range(1, 7), "mode": ["a", "b", "c"]}


def constant(state, x=0.3, n=2, mode="a"):
    return x


def tuned(truth, episodes, tune, model=None, limits=None):
    """Tune on a return whose noise is mostly its seed's, with x as the limited quantity."""
    problem = Problem.of([0], bu.Real(0, 1), 1, baseline=constant, tune=tune, limits=limits)
    data, history = Transitions.of([0], [[0]], [[0]], [0], [[0]], [False]), []
    rng = np.random.default_rng(0)
    for number in range(episodes):
        tuner = RuleTuner(problem, data, history, 0, QUICK, fitted=0)
        given, seed = tuner.explore(model, 1)[0].parameters, QUICK.seed_number(problem, number)
        value = truth(**given) + 10 * math.sin(seed) + rng.normal(0, 0.01)
        used = dict.fromkeys(problem.limits, given["x"] + rng.normal(0, 0.02))
        history.append(PlayedEpisode(np.array(problem.tune.row(given)), seed, value, used))
    return RuleTuner(problem, data, history, 0, QUICK, fitted=0)


class Peaked:
    """A model whose reward is greatest at one action."""

    noise_size = 1

    def __init__(self, peak):
        self.peak = peak

    def sample(self, states, actions, noise, step=0):
        reward = -np.square(actions[:, 0] - self.peak)
        return SampledOutcomes(states, reward, np.zeros(len(states), bool), {})


def test_with_no_model_it_finds_real_whole_and_categorical_parameters():
    def truth(x, n, mode):
        return (mode == "c") - 4 * (x - 0.6) ** 2 - 0.2 * (n - 4) ** 2

    tuner = tuned(truth, 30, MIXED)
    advice = tuner.recommend(None).parameters
    assert advice == {"x": pytest.approx(0.6, abs=0.1), "n": 4, "mode": "c"}
    effect = tuner.effects(None)[2]
    assert (effect.values, effect.default, effect.chosen) == (["a", "b", "c"], "a", "c")
    assert effect.low[2] > max(effect.mean[:2])
    played = [(episode.seed, *episode.parameters) for episode in tuner.history]
    assert len(set(played)) == len(played)


@pytest.mark.parametrize(("peak", "episodes"), [(0.5, 5), (0.0, 15)], ids=["right", "wrong"])
def test_a_right_model_saves_episodes_and_a_wrong_one_is_corrected(peak, episodes):
    model = Peaked(peak)
    tuner = tuned(lambda x: -((x - 0.5) ** 2), episodes, {"x": bu.Real(0, 1)}, model)
    assert tuner.recommend(model).parameters["x"] == pytest.approx(0.5, abs=0.1)


def test_the_advice_is_just_within_a_limit_and_exploration_stays_near_it():
    tuner = tuned(lambda x: x, 20, {"x": bu.Real(0, 1)}, limits={"used": 0.6})
    assert 0.55 < tuner.recommend(None).parameters["x"] <= 0.6
    assert np.mean([episode.parameters[0] for episode in tuner.history]) < 0.62


def test_the_surrogates_variances_are_those_of_its_joint_posterior():
    cube = UnitCube(Problem.of([0], [0], 1, baseline=constant, tune=MIXED).tune)
    rng = np.random.default_rng(0)
    cheap, real, asked = cube.snapped(rng.random((36, 3))).reshape(3, 12, 3)
    seeds = np.arange(12) // 3
    regressor = Surrogate(cube, cheap, cheap.sum(1), seeds, QUICK)
    surrogate = Surrogate(cube, real, np.sin(real.sum(1)) + seeds, seeds, QUICK, regressor)
    joint = surrogate.belief(asked, joint=True).covariance
    contrast = np.eye(12) - np.eye(12)[0]
    assert np.linalg.eigvalsh(joint).min() > -1e-9
    assert surrogate.belief(asked).covariance == pytest.approx(joint.diagonal())
    gains = (contrast @ joint @ contrast.T).diagonal()
    assert surrogate.belief(asked, relative=True).covariance == pytest.approx(gains, abs=1e-9)


class Drifting:
    """Each level wanders, and costs its square. The best push undoes the first levels."""

    def __init__(self, levels=1):
        self.size = levels

    def reset(self, seed=None):
        self.rng = np.random.default_rng(seed)
        self.levels = self.rng.normal(size=self.size)
        return self.state(), {}

    def step(self, action):
        self.levels = 0.9 * self.levels + self.rng.normal(0, 0.3, self.size)
        self.levels[: len(action)] += list(action.values())
        return self.state(), -float(np.square(self.levels[: len(action)]).sum()), False, False, {}

    def state(self):
        return {f"x{i}": float(level) for i, level in enumerate(self.levels)}


def push(state, gain=0.0):
    return {"u0": float(np.clip(-gain * state["x0"], -5, 5))}


def advisor(horizon=10, **options):
    options = {"baseline": push, "tune": {"gain": [-0.5, 0.0, 0.45, 0.9, 1.8]}, **options}
    return bu.Advisor({"x0": bu.Real()}, {"u0": bu.Real(-5, 5)}, horizon, threads=1, **options)


def test_a_hundred_state_numbers_and_ten_actions():
    def pushes(state, gain=0.0):
        return {f"u{i}": float(np.clip(-gain * state[f"x{i}"], -5, 5)) for i in range(10)}

    states = {f"x{i}": bu.Real() for i in range(100)}
    actions = {f"u{i}": bu.Real(-5, 5) for i in range(10)}
    wide = bu.Advisor(states, actions, 5, baseline=pushes, tune={"gain": [0.0, 0.9]}, threads=1)
    wide.learn(Drifting(100), 2)
    assert wide.recommend().parameters == {"gain": 0.9}


def test_an_infinite_horizon():
    endless = advisor(None, average=True)
    endless.learn(Drifting(), steps=150)
    assert endless.recommend().parameters["gain"] in (0.45, 0.9)


def test_a_rule_with_a_step_and_a_memory():
    def smoothed(state, step, memory, gain=0.0):
        seen = memory.setdefault("seen", [])
        assert step == len(seen)
        seen.append(state["x0"])
        return push({"x0": np.mean(seen[-1:])}, gain)

    remembering = advisor(baseline=smoothed)
    remembering.learn(Drifting(), 7)
    assert remembering.recommend().parameters == {"gain": 0.9}


def test_a_borrowed_simulator_chooses_the_first_parameters_tried():
    informed = advisor()
    informed.borrow(Drifting(), episodes=6)
    informed.learn(Drifting(), 3)
    assert informed.recommend().parameters["gain"] in (0.45, 0.9)


def test_workers_play_what_the_verdict_is_about():
    parallel = advisor()
    parallel.learn(Drifting, 12, workers=2)
    assert parallel.improve().policy.parameters["gain"] in (0.45, 0.9)
