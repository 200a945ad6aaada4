"""A released path, which programs and pickles name."""

from bayes_ucbvi.models.mdp import MDP, Grid, Outcomes, Start

__all__ = ["MDP", "Grid", "Outcomes", "Start"]
