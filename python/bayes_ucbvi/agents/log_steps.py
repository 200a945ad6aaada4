"""A log's history as transitions, for a horizon or for none."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.agents.time_limit import Transitions, with_likely_ends, without_time_limit
from bayes_ucbvi.base.errors import InputError, warn
from bayes_ucbvi.core.objective import Objective, is_infinite
from bayes_ucbvi.files.sheet import Column
from bayes_ucbvi.logs.account import GAP, LAST, Account
from bayes_ucbvi.logs.history import History, places_in_runs
from bayes_ucbvi.logs.permissions import Permissions, describe

Codes = NDArray[np.int64]

_LONG = 4  # horizons, from which an episode is taken for a long run and not for a slip


class Steps(NamedTuple):
    """In order of run and time. `entry` places each in the history."""

    rows: Transitions
    entry: NDArray[np.intp]

    def take(self, chosen: Any) -> "Steps":
        if chosen.dtype == np.bool_ and chosen.all():
            return self
        return Steps(Transitions(*(column[chosen] for column in self.rows)), self.entry[chosen])


def objective_of(history: History, horizon: Any, discount: Any, average: Any) -> Objective:
    """Episodes set the horizon. With none, the long-run average counts."""
    ends = bool(history.terminated.any())
    if horizon is None and not average:
        if history.shape == "steps" and ends and discount is None:
            raise InputError(
                f"some rows of {history.source.path} are terminated, but nothing says how long an "
                "episode is: give --horizon or --discount, or the columns episode and step"
            )
        horizon = {"episodes": history.length, "decisions": 1}.get(history.shape, math.inf)
    if average is None:
        average = is_infinite(horizon) and discount is None and not ends
    return Objective.checked(horizon, discount, average)


def is_long_run(lengths: NDArray[np.integer], horizon: float) -> bool:
    """Whether episodes of these lengths may be cut into stretches as long as the horizon."""
    lengths = lengths[lengths > 0]
    return len(lengths) == 1 or bool(np.median(lengths) >= _LONG * horizon)


def steps_of(
    history: History, state: Codes, action: Codes, horizon: float, *, completes: bool = True
) -> Steps:
    """`state` codes the history's `states` and then its `next_states`; `action`, its `actions`.

    The rows that cannot be used are entered in the history's account. Unless it `completes`
    them, those are all that have no next state and do not terminate.
    """
    order = history.chains.order
    entry = order[history.acts[order]]
    after, run = history.after[entry], history.chains.run[entry]
    place, episodic = _places(history, horizon)
    place, length = place[entry], int(place[entry].max()) + 1
    if episodic and length > horizon and not (completes and is_long_run(np.bincount(run), horizon)):
        late = entry[place >= horizon].min()
        raise InputError(
            f"step {history.place[late] + history.chains.first_number} is past the horizon of "
            f"{horizon} steps ({history.source.where([late])})"
        )
    taken = action[history.acts.cumsum()[entry] - 1]
    arrives = state[np.where(after < 0, entry, after)]
    columns: Any = state[entry], taken, history.reward[entry], arrives, history.terminated[entry]
    rows = Transitions(place, *columns)  # type: ignore[arg-type]
    usable = (after >= 0) | rows.terminated | (horizon == 1)
    if completes and horizon > 1 and (after < 0).any():
        rows, usable = _completed(rows, after < 0, episodic, horizon)
    _note_cut_off(history, entry, run, usable)
    if not usable.any():
        raise InputError(
            f"no row of {history.source.path} is followed by another of its unit, and none gives "
            "a next state: check --unit, --time and --period, or give --horizon 1"
        )
    steps = Steps(rows, entry).take(usable)
    if episodic and length <= horizon < math.inf:
        return steps
    rows = steps.rows
    if episodic and rows.state.ndim == 1 and rows.step.max() == length - 1:
        rows = without_time_limit(rows, length)
    step: Any = places_in_runs(run[usable])
    return Steps(rows._replace(step=step if is_infinite(horizon) else step % horizon), steps.entry)


def _places(history: History, horizon: float) -> tuple[Codes, bool]:
    """Each row's step, and whether runs are episodes. Times that fit the horizon are steps."""
    number = history.chains.number
    if number is not None and number[history.acts].max() < horizon < math.inf:
        return number, True
    return history.place, history.shape == "episodes"


def _completed(
    rows: Transitions, unknown: NDArray[np.bool_], episodic: bool, horizon: float
) -> tuple[Transitions, NDArray[np.bool_]]:
    """The rows, and which are usable, where dropping all that lack a next state would mislead."""
    last = unknown & (rows.step == rows.step.max()) & (episodic and rows.step.max() > 0)
    usable = ~unknown | rows.terminated
    is_time_limit = last.sum() > 1 and rows.terminated[last].all()
    at_horizon = rows.step.max() + 1 == horizon
    if is_time_limit or at_horizon:
        usable &= ~last
    if rows.terminated[usable].any():
        # To keep the last rows that terminate and drop the others would overstate the endings.
        cut = ~usable & ~(last & (is_time_limit or at_horizon))
        rows, found = with_likely_ends(rows, cut, ~unknown & ~rows.terminated)
        usable |= found
    if at_horizon and last.any():
        # These show what practice does at the horizon. A state or action seen only there ends it.
        rows, found = with_likely_ends(rows, last, usable)
        earlier = np.isin(rows.state, rows.state[~last]) & np.isin(rows.action, rows.action[~last])
        rows = rows._replace(terminated=rows.terminated | (last & ~earlier))
        usable |= found | (last & ~earlier)
    return rows, usable


def _note_cut_off(
    history: History, entry: NDArray[np.intp], run: NDArray[np.intp], usable: NDArray[np.bool_]
) -> None:
    last = np.append(np.diff(run) != 0, True)
    for reason, chosen in (LAST, last), (GAP, ~last):
        marks = np.zeros(len(history.acts), np.bool_)
        marks[entry[chosen & ~usable]] = True
        history.account.note(reason, marks, history.source)


def obeying(
    permissions: Permissions, state: Any, action: Any, source: Column, entry: Any, noted: Account
) -> NDArray[np.bool_]:
    """Which steps take an allowed action. Any others are warned of, and entered in the account."""
    obeyed = permissions.obeyed(state, action) if permissions else np.ones(len(state), np.bool_)
    if not obeyed.any():
        raise InputError(f"no row of {source.path} takes an action that is allowed")
    if not obeyed.all():
        marks, first = np.zeros(len(source.rows), np.bool_), int(obeyed.argmin())
        marks[entry[~obeyed]] = True
        noted.note("with an action that is not allowed", marks, source)
        warn(
            f"{describe(permissions.actions, action[first])} where "
            f"{describe(permissions.states, state[first])}, which is not allowed: current practice "
            f"is judged without such rows ({source.where([int(entry[first])])})"
        )
    return obeyed
