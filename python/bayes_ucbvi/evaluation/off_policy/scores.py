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
        known: `(rows, k)`: the modelled chances, and the recorded one under its action.
        unsupported: `(rows, actions)`: allowed, but too seldom taken in such rows to evaluate.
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
                self.inverse = 1 / log.propensity
                self.known = np.c_[self.known, design.taken * log.propensity[:, None]]
            else:
                finding = "The recorded propensities do not fit the actions, so are estimated."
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
            quantity = quantity - (ended - ended.mean()) * lost_future(design, quantity, ended)
        has_choice = design.assigned != "unit" and design.taken.shape[1] > 1
        self._sequential = has_choice and design.age.any()
        outcome = DelayedOutcome(quantity, design.age >= 0)
        if self._sequential:
            outcome = Delays(design, quantity, practice.surprise, episodic).outcome()
        self.outcome = outcome
        if ended.any():
            soon = design.window(ended * 1.0, 0, outcome.lags)
            self._hazard = nuisance.outcomes(design, soon, design.weight).clip(0, 0.95)
        if outcome.levels or (outcome.lags and now.check.passed and not episodic):
            now = assumptions.drift(design, outcome.values, design.left > outcome.lags)
        self.drift, weight = now, design.weight
        if objective.average:
            self.scale = weight.sum() / (weight @ (1 + ended * design.remaining))
        elif episodic and design.age.any():
            weight = weight * objective.discount**design.age
            self.scale = weight.sum() / weight[design.age == 0].sum()
        else:
            is_total = objective.infinite and objective.discount == 1
            steps = design.age.max() + 1 if is_total else min(objective.horizon, 10**6)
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
        design, first, baseline = self._design, self.of(policy), self._design.log.baseline
        found, weight = [design.mean(first, self.weight)], self.weight
        if self.drift.trend is not None:  # the recent rows' mean guards against overshooting
            weight = self.drift.trend * self.outcome.usable
            line = fitted(design.block("calendar")[:, :2], first)
            first = first - line + np.average(line, weights=weight)
            found = [found[0]._replace(error=0.0), design.mean(first, weight)]
        if not self._sequential and self._hazard is None:
            return found
        whole = policy if baseline is None else policy + baseline * (1 - policy.sum(1)[:, None])
        terms, chain = self._second_order(whole)
        if baseline is not None:
            others, other = self._second_order(baseline)
            terms, chain = terms - others, chain - other
        level = design.settings.likely_flaw_p if self.outcome.lags else design.settings.flaw_p
        p_values = [design.mean(term, self.weight).p_value for term in terms[1:]]
        interacts = self._sequential and min(p_values) < level
        term = terms[0] + interacts * terms[1 + np.argmin(p_values)]
        if self.outcome.hidden:  # effects through a state seldom add up, so nothing is assumed
            term = terms[0] + terms[-1]
        refined = design.mean(first + term, weight)
        # The chain's error is the jackknife's, and an allowance for its coarseness.
        error = np.linalg.norm([refined.error, chain[1:].std() * len(chain) ** 0.5, chain[0] / 8])
        return [*found, refined._replace(value=refined.value + chain[0], error=float(error))]

    def _second_order(self, policy: Floats) -> tuple[Floats, Floats]:
        """Return rows of scores for survival, for the last action and for the last few, and the
        state chain's remainder."""
        design, practice, chain = self._design, self._practice, self.outcome.chain
        changed, score = policy.sum(1), (policy * self.advantage).sum(1)
        ratio = (policy * design.taken).sum(1) * practice.inverse + 1 - changed
        terms = [np.zeros(design.rows)]
        if self._hazard is not None:
            new, old = ((p * self._hazard).sum(1) for p in (policy, practice.chances))
            odds = np.log1p(-new - (1 - changed) * old) - np.log1p(-old)
            terms[0] = np.expm1(design.window(odds, -design.rows, -1).clip(max=3)) * score
        # The outcome already allows for what history adds to practice, and the chain for states.
        score -= changed * (design.usual * self.advantage).sum(1)
        score -= score.mean() if chain is None else group_means(chain.grade, score)
        lags = self.outcome.lags
        for span in 1, max(lags if self.outcome.hidden else min(lags, 4), 1):
            terms.append(design.window(ratio - 1, -span, -1) * score)
        return np.array(terms), np.zeros(2) if chain is None else chain.remainder(ratio)
