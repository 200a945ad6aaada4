"""What the parts of a learned model return, and how their predictions are scored."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from bayes_ucbvi.core.arrays import Flags, Floats, Indices
from bayes_ucbvi.core.state_index import row_keys
from bayes_ucbvi.core.transitions import Transitions


class Query(NamedTuple):
    """State-action pairs to predict: by `most` outcomes each or, given `noise`, by one draw."""

    states: Floats
    actions: Floats
    step: Indices
    most: int
    noise: Floats | None = None

    def uniforms(self, width: int) -> Floats:
        """Return `(pairs, width)` uniforms: the noise, or a hash that a state's actions share."""
        if self.noise is not None:
            return self.noise
        salts = np.random.default_rng(0).integers(2**62, size=width).astype(np.uint64) * 2 + 1
        return np.asarray((row_keys(self.states)[:, None] * salts >> np.uint64(11)) / 2**53)


class Predictions(NamedTuple):
    """Outcomes in the order of their pairs. `info` has the mean of each quantity, by pair."""

    pair: Indices
    next_state: Floats
    reward: Floats
    terminated: Flags
    probability: Floats
    info: Mapping[str, Floats]

    def take(self, rows: Indices | Flags) -> "Predictions":
        """Return these outcomes."""
        return self._replace(**{name: getattr(self, name)[rows] for name in self._fields[:-1]})

    def drawn(self, uniforms: Floats) -> "Predictions":
        """Return one outcome of each pair, by inverting its distribution at its uniform."""
        ends = self.pair.searchsorted(np.arange(len(uniforms)), "right")
        cumulative = np.append(0, self.probability.cumsum())
        low, high = cumulative[np.append(0, ends[:-1])], cumulative[ends]
        rows = cumulative[1:].searchsorted(low + uniforms * (high - low), "right")
        return self.take(np.minimum(rows, ends - 1))._replace(probability=np.ones(len(uniforms)))

    def thinned(self, most: int, uniforms: Floats) -> "Predictions":
        """Resample the outcomes under `1 / most` systematically, in the pairs that have more."""
        crowded = np.bincount(self.pair)[self.pair] > most
        if not (small := crowded & (self.probability * most < 1)).any():
            return self
        mass = np.bincount(self.pair, self.probability * small)
        draws = np.ceil(mass * most)
        stride = small * self.probability * (draws / (mass + 1e-300))[self.pair]
        reached = stride.cumsum() + (0.01 + 0.98 * uniforms)[self.pair]
        hits = np.floor(reached) - np.floor(reached - stride)
        each = mass / np.maximum(draws, 1)
        probability = np.where(small, hits * each[self.pair], self.probability)
        return self._replace(probability=probability).take(probability > 0)


def mixed(parts: Sequence[Predictions], weights: Floats) -> Predictions:
    """Return the mixture of several predictions, with `(parts, pairs)` weights that sum to 1."""
    if len(parts) == 1:
        return parts[0]
    scaled = [
        part._replace(probability=part.probability * weight[part.pair])
        for part, weight in zip(parts, weights, strict=True)
    ]
    columns = [np.concatenate(column) for column in list(zip(*scaled, strict=True))[:-1]]
    info = {}
    for name in {name for part in parts for name in part.info}:
        given = [
            (w + 1e-100, p.info[name])
            for p, w in zip(parts, weights, strict=True)
            if name in p.info
        ]
        info[name] = sum(w * values for w, values in given) / sum(w for w, _ in given)
    whole = Predictions._make([*columns, info])
    order = whole.pair.argsort(kind="stable")
    return whole.take(order[whole.probability[order] > 0])


class Score(NamedTuple):
    """How a model predicted some transitions.

    Attributes:
        probability: That of each one's discrete variables and termination.
        errors: `(n, continuous variables + 1)`: the error in each, and then in the reward.
    """

    probability: Floats
    errors: Floats


class Component(Protocol):
    """One of the rivals that a learned model mixes."""

    def outcomes(self, query: Query) -> Predictions:
        """Return its predictions."""

    def support(self, query: Query, outcomes: Predictions) -> Floats:
        """Return the pseudo-count that its data gives each of those predictions."""

    def score(self, data: Transitions) -> Score:
        """Return how it predicts these transitions."""
