"""The posterior over each event's distribution, which all states share.

An event's probabilities are Dirichlet, around a smooth count distribution whose mean, dispersion
and weight have priors of their own: a mixture of Dirichlet processes (Antoniak, 1974). Draws come
from the weighted likelihood bootstrap (Newton and Raftery, 1994). That is the exact posterior where
the observed sets are nested or disjoint, as under censoring from above.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import gammaln, logsumexp, softmax

from bayes_ucbvi.base import limits
from bayes_ucbvi.core.arrays import Flags, Floats, Indices
from bayes_ucbvi.models.events import Event, Events

_TINY = 1e-150


@dataclass(frozen=True)
class EventPrior:
    """The prior over an event's distribution, and the accuracy of its posterior.

    Attributes:
        weights: The pseudo-counts that the smooth distribution may be worth, equally likely.
        dispersions: How many ratios of variance to mean there are, from 1 to the number of values.
        underdispersions: Those below 1.
        poisson_odds: How many times as likely the ratio 1 is as each other.
        means: The means on a grid that is even in their square root (Jeffreys' prior). It narrows
            to where the likelihood is within `negligible` nats of its best.
        tail_count: Further pseudo-counts, spread as `1 / (k + 1)`, so that no value is ruled out.
        label_count: The pseudo-count of each value of an event that is not a count.
        draws: The draws that are kept.
        iterations, tolerance: The most steps of EM, and the change in a probability that ends them.
    """

    weights: tuple[float, ...] = (1, 4, 16, 64, 256, 1024, 4096)
    dispersions: int = 10
    underdispersions: tuple[float, ...] = (0.25, 0.5, 0.75)
    poisson_odds: float = 8.0
    means: int = 32
    negligible: float = 8.0
    tail_count: float = 0.5
    label_count: float = 0.5
    draws: int = 256
    iterations: int = 40
    tolerance: float = 3e-4


PRIOR = EventPrior()


def draw(
    events: Events, possible: Flags, contexts: Indices, weight: Floats, prior: EventPrior = PRIOR
) -> list[Floats]:
    """Return `(contexts, values, draws)` for each event. `contexts` is `(events, periods)`.

    The draws depend on nothing but the arguments.
    """
    rng = np.random.default_rng(0)
    keys = np.column_stack([contexts.T, np.packbits(possible, axis=1)])
    _, first, back = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    sets, contexts = possible[first], contexts[:, first]
    counts = np.bincount(back.ravel(), weight).astype(np.float64)
    size = len(sets) + sum(event.table.size for event in events.each if not event.known)
    limits.require_memory("the events' posterior", 32 * prior.draws * size)
    cube = sets.reshape(len(sets), *(event.table.shape[1] for event in events.each))
    margins: Any = [cube.any(_other_axes(cube.ndim, 0, axis)) for axis in range(1, cube.ndim)]
    coupled = sets.sum(1) < np.prod([margin.sum(1) for margin in margins], axis=0)
    # A set that ties events together stands, at first, for the counts that EM expects of it.
    point = flat = [e.table[..., None] / (1 if e.known else e.table.shape[1]) for e in events.each]
    if coupled.any():
        point = _maximise(events, flat, flat, (sets, contexts, counts[:, None]), prior)
    weights = rng.gamma(counts[:, None], size=(len(counts), prior.draws))
    tied = sets[coupled], contexts[:, coupled]
    expected, start = (_expected(point, *tied, w[coupled]) for w in (counts[:, None], weights))
    pseudo, tables = list(flat), list(flat)
    for place, event in enumerate(events.each):
        if event.known:
            continue
        own = margins[place][~coupled], contexts[place, ~coupled]
        shapes = _pseudo_counts(event, *own, counts[~coupled], expected[place][..., 0], prior, rng)
        pseudo[place] = np.maximum(rng.gamma(shapes), _TINY) * event.table[..., None]
        tables[place] = pseudo[place] + start[place]
        for row in sorted(np.flatnonzero(~coupled), key=margins[place].sum(1).__getitem__):
            inside = contexts[place, row], margins[place][row]
            tables[place][inside] *= 1 + weights[row] / tables[place][inside].sum(0)
    return _maximise(events, pseudo, tables, (sets, contexts, weights), prior)


def _maximise(
    events: Events,
    pseudo: list[Floats],
    tables: list[Floats],
    seen: tuple[Flags, Indices, Floats],
    prior: EventPrior,
) -> list[Floats]:
    """Maximise each draw's weighted likelihood by EM (Turnbull, 1976), starting from `tables`."""
    tables = [table / table.sum(1, keepdims=True) for table in tables]
    for _ in range(prior.iterations):
        change = 0.0
        for place, counts in enumerate(_expected(tables, *seen)):
            if not events.each[place].known:
                counts += pseudo[place]
                counts /= counts.sum(1, keepdims=True)
                change = max(change, np.abs(counts - tables[place]).max())
                tables[place] = counts
        if change < prior.tolerance:
            break
    return tables


def _expected(
    tables: list[Floats], sets: Flags, contexts: Indices, weights: Floats
) -> list[Floats]:
    """Return the expected count of each value: each set's weights, spread over what it holds."""
    draws, sizes = weights.shape[1], [table.shape[1] for table in tables]
    counts = [np.zeros((*table.shape[:2], draws)) for table in tables]
    for context in dict.fromkeys(map(tuple, contexts.T.tolist())):
        rows, joint = np.equal(context, contexts.T).all(1), np.ones((1, draws))
        for table, own in zip(tables, context, strict=True):
            joint = (joint[:, None] * table[own]).reshape(-1, draws)
        member = sets[rows].astype(np.float64)
        joint *= member.T @ (weights[rows] / (member @ joint + _TINY**2))
        for axis, own in enumerate(context):
            others = _other_axes(len(sizes), axis)
            counts[axis][own] += joint.reshape(*sizes, draws).sum(others)
    return counts


def _other_axes(count: int, *kept: int) -> tuple[int, ...]:
    return tuple(axis for axis in range(count) if axis not in kept)


def _pseudo_counts(
    event: Event,
    sets: Flags,
    contexts: Indices,
    counts: Floats,
    exact: Floats,
    prior: EventPrior,
    rng: np.random.Generator,
) -> Floats:
    """Draw the Dirichlet's parameters, `(contexts, values, draws)`, from their posterior.

    Each context has a mean of its own, and all share the dispersion and the weight.
    """
    size = event.table.shape[1]
    if not event.variable.numeric or size <= 3:
        return np.full((*event.table.shape, prior.draws), prior.label_count)
    spread = np.append(prior.underdispersions, np.geomspace(1, max(size, 8), prior.dispersions))
    weight = np.array(prior.weights)
    fit: Floats = np.zeros((len(event.table), prior.means, len(spread), len(weight)))
    edges = np.tile(np.linspace(0, 1, prior.means + 1), (len(fit), 1))
    for context in np.union1d(contexts, np.flatnonzero(exact.any(1))):
        rows, values = contexts == context, np.flatnonzero(exact[context])
        seen = np.vstack([values[:, None] == np.arange(size), sets[rows]])
        times = np.append(exact[context, values], counts[rows])
        while True:
            grid, roots = edges[context], (edges[context, 1:] + edges[context, :-1]) / 2
            shapes = _shapes(size, roots[:, None, None], spread[:, None], weight, prior)
            fit[context] = _log_evidence(shapes, event.table[context], seen, times)
            near = np.flatnonzero(fit[context].max((1, 2)) > fit[context].max() - prior.negligible)
            first, last = max(near[0] - 1, 0), min(near[-1] + 2, prior.means)
            if 3 * (last - first) > prior.means:
                break
            edges[context] = np.linspace(grid[first], grid[last], len(grid))
    fit = fit.reshape(*fit.shape[:2], -1)
    odds = np.log(prior.poisson_odds) * np.repeat(spread == 1, len(weight))
    shared = rng.choice(len(odds), prior.draws, p=softmax(logsumexp(fit, axis=1).sum(0) + odds))
    uniform = rng.random((2, len(fit), prior.draws))
    place = (softmax(fit, axis=1).cumsum(1)[:, :-1, shared] < uniform[0, :, None]).sum(1)
    roots = edges[:, :1] + (place + uniform[1]) * (edges[:, 1:2] - edges[:, :1])
    own = spread[shared // len(weight)], weight[shared % len(weight)]
    return _shapes(size, roots, *own, prior).swapaxes(0, 1)


def _log_evidence(shapes: Floats, support: Floats, sets: Flags, counts: Floats) -> Floats:
    """Return the Polya urn's probability of sets of values, drawing the narrowest first."""
    alike, group = np.unique(sets, axis=1, return_inverse=True)  # values that no set tells apart
    urn = np.tensordot((np.arange(alike.shape[1])[:, None] == group.ravel()) * support, shapes, 1)
    evidence = gammaln(urn.sum(0)) - gammaln(urn.sum(0) + counts.sum())
    for row in sets.sum(1).argsort(kind="stable"):
        inside = urn[alike[row]].sum(0)
        evidence += gammaln(inside + counts[row]) - gammaln(inside)
        urn[alike[row]] *= 1 + counts[row] / inside
    return np.asarray(evidence)


def _shapes(size: int, root: Floats, spread: Floats, weight: Floats, prior: EventPrior) -> Floats:
    """Return pseudo-counts, `(values, ...)`, for a mean of `root**2` times the last position.

    They follow the binomial, Poisson or negative binomial distribution whose variance is `spread`
    times that: successive probabilities have the ratio `a + b / k` (Panjer, 1981).
    """
    value = np.arange(size).reshape(-1, *[1] * root.ndim)
    ratio = ((size - 1) * root**2 / spread + (value - 1) * (1 - 1 / spread)) / np.maximum(value, 1)
    smooth = softmax(np.log(np.where(value > 0, np.maximum(ratio, _TINY), 1)).cumsum(0), axis=0)
    return np.asarray(weight * smooth + prior.tail_count * softmax(-np.log1p(value), axis=0))
