"""Which parameters to try and to advise, given the posteriors of the return and the limits."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import optimize

from bayes_ucbvi.core.arrays import Floats, Indices
from bayes_ucbvi.core.problem import Limits
from bayes_ucbvi.optimise.tuning.cube import UnitCube
from bayes_ucbvi.optimise.tuning.settings import TuningSettings
from bayes_ucbvi.optimise.tuning.surrogate import Surrogate

_MEMBERS, _ITERATIONS = 40, 8  # the size of one run of differential evolution


class Results(NamedTuple):
    """Real or simulated results at `n` points. Those with equal `seeds` share random numbers."""

    points: Floats
    seeds: Indices
    value: Floats
    limits: Mapping[str, Floats]

    @property
    def reference(self) -> Floats:
        """For each result, the best on its seed. With no seed in common, all are compared."""
        shared = self.seeds[:, None] == self.seeds
        shared |= shared.sum() == len(shared)
        return np.asarray(np.where(shared, self.value, -np.inf).max(1))

    def typical_gap(self) -> float:
        """Return the upper quartile of the distances from the reference, or 0 if none differs."""
        gaps = np.abs(self.value - self.reference)
        return float(np.quantile(gaps[gaps > 0], 0.75)) if gaps.any() else 0.0

    def compressed(self, scale: float) -> Floats:
        """Return the values with gaps past `scale` shrunk, so that a ruinous one hides no other."""
        return self.reference + scale * np.arcsinh((self.value - self.reference) / (scale or 1))


@dataclass(frozen=True)
class Response:
    """The posteriors of the return, compressed beyond `scale`, and of each limited quantity."""

    cube: UnitCube
    points: Floats
    scale: float
    value: Surrogate
    limits: Mapping[str, Surrogate]
    bounds: Limits

    @classmethod
    def fit(
        cls,
        cube: UnitCube,
        results: Results,
        scale: float,
        bounds: Limits,
        settings: TuningSettings,
        regressor: Self | None = None,
        start: Self | None = None,
    ) -> Self:
        """Fit each surrogate, with `regressor`'s as its trend, from `start`'s hyperparameters."""

        def fitted(values: Floats, name: str | None) -> Surrogate:
            others = [
                None if r is None else r.value if name is None else r.limits[name]
                for r in (regressor, start)
            ]
            return Surrogate(cube, results.points, values, results.seeds, settings, *others)

        value = fitted(results.compressed(scale), None)
        limits = {name: fitted(results.limits[name], name) for name in bounds}
        return cls(cube, results.points, scale, value, limits, bounds)

    def excess(self, points: Floats, margin: float) -> Floats:
        """Return the standard deviations by which each point is nearer a limit than `margin`."""
        excess = np.zeros(len(points))
        for name, (low, high) in self.bounds.items():
            mean, variance = self.limits[name].belief(points)
            beyond = np.maximum(low - mean, mean - high) / np.sqrt(variance + 1e-300)
            excess += (beyond + margin).clip(0)
        return excess

    def merit(self, points: Floats, anchor: Floats, deviations: float, margin: float) -> Floats:
        """Return a quantile of each point's gain over `anchor`, squashed to lie above -1.

        A point that is not within the limits by `margin` comes below -1, by its excess.
        """
        mean, variance = self.value.belief(np.vstack([anchor, points]), relative=True)
        return self._ranked(
            mean[1:] + deviations * np.sqrt(variance[1:]), self.excess(points, margin)
        )

    def best(self, points: Floats, anchor: Floats, deviations: float, margin: float) -> Floats:
        """Return the point of greatest `merit`."""
        return np.asarray(points[self.merit(points, anchor, deviations, margin).argmax()])

    def search(
        self,
        anchor: Floats,
        region: Floats,
        deviations: float,
        margin: float,
        rng: np.random.Generator,
    ) -> Floats:
        """Return the points that differential evolution visits, as it seeks the greatest `merit`.

        `region`, `(2, parameters)`, has the corners of the box that it keeps to.
        """
        cube, visited, (low, high) = self.cube, [anchor[None]], region

        def loss(columns: Any) -> Any:
            visited.append(cube.snapped(columns.T))
            return -self.merit(visited[-1], anchor, deviations, margin)

        optimize.differential_evolution(
            loss,
            optimize.Bounds(low, high),
            maxiter=_ITERATIONS,
            tol=0,
            rng=rng,
            polish=False,
            init=cube.scatter(anchor, region, _MEMBERS, rng),
            updating="deferred",
            vectorized=True,
        )
        return np.vstack(visited)

    def batch(
        self, candidates: Floats, count: int, deviations: float, spent: Floats | None = None
    ) -> Floats:
        """Return the `count` candidates of greatest upper quantile of the gain over the first.

        Each is chosen as if the earlier had been tried (GP-BUCB; Desautels et al., 2014). The
        `spent` points have been played on the same seed, so they have nothing more to show.
        """
        spent = candidates[:0] if spent is None else spent
        points = np.vstack([candidates, spent])
        mean, covariance = self.value.belief(points, relative=True, joint=True)
        excess, variance = self.excess(points, 0), covariance.diagonal().copy()
        excess[np.isclose(points[:, None], spent).all(2).any(1)] = np.inf
        chosen, factor = [], np.zeros((len(points), len(spent) + count))
        for place in range(len(spent) + count):
            pick, noise = len(candidates) + place, 1e-3 * self.value.noise
            if place >= len(spent):
                merit = self._ranked(mean + deviations * np.sqrt(variance.clip(0)), excess)
                chosen.append(pick := int(merit.argmax()))
                excess[pick], noise = np.inf, self.value.noise
            column = covariance[:, pick] - factor @ factor[pick]
            factor[:, place] = column / np.sqrt(max(column[pick], 0) + noise)
            variance -= np.square(factor[:, place])
        return points[chosen]

    def _ranked(self, gain: Floats, excess: Floats) -> Floats:
        squashed = gain / (np.abs(gain) + np.sqrt(self.value.noise))
        return np.where(excess > 0, -1 - excess, squashed)
