"""The advisor's cost, and how often its verdicts hold.

python bench/advisor.py time | memory | trials | verdicts
"""

import resource
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import bayes_ucbvi as bu
from bayes_ucbvi.advisor.trials import Trial
from bayes_ucbvi.reproduce.advisor_suite import TEST, TUNING, runs

State = dict[str, int]


def episode_time() -> None:
    """CPU time of an episode, its simulator's included, on the tasks nearest 400 states."""
    for name in TUNING | TEST:
        if 300 <= (states := len(runs.task_named(name).state_list)) <= 500:
            own, flat = (runs.run(runs.Job(name, arm, 0, 100)) for arm in ("advisor", "flat"))
            print(
                f"{name}, {states} states: {10 * own.seconds:.0f} ms, flat {10 * flat.seconds:.1f}"
            )


class Tanks:
    """Five tanks of ten levels. Episodes start anywhere, and every level bears on the reward."""

    def reset(self, seed: int | None = None) -> tuple[State, dict[str, Any]]:
        self.rng = np.random.default_rng(seed)
        self.levels = self.rng.integers(10, size=5)
        return self.state(), {}

    def step(self, tank: int) -> tuple[State, float, bool, bool, dict[str, Any]]:
        drained = self.rng.random(5) < 0.4
        self.levels = (self.levels + 2 * (np.arange(5) == tank) - drained).clip(0, 9)
        return self.state(), -float(np.abs(self.levels - 5).sum()), False, False, {}

    def state(self) -> State:
        return dict(zip("abcde", self.levels.tolist(), strict=True))


def memory() -> None:
    """Peak memory with 100,000 reachable states."""
    advisor = bu.Advisor(dict.fromkeys("abcde", range(10)), range(5), 20, threads=1)
    began = time.process_time()
    advisor.learn(Tanks(), 30, progress=False)
    seconds = (time.process_time() - began) / 30
    earned = advisor.test(Tanks(), 200).mean()
    lowest = advisor.test(Tanks(), 200, _rule_policy(lambda s: int(np.argmin([*s.values()]))))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{peak:.2f} GB, {seconds:.2f} s an episode")
    print(f"after 30 episodes it earns {earned:.0f}, and filling the lowest {lowest.mean():.0f}")


def _rule_policy(rule: Callable[[State], int]) -> bu.Policy:
    return bu.Advisor(dict.fromkeys("abcde", range(10)), range(5), 20, baseline=rule).recommend()


def trials(count: int = 500) -> None:
    """Runs in which a trial's interval, at an error of 0.05, misses at any of 20 looks.

    Episodes have one step. With no range given, the stake is the range of 20 earlier ones.
    """
    rng = np.random.default_rng(0)
    gains: dict[str, tuple[Callable[[], Any], float | None]] = {
        "normal": (lambda: rng.normal(size=5), None),
        "exponential": (lambda: 1 - rng.exponential(size=5), None),
        "Student, 3 degrees": (lambda: rng.standard_t(3, size=5), None),
        "a rare loss, in the stated range": (lambda: 1 - 20.0 * (rng.random(5) < 0.05), 20),
        "a rare loss, with no range given": (lambda: 1 - 20.0 * (rng.random(5) < 0.05), None),
    }
    policy = _rule_policy(lambda _: 0)
    for name, (draw, stated) in gains.items():
        missed = 0
        for _ in range(count):
            trial, ends = Trial(policy, 0), []
            earlier = np.ravel([draw() for _ in range(4)])
            for _ in range(20):
                trial.add(draw(), np.zeros(5))
                stake = stated or float(np.ptp([*earlier, *trial.gains]))
                ends.append(trial.interval(0.05, stake))
            missed += any(not low <= 0 <= high for low, high in ends)
        print(f"{name}: {missed / count:.1%}")


def verdicts(seeds: int = 8) -> None:
    """Whole runs with a look every 10 episodes, where the learned or borrowed model is wrong."""
    for name, misled in ("scrambled", False), ("hidden well", False), ("battery", True):
        task = runs.task_named(name)
        best = bu.solve(task.mdp).policy[0]
        rules = {
            "a near-best rule": lambda s, t=task, b=best: t.action_list[b[t.state_number(s)]],
            "a rule of thumb": task.baseline,
        }
        for label, rule in rules.items():
            table = [task.action_number(rule(state)) for state in task.state_list]
            worth = bu.evaluate(task.mdp, table).value
            counts = np.zeros(3, int)
            for seed in range(seeds):
                advisor, flags = runs.advisor_for(task, seed, baseline=rule), np.zeros(3, bool)
                if misled and task.misleading:
                    advisor.borrow(task.misleading.mdp)
                for _ in range(8):
                    advisor.learn(task.simulator(), 10, progress=False)
                    change = advisor.improve()
                    gain = bu.evaluate(task.mdp, runs.table_of(task, change.policy)).value - worth
                    held = change.gain[0] - 1e-9 <= gain <= change.gain[1] + 1e-9
                    switch = change.verdict == "switch"
                    flags |= switch, switch and gain <= 0, not held
                counts += flags
            print(
                "{}, {}: {} switch, {} falsely, {} missed".format(name, label, *counts), flush=True
            )


if __name__ == "__main__":
    {"time": episode_time, "memory": memory, "trials": trials, "verdicts": verdicts}[sys.argv[1]]()
