"""Setting prices."""

import math

from bayes_ucbvi.reproduce.advisor_suite.chances import drift, independent, poisson
from bayes_ucbvi.reproduce.advisor_suite.factors import Chances
from bayes_ucbvi.reproduce.advisor_suite.task import FactoredTask, with_rates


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
    markets, rivals = (
        {"weak": 0.5, "normal": 1.0, "strong": 1.7},
        {"cheap": 4, "level": 7, "dear": 10},
    )

    def left(seats: int, market: str, rival: str, fare: int) -> Chances:
        share = 1 / (1 + math.exp(sensitivity * (1.6 * fare - rivals[rival] - 3)))
        sales = poisson(visitors * markets[market] * share, min(seats, 8))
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
            "market": lambda market: drift(list(markets), market, swing),
            "rival": answer,
        },
        rewards={"sales": lambda seats, fare, next_seats: fare * (seats - next_seats)},
        ends=lambda next_seats: next_seats == 0,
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
        gone = poisson(clients * leaving * (price / 3) ** 2, min(clients, 6))
        both = independent(poisson(joining * reach * 3 / price, 5), gone)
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
            "economy": lambda economy: drift(list(economies), economy, swing),
        },
        rewards={
            "fees": lambda clients, price: clients * (price - 1.0),
            "adverts": lambda advert: -6.0 * (advert == "on"),
        },
        noise={"fees": 2.0},
    )
