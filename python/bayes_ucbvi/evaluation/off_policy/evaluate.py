"""The verdict on a log: by the Markov estimate where that is sound, else by the robust one."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bayes_ucbvi.evaluation import verdicts
from bayes_ucbvi.evaluation.off_policy import assumptions
from bayes_ucbvi.evaluation.off_policy.data import (
    Check,
    Covariate,
    Floats,
    Ints,
    LoggedDecisions,
    MarkovEstimate,
    OffPolicyResult,
    OffPolicySettings,
)
from bayes_ucbvi.evaluation.off_policy.design import Design, fitted, group_sums
from bayes_ucbvi.evaluation.off_policy.robust import RobustAnalysis
from bayes_ucbvi.evaluation.off_policy.scores import Propensities

Markov = Callable[[Floats | None, Floats | None], MarkovEstimate]
_DEFAULTS = OffPolicySettings()


def markov_checks(
    log: LoggedDecisions, settings: OffPolicySettings = _DEFAULTS
) -> tuple[Check, ...]:
    """Test what the Markov estimate assumes. A check that fails gives its cause and its cure."""
    log, count, _ = _expanded(log)
    design = Design(replace(log, adjust=log.adjust + log.unnamed), count, settings)
    found = [assumptions.endings(design)[0], assumptions.drift(design, log.reward, count > 0).check]
    found += assumptions.MarkovTests(design).checks(Propensities(design).known)
    cure = " An agent cannot allow for that: use Advisor.from_log or `advise`, which do."
    found = [c if c.passed else c._replace(finding=c.finding + cure) for c in found]
    return _applicable(log, [assumptions.outliers(design), *found])


def evaluate_log(
    log: LoggedDecisions,
    *,
    level: float = 0.9,
    margin: float | None = None,
    leaves: int | None = None,
    policy: Floats | None = None,
    markov: Markov | None = None,
    settings: OffPolicySettings = _DEFAULTS,
) -> OffPolicyResult:
    """Choose a policy from a log, or take `policy`, and judge its gain over the baseline.

    Args:
        level: The chance that no verdict errs, over 20 looks at a growing log.
        margin: A gain too small to matter. By default it is 2% of the baseline's return.
        leaves: If given, the advice is a tree with at most so many.
        policy: `(rows, actions)` shares that were not chosen on this log. A row of zeros stays
            with the baseline.
        markov: Given such shares, or None to choose its own, and rewards to use in place of the
            logged ones, or None, it returns the estimate of the empirical Markov model.
    """
    rows, (log, count, source) = len(log.action), _expanded(log)
    size = np.bincount(source, minlength=rows).clip(1)

    def merged(values: Any) -> Any:
        return (
            None
            if values is None
            else (group_sums(np.r_[source, rows - 1], np.r_[values, 0 * values[:1]]).T / size).T
        )

    design = Design(replace(log, adjust=log.adjust + log.unnamed), count, settings)
    robust, tree, held_out = RobustAnalysis(design, level, margin), None, None
    if policy is None:
        tree, shares, held_out = robust.choose(leaves or settings.leaves)
    else:
        shares = policy[source] * robust.practice.allowed
    result = replace(robust.judge(shares, held_out), tree=tree)
    fixed = policy is not None or leaves is not None or bool(log.limits)
    ask = markov and (lambda net: markov(merged(shares if fixed else None), merged(net)))
    result = _with_markov(robust, result, ask, shares if fixed else None)
    if log.unnamed and result.method != "markov":
        del design, robust  # a long log's features are large
        without = RobustAnalysis(Design(log, count, settings), level, result.margin)
        result = _both_ways(result, without, shares, held_out)
    advised = None
    if result.tree is not None:
        advised = np.full(rows, -1)
        advised[source] = np.where(shares.any(1), shares.argmax(1), -1)
    worth = None if result.worth is None else merged(result.worth) * size
    robustness = _robustness(result, count.sum(), level)
    checks = _applicable(log, result.checks)
    return replace(result, checks=checks, advised=advised, worth=worth, robustness=robustness)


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
    parts = {k: v[source] for k, v in vars(log).items() if isinstance(v, np.ndarray)}
    for role in "state", "adjust", "unnamed":
        parts[role] = tuple(c._replace(values=c.values[source]) for c in getattr(log, role))
    parts["limits"] = {name: (c[source], bounds) for name, (c, bounds) in log.limits.items()}
    parts |= {"weight": count, "where": lambda found: log.where(source[found].tolist())}
    return replace(log, **parts), count, source


def _with_markov(
    robust: RobustAnalysis,
    result: OffPolicyResult,
    ask: Callable[[Floats | None], MarkovEstimate] | None,
    fixed: Floats | None,
) -> OffPolicyResult:
    """Return the Markov estimate where it is sound and says more, else the robust `result`."""
    design, lags, known = robust.design, robust.scores.outcome.lags, robust.practice.known
    tests, net = assumptions.MarkovTests(design), None
    testable = tests.recurrent and design.assigned != "unit"
    moves, checks = tests.moves(), tests.checks(known) if testable else []
    # A delay that does not pass through the state is one that the Markov estimate would miss.
    others = robust.outliers, robust.endings, robust.scores.drift.check
    possible = testable and design.assigned == "row" and (moves or not lags) and _passed(others)
    sound = holds = bool(possible) and _passed(checks)
    if possible and moves and not holds and (net := tests.net_rewards()) is not None:
        again = tests.checks(known, net)
        if sound := _passed(again):
            finding = "Rewards differ by unit or with time, which is subtracted from them."
            checks = [Check("additive effects", True, finding), *again]
    result = replace(result, checks=(*result.checks, *checks), markov_holds=holds)
    if moves and not design.age.any():
        reason = (
            "The action changes the next state, but the state is too fine or not enough, and no "
            "column orders the rows: name the unit and the time, or use a coarser state."
        )
        result = replace(result, verdict="undecided", reasons=(reason,), gain=(-np.inf, np.inf))
    if not ask or not sound:
        return result
    found = ask(net)
    # Where the action moves the state, only the Markov estimate follows it exactly.
    if result.verdict == "undecided":
        better = found.verdict != "undecided" or design.log.objective.horizon > 1
    else:
        better = moves or (found.verdict != "undecided" and found.gain[0] > result.gain[0])
    if not better:
        return result
    reasons, tree = found.reasons, None
    if fixed is not None:
        # A tree that was chosen on this log is flattered by as much as its robust score was.
        flattery = max(
            robust.scores.gains(fixed)[-1].value * robust.scores.scale - result.estimate, 0
        )
        low, tree = found.gain[0] - flattery, result.tree
        found = found._replace(estimate=found.estimate - flattery, gain=(low, found.gain[1]))
        if found.verdict != "keep" and low <= 0:
            reasons = verdicts.decide(low, np.inf, 0, robust.level).reasons
        reasons += tuple(robust.limits(fixed)[1])
    found = found._replace(verdict="undecided" if reasons else found.verdict, reasons=reasons)
    kept = tuple(c for c in result.checks if c.name not in ("delays", "levels", "overlap"))
    worth = None if tree is None else robust.worth(fixed, found.estimate)
    return replace(result, method="markov", **found._asdict(), tree=tree, worth=worth, checks=kept)


def _applicable(log: LoggedDecisions, checks: Sequence[Check]) -> tuple[Check, ...]:
    needs = {"endings": log.unit, "drift": log.date if log.period is None else log.period}
    return tuple(check for check in checks if needs.get(check.name, True) is not None)


def _passed(checks: Sequence[Check]) -> bool:
    return all(check.passed for check in checks)


def _both_ways(
    result: OffPolicyResult, without: RobustAnalysis, shares: Floats, held_out: Floats | None
) -> OffPolicyResult:
    """Require the verdict to hold without the unnamed columns too, or name those that change it."""
    design, other = without.design, without.judge(shares, held_out)
    own = other if held_out is None else without.judge(*without.choose(design.settings.leaves)[1:])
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


def _robustness(result: OffPolicyResult, rows: float, level: float) -> float | None:
    """Return Cinelli and Hazlett's (2020) robustness value for the low end of the gain."""
    from scipy.stats import norm

    low, estimate = result.gain[0], result.estimate
    if not 0 < low < estimate:
        return None
    ratio = low / (estimate - low) * norm.isf(verdicts.look_tail(level)) / np.sqrt(rows)
    return float((np.sqrt(ratio**4 + 4 * ratio**2) - ratio**2) / 2)
