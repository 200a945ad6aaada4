"""A released path, which programs and pickles name."""

from bayes_ucbvi.stats.dirichlet import DirichletSum

__all__ = ["DirichletSum"]
