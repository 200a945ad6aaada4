"""Known models: `MDP`, its readers from arrays, lists, equations and Gymnasium, and `solve`."""
