"""Bayes-UCBDQN and its two baselines, for state spaces too large to count."""

try:
    import torch  # noqa: F401
except ImportError as error:
    raise ImportError("the deep agents need the deep extra: pip install torch") from error

from bayes_ucbvi.deep.agent import DeepAgent
from bayes_ucbvi.deep.algorithms import (
    ALGORITHMS,
    BayesUCBDQN,
    BootstrappedDQN,
    DeepAlgorithm,
    DoubleDQN,
    named,
)
from bayes_ucbvi.deep.deep_sea import DeepSea
from bayes_ucbvi.deep.environments import make_env
from bayes_ucbvi.deep.learner import DivergedError
from bayes_ucbvi.deep.result import TrainingResult
from bayes_ucbvi.deep.training import train

Agent = DeepAgent
Algorithm = DeepAlgorithm
Result = TrainingResult

__all__ = [
    "ALGORITHMS",
    "Agent",
    "Algorithm",
    "BayesUCBDQN",
    "BootstrappedDQN",
    "DeepSea",
    "DivergedError",
    "DoubleDQN",
    "Result",
    "make_env",
    "named",
    "train",
]
