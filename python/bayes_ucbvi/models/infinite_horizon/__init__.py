"""Solving infinite-horizon models by policy iteration, with a proved bound on the error."""
