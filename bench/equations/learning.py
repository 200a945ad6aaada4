"""The cost of the advice above the optimum, learned from censored steps alone.

Usage: python bench/equations/learning.py SEEDS [TASK ...]

A task is `perishables`, `queue`, or Zipkin's lead time and penalty, as `2,9`. With `optima`, it
prints Zipkin's optimal costs and those of the best base stock instead.
"""

import sys
import time

import numpy as np
import tasks

import bayes_ucbvi as bu

PERIODS = 30, 100, 300


def task_of(name: str) -> tasks.Task:
    if "," in name:
        return tasks.lost_sales(*map(int, name.split(",")), stock=32)
    return getattr(tasks, name)()


def learning(name: str, seeds: int) -> None:
    task, started = task_of(name), time.process_time()
    truth, gaps = task.truth(), np.zeros((seeds, len(PERIODS)))
    best = bu.solve(truth).value
    for seed in range(seeds):
        advisor, env = task.advisor(seed=seed), tasks.Simulator(task, seed)
        for look, steps in enumerate(np.diff(PERIODS, prepend=0).tolist()):
            advisor.learn(env, steps=steps, progress=False)
            lost = best - bu.evaluate(truth, advisor.recommend()).value
            gaps[seed, look] = 100 * lost / (task.offset - best)
    cells = [f"{a:.2f}% ({b:.1f}%)" for a, b in np.quantile(gaps, [0.5, 0.9], axis=0).T]
    print(f"| {name} | {' | '.join(cells)} | {(time.process_time() - started) / seeds:.1f} s |")


def optima() -> None:
    for penalty in 4, 9, 39:
        for lead in 1, 2, 3, 4:
            task = tasks.lost_sales(lead, penalty, stock=36, order=18 if lead < 3 else 12)
            truth, rules = task.truth(), []
            position = truth.state_rows.sum(1).astype(int)
            for level in range(5 * lead + 4, 5 * lead + 16):
                orders = np.clip(level - position, 0, truth.actions - 1)
                rules.append(bu.evaluate(truth, orders).value)
            costs = task.offset - bu.solve(truth).value, task.offset - max(rules)
            print(
                f"penalty {penalty}, lead time {lead}: {costs[0]:.3f}, {costs[1]:.3f}", flush=True
            )


if __name__ == "__main__":
    if sys.argv[1] == "optima":
        optima()
    else:
        for given in sys.argv[2:] or ["2,9", "3,9", "2,4", "2,39", "perishables", "queue"]:
            learning(given, int(sys.argv[1]))
