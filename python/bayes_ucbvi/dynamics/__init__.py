"""Steps 1 and 2: a model of the dynamics, and the pseudo-counts that its predictions are worth."""

from bayes_ucbvi.dynamics.explanation import Explanation, explain
from bayes_ucbvi.dynamics.model import LearnedModel, Source, fit_model
from bayes_ucbvi.dynamics.settings import ModelSettings

__all__ = ["Explanation", "LearnedModel", "ModelSettings", "Source", "explain", "fit_model"]
