"""Model-based learning on the user's own variables: the five steps, joined."""

from bayes_ucbvi.advisor.advisor import Advisor

__all__ = ["Advisor"]
