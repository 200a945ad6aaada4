"""The verdict on a log: by the Markov estimate where that is sound, else by the robust one."""

from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any

import numpy as np
from scipy.stats import norm

from bayes_ucbvi.base.blas import one_blas_thread
from bayes_ucbvi.core.change import Change
from bayes_ucbvi.evaluation import verdicts
from bayes_ucbvi.evaluation.off_policy import assumptions
from bayes_ucbvi.evaluation.off_policy.data import (
    Check,
    Covariate,
    Floats,
    Ints,
    LoggedChange,
    LoggedDecisions,
    OffPolicySettings,
)
from bayes_ucbvi.evaluation.off_policy.design import Design, fitted
from bayes_ucbvi.evaluation.off_policy.robust import Candidate, RobustAnalysis
from bayes_ucbvi.evaluation.off_policy.scores import Propensities

_DEFAULTS = OffPolicySettings()


@one_blas_thread()
def markov_violations(log: LoggedDecisions, settings: OffPolicySettings = _DEFAULTS) -> list[str]:
    """Return a cause and a cure for each assumption of the Markov estimate that a log breaks."""
    log, count, _ = _expanded(log)
    design = Design(replace(log, adjust=log.adjust + log.unnamed), count, settings)
    found = [assumptions.endings(design)[0], assumptions.drift(design, log.reward, count > 0).check]
    found += assumptions.MarkovTests(design).checks(Propensities(design).known)
    cure = " An agent cannot allow for that: use Advisor.from_log or `advise`, which do."
    fatal = [check.finding for check in assumptions.faults(design) if not check.passed]
    return fatal + [check.finding + cure for check in found if not check.passed]


@one_blas_thread()
def evaluate_log(
    log: LoggedDecisions,
    level: float = 0.9,
    margin: float | None = None,
    leaves: int | None = None,
    markov: Callable[[Floats | None, Floats | None], Change | None] = lambda *_: None,
    settings: OffPolicySettings = _DEFAULTS,
) -> LoggedChange:
    """Choose a policy from a log, and evaluate its gain over the baseline.

    The result's `policy` is the root of a tree, or None if it is the one that `markov` chose.

    Args:
        level: The chance that no verdict errs, over 20 looks at a growing log.
        margin: A gain too small to matter. By default it is 2% of the baseline's return.
        leaves: If given, the advice is a tree with at most so many.
        markov: The verdict of the empirical Markov model, if there can be one. It is given a tree's
            `(rows, actions)` shares, or None to choose its own, and rewards to use in place of the
            logged ones, or None.
    """
    log, count, source = _expanded(log)
    first = np.flatnonzero(np.diff(source, prepend=-1))
    design = Design(replace(log, adjust=log.adjust + log.unnamed), count, settings)
    robust = RobustAnalysis(design, level, margin)
    candidate = robust.choose(leaves or settings.leaves)
    result, is_sound, moves, net = _markov_tested(robust, robust.evaluate(candidate))
    is_fixed = bool(log.limits)  # the Markov model knows no limits
    if is_sound and (found := markov(candidate.shares[first] if is_fixed else None, net)):
        decides = found.verdict != "undecided"
        # Where the action moves the state, only the Markov estimate follows it exactly.
        if result.verdict == "undecided":
            is_better = decides or log.objective.horizon > 1
        else:
            is_better = moves or (decides and found.gain[0] > result.gain[0])
        if is_better:
            result = _with_markov(result, found, robust, candidate.shares if is_fixed else None)
    if log.unnamed and result.method != "markov":
        del design, robust  # a long log's features are large
        without = RobustAnalysis(Design(log, count, settings), level, result.margin)
        result = _both_ways(result, without, candidate)
    needs = {"endings": log.unit, "drift": log.date if log.period is None else log.period}
    return replace(
        result,
        checks=tuple(check for check in result.checks if needs.get(check.name, True) is not None),
        advised=result.advised[first],
        row_worth=np.bincount(source, result.row_worth),
        robustness=_robustness(result, count.sum(), level),
    )


def _expanded(log: LoggedDecisions) -> tuple[LoggedDecisions, Floats, Ints]:
    """Deal rows that are counts of like decisions out over many, so that they can be held out.

    Return the log, the independent decisions in each row, and the row that each came from. A
    weighted row that may be an average, as it has a fraction of its own, stays one observation.
    """
    rows, weight = len(log.action), log.weight
    exact = not (log.reward % 1).any() or 2 * len(np.unique(log.reward)) <= rows
    if weight is None or log.unit is not None or (weight % 1).any() or not exact:
        return log, np.ones(rows), np.arange(rows)
    pieces = int(np.clip(30_000 // rows, 1, weight.max()))
    dealt = np.random.default_rng(0).multinomial(weight.astype(int), np.full(pieces, 1 / pieces))
    source, count = np.nonzero(dealt)[0], dealt[dealt > 0] * 1.0
    parts: Any = {k: v[source] for k, v in vars(log).items() if isinstance(v, np.ndarray)}
    for role in "state", "adjust", "unnamed":
        parts[role] = tuple(c._replace(values=c.values[source]) for c in getattr(log, role))
    parts["limits"] = {name: (c[source], bounds) for name, (c, bounds) in log.limits.items()}
    parts |= {"weight": count, "where": lambda found: log.where(source[found].tolist())}
    return replace(log, **parts), count, source


def _markov_tested(
    robust: RobustAnalysis, result: LoggedChange
) -> tuple[LoggedChange, bool, bool, Floats | None]:
    """Add the Markov checks to `result`, and say whether they pass, whether the action moves the
    state, and on which rewards they pass, if not on those logged."""
    design, known = robust.design, robust.practice.known
    tests, net = assumptions.MarkovTests(design), None
    testable = tests.recurrent and design.assigned != "unit"
    moves, checks = tests.moves(), tests.checks(known) if testable else []
    # A delay that does not pass through the state is one that the Markov estimate would miss.
    possible = testable and design.assigned == "row" and (moves or not robust.scores.outcome.lags)
    possible &= all(c.passed for c in (*robust.faults, robust.endings, robust.scores.drift.check))
    sound = holds = bool(possible) and all(check.passed for check in checks)
    if possible and moves and not holds and (net := tests.net_rewards()) is not None:
        again = tests.checks(known, net)
        if sound := all(check.passed for check in again):
            finding = "Rewards differ by unit or with time, which is subtracted from them."
            checks = [Check("additive effects", True, finding), *again]
    result = replace(result, checks=(*result.checks, *checks), markov_holds=holds)
    if moves and not design.age.any():
        result = result.undecided(
            "The action changes the next state, but the state is too fine or not enough, and no "
            "column orders the rows: name the unit and the time, or use a coarser state."
        )
    return result, sound, moves, net


def _with_markov(
    result: LoggedChange, found: Change, robust: RobustAnalysis, tree: Floats | None
) -> LoggedChange:
    """Return `result` with the Markov model's figures, which are for the `tree`'s shares if any."""
    kept = {"policy", "limits", "baseline", "worth"}
    figures = {f.name: getattr(found, f.name) for f in fields(Change) if f.name not in kept}
    checks = tuple(c for c in result.checks if c.name not in ("delays", "levels", "overlap"))
    exact = replace(result, method="markov", checks=checks, **figures)
    if tree is None:
        return replace(exact, policy=None)
    # A tree that was chosen on this log is flattered by as much as its robust score was.
    flattery = max(robust.scores.gains(tree)[-1].value * robust.scores.scale - result.estimate, 0)
    estimate, low, reasons = found.estimate - flattery, found.gain[0] - flattery, found.reasons
    if found.verdict != "keep" and low <= 0:
        reasons = verdicts.decide(low, np.inf, 0, robust.level).reasons
    reasons += tuple(robust.limits(tree)[1])
    return replace(
        exact,
        estimate=estimate,
        gain=(low, found.gain[1]),
        verdict="undecided" if reasons else found.verdict,
        reasons=reasons,
        row_worth=robust.worth(tree, estimate),
    )


def _both_ways(result: LoggedChange, without: RobustAnalysis, candidate: Candidate) -> LoggedChange:
    """Require the verdict to hold without the unnamed columns too, or name those that change it."""
    design, other = without.design, without.evaluate(candidate)
    own = without.evaluate(without.choose(design.settings.leaves))
    gain = min(result.gain[0], other.gain[0]), max(result.gain[1], other.gain[1])
    agree = result.verdict == other.verdict == own.verdict
    if result.verdict == "undecided":  # which may be those columns' doing
        width = max(np.ptp(own.gain), np.ptp(result.gain))
        agree &= bool(abs(own.estimate - result.estimate) <= width / 2)
    finding = "The verdict is the same with and without the columns that have no role."
    if not agree:
        finding = (
            f"The verdict depends on {_suspects(design)}: name them with adjust if they were known "
            "before the decision, or with ignore if they are its results. '*' names all columns."
        )
        result = replace(result, verdict="undecided", reasons=(finding, *result.reasons))
    checks = (*result.checks, Check("unnamed columns", agree, finding))
    return replace(result, gain=gain, headroom=max(result.headroom, other.headroom), checks=checks)


def _suspects(design: Design) -> str:
    """Name the unnamed columns that tell most about both the reward and the action."""
    reward = design.log.reward - fitted(np.c_[design.x, design.taken[:, 1:]], design.log.reward)

    def strength(column: Covariate) -> float:
        plain, learned = design.encoded([column])
        x = np.hstack([design.block(), *plain, *learned])
        both = np.c_[reward, design.surprise]
        explained = fitted(x, both).var(0) / (both.var(0) + 1e-100) + 1 / design.rows
        return float(explained[1:].max() * max(explained[0], explained[1:].max() ** 2))

    ranked = sorted(((strength(c), c.name) for c in design.log.unnamed), reverse=True)
    names = [name for size, name in ranked if size >= ranked[0][0] / 100]
    return ", ".join(names[:8]) + (f" and {len(names) - 8} more" if names[8:] else "")


def _robustness(result: LoggedChange, rows: float, level: float) -> float | None:
    """Return Cinelli and Hazlett's (2020) robustness value for the low end of the gain."""
    low, estimate = result.gain[0], result.estimate
    if not 0 < low < estimate:
        return None
    ratio = low / (estimate - low) * norm.isf(verdicts.look_tail(level)) / np.sqrt(rows)
    return float((np.sqrt(ratio**4 + 4 * ratio**2) - ratio**2) / 2)
