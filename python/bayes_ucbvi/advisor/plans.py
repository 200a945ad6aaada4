"""The two plans, both made by the one agent: an optimistic one to try, a cautious one to keep."""

from typing import Any

import numpy as np

from bayes_ucbvi.advisor import guesses
from bayes_ucbvi.advisor.evidence import Evidence, Hopes, Weighted
from bayes_ucbvi.advisor.forecast import Forecast
from bayes_ucbvi.advisor.rows import Flags, Floats
from bayes_ucbvi.advisor.setting import Setting
from bayes_ucbvi.advisor.variables import Codes
from bayes_ucbvi.agents.agent import Agent
from bayes_ucbvi.agents.algorithms import BayesUCBVI
from bayes_ucbvi.agents.task import Task

_CAUTION = 0.3  # standard errors that every action is marked down by
_LOYALTY = 0.7  # and those that leaving the baseline costs
_FIRST_LOYALTY = 20.0  # more of them after one episode, whose errors are too small to believe
_DISBELIEF = 1.05  # times an unvisited state's lead over all that was tried
_SHAKE = 0.1  # of the spread of rewards, for a cell with the weight of one visit
_BLIND = 0.3  # of the spread of a step's worth: the loss that is feared where nothing is known


def optimistic(
    setting: Setting, evidence: Evidence, available: Flags, hopes: Hopes, seed: int
) -> Floats:
    """Q, `(H, states, A)`: an upper quantile of the posterior."""
    seen, borrowed = (_usable(part, available) for part in (evidence.seen, evidence.borrowed))
    ends = setting.terminates or seen.terminated.any() or borrowed.terminated.any()
    agent = _agent(setting, available, hopes, bool(ends), seed, setting.usable_cap(hopes.ending))
    state, action, reward, after, _, ended = _within(seen, hopes)
    if setting.forget is not None:  # only borrowed outcomes have weights
        borrowed = Weighted.joined([seen, borrowed])
    elif len(state):
        agent.observe(0, state, action, reward, after, ended)
    agent.borrow(*_within(_paid_on_ending(borrowed, hopes, available.shape[1]), hopes))
    return agent.q_values.reshape(setting.layers, *available.shape)


def cautious(
    setting: Setting,
    forecast: Forecast,
    evidence: Evidence,
    available: Flags,
    rule: Codes | None,
    episodes: float,
) -> Floats:
    """Q, `(H, states, A)`: the posterior mean, less a toll for the doubt about each step.

    Leaving the `rule` pays a higher toll, so the plan leaves it only where it knows better.
    """
    outcomes = _usable(Weighted.joined([evidence.seen, evidence.borrowed]), available)
    cell = forecast.cell_of(outcomes.state, outcomes.action)
    if len(evidence.seen.reward):  # a trend is no reason to expect more than any step has paid
        beyond = np.maximum(outcomes.reward - evidence.seen.reward.max(), 0)
        guessed = beyond * np.minimum(evidence.doubt, 1).take(cell)
        outcomes = outcomes._replace(reward=outcomes.reward - guessed)
        if not forecast.rough:
            outcomes = _without_mirages(forecast, evidence.visits, outcomes, cell)
    later = np.zeros(len(available))
    if setting.horizon > 1:
        later = setting.discount * _mean_q(setting, available, outcomes)[1 % setting.layers].max(1)
    error = _errors(forecast, evidence, outcomes, cell, later)
    searching = False
    if forecast.learned is not None and forecast.learned.exact:
        outcomes, cell, loss = guesses.likeliest(setting, evidence, outcomes, cell, later)
        error[cell] += loss
        searching = bool(forecast.learned.searches) and not setting.objective.infinite
    toll = _CAUTION * error
    if rule is not None:
        follows = forecast.action == rule[forecast.state]
        loyalty = _LOYALTY + _FIRST_LOYALTY / max(episodes, 1) ** 2
        toll = np.where(follows, 0, (_CAUTION + loyalty) * error)
    q = _mean_q(setting, available, outcomes._replace(reward=outcomes.reward - toll.take(cell)))
    if rule is not None:  # a tie, and a rule that nothing is known of, go to the rule
        states, unknown = (
            np.arange(len(rule)),
            follows & (np.bincount(cell, minlength=len(error)) == 0),
        )
        if searching and len(evidence.seen.reward):
            only = np.arange(setting.actions.size) == rule[:, None]
            spared = _usable(guesses.forgiven(setting, evidence, outcomes, cell), only)
            q = (
                np.where(only, np.maximum(q, _mean_q(setting, only, spared)), q)
                if len(spared.reward)
                else q
            )
        q[:, states, rule] += 1e-9 * (np.abs(q[:, states, rule]) + 1e-100)
        q[:, forecast.state[unknown], forecast.action[unknown]] = np.inf
    return q


def _without_mirages(
    forecast: Forecast, visits: Floats, outcomes: Weighted, cell: Codes
) -> Weighted:
    """A state never visited pays less than the best cell tried. Its actions keep their order."""
    total = np.bincount(cell, outcomes.weight, len(visits))
    mean = np.bincount(cell, outcomes.weight * outcomes.reward, len(visits)) / (total + 1e-300)
    if not (tried := (visits > 0) & (total > 0)).any():
        return outcomes
    lead = np.zeros(len(forecast.allowed))
    np.maximum.at(lead, forecast.state, (mean - mean[tried].max()) * (total > 0))
    lead[forecast.state[tried]] = 0
    return outcomes._replace(reward=outcomes.reward - _DISBELIEF * lead.take(outcomes.state))


def _errors(
    forecast: Forecast, evidence: Evidence, outcomes: Weighted, cell: Codes, later: Floats
) -> Floats:
    """The standard error of each cell's reward and next value, judged at the first step."""
    doubt, cells = evidence.doubt, len(evidence.doubt)
    target = outcomes.reward + later.take(outcomes.next_state) * ~outcomes.terminated
    total = np.bincount(cell, outcomes.weight, cells) + 1e-300
    mean = np.bincount(cell, outcomes.weight * target, cells) / total
    variance = np.bincount(cell, outcomes.weight * (target - mean.take(cell)) ** 2, cells) / total
    usual = np.average(variance, weights=evidence.visits + 1e-9)
    error: Floats = np.sqrt(doubt * (variance + usual) / 2)
    if forecast.learned is not None and not forecast.rough:
        error = np.hypot(error, forecast.learned.trust.deviation)
    paid = np.var(evidence.seen.reward) if len(evidence.seen.reward) else 0
    return np.asarray(error + _BLIND * np.minimum(doubt, 1) * np.sqrt(usual + paid))


def _mean_q(setting: Setting, available: Flags, outcomes: Weighted) -> Floats:
    rewards = float(outcomes.reward.min()), float(outcomes.reward.max())
    agent = _agent(setting, available, Hopes(rewards, rewards), bool(outcomes.terminated.any()))
    agent.borrow(*outcomes)
    return agent._mean_q_values().reshape(setting.layers, *available.shape)


def _agent(
    setting: Setting,
    available: Flags,
    hopes: Hopes,
    ends: bool,
    seed: int = 0,
    cap: float | None = None,
) -> Agent:
    sizes = len(available), setting.actions.size, setting.horizon
    ends = ends or setting.objective.kind == "total"
    ending = hopes.ending if ends else None
    aim: dict[str, Any] = {"discount": setting.discount, "average": setting.average}
    task = Task(*sizes, False, hopes.going_on, ending, ends, cap, available=available, **aim)
    return Agent.__new__(Agent)._start(BayesUCBVI(hope="told"), task, seed, setting.threads)


def _usable(outcomes: Weighted, available: Flags) -> Weighted:
    kept = outcomes.weight > 1e-6
    if not available.all():
        kept &= available.take(outcomes.state * available.shape[1] + outcomes.action)
    return outcomes if kept.all() else Weighted._make(column[kept] for column in outcomes)


def _within(outcomes: Weighted, hopes: Hopes) -> Weighted:
    reward = outcomes.reward.clip(*hopes.going_on)
    reward[outcomes.terminated] = outcomes.reward[outcomes.terminated].clip(*hopes.ending)
    return outcomes._replace(reward=reward)


def _paid_on_ending(outcomes: Weighted, hopes: Hopes, actions: int) -> Weighted:
    """A cell's outcomes share its mean reward. What only an ending could pay is moved there."""
    if hopes.going_on == hopes.ending:
        return outcomes
    cell, ended = outcomes.state * actions + outcomes.action, outcomes.terminated
    excess = outcomes.weight * ~ended * (outcomes.reward - outcomes.reward.clip(*hopes.going_on))
    each = np.bincount(cell, excess) / (np.bincount(cell, outcomes.weight * ended) + 1e-9)
    return outcomes._replace(reward=outcomes.reward + ended * each.take(cell))


def shaken(forecast: Forecast, evidence: Evidence, spread: float, seed: int) -> Evidence:
    """With each cell's borrowed reward moved within its doubt, so that close calls go both ways."""
    shift = np.zeros(forecast.allowed.shape)
    draws = np.random.default_rng(seed).standard_normal(len(evidence.doubt))
    shift[forecast.state, forecast.action] = _SHAKE * spread * np.sqrt(evidence.doubt) * draws
    borrowed = evidence.borrowed
    reward = borrowed.reward + shift[borrowed.state, borrowed.action]
    return evidence._replace(borrowed=borrowed._replace(reward=reward))


def scattered(
    setting: Setting, forecast: Forecast, evidence: Evidence, q: Floats, seeds: list[int]
) -> list[Floats]:
    """For each seed, `q` with a draw of each cell's error added at every step."""
    outcomes = Weighted.joined([evidence.seen, evidence.borrowed])
    later = q[min(1, len(q) - 1)].max(1) * (setting.horizon > 1)
    cell, error = forecast.cell_of(outcomes.state, outcomes.action), np.zeros(q.shape[1:])
    error[forecast.state, forecast.action] = _errors(forecast, evidence, outcomes, cell, later)
    return [q + error * np.random.default_rng(seed).standard_normal(q.shape) for seed in seeds]


def imagined_visits(
    forecast: Forecast, evidence: Evidence, q: Floats, starts: Codes, seed: int
) -> Floats:
    """Each cell's visits in one episode of the plan `q`, played on the borrowed outcomes."""
    rng, borrowed = np.random.default_rng(seed), evidence.borrowed
    visits, state = np.zeros(q.shape[1:]), rng.choice(starts)
    cell = borrowed.state * q.shape[2] + borrowed.action
    for scores in q:
        action = rng.choice(np.flatnonzero(scores[state] == scores[state].max()))
        visits[state, action] += 1
        outcomes = np.flatnonzero((cell == state * q.shape[2] + action) & (borrowed.weight > 0))
        if not len(outcomes):
            break
        drawn = rng.choice(outcomes, p=borrowed.weight[outcomes] / borrowed.weight[outcomes].sum())
        if borrowed.terminated[drawn]:
            break
        state = borrowed.next_state[drawn]
    return visits[forecast.state, forecast.action]
