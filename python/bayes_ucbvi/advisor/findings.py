"""What an advisor has found, from a log or from episodes, gathered for a report."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bayes_ucbvi.advisor.empirical import EmpiricalModel
from bayes_ucbvi.advisor.logged import Assessment, LoggedData
from bayes_ucbvi.advisor.logged_policy import is_tabular
from bayes_ucbvi.core.arrays import Floats, Indices
from bayes_ucbvi.core.change import Change
from bayes_ucbvi.core.policy import Policy
from bayes_ucbvi.core.problem import Problem
from bayes_ucbvi.core.space import Space
from bayes_ucbvi.core.transitions import Transitions
from bayes_ucbvi.core.tree import DecisionTree, Node, Split
from bayes_ucbvi.logs.discretisation import banded, discrete_states, shown, shown_rows
from bayes_ucbvi.report.findings import Findings, StateTable, Terms
from bayes_ucbvi.terminal.text import counted

_MOST_STATES = 500  # in a table of a tree's advice; with more, it has a row for each leaf
_MOST_ENTRIES = 10**6  # in such a table; with more, one step stands for all
_ASKED = 1500  # rows in which a policy on continuous states is asked for its action
_MAPPED_VARIABLES, _MAPPED_ACTIONS = 4, 1000
_BANDS = 6, 6, 4, 3  # of a continuous variable, by how many variables are mapped
_METHODS = {
    "markov": "from a Markov model of the states, which the checks do not contradict",
    "doubly robust": "doubly robust, which does not need the state to hold all that matters",
}


def of_log(logged: LoggedData, level: float, margin: float | None) -> Findings:
    """Return the findings of an advisor that has seen nothing but logs."""
    problem, summary, found = logged.problem, logged.summary, logged.assess(level, margin)
    usual = "how often the log takes each action in each state"
    practice = usual if found.baseline is None else "the baseline given"
    words = summary.quantity, summary.is_cost, summary.currency, summary.period, summary.unit
    periods = np.ptp(logged.log.timeline.spacing.period) + 1
    units = summary.units * (summary.used > 0.9 * summary.units * periods)  # all there at once
    return Findings(
        found.change,
        level,
        problem.objective,
        Terms(*words, int(units), "row", summary.first_step),
        _log_table(logged, found),
        rule=_rule(found.change.policy),
        outcomes=found.change.outcomes,
        checks=found.change.checks,
        robustness=found.change.robustness,
        limits=problem.limits,
        facts=[
            *summary.facts(),
            ("objective", str(problem.objective)),
            ("estimate", _METHODS[found.change.method]),
        ],
        warnings=summary.warnings,
        assumptions=[
            f"Current practice is {practice}.",
            "Everything that both guided past choices and bears on what followed is in the log. No "
            "range can allow for a cause that was not recorded.",
            "The future works as the recent past did. Limits on how many can take an action at one "
            "time are not known.",
        ],
    )


def of_episodes(
    problem: Problem,
    data: Transitions,
    change: Change | None,
    policy: Policy,
    level: float,
    *,
    explanation: str = "",
    effects: Sequence[Any] = (),
    facts: Sequence[tuple[str, str]] = (),
) -> Findings:
    """Return the findings of an advisor that has learned from episodes.

    Args:
        change: The verdict, or None if there is no baseline.
        policy: The recommendation. It is shown unless the change has a gain to report.
        explanation: What was learned, below a heading line.
        effects: Those of a tuned rule's parameters.
        facts: Further lines for the account of the data, such as what was borrowed.
    """
    seen = f"{counted(data.episodes, 'episode')}, {counted(len(data), 'step')}"
    facts = [("learned from", seen), *facts]
    notes = ["The advice rests on a learned model. Give baseline= to have it evaluated."]
    if change is not None:
        notes = ["Current practice is the baseline given. The verdict rests on real data alone."]
        if change.pairs:
            facts.append(("trial", f"{counted(change.pairs, 'pair')} of fresh episodes"))
        if change.verdict != "undecided" or (any(change.gain) and np.isfinite(sum(change.gain))):
            policy = change.policy
    return Findings(
        change,
        level,
        problem.objective,
        Terms(),
        _episode_table(problem, data, policy, change is not None),
        rule=_rule(policy),
        limits=problem.limits,
        effects=effects,
        facts=facts,
        assumptions=notes,
        learned=[line.strip() for line in explanation.splitlines()[1:]],
        curve=data.reward if problem.objective.infinite else data.returns(),
    )


def _rule(policy: Policy) -> list[str]:
    return str(policy).splitlines() if str(policy) != repr(policy) else []


def _log_table(logged: LoggedData, found: Assessment) -> StateTable:
    log, change, tree = logged.log, found.change, found.change.policy.decision
    place, size = log.steps.state, log.actions.size
    is_few = len(log.available) <= _MOST_STATES and is_tabular(log, change.advised.astype(int))
    by_leaf = not (found.markov or is_few or log.records.layout.strict)
    if by_leaf:
        regions = [inside for _, inside in tree.regions(log.timeline.states_at(log.entry))]
        place, conditions = np.argmax(regions, axis=0), list(_conditions(tree, tree.root, {}))
        names = dict.fromkeys(name for leaf in conditions for name in leaf)
        columns = {name: [leaf.get(name, "any") for leaf in conditions] for name in names}
        digits = np.tile(np.arange(len(conditions))[:, None], len(columns))
    else:
        columns, digits = _columns(log.states, log.distinct_states())
        columns = columns if log.records.of_kind("state") else {}
    count, horizon = len(digits), log.objective.horizon
    layers = int(horizon) if horizon * count * size <= _MOST_ENTRIES else 1

    def tally(action: Indices) -> Floats:
        counts = np.bincount(place * size + action, log.rows.weight, count * size)
        return counts.reshape(count, size).astype(np.float64)

    def shares(action: Indices) -> Floats:
        rows = visits.sum(1, keepdims=True).clip(1e-300)
        return np.broadcast_to(tally(action) / rows, (layers, count, size))

    visits, allowed = tally(log.steps.action), np.zeros((count, size), np.bool_)
    np.logical_or.at(allowed, place, log.available[log.steps.state])
    usual = log.steps.action if found.baseline is None else found.baseline
    worth = np.zeros((layers, count))
    np.add.at(worth, (log.steps.step % layers, place), change.row_worth)
    table = StateTable(
        columns,
        digits,
        *_actions(log.actions),
        visits.round().astype(np.int64),
        allowed | ~allowed.any(1, keepdims=True),
        np.bincount(place, log.rows.weight * log.rows.reward, count).astype(np.float64),
        advised=shares(np.where(change.advised < 0, usual, change.advised)),
        current=shares(usual),
        worth=worth,
        is_grid=not by_leaf,
    )
    if found.markov is None:
        return table
    model, exact, _ = found.markov
    at, known = model.places(log.distinct_states())  # one seen only in a last row is not known
    advice, current = (
        np.where(known[:, None], model.layered(each)[:, at], shares(usual))
        for each in (exact.policy, exact.baseline)
    )
    parts, upper = model.layered(exact.worth)[:, at] * known, model.upper_values()[:, at]
    return replace(table, advised=advice, current=current, worth=parts, upper_values=upper)


def _conditions(tree: DecisionTree, node: Node, met: dict[int, Any]) -> Iterator[dict[str, str]]:
    """Yield, for each leaf in turn, what its states have in common, by variable."""
    variables = tree.states.variables
    if isinstance(node, Split):
        if node.among:
            left = met.get(node.variable, set(variables[node.variable].numbers.tolist()))
            sides: Any = left & set(node.among), left - set(node.among)
        else:
            low, high = met.get(node.variable, (None, None))
            sides = (low, node.threshold), (node.threshold, high)
        for child, side in zip((node.yes, node.no), sides, strict=True):
            yield from _conditions(tree, child, met | {node.variable: side})
        return

    def text(place: int, side: Any) -> str:
        if isinstance(side, set):
            labels = list(map(str, variables[place].values_of(np.array(sorted(side)))))
            return " or ".join(labels[:5]) + f" or {len(labels) - 5:,} others" * (len(labels) > 5)
        low, high = (end if end is None else f"{end:.12g}" for end in side)
        if low is None or high is None:
            return f"under {high}" if low is None else f"{low} and over"
        return f"{low} to under {high}"

    yield {variables[place].name: text(place, side) for place, side in met.items()}


def _episode_table(
    problem: Problem, data: Transitions, policy: Policy, compared: bool
) -> StateTable:
    """Return the policies in the states that were met. Continuous variables are cut into bands."""
    space, actions = problem.states, problem.actions
    # A tuned rule is shown by its parameters, and its actions need not lie on the grid.
    if not len(data) or actions.size > _MAPPED_ACTIONS or policy.takes_memory or problem.tune:
        none: Any = np.zeros((0, 1), np.int64)
        return StateTable({}, none, "action", [""], none, none > 0, none[:, 0], none[None])
    mapped, is_exact = np.arange(space.width), not space.is_continuous and space.size < 2**62
    asked = np.unique(np.linspace(0, len(data) - 1, _ASKED).astype(np.int64))
    if not is_exact:
        chosen = policy.actions(0, data.state[asked])
        with warnings.catch_warnings(action="ignore"):  # a constant has no correlation
            squares = np.corrcoef(data.state[asked], chosen, rowvar=False) ** 2
        bearing = np.nansum(squares[: space.width, space.width :], axis=1)
        mapped = np.sort(np.argsort(-bearing, kind="stable")[:_MAPPED_VARIABLES])
        variables = [(space.variables[i], data.state[:, i]) for i in mapped]
        bands = _BANDS[len(mapped) - 1]
        named = {v.name: banded(v.name, x, bands) if v.real else v for v, x in variables}
        space = Space.of(named, "state")
    firsts, place = discrete_states(space, data.state[:, mapped])
    states = data.state[firsts][:, mapped]
    asked = firsts if is_exact else np.union1d(firsts, asked)

    def tally(at: Indices, taken: Floats) -> Indices:
        pair = at * actions.size + actions.index(taken)
        return np.bincount(pair, None, len(states) * actions.size).reshape(len(states), -1)

    def shares(asking: Policy) -> Floats:
        steps = range(problem.horizon if is_exact and not problem.objective.infinite else 1)
        counts = [tally(place[asked], asking.actions(step, data.state[asked])) for step in steps]
        return np.asarray(counts / np.sum(counts, 2, keepdims=True))

    allowed, upper = np.zeros((len(states), actions.size), np.bool_), None
    np.logical_or.at(allowed, place[asked], problem.available(data.state[asked]))
    if is_exact:
        model = EmpiricalModel(problem, data)
        upper = model.upper_values()[:, model.places(states)[0]]
    return StateTable(
        *_columns(space, states),
        *_actions(actions),
        tally(place, data.action),
        allowed,
        np.bincount(place, data.reward).astype(np.float64),
        advised=shares(policy),
        current=shares(Policy(problem)) if compared else None,
        upper_values=upper,
    )


def _columns(space: Space, states: Floats) -> tuple[dict[str, list[Any]], Indices]:
    return {variable.name: shown(variable) for variable in space.variables}, space.positions(states)


def _actions(space: Space) -> tuple[str, list[Any]]:
    """Return the action's name, and one label for each action, even where it has several parts."""
    labels = [", ".join(map(str, r)) if r[1:] else r[0] for r in shown_rows(space, space.grid)]
    return " and ".join(space.names), labels
