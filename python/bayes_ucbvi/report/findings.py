"""All that a report shows, as plain arrays and names."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.core.objective import Objective

Floats = NDArray[np.float64]

THIN = 8  # rows of an action in a state, below which it takes no other's place


class Verdict(Protocol):
    @property
    def verdict(self) -> str: ...
    @property
    def gain(self) -> tuple[float, float]: ...
    @property
    def headroom(self) -> float: ...
    @property
    def margin(self) -> float: ...


@dataclass(frozen=True)
class Terms:
    """The user's words for what is counted."""

    quantity: str = "reward"
    is_cost: bool = False
    currency: str = ""
    period: str = "step"
    unit: str = ""
    units: int = 0
    record: str = "step"  # what one observation is called


@dataclass(frozen=True, eq=False)
class Findings:
    """`L` is the horizon, or 1 where only one step is described.

    Attributes:
        columns: Each state variable's values, in order. `digits`, `(S, variables)`, places the
            states among them.
        visits, allowed: `(S, A)`.
        earned: `(S,)`: the sum of the rewards seen in each state.
        current, advised: `(L, S, A)` shares of actions.
        worth: `(L, S)`: each change's part of the gain.
        hopes: `(L, S, A)` optimistic values, which say what to try next.
        layer: The one of the `L` to show.
        curve: What each episode earned, or each step where there is no end.
    """

    judged: Verdict | None
    level: float
    objective: Objective
    terms: Terms
    columns: dict[str, list[Any]]
    digits: NDArray[np.integer]
    action_name: str
    actions: Sequence[Any]
    visits: NDArray[np.integer]
    allowed: NDArray[np.bool_]
    earned: Floats
    advised: Floats
    current: Floats | None = None
    worth: Floats | None = None
    hopes: Floats | None = None
    first_step: int = 0
    layer: int = 0
    facts: Sequence[tuple[str, str]] = ()
    warnings: Sequence[str] = ()
    assumptions: Sequence[str] = ()
    learned: Sequence[str] = ()
    curve: Floats = field(default_factory=lambda: np.empty(0))

    @property
    def has_steps(self) -> bool:
        return not self.objective.infinite

    @property
    def verdict(self) -> str | None:
        return None if self.judged is None else self.judged.verdict

    def state(self, place: int) -> dict[str, Any]:
        pairs = zip(self.columns.items(), self.digits[place].tolist(), strict=True)
        return {name: values[digit] for (name, values), digit in pairs}

    def shares(self, row: Floats) -> dict[Any, float]:
        return {self.actions[a]: float(row[a]) for a in np.flatnonzero(row).tolist()}

    def untried(self, place: int) -> list[Any]:
        marks = self.allowed[place] & (self.visits[place] == 0)
        return [self.actions[a] for a in np.flatnonzero(marks).tolist()]

    @cached_property
    def changes(self) -> list[dict[str, Any]]:
        """Where the advice leaves current practice, the most valuable first."""
        if self.current is None:
            return []
        differs = (self.advised != self.current).any(2)
        rank = (
            np.broadcast_to(self.visits.sum(1), differs.shape) if self.worth is None else self.worth
        )
        if self.has_steps and rank.any():
            differs &= rank != 0  # the policy never comes there at that step
        layers, places = np.nonzero(differs)
        order = np.argsort(-rank[layers, places], kind="stable")
        return list(map(self._change, layers[order].tolist(), places[order].tolist()))

    def _change(self, layer: int, place: int) -> dict[str, Any]:
        assert self.current is not None
        old, new = self.current[layer, place], self.advised[layer, place]
        action = int((new - old).argmax())
        return {
            **({"step": layer + self.first_step} if self.has_steps else {}),
            "state": self.state(place),
            "from": self.shares(old),
            "to": self.actions[action],
            "shares": self.shares(new),
            "worth": None if self.worth is None else float(self.worth[layer, place]),
            "rows": int(self.visits[place, action]),
        }

    def try_next(self, layer: int) -> NDArray[np.intp]:
        """Of equally promising actions, the least tried one teaches the most."""
        hopes = np.where(self.allowed, 0, -np.inf) if self.hopes is None else self.hopes[layer]
        tried = np.where(hopes == hopes.max(1, keepdims=True), self.visits, np.inf)
        return np.asarray(tried.argmin(1))

    def table(self, layers: Sequence[int]) -> tuple[list[str], Iterator[list[Any]]]:
        """A header, and a row for each state at each of these steps."""
        steps = self.has_steps and self.objective.horizon > 1
        header = [*["step"] * steps, *self.columns, "now", "advice", "worth", "try next"]
        return [*header, "rows", "untried"], (
            [layer + self.first_step] * steps + row for layer in layers for row in self._rows(layer)
        )

    def _rows(self, layer: int) -> Iterator[list[Any]]:
        for place, bold in enumerate(self.try_next(layer).tolist()):
            seen, new = int(self.visits[place].sum()), self.advised[layer, place]
            old = None if self.current is None else self.current[layer, place]
            same = old is not None and np.array_equal(old, new)
            advice = "as now" if same and new.max() < 1 else spelled(self.shares(new))
            yield [
                *self.state(place).values(),
                spelled(self.shares(old)) if seen and old is not None else "",
                advice if seen else "no data",
                None if same or self.worth is None else float(self.worth[layer, place]),
                str(self.actions[bold]) if seen else "",
                seen,
                ", ".join(map(str, self.untried(place))) if seen else "",
            ]


def spelled(shares: dict[Any, float]) -> str:
    if len(shares) == 1:
        return str(*shares)
    most = sorted(shares, key=lambda action: -shares[action])
    named = ", ".join(f"{action} {shares[action]:.0%}" for action in most[:3])
    return named + ", ..." * (len(most) > 3)
