"""A log for off-policy evaluation, and the tabular agent that has observed one."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np

from bayes_ucbvi.agents.algorithms import Algorithm, BayesUCBVI
from bayes_ucbvi.agents.task import NOT_SO_FAR
from bayes_ucbvi.base.errors import InputError, warn
from bayes_ucbvi.core.arrays import Floats
from bayes_ucbvi.core.space import Space
from bayes_ucbvi.logs.discretisation import shown_rows
from bayes_ucbvi.logs.reader import DecisionLog, read_log
from bayes_ucbvi.logs.records import Series
from bayes_ucbvi.logs.roles import Roles
from bayes_ucbvi.logs.summary import summarise
from bayes_ucbvi.logs.time_limits import NumberedSteps
from bayes_ucbvi.logs.timeline import require_fit

if TYPE_CHECKING:
    from bayes_ucbvi.evaluation.off_policy.data import LoggedDecisions

AnyAgent = TypeVar("AnyAgent")

MOST_REPEATS = 20_000_000  # decisions that rows with counts may stand for, in an agent


def agent_from_log(
    kind: Callable[..., AnyAgent], table: Any, algorithm: Algorithm | None, **options: Any
) -> AnyAgent:
    """Return an agent whose states are those that a log has seen. It is `Agent.from_log`."""
    roles = Roles.taken_from(options := {"strict": None} | options)
    if roles.limits:
        raise InputError("an agent knows no limits: give them to Advisor.from_log")
    log = read_log(table, roles)
    summary, objective, states = summarise(log), log.objective, log.distinct_states()
    data = log.transitions(by_time=bool(options.get("forget")))
    if log.allowed or log.also:
        if options.get("available") is not None:
            raise InputError("give available=, or allowed= and only_tried=, but not both")
        options["available"] = log.available | ~log.available.any(1, keepdims=True)
    told, known_range = options.pop("terminates", None), options.pop("reward_range", None)
    agent: Any = kind(
        BayesUCBVI() if algorithm is None else algorithm,
        len(states),
        log.actions.size,
        objective.horizon,
        (data.reward.min(), data.reward.max()) if known_range is None else known_range,
        state_names=names(log.states, states),
        action_names=names(log.actions, log.actions.grid),
        discount=objective.discount,
        average=objective.average,
        terminates=(bool(log.ends_early.any()) or NOT_SO_FAR) if told is None else told,
        **options,
    )
    require_fit(log.rows, log.ends_early, objective, known_range and agent.reward_range, told)
    listed = log.states.index(states)
    state, after = (listed.searchsorted(log.states.index(s)) for s in (data.state, data.next_state))
    action, ends = log.actions.index(data.action), data.terminated & (told is not False)
    steps = NumberedSteps(data.step, state, action, data.reward, after, ends)
    agent.observe(*repeated(steps, data.weight))
    agent.reward_range_is_known = known_range is not None
    settings = {"forget": agent.forget, "reward_range_is_known": known_range is not None}
    agent.doubts = partial(_violations, log, summary.violations, settings)
    if lost := [reason for reason in summary.left_out if " with no " in reason]:
        warn(f"rows of {summary.source} are not used: {'; '.join(lost)}")
    for line in summary.violations + summary.warnings:
        if "what another would do" not in line:  # an agent will try the others by itself
            warn(line)
    mean, bound = data.returns().mean(), agent.task.max_return
    if bound is not None and bound < mean - 1e-9 * abs(mean):
        warn(
            f"max_return is {bound:g}, but the episodes of {summary.source} earn {mean:g} on "
            "average: a bound that is too low spoils the advice",
        )
    return cast("AnyAgent", agent)


def repeated(steps: NumberedSteps, weight: Floats) -> NumberedSteps:
    """Return each step as many times as its weight says, since an agent takes no weights."""
    if not can_repeat(weight):
        raise InputError(
            f"an agent counts whole decisions, and {MOST_REPEATS:,} at most: give these weights to "
            "Advisor.from_log"
        )
    return NumberedSteps._make(np.repeat(column, weight.astype(np.int64)) for column in steps)


def can_repeat(weight: Floats) -> bool:
    """Say whether rows of these weights can be given to an agent as so many copies."""
    return bool(not (weight % 1).any() and weight.sum() <= max(MOST_REPEATS, len(weight)))


def names(space: Space, rows: Floats) -> tuple[str, ...] | None:
    """Return a name for each row, or None if they would be the numbers from 0."""
    found = tuple(", ".join(map(str, parts)) for parts in shown_rows(space, rows))
    return None if found == tuple(map(str, range(len(found)))) else found


def decisions_of(log: DecisionLog, **settings: Any) -> "LoggedDecisions":
    """Return a log as off-policy evaluation takes it. `settings` are its further fields."""
    from bayes_ucbvi.evaluation.off_policy.data import Covariate, LoggedDecisions

    rows, layout, steps, size = log.rows, log.records.layout, log.steps, log.actions.size
    is_alone = layout.shape == "steps" or log.stands_alone
    has_clock = layout.clock in ("dates", "counts") or not (is_alone or layout.shape == "episodes")

    def covariates(kind: str) -> tuple[Covariate, ...]:
        found = rows.of_kind(kind)
        return tuple(Covariate(s.name, _numbers(s), s.labels is not None) for s in found)

    return LoggedDecisions(
        steps.action,
        rows.reward,
        names(log.actions, log.actions.grid) or tuple(map(str, range(size))),
        log.objective,
        state=covariates("state"),
        adjust=covariates("adjust"),
        unnamed=covariates("unnamed"),
        unit=None if is_alone else rows.unit,
        period=log.timeline.spacing.period[log.entry] if has_clock else None,
        date=rows.local.astype(np.int64).astype("M8[s]") if layout.clock == "dates" else None,
        terminated=steps.terminated & log.ends_early if log.ends_early.any() else None,
        weight=None if (rows.weight == 1).all() else rows.weight,
        propensity=next((series.values for series in rows.of_kind("propensity")), None),
        allowed=None if log.available.all() else log.available[steps.state],
        code=steps.state,
        next_code=np.full(len(rows), -1) if log.stands_alone else steps.next_state,
        where=rows.where,
        **settings,
    )


def _numbers(series: Series) -> Floats:
    """Digests of labels are replaced by their ranks."""
    if series.labels != ():
        return series.values
    ranks = np.unique(series.values, return_inverse=True)[1]
    return np.where(np.isnan(series.values), np.nan, ranks)


def _violations(log: DecisionLog, known: list[str], settings: dict[str, Any]) -> tuple[str, ...]:
    """An agent has only the Markov estimate, so any check that fails rules out a verdict."""
    from bayes_ucbvi.evaluation.off_policy import markov_violations

    return *known, *markov_violations(decisions_of(log, **settings))
