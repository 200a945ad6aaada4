"""A log as a regression design: its clusters, its folds, and what was known before each row."""

from collections.abc import Sequence
from copy import copy
from typing import NamedTuple

import numpy as np
from scipy import sparse, stats

from bayes_ucbvi.evaluation.off_policy.data import (
    Covariate,
    Floats,
    Ints,
    LoggedDecisions,
    OffPolicySettings,
)

_CHUNK = 10_000  # rows
FOLDS = 20  # models use a divisor of it
_WINDOWS = (1, 1), (2, 2), (3, 3), (4, 8), (9, 32)  # of lags, over which history is summed


def codes(values: np.ndarray) -> Ints:
    """Return each value's rank among the distinct ones."""
    return np.unique(values, return_inverse=True)[1]


def group_sums(group: Ints, values: Floats) -> Floats:
    """Return the sums of `values`, `(rows, ...)`, in each group."""
    rows = len(group)
    sums: Floats = sparse.csc_array((np.ones(rows), group, np.arange(rows + 1))) @ values
    return sums


def group_means(group: Ints, values: Floats) -> Floats:
    """Return for each row its group's mean of `values`, `(rows, ...)`."""
    return np.asarray((group_sums(group, values).T / np.bincount(group).clip(1)).T[group])


def fitted(x: Floats, y: Floats, weight: Floats | None = None) -> Floats:
    """Return the least squares fit of `y` on the columns of `x`, which may be collinear."""
    gram = moments = np.zeros(())
    for start in range(0, len(x), _CHUNK):  # in double precision, without a copy of all rows
        rows = slice(start, start + _CHUNK)
        weighted = x[rows].T * (np.ones(1) if weight is None else weight[rows])
        gram, moments = gram + weighted @ x[rows], moments + weighted @ y[rows]
    slopes = np.linalg.pinv(gram, rcond=1e-6, hermitian=True) @ moments
    return np.asarray(x @ slopes.astype(x.dtype), float)


class ClusteredMean(NamedTuple):
    """A mean with its cluster-robust standard error, degrees of freedom and skewness."""

    value: float
    error: float
    freedom: float
    skew: float

    @property
    def p_value(self) -> float:
        return 2 * float(stats.t.sf(abs(self.value) / (self.error + 1e-12), self.freedom))

    def interval(self, tail: float) -> tuple[float, float]:
        """Return Student's interval, with its skewed side widened by Johnson's (1978) term."""
        quantile = float(stats.t.isf(tail, self.freedom))
        lean = self.skew * (2 * float(stats.norm.isf(tail)) ** 2 + 1) / 6
        low, high = min(lean, 0) - quantile, max(lean, 0) + quantile
        return self.value + low * self.error, self.value + high * self.error


class Design:
    """The structure of a log's rows, and the features that precede each decision.

    Attributes:
        count: The independent, identical decisions that each row stands for.
        age, left: The unit's rows before and after each row.
        assigned: What an action was chosen for: a "row", a whole "unit" or a whole "period".
        x: `(rows, features)`, standardised, with a constant first. `blocks` names its parts.
        sample: The rows of some folds, which stand for a long log in costly tests.
        autocorrelation: That of rewards within units, net of the action and of all that is known.
        usual: `(rows, actions)`: the action's linear prediction from the state.
        surprise: `(rows, actions)`: the action taken, less its linear prediction from `x`.
    """

    def __init__(self, log: LoggedDecisions, count: Floats, settings: OffPolicySettings) -> None:
        self.log, self.count, self.settings = log, count, settings
        self.rows = rows = len(log.action)
        self.taken = np.eye(len(log.action_names), dtype=np.float32)[log.action]
        self.unit = np.arange(rows) if log.unit is None else codes(log.unit)
        sizes = np.bincount(self.unit)
        self.age = np.arange(rows) - (sizes.cumsum() - sizes)[self.unit]
        self.left = sizes[self.unit] - 1 - self.age
        clock = log.date if log.period is None else log.period
        self.clock = None if clock is None or clock.min() == clock.max() else codes(clock)
        # The periods for which each row's unit could still have been seen.
        time = self.age if log.period is None else log.period
        self.remaining = time.max() - time
        self.episodic = log.objective.horizon > 1 and log.objective.kind in ("finite", "total")
        self.episodic &= bool(self.age.max() < log.objective.horizon)
        if self.episodic:
            self.remaining = np.minimum(self.remaining, self.age.max() - self.age)
        self.weight = np.ones(rows) if log.weight is None else log.weight.astype(float)
        if log.forget is not None:
            order = np.arange(rows) if self.clock is None else self.clock
            self.weight *= 0.5 ** ((rows - np.bincount(order).cumsum()[order]) / log.forget)
        self._cluster(len(sizes))
        thinning = min(rows // (2 * settings.training_rows) + 1, FOLDS)
        self.sample = np.flatnonzero(self.fold % thinning == 0)
        self.x: Floats = np.ones((rows, 1), np.float32)
        self.blocks: np.ndarray = np.array(["constant"])
        self.autocorrelation = 0.0
        self._describe()
        self.surprise = self.taken - fitted(self.x, self.taken, count)

    def _cluster(self, units: int) -> None:
        def shares_action(group: Ints) -> bool:
            alike = (group_means(group, self.taken) * self.taken).sum(1) > 0.999
            return bool(self.rows >= 2 * (group.max() + 1) and alike.mean() > 0.95)

        def stretches(count: int) -> Ints:
            time = self.age if self.clock is None else self.clock
            return codes(time * count // (time.max() + 1))

        self.assigned, group, most = "row", self.unit, self.settings.stretches
        self._unit_effects = False
        if units > 1 and shares_action(self.unit):
            self.assigned = "unit"
        elif self.clock is not None and shares_action(self.clock):
            self.assigned, group = "period", stretches(most)
        elif units < self.settings.few_units or units < most < self.rows / units:
            self._unit_effects = True
            group = codes(self.unit * most + stretches(max(most // units, 5)))
        by_unit = self.assigned != "period" and units >= self.settings.few_units
        self.clusters = [self.unit if by_unit else group]
        if self.assigned == "row" and self.clock is not None and self.clock.max() >= most // 2:
            self.clusters.append(self.clock)
        # Folds are stratified by each group's first action, so that all have some of each.
        first = self.log.action[np.unique(group, return_index=True)[1]]
        order = np.lexsort([np.random.default_rng(0).random(len(first)), first])
        self.fold = (order.argsort() % FOLDS)[group]

    def mean(self, values: Floats, weight: Floats | None = None) -> ClusteredMean:
        """Return a weighted mean, with the larger of its errors by unit and by period."""
        weight = self.weight if weight is None else weight
        total = weight.sum() or 1.0
        value = float(weight @ values / total)
        parts, found = weight * (values - value) / total, []
        for cluster in self.clusters:
            sums = np.bincount(cluster, parts)
            count = self.count if len(sums) == self.rows and self.count.max() > 1 else 1
            squares, used = sums * sums / count, np.count_nonzero(sums)
            second, third = squares.sum() + 1e-100, (squares * sums / count).sum()
            # Satterthwaite's degrees of freedom fall where a few clusters carry the variance.
            freedom = min(3 * second**2 / ((squares**2 / count).sum() + 1e-300), used - 1)
            error = np.sqrt(second * used / max(used - 1, 1))
            found.append(ClusteredMean(value, error, max(float(freedom), 1), third / second**1.5))
        return max(found, key=lambda mean: mean.error)

    def p_value(self, surprise: Floats, residual: Floats) -> float:
        """Test that no action's surprise, `(rows, actions)`, predicts the residual."""
        columns = surprise.T[1:] if surprise.shape[1] == 2 == self.taken.shape[1] else surprise.T
        return len(columns) * min(self.mean(column * residual).p_value for column in columns)

    def shifted(self, values: Floats, steps: int) -> Floats:
        """Return the values so many rows later in the unit, or earlier if negative, else 0."""
        inside = self.left >= steps if steps > 0 else self.age >= -steps
        return np.transpose(np.roll(values, -steps, axis=0).T * inside)

    def window(self, values: Floats, first: int, last: int) -> Floats:
        """Return the sums of `values` from `first` to `last` rows later, within each unit."""
        sums = np.insert(values.cumsum(0, dtype=float), 0, 0, axis=0)
        here = np.arange(self.rows)
        start, stop = (here + np.clip(k, -self.age, self.left + 1) for k in (first, last + 1))
        return np.asarray(sums[stop] - sums[start])

    def block(self, *names: str) -> Floats:
        """Return the constant and the named blocks of `x`."""
        return self.x.compress(np.isin(self.blocks, ["constant", *names]), axis=1)

    @property
    def current(self) -> np.ndarray:
        """Which columns of `x` are not history."""
        return ~np.isin(self.blocks, ["rewards", "actions", "states", "age"])

    def without(self, name: str) -> "Design":
        """Return a copy that lacks one block of features."""
        other, kept = copy(self), self.blocks != name
        other.x, other.blocks = self.x[:, kept], self.blocks[kept]
        other.surprise = self.taken - fitted(other.x, self.taken, self.count)
        return other

    def within_units(self, values: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the parts of `values` that are due to the state, to the action, and to columns and
        the calendar, by a regression with unit fixed effects."""
        current, rows = self.current, self.sample
        x = np.c_[self.x[rows][:, current], self.taken[rows, 1:]]
        x = x - group_means(self.unit[rows], x)
        found = np.linalg.lstsq(x.T @ x, values[rows] @ x, rcond=1e-5)[0]
        slopes, state = np.zeros(len(current), np.float32), self.blocks == "state"
        slopes[current] = found[: current.sum()]
        by_action = self.taken[:, 1:] @ found[current.sum() :]
        return self.x @ (slopes * state), by_action, self.x @ (slopes * ~state)

    def _add(self, name: str, parts: Sequence[Floats]) -> None:
        self.blocks = np.append(self.blocks, [name] * sum(part.shape[1] for part in parts))
        self.x = np.hstack([self.x, *parts], dtype=np.float32) if parts else self.x

    def _describe(self) -> None:
        log, (state, learned) = self.log, self.encoded(self.log.state)
        self._add("state", state)
        self.usual, state = fitted(self.x, self.taken, self.count), state[:4]
        columns, more = self.encoded(log.adjust)
        self._add("columns", columns)
        self._add("labels", learned + more)
        if self.clock is not None:
            self._add_calendar(self.clock)
        if not self.age.any() or self.assigned == "unit":
            return
        by_state, by_action, by_others = self.within_units(log.reward)
        net = log.reward - by_action - np.mean(log.reward - by_action)
        rest = net - by_state - by_others
        level, own = self.window(rest, -self.rows, -1), rest - group_means(self.unit, rest)
        self.autocorrelation = float(own @ self.shifted(own, 1) / (own @ own + 1e-100))
        past = [self.shifted(net, -lag) for lag in (1, 2, 3)]
        past += [level / self.age.clip(1), level / (self.age + 3)]
        self._add("rewards", [_standardised(np.column_stack(past))])
        actions = (self.taken - self.taken.mean(0))[:, 1:]
        spans = _WINDOWS if actions.shape[1] < self.settings.few_actions else _WINDOWS[:1]
        past = [self.window(actions, -last, -first) for first, last in spans]
        past.append(self.window(actions, -self.rows, -1) / (self.age[:, None] + 1))
        self._add("actions", [_standardised(part) for part in past])
        self._add("states", [self.shifted(part, -1) for part in state])
        ages = np.c_[self.age == 0, np.log1p(self.age), np.sqrt(self.age), self.age]
        self._add("age", [_standardised(ages)])
        if self._unit_effects:
            self._add("age", [_indicators(self.unit)])

    def _add_calendar(self, clock: Ints) -> None:
        date, periods = self.log.date, clock.max() + 1
        trend = np.polynomial.legendre.legvander(2 * clock / periods - 1, 3)
        cycles, each = [clock % 7, clock % 12], self.rows / periods * (self.assigned == "row")
        if date is not None:
            hour, day, month = (date.astype(f"M8[{unit}]") for unit in "hDM")
            cycles = [hour.astype(int) % 24, day.astype(int) % 7, month.astype(int) % 12]
            cycles += [day - month] if each < 3 else []  # more rows show each period's own effect
        # A cycle must come round often to be told from the action.
        draws = periods if self.assigned == "period" else self.rows
        cycles = [cycle for cycle in map(codes, cycles) if draws > 15 * (cycle.max() + 1)]
        # Beside features that tell few periods apart, an encoding would give away a row's own fold.
        if each >= 200 or (each >= 3 and periods > 64):
            self._add("periods", [self._target_encoded(clock, bool(self.age.any()))])
        elif each >= 5:
            cycles = [clock]
        self._add("calendar", [_standardised(trend), *map(_indicators, cycles)])

    def encoded(self, columns: Sequence[Covariate]) -> tuple[list[Floats], list[Floats]]:
        """Return a matrix for each column: first numbers and indicators, then target encodings."""
        plain, learned = [], []
        most = np.clip(min(self.rows // 8, 400 // (len(columns) + 1)), 7, self.settings.indicators)
        for _, values, categorical in columns:
            if self.assigned == "unit":
                values = values[np.arange(self.rows) - self.age]  # later ones may be results
            few = categorical or len(np.unique(values[:: self.rows // 5000 + 1])) <= 6
            if few and (label := codes(values)).max() < most:
                plain.append(_indicators(label))
            elif categorical:
                learned.append(self._target_encoded(label, False))
            else:
                blank = np.isnan(values)
                filled = np.where(blank, np.nanmean(values), values)
                plain.append(_standardised(np.c_[filled, blank]).clip(-6, 6))
        return plain, learned

    def _target_encoded(self, label: Ints, within: bool) -> Floats:
        """Return the label's mean reward and actions in other folds, or `within` their units."""
        targets = np.c_[self.log.reward, self.taken[:, 1:]]
        targets = targets - (group_means(self.unit, targets) if within else targets.mean(0))
        targets, inside = np.c_[targets, np.ones(self.rows)], label * FOLDS + self.fold
        others = group_sums(label, targets)[label] - group_sums(inside, targets)[inside]
        return _standardised(others[:, :-1] / (others[:, -1:] + 2))


def _indicators(label: Ints) -> Floats:
    return _standardised(label[:, None] == np.arange(1, label.max() + 1))


def _standardised(columns: np.ndarray) -> Floats:
    """Return the columns that vary, with mean 0 and variance 1."""
    columns = np.array(columns, float, order="F")
    spread = columns.std(0)
    varies = spread > 1e-9 * np.abs(columns).max(0, initial=0)
    return np.asarray((columns - columns.mean(0))[:, varies] / spread[varies], np.float32)
