"""All that a report shows, as plain arrays and names."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bayes_ucbvi.core.arrays import Flags, Floats, Indices
from bayes_ucbvi.core.change import Change
from bayes_ucbvi.core.objective import Objective

THIN = 8  # rows of an action in a state, below which it takes no other's place


class Terms(NamedTuple):
    """The user's words for what is counted. `record` is what one observation is called."""

    quantity: str = "reward"
    is_cost: bool = False
    currency: str = ""
    period: str = "step"
    unit: str = ""
    units: int = 0
    record: str = "step"
    first_step: int = 0


@dataclass(frozen=True, eq=False)
class StateTable:
    """The policies in `S` states, or in the leaves of a tree, at `L` steps. `L` may be 1 for all.

    Attributes:
        columns, digits: Each variable's values, and `(S, variables)` places among them.
        visits, allowed: `(S, A)`.
        earned: `(S,)`: the sum of the rewards seen in each state.
        advised, current: `(L, S, A)` shares of actions.
        worth: `(L, S)`: each change's part of the gain.
        upper_values: `(L, S, A)` optimistic action values, which say what to try next.
        is_grid: Whether the values of `columns` do not overlap, so that they can be mapped.
    """

    columns: dict[str, list[Any]]
    digits: Indices
    action_name: str
    actions: Sequence[Any]
    visits: Indices
    allowed: Flags
    earned: Floats
    advised: Floats
    current: Floats | None = None
    worth: Floats | None = None
    upper_values: Floats | None = None
    is_grid: bool = True

    def state(self, place: int) -> dict[str, Any]:
        """Return one state's value of each variable."""
        pairs = zip(self.columns.items(), self.digits[place].tolist(), strict=False)
        return {name: values[digit] for (name, values), digit in pairs}

    def shares(self, row: Floats) -> dict[Any, float]:
        """Return the share of each action that has one."""
        return {self.actions[a]: float(row[a]) for a in np.flatnonzero(row).tolist()}

    def label(self, action: Any) -> str:
        """Return an action as text. A bare number would be lost among the figures beside it."""
        is_number = str(action)[-1].isdigit() and str(action)[0] in "-0123456789"
        return f"{self.action_name} {action}" if is_number else str(action)

    def spelled(self, shares: Mapping[Any, float], most: int | None = None) -> str:
        """Return shares of actions as text: all of them, or the `most` common."""
        if len(shares) == 1:
            return str(*shares)
        ranked = sorted(shares, key=lambda action: -shares[action])
        named = ", ".join(f"{self.label(a)} ({shares[a]:.0%})" for a in ranked[:most])
        rest = len(ranked[most:]) if most else 0
        return named + f" and {rest} more" * bool(rest)

    def untried(self, place: int) -> list[Any]:
        """Return the allowed actions that a state has never seen."""
        marks = self.allowed[place] & (self.visits[place] == 0)
        return [self.actions[a] for a in np.flatnonzero(marks).tolist()]

    def try_next(self, layer: int) -> Indices:
        """Return each state's most promising action. Of equals, the least tried teaches most."""
        bold = np.where(self.visits < THIN, np.inf, self.advised[layer])
        values = np.where(self.allowed, bold, -np.inf)
        values = values if self.upper_values is None else self.upper_values[layer]
        tried = np.where(values == values.max(1, keepdims=True), self.visits, np.inf)
        return np.asarray(tried.argmin(1))


@dataclass(frozen=True, eq=False)
class Findings:
    """A verdict, the advice, and what they rest on.

    Attributes:
        layer: The one of the table's steps to show.
        rule: The advice in a few lines, where it has so short a form.
        outcomes: For each action, its rows, their mean reward, its adjusted mean and an interval.
        checks: The name of each assumption that was tested, whether it held, and the finding.
        robustness: The share of variance that an unrecorded cause needs to overturn the verdict.
        limits: The bounds on each limited quantity.
        effects: For each tuned parameter, its `name`, `default`, `chosen` and `values`, and at
            those the `mean`, `low` and `high` of the gain.
        curve: What each episode earned, or each step if the horizon is infinite.
    """

    change: Change | None
    level: float
    objective: Objective
    terms: Terms
    table: StateTable
    layer: int = 0
    rule: Sequence[str] = ()
    outcomes: Sequence[tuple[float, float, float, tuple[float, float]]] = ()
    checks: Sequence[tuple[str, bool, str]] = ()
    robustness: float | None = None
    limits: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    effects: Sequence[Any] = ()
    facts: Sequence[tuple[str, str]] = ()
    warnings: Sequence[str] = ()
    assumptions: Sequence[str] = ()
    learned: Sequence[str] = ()
    curve: Floats = field(default_factory=lambda: np.empty(0))

    @property
    def verdict(self) -> str | None:
        """The verdict, or None if there was nothing to compare the advice with."""
        return None if self.change is None else self.change.verdict

    @property
    def has_steps(self) -> bool:
        """Whether the table has the advice for each step of a horizon."""
        return bool(len(self.table.advised) == self.objective.horizon)

    @cached_property
    def changes(self) -> list[dict[str, Any]]:
        """Where the advice leaves current practice, the most valuable first."""
        table, current = self.table, self.table.current
        if current is None:
            return []
        differs: Any = ~np.isclose(table.advised, current).all(2) & table.visits.any(1)
        busy = np.broadcast_to(table.visits.sum(1), differs.shape)
        rank = busy if table.worth is None else table.worth
        if len(differs) > 1 and rank.any():
            differs &= rank != 0  # the policy never comes there at that step
        found, order = [], np.argsort(-rank[differs], kind="stable")
        for layer, place in np.argwhere(differs)[order].tolist():
            old, new = current[layer, place], table.advised[layer, place]
            action = int((new - old).argmax())
            found.append(
                {
                    **({"step": layer + self.terms.first_step} if self.has_steps else {}),
                    "state": table.state(place),
                    "from": table.shares(old),
                    "to": table.actions[action],
                    "shares": table.shares(new),
                    "worth": None if table.worth is None else float(table.worth[layer, place]),
                    "rows": int(table.visits[place, action]),
                }
            )
        return found

    def change_rows(self, most: int | None = None) -> tuple[list[str], list[list[Any]]]:
        """Return a header and a row for each change, naming the `most` common of mixed actions."""
        when, spelled = ["step"] * (len(self.table.advised) > 1), self.table.spelled
        return [*when, *self.table.columns, "now", "advice", "worth", "times tried"], [
            [
                *(change[name] for name in when),
                *change["state"].values(),
                *(spelled(change[name], most) for name in ("from", "shares")),
                *(change[name] for name in ("worth", "rows")),
            ]
            for change in self.changes
        ]

    def state_rows(
        self, layers: Sequence[int], most: int | None = None
    ) -> tuple[list[str], Iterator[list[Any]]]:
        """Return a header, and a row for each state at each of these steps."""
        steps = len(self.table.advised) > 1
        header = [*["step"] * steps, *self.table.columns, "now", "advice", "worth", "try next"]
        return [*header, "rows", "untried"], (
            [layer + self.terms.first_step] * steps + row
            for layer in layers
            for row in self._rows(layer, most)
        )

    def _rows(self, layer: int, most: int | None) -> Iterator[list[Any]]:
        table = self.table
        for place, bold in enumerate(table.try_next(layer).tolist()):
            seen, new = int(table.visits[place].sum()), table.advised[layer, place]
            old = None if table.current is None else table.current[layer, place]
            same = old is not None and np.allclose(old, new)
            advice = "as now" if same and new.max() < 1 else table.spelled(table.shares(new), most)
            yield [
                *table.state(place).values(),
                table.spelled(table.shares(old), most) if seen and old is not None else "",
                advice if seen else "no data",
                None if same or table.worth is None else float(table.worth[layer, place]),
                str(table.actions[bold]) if seen else "",
                seen,
                ", ".join(map(str, table.untried(place))) if seen else "",
            ]
