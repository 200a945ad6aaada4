"""The tuning constants of the planner."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PlannerSettings:
    """The constants of `Planner`. A mechanism is ablated by changing its setting.

    Attributes:
        optimism: How much more than any expected a reward may be, as a share of their spread.
        untried_count: The most that an untried pair's prediction is worth. It falls as the cube of
            the steps for each pair, so that one exception is found in the end.
        sparse_share: Rewards are sparse where this share of the pairs tried pay alike.
        unvisited_count: The most that an unvisited state's prediction is then worth, or an
            untried use of an action that seldom changes anything.
        neglect: A seldom chosen action's pseudo-count falls as this power of its share of uses.
        assurance: On continuous states, two episodes in three have their pseudo-counts multiplied
            by this, so that they gather data where a good policy goes.
        patience: The episodes after which those pseudo-counts grow as their square.
        adapts: Whether an exploring plan lowers an optimistic value that its episode has tested.
        epsilon: The share of random actions in a large batch's repeats, and in simulated episodes.
        pessimistic_count: The pseudo-count of an outcome that leads to the worst return. It is
            divided by the skill with which the model predicts continuous variables.
        guess_count: Where nothing is random, an untried pair's pseudo-count of changing nothing,
            which it would then do until the end.
        loyalty: The standard errors of a reward that leaving the baseline costs at a caution of 1.
        trust_region: What a typical departure from it costs besides, as a share of its advantage.
        price_spread: The share by which the price of a limited quantity differs among states.
        pairs: The state-action pairs that each round of a recommendation adds.
        rounds: The plans of a recommendation. Each adds states where the one before it goes.
        smoothing: The passes that average continuous states' advantages with their neighbours'.
        tie: Actions tie within this share of the rewards' deviation. The baseline's is then taken,
            or else the first, so that neighbouring states agree.
        refines: Whether continuous actions with no `grid=` are refined past the default grid.
    """

    optimism: float = 0.15
    untried_count: float = 300.0
    sparse_share: float = 0.8
    unvisited_count: float = 0.3
    neglect: float = 3.0
    assurance: float = 100.0
    patience: float = 10.0
    adapts: bool = True
    epsilon: float = 0.2
    pessimistic_count: float = 0.02
    guess_count: float = 4.0
    loyalty: float = 0.5
    trust_region: float = 0.1
    price_spread: float = 0.3
    pairs: int = 24_000
    rounds: int = 3
    smoothing: int = 8
    tie: float = 0.003
    refines: bool = True
