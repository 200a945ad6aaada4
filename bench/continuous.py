"""The advisor on continuous states: its recommendation's mean return on fresh episodes.

    python bench/continuous.py [TASK ...] [--seeds 0 1 2 3 4] [--looks 10 20] [--out FILE.jsonl]

With no task, it runs those that have a mark, and looks at their episodes and at twice as many.
"""

import argparse
import json
import random
import resource
import time

import cold_store
import numpy as np
from continuous_tasks import MARKED, TASKS

FIRST_FRESH_SEED = 10**6


def mean_return(env, policy, horizon, episodes):
    total = 0.0
    for episode in range(episodes):
        state, _ = env.reset(seed=FIRST_FRESH_SEED + episode)
        for step in range(horizon):
            state, reward, terminated, truncated, _ = env.step(policy(state, step))
            total += float(reward)
            if terminated or truncated:
                break
    return total / episodes


def cold_store_shortfall(episodes):
    """From a return. Every policy meets the same luck, so little of it remains."""
    chance = random.Random(0)
    best, rule, blind = (
        mean_return(cold_store.ColdStore(), policy, cold_store.HORIZON, episodes)
        for policy in (
            cold_store.best_policy(),
            cold_store.thermostat,
            lambda *_: chance.choice(cold_store.ACTIONS),
        )
    )
    print(f"cold-store: best {best:.2f}, thermostat {rule:.2f}, random {blind:.2f}")
    return lambda found: (best - found) / (best - blind)


def looks_at(task, seed, looks, fresh):
    env = task.make()
    advisor, returns, seconds = task.advisor(env, seed=seed, threads=1), [], 0.0
    for look in looks:
        began = time.process_time()
        returns += advisor.learn(env, look - advisor.episodes, progress=False).tolist()
        learned = time.process_time()
        seconds += learned - began
        policy = advisor.recommend()
        advised = time.process_time()
        found = mean_return(env, policy, advisor.horizon, fresh)
        yield {
            "episodes": look,
            "steps": len(advisor.transitions),
            "return": found,
            "learning_seconds": seconds,
            "run_seconds": seconds + advised - learned,
            "test_seconds": time.process_time() - advised,
            "peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
            "returns": returns,
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", metavar="TASK", help=", ".join(TASKS))
    parser.add_argument("--seeds", nargs="+", type=int, default=range(5))
    parser.add_argument("--looks", nargs="+", type=int)
    parser.add_argument("--fresh", type=int, default=100)
    parser.add_argument("--out")
    given = parser.parse_args()
    for name in given.tasks or MARKED:
        task, found = TASKS[name], {}
        looks = given.looks or [task.episodes, 2 * task.episodes][: 1 + (name in MARKED)]
        score = cold_store_shortfall(given.fresh) if name == "cold-store" else float
        if rule := getattr(getattr(env := task.make(), "unwrapped", None), "rule", None):
            steps = task.advisor(env).horizon
            env.action_space.seed(0)
            policies = rule, lambda *_, env=env: env.action_space.sample()
            ruled, blind = (mean_return(env, each, steps, given.fresh) for each in policies)
            print(f"{name}: its rule earns {ruled:.4g}, and random actions {blind:.4g}")
        for seed in given.seeds:
            for look in looks_at(task, seed, looks, given.fresh):
                found.setdefault(look["episodes"], []).append(score(look["return"]))
                print(
                    f"  {name}, seed {seed}, {look['episodes']} episodes, {look['steps']} steps: "
                    f"{look['return']:.1f}; learning {look['learning_seconds']:.0f} s, "
                    f"with the advice {look['run_seconds']:.0f} s, {look['peak_mb']:.0f} MB",
                    flush=True,
                )
                if given.out:
                    with open(given.out, "a") as file:  # noqa: PTH123
                        print(json.dumps({"task": name, "seed": seed} | look), file=file)
        for episodes, scores in found.items():
            each = ", ".join(f"{value:.4g}" for value in scores)
            print(f"{name} after {episodes}: median {np.median(scores):.4g}, of {each}")


if __name__ == "__main__":
    main()
