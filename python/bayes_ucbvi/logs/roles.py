"""Which column of a log holds what, and the other settings by which it is read."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from numbers import Integral
from pathlib import Path
from typing import Any, TypeAlias

from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core.variables import plain
from bayes_ucbvi.files import sources
from bayes_ucbvi.files.header import USUAL_TITLES, Wanted, checked_titles, title_key
from bayes_ucbvi.files.sheet import Sheet

Titles: TypeAlias = str | Sequence[str] | None

_USUAL = USUAL_TITLES | {
    "episode": ["episode", "episode_id"],
    "step": ["step", "timestep"],
    "terminated": ["terminated"],
}
REST = "*"  # among the titles of `adjust` or `ignore`: every column with no other role
_SINGLE = "reward", "cost", "unit", "time", "weight", "propensity"
_TABLES = ".csv", ".tsv", ".txt", *sources.WORKBOOKS, *sources.PARQUET
_HINT = (
    "Name yours with --state, --action, --reward or --cost, --unit, --time and --column "
    "NAME=TITLE, or with those keywords in Python"
)


@dataclass(frozen=True)
class Roles:
    """The keywords of `Advisor.from_log` that say how to read a table.

    Attributes:
        strict: Whether a blank cell is an error and every value a label. None makes it so for a
            log of whole episodes: one with next states, whose columns need no naming.
    """

    state: Titles = None
    action: Titles = None
    reward: str | None = None
    cost: str | None = None
    unit: str | None = None
    time: str | None = None
    adjust: Titles = None
    ignore: Titles = None
    weight: str | None = None
    propensity: str | None = None
    limits: Mapping[str, Any] | None = None
    columns: Mapping[str, str] | None = None
    sheet: str | None = None
    dates: str | None = None
    decimal: str | None = None
    period: str | float | None = None
    bands: Mapping[str, Any] | None = None
    actions: Any = None
    allowed: Any = None
    only_tried: bool = False
    strict: bool | None = False
    horizon: Any = None
    discount: float | None = None
    average: bool | None = None

    @classmethod
    def taken_from(cls, keywords: dict[str, Any]) -> "Roles":
        """Return the roles among `keywords`, which keeps only the others."""
        return cls(**{f.name: keywords.pop(f.name) for f in fields(cls) if f.name in keywords})

    @property
    def untried_actions(self) -> list[str]:
        """The values that `actions` lists, or counts."""
        given = [self.actions] if isinstance(self.actions, str) else self.actions
        if given is None:
            return []
        if isinstance(given, Integral) or not isinstance(given, Iterable):
            given = range(checks.integer("actions", given, 1, limits.ACTIONS))
        labels = list(map(str, given))
        if not all(map(str.strip, labels)):
            raise InputError("each of actions must be a name that is not blank")
        return labels

    def for_later_tables(self, has_allowed_column: bool) -> dict[str, Any]:
        """Return, as JSON, the keywords that were given and that a later table takes by default."""
        names = *_SINGLE, "sheet", "dates", "decimal", "period"
        kept = {name: plain(getattr(self, name)) for name in names}
        kept |= {name: listed_titles(name, getattr(self, name)) for name in ("adjust", "ignore")}
        kept |= {"limits": dict.fromkeys(self.limits or ()), "columns": dict(self.columns or {})}
        kept["allowed"] = has_allowed_column and self.allowed
        return {name: value for name, value in kept.items() if value}

    def allowed_table(self, log: Any) -> tuple[Any, str | None] | None:
        """Return the table and sheet that `allowed` names, or None if it names no table."""
        if not isinstance(self.allowed, str) or Path(self.allowed).suffix.lower() in _TABLES:
            return None if self.allowed is None else (self.allowed, None)
        return (log, self.allowed) if sources.has_sheet(log, self.allowed) else None


@dataclass(frozen=True)
class LogSheet:
    """A table whose columns have been found.

    Attributes:
        sheet: Its columns go by `keys`, such as "state", "state 2" and "reward".
        titles: For each key, the titles that were looked for.
        named: The keys whose titles the user gave.
    """

    sheet: Sheet
    titles: dict[str, list[str]]
    named: frozenset[str]

    @classmethod
    def read(cls, table: Any, roles: Roles) -> "LogSheet":
        """Read `table`, which must have an action and a reward or a cost."""
        given = _given_titles(roles)
        if roles.allowed is not None and roles.allowed_table(table) is None:
            given["allowed"] = [roles.allowed]
        usual = dict(_USUAL)
        states = [given[key][0] for key in given if key.startswith("state")]
        for key, title in zip(keys("next_state", len(states)), states, strict=True):
            generic = _USUAL["next_state"] if len(states) == 1 else []
            usual[key] = [f"next_{title}", f"{title}_next", *generic]
        for replaced, by in ("reward", "cost"), ("step", "time"):
            if by in given:
                del usual[replaced]
        if roles.state is not None and not states:
            del usual["state"], usual["next_state"]
        firsts = [titles[0].casefold() for titles in given.values()]
        if twice := [t[0] for t in given.values() if firsts.count(t[0].casefold()) > 1]:
            raise InputError(f"the column {twice[0]} would mean two things: name it only once")
        required = list(dict.fromkeys([*given, "action", *["reward"] * ("cost" not in given)]))
        optional = [key for key in usual if key not in required]
        wanted = Wanted(required, optional, usual | given, hint=_HINT)
        sheet = sources.read_sheet(table, wanted, roles.sheet, decimal=roles.decimal)
        found = cls(sheet, usual | given, frozenset(given))
        if found.of_kind("next_state"):
            needed = "state", *keys("next_state", len(states))
            if absent := [usual[key][0] for key in needed if key not in sheet.columns]:
                raise InputError(f"{sheet.any_column.path} has a next state, but no {absent[0]}")
        return found

    def of_kind(self, *kinds: str) -> list[str]:
        """Return the keys of the columns found, for these kinds in turn."""
        found = self.sheet.columns
        return [key for kind in kinds for key in keys(kind, len(self.titles)) if key in found]

    def name(self, key: str) -> str:
        """Return the user's word for a column, or nothing if the log lacks it."""
        return self.titles[key][0] if key in self.sheet.columns else ""


def keys(kind: str, count: int) -> list[str]:
    """Return what so many columns of one kind go by in a `Sheet`."""
    return [kind + f" {place + 1}" * bool(place) for place in range(count)]


def listed_titles(role: str, given: Any) -> list[str]:
    """Return one title, or several, as a list."""
    if given is None:
        return []
    titles = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not all(isinstance(title, str | int) and str(title).strip() for title in titles):
        raise InputError(f"{role} must name a column by its title, not {titles!r}")
    return [str(title).strip() for title in titles]


def _given_titles(roles: Roles) -> dict[str, list[str]]:
    later = [f"next_{title}" for title in listed_titles("state", roles.state)]
    given = checked_titles(roles.columns, list(dict.fromkeys([*_USUAL, *_SINGLE, *later])))
    for role in _SINGLE:
        if (title := getattr(roles, role)) is not None:
            given[role] = listed_titles(role, [title])
    for loose, exact in ("unit", "episode"), ("time", "step"):
        if loose in given and title_key(given[loose][0]) == exact and exact not in given:
            given[exact] = given.pop(loose)
    for key, name in zip(keys("next_state", len(later)), later, strict=True):
        if name in given:
            given[key] = given.pop(name)
    for kind in "state", "action", "adjust", "ignore":
        titles = [title for title in listed_titles(kind, getattr(roles, kind)) if title != REST]
        given |= {key: [t] for key, t in zip(keys(kind, len(titles)), titles, strict=True)}
    return given
