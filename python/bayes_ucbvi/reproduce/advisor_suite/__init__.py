"""The tasks on which the advisor is tested. No default was chosen on the test half."""

from collections.abc import Callable

from bayes_ucbvi.reproduce.advisor_suite import held_out_tasks, traps, tuning_tasks
from bayes_ucbvi.reproduce.advisor_suite.task import FactoredTask

TUNING: dict[str, Callable[[], FactoredTask]] = {
    "shop": tuning_tasks.shop,
    "help desk": tuning_tasks.help_desk,
    "two pumps": tuning_tasks.two_pumps,
    "seats": tuning_tasks.seats,
    "battery": tuning_tasks.battery,
    "assembly line": tuning_tasks.assembly_line,
    "taxi": tuning_tasks.taxi,
    "five rooms": tuning_tasks.five_rooms,
    "scrambled": traps.scrambled,
    "hidden well": traps.hidden_well,
}
TEST: dict[str, Callable[[], FactoredTask]] = {
    "two products": held_out_tasks.two_products,
    "bicycles": held_out_tasks.bicycles,
    "press": held_out_tasks.press,
    "subscriptions": held_out_tasks.subscriptions,
    "reservoirs": held_out_tasks.reservoirs,
    "towers": held_out_tasks.towers,
    "scrambled codes": traps.scrambled_codes,
    "hidden recipe": traps.hidden_recipe,
}
HALVES = {"tuning": TUNING, "test": TEST}
