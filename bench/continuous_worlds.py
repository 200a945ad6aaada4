"""Tasks with measurements that are unlike the classics. Some have a `rule` to compare with."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete


class World(gymnasium.Env):
    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = self.start(self.np_random)
        return self.state.copy(), {}

    def step(self, action):
        self.state, reward, ended = self.move(self.state, action, self.np_random)
        return self.state.copy(), float(reward), bool(ended), False, {}


class Puddles(World):
    """Noisy steps across a square to its far corner. Each costs 1, and up to 41 in the puddle."""

    observation_space, action_space = Box(0, 1, (2,), np.float64), Discrete(4)
    STEPS = 0.05 * np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])

    def start(self, rng):
        return rng.uniform(0.05, 0.3, 2)

    def move(self, state, action, rng):
        state = rng.normal(state + self.STEPS[action], 0.01).clip(0, 1)
        depth = max(1 - np.hypot(*(state - 0.55)) / 0.25, 0)
        return state, -1 - 40 * depth, state.sum() > 1.85

    def rule(self, state, step):
        return int(state[0] > 0.9 or state[1] < state[0] - 0.75)


class Tanks(World):
    """A pump fills one tank, which drains through another. That is to be held at a given level."""

    observation_space, action_space = Box(0, np.inf, (3,), np.float64), Box(0, 1, (1,))

    def start(self, rng):
        return rng.uniform([0, 0, 2], [4, 4, 6])

    def move(self, state, action, rng):
        between, out = 0.3 * np.sqrt(state[:2])
        flows = np.array([1.2 * action[0] - between, between - out])
        levels = rng.normal(state[:2] + flows, 0.03).clip(0)
        return np.append(levels, state[2]), -abs(levels[1] - state[2]), False

    def rule(self, state, step):
        upper, lower, wanted = state
        return np.clip([0.25 * wanted**0.5 + 3 * (wanted - lower) + 0.8 * (wanted - upper)], 0, 1)


class SwingUp(World):
    """A pole hangs from a cart on a short track. A step pays by the height of the pole."""

    observation_space, action_space = Box(-np.inf, np.inf, (5,), np.float64), Discrete(3)

    def start(self, rng):
        angle = rng.normal(np.pi, 0.1)
        return np.array([0, 0, np.cos(angle), np.sin(angle), 0])

    def move(self, state, action, rng):
        place, speed, cos, sin, spin = state
        push = 8.0 * (action - 1)
        spin += 0.05 * (1.5 * (9.8 * sin - push * cos) - 0.1 * spin)
        speed += 0.05 * (push - 0.5 * speed)
        place, angle = place + 0.05 * speed, np.arctan2(sin, cos) + 0.05 * spin
        state = np.array([place, speed, np.cos(angle), np.sin(angle), spin])
        return state, (1 + state[2]) / 2, abs(place) > 3


class Docking(World):
    """A craft drifts in a plane, with four thrusters. A step costs its distance from the dock."""

    observation_space, action_space = Box(-np.inf, np.inf, (4,), np.float64), Discrete(5)
    PUSHES = 0.1 * np.array([[0, 0], [1, 0], [-1, 0], [0, 1], [0, -1]])

    def start(self, rng):
        return np.append(rng.uniform(-2, 2, 2), [0, 0])

    def move(self, state, action, rng):
        speed = rng.normal(state[2:] + self.PUSHES[action], 0.01)
        place = state[:2] + 0.2 * speed
        return np.append(place, speed), -np.hypot(*place), False

    def rule(self, state, step):
        wanted = -1.1 * state[:2] - state[2:]
        return int(((wanted - self.PUSHES) ** 2).sum(1).argmin())


class DockingByProgress(Docking):
    """A step pays for the distance that it gains, less the fuel that it burns."""

    def move(self, state, action, rng):
        after, *_ = super().move(state, action, rng)
        return after, 10 * (np.hypot(*state[:2]) - np.hypot(*after[:2])) - 0.1 * (action > 0), False


class DockingInWalls(Docking):
    """Walls stand around the starts. The craft bounces off them, and each knock costs 50."""

    def move(self, state, action, rng):
        after, reward, _ = super().move(state, action, rng)
        knocks = np.abs(after[:2]) > 2.5
        after[2:] *= np.where(knocks, -0.5, 1)
        after[:2] = after[:2].clip(-2.5, 2.5)
        return after, reward - 50 * knocks.any(), False


class Hovering(World):
    """A drone starts high, and is paid for the height that it sheds. Meeting the ground
    ends the flight: gently it pays 50, and otherwise it costs 50.
    """

    observation_space, action_space = Box(-np.inf, np.inf, (2,), np.float64), Discrete(2)

    def start(self, rng):
        return rng.uniform([4, -0.5], [6, 0.5])

    def move(self, state, action, rng):
        speed = rng.normal(state[1] + 0.2 * action - 0.1, 0.01)
        height = state[0] + 0.1 * speed
        if height < 0:
            return np.array([0, speed]), 50 if speed > -0.5 else -50, True
        return np.array([height, speed]), 5 * (state[0] - height) - 0.1 * action, False

    def rule(self, state, step):
        return int(state[1] < -0.25 - 0.8 * state[0])


class Harbour(Docking):
    """Nothing is paid but 1 for each step within a small harbour, away from the start."""

    def start(self, rng):
        return np.append(rng.uniform(-0.3, 0.3, 2), [0, 0])

    def move(self, state, action, rng):
        after, *_ = super().move(state, action, rng)
        after[2:] *= 0.9
        return after, np.hypot(*(after[:2] - 1.5)) < 0.5, False

    def rule(self, state, step):
        return super().rule(state - [1.5, 1.5, 0, 0], step)


class Laps(Puddles):
    """Reaching the square's far side pays 1, and leads back to the start."""

    def move(self, state, action, rng):
        state, *_ = super().move(state, action, rng)
        return (self.start(rng), 1, False) if state[0] > 0.9 else (state, 0, False)

    def rule(self, state, step):
        return 0


class Levers(World):
    """`count` noisy levels, each drawn towards 0. A push moves them all, each by its own amount.

    A step costs the square of their weighted sum, so all matter, and the best rule is known.
    """

    action_space = Discrete(3)

    def __init__(self, count):
        self.observation_space = Box(-np.inf, np.inf, (count,), np.float64)
        weights, pushes = np.random.default_rng(count).uniform(0.5, 1.5, (2, count))
        self.weights = weights / np.linalg.norm(weights)
        self.pushes = 0.5 * pushes / (pushes @ self.weights)

    def start(self, rng):
        return rng.normal(size=len(self.weights))

    def move(self, state, action, rng):
        state = rng.normal(0.9 * state + (action - 1) * self.pushes, 0.3)
        return state, -((state @ self.weights) ** 2), False

    def rule(self, state, step):
        return 1 - int(np.clip(np.round(0.9 * state @ self.weights / 0.5), -1, 1))
