"""Learn to act in an unknown decision process in as few episodes as possible."""

import importlib
from typing import TYPE_CHECKING, Any

from bayes_ucbvi import _core, envs
from bayes_ucbvi.agents.agent import Agent
from bayes_ucbvi.agents.algorithms import (
    EQO,
    PSRL,
    RLSVI,
    UCBVI,
    UCRL2,
    Algorithm,
    BayesUCBVI,
    IncrBayesUCBVI,
    KLearning,
    OptimisticPSRL,
    OptimisticQLearning,
    QLearning,
)
from bayes_ucbvi.agents.custom import Custom
from bayes_ucbvi.agents.experiment import Interrupted, Result, run
from bayes_ucbvi.base import machine
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core.change import Change
from bayes_ucbvi.core.variables import Real
from bayes_ucbvi.files.migrations import pickles
from bayes_ucbvi.models.mdp import MDP
from bayes_ucbvi.models.planning import Solution, evaluate, solve
from bayes_ucbvi.stats.bootstrap import bayesian_bootstrap, efron_bootstrap
from bayes_ucbvi.stats.dirichlet import DirichletSum

if TYPE_CHECKING:
    from bayes_ucbvi import deep as deep
    from bayes_ucbvi import plots as plots
    from bayes_ucbvi.advisor import Advisor
    from bayes_ucbvi.core.policy import Policy
    from bayes_ucbvi.study import Study, compare

__all__ = [
    "EQO",
    "MDP",
    "PSRL",
    "RLSVI",
    "UCBVI",
    "UCRL2",
    "Advisor",
    "Agent",
    "Algorithm",
    "BayesUCBVI",
    "Change",
    "Custom",
    "DirichletSum",
    "IncrBayesUCBVI",
    "InputError",
    "Interrupted",
    "KLearning",
    "OptimisticPSRL",
    "OptimisticQLearning",
    "Policy",
    "QLearning",
    "Real",
    "Result",
    "Solution",
    "Study",
    "bayesian_bootstrap",
    "build_info",
    "compare",
    "efron_bootstrap",
    "envs",
    "evaluate",
    "run",
    "solve",
]

__version__ = "0.2.0"

_HOMES = {"Advisor": "advisor", "Policy": "core.policy", "Study": "study", "compare": "study"}

pickles.alias_moved_modules()


def build_info() -> dict[str, Any]:
    """Return the instruction sets in use and supported, the compiler, OpenMP and the threads."""
    info = _core.build_info()
    return {"version": __version__, **info, "threads": machine.cores() if info["openmp"] else 1}


def __getattr__(name: str) -> Any:
    # These load on first use, since most of them need more than NumPy.
    if name in ("custom", "deep", "plots"):
        return importlib.import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
