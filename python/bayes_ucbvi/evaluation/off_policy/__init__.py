"""Off-policy evaluation: what a policy would gain, from a log of decisions that others made."""

from bayes_ucbvi.evaluation.off_policy.evaluate import evaluate_log, markov_violations

__all__ = ["evaluate_log", "markov_violations"]
