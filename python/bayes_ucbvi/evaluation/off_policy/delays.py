"""The outcome of a decision: its reward, and the later rewards that it moves.

Each lag's effect is a local projection (Jordà, 2005) on the unpredictable part of the action.
Later actions' own effects are taken out, as in a structural nested mean model (Robins, 1994).
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import stats

from bayes_ucbvi.evaluation.off_policy.data import Flags, Floats
from bayes_ucbvi.evaluation.off_policy.design import Design, fitted, group_means, group_sums
from bayes_ucbvi.evaluation.off_policy.state_chain import StateChain


class DelayedOutcome(NamedTuple):
    """Each row's outcome, summed over `lags` later rows.

    Attributes:
        usable: The rows that have one.
        levels: Whether it is net of the unit's level, which was found to guide the action.
        hidden: Whether the delayed effects seem to pass through a state that is not recorded.
        chain: A model of the state, if the action moves it.
        reason: Why the effects cannot be summed, with a cure.
    """

    values: Floats
    usable: Flags
    lags: int = 0
    levels: bool = False
    hidden: bool = False
    chain: StateChain | None = None
    reason: str | None = None


def lost_future(design: Design, reward: Floats, ended: Flags) -> Floats:
    """Return the discounted rewards that each row's unit could expect later, had it not ended."""
    discount, later = design.log.objective.discount, np.zeros(design.rows)
    order = np.argsort(design.left, kind="stable")
    for rows in np.split(order, np.bincount(design.left).cumsum()[:-1])[1:]:
        later[rows] = discount * (reward[rows + 1] + later[rows + 1])
    stays = discount * (1 - ended.mean())
    span = (1 - stays**design.remaining) / (1 - stays)
    x = design.x[:, design.blocks != "actions"] * span[:, None].astype(np.float32)
    return fitted(x, later, design.weight * (design.left > 0))


class Delays:
    """Finds how long an action's effect on one quantity lasts, and sums it over that time."""

    def __init__(self, design: Design, reward: Floats, surprise: Floats, episodic: bool) -> None:
        self._design, self._reward, self._episodic = design, reward, episodic
        self._surprise = (surprise - fitted(design.x, surprise, design.weight))[:, 1:]
        self._choice = (design.taken - design.usual)[:, 1:]
        longest = design.left.max() if episodic else np.quantile(design.left, 0.8)
        self._followed = int(min(longest, design.log.objective.horizon - 1))
        self._longest = min(self._followed, design.settings.longest_lag)
        self._by_state, by_action, by_others = design.within_units(reward)
        # What the state and the action add, with the noise, to a reward's level and calendar.
        self._rest = reward - self._by_state - by_action - by_others
        self._rest -= group_means(design.unit, self._rest)
        self._own = self._by_state + by_action + self._rest
        known = fitted(design.x, reward), self._by_state, design.block("rewards")[:, -1]
        self._basis = np.column_stack([design.block(), *known])
        self._basis[:, 1:] -= self._basis[:, 1:].mean(0)
        self._basis /= np.sqrt((self._basis**2).mean(0)) + 1e-30

    def outcome(self) -> DelayedOutcome:
        design, objective = self._design, self._design.log.objective
        levels = not self._episodic and self._level_guides_action()
        self._longest = max(self._longest - levels, 0)
        lags = self._lags(levels)
        memory = self._memory() if lags else 0
        lags = max(lags, min(memory, self._longest - 1))
        values = self._reward.astype(float)
        usable = design.left >= (lags + 1) * levels
        for lag, (term, seen) in enumerate(self._terms(self._reward, lags, levels, True)):
            share = 1 if self._episodic else (1 - lag / objective.horizon) / seen[usable].mean()
            values += (lag > 0) * objective.discount**lag * share * term
        far, rest = self._far(self._net(self._reward), lags), (design.left - lags).clip(0)
        if levels:
            values -= far
        elif not self._episodic:  # still, the unit's later rows show a level that is only noise
            far = (far - fitted(self._basis, far, rest * 1.0)) * rest / (rest + design.age + 1)
            values -= fitted(far[:, None], values - fitted(self._basis, values))
        reason, complete = None, self._episodic and self._longest == self._followed
        if 0 < lags == self._longest < objective.horizon - 1 and not complete:
            reason = (
                f"An action still has effects at a lag of {lags}, which is as far as this log can "
                "follow: record each unit for longer, or give a horizon."
            )
        last = design.shifted(self._rest, -1)
        if memory and design.p_value(self._choice, last) < design.settings.likely_flaw_p:
            reason = (
                "Something outside the state persists, guides the actions and seems to be moved by "
                "them, as wear does: record it, and add it to the state."
            )
        following = design.shifted(self._by_state, 1) * 1.0
        following -= fitted(self._basis, following, design.left > 0)
        following *= design.left > 0
        moves = design.p_value(self._surprise, following) < design.settings.likely_flaw_p / 3
        chain = StateChain(design, self._by_state, self._own, lags) if moves else None
        return DelayedOutcome(values, usable, lags, levels, memory > 0, chain, reason)

    def _memory(self) -> int:
        """Return the lag at which an unrecorded state, if rewards show one, fades to a tenth."""
        design = self._design
        rest = self._rest - fitted(design.block("actions"), self._rest)
        now, first, second = (rest @ design.shifted(rest, lag) for lag in (0, 1, 2))
        lost = now / (design.age + design.left + 1).mean()  # with the unit's mean (Nickell, 1981)
        first, second = first + lost, second + lost
        if first <= 0.15 * now:
            return 0
        return int(np.log(0.1) / np.log(np.clip(second / first, 0.01, 0.97))) + 1

    def _net(self, reward: Floats) -> Floats:
        """Return rewards net of the calendar, and of their own row's action."""
        design = self._design
        net = reward - fitted(design.block("calendar", "periods"), reward)
        effect = self._effect(net - fitted(self._basis, net), design.weight)
        return np.asarray(net - self._choice @ effect)

    def _far(self, values: Floats, gap: int | np.ndarray) -> Floats:
        """Return the mean over the unit's rows that are more than `gap` later."""
        design = self._design
        return np.asarray(design.window(values, gap + 1, design.rows) / (design.left - gap).clip(1))

    def _effect(self, term: Floats, weight: Floats) -> Floats:
        instrument = self._surprise.T * weight
        return np.asarray(np.linalg.lstsq(instrument @ self._choice, instrument @ term, 1e-6)[0])

    def _level_guides_action(self) -> bool:
        """Test whether an action that past rewards predict also foretells the distant ones.

        Both then show the unit's level, which its past measures only in part. Deviations from
        the unit's later mean (Arellano and Bover, 1995) remove all of it.
        """
        design, level = self._design, self._basis[:, -1]
        far = self._far(self._net(self._reward), design.left // 2)
        weight = design.weight * (design.left > 0)
        far = far - fitted(self._basis, far, weight)
        level = level - fitted(design.x[:, design.current], level)
        for choice, surprise in zip(self._choice.T, self._surprise.T, strict=True):
            past, future = design.mean(choice * level), design.mean(surprise * far, weight)
            likely = design.settings.likely_flaw_p
            if past.value * future.value > 0 and max(past.p_value, future.p_value / 3) < likely:
                return True
        return False

    def _terms(
        self, reward: Floats, lags: int, levels: bool, summed: bool = False
    ) -> Iterator[tuple[Floats, Flags]]:
        """Yield for each lag the reward so much later, less its forecast, and where it is seen."""
        design, net, gap = self._design, self._net(reward), lags * summed
        yield net - fitted(self._basis, net), design.left >= 0
        for lag in range(1, lags + 1):
            later, seen = design.shifted(net, lag), design.left >= max(lag, gap * levels) + levels
            if levels:
                later -= self._far(net, max(lag, gap))
            term = seen * (later - fitted(self._basis, later, design.weight * seen))
            if summed:
                effect = self._effect(term, design.weight * seen)
                net = net - design.shifted(self._choice @ effect, -lag)
            yield term, seen

    def _lags(self, levels: bool) -> int:
        """Lengthen the window while a stretch beyond it shows an effect, as in Lepski's method.

        The effect is on the reward or, which is less noisy, on the state's part in the reward.
        """
        design = self._design
        cluster = design.clusters[0] % 2000
        contrasts = self._surprise * design.weight[:, None]
        if contrasts.shape[1] > 1:
            contrasts = np.c_[contrasts, contrasts.sum(1)]

        def profile(reward: Floats) -> Floats:
            terms = self._terms(reward, self._longest, levels)
            return np.cumsum([group_sums(cluster, contrasts * t[:, None]) for t, _ in terms], 0)

        def p_value(sums: Floats, least: Floats) -> float:
            """Test each contrast whose mean is larger than `least`."""
            size, error = np.abs(sums.mean(0)), sums.std(0) / np.sqrt(len(sums) - 1) + 1e-100
            p_values = 2 * stats.t.sf(size / error, len(sums) - 1)
            return float(np.where(size > least, p_values, 1).min() * len(size))

        def shows(end: int) -> bool:
            total, width, later = rewards[lags], end - lags, rewards[end] - rewards[lags]
            error = total.std(0) / np.sqrt(len(total)) + 1e-9 * np.abs(rewards[0]).mean()
            if p_value(rewards[end] - rewards[end - 1], error / 4) < 4 * strict / self._longest:
                return True
            if width & (width - 1) and end < self._longest:  # longer stretches only double
                return False
            # Less evidence will do for an effect that goes on, or that would undo the gain so far.
            undoes = np.where(later.mean(0) * total.mean(0) < 0, np.abs(total.mean(0)) / 2, np.inf)
            return (
                p_value(later, error / 4 if width <= max(lags, 1) else undoes) < lenient
                or p_value(later, error / 4) < strict
                or p_value(states[end] - states[lags], error / 2) < strict
            )

        strict, lenient = design.settings.flaw_p, design.settings.likely_flaw_p
        rewards, states, lags = profile(self._reward), profile(self._by_state), 0
        while end := next(filter(shows, range(lags + 1, self._longest + 1)), 0):
            lags = end
        return lags
