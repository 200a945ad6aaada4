"""Known equations as a dynamics model: only the distributions of their events are learned."""

from bayes_ucbvi.dynamics.equations.exact import SolvableModel
from bayes_ucbvi.dynamics.equations.posterior import EventPrior

__all__ = ["EventPrior", "SolvableModel"]
