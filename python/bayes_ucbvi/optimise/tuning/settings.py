"""The constants of rule tuning."""

import math
from dataclasses import dataclass, replace

from bayes_ucbvi.core.problem import Problem


@dataclass(frozen=True)
class TuningSettings:
    optimism: float = 1.0
    pessimism: float = 0.5
    limit_margin: float = 1.5
    reach: float = 0.22
    neighbourhood: float = 0.1
    episodes_per_seed: int = 4
    refit_growth: float = 1.6
    simulated_steps: int = 14_000
    generations: int = 6
    population: int = 24
    max_history: int = 250
    slope: tuple[float, float] = (0.8, 0.4)
    lengthscale: float = 0.3
    bias: float = 0.25
    noise: float = 0.4
    warp: float = 1.5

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
