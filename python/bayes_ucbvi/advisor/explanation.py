"""What has been learned, in the user's names."""

from collections.abc import Iterable
from typing import Self

import numpy as np

from bayes_ucbvi.advisor.knowledge import Knowledge
from bayes_ucbvi.advisor.pooled.knowledge import PooledKnowledge
from bayes_ucbvi.advisor.structure.columns import Column
from bayes_ucbvi.advisor.structure.model import Model
from bayes_ucbvi.terminal.text import counted, printable

_FLAT = 2  # visits: a model that weighs less leaves each cell to its own data
_ROUGHLY = 100


class Explanation(str):
    """Text to print, and the same facts as data.

    Attributes:
        depends_on: For each state variable, the names that its next value was found to depend on.
        reward_depends_on, ending_depends_on: The same for the reward and for termination.
        irrelevant: The state variables on which no reward was found to depend, now or later.
        model_weight: How many visits the learned model is worth to a pair that has had none.
        trust: Each source's share, from 0 to 1, in the mix that best predicts the real steps.
    """

    depends_on: dict[str, list[str]]
    reward_depends_on: list[str]
    ending_depends_on: list[str]
    irrelevant: list[str]
    model_weight: float
    trust: dict[str, float]

    @classmethod
    def of(cls, lines: Iterable[str], **facts: object) -> Self:
        explanation = cls("\n".join(map(printable, lines)))
        vars(explanation).update(facts)
        return explanation

    def __repr__(self) -> str:
        return str(self)


def explain(knowledge: Knowledge, episodes: int) -> Explanation:
    variables = knowledge.variables
    trust = {
        s.name: float(share) for s, share in zip(knowledge.sources, knowledge.shares, strict=True)
    }
    lines = [f"From {counted(episodes, 'episode')} and {counted(knowledge.rows.size, 'step')}:"]
    depends_on: dict[str, list[str]] = {}
    reward: list[str] = []
    ending: list[str] = []
    irrelevant, weight = [], 0.0
    if isinstance(knowledge, PooledKnowledge):
        weight = float(np.median(knowledge.pool.untried))
        everything = [column.name for column in (*variables.state, *variables.action)]
        depends_on = {column.name: everything for column in variables.state}
        reward, ending = everything, everything if knowledge.rows.terminated.any() else []
        lines.append("  no rule foretells an action as well as the same state's other actions do.")
        lines.append(_standing(weight))
    elif (model := knowledge.model) is None:
        lines.append("  nothing is learned yet.")
    else:
        for rule in model.dynamics.rules:
            names = _names(model, rule.sure_parents)
            if rule.target is variables.ended:
                ending = names
                lines.append(f"  ending depends on {listed(names)}")
                continue
            depends_on[name := variables.now[rule.target].name] = names
            sums = [f", and stays near {a.name}" for a in rule.anchored if a.parts]
            lines.append(f"  next {name} depends on {listed(names)}{''.join(sums)}")
        reward = _names(model, model.rewards.parents)
        noise = model.rewards.noise**0.5
        lines.append(f"  the reward depends on {listed(reward)}, give or take {noise:.2g}")
        needed = model.dynamics.needed_for(model.direct, surely=True)
        irrelevant = [now.name for after, now in variables.now.items() if after not in needed]
        if irrelevant:
            lines.append(f"No effect on the return has been found for {listed(irrelevant)}.")
        weight = float(model.trust.weight[-1])
        lines.append(_standing(weight))
    lines += [f"The borrowed {name} is trusted {share:.0%}." for name, share in trust.items()]
    return Explanation.of(
        lines,
        depends_on=depends_on,
        reward_depends_on=reward,
        ending_depends_on=ending,
        irrelevant=irrelevant,
        model_weight=weight,
        trust=trust | {"learned model": 1 - sum(trust.values())},
    )


def _standing(weight: float) -> str:
    if weight < _FLAT:
        return "This has not predicted well, so each state and action is learned on its own."
    worth = f"over {_ROUGHLY}" if weight > _ROUGHLY else f"about {weight:.0f}"
    return f"For an action not yet tried in a state, this model is trusted like {worth} visits."


def _names(model: Model, columns: Iterable[Column]) -> list[str]:
    known = model.variables
    read = frozenset().union(*(column.variables for column in columns))
    return [c.name for c in (*known.state, *known.action, *known.next, known.ended) if c in read]


def listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]])) or "nothing"
