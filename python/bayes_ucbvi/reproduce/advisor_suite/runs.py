"""One learner on one task with one seed: its regret, and how good its advice is as it goes."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from gymnasium.vector import SyncVectorEnv

from bayes_ucbvi import __version__
from bayes_ucbvi.advisor import Advisor
from bayes_ucbvi.agents.agent import Agent
from bayes_ucbvi.agents.algorithms import BayesUCBVI
from bayes_ucbvi.base import _core
from bayes_ucbvi.core.policy import Policy
from bayes_ucbvi.core.rollout import interact
from bayes_ucbvi.reproduce.advisor_suite import TEST, TUNING, FactoredTask, factored_psrl
from bayes_ucbvi.study.scoring import ScoredEnv, action_gaps
from bayes_ucbvi.study.store import RunState
from bayes_ucbvi.study.trials import TrialMaker, trial_key
from bayes_ucbvi.workers import Alarm

BATCH = 8
_LOOKS = 1, 2, 3, 5, 8, 10, 15, 20, 30, 40, 50, 70, 100, 150, 200, 300, 400, 600, 800


class Job(NamedTuple):
    task: str
    arm: str
    seed: int
    episodes: int


class ArmResult(NamedTuple):
    """A run's results.

    Attributes:
        regret, returns: Of each episode.
        looks: The episodes so far, and the shortfall of the advice at that point.
        seconds: The CPU time spent on learning, planning and playing.
    """

    regret: list[float]
    returns: list[float]
    looks: list[tuple[int, float]]
    seconds: float


@dataclass(frozen=True)
class Arm(TrialMaker):
    """One of `ARMS`, as an algorithm of `compare`. With its task and length, it is the trial."""

    name: str
    task: str = ""
    episodes: int = 0

    def trial(self, model: str, episodes: int) -> "Arm":
        return Arm(self.name, model, episodes)

    def settings(self) -> dict[str, Any]:
        return {"algorithm": {"name": self.name}, "horizon": task_named(self.task).horizon}

    def key(self, fingerprint: str) -> str:
        return trial_key(__version__, _core.RESULTS_VERSION, fingerprint, self.name, self.episodes)

    def user_code(self) -> Iterable[object]:
        return ()

    def advance(self, past: RunState, seed: int, alarm: Alarm, threads: int) -> RunState:
        regret, returns, looks, _ = map(
            np.array, run(Job(self.task, self.name, seed, self.episodes))
        )
        return RunState(regret, returns, evaluations=looks)


# Plays so many more episodes, and gives each one's regret and return; and the advice as a table.
Player = tuple[Callable[[int], list[tuple[float, float]]], Callable[[], Any]]


@cache
def task_named(name: str) -> FactoredTask:
    return (TUNING | TEST)[name]()


def run(job: Job) -> ArmResult:
    task = task_named(job.task)
    play, advice = ARMS[job.arm](task, job.seed)
    played: list[tuple[float, float]] = []
    looks, seconds = [], 0.0
    for episodes in _looks(job):
        began = time.thread_time()
        played += play(episodes - len(played))
        seconds += time.thread_time() - began
        looks.append((episodes, task.shortfall(advice())))
    regret, returns = map(list, zip(*played, strict=True))
    return ArmResult(regret, returns, looks, seconds)


def _looks(job: Job) -> Iterator[int]:
    every = range(BATCH, job.episodes, BATCH) if job.arm == "batches" else _LOOKS
    yield from (episodes for episodes in every if episodes < job.episodes)
    yield job.episodes


def advisor_for(task: FactoredTask, seed: int, **options: Any) -> Advisor:
    """Return an advisor that is told what the flat agent is: the reward range and `allowed`."""
    told = {"allowed": task.allowed, "reward_range": task.reward_range, **options}
    return Advisor(task.states, task.actions, task.horizon, seed=seed, threads=1, **told)


def table_of(task: FactoredTask, policy: Policy) -> Any:
    """Return the policy's action at each step and state, `(H, S)`, as numbers of the model."""
    states, actions = policy.problem.states.grid, policy.problem.actions
    return np.array([actions.index(policy.actions(step, states)) for step in range(task.horizon)])


def _scored(task: FactoredTask, count: int) -> list[ScoredEnv]:
    """Return simulators that sum the exact gaps of the actions taken, which is sampled regret."""
    numbered = action_gaps(task.mdp, threads=1)

    def gap(step: int, state: Any, action: Any) -> float:
        return numbered(step, task.state_number(state), task.action_number(action))

    return [ScoredEnv(task.simulator(), task.mdp.objective, gap) for _ in range(count)]


def _taken(envs: list[ScoredEnv], episodes: int) -> list[tuple[float, float]]:
    """Return the episodes just played, without those that a vector's idle members played on."""
    each = max(1, episodes // len(envs))
    played = [pair for e in envs for pair in zip(e.regret[:each], e.returns[:each], strict=True)]
    for env in envs:
        env.regret, env.returns = [], []
    return played[:episodes]


def _learning(task: FactoredTask, advisor: Advisor, at_once: int = 1) -> Player:
    envs = _scored(task, at_once)
    members = iter(envs)
    env = envs[0] if at_once == 1 else SyncVectorEnv([lambda: next(members)] * at_once)

    def play(episodes: int) -> list[tuple[float, float]]:
        advisor.learn(env, episodes, progress=False)
        return _taken(envs, episodes)

    return play, lambda: table_of(task, advisor.recommend())


def _borrowing(task: FactoredTask, seed: int, source: FactoredTask | None) -> Player:
    assert source is not None
    advisor = advisor_for(task, seed)
    advisor.borrow(source.mdp)
    return _learning(task, advisor)


def _flat(task: FactoredTask, seed: int) -> Player:
    sizes = task.mdp.states, task.mdp.actions, task.horizon
    told: dict[str, Any] = {"available": task.available, "terminates": task.terminates}
    agent = Agent(BayesUCBVI(), *sizes, task.reward_range, seed, threads=1, **told)
    (env,) = _scored(task, 1)
    env.env.np_random = np.random.default_rng([seed, 1])

    def act(step: int, state: Any, mask: Any) -> Any:
        return task.action_list[agent.act(step, task.state_number(state))]

    def play(episodes: int) -> list[tuple[float, float]]:
        for _ in range(episodes):
            for step in interact(env, act, task.horizon, seed=None):
                state, after = map(task.state_number, (step.state, step.next_state))
                action = task.action_number(step.action)
                agent.observe(step.step, state, action, step.reward, after, step.terminated)
        return _taken([env], episodes)

    return play, agent.recommend


def _factored(task: FactoredTask, seed: int) -> Player:
    agent, seeds = factored_psrl.FactoredPSRL(task, seed=seed), np.random.default_rng(seed)
    return lambda episodes: agent.learn(episodes, int(seeds.integers(2**62))), agent.recommend


ARMS: dict[str, Callable[[FactoredTask, int], Player]] = {
    "advisor": lambda task, seed: _learning(task, advisor_for(task, seed)),
    "flat": _flat,
    "factored PSRL": _factored,
    "rough": lambda task, seed: _borrowing(task, seed, task.rough),
    "misleading": lambda task, seed: _borrowing(task, seed, task.misleading),
    "baseline": lambda task, seed: _learning(task, advisor_for(task, seed, baseline=task.baseline)),
    "batches": lambda task, seed: _learning(task, advisor_for(task, seed), BATCH),
}
