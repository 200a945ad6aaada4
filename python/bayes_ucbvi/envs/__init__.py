"""Built-in tasks, and `load`, which finds a model by name, Gymnasium id or path."""

from bayes_ucbvi.envs.catalogue import BUILT_IN, load
from bayes_ucbvi.envs.chains import chain, deep_sea, river_swim, strens_chain
from bayes_ucbvi.envs.grids import five_rooms, grid_world
from bayes_ucbvi.envs.random import garnet

__all__ = [
    "BUILT_IN",
    "chain",
    "deep_sea",
    "five_rooms",
    "garnet",
    "grid_world",
    "load",
    "river_swim",
    "strens_chain",
]
