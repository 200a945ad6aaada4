"""Steps 3 and 4: choosing policies in a model, optimistically to learn and pessimistically to advise."""

from bayes_ucbvi.optimise.planner import Planner
from bayes_ucbvi.optimise.settings import PlannerSettings

__all__ = ["Planner", "PlannerSettings"]
