"""Dirichlet sums and bootstraps."""
