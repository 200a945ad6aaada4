"""The tuning constants of the planner."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PlannerSettings:
    """The constants of `Planner`. A mechanism is ablated by changing its setting.

    Attributes:
        hope: How much more than any seen a reward may be, as a share of their spread.
        contrast: An unvisited state is worth one visit where the greatest possible reward is this
            many mean absolute deviations above the usual one, and more by the fourth power.
        pair_novelty: How many times that an untried action of a visited state is worth.
        assurance: On representative states, every other episode has its pseudo-counts multiplied
            by this, so that it gathers data where a good policy goes.
        patience: The episodes after which those pseudo-counts grow as their square.
        adapts: Whether an exploring plan marks a hope down once its episode has tested it.
        epsilon: The share of random actions in a large batch's repeats, and in simulated episodes.
        pessimism: The standard errors that a recommendation takes from each action's value.
        pessimistic_count: The pseudo-count of an outcome that leads to the worst return.
        loyalty: The standard errors that leaving the baseline costs, at a caution of 1.
        trust_region: What a typical departure from it costs besides, as a share of its advantage.
        rounds: The plans of a recommendation. Each adds states where the one before it goes.
        smoothing: The passes that average continuous states' advantages with their neighbours'.
        refines: Whether continuous actions with no `grid=` are refined past the default grid.
    """

    hope: float = 0.5
    untried_count: float = 300.0
    unvisited_count: float = 0.1
    idle_count: float = 1.0
    assurance: float = 100.0
    patience: float = 10.0
    adapts: bool = True
    epsilon: float = 0.1
    pessimism: float = 0.3
    pessimistic_count: float = 0.002
    loyalty: float = 0.7
    trust_region: float = 0.1
    rounds: int = 3
    smoothing: int = 3
    refines: bool = True
