"""Storing power and water."""

from bayes_ucbvi.reproduce.advisor_suite.chances import binomial, clip, coin, cycle, drift
from bayes_ucbvi.reproduce.advisor_suite.factors import Chances, Values
from bayes_ucbvi.reproduce.advisor_suite.task import FactoredTask, with_rates


@with_rates(swing=0.7, cloud=0.4, solar=0.6, misleading={"swing": 0.0, "resale": 0.0})
def battery(swing: float, cloud: float, solar: float, resale: float = 0.9) -> FactoredTask:
    """A battery trades power, and a panel tops it up. The display's page does not matter."""
    full, prices = 10, [1, 2, 4, 6, 9]
    skies, pages = {"dark": 0.0, "hazy": 0.4, "bright": 1.0}, ["status", "history", "alarms"]

    def charging(charge: int, sky: str, buy: int) -> Chances:
        return [(clip(charge + buy + sun, full), p) for sun, p in coin(solar * skies[sky])]

    def rule(state: Values) -> Values:
        wish = 1 if state["price"] <= 2 else -1 if state["price"] >= 6 else 0
        return {"buy": clip(state["charge"] + wish, full) - state["charge"]}

    return FactoredTask(
        states={"charge": range(full + 1), "price": prices, "sky": list(skies), "page": pages},
        actions={"buy": [-3, -1, 0, 1, 3]},
        horizon=24,
        baseline=rule,
        allowed=lambda s, a: 0 <= s["charge"] + a["buy"] <= full,
        start=lambda charge: charge == 3,
        laws={
            "charge": charging,
            "price": lambda price: drift(prices, price, swing),
            "sky": lambda sky: drift(list(skies), sky, cloud),
            "page": lambda page: cycle(pages, page, 0.4),
        },
        rewards={
            "trade": lambda price, buy: -price * buy * (1.0 if buy > 0 else resale),
            "ageing": lambda buy: -0.15 * buy**2,
        },
        noise={"trade": 0.7},
    )


@with_rates(
    showers=0.3, storms=0.7, swing=0.5, misleading={"showers": 0.0, "storms": 0.0, "head": 0.0}
)
def reservoirs(showers: float, storms: float, swing: float, head: float = 0.25) -> FactoredTask:
    """The same rain fills two lakes. A high lake gives more power, but a full one floods."""
    full, rain = 9, {"dry": 0.0, "showery": showers, "stormy": storms}

    def levels(north: int, south: int, weather: str, open_north: int, open_south: int) -> Chances:
        return [
            ((clip(north - open_north + fall, full), clip(south - open_south + fall, full)), chance)
            for fall, chance in binomial(3, rain[weather])
        ]

    def power(level: int, gates: int) -> float:
        return float(gates**0.8 * (1 + head * level))

    def rule(state: Values) -> Values:
        return {f"open_{lake}": clip(state[lake] - 2, 2) for lake in ("north", "south")}

    return FactoredTask(
        states={"north": range(full + 1), "south": range(full + 1), "weather": list(rain)},
        actions={"open_north": [0, 1, 2], "open_south": [0, 1, 2]},
        horizon=20,
        baseline=rule,
        allowed=lambda s, a: a["open_north"] <= s["north"] and a["open_south"] <= s["south"],
        start=lambda north, south: 3 <= min(north, south) <= max(north, south) <= 6,
        laws={
            ("north", "south"): levels,
            "weather": lambda weather: drift(list(rain), weather, swing),
        },
        rewards={
            "north": lambda north, open_north: 1.5 * power(north, open_north),
            "south": lambda south, open_south: power(south, open_south),
            "north flood": lambda next_north: -4.0 * (next_north == full),
            "south flood": lambda next_south: -10.0 * (next_south == full),
        },
        noise={"north": 0.3, "south": 0.3},
    )
