"""A released path, which programs and pickles name."""

from bayes_ucbvi.agents.algorithms import (
    ALGORITHMS,
    PSRL,
    RLSVI,
    UCBVI,
    Algorithm,
    BayesUCBVI,
    IncrBayesUCBVI,
    OptimisticPSRL,
    named,
)

__all__ = [
    "ALGORITHMS",
    "PSRL",
    "RLSVI",
    "UCBVI",
    "Algorithm",
    "BayesUCBVI",
    "IncrBayesUCBVI",
    "OptimisticPSRL",
    "named",
]
