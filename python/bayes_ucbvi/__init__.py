"""Learn to act in an unknown episodic decision process in as few episodes as possible."""

import importlib
from typing import TYPE_CHECKING, Any

from bayes_ucbvi import _core, envs, machine
from bayes_ucbvi.agent import Agent
from bayes_ucbvi.algorithms import (
    PSRL,
    RLSVI,
    UCBVI,
    Algorithm,
    BayesUCBVI,
    IncrBayesUCBVI,
    OptimisticPSRL,
)
from bayes_ucbvi.bootstrap import bayesian_bootstrap, efron_bootstrap
from bayes_ucbvi.custom import Custom
from bayes_ucbvi.dirichlet import DirichletSum
from bayes_ucbvi.experiment import Interrupted, Result, run
from bayes_ucbvi.mdp import MDP
from bayes_ucbvi.planning import Solution, evaluate, solve

if TYPE_CHECKING:
    from bayes_ucbvi import deep as deep
    from bayes_ucbvi import plots as plots
    from bayes_ucbvi.study import Study, compare

__all__ = [
    "MDP",
    "PSRL",
    "RLSVI",
    "UCBVI",
    "Agent",
    "Algorithm",
    "BayesUCBVI",
    "Custom",
    "DirichletSum",
    "IncrBayesUCBVI",
    "Interrupted",
    "OptimisticPSRL",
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

__version__ = "0.1.0"


def build_info() -> dict[str, Any]:
    """The instruction set in use, those supported, the compiler, OpenMP and the default threads."""
    info = _core.build_info()
    return {"version": __version__, **info, "threads": machine.cores() if info["openmp"] else 1}


def __getattr__(name: str) -> Any:
    # These need more than NumPy, so they load on first use.
    if name in ("deep", "plots"):
        return importlib.import_module(f"{__name__}.{name}")
    if name in ("Study", "compare"):
        return getattr(importlib.import_module(f"{__name__}.study"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
