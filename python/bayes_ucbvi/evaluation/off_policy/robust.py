"""The doubly robust verdict on a log: choose a policy tree, value it out of sample, and rule."""

from itertools import islice
from typing import NamedTuple

import numpy as np

from bayes_ucbvi.core.tree import Leaf, Node
from bayes_ucbvi.evaluation import verdicts
from bayes_ucbvi.evaluation.off_policy import assumptions, nuisance
from bayes_ucbvi.evaluation.off_policy.data import ActionOutcome, Check, Floats, Ints, LoggedChange
from bayes_ucbvi.evaluation.off_policy.design import Design
from bayes_ucbvi.evaluation.off_policy.policy_tree import TreeLearner
from bayes_ucbvi.evaluation.off_policy.scores import Propensities, Scores


class Candidate(NamedTuple):
    """A tree, and its `(rows, actions)` shares, which are all 0 in a row where the baseline stays.

    `held_out` has those of trees that were fitted without each row's cluster.
    """

    tree: Node
    shares: Floats
    held_out: Floats


class RobustAnalysis:
    """The scores of one design, from which any policy is evaluated."""

    def __init__(self, design: Design, level: float, margin: float | None) -> None:
        self.design, self.level, self.tail = design, level, verdicts.look_tail(level)
        log, self._rows = design.log, np.arange(design.rows)
        self.faults, (self.endings, ended) = assumptions.faults(design), assumptions.endings(design)
        now = assumptions.drift(design, log.reward, self._rows >= 0)
        practice = Propensities(design)
        scores = Scores(design, practice, log.reward, ended, now)
        # Where choices persist and have no later effect, past ones are only instruments.
        if not (scores.outcome.lags or scores.outcome.levels) and assumptions.only_persists(design):
            reduced = design.without("actions")
            habits = Propensities(reduced)
            tighter = Scores(reduced, habits, log.reward, ended, now)
            if not (tighter.outcome.lags or tighter.outcome.levels):
                design, practice, scores = reduced, habits, tighter
        self.practice, self.scores = practice, scores
        self._limits = {
            name: Scores(design, practice, column, ended & False, now)
            for name, (column, _) in log.limits.items()
        }
        most = min(design.rows, 3 * design.settings.training_rows)
        self._sample = np.sort(np.random.default_rng(0).choice(self._rows, most, replace=False))
        self._learner = TreeLearner(log.state, design.rows, design.settings)
        # Where rows of a cluster move together, a tree must not count them as independent.
        spread = scores.advantage[:, -1] - scores.advantage[:, 0]
        clustered, plain = design.mean(spread).error ** 2, spread.var() / design.count.sum()
        excess = 1 if design.assigned == "row" else max(clustered / (plain + 1e-100), 1)
        self._count = design.count / excess
        value = np.average(log.reward, weights=scores.weight) * scores.scale
        bounds = log.reward.min(), log.reward.max()
        usual = verdicts.default_margin(value, scores.scale, log.reward, design.weight, bounds)
        self.margin = usual if margin is None else margin

    def choose(self, leaves: int) -> Candidate:
        """Return the best tree, or no change if that does not gain both in and out of sample."""
        gains, held_out = self._gains(self.scores), np.full(self.design.rows, -1)
        gains[self.practice.unsupported] = -self.scores.outcome.values.std() / 4
        for train, test in nuisance.splits(self.design, 5 if self._limits else 10):
            held_out[test] = self._learner.advice(self._best(gains, train, leaves), test)
        tree = self._best(gains, self._sample, leaves)
        policy, twins = self._policy(tree), self._shares(held_out)
        if min(self.scores.gains(each)[-1].value for each in (policy, twins)) < 0:
            tree, policy = Leaf(None), 0 * policy
        return Candidate(tree, policy, twins)

    def _shares(self, advice: Ints) -> Floats:
        chosen = advice[:, None] == range(self.design.taken.shape[1])
        return np.asarray(chosen * self.practice.allowed, float)

    def _policy(self, tree: Node) -> Floats:
        return self._shares(self._learner.advice(tree, self._rows))

    def _gains(self, scores: Scores) -> Floats:
        """Return each action's score, less the baseline's."""
        baseline = self.design.log.baseline
        usual = 0 if baseline is None else (baseline * scores.advantage).sum(1, keepdims=True)
        return np.asarray((scores.advantage - usual) * self.practice.allowed)

    def _best(self, gains: Floats, rows: Ints, leaves: int) -> Node:
        """Return the tree that gains most on these rows, of those that safely keep the limits.

        They are trees of Lagrangians, and blends of a tree that breaks a limit with a cheap leaf.
        """
        weight, alpha = self.scores.weight, self.design.settings.split_p

        def fit(scores: Floats, size: int = leaves) -> Node:
            return self._learner.fit(scores, weight, self._count, rows, size, alpha)

        def total(scores: Floats, tree: Node) -> Floats:
            return np.asarray((weight * (scores * self._policy(tree)).sum(1))[rows])

        def safe(tree: Node) -> bool:
            return not self._broken(self._policy(tree), 1.2, rows)

        tree = fit(gains)
        if not self._limits or not (broken := self._broken(self._policy(tree), 1.2, rows)):
            return tree
        each = [sign * self._gains(self._limits[name]) for name, sign in broken.items()]
        costs = np.sum([cost / (cost.std() + 1e-100) for cost in each], 0) * gains.std()
        found = [fit(gains - price * costs) for price in (0.1, 0.3, 1, 3)]
        cheap = fit(gains - 30 * costs, 1)
        for dear in (fit(gains + 30 * costs, 1), fit(gains, leaves - 1)) if leaves > 1 else ():
            gain, cost = (total(s, dear) - total(s, cheap) for s in (gains, costs))
            found += islice(filter(safe, self._learner.blends(dear, cheap, gain, cost, rows)), 1)
        return max([Leaf(None), *filter(safe, found)], key=lambda t: total(gains, t).sum())

    def _limit(self, name: str, policy: Floats, rows: Ints | slice = slice(None)) -> Floats:
        """Return intervals for a limit's mean under `policy`, and its rise from the baseline."""
        design, scores, weight = self.design, self._limits[name], np.zeros(self.design.rows)
        weight[rows], rise = scores.weight[rows], scores.of(policy)
        usual = design.log.limits[name][0]
        if design.log.baseline is not None:
            usual = usual + (design.log.baseline * scores.advantage).sum(1)
        return np.array([design.mean(v, weight).interval(self.tail) for v in (usual + rise, rise)])

    def _broken(
        self, policy: Floats, caution: float, rows: Ints | slice = slice(None)
    ) -> dict[str, int]:
        """Return the limits plausibly passed by more than the baseline does: 1 above, -1 below."""
        found = {}
        for name, (_, (low, high)) in self.design.log.limits.items():
            ends = self._limit(name, policy, rows)
            mean, rise = ends + (caution - 1) * (ends - ends.mean(1, keepdims=True))
            if mean[1] > high and rise[1] > 0:
                found[name] = 1
            elif mean[0] < low and rise[0] < 0:
                found[name] = -1
        return found

    def limits(self, policy: Floats) -> tuple[dict[str, tuple[float, float]], list[str]]:
        """Return each limit's interval, and a reason for each that is plausibly broken."""
        ends = {name: self._limit(name, policy)[0].tolist() for name in self._limits}
        reasons = [
            f"The mean of {name} would be {ends[name][0]:.4g} to {ends[name][1]:.4g}, which may "
            "break its limit by more than the baseline does: collect more, or loosen the limit."
            for name in self._broken(policy, 1)
        ]
        return {name: (low, high) for name, (low, high) in ends.items()}, reasons

    def evaluate(self, candidate: Candidate) -> LoggedChange:
        """Return the verdict on a candidate."""
        design, scores, log, policy = self.design, self.scores, self.design.log, candidate.shares
        estimate, low, high = self._interval(policy, candidate.held_out)
        potential, headroom = self._best_beyond(policy)
        change = policy if log.baseline is None else policy - log.baseline * policy.sum(1)[:, None]
        overlap, everywhere = self._overlap(np.abs(change)), self._overlap(self.practice.allowed)
        limits, reasons = self.limits(policy)
        reasons += [check.finding for check in (*self.faults, overlap) if not check.passed]
        reasons += [scores.outcome.reason] if scores.outcome.reason else []
        if not overlap.passed or scores.outcome.reason:
            low, high = -np.inf, np.inf
        # "keep" is a claim about every action, and a first-order bound misses moves of the state.
        seen = design.count * (scores.weight > 0)
        thin = (seen @ design.taken).min() < design.settings.leaf_rows or not np.ptp(log.reward)
        if thin or not everywhere.passed or scores.outcome.chain:
            potential = headroom = np.inf
        steps = seen @ (change.clip(0) * design.taken).sum(1)
        if log.reward_range_is_known and steps >= design.settings.leaf_rows:
            steps = None
        ruling = verdicts.decide(low, max(potential, high), self.margin, self.level, steps)
        if ruling.verdict == "undecided" and overlap.passed and not everywhere.passed:
            overlap, reasons = everywhere, [*reasons, everywhere.finding]
        if reasons:
            ruling = verdicts.Ruling("undecided", tuple(reasons))
        return LoggedChange(
            policy=candidate.tree,
            estimate=estimate,
            gain=(low, high),
            headroom=headroom,
            margin=self.margin,
            limits=limits,
            advised=np.where(policy.any(1), policy.argmax(1), -1),
            row_worth=self.worth(policy, estimate),
            checks=(*self.faults, self.endings, scores.drift.check, *self._adjustments(), overlap),
            outcomes=tuple(map(self._outcome, design.taken.T, scores.advantage.T)),
            **ruling._asdict(),
        )

    def _interval(self, policy: Floats, held_out: Floats) -> tuple[float, float, float]:
        """Return the gain's estimate, and the ends that cover each way of estimating it."""
        if not policy.any():
            return 0.0, 0.0, 0.0
        scores, tail = self.scores, self.tail / max(policy.shape[1] - 1, 1)
        own, twins = scores.gains(policy), scores.gains(held_out)
        # Where the choice is a toss-up, held-out scores vary up to twice as much as they seem.
        unstable = 2 * np.average(np.any(policy != held_out, 1), weights=scores.weight)
        factor = (1 + min(unstable, 1)) ** 0.5
        means = own + [mean._replace(error=mean.error * factor) for mean in twins]
        estimate = min(own[-1].value, twins[-1].value)
        ends = scores.scale * np.array([mean.interval(tail) for mean in means])
        return float(scores.scale * estimate), float(ends.min()), float(ends.max())

    def worth(self, policy: Floats, estimate: float) -> Floats:
        """Share an estimate out over the rows, by their scores."""
        parts = self.scores.of(policy) * self.scores.weight
        return np.asarray(parts * estimate / (parts.sum() or 1))

    def _best_beyond(self, policy: Floats) -> list[float]:
        """Bound the best gain over the baseline, and over `policy`.

        The rivals are each single action, and a tree that is overfitted on purpose.
        """
        scores, gains = self.scores, self._gains(self.scores)
        tree = self._learner.fit(gains, scores.weight, self._count, self._sample, 4, np.inf)
        rivals, found = [*gains.T, scores.of(self._policy(tree)), 0 * scores.weight], []
        for own in 0, scores.of(policy):
            means = [self.design.mean(rival - own, scores.weight) for rival in rivals]
            found.append(float(scores.scale * max(mean.interval(self.tail)[1] for mean in means)))
        return found

    def _overlap(self, policy: np.ndarray) -> Check:
        """Check that practice sometimes takes the actions that `policy` gives a share."""
        log, practice, weight = self.design.log, self.practice, self.scores.weight
        new = policy * (1 - practice.chances)
        lacking = weight @ (new * practice.unsupported)
        if lacking.sum() <= self.design.settings.unsupported * (weight @ new).sum():
            return Check("overlap", True, "Each action that matters is tried in rows of all kinds.")
        worst = int(lacking.argmax())
        share = np.average(practice.unsupported[:, worst], weights=weight)
        finding = (
            f"In {share:.0%} of rows the state, columns, time or history all but rule out "
            f"{log.action_names[worst]}, so the log cannot show its effect there: try it in some "
            "such rows at random, forbid it there with allowed, or ignore a column that only "
            "records the action."
        )
        return Check("overlap", False, finding)

    def _adjustments(self) -> list[Check]:
        lags, levels = self.scores.outcome.lags, self.scores.outcome.levels
        delay, level = "No effect comes later.", "No unit's level guides its actions unseen."
        if lags:
            delay = f"An action has later effects, which are counted up to a lag of {lags}."
        if levels:
            level = "Units differ in both level and choices, so each is set against itself."
        found = [Check("delays", not lags, delay), Check("levels", not levels, level)]
        return self.practice.checks + (found if self.design.age.any() else [])

    def _outcome(self, taken: Floats, advantage: Floats) -> ActionOutcome:
        design, rows = self.design, float(self.design.count @ taken)
        adjusted = design.mean(design.log.reward + advantage, self.scores.weight)
        plain = design.mean(design.log.reward, design.weight * taken).value if rows else np.nan
        return ActionOutcome(rows, plain, adjusted.value, adjusted.interval(self.tail))
