"""What each of the advisor's mechanisms is worth, on tuning tasks alone.

    python bench/ablation.py [--sets GROUP ...] [--seeds 2] [SETTING=VALUE[,...] ...]

A setting is a field of `ScheduleSettings`, or of its `model` or `planner`, as in
`model.constraints=False`. With none, each mechanism is switched off in turn. Every figure is a
loss, so that less is better: regret over that of random actions, or what is left of the way from
random actions to the best return known.
"""

import argparse
import ast
import time
from dataclasses import replace
from functools import partial

import advisor_tasks
import gymnasium
import numpy as np
from continuous import mean_return

import bayes_ucbvi as bu
from bayes_ucbvi.reproduce.advisor_suite import runs

# The episodes to learn from, and about the return of random actions and the best return.
CONTROL = {
    "MountainCar-v0": (10, -200, -97),
    "CartPole-v1": (20, 22, 500),
    "Acrobot-v1": (30, -500, -75),
    "Pendulum-v1": (15, -1200, -140),
}
STRUCTURED = "shop", "help desk", "two pumps", "seats", "battery", "assembly line", "taxi"
SWITCHED_OFF = {
    "discrete": "model.count_regression=False model.anchor_terms=0 model.precision_ratio=1 "
    "planner.neglect=0",
    "traps": "model.pooled_actions=False planner.adapts=False planner.sparse_share=1.0",
    "control": "model.gaussian_process=False model.constraints=False planner.smoothing=0 "
    "planner.rounds=1 planner.assurance=1 model.precision_ratio=1",
    "small": "model.anchor_terms=0 planner.rounds=1 model.retries=0 model.robust_errors=False",
    "advice": "planner.guess_count=0 planner.neglect=0 model.deterministic_weight=1",
}


def regret(name, seed, prepared, episodes=50):
    task = runs.task_named(name)
    advisor = prepared(runs.advisor_for(task, seed))
    advisor.learn(task.simulator(), episodes, progress=False)
    data, best, problem = advisor.transitions, bu.solve(task.mdp), advisor.suggest()[0].problem
    state, action = problem.states.index(data.state), problem.actions.index(data.action)
    gaps = best.values[data.step, state] - best.q_values[data.step, state, action]
    return gaps.sum() / episodes / (task.best_value - task.random_value)


def shortfall(name, seed, prepared):
    task = runs.task_named(name)
    advisor = prepared(runs.advisor_for(task, seed))
    advisor.learn(task.simulator(), 100, progress=False)
    return task.shortfall(runs.table_of(task, advisor.recommend()))


def control(name, seed, prepared):
    env, (episodes, worst, best) = gymnasium.make(name), CONTROL[name]
    advisor = prepared(bu.Advisor.for_env(env, seed=seed, threads=1))
    advisor.learn(env, episodes, progress=False)
    return (best - mean_return(env, advisor.recommend(), advisor.horizon, 10)) / (best - worst)


def small(name, seed, prepared):
    make, score = advisor_tasks.TASKS[name]
    return score(prepared(make(seed)))


SETS = {
    "discrete": (regret, STRUCTURED),
    "traps": (partial(regret, episodes=100), ("five rooms", "scrambled", "hidden well")),
    "control": (control, CONTROL),
    "small": (small, ("lost sales as counts", "ring")),
    "advice": (shortfall, ("assembly line", "taxi")),
}


def changed(settings, path, value):
    name, _, rest = path.partition(".")
    value = changed(getattr(settings, name), rest, value) if rest else ast.literal_eval(value)
    return replace(settings, **{name: value})


def prepared(variant, advisor):
    for change in filter(None, variant.split(",")):
        learner = advisor._learner
        learner.settings = changed(learner.settings, *change.split("="))
    return advisor


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("variants", nargs="*")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--tasks", nargs="+")
    parser.add_argument("--seeds", type=int, default=2)
    options = parser.parse_args()
    for group in options.sets:
        loss, names = SETS[group]
        names = [name for name in names if name in (options.tasks or names)]
        print(f"{group:40}", *names, sep=" | ")
        for variant in options.variants or ["", *SWITCHED_OFF[group].split()]:
            began, ready = time.process_time(), partial(prepared, variant)
            found = [[loss(name, seed, ready) for seed in range(options.seeds)] for name in names]
            means, seconds = np.mean(found, axis=1), time.process_time() - began
            row = *(f"{mean:.3f}" for mean in means), f"mean {means.mean():.3f}", f"{seconds:.0f} s"
            print(f"{variant or 'the defaults':40}", *row, sep=" | ", flush=True)


if __name__ == "__main__":
    main()
