"""Six inputs that were once slow, or large. Run it with each release's Python to compare them.

python bench/cliffs.py
"""

import warnings
from functools import partial
from pathlib import Path

import advisor_tasks
import numpy as np
import pandas as pd
from equations.hard_models import perishables, ring
from growth import advice
from growth.measuring import calls_of, cost, forked

import bayes_ucbvi as bu


def log(columns, units=300, periods=60):
    """Each column of three values is drawn afresh in a fifth of the periods."""
    rng = np.random.default_rng(0)
    levels = [rng.integers(3, size=(columns, units))]
    for _ in range(periods - 1):
        stays = rng.random((columns, units)) < 0.8
        levels.append(np.where(stays, levels[-1], rng.integers(3, size=(columns, units))))
    state = {f"gauge{i}": np.array(levels)[:, i].ravel() for i in range(columns)}
    action = rng.integers(2, size=periods * units)
    time, unit = np.indices((periods, units)).reshape(2, -1)
    reward = rng.normal(size=len(action)) + action * (state["gauge0"] - 1)
    facts = {"time": time, "unit": unit, "action": action, "reward": reward.round(2)}
    roles = {role: role for role in facts}
    advisor = bu.Advisor.from_log(pd.DataFrame(state | facts), state=list(state), **roles)
    return {"improve": advisor.improve}


def variables(count):
    env = advice.Bins(count, 4, 3)

    def learn_and_recommend():
        advisor = bu.Advisor(env.states, range(3), 20, threads=1)
        advisor.learn(env, 10, progress=False)
        advisor.recommend()

    return {"learn and recommend": learn_and_recommend}


def prize(states):
    return {"solve": partial(bu.solve, ring(states), 1)}


def outcomes():
    return {"from_outcomes": partial(bu.MDP.from_outcomes, *perishables(), horizon=10)}


def batch():
    env = advice.Bins(5, 10, 5)
    advisor = bu.Advisor(env.states, range(5), 200, threads=1)
    advisor.learn(env, 10, progress=False)
    return {"suggest(1024)": partial(advisor.suggest, 1024)}


def policy_file():
    advisor = advisor_tasks.lost_sales_advisor(False, 0)
    advisor.learn(advisor_tasks.LostSales(), 20, progress=False)
    advisor.recommend().save("policy.npz")
    return f"{Path('policy.npz').stat().st_size / 1e6:.2f} MB"


def measured(case, sizes):
    with calls_of(case, sizes, [""]) as calls:
        ((name, call),) = calls.items()
        found = forked(partial(cost, call, may_refuse=case is batch))
    return f"{name}: " + (found if isinstance(found, str) else "{:.2f} s, {:.0f} MB".format(*found))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for case, sizes in (
        *((log, {"columns": columns}) for columns in (7, 8, 10)),
        *((variables, {"count": count}) for count in (10, 30)),
        *((prize, {"states": states}) for states in (10_000, 100_000)),
        (outcomes, {}),
        (batch, {}),
    ):
        print(case.__name__, *sizes.values(), forked(partial(measured, case, sizes)), flush=True)
    with calls_of(lambda: {"size": policy_file}, {}, [""]) as calls:
        size = calls["size"]()
    print("a policy for lost sales:", size)
