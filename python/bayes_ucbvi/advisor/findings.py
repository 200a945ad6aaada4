"""What an advisor or a log's agent has found, gathered for a report."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.advisor import judging, practice
from bayes_ucbvi.advisor.flat import Flat
from bayes_ucbvi.advisor.learner import Learner
from bayes_ucbvi.advisor.policy import Policy
from bayes_ucbvi.advisor.prospects import prospects
from bayes_ucbvi.advisor.rows import Floats
from bayes_ucbvi.advisor.variables import Space, Variable
from bayes_ucbvi.agents.agent import Agent
from bayes_ucbvi.base import checks
from bayes_ucbvi.evaluation.change import Change
from bayes_ucbvi.logs import readings
from bayes_ucbvi.logs.readings import Reading
from bayes_ucbvi.logs.summary import Summary
from bayes_ucbvi.report.findings import Findings, Terms
from bayes_ucbvi.terminal.text import counted

_ASKED = 1500  # states that a simulator's policies are asked about
_BANDS = 6


def findings(learner: Learner, level: float, margin: float | None) -> Findings:
    checks.fraction("level", level)
    log, rules = learner.log, learner.setting.rules
    if log is not None and rules.baseline is None and log.used == learner.rows.size:
        return of_log(learner, *practice.judged(learner, level, margin), level)
    return _of_policies(learner, level, margin)


def of_log(learner: Learner, flat: Flat, change: Change | None, level: float) -> Findings:
    assert learner.log is not None
    states, actions, rows = learner.setting.states, learner.setting.actions, learner.rows
    found = of_agent(
        flat.agent,
        change,
        level,
        learner.log,
        {variable.name: _shown(variable) for variable in states.variables},
        states.digits(flat.states).T,
        (" and ".join(actions.names), _actions(actions)),
        np.bincount(flat.states.searchsorted(rows.state), rows.reward, len(flat.states)),
    )
    return replace(found, hopes=prospects(flat, rows))


def of_agent(
    agent: Agent,
    change: Change | None,
    level: float,
    log: Summary,
    columns: dict[str, list[Any]],
    digits: NDArray[np.integer],
    actions: tuple[str, Sequence[Any]],
    earned: NDArray[Any],
) -> Findings:
    """`digits` describes the agent's first states. Any further one stands for those never seen."""
    objective, count = agent.task.objective, len(digits)

    def layered(table: NDArray[Any]) -> NDArray[Any]:
        return (table[None] if objective.infinite else table)[:, :count]

    visits = layered(agent.visits)
    low, high = sorted(-end + 0.0 if log.is_cost else end for end in agent.reward_range)
    return Findings(
        change,
        level,
        objective,
        _terms(log),
        columns,
        digits,
        *actions,
        visits=visits.sum(0) if agent.task.stage_dependent else visits[0],
        allowed=agent.task.mask[:count],
        earned=earned,
        advised=layered(change.policy if change else np.eye(agent.actions)[agent.recommend()]),
        current=layered(change.baseline) if change else None,
        worth=layered(change.worth) if change else None,
        first_step=log.first_step,
        facts=log.facts(),
        warnings=log.warnings,
        assumptions=[
            "Current practice is how often the log takes each action in each state. An action "
            "never taken in a state is not advised there.",
            f"One row's {log.quantity} stays between {low:,.10g} and {high:,.10g}.",
        ],
    )


def _terms(log: Summary | None) -> Terms:
    if log is None:
        return Terms()
    return Terms(log.quantity, log.is_cost, log.currency, log.period, log.unit, log.units, "row")


def _shown(variable: Variable) -> list[Any]:
    return Reading(variable.name, variable.values, variable.edges).shown


def _actions(space: Space) -> list[Any]:
    """One label for each, even where it has several parts."""
    shown = [[_brief(value) for value in _shown(variable)] for variable in space.variables]
    if len(shown) == 1:
        return shown[0]
    digits = space.digits(np.arange(space.size)).T
    return [", ".join(str(s[d]) for s, d in zip(shown, each, strict=True)) for each in digits]


def _brief(value: Any) -> Any:
    return float(f"{value:.10g}") if isinstance(value, float) else value


def _of_policies(learner: Learner, level: float, margin: float | None) -> Findings:
    """The recommendation or the change beside the baseline, in the states that were met."""
    setting, rows, log = learner.setting, learner.rows, learner.log
    rules, actions = setting.rules.snapshot(), setting.actions
    change = None if rules.baseline is None else judging.improve(learner, None, level, margin)
    is_sure = change is not None and change.verdict != "undecided"
    # A gain must be that of the policy shown. With none to report, the recommendation is shown.
    policy = (
        change.policy if change and (is_sure or change.gain != (0, 0)) else learner.recommendation
    )
    columns, digits, place = _met(learner)
    count = len(digits)
    taken = rows.action if rows.action.ndim == 1 else [actions.place(row) for row in rows.action]
    visits = np.zeros((count, actions.size), np.int64)
    np.add.at(visits, (place, np.array(taken, np.intp)), 1)

    # A measured state never comes twice, so a band's policy is that of some states within it.
    asked = np.unique(place, return_index=True)[1]
    if setting.states.is_measured and rows.size:
        asked = np.union1d(asked, np.linspace(0, rows.size - 1, _ASKED).astype(np.intp))
    codes: list[Any] = [tuple(c) if isinstance(c, list) else c for c in rows.state[asked].tolist()]
    allowed = np.zeros(visits.shape, np.bool_)
    for at, code in zip(place[asked], codes, strict=True):
        allowed[at] |= rules.permitted(code)

    def shares(asking: Policy) -> Floats:
        counts: Any = np.zeros(visits.shape)
        for at, code in zip(place[asked], codes, strict=True):
            counts[at, actions.place(asking.choose(0, code))] += 1
        return np.asarray(counts / counts.sum(1, keepdims=True))[None]

    made = Findings(
        change,
        level,
        setting.objective,
        _terms(log),
        columns,
        digits,
        " and ".join(actions.names),
        _actions(actions),
        visits,
        allowed,
        np.bincount(place, rows.reward, count).astype(float),
        advised=shares(policy),
        current=shares(Policy.following(rules, setting.horizon)) if change else None,
        facts=log.facts() if log else _facts(learner, change),
        warnings=log.warnings if log else (),
        assumptions=_notes(change, is_sure),
        learned=[line.strip() for line in learner.explain().splitlines()[1:]] if rows.size else (),
        curve=np.empty(0) if log else _curve(learner),
    )
    return (
        made if setting.states.is_measured or not rows.size else _with_worth(learner, made, policy)
    )


def _with_worth(learner: Learner, made: Findings, policy: Policy) -> Findings:
    """At every step, with what the real steps say that each change is worth."""
    rules, seen = learner.setting.rules.snapshot(), np.unique(learner.rows.state)
    flat = Flat(learner.setting, learner.rows, rules)
    agent, place, infinite = flat.agent, flat.states.searchsorted(seen), made.objective.infinite
    mask, others = agent.task.mask[: len(flat.states)], agent.states - len(flat.states)
    chosen = np.pad(policy.actions(flat.states, mask), [(0, 0), (0, others)])
    hopes = prospects(flat, learner.rows)[:, place]
    made = replace(made, advised=np.eye(agent.actions)[chosen[:, place]], hopes=hopes)
    if made.current is None:
        return made
    rule = np.pad(rules.rule_table(flat.states, mask), (0, others))
    made = replace(made, current=np.broadcast_to(made.current, made.advised.shape))
    if made.verdict != "switch" or (isinstance(made.judged, judging.Change) and made.judged.pairs):
        return made  # the steps alone did not show the gain, so they cannot share it out
    worth = agent.judge(chosen[0] if infinite else chosen, rule, initial_state=flat.start).worth
    return replace(made, worth=worth.reshape(-1, agent.states)[:, place])


def _met(learner: Learner) -> tuple[dict[str, list[Any]], NDArray[Any], NDArray[np.intp]]:
    """Each variable's values, the digits of the states met, and each row's place among those."""
    states, codes = learner.setting.states, learner.rows.state
    columns = {variable.name: _shown(variable) for variable in states.variables}
    if not states.is_measured or not len(codes):
        seen, place = np.unique(codes, return_inverse=True)
        return columns, states.digits(seen.astype(np.int64)).T, place.ravel()
    digits = np.zeros(codes.shape, np.int64)
    bands = _BANDS if len(columns) <= 2 else 4
    for column, variable in enumerate(states.variables):
        numbers = codes[:, column]
        if variable.real:
            reading, numbers = readings.banded(variable.name, numbers, bands)
            columns[variable.name] = reading.shown
        digits[:, column] = numbers
    seen, place = np.unique(digits, return_inverse=True, axis=0)
    return columns, seen, place.ravel()


def _curve(learner: Learner) -> Floats:
    rows = learner.rows
    if learner.setting.objective.infinite:
        return rows.reward
    episode = np.cumsum(np.diff(rows.step, prepend=rows.step[:1]) <= 0)
    return np.bincount(episode, rows.reward)[1:].astype(float)


def _facts(learner: Learner, change: judging.Change | None) -> list[tuple[str, str]]:
    steps = counted(learner.rows.size, "step")
    facts = [("learned from", f"{counted(learner.episodes, 'episode')}, {steps}")]
    if change is not None and change.pairs:
        facts.append(
            ("trial", f"{counted(change.pairs, 'pair')} of fresh episodes, behind the gain")
        )
    return facts + [("borrowed", source.name) for source in learner.sources]


def _notes(change: judging.Change | None, is_sure: bool) -> list[str]:
    if change is None:
        return ["The advice rests on a learned model. Give baseline= to have it judged."]
    notes = ["Current practice is the baseline given. The verdict rests on real episodes alone."]
    return notes + [f"{change.request}."] * bool(change.request and not is_sure)
