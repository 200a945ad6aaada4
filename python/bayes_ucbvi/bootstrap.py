"""A released path, which programs and pickles name."""

from bayes_ucbvi.stats.bootstrap import Bootstrap, bayesian_bootstrap, efron_bootstrap

__all__ = ["Bootstrap", "bayesian_bootstrap", "efron_bootstrap"]
