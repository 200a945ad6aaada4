"""The advisor where a state holds measurements. Values live on points that it chooses."""

from bayes_ucbvi.advisor.measured.learner import learner_type

__all__ = ["learner_type"]
