"""The tasks on which the advisor is judged. Both halves were fixed before any tuning."""

from collections.abc import Callable

from bayes_ucbvi.reproduce.advisor_suite import (
    energy,
    machines,
    mazes,
    pricing,
    queues,
    stock,
    traps,
)
from bayes_ucbvi.reproduce.advisor_suite.task import FactoredTask

__all__ = ["HALVES", "TEST", "TUNING", "FactoredTask"]

TUNING: dict[str, Callable[[], FactoredTask]] = {
    "shop": stock.shop,
    "help desk": queues.help_desk,
    "two pumps": machines.two_pumps,
    "seats": pricing.seats,
    "battery": energy.battery,
    "five rooms": mazes.five_rooms,
    "scrambled": traps.scrambled,
    "hidden well": traps.hidden_well,
}
TEST: dict[str, Callable[[], FactoredTask]] = {
    "two products": stock.two_products,
    "assembly line": queues.assembly_line,
    "press": machines.press,
    "subscriptions": pricing.subscriptions,
    "reservoirs": energy.reservoirs,
    "taxi": mazes.taxi,
    "scrambled codes": traps.scrambled_codes,
    "hidden recipe": traps.hidden_recipe,
}
HALVES = {"tuning": TUNING, "test": TEST}
