"""Doubly robust scores of each action in each row, and a policy's gain from them."""

import numpy as np

from bayes_ucbvi.evaluation.off_policy import assumptions, nuisance
from bayes_ucbvi.evaluation.off_policy.data import Check, Flags, Floats
from bayes_ucbvi.evaluation.off_policy.delays import DelayedOutcome, Delays, lost_future
from bayes_ucbvi.evaluation.off_policy.design import ClusteredMean, Design, fitted, group_means


class Propensities:
    """How practice chose.

    Attributes:
        chances: `(rows, actions)`, as modelled.
        inverse: `(rows,)`: one over the chance of the action taken, as recorded if it was.
        known: `(rows, k)`: the modelled chances, and the recorded one.
        unsupported: `(rows, actions)`: allowed, but too seldom taken in such rows to be judged.
    """

    def __init__(self, design: Design) -> None:
        log, total = design.log, design.count.sum()
        self.chances = nuisance.propensities(design)
        # Gruber et al. (2022) truncate here. An action that is rare in all rows alike is spared.
        floor = min(5 / (np.sqrt(total) * np.log(total + 1)), 0.05)
        floor = np.minimum(floor, 0.25 * (design.count @ design.taken).clip(1) / total)
        self.allowed = np.ones(design.taken.shape, bool) if log.allowed is None else log.allowed
        self.unsupported = self.allowed & ((self.chances < floor) | ~design.taken.any(0))
        self.inverse = 1 / (np.maximum(self.chances, floor) * design.taken).sum(1)
        self.checks, self.known = [], self.chances[:, 1:]
        if log.propensity is not None:
            weights = design.taken / log.propensity[:, None] - ~self.unsupported * self.allowed
            means = [design.mean(column) for column in weights.T]
            fits = all(m.p_value > design.settings.flaw_p or abs(m.value) < 0.02 for m in means)
            finding = "The recorded propensities fit the actions taken."
            if fits:
                self.inverse, self.known = 1 / log.propensity, np.c_[self.known, log.propensity]
            else:
                finding = (
                    "The recorded propensities do not fit the actions, so they were estimated."
                )
            self.checks.append(Check("propensities", fits, finding))
        self.surprise = self.chances * (design.taken * self.inverse[:, None] - 1)


class Scores:
    """Each action's AIPW advantage over practice in one quantity (Robins et al., 1994).

    Their mean under a policy is its gain to first order, by the performance difference lemma.

    Attributes:
        advantage: `(rows, actions)`, in the quantity's units.
        weight: `(rows,)`, by which to average them.
        scale: What turns that mean into the objective's units.
    """

    def __init__(
        self,
        design: Design,
        practice: Propensities,
        quantity: Floats,
        ended: Flags,
        now: assumptions.Drift,
    ) -> None:
        self._design, self._practice, self._hazard = design, practice, None
        episodic, objective = design.episodic or bool(ended.any()), design.log.objective
        if ended.any():  # an ending costs the future that it cuts off
            self._hazard = nuisance.outcomes(design, ended * 1.0, design.weight).clip(0, 0.95)
            quantity = quantity - (ended - ended.mean()) * lost_future(design, quantity, ended)
        self._sequential = (
            design.age.any() and design.assigned != "unit" and design.taken.shape[1] > 1
        )
        outcome = DelayedOutcome(quantity, design.age >= 0, design.age * 0)
        if self._sequential:
            outcome = Delays(design, quantity, practice.surprise, episodic).outcome()
        self.outcome = outcome
        if outcome.levels or (outcome.lags and now.check.passed and not episodic):
            now = assumptions.drift(design, outcome.values, design.left > outcome.lags)
        self.drift, weight = now, design.weight
        if objective.average:
            self.scale = weight.sum() / (weight @ (1 + ended * design.remaining))
        elif episodic and design.age.any():
            weight = weight * objective.discount**design.age
            self.scale = weight.sum() / weight[design.age == 0].sum()
        else:
            steps = min(
                objective.horizon,
                10**6 if objective.discount < 1 or not objective.infinite else design.age.max() + 1,
            )
            self.scale = float((objective.discount ** np.arange(steps)).sum())
        self.weight = weight * now.recent * outcome.usable
        expected = nuisance.outcomes(design, outcome.values, weight * outcome.usable)
        residual = outcome.values - (expected * design.taken).sum(1)
        expected += design.taken * (residual * practice.inverse)[:, None]
        self.advantage = (expected - outcome.values[:, None]) * practice.allowed

    def of(self, policy: Floats) -> Floats:
        """Return each row's score under `policy`, less its score under the baseline."""
        baseline = self._design.log.baseline
        change = policy if baseline is None else policy - baseline * policy.sum(1, keepdims=True)
        return np.asarray((change * self.advantage).sum(1))

    def gains(self, policy: Floats) -> list[ClusteredMean]:
        """Return estimates of a policy's gain a row: the first-order one, and then refined ones.

        A policy also changes the rows that it meets: which units last, and what went before.
        """
        design, first = self._design, self.of(policy)
        found, baseline = [design.mean(first, self.weight)], design.log.baseline
        if self.drift.trend is not None:
            found.append(design.mean(first, self.drift.trend * self.outcome.usable))
        if not self._sequential:
            return found
        if baseline is None:
            terms = self._second_order(policy)
        else:
            whole = policy + baseline * (1 - policy.sum(1, keepdims=True))
            terms = self._second_order(whole) - self._second_order(baseline)
        level = design.settings.likely_flaw_p if self.outcome.lags else design.settings.flaw_p
        p_value, term = min(
            ((design.mean(t, self.weight).p_value, t) for t in terms[1:]), key=lambda t: t[0]
        )
        refined = terms[0] + (p_value < level) * term
        return [*found, design.mean(first + refined, self.weight)] if refined.any() else found

    def _second_order(self, policy: Floats) -> Floats:
        """Return a term for the rows met, and one each for the last action and the last few."""
        design, practice, lags = self._design, self._practice, self.outcome.lags
        changed, score = policy.sum(1), (policy * self.advantage).sum(1)
        ratio = (policy * design.taken).sum(1) * practice.inverse + 1 - changed
        met = self._visitation(ratio) if lags else np.ones(design.rows)
        if self._hazard is not None:
            new, old = ((p * self._hazard).sum(1) for p in (policy, practice.chances))
            odds = np.log1p(-new - (1 - changed) * old) - np.log1p(-old)
            met *= np.exp(design.window(odds, -design.rows, -1).clip(max=3))
        terms = [(met - 1) * score]
        # What history adds to practice's own choice is already allowed for in the outcome.
        score -= changed * (fitted(design.block("state"), design.taken) * self.advantage).sum(1)
        score -= group_means(self.outcome.stratum, score)
        spans = 1, int(np.clip(lags, 1, 4))
        return np.array(terms + [design.window(ratio - 1, -span, -1) * score for span in spans])

    def _visitation(self, ratio: Floats) -> Floats:
        """Return how much more often than practice a policy meets each row's stratum of states.

        These are marginalised importance weights (Liu et al., 2018), from the policy's `ratio`.
        """
        stratum, linked = self.outcome.stratum, self._design.left > 0
        size, move = stratum.max() + 1, stratum * (stratum.max() + 1) + np.roll(stratum, -1)
        old, new = (np.bincount(move, w * linked, size**2).reshape(size, size) for w in (1, ratio))
        old = (old + 1e-9) / (old + 1e-9).sum(1, keepdims=True)
        new = (new + old) / (new + old).sum(1, keepdims=True)
        start, steps = np.bincount(stratum), 4 * self.outcome.lags
        before, after = (start @ np.linalg.matrix_power(chain, steps) for chain in (old, new))
        return np.asarray(after / before)[stratum]
