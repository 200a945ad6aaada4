"""The advisor's regret, its memory, and how often its verdicts hold.

python bench/advisor.py suite | memory | trials | verdicts | rare
"""

import resource
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import stats

import bayes_ucbvi as bu
from bayes_ucbvi.advisor.trials import gain_interval
from bayes_ucbvi.reproduce.advisor_suite import TEST, runs

State = dict[str, int]


def suite(seeds: int = 5) -> None:
    """The headline of `reproduce advisor` alone: regret over flat's, and the advice's shortfall."""
    ratios = []
    for name in TEST:
        if (task := runs.task_named(name)).kind != "structured":
            continue
        flat = np.mean([runs.run(name, "flat", seed, 100).regret.sum() for seed in range(seeds)])
        best, rows, began = bu.solve(task.mdp), [], time.process_time()
        for seed in range(seeds):
            advisor, row = runs.advisor_for(task, seed), []
            for look in 50, 100:
                advisor.learn(task.simulator(), look - advisor.episodes, progress=False)
                row.append(task.shortfall(runs.table_of(task, policy := advisor.recommend())))
            data, problem = advisor.transitions, policy.problem
            at = data.step, problem.states.index(data.state), problem.actions.index(data.action)
            rows.append([(best.values[at[:2]] - best.q_values[at]).sum(), *row])
        ratios.append(np.mean(rows, 0)[0] / flat)
        shortfalls, seconds = np.median(rows, 0)[1:].round(3), time.process_time() - began
        print(f"{name}: {ratios[-1]:.3f}, shortfalls {shortfalls}, {seconds / seeds:.0f} s a run")
    print(f"geometric mean: {stats.gmean(ratios):.3f}")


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
    """Runs in which a trial's interval, at an error of 0.05, misses at any of 20 looks."""
    rng = np.random.default_rng(0)
    laws: dict[str, tuple[Callable[[], Any], float]] = {
        "normal": (lambda: rng.normal(size=100), 0),
        "exponential": (lambda: 1 - rng.exponential(size=100), 0),
        "Student, 3 degrees": (lambda: rng.standard_t(3, size=100), 0),
        "a rare loss, in the stated range": (lambda: 1 - 20.0 * (rng.random(100) < 0.05), 20),
    }
    for name, (draw, stake) in laws.items():
        missed = 0
        for gains in (draw() for _ in range(count)):
            usual = np.median(earlier := draw())  # with no range, the worst and best seen
            stakes = (stake, stake) if stake else (usual - earlier.min(), earlier.max() - usual)
            ends = (gain_interval(gains[:n], 0.05, stakes) for n in range(5, 101, 5))
            missed += any(not low <= 0 <= high for low, high in ends)
        print(f"{name}: {missed / count:.1%}")


class Chore:
    """Skipping saves 1, and costs 100 once in 50."""

    def reset(self, seed: int | None = None) -> tuple[int, dict[str, Any]]:
        self.rng = np.random.default_rng(seed)
        return 0, {}

    def step(self, job: str) -> tuple[int, float, bool, bool, dict[str, Any]]:
        wrecked = self.rng.random() < 0.02
        return 0, -1.0 if job == "do" else -100.0 * wrecked, False, False, {}


def rare(seeds: int = 30) -> None:
    """False verdicts on a rare loss, with no `reward_range`."""
    false = 0
    for seed in range(seeds):
        advisor = bu.Advisor([0], ["do", "skip"], 10, baseline=lambda _: "do", seed=seed)
        advisor.learn(Chore(), 60, until="verdict", progress=False)
        false += advisor.improve().verdict == "switch"
    print(f"a false switch in {false} of {seeds} runs")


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
    every = suite, memory, trials, verdicts, rare
    {f.__name__: f for f in every}[sys.argv[1]](*map(int, sys.argv[2:]))
