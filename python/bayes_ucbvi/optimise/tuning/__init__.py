"""Tuning the parameters of the user's own rule, in a dynamics model corrected by real returns."""

from bayes_ucbvi.optimise.tuning.settings import TuningSettings
from bayes_ucbvi.optimise.tuning.tuner import ParameterEffect, RuleTuner

__all__ = ["ParameterEffect", "RuleTuner", "TuningSettings"]
