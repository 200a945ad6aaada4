"""The cases of the advisor: on simulators, with equations, and on logs."""

import sys
import types
from functools import partial
from inspect import Parameter, Signature

import gymnasium
import numpy as np
import pandas as pd

import bayes_ucbvi as bu

from .commands import command


class Bins(gymnasium.Env):
    """Bins that fill at random. An action empties some of one, and a full one costs most."""

    def __init__(self, variables, values, actions, horizon=10):
        """With no `values`, the levels are continuous."""
        self.names, self.whole = [f"bin{i}" for i in range(variables)], bool(values)
        self.top, self.horizon = (values or 4) - 1, horizon
        self.states = dict.fromkeys(self.names, range(values) if values else bu.Real(0, self.top))
        space = gymnasium.spaces.Discrete(self.top + 1)
        self.observation_space = gymnasium.spaces.Dict(dict.fromkeys(self.names, space))
        self.action_space = gymnasium.spaces.Discrete(actions)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.levels = np.zeros(len(self.names), int if self.whole else float)
        return self.step(0)[0], {}

    def step(self, action):
        rng, (effort, place) = self.np_random, divmod(action, len(self.levels))
        added = rng.binomial(self.top, 0.15, len(self.levels))
        self.levels += added if self.whole else rng.exponential(0.4, len(added))
        self.levels[place] -= (1 + effort) * (1 + self.top // 3)
        self.levels = self.levels.clip(0, self.top)
        reward = -np.mean((self.levels / self.top) ** 2) - 0.05 * effort
        return dict(zip(self.names, self.levels.tolist(), strict=True)), reward, False, False, {}


def first_if_full(state, **marks):
    return int(state["bin0"] < 1 + sum(marks.values()))


def _advisor_calls(env, episodes, **options):
    def made():
        return bu.Advisor(env.states, range(env.action_space.n), env.horizon, **options)

    made().learn(env, episodes, progress=False, out="run")
    given = {"baseline": options["baseline"]} if "baseline" in options else {}
    load = partial(bu.Advisor.load, "run", **given)
    advisor, policy = load(), load().recommend()
    policy.save("policy.npz")
    return {
        "learn": lambda: made().learn(env, episodes, progress=False),
        "recommend": advisor.recommend,
        "explain": advisor.explain,
        "suggest": partial(advisor.suggest, 4),
        "borrow": lambda: made().borrow(advisor),
        "test": partial(advisor.test, env, episodes, policy),
        "save": partial(advisor.save, "other.npz"),
        "load": load,
        "report": partial(advisor.report, "report.html"),
        "Policy.save": partial(policy.save, "other.npz"),
        "Policy.load": partial(bu.Policy.load, "policy.npz", **given),
    } | ({"improve": advisor.improve} if given else {})


def counts(variables=3, values=4, actions=3, horizon=10, episodes=10):
    return _advisor_calls(Bins(variables, values, actions, horizon), episodes)


def continuous(variables=1, actions=3, horizon=10, episodes=10):
    return _advisor_calls(Bins(variables, None, actions, horizon), episodes)


def baselines(variables=3, values=4, horizon=10, episodes=10):
    return _advisor_calls(Bins(variables, values, 3, horizon), episodes, baseline=first_if_full)


def tuning(variables=3, parameters=2, horizon=10, episodes=10):
    tune = {f"mark{i}": bu.Real(-1, 1) for i in range(parameters)}
    rule = partial(first_if_full)
    rule.__signature__ = Signature(
        [Parameter("state", Parameter.POSITIONAL_ONLY)]
        + [Parameter(name, Parameter.KEYWORD_ONLY, default=0) for name in tune]
    )
    return _advisor_calls(Bins(variables, None, 3, horizon), episodes, baseline=rule, tune=tune)


def trees(variables=3, values=4, leaves=4):
    env = Bins(variables, values, 3)
    advisor = bu.Advisor(env.states, range(3), 10, leaves=leaves)
    advisor.learn(env, 10, progress=False)
    return {"recommend": advisor.recommend}


def policies(values=20, horizon=5):
    env = Bins(2, values, 3, horizon)
    sys.modules["bins"] = module = types.ModuleType("bins")
    module.make = partial(Bins, 2, 4, 3)
    advisor = bu.Advisor(env.states, range(3), horizon)
    advisor.learn(env, 5, progress=False)
    policy = advisor.recommend()
    return {
        "table": lambda: policy.table(step=0).to_csv("table.csv"),
        "plot": partial(policy.plot, "bin0", "bin1", path="policy.png"),
        "export Python": partial(policy.export, "policy.py"),
        "export SQL": partial(policy.export, "policy.sql"),
        "the command learn": command(f"learn bins:make --horizon {horizon} --episodes 5"),
    }


def equations(values=60, actions=10, events=12, rows=200):
    def day(state, order, event):
        left = max(state["stock"] - event["demand"], 0)
        profit = 4 * (state["stock"] - left) - 0.2 * left - 5 * (order > 0)
        return {"stock": min(left + order, values - 1)}, profit

    spaces = {"stock": range(values)}, range(actions)
    demand = np.random.default_rng(0).binomial(events - 1, 0.3, rows)
    chances = {"demand": dict.fromkeys(range(events), 1 / events)}

    def informed():
        known = {"equations": day, "events": {"demand": range(events)}, "average": True}
        advisor = bu.Advisor(*spaces, baseline=lambda state: 5 * (state["stock"] < 5), **known)
        advisor.observe_events({"demand": demand})
        return advisor

    return {
        "from_equations": partial(bu.MDP.from_equations, day, *spaces, chances, average=True),
        "recommend": lambda: informed().recommend(),
        "improve": lambda: informed().improve(),
    }


def logs(rows=4000, columns=2, values=3, actions=2, units=40):
    rng, periods = np.random.default_rng(0), rows // units
    action, levels = rng.integers(actions, size=(periods, units)), [np.zeros((columns, units), int)]
    for chosen in action[:-1]:
        worn = levels[-1] + rng.binomial(values, 0.1, (columns, units))
        levels.append(np.where((chosen == 1) | (worn >= values), 0, worn))
    state = {f"gauge{i}": np.array(levels)[:, i].ravel() for i in range(columns)}
    week, unit = np.indices(action.shape).reshape(2, -1)
    profit = rng.normal(size=rows) - 2 * state["gauge0"] / values - 0.3 * (action.ravel() == 1)
    facts = {"week": week, "unit": unit, "job": action.ravel(), "profit": profit.round(2)}
    table = pd.DataFrame(state | facts)
    table.to_csv("log.csv", index=False)
    table.to_excel("log.xlsx", index=False)
    roles = {"action": "job", "reward": "profit", "unit": "unit", "time": "week"}
    read = partial(bu.Advisor.from_log, state=list(state), **roles)
    flags = " ".join(f"--{role} {column}" for role, column in roles.items())
    advisor = read(table)
    return {
        "from_log, a frame": partial(read, table),
        "from_log, csv": partial(read, "log.csv"),
        "from_log, xlsx": partial(read, "log.xlsx"),
        "improve": advisor.improve,
        "the command advise": command(
            f"advise log.csv --state {','.join(state)} {flags} --report r.html --out a.xlsx"
        ),
    }


CASES = counts, continuous, baselines, tuning, trees, policies, equations, logs
