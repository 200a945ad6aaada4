"""Off-policy evaluation: what a policy would gain, from a log of decisions that others made."""
