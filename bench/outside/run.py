"""Run methods on the outside simulators, and print each one's median share of the possible gain.

    python -m bench.outside.run --half tuning --methods tune tpe gp --seeds 5 --looks 10 30 100

Each (task, method, seed) is kept in a file under `--cache`, so a run resumes. With `--limited`,
tasks that have a limit run under it, and a share is of the best gain that keeps to it.
"""

import argparse
import json
import time
import warnings
from pathlib import Path

import gymnasium
import numpy as np

import bayes_ucbvi as bu

from . import HALVES, TASKS
from .references import stored


class Metered(gymnasium.Env):
    """A task's simulator, which counts its own CPU seconds and keeps each episode's `info`."""

    def __init__(self, task):
        self.task, self.env, self.seconds, self.episodes = task, task.make(), 0.0, []

    def _timed(self, call, *arguments, **keywords):
        start = time.process_time()
        result = call(*arguments, **keywords)
        self.seconds += time.process_time() - start
        return result

    def reset(self, *, seed=None, options=None):
        self.episodes.append([])
        return self._timed(self.env.reset, seed=seed)

    def step(self, action):
        result = self._timed(self.env.step, action)
        self.episodes[-1].append([result[4][name] for name in self.task.limits])
        return result


def advisor(task, env, seed, looks, limited, *, baseline=True, tune=False):
    """Yield the advice at each look, and its parameters if it is a tuned rule."""
    options = {"baseline": task.rule} if baseline else {}
    options |= {"tune": task.tune} if tune else {}
    options |= {"limits": task.limits} if limited else {}
    learner = bu.Advisor(task.states, task.actions, task.horizon, seed=seed, **options)
    for episodes in np.diff([0, *looks]):
        learner.learn(env, int(episodes), progress=False)
        advice = learner.recommend()
        yield dict(advice.parameters) if tune else advice


def optuna_study(task, env, seed, looks, limited, *, sampler):
    """Yield Optuna's best trial at each look. It starts at the rule, and plays one episode a
    trial, all on one simulator seed, which is much its better setting."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    options = {"constraints_func": lambda trial: [trial.user_attrs["excess"]]} if limited else {}
    if sampler == "gp":
        chosen = optuna.samplers.GPSampler(seed=seed, **options)
    else:
        chosen = optuna.samplers.TPESampler(seed=seed, multivariate=True, **options)
    study = optuna.create_study(direction="maximize", sampler=chosen)
    study.enqueue_trial(task.defaults)

    def objective(trial):
        parameters = {
            name: trial.suggest_float(name, values.low, values.high)
            if isinstance(values, bu.Real)
            else trial.suggest_int(name, values[0], values[-1])
            for name, values in task.tune.items()
        }
        total, *means = task.play(task.policy(parameters), [1000 + seed], env)[0]
        trial.set_user_attr("excess", float(task.excess(means)) if limited else 0.0)
        return total

    for episodes in np.diff([0, *looks]):
        study.optimize(objective, int(episodes))
        yield max(study.trials, key=lambda t: (-max(t.user_attrs["excess"], 0), t.value)).params


METHODS = {
    "tune": lambda *run: advisor(*run, tune=True),
    "free": advisor,
    "alone": lambda *run: advisor(*run, baseline=False),
    "tpe": lambda *run: optuna_study(*run, sampler="tpe"),
    "gp": lambda *run: optuna_study(*run, sampler="gp"),
}


def measure(task, method, seed, looks, limited):
    """Return, for each look, the advice's scores and the CPU seconds beside the simulator's."""
    env, results, seconds, last = Metered(task), {}, 0.0, None
    advices = METHODS[method](task, env, seed, looks, limited)
    for look in looks:
        start = time.process_time()
        advice = next(advices)
        seconds += time.process_time() - start
        parameters = advice if isinstance(advice, dict) else None
        if parameters is None or parameters != last:
            policy = advice if parameters is None else task.policy(parameters)
            scores, last = task.score(policy).mean(axis=0).tolist(), parameters
        played = np.mean([np.mean(steps, axis=0) for steps in env.episodes if steps], axis=0)
        results[str(look)] = {
            "return": scores[0],
            "limits": scores[1:],
            "played_limits": played.tolist(),
            "parameters": parameters,
            "seconds": seconds - env.seconds,
            "simulator_seconds": env.seconds,
        }
    return results


def cached(cache, name, method, seed, looks, limited=False):
    """Return `measure`'s results, from the cache if it has every look."""
    path = Path(cache) / f"{name}-{method}{'-limited' * limited}-{seed}.json".replace(" ", "_")
    results = json.loads(path.read_text()) if path.exists() else {}
    if any(str(look) not in results for look in looks):
        results |= measure(TASKS[name], method, seed, looks, limited)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(results))
    return [results[str(look)] for look in looks]


def share(name, mean_return, limited=False):
    """Return 0 for the rule as it stands, and 1 for the tuned rule."""
    reference = stored()[name]
    best = reference["limited" if limited else "tuned"]
    return (mean_return - reference["usual"]) / (best - reference["usual"])


def print_table(options, method, names):
    print(f"\n{method}: median share (lowest) after {options.looks} episodes, and CPU seconds")
    medians = []
    for name in names:
        task, limited = TASKS[name], options.limited
        runs = [
            cached(options.cache, name, method, seed, options.looks, limited)
            for seed in range(options.seeds)
        ]
        shares = share(name, np.array([[look["return"] for look in run] for run in runs]), limited)
        medians.append(np.median(shares, axis=0))
        row = [f"{m:6.2f} ({low:5.2f})" for m, low in zip(medians[-1], shares.min(0), strict=True)]
        row += [
            f"{seconds:5.1f}s"
            for seconds in np.median([[look["seconds"] for look in run] for run in runs], axis=0)
        ]
        if limited:
            within = np.sum([[task.excess(look["limits"]) <= 0 for look in run] for run in runs], 0)
            passed = np.median([task.excess(run[-1]["played_limits"]) for run in runs])
            row += [f"within the limit: {within} of {len(runs)}; exploring: {passed:+.0%} past it"]
        print(f"{name:14}", *row, flush=True)
    print(f"{'median':14}", *(f"{m:6.2f}{'':8}" for m in np.median(medians, axis=0)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--half", choices=HALVES, default="tuning")
    parser.add_argument("--tasks", nargs="+", choices=TASKS)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=["tune", "tpe"])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--looks", nargs="+", type=int, default=[10, 30, 100])
    parser.add_argument("--limited", action="store_true")
    parser.add_argument("--cache", default="runs/outside")
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # the simulators' packages warn freely
    names = options.tasks or list(HALVES[options.half])
    for method in options.methods:
        print_table(options, method, [n for n in names if TASKS[n].limits or not options.limited])


if __name__ == "__main__":
    main()
