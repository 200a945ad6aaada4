"""Every source's predictions for the states that can be reached, within a budget."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bayes_ucbvi.advisor import search, support
from bayes_ucbvi.advisor.rough import Rough
from bayes_ucbvi.advisor.rows import Flags, Floats, places
from bayes_ucbvi.advisor.rules import Rules
from bayes_ucbvi.advisor.structure.model import Model, Outcomes
from bayes_ucbvi.advisor.table import Table
from bayes_ucbvi.advisor.trust import Trust
from bayes_ucbvi.advisor.variables import Codes

_TRUSTED = 5  # the weight of a model that may leave variables out
_AHEAD = 200  # states foreseen, at most, for each one seen
_LEAST_FLOW = 1e-4  # a state that is foreseen with less chance than this stands in for no other


class Budget(NamedTuple):
    cells: int  # beyond those of the states seen
    outcomes: int
    widest: int  # outcomes of one cell

    def width(self, cells: int) -> int:
        return int(np.clip(self.outcomes // max(cells, 1), 6, self.widest))


class Learned(NamedTuple):
    outcomes: Outcomes
    trust: Trust  # its deviation takes in the regression's own
    exact: bool  # nothing is left to chance
    groupings: list[support.Grouping]
    searches: list[support.Grouping]
    blind: bool  # the prize is still to be found


@dataclass(frozen=True, eq=False)
class Forecast:
    """Cells are the allowed ones of the table, in order. Next states are places in the table."""

    table: Table
    allowed: Flags
    state: Codes
    action: Codes
    learned: Learned | None
    rough: list[tuple[Outcomes, Floats]]  # each source's outcomes, and its confidence by cell

    def cell_of(self, place: Codes, action: Codes) -> Codes:
        width = self.allowed.shape[1]
        return places(self.state * width + self.action, place * width + action)


def forecast(
    model: Model | None,
    sources: Sequence[Rough],
    rules: Rules,
    seen: Codes,
    horizon: int,
    best_reward: float | None,
    budget: Budget,
) -> Forecast:
    actions = rules.actions.size
    table = _frame_of_table(model, bool(sources), rules, seen, budget)
    sizes = np.where(table.kept, rules.states.sizes, 1).tolist()
    wanted = frozenset(() if model is None else np.array(model.variables.next)[table.kept])

    def foresee(states: Codes) -> list[Outcomes]:
        place, action = np.nonzero(rules.table(states))
        found = [source.predict(states[place], action, 8)[0] for source in sources]
        found += [] if model is None else [model.predict(states[place], action, 8, wanted)[0]]
        return [outcomes._replace(cell=place.astype(np.int32)[outcomes.cell]) for outcomes in found]

    if math.prod(sizes) * actions <= budget.cells:
        states = rules.states.codes(np.indices(sizes).reshape(len(sizes), -1))
    else:
        known = len(seen) + sum(source.rows.size for source in sources)
        states = _reached(
            table.states, foresee, horizon, min(budget.cells // actions, _AHEAD * known)
        )
    table = replace(table, states=states)

    allowed = rules.table(states)
    place, action = np.nonzero(allowed)
    width = budget.width(len(place) * (len(sources) + (model is not None)))

    def placed(outcomes: Outcomes) -> Outcomes:
        return outcomes._replace(next_state=table.nearest(outcomes.next_state))

    learned = None
    if model is not None:
        outcomes, deviation, typical = model.predict(states[place], action, width, wanted)
        trust = model.trust_in(states[place], action, bool(table.kept.all()))
        trust = trust._replace(deviation=np.hypot(trust.deviation, deviation))
        searches, blind = search.groupings(model, typical, action, best_reward)
        groupings = support.groupings(model, typical, action, bool(searches))
        learned = Learned(placed(outcomes), trust, model.exact, groupings, searches, blind)
    rough = [source.predict(states[place], action, width) for source in sources]
    return Forecast(table, allowed, place, action, learned, [(placed(o), c) for o, c in rough])


def _frame_of_table(
    model: Model | None, has_sources: bool, rules: Rules, seen: Codes, budget: Budget
) -> Table:
    """The states seen. A large space leaves out the variables on which nothing depends."""
    space = rules.states
    if model is None or has_sources:
        return Table.whole(space, seen)
    matters = np.array([column in model.needed for column in model.variables.next])
    table = replace(Table.whole(space, seen), matters=matters)
    fits = space.size * rules.actions.size <= budget.cells // 2
    if fits or not matters.any() or model.trust.weight[-1] < _TRUSTED:
        return table
    kept, some = matters.copy(), seen[:: len(seen) // 256 + 1]
    allowed = rules.table(some)
    for variable in np.flatnonzero(~matters):
        moved = replace(table, kept=np.arange(len(kept)) != variable).project(some)
        kept[variable] = (rules.table(moved) != allowed).any() or (
            rules.rule_table(moved, allowed) != rules.rule_table(some, allowed)
        ).any()
    table = replace(table, kept=kept)
    return replace(table, states=np.unique(table.project(seen)))


def _reached(
    seen: Codes, foresee: Callable[[Codes], list[Outcomes]], horizon: int, room: int
) -> Codes:
    """The states seen, and up to `room` of the likeliest that they lead to."""
    states, frontier, flow = seen, seen, np.ones(len(seen))
    for _ in range(horizon):
        if not len(frontier) or room <= 0 or not (found := foresee(frontier)):
            break
        after = np.concatenate([outcomes.next_state for outcomes in found])
        arriving = np.concatenate([o.chance * ~o.terminated * flow[o.cell] for o in found])
        frontier, back = np.unique(after, return_inverse=True)
        flow = np.minimum(np.bincount(back, arriving), 1) * (places(states, frontier) < 0)
        best = np.argsort(-flow, kind="stable")[: (room + 1) // 2]
        best = best[flow[best] > _LEAST_FLOW]
        frontier, flow, room = frontier[best], flow[best], room - len(best)
        states = np.union1d(states, frontier)
    return states
