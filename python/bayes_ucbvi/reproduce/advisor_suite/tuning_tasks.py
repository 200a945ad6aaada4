"""The structured tasks on which the advisor's settings were chosen."""

import math

from bayes_ucbvi.reproduce.advisor_suite import distributions as d
from bayes_ucbvi.reproduce.advisor_suite.task import Chances, FactoredTask, Values, with_rates


@with_rates(
    slow=1.5, busy=5.0, usual=3.0, turn=0.2, misleading={"slow": 0.2, "usual": 0.3, "busy": 0.5}
)
def shop(slow: float, busy: float, usual: float, turn: float) -> FactoredTask:
    """One product with seasons. An order takes a week to come, and costs a fee besides."""
    room, sizes = 20, [0, 4, 8, 12]
    demand = {"slow": slow, "usual": usual, "busy": busy}

    def left(stock: int, coming: int, season: str) -> Chances:
        sales = d.poisson(demand[season], stock)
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
            "season": lambda season: d.cycle(list(demand), season, turn),
        },
        rewards={
            "sales": lambda stock, coming, next_stock: 5 * (stock + coming - next_stock),
            "purchase": lambda order: -2 * order - 4 * (order > 0),
            "storage": lambda stock: -0.35 * stock,
        },
        noise={"storage": 0.5},
    )


@with_rates(calls=0.3, chats=0.35, mails=0.4, service=1.4, misleading={"urgency": 0.02})
def help_desk(
    calls: float, chats: float, mails: float, service: float, urgency: float = 1.0
) -> FactoredTask:
    """One team serves one of three queues, whose waits cost differently. Overtime speeds it."""
    room, arrivals = 6, {"phone": calls, "chat": chats, "mail": mails}

    def length(name: str, waiting: int, serve: str, overtime: str) -> Chances:
        pace = service * (serve == name) * (1.8 if overtime == "yes" else 1)
        both = d.independent(d.poisson(pace, waiting), d.poisson(arrivals[name], 2))
        return [(d.clip(waiting - done + new, room), chance) for (done, new), chance in both]

    def longest(state: Values) -> Values:
        return {"serve": max(reversed(arrivals), key=state.__getitem__), "overtime": "no"}

    return FactoredTask(
        states=dict.fromkeys(arrivals, range(room + 1)),
        actions={"serve": list(arrivals), "overtime": ["no", "yes"]},
        horizon=25,
        baseline=longest,
        start=lambda phone, chat, mail: phone + chat + mail == 4,
        laws={
            "phone": lambda phone, serve, overtime: length("phone", phone, serve, overtime),
            "chat": lambda chat, serve, overtime: length("chat", chat, serve, overtime),
            "mail": lambda mail, serve, overtime: length("mail", mail, serve, overtime),
        },
        rewards={
            "phone": lambda phone: -2.0 * urgency * phone,
            "chat": lambda chat: -urgency * chat,
            "mail": lambda mail: -0.3 * mail,
            "wages": lambda overtime: -2.0 * (overtime == "yes"),
        },
        noise={"phone": 0.6, "chat": 0.4},
    )


@with_rates(wear=0.25, surge=0.15, swing=0.3, misleading={"wear": 0.0, "surge": 0.0, "fee": 100.0})
def two_pumps(wear: float, surge: float, swing: float, fee: float = 6.0) -> FactoredTask:
    """A surge wears both pumps at once. Which crew is on duty does not matter."""
    worn, prices, crews = 6, {"low": 2.0, "normal": 4.0, "high": 7.0}, ["red", "green", "blue"]
    grades = range(worn + 1)

    def wearing(east: int, west: int, service: str, pace: str) -> Chances:
        own = d.coin(wear * (2.4 if pace == "hard" else 1))
        for (shock, on_east, on_west), chance in d.independent(d.coin(surge), own, own):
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
        states={"east": grades, "west": grades, "demand": list(prices), "crew": crews},
        actions={"service": ["none", "east", "west"], "pace": ["easy", "hard"]},
        horizon=24,
        baseline=rule,
        start=lambda east, west: max(east, west) <= 2,
        laws={
            ("east", "west"): wearing,
            "demand": lambda demand: d.drift(list(prices), demand, swing),
            "crew": lambda crew: d.cycle(crews, crew, 1.0),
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
    visitors=4.0,
    sensitivity=0.35,
    swing=0.3,
    matching=0.4,
    misleading={"visitors": 1.0, "sensitivity": 0.9},
)
def seats(visitors: float, sensitivity: float, swing: float, matching: float) -> FactoredTask:
    """Seats are sold until none is left. A rival's fare tends to follow ours."""
    cabin, fares = 30, [3, 5, 7, 9, 12]
    markets = {"weak": 0.5, "normal": 1.0, "strong": 1.7}
    rivals = {"cheap": 4, "level": 7, "dear": 10}

    def left(seats: int, market: str, rival: str, fare: int) -> Chances:
        share = 1 / (1 + math.exp(sensitivity * (1.6 * fare - rivals[rival] - 3)))
        sales = d.poisson(visitors * markets[market] * share, min(seats, 8))
        return [(seats - sold, chance) for sold, chance in sales]

    def answer(rival: str, fare: int) -> Chances:
        nearest = min(rivals, key=lambda name: abs(rivals[name] - fare))
        return [(nearest, matching), (rival, 1 - matching)]

    return FactoredTask(
        states={"seats": range(cabin + 1), "market": list(markets), "rival": list(rivals)},
        actions={"fare": fares},
        horizon=15,
        baseline=lambda s: {"fare": 7 if s["seats"] > 12 else 9},
        start=lambda seats: seats >= cabin - 6,
        laws={
            "seats": left,
            "market": lambda market: d.drift(list(markets), market, swing),
            "rival": answer,
        },
        rewards={"sales": lambda seats, fare, next_seats: fare * (seats - next_seats)},
        ends=lambda next_seats: next_seats == 0,
    )


@with_rates(swing=0.7, cloud=0.4, solar=0.6, misleading={"swing": 0.0, "resale": 0.0})
def battery(swing: float, cloud: float, solar: float, resale: float = 0.9) -> FactoredTask:
    """A battery trades power, and a panel tops it up. The display's page does not matter."""
    full, prices = 10, [1, 2, 4, 6, 9]
    skies, pages = {"dark": 0.0, "hazy": 0.4, "bright": 1.0}, ["status", "history", "alarms"]

    def charging(charge: int, sky: str, buy: int) -> Chances:
        return [(d.clip(charge + buy + sun, full), p) for sun, p in d.coin(solar * skies[sky])]

    def rule(state: Values) -> Values:
        wish = 1 if state["price"] <= 2 else -1 if state["price"] >= 6 else 0
        return {"buy": d.clip(state["charge"] + wish, full) - state["charge"]}

    return FactoredTask(
        states={"charge": range(full + 1), "price": prices, "sky": list(skies), "page": pages},
        actions={"buy": [-3, -1, 0, 1, 3]},
        horizon=24,
        baseline=rule,
        allowed=lambda s, a: 0 <= s["charge"] + a["buy"] <= full,
        start=lambda charge: charge == 3,
        laws={
            "charge": charging,
            "price": lambda price: d.drift(prices, price, swing),
            "sky": lambda sky: d.drift(list(skies), sky, cloud),
            "page": lambda page: d.cycle(pages, page, 0.4),
        },
        rewards={
            "trade": lambda price, buy: -price * buy * (1.0 if buy > 0 else resale),
            "ageing": lambda buy: -0.15 * buy**2,
        },
        noise={"trade": 0.7},
    )


@with_rates(slip=0.1, misleading={"prize": 0.0})
def five_rooms(slip: float, prize: float = 1.0) -> FactoredTask:
    """`envs.five_rooms`, as (x, y). The 16 squares of its walls are states that nothing reaches."""
    width, height, door = 29, 5, 2
    moves = {"left": (-1, 0), "right": (1, 0), "down": (0, 1), "up": (0, -1)}
    start, decoy, goal = (14, door), (2, door), (26, door)

    def is_floor(x: int, y: int) -> bool:
        return 0 <= x < width and 0 <= y < height and (x % 6 != 5 or y == door)

    def walk(x: int, y: int, move: str) -> Chances:
        ways = {name: (x + dx, y + dy) for name, (dx, dy) in moves.items()}
        if (x, y) == goal or not is_floor(x, y) or not is_floor(*ways[move]):
            return [((x, y), 1.0)]
        others = [place for name, place in ways.items() if name != move and is_floor(*place)]
        return [(ways[move], 1 - slip), *((place, slip / len(others)) for place in others)]

    def rule(state: Values) -> Values:
        """Head right, but skirt the middle of each room on the way."""
        x, y = state["x"], state["y"]
        row = 0 if x < 24 and 1 <= x % 6 <= 2 and x != start[0] else door
        if y != row:
            return {"move": "up" if y > row else "down"}
        return {"move": "right" if x < goal[0] else "left"}

    return FactoredTask(
        states={"x": range(width), "y": range(height)},
        actions={"move": list(moves)},
        horizon=30,
        baseline=rule,
        start=lambda x, y: (x, y) == start,
        laws={("x", "y"): walk},
        rewards={"place": lambda x, y: {start: 0.01, decoy: 0.1, goal: prize}.get((x, y), 0.0)},
    )


@with_rates(
    cutting=1.0, welding=0.8, jam=0.1, mending=0.4, misleading={"cutting": 2.5, "welding": 0.1}
)
def assembly_line(cutting: float, welding: float, jam: float, mending: float) -> FactoredTask:
    """Parts are cut, then welded, so one queue's loss is the other's gain. A helper joins one."""
    room = 9

    def flow(uncut: int, cut: int, welder: str, release: int, helper: str) -> Chances:
        cuts = d.poisson(cutting * (2 if helper == "cutter" else 1), min(uncut, room - cut, 3))
        welds = d.poisson(weld_pace(welder, helper), min(cut, 3))
        return [
            ((min(uncut - moved + release, room), cut + moved - done), chance)
            for (moved, done), chance in d.independent(cuts, welds)
        ]

    def weld_pace(welder: str, helper: str) -> float:
        return welding * (2 if helper == "welder" else 1) * (welder == "running")

    def jams(welder: str, helper: str) -> Chances:
        change = jam if welder == "running" else mending * (1.8 if helper == "welder" else 1)
        return d.cycle(["running", "jammed"], welder, change)

    def rule(state: Values) -> Values:
        helper = "cutter" if state["uncut"] >= state["cut"] else "welder"
        return {"release": 2 * (state["uncut"] < 3), "helper": helper}

    return FactoredTask(
        states={"uncut": range(room + 1), "cut": range(room + 1), "welder": ["running", "jammed"]},
        actions={"release": [0, 1, 2], "helper": ["home", "cutter", "welder"]},
        horizon=24,
        baseline=rule,
        allowed=lambda s, a: s["uncut"] + a["release"] <= room,
        start=lambda uncut, cut, welder: uncut <= 2 and cut <= 2 and welder == "running",
        laws={("uncut", "cut"): flow, "welder": jams},
        rewards={
            "shipped": lambda uncut, cut, release, next_uncut, next_cut: (
                8 * (uncut + cut + release - next_uncut - next_cut)
            ),
            "material": lambda release: -2 * release,
            "uncut": lambda uncut: -0.25 * uncut,
            "cut": lambda cut: -0.4 * cut,
            "wages": lambda helper: -1.0 * (helper != "home"),
        },
    )


def taxi() -> FactoredTask:
    """Dietterich's Taxi, with the rules and the numbering of Gymnasium's."""
    stands = {"red": (0, 0), "green": (0, 4), "yellow": (4, 0), "blue": (4, 3)}
    stand_at = {place: name for name, place in stands.items()}
    walled_east = {(0, 1), (1, 1), (3, 0), (4, 0), (3, 2), (4, 2)}

    def across(row: int, column: int, move: str) -> Chances:
        east = move == "east" and (row, column) not in walled_east
        west = move == "west" and (row, column - 1) not in walled_east
        return [(d.clip(column + east - west, 4), 1.0)]

    def carried(row: int, column: int, passenger: str, move: str) -> str:
        stand = stand_at.get((row, column))
        if move == "pick up" and passenger == stand:
            return "aboard"
        return stand if move == "drop off" and passenger == "aboard" and stand else passenger

    def delivers(passenger: str, destination: str, next_passenger: str) -> bool:
        return passenger == "aboard" and next_passenger == destination

    def rule(state: Values) -> Values:
        """Drive straight at the target, and so sometimes into a wall."""
        aboard = state["passenger"] == "aboard"
        row, column = stands[state["destination" if aboard else "passenger"]]
        if column != state["column"]:
            return {"move": "east" if column > state["column"] else "west"}
        if row != state["row"]:
            return {"move": "south" if row > state["row"] else "north"}
        return {"move": "drop off" if aboard else "pick up"}

    return FactoredTask(
        states={
            "row": range(5),
            "column": range(5),
            "passenger": [*stands, "aboard"],
            "destination": list(stands),
        },
        actions={"move": ["south", "north", "east", "west", "pick up", "drop off"]},
        horizon=30,
        baseline=rule,
        start=lambda passenger, destination: passenger not in ("aboard", destination),
        laws={
            "row": lambda row, move: [
                (d.clip(row + (move == "south") - (move == "north"), 4), 1.0)
            ],
            "column": across,
            "passenger": lambda row, column, passenger, move: [
                (carried(row, column, passenger, move), 1.0)
            ],
            "destination": lambda destination: [(destination, 1.0)],
        },
        rewards={
            "step": lambda passenger, move, next_passenger: (
                -10 if move in ("pick up", "drop off") and passenger == next_passenger else -1
            ),
            "fare": lambda passenger, destination, next_passenger: (
                21 * delivers(passenger, destination, next_passenger)
            ),
        },
        ends=delivers,
    )
