"""Stocks and a queue as vectorised equations, and a simulator of any equations."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

import bayes_ucbvi as bu


class Task(NamedTuple):
    """`offset` minus the mean reward is the cost that the literature gives."""

    equations: Callable[..., Any]
    states: dict[str, range]
    actions: dict[str, range]
    laws: dict[str, Any]
    values: dict[str, range]
    offset: float = 0

    @property
    def start(self) -> dict[str, int]:
        return dict.fromkeys(self.states, 0)

    def truth(self, laws: dict[str, Any] | None = None) -> bu.MDP:
        given = self.equations, self.states, self.actions, laws or self.laws
        return bu.MDP.from_equations(*given, None, self.start, average=True, vectorized=True)

    def advisor(self, **options: Any) -> bu.Advisor:
        known = {"equations": self.equations, "events": self.values, "vectorized": True}
        return bu.Advisor(self.states, self.actions, average=True, threads=1, **known, **options)


def lost_sales(lead: int, penalty: float, stock: int = 40, order: int = 13) -> Task:
    """Zipkin's (2008). The reward is the margin on sales, so it does not reveal lost demand."""
    due = [f"due{i}" for i in range(1, lead)]

    def equations(state, action, event):
        left = np.maximum(state["stock"] - event["demand"], 0)
        first, *later = *(state[name] for name in due), action["order"]
        after = {"stock": np.minimum(left + first, stock), **dict(zip(due, later, strict=True))}
        return after, penalty * (state["stock"] - left) - left

    states = {"stock": range(stock + 1)} | dict.fromkeys(due, range(order + 1))
    laws = {"demand": stats.poisson(5)}, {"demand": range(21)}
    return Task(equations, states, {"order": range(order + 1)}, *laws, 5 * penalty)


def perishables() -> Task:
    """De Moor's (2022), with a life of 3 and the oldest sold first. Only sales are seen."""

    def equations(state, action, event):
        unmet, left = event["demand"], []
        for stock in reversed(state.values()):
            left.insert(0, np.maximum(stock - unmet, 0))
            unmet = np.maximum(unmet - stock, 0)
        cost = 7 * left[-1] + sum(left[:-1]) + 3 * action["order"]
        after = dict(zip(state, [action["order"], *left[:-1]], strict=True))
        return after, 5 * (event["demand"] - unmet) - cost

    chances = -np.diff(stats.gamma(4).sf(np.append(0, np.arange(30) + 0.5)), append=0)
    states, laws = (
        {f"age{age}": range(11) for age in range(3)},
        {"demand": dict(enumerate(chances))},
    )
    offset = 5 * chances @ np.arange(31)
    return Task(equations, states, {"order": range(11)}, laws, {"demand": range(21)}, offset)


def queue() -> Task:
    """Each server finishes up to 2 jobs. Only the queue's length is seen: never either event."""

    def equations(state, action, event):
        waiting = np.maximum(state["queue"] + event["arrivals"] - event["done"], 0)
        cost = np.minimum(waiting, 25) + 4 * action["servers"]
        return {"queue": np.minimum(waiting, 25)}, -cost

    laws = {"arrivals": stats.poisson(3), "done": lambda servers: stats.binom(2 * servers, 0.6)}
    values = {"arrivals": range(13), "done": lambda servers: range(2 * servers + 1)}
    return Task(equations, {"queue": range(26)}, {"servers": range(1, 7)}, laws, values)


class Simulator:
    """Plays a task on the events that `draw(rng, time, action)` gives, by default its own."""

    def __init__(self, task: Task, seed: int, draw: Callable[..., Any] | None = None) -> None:
        self.task, self.rng, self.draw = task, np.random.default_rng(seed), draw or self.usual
        self.state, self.time = task.start, 0

    def usual(self, rng: np.random.Generator, time: int, action: Any) -> dict[str, int]:
        event = {}
        for name, law in self.task.laws.items():
            law = law(**action) if callable(law) else law
            is_listed = isinstance(law, dict)
            event[name] = (
                rng.choice(list(law), p=list(law.values())) if is_listed else law.rvs(None, rng)
            )
        return event

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        return self.state, {}  # a shop goes on where it was

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        event = self.draw(self.rng, self.time, action)
        after, reward = self.task.equations(self.state, action, event)
        self.state, self.time = {name: int(value) for name, value in after.items()}, self.time + 1
        return self.state, float(reward), False, False, {}
