"""Remake references.json: each task's mean return at random, by its rule, and by its tuned rule.

    python -m bench.outside.references [--tasks NAME ...] [--episodes 3000]

Tuning is CMA-ES, with fresh seeds shared within each generation. It starts from the stored
parameters, which it keeps unless it beats them on further seeds, so a reference can only harden.
With `--episodes 0` it only scores them again.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from cmaes import CMA

from bayes_ucbvi import Real

from . import TASKS

PATH = Path(__file__).with_name("references.json")
POPULATION, GENERATIONS = 10, 25


def stored():
    return json.loads(PATH.read_text()) if PATH.exists() else {}


def ends(values):
    return (
        (values.low, values.high)
        if isinstance(values, Real)
        else (values[0] - 0.49, values[-1] + 0.49)
    )


def from_cube(variables, point):
    """Return the values at a point of the unit cube."""
    values = {}
    for (name, declared), x in zip(variables.items(), point, strict=True):
        low, high = ends(declared)
        value = float(low + x * (high - low))
        values[name] = value if isinstance(declared, Real) else round(value)
    return values


def tuned(task, start, episodes, limited, rng):
    """Return the best parameters found from `start` in about `episodes` episodes."""

    def merit(parameters, seeds):
        mean = task.play(task.policy(parameters), seeds).mean(axis=0)
        return (-max(task.excess(mean[1:]), 0) if limited else 0, mean[0])

    low, high = np.array([ends(values) for values in task.tune.values()]).T
    centre = (np.array(list(start.values())) - low) / (high - low)
    box = np.tile([0.0, 1.0], (len(centre), 1))
    search = CMA(centre, 0.25, box, seed=int(rng.integers(2**31)), population_size=POPULATION)
    finalists = [start]
    for generation in range(GENERATIONS):
        count = max(round(1.6 * episodes * (generation + 1) / GENERATIONS**2 / POPULATION), 1)
        seeds = rng.integers(2**21, 2**30) + np.arange(count)
        points = [search.ask() for _ in range(POPULATION)]
        points.sort(key=lambda point: merit(from_cube(task.tune, point), seeds), reverse=True)
        search.tell([(point, rank) for rank, point in enumerate(points)])
        if generation >= GENERATIONS - 3:
            finalists += [from_cube(task.tune, x) for x in (points[0], search.mean.clip(0, 1))]
    seeds = rng.integers(2**21, 2**30) + np.arange(max(episodes // 25, task.scoring_episodes))
    return max(finalists, key=lambda parameters: merit(parameters, seeds))


def reference(task, old, episodes):
    rng = np.random.default_rng(old.get("episodes", 0))
    usual = task.score(task.policy({}))
    random = task.score(lambda *_: from_cube(task.actions, rng.random(len(task.actions))))
    row = {"episodes": old.get("episodes", 0) + episodes, "random": random[:, 0].mean()}
    row |= {"usual": usual[:, 0].mean(), "usual_limits": usual[:, 1:].mean(axis=0).tolist()}
    for kind in ("tuned", "limited") if task.limits else ("tuned",):
        start = old.get(f"{kind}_parameters", task.defaults)
        parameters = tuned(task, start, episodes, kind == "limited", rng) if episodes else start
        scores = task.score(task.policy(parameters))
        gains = scores[:, 0] - usual[:, 0]
        row[kind], row[f"{kind}_parameters"] = scores[:, 0].mean(), parameters
        row[f"{kind}_limits"] = scores[:, 1:].mean(axis=0).tolist()
        row[f"{kind}_share_error"] = gains.std(ddof=1) / len(gains) ** 0.5 / abs(gains.mean())
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", default=list(TASKS))
    parser.add_argument("--episodes", type=int, default=3000)
    options = parser.parse_args()
    for name in options.tasks:
        row = reference(TASKS[name], stored().get(name, {}), options.episodes)
        PATH.write_text(json.dumps(stored() | {name: row}, indent=1) + "\n")
        way = (row["usual"] - row["random"]) / (row["tuned"] - row["random"])
        print(f"{name}: the rule is {way:.0%} of the way from random to tuned. {row}", flush=True)


if __name__ == "__main__":
    main()
