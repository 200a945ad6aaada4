"""Judging a change against the practice in a log."""

from dataclasses import replace

import numpy as np

from bayes_ucbvi.advisor.flat import Flat
from bayes_ucbvi.advisor.learner import Learner
from bayes_ucbvi.advisor.rows import Rows
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.evaluation.change import Change

_LONG = 50_000  # rows
_LEVELS = 1000


def flat_of(learner: Learner) -> Flat:
    """As for an agent's log, the rewards are taken to lie within those seen."""
    setting, rewards = learner.setting, learner.rows.reward
    if setting.reward_range is None and rewards.min() < rewards.max():
        setting = replace(setting, reward_range=(rewards.min().item(), rewards.max().item()))
    flat = Flat(setting, _merged(learner.rows), setting.rules.snapshot())
    flat.agent.steered = False
    if setting.objective.infinite:  # the gain is for these very units, not for a sample of them
        firsts = flat.states.searchsorted(learner.rows.state[learner.rows.step == 0])
        if len(firsts):
            flat.start = np.bincount(firsts, minlength=flat.agent.states) / len(firsts)
    return flat


def _merged(rows: Rows) -> Rows:
    """Judging takes time by the distinct outcomes. In a long log, those whose rewards lie within
    a thousandth of the range take their mean, which keeps each cell's mean and its tails.
    """
    low, high = rows.reward.min(), rows.reward.max()
    if rows.size < _LONG or low == high:
        return rows
    kind = rows.terminated.astype(np.int64)
    for column in rows.state, rows.action, rows.next_state:
        if (size := int(column.max()) + 1) * (int(kind.max()) + 1) > 2**50:
            return rows
        kind = kind * size + column
    level = ((rows.reward - low) / (high - low) * _LEVELS).astype(np.int64)
    group = np.unique(kind * (_LEVELS + 1) + level, return_inverse=True)[1]
    means = np.bincount(group, rows.reward) / np.bincount(group)
    return rows._replace(reward=means.clip(low, high)[group])


def judged(learner: Learner, level: float, margin: float | None) -> tuple[Flat, Change]:
    if learner.log is None or learner.log.used != learner.rows.size:
        raise InputError(
            "this advisor has steps beyond its logs, so they no longer show current practice: "
            "give baseline="
        )
    flat = flat_of(learner)
    return flat, improved(flat, level, margin)


def improved(flat: Flat, level: float, margin: float | None) -> Change:
    """Each state that is changed takes one action, so that a person can follow the advice."""
    return flat.agent.improve(None, level, margin, flat.start, whole=True)
