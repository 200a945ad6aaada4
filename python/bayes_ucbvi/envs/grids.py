"""Grid worlds from text maps."""

import textwrap
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core.objective import Steps, checked_horizon
from bayes_ucbvi.models.data import Grid
from bayes_ucbvi.models.layout import require_room
from bayes_ucbvi.models.mdp import MDP

_MOVES = ((0, -1), (0, 1), (1, 0), (-1, 0))  # left, right, down, up
_WALL, _FLOOR, _START = "#", ".", "S"
_TWO_ROOMS = """
    S..#...
    .......
    ...#..G
"""


def grid_world(
    text: str = _TWO_ROOMS,
    *,
    horizon: Steps | None = None,
    slip: float = 0.1,
    rewards: Mapping[str, float] | None = None,
    absorbing: str = "G",
    terminal: str = "X",
) -> MDP:
    """A walk on a map of walls `#`, floor `.`, starts `S` and other marks of your choice.

    States run in reading order. Actions 0 to 3 move left, right, down and up. A move into a wall
    stays put; any other goes, with probability `slip`, to another open neighbour instead.

    Args:
        text: The map, one line a row. With several `S`, each is as likely.
        horizon: By default twice the map's height plus twice its width.
        rewards: What a step spent on each mark pays, by default `{"G": 1}`. A terminal mark pays
            once, on entry.
        absorbing: The marks that cannot be left.
        terminal: The marks whose entry ends the episode.
    """
    slip = checks.number("slip", slip, 0, 1)
    rewards = {"G": 1.0} if rewards is None else rewards
    marks = _parse(text, {_WALL, _FLOOR, _START, *rewards, *absorbing, *terminal})
    horizon = checked_horizon(2 * sum(marks.shape) if horizon is None else horizon)
    positions = np.argwhere(marks != _WALL)
    mark = marks[marks != _WALL]
    pay = np.zeros(len(mark))
    for symbol, amount in rewards.items():
        pay[mark == symbol] = checks.number(f"the reward of {symbol!r}", amount)
    ends = np.isin(mark, list(terminal))

    state = np.arange(len(mark))
    numbers = np.full(np.add(marks.shape, 2), -1)  # with a border of walls
    numbers[1:-1, 1:-1][marks != _WALL] = state
    beside = np.stack([numbers[tuple((positions + 1 + move).T)] for move in _MOVES], axis=1)
    beside[np.isin(mark, list(absorbing))] = -1
    next_state = np.where(beside < 0, state[:, None], beside)[:, None, :]
    return MDP.from_outcomes(
        state[:, None, None],
        np.arange(len(_MOVES))[:, None],
        next_state,
        _directions(beside >= 0, slip),
        (pay * ~ends)[:, None, None] + (pay * ends)[next_state],
        horizon=horizon,
        initial_state=(mark == _START) / np.sum(mark == _START),
        terminal=ends,
        grid=Grid(marks.shape, positions, np.array(_MOVES)),
    )


def five_rooms(*, rooms: int = 5, size: int = 5, horizon: Steps = 30, slip: float = 0.1) -> MDP:
    """Square rooms in a row, joined by doors: the experiment of Tiapkin et al. (2022).

    The start, in the middle room, pays 0.01 a step. The centre of the left room pays 0.1, and
    that of the right room, which is absorbing, pays 1.
    """
    rooms = checks.integer("rooms", rooms, 3, limits.STATES)
    size = checks.integer("size", size, 1, limits.STATES)
    horizon = checked_horizon(horizon)
    require_room(rooms * size * (size + 1) * len(_MOVES) ** 2)
    centres = {0: "g", rooms // 2: _START, rooms - 1: "G"}
    before, after = _FLOOR * (size // 2), _FLOOR * ((size - 1) // 2)
    lines = [_WALL.join([_FLOOR * size] * rooms)] * size
    lines[size // 2] = _FLOOR.join(before + centres.get(r, _FLOOR) + after for r in range(rooms))
    rewards = {_START: 0.01, "g": 0.1, "G": 1.0}
    return grid_world("\n".join(lines), horizon=horizon, slip=slip, rewards=rewards)


def _parse(text: str, known: set[str]) -> NDArray[np.str_]:
    if not isinstance(text, str):
        raise InputError(f"the map must be text, not {type(text).__name__}")
    require_room(len(text) * len(_MOVES) ** 2)
    lines = [line.rstrip() for line in textwrap.dedent(text).strip("\r\n").splitlines()]
    for row, line in enumerate(lines, 1):
        if len(line) != len(lines[0]):
            raise InputError(f"row {row} of the map has {len(line)} marks, not {len(lines[0])}")
        if unknown := set(line) - known:
            raise InputError(
                f"row {row} of the map has the mark {min(unknown)!r}, "
                f"which is not one of {' '.join(sorted(known))}: give it a reward"
            )
    if _START not in text:
        raise InputError(f"the map has no start: mark one place {_START}")
    return np.array([list(line) for line in lines])


def _directions(passable: NDArray[np.bool_], slip: float) -> NDArray[np.float64]:
    """Return `(S, actions, directions)`: the probability of going each way that is open."""
    aimed = np.eye(len(_MOVES), dtype=np.bool_)
    astray = passable[:, :, None] & passable[:, None, :] & ~aimed
    others = astray.sum(2, keepdims=True)
    chances = np.where(aimed, 1 - slip * (others > 0), astray * slip / np.maximum(others, 1))
    return np.asarray(chances, np.float64)
