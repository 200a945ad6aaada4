"""A model's files: the whole of it as `.npz`, or its outcomes as a table."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import compress
from numbers import Real
from typing import Any

import numpy as np

from bayes_ucbvi.base.errors import InputError, warn
from bayes_ucbvi.core.arrays import Flags, Floats
from bayes_ucbvi.core.objective import Steps
from bayes_ucbvi.files import end_flags, values
from bayes_ucbvi.files.archive import read_archive, reading, write_archive
from bayes_ucbvi.files.atomic import StrPath
from bayes_ucbvi.files.header import USUAL_TITLES, Wanted, checked_titles, title_key
from bayes_ucbvi.files.inputs import note_saved
from bayes_ucbvi.files.labels import find, look_alike, numbered
from bayes_ucbvi.files.sheet import Column, Sheet
from bayes_ucbvi.files.sources import read_sheet, suffix
from bayes_ucbvi.files.tables import write_csv
from bayes_ucbvi.models.data import ModelData
from bayes_ucbvi.models.layout import Names
from bayes_ucbvi.models.options import NOT_GIVEN, Start
from bayes_ucbvi.models.outcomes import PairError
from bayes_ucbvi.models.record import from_record, to_record

_COLUMNS = ("state", "action", "next_state", "probability")
_TITLES = {
    "probability": ["probability", "prob", "p", "transition_probability"],
    "cost": ["cost", "costs"],
}
_COSTLY = "^(?!.*(profit|net|after|less|saving|saved)).*(cost|loss|penalt|expense)"  # of a title
_ROWS_AT_ONCE = 2**16
_NAME_COMPARISONS = 10_000


def load_model(
    path: Any,
    horizon: Steps | None,
    initial_state: Start | None,
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
) -> ModelData:
    """Read a stored model, or a table with one row for each outcome."""
    if suffix(path) != ".npz":
        named = checked_titles(columns, [*_COLUMNS, "reward", "cost", "step", "terminated"])
        amounts = [] if named.keys() & {"reward", "cost"} else ["reward", "cost"]
        optional = [name for name in (*amounts, "step", "terminated") if name not in named]
        required, titles = list(dict.fromkeys([*_COLUMNS, *named])), USUAL_TITLES | _TITLES | named
        hint = "Name yours with --column NAME=TITLE, or columns= in Python"
        wanted = Wanted(required, optional, titles, hint=hint)
        table = read_sheet(path, wanted, sheet, decimal=decimal)
        if amounts and len(table.columns.keys() & amounts) != 1:
            raise InputError(
                "the table needs just one column for a reward or for a cost. Name either, or both "
                f"for their difference, as in --column cost=TITLE ({table.any_column.path})"
            )
        return _from_sheet(_without_notes(table), horizon, initial_state)
    if columns or sheet:
        raise InputError(f"{path} is a stored model, which has no columns or sheets to name")
    record = read_archive(path, "model")
    with reading(path):
        mdp = from_record(*record)
    return mdp.with_options(horizon, initial_state)


def save_model(mdp: ModelData, path: StrPath) -> None:
    if suffix(path) == ".npz":
        write_archive(path, "model", *to_record(mdp))
    elif suffix(path) == ".csv":
        ends = ["terminated"] if mdp.outcomes.terminated.any() else []
        header = [*_COLUMNS, "reward", *(["step"] if mdp.stage_dependent else []), *ends]
        write_csv(path, header, _rows(mdp, header))
        note_saved(path)
    else:
        raise InputError(f"a model's path must end in .npz or .csv, not {os.fspath(path)!r}")


def _without_notes(sheet: Sheet) -> Sheet:
    """Drop totals and notes: rows with no action, no next state and no state of the model."""
    state, action, later = (sheet.columns[name] for name in _COLUMNS[:3])
    if (bare := action.blank() & later.blank()).all() or not bare.any():
        return sheet
    known = {*state.only(~bare).texts, *later.only(~bare).texts} - {""}
    return sheet.only(~bare | state.marks(known.__contains__))


def _probabilities_and_rewards(sheet: Sheet) -> tuple[Floats, Any]:
    """Return the two columns. A cost counts as a negative reward, so that it is minimised."""
    names = [name for name in ("probability", "reward", "cost") if name in sheet.columns]
    found = dict(zip(names, values.numbers(sheet, *names), strict=True))
    for name, other, sign in ("reward", "cost", 1), ("cost", "reward", -1):
        if name in found and (sign * found[name]).min() >= 0 and found[name].any():
            column = sheet.columns[name]
            if name == "cost" or re.search(_COSTLY, title_key(column.title)):
                raise InputError(
                    f"with {column.name} as the {name}, the dearest action would be the best: "
                    f"name it as the {other}, or give it another title ({column.path})"
                )
    return found["probability"], found.get("reward", 0.0) - found.get("cost", 0.0)


def _from_sheet(sheet: Sheet, horizon: Steps | None, initial_state: Start | None) -> ModelData:
    columns, path = sheet.columns, sheet.any_column.path
    probability, reward = _probabilities_and_rewards(sheet)
    step = values.steps(sheet)[0] if "step" in columns else None
    terminated = end_flags.terminated(sheet)

    def model(merge: bool) -> ModelData:
        merged: list[str] = []
        states = columns["state"], columns["next_state"]
        _, state_names, (state, next_state) = numbered(states, merge=merge, tell=merged.append)
        _, action_names, (action,) = numbered([columns["action"]], merge=merge, tell=merged.append)
        if initial_state is not None:
            start = _start(initial_state, state_names)
        elif state_names:
            start = int((state if step is None else state[step == 0]).min())
        else:
            start = NOT_GIVEN
        try:
            mdp = ModelData.from_outcomes(
                *(state, action, next_state, probability, reward),
                horizon=horizon,
                step=step,
                terminated=terminated,
                initial_state=start,
                state_names=state_names,
                action_names=action_names,
            )
        except PairError as error:
            raise PairError(f"{error} ({columns['state'].where(error.rows.tolist())})") from None
        except InputError as error:
            raise InputError(f"{error} ({path})") from None
        for sentence in merged:
            warn(sentence)
        _check_endings(mdp, next_state, terminated, columns["next_state"])
        if initial_state is None and state_names:
            warn(
                f"no initial state was given, so episodes start in {state_names[start]!r}, "
                f"the first in sorted order ({path})"
            )
        return mdp

    try:
        return model(merge=True)
    except PairError:
        # Where `Low` and `low`, or 2 and 2.0, each have all their outcomes, they are two labels.
        with suppress(InputError):
            return model(merge=False)
        raise


def _check_endings(mdp: ModelData, next_state: Any, terminated: Flags, column: Column) -> None:
    """Refuse a slip in `next_state`, whose state has no rows and would end the episode."""
    if (names := mdp.state_names) is None:
        return
    unmarked = mdp.terminal[next_state] & ~terminated
    others = list(compress(names, ~mdp.terminal))
    for end in np.unique(next_state[unmarked])[: _NAME_COMPARISONS // len(names)]:
        first_line = re.split("[\t\r\n]", names[end])[0]
        if meant := look_alike(first_line, others):
            entries = np.flatnonzero(unmarked & (next_state == end)).tolist()
            message = (
                f"{names[end]!r} has no rows of its own, so it ends the episode: if it is not a "
                f"slip for {meant!r}, say so in a column terminated ({column.where(entries)})"
            )
            letters, others_letters = Counter(first_line), Counter(meant)
            if max((letters - others_letters).total(), (others_letters - letters).total()) <= 1:
                raise InputError(message)  # one letter is wrong, or out of place
            warn(message)


def _start(given: Any, names: Names) -> Any:
    """Return the start. Where states are labelled 1, 2 and 3, the start 1 means that label."""
    if isinstance(given, Mapping):
        return {_start(state, names): weight for state, weight in given.items()}
    if isinstance(given, str | Real) and (found := find(str(given), names)) is not None:
        return found
    return given


def _rows(mdp: ModelData, header: list[str]) -> Iterator[tuple[Any, ...]]:
    outcomes, pairs = mdp.outcomes, mdp.outcomes.pairs()
    source = pairs // mdp.actions % mdp.states
    # A terminal state needs rows of its own only if it would otherwise be missing from the file.
    implied = np.zeros(mdp.states, np.bool_)
    implied[outcomes.next_state[~mdp.terminal[source]]] = True
    kept = np.flatnonzero(~(implied & mdp.terminal)[source])
    states = np.array(mdp.state_names or range(mdp.states), object)
    actions = np.array(mdp.action_names or range(mdp.actions), object)
    for entries in np.split(kept, range(_ROWS_AT_ONCE, len(kept), _ROWS_AT_ONCE)):
        step, state, action = np.unravel_index(pairs[entries], mdp.layout.shape)
        columns = {
            "state": states[state],
            "action": actions[action],
            "next_state": states[outcomes.next_state[entries]],
            "probability": outcomes.probability[entries],
            "reward": outcomes.reward[entries],
            "step": step,
            "terminated": outcomes.terminated[entries].astype(int),
        }
        yield from zip(*(columns[name].tolist() for name in header), strict=True)
