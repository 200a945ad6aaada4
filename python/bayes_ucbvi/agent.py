"""A released path, which programs and pickles name."""

from bayes_ucbvi.agents.agent import Agent

__all__ = ["Agent"]
