"""Steps 3 and 4: policies from a model, optimistic to learn and pessimistic to advise."""

from bayes_ucbvi.optimise.planner import Planner
from bayes_ucbvi.optimise.settings import PlannerSettings

__all__ = ["Planner", "PlannerSettings"]
