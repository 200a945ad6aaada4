"""Running and mending machines."""

from bayes_ucbvi.reproduce.advisor_suite.chances import (
    clip,
    coin,
    cycle,
    drift,
    independent,
    poisson,
)
from bayes_ucbvi.reproduce.advisor_suite.factors import Chances, Values
from bayes_ucbvi.reproduce.advisor_suite.task import FactoredTask, with_rates


@with_rates(wear=0.25, surge=0.15, swing=0.3, misleading={"wear": 0.0, "surge": 0.0, "fee": 100.0})
def two_pumps(wear: float, surge: float, swing: float, fee: float = 6.0) -> FactoredTask:
    """A surge wears both pumps at once. Which crew is on duty does not matter."""
    worn, prices, crews = 6, {"low": 2.0, "normal": 4.0, "high": 7.0}, ["red", "green", "blue"]

    def wearing(east: int, west: int, service: str, pace: str) -> Chances:
        own = coin(wear * (2.4 if pace == "hard" else 1))
        for (shock, on_east, on_west), chance in independent(coin(surge), own, own):
            new_east = 0 if service == "east" else min(east + on_east + 2 * shock, worn)
            new_west = 0 if service == "west" else min(west + on_west + 2 * shock, worn)
            yield (new_east, new_west), chance

    def income(level: int, resting: bool, pace: str, demand: str) -> float:
        output = (1 - (level / worn) ** 2) * (1.4 if pace == "hard" else 1)
        return 0.0 if resting else prices[demand] * output

    def rule(state: Values) -> Values:
        broken = [name for name in ("east", "west") if state[name] == worn]
        return {"service": broken[0] if broken else "none", "pace": "easy"}

    return FactoredTask(
        states={
            "east": range(worn + 1),
            "west": range(worn + 1),
            "demand": list(prices),
            "crew": crews,
        },
        actions={"service": ["none", "east", "west"], "pace": ["easy", "hard"]},
        horizon=24,
        baseline=rule,
        start=lambda east, west: max(east, west) <= 2,
        laws={
            ("east", "west"): wearing,
            "demand": lambda demand: drift(list(prices), demand, swing),
            "crew": lambda crew: cycle(crews, crew, 1.0),
        },
        rewards={
            "east": lambda east, service, pace, demand: income(
                east, service == "east", pace, demand
            ),
            "west": lambda west, service, pace, demand: income(
                west, service == "west", pace, demand
            ),
            "service": lambda service: -fee * (service != "none"),
            "power": lambda pace: -2.0 * (pace == "hard"),
        },
        noise={"east": 0.4, "west": 0.4},
    )


@with_rates(
    wear=0.6,
    crack=0.3,
    delivery=0.6,
    swing=0.4,
    misleading={"wear": 0.05, "crack": 0.0, "labour": 50.0},
)
def press(
    wear: float, crack: float, delivery: float, swing: float, labour: float = 1.0
) -> FactoredTask:
    """A worn die may wreck the press, which ends the run. A new die must be in stock to be fitted.

    The colour of the batch does not matter.
    """
    worn, shelf = 9, 2
    loads, colours = {"light": 0.6, "medium": 1.0, "heavy": 1.6}, ["white", "grey", "tan", "black"]
    speeds = {"full": 1.0, "half": 0.6, "polish": 0.0, "replace": 0.0}

    def wearing(die: int, load: str, job: str) -> Chances:
        if job == "replace":
            return [(0, 1.0)]
        if job == "polish":
            return [(max(die - 1 - more, 0), chance) for more, chance in coin(0.5)]
        added = poisson(wear * loads[load] * speeds[job] ** 2, 3)
        return [(min(die + more, worn), chance) for more, chance in added]

    def restock(spares: int, job: str, order: str) -> Chances:
        came = coin(delivery * (order == "yes"))
        return [(clip(spares - (job == "replace") + new, shelf), chance) for new, chance in came]

    def allowed(state: Values, action: Values) -> bool:
        lacking = action["job"] == "replace" and not state["spares"]
        return not lacking and not (action["order"] == "yes" and state["spares"] == shelf)

    def rule(state: Values) -> Values:
        job = "full" if state["die"] < 7 else "replace" if state["spares"] else "half"
        return {"job": job, "order": "yes" if state["spares"] < shelf else "no"}

    return FactoredTask(
        states={
            "die": range(worn + 1),
            "spares": range(shelf + 1),
            "load": list(loads),
            "colour": colours,
        },
        actions={"job": list(speeds), "order": ["no", "yes"]},
        horizon=30,
        baseline=rule,
        allowed=allowed,
        start=lambda die, spares: die <= 3 and spares == 0,
        laws={
            "die": wearing,
            "spares": restock,
            "load": lambda load: drift(list(loads), load, swing),
            "colour": lambda: [(colour, 1 / len(colours)) for colour in colours],
        },
        rewards={
            "output": lambda die, load, job: 6 * loads[load] * speeds[job] * (1 - 0.07 * die),
            "labour": lambda job: -labour * {"polish": 2, "replace": 1}.get(job, 0),
            "orders": lambda order: -2.0 * (order == "yes"),
            "shelf": lambda spares: -0.3 * spares,
        },
        noise={"output": 0.8},
        ends=lambda die, job: crack * speeds[job] * (max(die - 4, 0) / 5) ** 2,
    )
