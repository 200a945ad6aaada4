"""Caution in a task with no chance, where a guess that fails once fails at every try."""

import numpy as np

from bayes_ucbvi.advisor.evidence import Evidence, Weighted
from bayes_ucbvi.advisor.rows import Flags, Floats
from bayes_ucbvi.advisor.setting import Setting
from bayes_ucbvi.advisor.variables import Codes

_SURPRISE = 0.5  # the chance that a cell with no support does what no tree foresaw


def likeliest(
    setting: Setting, evidence: Evidence, outcomes: Weighted, cell: Codes, later: Floats
) -> tuple[Weighted, Codes, Floats]:
    """Each cell's likeliest outcome, the cell, and the loss to expect from its being wrong."""
    total = np.bincount(cell, outcomes.weight, len(evidence.doubt))
    first = np.lexsort((-outcomes.weight, cell))
    first = first[np.diff(cell[first], prepend=-1) != 0]
    outcomes, cell = Weighted._make(column[first] for column in outcomes), cell[first]
    risk = 1 - outcomes.weight / total[cell] + _SURPRISE * np.minimum(evidence.doubt[cell], 1)
    fines = _fines(evidence.seen, setting.actions.size).take(outcomes.action)
    stake = np.ptp(later) + np.ptp(outcomes.reward) + setting.episode_steps * fines
    return outcomes, cell, risk * stake * (evidence.visits[cell] == 0)


def forgiven(setting: Setting, evidence: Evidence, outcomes: Weighted, cell: Codes) -> Weighted:
    """With each untried use of an action that seldom does anything as a harmless ending.

    Where rewards are exceptions, whoever wrote a rule may know of one that the data has missed.
    """
    seen, actions = evidence.seen, setting.actions.size
    tries, stills = (np.bincount(seen.action, w, actions) for w in (None, _is_still(seen)))
    spared = (evidence.visits[cell] == 0) & (2 * stills >= tries).take(outcomes.action)
    reward = np.where(spared, np.median(seen.reward), outcomes.reward)
    return outcomes._replace(reward=reward, terminated=outcomes.terminated | spared)


def _is_still(outcomes: Weighted) -> Flags:
    return np.asarray((outcomes.state == outcomes.next_state) & ~outcomes.terminated)


def _fines(seen: Weighted, actions: int) -> Floats:
    """What each action has cost beyond the usual, where it changed nothing."""
    worst = np.full(actions, usual := np.median(seen.reward) if len(seen.reward) else 0.0)
    still = _is_still(seen)
    np.minimum.at(worst, seen.action[still], seen.reward[still])
    return np.asarray(usual - worst)
