"""The advisor with the rule as its baseline: the advice at every look, and the verdicts.

    python -m bench.outside.advice looks --half test --seeds 5
    python -m bench.outside.advice verdicts --half test --seeds 5

A policy is scored beside the rule on the same fresh seeds. Results are kept under `--cache`.
"""

import argparse
import json
import time
import warnings
from functools import cache
from pathlib import Path

import numpy as np

import bayes_ucbvi as bu

from . import HALVES, TASKS
from .references import stored
from .run import Metered
from .task import FIRST_SCORING_SEED

LOOKS = 1, 2, 5, 10, 15, 20, 30, 50, 100


@cache
def usual_returns(name, seeds):
    return TASKS[name].play(TASKS[name].policy(TASKS[name].defaults), seeds)[:, 0]


def gain(name, policy, episodes):
    """Return the mean gain over the rule, and its standard error."""
    if policy.decision is None:
        return 0.0, 0.0
    task = TASKS[name]
    seeds = range(FIRST_SCORING_SEED, FIRST_SCORING_SEED + min(episodes, task.scoring_episodes))
    gains = task.play(policy, seeds)[:, 0] - usual_returns(name, seeds)
    return gains.mean(), gains.std() / np.sqrt(len(gains))


def looks(name, seed, baseline=True):
    task = TASKS[name]
    env, found, seconds = Metered(task), {}, 0.0
    rule = task.rule if baseline else None
    advisor = bu.Advisor(task.states, task.actions, task.horizon, baseline=rule, seed=seed)
    for look in LOOKS if baseline else LOOKS[-1:]:
        start = time.process_time()
        advisor.learn(env, look - advisor.episodes, progress=False)
        learned = time.process_time()
        policy = advisor.recommend()
        seconds += (time.process_time() if look == LOOKS[-1] else learned) - start
        found[look] = gain(name, policy, 150 if look == LOOKS[-1] else 30)
    return {"gains": list(found.values()), "seconds": seconds - env.seconds}


def verdicts(name, seed):
    task = TASKS[name]
    advisor = bu.Advisor(task.states, task.actions, task.horizon, baseline=task.rule, seed=seed)
    advisor.learn(task.make(), 60, until="verdict", progress=False)
    change = advisor.improve()
    truth = gain(name, change.policy, 100)[0] if change.verdict == "switch" else None
    return {"episodes": advisor.episodes, "interval": change.gain, "truth": truth}


RUNS = {"looks": looks, "alone": lambda *run: looks(*run, baseline=False), "verdicts": verdicts}


def summary(kind, name, runs):
    reference = stored()[name]
    if kind == "verdicts":
        switched = [run for run in runs if run["truth"] is not None]
        false = sum(run["truth"] <= 0 for run in switched)
        held = sum(run["interval"][0] <= run["truth"] <= run["interval"][1] for run in switched)
        when = sorted(run["episodes"] for run in switched)
        return f"switch in {len(switched)} of {len(runs)} at {when}, {false} false, {held} held"
    gains = np.array([run["gains"] for run in runs])
    shares = gains / (reference["tuned"] - reference["usual"])
    worse = gains[..., 0] < -0.02 * (reference["tuned"] - reference["random"])
    return (
        f"share {np.median(shares[:, -1, 0]):5.2f} (lowest {shares[:, -1, 0].min():5.2f}, error "
        f"{np.median(shares[:, -1, 1]):.2f}), worse than the rule at {worse.sum()} of {worse.size} "
        f"looks, {np.median([run['seconds'] for run in runs]):.0f} s"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=RUNS)
    parser.add_argument("--half", choices=HALVES, default="tuning")
    parser.add_argument("--tasks", nargs="+", choices=TASKS)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--cache", type=Path, default="runs/outside")
    options = parser.parse_args()
    options.cache.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")  # the simulators' packages warn freely
    for name in options.tasks or HALVES[options.half]:
        runs = []
        try:
            for seed in range(options.seeds):
                path = options.cache / f"advice-{options.kind}-{name}-{seed}.json".replace(" ", "_")
                if not path.exists():
                    path.write_text(json.dumps(RUNS[options.kind](name, seed)))
                runs.append(json.loads(path.read_text()))
        except bu.InputError as error:
            print(f"{name:14} refused: {error}")
            continue
        print(f"{name:14} {summary(options.kind, name, runs)}", flush=True)


if __name__ == "__main__":
    main()
