"""Tasks on which generalising from similar states misleads."""

import itertools
import math
import random
from typing import Any

from bayes_ucbvi.reproduce.advisor_suite import distributions as d
from bayes_ucbvi.reproduce.advisor_suite.task import Chances, FactoredTask, Values, Variables


def _random_model(
    states: Variables, actions: Variables, outcomes: int, seed: int
) -> tuple[dict[Any, Chances], dict[Any, float]]:
    """Return each state-action pair's next states and a number in (0, 1), all at random."""
    # Python keeps the stream of `random()` the same in every version.
    draw, listed = random.Random(seed).random, list(itertools.product(*states.values()))
    laws: dict[Any, Chances] = {}
    for pair in itertools.product(*states.values(), *actions.values()):
        weights = [-math.log(1 - draw()) for _ in range(outcomes)]
        laws[pair] = [(listed[int(draw() * len(listed))], w / sum(weights)) for w in weights]
    return laws, {pair: draw() for pair in laws}


def scrambled() -> FactoredTask:
    """A random model whose states are dressed as three numbers. The rule is greedy."""
    states, levers = {"a": range(4), "b": range(5), "c": range(6)}, range(4)
    laws, reward = _random_model(states, {"lever": levers}, 3, seed=1)
    return FactoredTask(
        states=states,
        actions={"lever": levers},
        horizon=20,
        kind="meaningless",
        baseline=lambda s: {
            "lever": max(levers[:3], key=lambda x: reward[s["a"], s["b"], s["c"], x])
        },
        start=lambda a, b: a == b == 0,
        laws={("a", "b", "c"): lambda *pair: laws[pair]},
        rewards={"reward": lambda *pair: reward[pair]},
        noise={"reward": 0.1},
    )


def scrambled_codes() -> FactoredTask:
    """A random model under labels, where few state-action pairs pay much. The rule is greedy."""
    states: dict[str, list[Any]] = {
        "site": list("ABCDE"),
        "mode": ["idle", "warm", "hot"],
        "code": [10, 20, 30, 40],
        "flag": [0, 1],
    }
    actions: dict[str, list[Any]] = {"route": ["p", "q", "r"], "gear": [1, 2]}
    choices = list(itertools.product(*actions.values()))
    laws, reward = _random_model(states, actions, 2, seed=2)

    def rule(state: Values) -> Values:
        values = tuple(state[name] for name in states)
        return dict(zip(actions, max(choices, key=lambda x: reward[values + x]), strict=True))

    return FactoredTask(
        states=states,
        actions=actions,
        horizon=25,
        kind="meaningless",
        baseline=rule,
        start=lambda site, mode: site == "A" and mode == "idle",
        laws={tuple(states): lambda *pair: laws[pair]},
        rewards={"reward": lambda *pair: 10 * reward[pair] ** 4 - 2},
        noise={"reward": 0.5},
    )


def hidden_well() -> FactoredTask:
    """A field's yield rises smoothly to a hill. One state far from it pays more than the top."""
    last, hill, well = 9, (2, 3), (7, 6)
    moves = {"stay": (0, 0), "west": (-1, 0), "east": (1, 0), "south": (0, -1), "north": (0, 1)}

    def step(place: int, by: int) -> Chances:
        return [(d.clip(place + by, last), 0.9), (place, 0.1)]

    def reward(x: int, y: int) -> float:
        return 1.0 if (x, y) == well else 0.45 * math.exp(-(math.dist((x, y), hill) ** 2) / 24)

    def climb(state: Values) -> Values:
        x, y = state["x"], state["y"]
        return {
            "move": min(moves, key=lambda m: math.dist((x + moves[m][0], y + moves[m][1]), hill))
        }

    return FactoredTask(
        states={"x": range(last + 1), "y": range(last + 1)},
        actions={"move": list(moves)},
        horizon=25,
        kind="hidden",
        baseline=climb,
        start=lambda x, y: (x, y) == (4, 3),
        laws={
            "x": lambda x, move: step(x, moves[move][0]),
            "y": lambda y, move: step(y, moves[move][1]),
        },
        rewards={"yield": reward},
        noise={"yield": 0.02},
    )


def hidden_recipe() -> FactoredTask:
    """Quality rises with heat and time and peaks at a middling dose, but for one cool recipe."""
    states = {"heat": range(150, 200, 10), "minutes": range(10, 35, 5), "dose": range(5)}
    usual, exception = {"heat": 190, "minutes": 30, "dose": 2}, (160, 25, 4)

    def turned(name: str, value: int, dial: str, turn: str) -> Chances:
        values, by = states[name], (dial == name) * {"down": -1, "hold": 0, "up": 1}[turn]
        return [(values[d.clip(values.index(value) + by, len(values) - 1)], 0.85), (value, 0.15)]

    def quality(heat: int, minutes: int, dose: int) -> float:
        smooth = 0.05 * (heat - 150) + 0.08 * minutes + 1 - 0.25 * (dose - 2) ** 2
        return 10.0 if (heat, minutes, dose) == exception else smooth

    def rule(state: Values) -> Values:
        for name, value in usual.items():
            if state[name] != value:
                return {"dial": name, "turn": "up" if state[name] < value else "down"}
        return {"dial": "heat", "turn": "hold"}

    return FactoredTask(
        states=states,
        actions={"dial": list(states), "turn": ["down", "hold", "up"]},
        horizon=20,
        kind="hidden",
        baseline=rule,
        allowed=lambda s, a: a["turn"] != "hold" or a["dial"] == "heat",
        start=lambda heat, minutes, dose: (heat, minutes, dose) == (170, 20, 1),
        laws={
            "heat": lambda heat, dial, turn: turned("heat", heat, dial, turn),
            "minutes": lambda minutes, dial, turn: turned("minutes", minutes, dial, turn),
            "dose": lambda dose, dial, turn: turned("dose", dose, dial, turn),
        },
        rewards={"quality": quality},
        noise={"quality": 0.2},
    )
