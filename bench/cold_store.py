"""A noisy task of measurements and labels, whose best policy is known from a fine grid.

A cold store warms by itself. Cooling costs power at a tariff that changes at random, and builds
up frost, which weakens it. A defrost clears that, and warms the store.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter, map_coordinates

from bayes_ucbvi.core.variables import Real

Floats = NDArray[np.float64]
Policy = Callable[[dict[str, Any], int], str]

HORIZON = 48
TARIFFS = "cheap", "dear"
ACTIONS = "off", "half", "full", "defrost"
STATES = {"temperature": Real(), "frost": Real(0, 1), "tariff": TARIFFS}

_COOLING = np.array([0, 0.5, 1, 0])
_POWER = np.array([0, 0.4, 1, 0.3])
_PRICES = np.array([0.5, 2.0])
_SWITCHES = np.array([0.15, 0.25])  # the chance that each tariff ends
_NOISE = 0.4, 0.03  # of temperature and frost
_REWARD_NOISE = 0.2
_TEMPERATURES, _FROSTS = np.linspace(-12, 20, 321), np.linspace(-0.2, 1.3, 151)


def _means(temperature: Any, frost: Any, tariff: Any, action: int) -> tuple[Any, Any, Any]:
    """The next temperature and frost, and the reward, before noise."""
    cooling, defrosts = _COOLING[action], ACTIONS[action] == "defrost"
    change = 0.06 * (18 - temperature) - 3 * cooling * (1 - 0.8 * frost**2) + defrosts
    spoilage = 2.5 / (1 + np.exp(6 - temperature)) + 2.5 / (1 + np.exp(temperature + 2))
    reward = -_PRICES[tariff] * _POWER[action] - spoilage
    return temperature + change, frost * (0.1 if defrosts else 1) + 0.12 * cooling, reward


class ColdStore:
    def reset(self, *, seed: int | None = None) -> tuple[dict[str, Any], dict[str, Any]]:
        self._rng = rng = np.random.default_rng(seed)
        self._state = rng.uniform(1, 6), rng.uniform(0, 0.6), int(rng.integers(2))
        return self._observed(), {}

    def step(self, action: str) -> tuple[dict[str, Any], float, bool, bool, dict[str, Any]]:
        temperature, frost, reward = _means(*self._state, ACTIONS.index(action))
        warmer, icier, luck = self._rng.normal(size=3) * (*_NOISE, _REWARD_NOISE)
        tariff = self._state[2] ^ int(self._rng.random() < _SWITCHES[self._state[2]])
        self._state = temperature + warmer, min(max(frost + icier, 0), 1), tariff
        return self._observed(), float(reward + luck), False, False, {}

    def _observed(self) -> dict[str, Any]:
        temperature, frost, tariff = self._state
        return {"temperature": float(temperature), "frost": float(frost), "tariff": TARIFFS[tariff]}


def thermostat(state: dict[str, Any], step: int = 0) -> str:
    """The rule of thumb, which ignores the tariff."""
    if state["frost"] > 0.7:
        return "defrost"
    return "full" if state["temperature"] > 4 else "off"


def best_policy() -> Policy:
    """By backward induction on a grid whose cells are a quarter to a third of the noise."""
    axes = _TEMPERATURES, _FROSTS
    gaps = [axis[1] - axis[0] for axis in axes]
    temperature, frost = np.meshgrid(_TEMPERATURES, _FROSTS.clip(0, 1), indexing="ij")
    moves = np.array([[1 - _SWITCHES[0], _SWITCHES[0]], [_SWITCHES[1], 1 - _SWITCHES[1]]])

    def q(later: Floats, temperature: Any, frost: Any, tariff: int, action: int) -> Any:
        *after, reward = _means(temperature, frost, tariff, action)
        places = [(x - axis[0]) / gap for x, axis, gap in zip(after, axes, gaps, strict=True)]
        return reward + map_coordinates(later[tariff], places, order=1, mode="nearest")

    expected = [np.zeros((2, *frost.shape))]  # of the next value, by the steps after this one
    for _ in range(HORIZON - 1):
        values = [
            np.max([q(expected[-1], temperature, frost, t, a) for a in range(len(ACTIONS))], 0)
            for t in range(2)
        ]
        blurred = gaussian_filter(np.array(values), (0, *np.divide(_NOISE, gaps)), mode="nearest")
        expected.append(np.tensordot(moves, blurred, 1))

    def policy(state: dict[str, Any], step: int) -> str:
        given = np.array([state["temperature"]]), np.array([state["frost"]])
        later, tariff = expected[HORIZON - 1 - step], TARIFFS.index(state["tariff"])
        return max(ACTIONS, key=lambda a: q(later, *given, tariff, ACTIONS.index(a))[0])

    return policy
