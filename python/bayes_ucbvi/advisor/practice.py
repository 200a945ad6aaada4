"""Judging a change against the practice in a log."""

from dataclasses import replace

import numpy as np

from bayes_ucbvi.advisor.flat import Flat
from bayes_ucbvi.advisor.learner import Learner
from bayes_ucbvi.agents.judging.change import Change
from bayes_ucbvi.base.errors import InputError


def flat_of(learner: Learner) -> Flat:
    """As for an agent's log, the rewards are taken to lie within those seen."""
    setting, rewards = learner.setting, learner.rows.reward
    if setting.reward_range is None and rewards.min() < rewards.max():
        setting = replace(setting, reward_range=(rewards.min().item(), rewards.max().item()))
    flat = Flat(setting, learner.rows, setting.rules.snapshot())
    flat.agent.steered = False
    if setting.objective.endless:  # the gain is for these very units, not for a sample of them
        firsts = flat.states.searchsorted(learner.rows.state[learner.rows.step == 0])
        if len(firsts):
            flat.start = np.bincount(firsts, minlength=flat.agent.states) / len(firsts)
    return flat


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
