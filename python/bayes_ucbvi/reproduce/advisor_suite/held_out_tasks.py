"""The structured tasks of the test half."""

from bayes_ucbvi.reproduce.advisor_suite import distributions as d
from bayes_ucbvi.reproduce.advisor_suite.task import Chances, FactoredTask, Values, with_rates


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
        return [(held - sold, chance) for sold, chance in d.poisson(demand, held)]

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
            "season": lambda season: d.cycle(seasons, season, turn),
            "till": lambda till: d.cycle(clerks, till, 0.5),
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


@with_rates(down=1.6, up=0.7, turn=0.2, misleading={"down": 0.1, "up": 2.5, "haulage": 0.0})
def bicycles(down: float, up: float, turn: float, haulage: float = 1.2) -> FactoredTask:
    """Riders take bicycles between a hill and a quay. A van brings some back, or from a depot."""
    docks, skies = 8, {"fair": 1.0, "wet": 0.3}
    loads = {"rest": (0, 0), "haul": (2, -2), "add": (2, 0), "remove": (0, -2)}

    def riding(hill: int, quay: int, sky: str, van: str) -> Chances:
        hill, quay = hill + loads[van][0], quay + loads[van][1]
        downs = d.poisson(down * skies[sky], min(hill, docks - quay, 4))
        both = d.independent(downs, d.poisson(up * skies[sky], min(quay, docks - hill, 2)))
        return [((hill - out + back, quay + out - back), chance) for (out, back), chance in both]

    def allowed(state: Values, action: Values) -> bool:
        added, taken = loads[action["van"]]
        return bool(state["hill"] + added <= docks and state["quay"] + taken >= 0)

    return FactoredTask(
        states={"hill": range(docks + 1), "quay": range(docks + 1), "sky": list(skies)},
        actions={"van": list(loads)},
        horizon=24,
        baseline=lambda s: {"van": "haul" if s["quay"] >= 5 and s["hill"] <= 1 else "rest"},
        allowed=allowed,
        start=lambda hill, quay: hill + quay == 6,
        laws={
            ("hill", "quay"): lambda hill, quay, sky, van: (
                riding(hill, quay, sky, van)
                if allowed({"hill": hill, "quay": quay}, {"van": van})
                else [((hill, quay), 1.0)]
            ),
            "sky": lambda sky: d.cycle(list(skies), sky, turn),
        },
        rewards={
            "empty hill": lambda next_hill: -4.0 * (next_hill == 0),
            "full quay": lambda next_quay: -3.0 * (next_quay == docks),
            "upkeep": lambda hill, quay: -0.15 * (hill + quay),
            "van": lambda van: -haulage * {"rest": 0, "haul": 1}.get(van, 1.5),
        },
        noise={"upkeep": 0.3},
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
            return [(max(die - 1 - more, 0), chance) for more, chance in d.coin(0.5)]
        added = d.poisson(wear * loads[load] * speeds[job] ** 2, 3)
        return [(min(die + more, worn), chance) for more, chance in added]

    def restock(spares: int, job: str, order: str) -> Chances:
        came = d.coin(delivery * (order == "yes"))
        return [(d.clip(spares - (job == "replace") + new, shelf), chance) for new, chance in came]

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
            "load": lambda load: d.drift(list(loads), load, swing),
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


@with_rates(
    joining=1.6, leaving=0.1, talk=0.4, swing=0.2, misleading={"joining": 0.1, "leaving": 0.01}
)
def subscriptions(joining: float, leaving: float, talk: float, swing: float) -> FactoredTask:
    """A high price pays now, but loses clients and, slowly, the good name that brings new ones."""
    most, best, economies = 19, 4, {"slump": 0.6, "steady": 1.0, "boom": 1.5}
    fair = {2: best, 3: 3, 4: 1, 5: 0}  # the rating that each price earns in the end

    def turnover(clients: int, rating: int, economy: str, price: int, advert: str) -> Chances:
        reach = economies[economy] * (0.3 + 0.3 * rating) * (1.8 if advert == "on" else 1)
        gone = d.poisson(clients * leaving * (price / 3) ** 2, min(clients, 6))
        both = d.independent(d.poisson(joining * reach * 3 / price, 5), gone)
        return [(min(clients + new - lost, most), chance) for (new, lost), chance in both]

    def word(rating: int, price: int) -> Chances:
        step = (fair[price] > rating) - (fair[price] < rating)
        return [(rating + step, talk), (rating, 1 - talk)]

    return FactoredTask(
        states={"clients": range(most + 1), "rating": range(best + 1), "economy": list(economies)},
        actions={"price": list(fair), "advert": ["off", "on"]},
        horizon=18,
        baseline=lambda s: {"price": 2 if s["clients"] < 15 else 5, "advert": "on"},
        start=lambda clients, rating: 2 <= clients <= 5 and rating == 2,
        laws={
            "clients": turnover,
            "rating": word,
            "economy": lambda economy: d.drift(list(economies), economy, swing),
        },
        rewards={
            "fees": lambda clients, price: clients * (price - 1.0),
            "adverts": lambda advert: -6.0 * (advert == "on"),
        },
        noise={"fees": 2.0},
    )


@with_rates(
    showers=0.3, storms=0.7, swing=0.5, misleading={"showers": 0.0, "storms": 0.0, "head": 0.0}
)
def reservoirs(showers: float, storms: float, swing: float, head: float = 0.25) -> FactoredTask:
    """The same rain fills two lakes. A high lake gives more power, but a full one floods."""
    full, rain = 9, {"dry": 0.0, "showery": showers, "stormy": storms}

    def levels(north: int, south: int, weather: str, open_north: int, open_south: int) -> Chances:
        return [
            (
                (d.clip(north - open_north + fall, full), d.clip(south - open_south + fall, full)),
                chance,
            )
            for fall, chance in d.binomial(3, rain[weather])
        ]

    def power(level: int, gates: int) -> float:
        return float(gates**0.8 * (1 + head * level))

    def rule(state: Values) -> Values:
        return {f"open_{lake}": d.clip(state[lake] - 2, 2) for lake in ("north", "south")}

    return FactoredTask(
        states={"north": range(full + 1), "south": range(full + 1), "weather": list(rain)},
        actions={"open_north": [0, 1, 2], "open_south": [0, 1, 2]},
        horizon=20,
        baseline=rule,
        allowed=lambda s, a: a["open_north"] <= s["north"] and a["open_south"] <= s["south"],
        start=lambda north, south: 3 <= min(north, south) <= max(north, south) <= 6,
        laws={
            ("north", "south"): levels,
            "weather": lambda weather: d.drift(list(rain), weather, swing),
        },
        rewards={
            "north": lambda north, open_north: 1.5 * power(north, open_north),
            "south": lambda south, open_south: power(south, open_south),
            "north flood": lambda next_north: -4.0 * (next_north == full),
            "south flood": lambda next_south: -10.0 * (next_south == full),
        },
        noise={"north": 0.3, "south": 0.3},
    )


def towers() -> FactoredTask:
    """The Towers of Hanoi, from any position to a given peg. An illegal move does nothing."""
    discs, pegs = ("tiny", "small", "large", "huge"), "abc"
    moves = [source + target for source in pegs for target in pegs if source != target]

    def moved(tiny: str, small: str, large: str, huge: str, move: str) -> tuple[str, ...]:
        places = [tiny, small, large, huge]
        top = next((disc for disc, peg in enumerate(places) if peg in move), None)
        if top is not None and places[top] == move[0]:
            places[top] = move[1]
        return tuple(places)

    def done(next_tiny: str, next_small: str, next_large: str, next_huge: str, goal: str) -> bool:
        return {next_tiny, next_small, next_large, next_huge} == {goal}

    def rule(state: Values) -> Values:
        """Clear the way for the largest stray disc. The two smallest only hop to the next peg."""
        wanted, move = state["goal"], moves[0]
        for disc in reversed(discs):
            if (peg := state[disc]) != wanted:
                move = peg + (pegs[pegs.index(peg) - 2] if disc in discs[:2] else wanted)
                (wanted,) = set(pegs) - set(move)
        return {"move": move}

    return FactoredTask(
        states={**{disc: list(pegs) for disc in discs}, "goal": list(pegs)},
        actions={"move": moves},
        horizon=25,
        baseline=rule,
        start=lambda huge, goal: huge != goal,
        laws={
            discs: lambda tiny, small, large, huge, move: [
                (moved(tiny, small, large, huge, move), 1.0)
            ],
            "goal": lambda goal: [(goal, 1.0)],
        },
        rewards={
            "step": lambda: -1.0,
            "prize": lambda next_tiny, next_small, next_large, next_huge, goal: (
                20 * done(next_tiny, next_small, next_large, next_huge, goal)
            ),
        },
        ends=done,
    )
