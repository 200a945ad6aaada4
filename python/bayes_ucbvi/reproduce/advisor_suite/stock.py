"""Ordering stock."""

from bayes_ucbvi.reproduce.advisor_suite.chances import cycle, poisson
from bayes_ucbvi.reproduce.advisor_suite.factors import Chances
from bayes_ucbvi.reproduce.advisor_suite.task import FactoredTask, with_rates


@with_rates(
    slow=1.5, busy=5.0, usual=3.0, turn=0.2, misleading={"slow": 0.2, "usual": 0.3, "busy": 0.5}
)
def shop(slow: float, busy: float, usual: float, turn: float) -> FactoredTask:
    """One product with seasons. An order takes a week to come, and costs a fee besides."""
    room, sizes = 20, [0, 4, 8, 12]
    demand = {"slow": slow, "usual": usual, "busy": busy}

    def left(stock: int, coming: int, season: str) -> Chances:
        sales = poisson(demand[season], stock)
        return [(min(stock - sold + coming, room), chance) for sold, chance in sales]

    return FactoredTask(
        states={"stock": range(room + 1), "coming": sizes, "season": list(demand)},
        actions={"order": sizes},
        horizon=20,
        baseline=lambda s: {"order": 8 * (s["stock"] + s["coming"] < 9 and s["season"] != "slow")},
        allowed=lambda s, a: not a["order"] or s["stock"] + s["coming"] + a["order"] <= room,
        start=lambda stock, coming: 4 <= stock <= 8 and coming == 0,
        laws={
            "stock": left,
            "coming": lambda order: [(order, 1.0)],
            "season": lambda season: cycle(list(demand), season, turn),
        },
        rewards={
            "sales": lambda stock, coming, next_stock: 5 * (stock + coming - next_stock),
            "purchase": lambda order: -2 * order - 4 * (order > 0),
            "storage": lambda stock: -0.35 * stock,
        },
        noise={"storage": 0.5},
    )


@with_rates(
    ice_warm=3.0,
    soup_cold=2.5,
    soup_warm=0.6,
    ice_cold=0.5,
    turn=0.15,
    misleading={"ice_warm": 0.2, "soup_cold": 0.2, "soup_warm": 3.0, "ice_cold": 3.0},
)
def two_products(
    ice_warm: float, soup_cold: float, soup_warm: float, ice_cold: float, turn: float
) -> FactoredTask:
    """Two products with opposite seasons share a van. Who is at the till does not matter."""
    room, seasons, clerks = 8, ["cold", "warm"], ["owner", "junior", "temp"]
    ice_demand = {"cold": ice_cold, "warm": ice_warm}
    soup_demand = {"cold": soup_cold, "warm": soup_warm}

    def left(held: int, demand: float) -> Chances:
        held = min(held, room)
        return [(held - sold, chance) for sold, chance in poisson(demand, held)]

    return FactoredTask(
        states={"ice": range(room + 1), "soup": range(room + 1), "season": seasons, "till": clerks},
        actions={"buy_ice": [0, 2, 5], "buy_soup": [0, 2, 5]},
        horizon=16,
        baseline=lambda s: {
            "buy_ice": 2 * (s["ice"] < 2 and s["season"] == "warm"),
            "buy_soup": 2 * (s["soup"] < 2),
        },
        allowed=lambda s, a: max(s["ice"] + a["buy_ice"], s["soup"] + a["buy_soup"]) <= room,
        start=lambda ice, soup: ice == soup == 2,
        laws={
            "ice": lambda ice, buy_ice, season: left(ice + buy_ice, ice_demand[season]),
            "soup": lambda soup, buy_soup, season: left(soup + buy_soup, soup_demand[season]),
            "season": lambda season: cycle(seasons, season, turn),
            "till": lambda till: cycle(clerks, till, 0.5),
        },
        rewards={
            "ice": lambda ice, buy_ice, next_ice: 4 * (ice + buy_ice - next_ice),
            "soup": lambda soup, buy_soup, next_soup: 3 * (soup + buy_soup - next_soup),
            "purchase": lambda buy_ice, buy_soup: -1.5 * buy_ice - buy_soup,
            "van": lambda buy_ice, buy_soup: -2.5 * (buy_ice + buy_soup > 0),
            "freezer": lambda next_ice: -0.6 * next_ice,
            "shelf": lambda next_soup: -0.3 * next_soup,
        },
        noise={"van": 0.3},
    )
