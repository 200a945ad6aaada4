"""Which column of a log holds what."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.files import end_flags
from bayes_ucbvi.files.header import USUAL_TITLES, Wanted, checked_titles, title_key
from bayes_ucbvi.files.sheet import Sheet
from bayes_ucbvi.files.sources import read_sheet

Names = str | Sequence[str] | None

_USUAL = USUAL_TITLES | {
    "episode": ["episode", "episode_id"],
    "step": ["step", "timestep"],
    "terminated": ["terminated"],
}
_ROLES = *_USUAL, "cost", "unit", "time"
_HINT = (
    "Name yours with --state, --action, --reward or --cost, --unit, --time and --column "
    "NAME=TITLE, or with those keywords in Python"
)


def roles(kind: str, count: int) -> list[str]:
    """What the columns of a state, an action or a next state go by in a `Sheet`."""
    return [kind + f" {place + 1}" * bool(place) for place in range(count)]


@dataclass(frozen=True)
class Titles:
    """For each role, the titles that its column may have. Build one with `of`."""

    states: list[str]
    actions: list[str]
    choices: dict[str, list[str]]
    required: list[str]
    named: frozenset[str] = field(default_factory=frozenset)  # the roles that the user gave

    @classmethod
    def of(
        cls,
        state: Names = None,
        action: Names = None,
        reward: str | None = None,
        cost: str | None = None,
        unit: str | None = None,
        time: str | None = None,
        columns: Mapping[str, str] | None = None,
        allowed: str | None = None,
    ) -> "Titles":
        states = _listed("state", state)
        later = [f"next_{title}" for title in states]
        given = checked_titles(columns, list(dict.fromkeys([*_ROLES, *later])))
        single = {"reward": reward, "cost": cost, "unit": unit, "time": time, "allowed": allowed}
        given |= {role: _listed(role, [t]) for role, t in single.items() if t is not None}
        for loose, strict in ("unit", "episode"), ("time", "step"):
            if loose in given and title_key(given[loose][0]) == strict and strict not in given:
                given[strict] = given.pop(loose)
        states = states or given.get("state", [])
        actions = _listed("action", action) or given.get("action", [])
        for kind, titles in ("state", states), ("action", actions):
            given |= {r: [t] for r, t in zip(roles(kind, len(titles)), titles, strict=True)}
        usual = dict(_USUAL)
        for role, title in zip(roles("next_state", len(states)), states, strict=True):
            if f"next_{title}" in given:
                given[role] = given.pop(f"next_{title}")
            generic = _USUAL["next_state"] if len(states) == 1 else []
            usual[role] = [f"next_{title}", f"{title}_next", *generic]
        if "cost" in given:
            del usual["reward"]
        if "time" in given:
            del usual["step"]
        _require_distinct([titles[0] for titles in given.values()])
        needed = ["state", "action", *["reward"] * ("cost" not in given)]
        required = list(dict.fromkeys([*needed, *given]))
        return cls(
            states or ["state"], actions or ["action"], usual | given, required, frozenset(given)
        )

    def read(self, table: Any, sheet: str | None = None, *, others: bool = False) -> Sheet:
        """With `others`, the first rows of the remaining columns are read too."""
        optional = [role for role in self.choices if role not in self.required]
        wanted = Wanted(
            self.required, optional, self.choices, end_flags.may_mark_ends, others, _HINT
        )
        found = read_sheet(table, wanted, sheet)
        later = roles("next_state", len(self.states))
        missing = [role for role in later if role not in found.columns]
        if 0 < len(missing) < len(later):
            raise InputError(
                "the log has some of the next state's columns, but not "
                f"{self.choices[missing[0]][0]} ({found.any_column.path})"
            )
        return found


def _listed(role: str, given: Any) -> list[str]:
    if given is None:
        return []
    titles = list(given) if isinstance(given, list | tuple) else [given]
    if not all(isinstance(title, str | int) and str(title).strip() for title in titles):
        raise InputError(f"{role} must name a column by its title, not {titles!r}")
    return [str(title).strip() for title in titles]


def _require_distinct(titles: list[str]) -> None:
    keys = [title.casefold() for title in titles]
    if twice := [title for title, key in zip(titles, keys, strict=True) if keys.count(key) > 1]:
        raise InputError(f"the column {twice[0]} would mean two things: name it only once")
