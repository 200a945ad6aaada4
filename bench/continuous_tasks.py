"""The tasks that bench/continuous.py runs: the classics, and altered forms of them."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import cold_store
import continuous_worlds as own
import gymnasium
import numpy as np
from gymnasium.spaces import Box

import bayes_ucbvi as bu


class Task(NamedTuple):
    make: Callable[[], Any]
    episodes: int
    advisor: Callable[..., bu.Advisor] = bu.Advisor.for_env


class Disguised(gymnasium.ObservationWrapper):
    """In other units and the reverse order, with no bounds, and with `idle` numbers of noise."""

    def __init__(self, name, idle=0):
        super().__init__(gymnasium.make(name))
        width = self.env.observation_space.shape[0] + idle
        self.idle, self.units = idle, 10.0 ** np.random.default_rng(0).uniform(-3, 3, width)
        self.observation_space = Box(-np.inf, np.inf, (width,), np.float64)

    def observation(self, state):
        return (np.append(state, self.np_random.normal(size=self.idle))[::-1] + 5) * self.units


class Slipping(gymnasium.ActionWrapper):
    """One action in ten is replaced by a random one."""

    def action(self, action):
        rng = self.np_random
        return int(rng.integers(self.action_space.n)) if rng.random() < 0.1 else action


class Shaken(gymnasium.Wrapper):
    """Noise of these deviations is added to the inner state before each step."""

    def __init__(self, name, deviations):
        super().__init__(gymnasium.make(name))
        self.deviations = deviations

    def step(self, action):
        self.unwrapped.state = self.np_random.normal(self.unwrapped.state, self.deviations)
        return super().step(action)


class Fined(gymnasium.RewardWrapper):
    """One step in 200 pays `fine` more, whatever is done."""

    def __init__(self, env, fine):
        super().__init__(env)
        self.fine = fine

    def reward(self, reward):
        return reward + self.fine * (self.np_random.random() < 0.005)


def noisy_pay(name, deviation):
    env = gymnasium.make(name)
    return gymnasium.wrappers.TransformReward(env, lambda pay: env.np_random.normal(pay, deviation))


def changed(name, **physics):
    env = gymnasium.make(name)
    for key, value in physics.items():
        setattr(env.unwrapped, key, value)
    return env


def pendulum_by_angle():
    return gymnasium.wrappers.TransformObservation(
        gymnasium.make("Pendulum-v1"),
        lambda state: np.array([np.arctan2(state[1], state[0]), state[2]]),
        Box(np.array([-np.pi, -8]), np.array([np.pi, 8]), dtype=np.float64),
    )


def noisy_sensors(name, deviations):
    env = gymnasium.make(name)
    return gymnasium.wrappers.TransformObservation(
        env, lambda state: env.np_random.normal(state, deviations), env.observation_space
    )


def with_a_clock(name):
    env = gymnasium.make(name)
    space = Box(-np.inf, np.inf, (env.observation_space.shape[0] + 1,), np.float64)
    return gymnasium.wrappers.TransformObservation(
        env, lambda state: np.append(state, env._elapsed_steps), space
    )


def for_cold_store(_, **options):
    return bu.Advisor(cold_store.STATES, cold_store.ACTIONS, cold_store.HORIZON, **options)


def limited(make, steps):
    return lambda: gymnasium.wrappers.TimeLimit(make(), steps)


def listed(name, episodes):
    return {name: Task(partial(gymnasium.make, name), episodes)}


MARKED = (
    listed("MountainCar-v0", 10)
    | listed("CartPole-v1", 20)
    | listed("Acrobot-v1", 30)
    | listed("Pendulum-v1", 15)
    | {"cold-store": Task(cold_store.ColdStore, 30, for_cold_store)}
)
OTHERS = (
    listed("LunarLander-v3", 30)
    | listed("MountainCarContinuous-v0", 10)
    | {
        "levers": Task(limited(partial(own.Levers, 12), 30), 30),
        "car-idle": Task(partial(Disguised, "MountainCar-v0", 2), 10),
        "car-units": Task(partial(Disguised, "MountainCar-v0"), 10),
        "car-shaken": Task(partial(Shaken, "MountainCar-v0", [0, 0.001]), 10),
        "car-sensors": Task(partial(noisy_sensors, "MountainCar-v0", [0.01, 0.001]), 10),
        "car-weak": Task(partial(changed, "MountainCar-v0", force=0.0007), 10),
        "car-slipping": Task(lambda: Slipping(gymnasium.make("MountainCar-v0")), 10),
        "pole-idle": Task(partial(Disguised, "CartPole-v1", 2), 20),
        "pole-slipping": Task(lambda: Slipping(gymnasium.make("CartPole-v1")), 20),
        "pole-sensors": Task(partial(noisy_sensors, "CartPole-v1", [0.02, 0.05, 0.005, 0.05]), 20),
        "pole-long": Task(partial(changed, "CartPole-v1", length=1.0, polemass_length=0.1), 20),
        "pole-shaken": Task(partial(Shaken, "CartPole-v1", [0, 0.05, 0, 0.1]), 20),
        "pole-clock": Task(partial(with_a_clock, "CartPole-v1"), 20),
        "pole-falls": Task(partial(gymnasium.make, "CartPole-v1", sutton_barto_reward=True), 20),
        "pendulum-angle": Task(pendulum_by_angle, 15),
        "pendulum-units": Task(partial(Disguised, "Pendulum-v1"), 15),
        "pendulum-heavy": Task(partial(changed, "Pendulum-v1", m=1.5), 15),
        "pendulum-shaken": Task(partial(Shaken, "Pendulum-v1", [0, 0.1]), 15),
        "acrobot-units": Task(partial(Disguised, "Acrobot-v1"), 30),
        "acrobot-heavy": Task(partial(changed, "Acrobot-v1", LINK_MASS_2=1.5), 30),
        "acrobot-shaken": Task(partial(Shaken, "Acrobot-v1", [0, 0, 0.1, 0.1]), 30),
        "puddles": Task(limited(own.Puddles, 100), 20),
        "tanks": Task(limited(own.Tanks, 60), 15),
        "swing-up": Task(limited(own.SwingUp, 200), 30),
        "docking": Task(limited(own.Docking, 80), 30),
        "docking-progress": Task(limited(own.DockingByProgress, 80), 30),
        "docking-walls": Task(limited(own.DockingInWalls, 80), 30),
        "docking-fined": Task(limited(lambda: Fined(own.Docking(), -50), 80), 30),
        "docking-lucky": Task(limited(lambda: Fined(own.Docking(), 50), 80), 30),
        "harbour": Task(limited(own.Harbour, 80), 30),
        "laps": Task(limited(own.Laps, 100), 20),
        "pole-pay": Task(partial(noisy_pay, "CartPole-v1", 1), 20),
        "car-pay": Task(partial(noisy_pay, "MountainCar-v0", 1), 10),
        "pendulum-pay": Task(partial(noisy_pay, "Pendulum-v1", 2), 15),
        "pendulum-fined": Task(lambda: Fined(gymnasium.make("Pendulum-v1"), -100), 15),
        "hovering": Task(limited(own.Hovering, 150), 30),
        "car-fined": Task(lambda: Fined(gymnasium.make("MountainCar-v0"), -50), 10),
        "pole-fined": Task(lambda: Fined(gymnasium.make("CartPole-v1"), -50), 20),
    }
)
TASKS = MARKED | OTHERS
