"""The two plans, both made by the one agent: an optimistic one to try, a cautious one to keep."""

import numpy as np

from bayes_ucbvi.advisor.evidence import Evidence, Weighted
from bayes_ucbvi.advisor.forecast import Forecast
from bayes_ucbvi.advisor.rows import Flags, Floats
from bayes_ucbvi.advisor.setting import Setting
from bayes_ucbvi.advisor.variables import Codes
from bayes_ucbvi.agents.agent import Agent
from bayes_ucbvi.agents.algorithms import BayesUCBVI

_CAUTION = 0.3  # standard errors that every action is marked down by
_LOYALTY = 0.7  # and those that leaving the baseline costs
_BLIND = 0.3  # of the spread of a step's worth: the loss that is feared where nothing is known


def optimistic(
    setting: Setting,
    evidence: Evidence,
    available: Flags,
    rewards: tuple[float, float],
    seed: int,
) -> Floats:
    """Q, `(H, states, A)`: an upper quantile of the posterior."""
    agent = _agent(setting, available, rewards, seed, evidence.seen, evidence.borrowed)
    state, action, reward, after, _, ended = _within(evidence.seen, available, rewards)
    if len(state):
        agent.observe(0, state, action, reward, after, ended)
    agent.borrow(*_within(evidence.borrowed, available, rewards))
    return agent.q_values


def cautious(
    setting: Setting,
    forecast: Forecast,
    evidence: Evidence,
    doubt: Floats,
    available: Flags,
    rule: Codes | None,
) -> Floats:
    """Q, `(H, states, A)`: the posterior mean, less a toll for the doubt about each step.

    Leaving the `rule` pays a higher toll, so the plan leaves it only where it knows better.
    """
    outcomes = Weighted._make(
        map(np.concatenate, zip(evidence.seen, evidence.borrowed, strict=True))
    )
    outcomes = _within(outcomes, available, (-np.inf, np.inf))
    cell, cells = forecast.cell_of(outcomes.state, outcomes.action), len(doubt)
    later = _mean_q(setting, available, outcomes)[min(1, setting.horizon - 1)].max(1)
    target = outcomes.reward + later.take(outcomes.next_state) * ~outcomes.terminated * (
        setting.horizon > 1
    )
    total = np.bincount(cell, outcomes.weight, cells) + 1e-300
    mean = np.bincount(cell, outcomes.weight * target, cells) / total
    variance = np.bincount(cell, outcomes.weight * (target - mean.take(cell)) ** 2, cells) / total
    usual = np.average(variance, weights=evidence.visits + 1e-9)
    error = np.sqrt(doubt * (variance + usual) / 2)
    if forecast.learned is not None and not forecast.rough:
        error = np.hypot(error, forecast.learned.trust.deviation)
    error += (
        _BLIND
        * np.minimum(doubt, 1)
        * np.sqrt(usual + np.var(evidence.seen.reward if len(evidence.seen.reward) else 0))
    )
    toll = _CAUTION * error
    if rule is not None:
        follows = forecast.action == rule[forecast.state]
        toll = np.where(follows, 0, (_CAUTION + _LOYALTY) * error)
    q = _mean_q(setting, available, outcomes._replace(reward=outcomes.reward - toll.take(cell)))
    if rule is not None:  # a tie, and a rule that nothing is known of, go to the rule
        states, unknown = np.arange(len(rule)), follows & (total < 1e-200)
        q[:, states, rule] += 1e-9 * (np.abs(q[:, states, rule]) + 1e-100)
        q[:, forecast.state[unknown], forecast.action[unknown]] = np.inf
    return q


def _mean_q(setting: Setting, available: Flags, outcomes: Weighted) -> Floats:
    rewards = float(outcomes.reward.min()), float(outcomes.reward.max())
    agent = _agent(setting, available, rewards, 0, outcomes, capped=False)
    agent.borrow(*outcomes)
    return agent._mean_q_values()


def _agent(
    setting: Setting,
    available: Flags,
    rewards: tuple[float, float],
    seed: int,
    *outcomes: Weighted,
    capped: bool = True,
) -> Agent:
    ends = setting.terminates or any(part.terminated.any() for part in outcomes)
    return Agent(
        BayesUCBVI(),
        len(available),
        setting.actions.size,
        setting.horizon,
        rewards,
        seed,
        max_return=setting.usable_cap(rewards) if capped else None,
        available=available,
        terminates=bool(ends),
        threads=setting.threads,
    )


def _within(outcomes: Weighted, available: Flags, rewards: tuple[float, float]) -> Weighted:
    kept = outcomes.weight > 1e-6
    if not available.all():
        kept &= available.take(outcomes.state * available.shape[1] + outcomes.action)
    if not kept.all():
        outcomes = Weighted._make(column[kept] for column in outcomes)
    return outcomes._replace(reward=outcomes.reward.clip(*rewards))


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
