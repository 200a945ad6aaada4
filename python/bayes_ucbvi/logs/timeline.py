"""A log's rows as transitions, under the objective that its shape implies."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core.arrays import Flags, Floats, Indices
from bayes_ucbvi.core.objective import Objective, is_infinite
from bayes_ucbvi.core.transitions import Transitions
from bayes_ucbvi.core.variables import ROUNDING
from bayes_ucbvi.logs.records import LogRecords, places_in_runs
from bayes_ucbvi.logs.spacing import Spacing, spacing_of

_SELDOM = 0.1
_LONG = 4  # horizons, from which an episode is taken for a long run and not for a slip


@dataclass(frozen=True, eq=False)
class Timeline:
    """A log's rows, each linked to the state that it led to. Arrays are `(rows,)`.

    Attributes:
        states: The state of every row, followed by the next states that rows give themselves.
            NaN where one is blank.
        after: The place in `states` of each row's next state, or -1 if that is not known.
        decides: The rows that have a state, an action and a reward.
        notes: Lines for the account of the data.
    """

    records: LogRecords
    spacing: Spacing
    states: Floats
    after: Indices
    decides: Flags
    notes: list[str]

    @classmethod
    def of(cls, records: LogRecords, period: Any) -> "Timeline":
        """Link the rows, whose spacing is the user's `period` unless that is None."""
        spacing = spacing_of(records, period)
        records, notes = _realigned(records, spacing.leads_on)
        states, has_state = records.matrix("state"), ~records.blank("state")
        following = np.arange(1, len(records) + 1)
        after = np.where(spacing.leads_on & np.roll(has_state, -1), following, -1)
        stated = ~records.blank("next_state") & bool(records.of_kind("next_state"))
        if stated.any():
            after[stated] = len(records) + np.arange(stated.sum())
            states = np.vstack([states, records.matrix("next_state")[stated]])
        acts = ~(records.blank("action") | np.isnan(records.reward))
        decides = has_state & acts & (records.weight > 0) & ~records.blank("propensity")
        if not decides.any():
            source, needed = records.account.sources[-1], records.of_kind("state", "action")
            empty = (each.title for each in needed if np.isnan(each.values).all())
            title = next(empty, records.layout.reward_title)
            raise InputError(f"no row of {source} holds a whole decision: see the column {title}")
        goes_on = records.terminated & np.append(~records.starts[1:] & acts[1:], False)
        if goes_on.any():
            where = records.where([int(goes_on.argmax())])
            raise InputError(f"an episode goes on after it has terminated: mend either ({where})")
        return cls(records, spacing, states, after, decides, notes)

    def states_at(self, entry: Indices) -> Floats:
        """Return the states of some rows, which are in order: with no copy, if they are all."""
        return self.states[: len(entry)] if len(entry) == len(self.records) else self.states[entry]

    def objective(self, horizon: Any, discount: Any, average: Any) -> Objective:
        """Return the objective. Episodes set the horizon, and with none the average counts."""
        shape, ends = self.records.layout.shape, bool(self.records.terminated.any())
        if horizon is None and not average:
            if shape == "steps" and ends and discount is None:
                raise InputError(
                    f"some rows of {self.records.account.sources[0]} are terminated, but nothing "
                    "says how long an episode is: give --horizon or --discount, or the columns "
                    "episode and step"
                )
            longest = int(self.places(math.inf)[0][self.decides].max()) + 1
            horizon = {"episodes": longest, "decisions": 1}.get(shape, math.inf)
        if average is None:
            average = is_infinite(horizon) and discount is None and not ends
        return Objective.checked(horizon, discount, average)

    def places(self, horizon: float, cuts: bool = True) -> tuple[Indices, bool]:
        """Return each row's step in its run, and whether the runs are episodes.

        Times that count from 0 or 1 and fit the horizon are steps. Episodes that are longer than
        the horizon are refused, unless it `cuts` them and they are long.
        """
        records, time = self.records, self.records.time - self.records.time.min()
        counts = records.layout.clock == "counts" and records.time.min() in (0, 1)
        if counts and not (time % 1).any() and time[self.decides].max() < horizon < math.inf:
            return time.astype(np.int64), True
        by_step = records.layout.clock == "steps"
        place = records.time.astype(np.int64) if by_step else places_in_runs(records.unit)
        episodic, late = records.layout.shape == "episodes", self.decides & (place >= horizon)
        lengths = np.bincount(records.unit)
        is_long = len(lengths) == 1 or np.median(lengths) >= _LONG * horizon
        if episodic and late.any() and not (cuts and is_long):
            entry = int(late.argmax())
            raise InputError(
                f"step {place[entry] + records.layout.first_step} is past the horizon of "
                f"{horizon} steps ({records.where([entry])})"
            )
        return place, episodic

    def transitions(self, entry: Indices, horizon: float, **columns: Any) -> Transitions:
        """Return these rows as transitions, with runs cut into stretches of one horizon.

        `columns` are the `action`, and any other that is not as the log has it.
        """
        records, (place, episodic) = self.records, self.places(horizon)
        place, run = place[entry], records.unit[entry]
        if not len(entry):
            raise InputError(
                f"no row of {records.account.sources[-1]} is followed by another of its unit, and "
                "none gives a next state: check --unit, --time and --period, or give --horizon 1"
            )
        if not (episodic and place.max() < horizon < math.inf):
            place = places_in_runs(run)
            place = place if is_infinite(horizon) else place % int(horizon)
        state = self.states_at(entry)
        after = np.where(self.after < 0, np.arange(len(records)), self.after)
        next_state = state if horizon == 1 else self.states[after[entry]]
        own = {name: getattr(records, name)[entry] for name in ("reward", "terminated", "weight")}
        return Transitions.of(
            step=place,
            state=state,
            next_state=next_state,
            episode=np.cumsum((np.diff(run, prepend=-1) != 0) | (place == 0)) - 1,
            info={series.name: series.values[entry] for series in records.of_kind("limit")},
            **own | columns,
        )


def require_fit(
    rows: LogRecords,
    ends_early: Flags,
    objective: Objective,
    reward_range: tuple[float, float] | None,
    terminates: bool | None,
) -> None:
    """Refuse the first of these rows that contradicts what the user said of the task."""
    low, high = reward_range or (-math.inf, math.inf)
    least, most = low - ROUNDING * abs(low), high + ROUNDING * abs(high)
    if (outside := (rows.reward < least) | (rows.reward > most)).any():
        entry = int(outside.argmax())
        raise InputError(
            f"reward {rows.reward[entry]:.12g} is outside the reward range, {low:.12g} to "
            f"{high:.12g} ({rows.where([entry])})"
        )
    if ends_early.any() and (objective.average or terminates is False):
        said = (
            "an average is over runs that never end" if objective.average else "terminates is False"
        )
        where = rows.where([int(ends_early.argmax())])
        raise InputError(f"{said}, but an episode terminates before the horizon ({where})")


def _realigned(records: LogRecords, leads_on: Flags) -> tuple[LogRecords, list[str]]:
    """Move back by one row the actions and rewards that stand beside the state they led to.

    Such a log lacks them in the first row of each run, and seldom elsewhere. Also returns a note
    for the account, if any were moved.
    """
    firsts, others = records.starts & leads_on, ~records.starts

    def is_late(blank: Flags) -> bool:
        tolerated = _SELDOM * (firsts.sum() > 1)
        return bool(blank[firsts].mean() > 1 - _SELDOM and blank[others].mean() <= tolerated)

    def moved(column: Any, filler: float = np.nan) -> Floats:
        return np.where(leads_on, np.roll(column, -1), filler)

    if not firsts.any() or records.layout.shape == "decisions":
        return records, []
    late_action = is_late(records.blank("action"))
    if not (late_action or is_late(np.isnan(records.reward))):
        return records, []
    paid = records.reward[firsts & records.blank("action")]
    if records.of_kind("next_state") or np.nan_to_num(paid).any():
        raise InputError(
            "the first row of each run has no action or no reward, so the others may be a row "
            "late: put each action and its reward beside the state in which it was taken, or "
            f"delete those first rows ({records.where([int(firsts.argmax())])})"
        )
    kinds = ("action", "propensity", "limit") if late_action else ("limit",)
    series = [s._replace(values=moved(s.values)) if s.kind in kinds else s for s in records.series]
    reward, terminated = moved(records.reward), moved(records.terminated * 1.0, 0) > 0
    what = "action and reward" if late_action else "reward"
    note = f"the first rows have no {what}, so each is taken to be that of the row before"
    return replace(records, series=tuple(series), reward=reward, terminated=terminated), [note]
