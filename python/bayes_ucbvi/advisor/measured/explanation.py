"""What has been learned of a measured task, in the user's names."""

from itertools import compress

import numpy as np

from bayes_ucbvi.advisor.explanation import Explanation, listed
from bayes_ucbvi.advisor.measured.knowledge import MeasuredKnowledge
from bayes_ucbvi.terminal.text import counted


def explain(knowledge: MeasuredKnowledge, episodes: int) -> Explanation:
    setting, world = knowledge.setting, knowledge.world
    states, parts = setting.states.names, setting.actions.names
    names = [*states, *parts]
    lines = [f"From {counted(episodes, 'episode')} and {counted(knowledge.rows.size, 'step')}:"]
    depends_on: dict[str, list[str]] = {}
    reward: list[str] = []
    ending: list[str] = []
    irrelevant: list[str] = []
    if world is None:
        lines.append("  nothing is learned yet.")
    else:
        model, influence = world.model, world.influence
        errors = dict(zip([*model.drifts, -1], (s.error**0.5 for s in model.smooth), strict=True))
        for place, (name, flags) in enumerate(zip(states, influence.moves, strict=True)):
            depends_on[name] = list(compress(names, flags))
            line = f"  next {name} depends on {listed(depends_on[name])}"
            if place in errors and setting.states.variables[place].real:
                line += f", give or take {errors[place]:.2g}"
            lines.append(line + ", and wraps around" * bool(model.frame.periods[place]))
        reward = list(compress(names, influence.reward))
        lines.append(f"  the reward depends on {listed(reward)}, give or take {errors[-1]:.2g}")
        if model.endings is not None:
            ending = list(
                compress([*(f"next {name}" for name in states), *parts], influence.ending)
            )
            lines.append(f"  ending depends on {listed(ending)}")
        if irrelevant := list(compress(states, np.logical_not(influence.needed))):
            lines.append(f"No effect on the return has been found for {listed(irrelevant)}.")
    trust = dict(zip((s.name for s in knowledge.sources), knowledge.shares.tolist(), strict=True))
    lines += [f"The borrowed {name} is trusted {share:.0%}." for name, share in trust.items()]
    return Explanation.of(
        lines,
        depends_on=depends_on,
        reward_depends_on=reward,
        ending_depends_on=ending,
        irrelevant=irrelevant,
        model_weight=0.0 if world is None else world.skill,
        trust=trust,
    )
