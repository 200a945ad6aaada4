"""Tests that events are independent and identically distributed, as the posterior assumes.

Each period's residual is the event's expected rank, given the set that was observed, minus 1/2.
Under the model nothing that was known before can predict it, however it was censored. The
statistics are compared with those of shuffled periods, by their maximum (Westfall and Young, 1993).
"""

import itertools

import numpy as np

from bayes_ucbvi.core.arrays import Floats
from bayes_ucbvi.dynamics.equations.model import EquationsModel

_FALSE_ALARM = 0.05
_SHUFFLES = 400
_LATEST = 5000  # periods that are tested one by one. More are averaged in blocks
_WINDOWS = (1, 1), (1, 3), (1, 10), (7, 7)  # of lags, whose mean may predict the residual
_GROUPS = 12  # of a variable's values, at most
_MOST_Z = 3.5  # for a mean that should be 0

_DRIFT = "drifts over time: give forget=, or only the recent periods"
_SERIAL = "is correlated over time: put its cause or its last value in the state, and let it depend"


def check(model: EquationsModel) -> tuple[list[str], float]:
    """Test the periods that a model was fitted to, less those that are mostly forgotten.

    Return a sentence for each assumption that fails, and the factor by which to widen an interval
    for correlation too weak to detect: Newey and West's, with Bartlett's kernel.
    """
    equations, seen = model.equations, model.observations
    events, kept = equations.events, seen.remembered
    if kept.sum() < 10:
        return [], 1.0
    posterior = model.probabilities(seen.pair[kept]) * seen.possible[kept]
    posterior /= posterior.sum(1, keepdims=True)
    each = zip(model.mean, seen.contexts[kept].T, events.positions, strict=True)
    ranks = [(p.cumsum(1) - p / 2 - 0.5)[contexts][:, places] for p, contexts, places in each]
    names = [event.variable.name for event in events.each]
    variables = [*equations.states.names, *equations.actions.names, "step"]
    step = seen.step * (not model.problem.objective.infinite)
    known = dict(zip(variables, np.column_stack([seen.pair, step])[kept].T, strict=True))
    faults, inflation = [], 1.0
    for event, name, rank in zip(events.each, names, ranks, strict=True):
        residual = (posterior * rank).sum(1)
        if event.known and _is_biased(residual):
            faults.append(f"{name} does not follow its given distribution: list its values instead")
        if residual.std() > 1e-9:
            others = {k: v for k, v in known.items() if k not in [g.name for _, g in event.given]}
            faults += _shuffle_test(name, residual - residual.mean(), others, len(names))
            inflation = max(inflation, _long_run_deviation(residual - residual.mean()))
    for (one, first), (other, second) in itertools.combinations(zip(names, ranks, strict=True), 2):
        if _is_biased((posterior * first * second).sum(1)):
            faults.append(f"{one} and {other} move together: make them one event, of pairs")
    return [f"The event {fault}" for fault in faults], inflation


def _is_biased(values: Floats) -> bool:
    # A rank's deviation is at most 0.29, which stands in for the surprise that has not yet come.
    return bool(abs(values.sum()) > _MOST_Z * np.sqrt(values @ values + 1 / 12))


def _shuffle_test(name: str, residual: Floats, known: dict[str, Floats], tests: int) -> list[str]:
    rng, cure = np.random.default_rng(0), ", as in `lambda {}: range(30)` for its values"

    def shuffled(series: Floats) -> Floats:
        return np.vstack([series, rng.permuted(np.tile(series, (_SHUFFLES, 1)), axis=1)])

    found: list[tuple[str, Floats]] = []
    blocks = np.arange(0, len(residual), len(residual) // _LATEST + 1)
    for series in residual, np.abs(residual) - np.abs(residual).mean():  # level, then spread
        sums = shuffled(np.add.reduceat(series, blocks)).cumsum(1)[:, :-1]
        share = np.arange(1, len(blocks)) / len(blocks)
        found.append((_DRIFT, np.abs(sums / (share * (1 - share)) ** 0.25).max(1)))
    latest = shuffled(residual[-_LATEST:])
    for low, high in _WINDOWS:
        lags = range(low, high + 1)
        total = np.sum([np.einsum("ij,ij->i", latest[:, k:], latest[:, :-k]) for k in lags], axis=0)
        found.append((f"{_SERIAL} on that{cure.format('season')}", abs(total - total[1:].mean())))
    for variable, column in known.items():
        column = column[-_LATEST:]
        if len(edges := np.unique(column[~np.isnan(column)])) > _GROUPS:
            edges = np.unique(np.nanquantile(column, np.arange(4) / 4))
        if len(edges) > 1:
            member = edges.searchsorted(column, "right")[:, None] == np.arange(1, len(edges) + 1)
            member &= ~np.isnan(column)[:, None]
            between = ((latest @ member) ** 2 / np.maximum(member.sum(0), 1)).sum(1)
            found.append((f"depends on {variable}: say so{cure.format(variable)}", between**0.5))
    statistics = np.array([values for _, values in found])
    null = statistics[:, 1:]
    z = (statistics - null.mean(1, keepdims=True)) / (null.std(1, keepdims=True) + 1e-12)
    threshold = np.quantile(z[:, 1:].max(0), 1 - _FALSE_ALARM / tests)
    failed = [place for place in (-z[:, 0]).argsort() if z[place, 0] > threshold + 1e-9]
    return list(dict.fromkeys(f"{name} {found[place][0]}" for place in failed))


def _long_run_deviation(residual: Floats) -> float:
    lags = np.arange(1, round(len(residual) ** (1 / 3)) + 1)
    covariances = np.array([residual[lag:] @ residual[:-lag] for lag in lags])
    kernel = 1 - lags / (len(lags) + 1)
    return float(np.sqrt(1 + 2 * max(float(kernel @ covariances), 0) / (residual @ residual)))
