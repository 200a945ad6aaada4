"""Tests of what estimates from a log assume, each a score test on regression residuals."""

from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.linalg import pinvh

from bayes_ucbvi.evaluation.off_policy.data import Check, Flags, Floats
from bayes_ucbvi.evaluation.off_policy.design import Design, codes, fitted, group_means

_SOURCES = {  # what may tell more than the state does, and its blocks of features
    "history": ("a unit's earlier rows", ("actions", "rewards", "states", "age")),
    "calendar": ("the time", ("calendar",)),
    "other columns": ("the columns outside the state", ("columns",)),
    "bands": ("the values within the state's bands", ("state",)),
    "confounding": ("what else guided the action", ()),
}


def faults(design: Design) -> list[Check]:
    """Test for the flaws that no estimate can allow for."""
    period, found = design.log.period, [_outliers(design)]
    if period is not None and (pauses := (design.left > 0) & (np.diff(period, append=0) > 1)).any():
        residual = pauses - fitted(design.x, pauses, design.count)
        passed = design.p_value(design.surprise, residual) > design.settings.flaw_p
        finding = (
            "A unit's rows pause more often after some actions, so what it earned meanwhile is "
            "missing: add those periods' rows, with 0 where nothing was earned, or give --period "
            "any to count by the row."
        )
        found.append(Check("gaps", passed, "No action makes a gap." if passed else finding))
    if _order_confounds(design):
        finding = (
            "Both the actions and the rewards drift down the file, so time may explain the "
            "difference: name the date with time, or shuffle the rows if their order means nothing."
        )
        found.append(Check("order", False, finding))
    return found


def _order_confounds(design: Design) -> bool:
    """Return whether an undated log's order foretells both its actions and its rewards.

    A file that was sorted by reward says nothing of time.
    """
    log, reward = design.log, design.log.reward
    if design.clock is not None or log.unit is not None or log.weight is not None:
        return False
    moves, shuffled = np.diff(reward), np.random.default_rng(0).permutation(reward)
    if min((moves > 0).sum(), (moves < 0).sum()) <= (np.diff(shuffled) > 0).sum() / 10:
        return False
    place, known = np.linspace(-1, 1, design.rows), np.c_[design.x, design.taken[:, 1:]]
    later, residual = (column - fitted(known, column) for column in (place, reward))
    by_action = design.p_value(design.surprise, place - fitted(design.x, place))
    return max(by_action, design.p_value(later[:, None], residual)) < design.settings.flaw_p


def _outliers(design: Design) -> Check:
    """Look for a few rewards so far out that they would blind every other test."""
    log, weight = design.log, design.weight
    gaps = np.abs(log.reward - np.median(log.reward))
    order = np.argsort(-gaps)
    for few in range(1, 0 if log.reward_range_is_known else min(design.rows // 30, 5) + 1):
        wild, rest = order[:few], order[few:]
        dominant = weight[wild] @ gaps[wild] ** 2 > weight[rest] @ gaps[rest] ** 2
        if dominant and gaps[wild[-1]] > 5 * gaps[rest[0]] > 0:
            finding = (
                f"A reward of {log.reward[wild[0]]:.10g} ({log.where(sorted(wild.tolist()))}) "
                "outweighs all the others: correct it or, if it is real, give reward_range."
            )
            return Check("outliers", False, finding)
    return Check("outliers", True, "No single reward outweighs the others.")


def endings(design: Design) -> tuple[Check, Flags]:
    """Return the rows that end their units: those declared, and stops that follow the action."""
    log = design.log
    declared = np.zeros(design.rows, bool) if log.terminated is None else log.terminated
    stops = (design.left == 0) & (design.remaining > 0) & ~declared & (log.objective.horizon > 1)

    def p_value(span: int) -> float:
        """Test whether an action foretells a stop within so many further rows."""
        soon = design.window(stops * 1.0, 0, span)
        return design.p_value(design.surprise, soon - fitted(design.x, soon, design.count))

    level = design.settings.likely_flaw_p
    if not stops.any() or min(p_value(0), 3 * p_value(3), 3 * p_value(10)) > level:
        return Check("endings", True, "No action makes a unit's rows stop early."), declared
    finding = f"Whether a unit's rows stop depends on the action, and {stops.sum():,} do stop. "
    if log.period is not None:
        time = log.period - log.period.min()
        gone = np.bincount(time[stops] + 1, minlength=time.max() + 2)
        new = np.bincount(time[design.age == 0], minlength=time.max() + 2)
        if np.abs(gone - new)[1:].sum() <= 0.1 * stops.sum():
            return Check("endings", False, finding + "A new unit takes each one's place."), declared
    finding += "These are endings, which pay 0 afterwards."
    return Check("endings", False, finding), declared | stops


def only_persists(design: Design) -> bool:
    """Return whether past actions foretell much of the next one, and nothing of its reward.

    Where rewards wander, their past stands in for those actions, and only a switch shows an effect.
    """
    needed = (design.surprise**2).sum() / 0.6  # of the actions' variance, without their past
    is_steady = "actions" in design.blocks and design.autocorrelation < design.settings.serial
    if not is_steady or ((design.taken - design.usual) ** 2).sum() < needed:
        return False
    reduced, reward = design.without("actions"), design.log.reward
    residual = reward - fitted(np.c_[reduced.x, design.taken[:, 1:]], reward)
    persists = (reduced.surprise**2).sum() > needed
    habit = reduced.surprise - design.surprise
    return bool(persists) and design.p_value(habit, residual) > design.settings.likely_flaw_p


class Drift(NamedTuple):
    """The rows since the effects last changed and, if they change steadily, weights on all rows
    that carry their linear trend to the present."""

    check: Check
    recent: Flags
    trend: Floats | None = None


def drift(design: Design, outcome: Floats, usable: Flags) -> Drift:
    """Search for a change in the actions' effects, by Andrews's (1993) sup-Wald test, repeated."""
    recent, trend, clock = np.ones(design.rows, bool), None, design.clock
    steady = Drift(Check("drift", True, "The actions' effects do not change with time."), recent)
    if clock is None or design.taken.shape[1] < 2:
        return steady
    surprise, weight = design.surprise[:, 1:], design.weight * usable
    residual = outcome - fitted(design.x, outcome, weight)
    residual -= fitted(surprise, residual, weight)
    # An effect that differs by state must not pass for drift when the states come and go.
    state = design.block("state", *["age"] * design.episodic)
    scores = surprise[:, : design.settings.few_actions] * residual[:, None]
    by_state = fitted(state, scores, weight)
    scores = (scores - by_state).T
    scores = np.vstack([scores, (scores * by_state.T).sum(0)])
    while len(np.unique(clock[recent & usable])) > 1:
        share, tests = weight * recent, []
        cuts = np.quantile(clock[recent & usable], np.linspace(0.1, 0.96, 20), method="higher")
        for row, score in enumerate(scores - (scores @ share / share.sum())[:, None]):
            for cut in np.unique(cuts[cuts > clock[recent].min()]):
                step = (clock >= cut) - share @ (clock >= cut) / share.sum()
                found = design.mean(score * step, share)
                fit = found.value**2 / (share @ step**2 + 1e-100)
                tests.append((found.p_value, row, fit, cut))
        if not tests or min(tests)[0] * len(scores) > design.settings.flaw_p:
            break
        _, row, fit, cut = max((t for t in tests if t[1] == min(tests)[1]), key=lambda t: t[2])
        time = clock - share @ clock / share.sum()
        linear = (share @ (time * scores[row]) / share.sum()) ** 2 / (share @ time**2)
        if recent.all() and linear > fit:
            trend = design.weight * (1 + time * time.max() * share.sum() / (share @ time**2))
        recent = clock >= cut
    if recent.all():
        return steady
    first = int(np.flatnonzero(recent)[clock[recent].argmin()])
    finding = (
        f"The actions' effects change with time. Only the last {recent.sum():,} rows, from "
        f"the time of {design.log.where([first])} on, show the present."
    )
    return Drift(Check("drift", False, finding), recent, trend)


class MarkovTests:
    """Tests that nothing known before a row adds to its state and action in predicting its reward
    and next state, and that rows are independent."""

    def __init__(self, design: Design) -> None:
        log = design.log
        self._design, self._after = design, []
        state = np.zeros(design.rows, np.int64) if log.code is None else codes(log.code)
        self._state, self._pair = state, codes(state * design.taken.shape[1] + log.action)
        most = np.clip(
            design.count.sum() / design.settings.visits, 100, design.settings.most_states
        )
        self.recurrent = bool(log.code is not None and state.max() < most)
        if log.code is not None and log.next_code is not None and log.objective.horizon > 1:
            first = np.unique(log.code, return_index=True)
            place = first[0].searchsorted(log.next_code).clip(max=state.max())
            # The next state is described by its mean reward, and by its mean features.
            traits = group_means(
                state, np.c_[log.reward, design.x[:, 1:7][:, design.blocks[1:7] == "state"]]
            )
            known = first[0][place] == log.next_code
            self._after = [(trait, known) for trait in traits[first[1][place]].T]
        if log.terminated is not None and log.terminated.any():
            self._after.append((log.terminated * 1.0, design.remaining > 0))

    def moves(self) -> bool:
        """Return whether the action bears on the next state."""
        design = self._design
        surprise = design.taken - group_means(self._state, design.taken)
        tests = [design.p_value(surprise, _within(self._state, *each)) for each in self._after]
        return bool(tests) and min(tests) * len(tests) < design.settings.likely_flaw_p

    def checks(self, chances: Floats, net: Floats | None = None) -> list[Check]:
        """Return a check for each source of information, on the logged or the `net` rewards.

        `chances` are the propensities, which are the one direction in which features confound.
        """
        design, found, rows = self._design, [], self._design.sample
        every = np.ones(design.rows, bool)
        reward = _within(self._pair, design.log.reward if net is None else net, every)
        after = [_within(self._pair, *each) for each in self._after]
        for name, (source, blocks) in _SOURCES.items():
            # Rewards net of their unit's mean depend on earlier ones by construction.
            kept = list(set(blocks) - (set() if net is None else {"rewards"}))
            x = design.x[rows][:, np.isin(design.blocks, kept)] if blocks else chances[rows]
            if np.abs(x - group_means(self._state[rows], x)).max(initial=0) < 1e-4:
                continue
            least = design.settings.least_explained if blocks else 0
            failed = self._predicts(x, reward, after, least)
            finding = f"The state and action predict as well without {source}."
            if failed:
                finding = f"The state is not enough: the {failed} also depends on {source}."
            found.append(Check(name, not failed, finding))
        groups = [design.unit] + ([] if design.clock is None else [design.clock])
        alike = any(self._correlated(group, reward) for group in groups)
        if net is not None:
            alike |= bool(reward @ design.shifted(reward, 1) > 0.05 * reward @ reward)
        finding = "Rows of one unit or period are " + ("alike." if alike else "independent.")
        is_testable = design.age.any() or design.clock is not None
        return found + [Check("independence", not alike, finding)] * bool(is_testable)

    def net_rewards(self) -> Floats | None:
        """Return the rewards less additive effects of the unit, the calendar and adjusting columns.

        It is None if those nearly decide the action, whose effect they would then absorb.
        """
        design, reward = self._design, self._design.log.reward
        choice = design.taken - group_means(self._state, design.taken)
        if (design.surprise**2).sum() < 0.7 * (choice**2).sum() or design.age.mean() < 4:
            return None
        x = design.block("calendar", "periods", *() if design.log.unnamed else ["columns"])
        by_unit, by_time = np.zeros((2, design.rows))
        for _ in range(20):  # backfitting
            rest = reward - group_means(self._pair, reward - by_unit - by_time)
            by_time = fitted(x, rest - by_unit)
            by_unit = group_means(design.unit, rest - by_time)
        return reward - by_unit - by_time + np.mean(by_unit + by_time)

    def _correlated(self, group: np.ndarray, residual: Floats) -> bool:
        sums, squares = np.bincount(group, residual), np.bincount(group, residual**2)
        excess, spread = (sums**2 - squares).sum(), np.sqrt(2 * (squares**2).sum()) + 1e-100
        freedom = 2 * (squares.sum() / spread) ** 2
        p_value = stats.chi2.sf(freedom * (1 + excess / (squares.sum() + 1e-100)), freedom)
        return bool(p_value < self._design.settings.flaw_p and excess > 0.2 * squares.sum())

    def _predicts(self, x: Floats, reward: Floats, after: list[Floats], least: float) -> str | None:
        """Name the residual, if any, of whose variance `x` explains a share of `least` or more."""
        design, settings = self._design, self._design.settings
        rows = design.sample
        x, count = x - group_means(self._pair[rows], x), design.count[rows]
        x = x[:, x.std(0) > 1e-5]
        gram = x.T @ (x * count[:, None])
        for residual in reward, *after:
            squares = count * residual[rows] ** 2
            if not x.size or not squares.any():
                continue
            # A tenth of the homoscedastic variance steadies the robust one where rows are few.
            variance = 0.9 * x.T @ (x * squares[:, None]) + 0.1 * gram * squares.sum() / count.sum()
            score = (count * residual[rows]) @ x
            inverse, rank = pinvh(variance, rtol=1e-6, return_rank=True)
            joint, single = score @ inverse @ score, (score**2 / variance.diagonal()).max()
            level = settings.flaw_p * (2 if residual is reward else 1 / len(after))
            for statistic, freedom, tries in (joint, rank, 1), (single, 1, rank / 2):
                large = statistic - freedom > least * count.sum()
                if large and stats.chi2.sf(statistic, freedom) * tries < level:
                    return "reward" if residual is reward else "next state"
        return None


def _within(group: np.ndarray, values: Floats, known: Flags) -> Floats:
    """Return the known values less their group's mean, and 0 for the others and for rounding."""
    residual = known * (values - group_means(group * 2 + known, values))
    return np.where(np.abs(residual) > 1e-6 * values.std(), residual, 0)
