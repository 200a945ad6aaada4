"""Two classic mazes, by their coordinates."""

from bayes_ucbvi.reproduce.advisor_suite.chances import clip
from bayes_ucbvi.reproduce.advisor_suite.factors import Chances, Values
from bayes_ucbvi.reproduce.advisor_suite.task import FactoredTask, with_rates

_MOVES = {"left": (-1, 0), "right": (1, 0), "down": (0, 1), "up": (0, -1)}


@with_rates(slip=0.1, misleading={"prize": 0.0})
def five_rooms(slip: float, prize: float = 1.0) -> FactoredTask:
    """`envs.five_rooms`, as (x, y). The 16 cells of its walls are states that nothing reaches."""
    width, height, door = 29, 5, 2
    start, decoy, goal = (14, door), (2, door), (26, door)

    def is_floor(x: int, y: int) -> bool:
        return 0 <= x < width and 0 <= y < height and (x % 6 != 5 or y == door)

    def walk(x: int, y: int, move: str) -> Chances:
        ways = {name: (x + dx, y + dy) for name, (dx, dy) in _MOVES.items()}
        if (x, y) == goal or not is_floor(x, y) or not is_floor(*ways[move]):
            return [((x, y), 1.0)]
        others = [cell for name, cell in ways.items() if name != move and is_floor(*cell)]
        return [(ways[move], 1 - slip), *((cell, slip / len(others)) for cell in others)]

    def rule(state: Values) -> Values:
        """Head right, but skirt the middle of each room on the way."""
        x, y = state["x"], state["y"]
        row = 0 if x < 24 and 1 <= x % 6 <= 2 and x != start[0] else door
        if y != row:
            return {"move": "up" if y > row else "down"}
        return {"move": "right" if x < goal[0] else "left"}

    return FactoredTask(
        states={"x": range(width), "y": range(height)},
        actions={"move": list(_MOVES)},
        horizon=30,
        baseline=rule,
        start=lambda x, y: (x, y) == start,
        laws={("x", "y"): walk},
        rewards={"cell": lambda x, y: {start: 0.01, decoy: 0.1, goal: prize}.get((x, y), 0.0)},
    )


def taxi() -> FactoredTask:
    """Dietterich's Taxi, with the rules and the numbering of Gymnasium's."""
    stands = {"red": (0, 0), "green": (0, 4), "yellow": (4, 0), "blue": (4, 3)}
    stand_at = {cell: name for name, cell in stands.items()}
    walled_east = {(0, 1), (1, 1), (3, 0), (4, 0), (3, 2), (4, 2)}

    def across(row: int, column: int, move: str) -> Chances:
        east = move == "east" and (row, column) not in walled_east
        west = move == "west" and (row, column - 1) not in walled_east
        return [(clip(column + east - west, 4), 1.0)]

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
            "row": lambda row, move: [(clip(row + (move == "south") - (move == "north"), 4), 1.0)],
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
