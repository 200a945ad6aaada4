"""One learner on one task with one seed: its regret, and how good its advice is as it goes."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
from gymnasium.vector import SyncVectorEnv

from bayes_ucbvi import __version__
from bayes_ucbvi.advisor import Advisor
from bayes_ucbvi.agents import experiment
from bayes_ucbvi.agents.agent import Agent
from bayes_ucbvi.agents.algorithms import BayesUCBVI
from bayes_ucbvi.base import _core
from bayes_ucbvi.core.policy import Policy
from bayes_ucbvi.reproduce.advisor_suite import TEST, TUNING
from bayes_ucbvi.reproduce.advisor_suite.factored_psrl import FactoredPSRL
from bayes_ucbvi.reproduce.advisor_suite.task import FactoredTask
from bayes_ucbvi.study.scoring import ScoredEnv, action_gaps
from bayes_ucbvi.study.store import RunState
from bayes_ucbvi.study.trials import StudyTrial, trial_key
from bayes_ucbvi.workers import Alarm

_BATCH = 8
_LOOKS = 1, 2, 3, 5, 8, 10, 15, 20, 30, 40, 50, 70, 100, 150, 200, 300, 400, 600, 800

# For each stretch of episodes: each one's regret and return, and then the advice as a table.
Stretches = Iterator[tuple[Iterable[tuple[float, float]], Any]]


@dataclass(frozen=True)
class Arm(StudyTrial):
    """One of `ARMS`, as an algorithm of `compare`. That fills in its model and its length."""

    name: str
    model: str = ""
    episodes: int = 0

    def settings(self) -> dict[str, Any]:
        return {"algorithm": {"name": self.name}, "horizon": task_named(self.model).horizon}

    def key(self, fingerprint: str) -> str:
        return trial_key(__version__, _core.RESULTS_VERSION, fingerprint, self.name, self.episodes)

    def advance(self, past: RunState, seed: int, alarm: Alarm, threads: int) -> RunState:
        return run(self.model, self.name, seed, self.episodes)


@cache
def task_named(name: str) -> FactoredTask:
    return (TUNING | TEST)[name]()


def run(name: str, arm: str, seed: int, episodes: int) -> RunState:
    """Return a run, whose `evaluations` are the episodes so far and the advice's shortfall."""
    every = range(_BATCH, episodes, _BATCH) if arm == "batches" else _LOOKS
    task, looks = task_named(name), [*(n for n in every if n < episodes), episodes]
    played, advice = zip(*ARMS[arm](task, seed, np.diff(looks, prepend=0).tolist()), strict=True)
    regret, returns = np.transpose([pair for stretch in played for pair in stretch])
    shortfalls = [task.shortfall(policy) for policy in advice]
    return RunState(regret, returns, evaluations=np.column_stack([looks, shortfalls]))


def advisor_for(task: FactoredTask, seed: int, **options: Any) -> Advisor:
    """Return an advisor that is told what the flat agent is: the reward range and `allowed`."""
    told = {"allowed": task.allowed, "reward_range": task.reward_range, **options}
    return Advisor(task.states, task.actions, task.horizon, seed=seed, threads=1, **told)


def table_of(task: FactoredTask, policy: Policy) -> Any:
    """Return the policy's action at each step and state, `(H, S)`, as numbers of the model."""
    states, actions = policy.problem.states.grid, policy.problem.actions
    return np.array([actions.index(policy.actions(step, states)) for step in range(task.horizon)])


def _advised(arm: str, task: FactoredTask, seed: int, lengths: list[int]) -> Stretches:
    advisor = advisor_for(task, seed, baseline=task.baseline if arm == "baseline" else None)
    if arm in ("rough", "misleading"):
        advisor.borrow(getattr(task, arm).mdp)
    gaps, size = action_gaps(task.mdp, threads=1), _BATCH if arm == "batches" else 1

    def gap(step: int, state: Any, action: Any) -> float:
        return gaps(step, task.state_number(state), task.action_number(action))

    for length in lengths:
        envs = [ScoredEnv(task.simulator(), task.mdp.objective, gap) for _ in range(size)]
        env = envs[0] if size == 1 else SyncVectorEnv([iter(envs).__next__] * size)
        advisor.learn(env, length, progress=False)
        # A vector's idle members play on, so every member's first episode comes first.
        played = [(n, e.regret[n], e.returns[n]) for e in envs for n in range(len(e.returns))]
        played.sort(key=lambda episode: episode[0])
        yield [episode[1:] for episode in played[:length]], table_of(task, advisor.recommend())


def _flat(task: FactoredTask, seed: int, lengths: list[int]) -> Stretches:
    told: dict[str, Any] = {"available": task.available, "terminates": bool(task.end_factor.any())}
    sizes = task.mdp.states, task.mdp.actions, task.horizon
    agent = Agent(BayesUCBVI(), *sizes, task.reward_range, seed, threads=1, **told)
    for length in lengths:
        result = experiment.run(task.mdp, agent, length)
        yield zip(result.regret, result.returns, strict=True), agent.recommend()


def _factored(task: FactoredTask, seed: int, lengths: list[int]) -> Stretches:
    agent, seeds = FactoredPSRL(task, seed=seed), np.random.default_rng(seed)
    for length in lengths:
        yield agent.learn(length, int(seeds.integers(2**62))), agent.plan()


ARMS: dict[str, Callable[[FactoredTask, int, list[int]], Stretches]] = {
    "advisor": partial(_advised, "advisor"),
    "flat": _flat,
    "factored PSRL": _factored,
    **{arm: partial(_advised, arm) for arm in ("rough", "misleading", "baseline", "batches")},
}
