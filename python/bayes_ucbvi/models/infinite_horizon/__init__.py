"""Solving models with no horizon, with a proof of the error."""
