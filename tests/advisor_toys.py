"""Small simulators whose truth is known, for the advisor's tests."""

import itertools

import gymnasium
import numpy as np
from gymnasium import spaces

import bayes_ucbvi as bu

STATES = {"stock": range(7), "season": ["low", "high"]}
ACTIONS = {"order": [0, 2, 4]}
HORIZON = 8
DEMAND = {"low": [0.6, 0.4, 0, 0], "high": [0, 0.2, 0.4, 0.4]}


def timid(state):
    return {"order": 2 if state["stock"] == 0 else 0}


def fits(state, action):
    return state["stock"] + action["order"] <= 6


def profit(shelf, order, sold):
    return 3.0 * sold - order - 0.2 * shelf


class Shop:
    """No Gymnasium class: an engineer's own. It refuses an order that does not fit."""

    def __init__(self, fails_on_seed=None):
        self.fails_on_seed, self.seeds = fails_on_seed, []

    def reset(self, seed=None):
        self.seeds.append(seed)
        self.rng, self.state = np.random.default_rng(seed), {"stock": 2, "season": "low"}
        return self.state, {}

    def step(self, action):
        assert fits(self.state, action)
        if self.seeds[-1] == self.fails_on_seed and self.rng.random() < 0.5:
            raise ZeroDivisionError("the solver diverged")
        shelf, season = self.state["stock"] + action["order"], self.state["season"]
        sold = min(shelf, int(self.rng.choice(4, p=DEMAND[season])))
        if self.rng.random() < 0.25:
            season = "low" if season == "high" else "high"
        self.state = {"stock": shelf - sold, "season": season}
        return self.state, profit(shelf, action["order"], sold), False, False, {}


def states():
    return [dict(zip(STATES, x, strict=True)) for x in itertools.product(*STATES.values())]


def shop_model(pay=profit):
    rows = [
        (
            2 * stock + high,
            action,
            2 * (shelf - sold) + (high ^ turn),
            p * q,
            pay(shelf, order, sold),
        )
        for stock, high in itertools.product(range(7), range(2))
        for action, order in enumerate(ACTIONS["order"])
        if (shelf := stock + order) <= 6
        for demand, p in enumerate(DEMAND[STATES["season"][high]])
        for turn, q in enumerate([0.75, 0.25])
        if (sold := min(shelf, demand)) >= 0 and p
    ]
    return bu.MDP.from_outcomes(*zip(*rows, strict=True), horizon=HORIZON, initial_state=4)


def table_of(policy):
    return [[policy(state, step)["order"] // 2 for state in states()] for step in range(HORIZON)]


def value(policy):
    return bu.evaluate(shop_model(), table_of(policy)).value


def advisor(**options):
    return bu.Advisor(STATES, ACTIONS, HORIZON, **{"allowed": fits, "threads": 1, **options})


def trained(episodes, **options):
    made = advisor(**options)
    made.learn(Shop(), episodes)
    return made


def drive(policy, env, seed, observe=None):
    """One episode, as rows of a log."""
    state, rows = env.reset(seed=seed)[0], []
    for step in range(HORIZON):
        action = policy(state, step)
        after, reward, *_ = env.step(action)
        later = {f"next_{name}": x for name, x in after.items()}
        rows.append({"episode": seed, "step": step, **state, **action, "reward": reward, **later})
        if observe:
            observe(step, state, action, reward, after)
        state = after
    return rows


class Corridor(gymnasium.Env):
    """Walk from 1 to 4, which pays and ends. A jump, action 2, is masked on even squares."""

    def __init__(self):
        self.observation_space = spaces.Discrete(4, start=1)
        self.action_space = spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = 1
        return self.place, self.info()

    def step(self, action):
        assert self.info()["action_mask"][action]
        moves = self.np_random.random() < 0.9
        self.place = int(np.clip(self.place + moves * [-1, 1, 2][action], 1, 4))
        return self.place, float(self.place == 4) - 0.1, self.place == 4, False, self.info()

    def info(self):
        return {"action_mask": np.array([1, 1, self.place % 2], np.int8)}
