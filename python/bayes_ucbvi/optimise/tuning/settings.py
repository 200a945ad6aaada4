"""The constants of rule tuning."""

import math
from dataclasses import dataclass, replace

from bayes_ucbvi.core.problem import Problem
from bayes_ucbvi.optimise.limits import MARGIN


@dataclass(frozen=True)
class TuningSettings:
    """The constants of `RuleTuner`, chosen on the tuning half of `bench/outside`.

    Distances are shares of a parameter's range. A *spread* is the standard deviation of the
    returns that share a seed.

    Attributes:
        optimism: The posterior standard deviations that exploration adds to a gain.
        pessimism: Those that the advice takes from it.
        evidence: Those by which the advice must beat the default parameters.
        limit_margin: Those by which the advice must be within each limit.
        reach: The trust region's radius after one episode. It grows as the episodes' fourth root.
        neighbourhood: Under limits, how far the advice may lie from a point that was played.
        episodes_per_seed: How many in a row share a simulator seed. Under limits, 2 do.
        refit_growth: The factor by which the episodes grow between searches in the model.
        generations, population, simulated_steps: A search's rounds, and the points and steps of
            each.
        max_history: The most episodes that the surrogate is fitted to, the latest.
        slope: The prior mean and deviation of the real gain for each unit of the model's.
        lengthscale: The prior median of a length scale, over the root of the parameters' number.
        bias: The prior median of the model's error, in spreads.
        noise: The same for the part of a return that is special to its seed and its point.
        warp: Gaps past this multiple of their upper quartile are compressed.
    """

    optimism: float = 1.5
    pessimism: float = 0.5
    evidence: float = 1.3
    limit_margin: float = MARGIN
    reach: float = 0.22
    neighbourhood: float = 0.1
    episodes_per_seed: int = 3
    refit_growth: float = 1.6
    generations: int = 5
    population: int = 24
    simulated_steps: int = 12_000
    max_history: int = 250
    slope: tuple[float, float] = (0.8, 0.4)
    lengthscale: float = 0.3
    bias: float = 0.25
    noise: float = 0.4
    warp: float = 0.6

    def scaled(self, effort: float) -> "TuningSettings":
        """Return the settings with `effort` times the generations, and the steps in each."""
        generations, steps = effort * self.generations, effort * self.simulated_steps
        return replace(self, generations=round(generations), simulated_steps=round(steps))

    def next_fit(self, fitted: int) -> int:
        """Return the number of episodes at which a model fitted to `fitted` is fitted again."""
        return max(4, math.ceil(fitted * self.refit_growth))

    def seed_number(self, problem: Problem, episode: int) -> int:
        """Return a number that is the same for the episodes that share a simulator seed."""
        return episode // (2 if problem.limits else self.episodes_per_seed)
