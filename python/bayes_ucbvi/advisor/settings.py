"""The constants that decide how an advisor spends its episodes."""

from dataclasses import dataclass, field

from bayes_ucbvi.dynamics import ModelSettings
from bayes_ucbvi.optimise import PlannerSettings


@dataclass(frozen=True)
class ScheduleSettings:
    """How episodes are shared among exploring, comparing candidates, and testing one.

    Attributes:
        round: The episodes in a round. Those that are compared share a simulator seed.
        growth: A candidate is planned anew once the episodes have grown by this factor.
        cautions: What leaving the baseline may cost a plan, from least to most.
        confidence: The posterior chance of a gain at which the advice leaves the baseline.
        adjust_after: The episodes after which corrections to the baseline are tuned too.
        test_after: The episodes before a confirmatory trial. A tuned rule waits twice as long,
            unless a verdict was asked for.
        outgrown: A confirmatory trial gives way to a new one after this factor of episodes.
        replan: With an infinite horizon, the growth of the data that is worth a new plan.
        spell: With an infinite horizon, the fewest steps for which one policy is played.
        model, planner: The constants of the learned model, and of the plans made in it.
    """

    round: int = 5
    growth: float = 1.3
    cautions: tuple[float, ...] = (0.0, 1.0, 4.0)
    confidence: float = 0.8
    adjust_after: int = 10
    test_after: int = 20
    outgrown: float = 2.0
    replan: float = 0.04
    spell: int = 16
    model: ModelSettings = field(default_factory=ModelSettings)
    planner: PlannerSettings = field(default_factory=PlannerSettings)
