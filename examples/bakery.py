"""A bakery's fortnight, as a simulator for the advisor. Put your own in its place.

python examples/bakery.py
"""

from typing import Any

import numpy as np

import bayes_ucbvi as bu

SHELF, DAYS = 12, 14
CUSTOMERS = {"rain": 1.5, "cloud": 3.5, "sun": 6.0}  # a day, on average
STATES = {"trays": range(SHELF + 1), "weather": list(CUSTOMERS), "radio": ["off", "on"]}
ACTIONS = {"bake": [0, 3, 6, 9]}


class Bakery:
    """Lighting the oven has a fixed cost, and a fifth of what is left goes stale overnight."""

    def __init__(self, price: float = 4.0, busier: float = 1.0) -> None:
        self.price, self.busier = price, busier

    def reset(self, seed: int | None = None) -> tuple[dict[str, Any], dict[str, Any]]:
        # What the policy cannot sway has a stream of its own, so two policies meet the same days.
        self.days, self.shelf = np.random.default_rng(seed).spawn(2)
        self.state: dict[str, Any] = {"trays": 3, "weather": "cloud", "radio": "off"}
        return self.state, {}

    def step(self, action: dict[str, int]) -> tuple[dict[str, Any], float, bool, bool, dict]:
        bake, weather = action["bake"], self.state["weather"]
        trays = min(self.state["trays"] + bake, SHELF)
        demand = int(self.days.poisson(self.busier * CUSTOMERS[weather]))
        sold = min(trays, demand)
        if self.days.random() < 0.5:
            weather = str(self.days.choice(STATES["weather"]))
        radio = str(self.days.choice(STATES["radio"]))
        left = int(self.shelf.binomial(trays - sold, 0.8))
        self.state = {"trays": left, "weather": weather, "radio": radio}
        profit = self.price * sold - 1.5 * bake - 3 * (bake > 0)
        return self.state, profit, False, False, {"short": demand > trays}


def usual(state: dict[str, Any]) -> dict[str, int]:
    """Today's rule of thumb."""
    return {"bake": 3 if state["trays"] < 6 else 0}


if __name__ == "__main__":
    advisor = bu.Advisor(STATES, ACTIONS, DAYS, baseline=usual)
    advisor.learn(Bakery(), episodes=100, until="verdict")
    print(advisor.explain(), advisor.improve(), sep="\n")
