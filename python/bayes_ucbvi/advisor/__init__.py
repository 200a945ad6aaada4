"""Learning on the user's own variables: `Advisor`, and the `Policy` that it gives."""

from bayes_ucbvi.advisor.advisor import Advisor
from bayes_ucbvi.advisor.policy import Policy
from bayes_ucbvi.advisor.real import Real

__all__ = ["Advisor", "Policy", "Real"]
