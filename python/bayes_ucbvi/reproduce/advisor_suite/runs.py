"""One learner on one task with one seed: its regret, and how good its advice is as it goes."""

import time
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from bayes_ucbvi.advisor import Advisor, Policy
from bayes_ucbvi.agents.agent import Agent
from bayes_ucbvi.agents.algorithms import BayesUCBVI
from bayes_ucbvi.models.planning import solve
from bayes_ucbvi.reproduce.advisor_suite import TEST, TUNING, Task, factored_psrl

BATCH = 8
_LOOKS = 1, 2, 3, 5, 8, 10, 15, 20, 30, 40, 50, 70, 100, 150, 200, 300, 400, 600, 800


class Job(NamedTuple):
    task: str
    arm: str
    seed: int
    episodes: int


class Run(NamedTuple):
    """Regret is by episode. Each look holds the episodes so far and the shortfall of the advice."""

    regret: list[float]
    looks: list[tuple[int, float]]
    seconds: float  # of CPU time spent learning, planning and playing


# Plays this many more episodes, and gives their regrets; and the advice as a table.
Learner = tuple[Callable[[int], Any], Callable[[], Any]]


@cache
def task_named(name: str) -> Task:
    return (TUNING | TEST)[name]()


def run(job: Job) -> Run:
    task = task_named(job.task)
    play, advice = ARMS[job.arm](task, job.seed)
    regret: list[float] = []
    looks, seconds = [], 0.0
    for episodes in _looks(job):
        began = time.thread_time()
        regret += map(float, play(episodes - len(regret)))
        seconds += time.thread_time() - began
        looks.append((episodes, task.shortfall(advice())))
    return Run(regret, looks, seconds)


def _looks(job: Job) -> Iterator[int]:
    every = range(BATCH, job.episodes, BATCH) if job.arm == "batches" else _LOOKS
    yield from (episodes for episodes in every if episodes < job.episodes)
    yield job.episodes


def advisor_for(task: Task, seed: int, **options: Any) -> Advisor:
    """It is told what the flat agent is: the range of the rewards, and what is allowed."""
    told = {"allowed": task.allowed, "reward_range": task.reward_range, **options}
    return Advisor(task.states, task.actions, task.horizon, seed=seed, threads=1, **told)


def table_of(task: Task, policy: Policy) -> Any:
    return policy.actions(np.arange(task.mdp.states), task.available)


def _learning(task: Task, advisor: Advisor, at_once: int = 1) -> Learner:
    """A plan adapts within an episode, so regret is the sum of the exact gaps of its actions."""
    from gymnasium.vector import SyncVectorEnv

    best, env = solve(task.mdp), task.simulator()
    envs = env if at_once == 1 else SyncVectorEnv([task.simulator] * at_once)

    def play(episodes: int) -> Any:
        before = advisor._learner.rows.size
        advisor.learn(envs, episodes, progress=False)
        step, state, action, *_ = advisor._learner.rows.take(slice(before, None))
        gaps = best.values[step, state] - best.q_values[step, state, action]
        return np.bincount((step == 0).cumsum(), gaps)[1:]

    return play, lambda: table_of(task, advisor.recommend())


def _borrowing(task: Task, seed: int, source: Task | None) -> Learner:
    assert source is not None
    advisor = advisor_for(task, seed)
    advisor.borrow(source.mdp)
    return _learning(task, advisor)


def _flat(task: Task, seed: int) -> Learner:
    sizes = task.mdp.states, task.mdp.actions, task.horizon
    told: dict[str, Any] = {"available": task.available, "terminates": task.terminates}
    agent = Agent(BayesUCBVI(), *sizes, task.reward_range, seed, threads=1, **told)
    best, env = solve(task.mdp), task.simulator()
    env.np_random = np.random.default_rng([seed, 1])

    def episode() -> float:
        state, regret = task.state_number(env.reset()[0]), 0.0
        for step in range(task.horizon):
            action = agent.act(step, state)
            values, reward, ended, *_ = env.step(task.action_list[action])
            agent.observe(step, state, action, reward, after := task.state_number(values), ended)
            regret += best.values[step, state] - best.q_values[step, state, action]
            if ended:
                break
            state = after
        return regret

    return lambda episodes: [episode() for _ in range(episodes)], agent.recommend


def _factored(task: Task, seed: int) -> Learner:
    agent, seeds = factored_psrl.FactoredPSRL(task, seed=seed), np.random.default_rng(seed)
    return lambda n: factored_psrl.learn(agent, n, int(seeds.integers(2**62))), agent.recommend


ARMS: dict[str, Callable[[Task, int], Learner]] = {
    "advisor": lambda task, seed: _learning(task, advisor_for(task, seed)),
    "flat": _flat,
    "factored PSRL": _factored,
    "rough": lambda task, seed: _borrowing(task, seed, task.rough),
    "misleading": lambda task, seed: _borrowing(task, seed, task.misleading),
    "baseline": lambda task, seed: _learning(task, advisor_for(task, seed, baseline=task.baseline)),
    "batches": lambda task, seed: _learning(task, advisor_for(task, seed), BATCH),
}
