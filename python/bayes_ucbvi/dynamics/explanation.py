"""What a model has learned, in the user's names."""

from collections.abc import Iterable
from typing import Self

import numpy as np

from bayes_ucbvi.base.text import printable
from bayes_ucbvi.core.problem import Problem
from bayes_ucbvi.dynamics.factored import FactoredModel
from bayes_ucbvi.dynamics.model import LearnedModel
from bayes_ucbvi.terminal.text import counted

_MOST_NAMED = 5  # outliers in the text


class Explanation(str):
    """Text to print, and the same facts as data.

    Attributes:
        depends_on: For each state variable, the names that its next value was found to depend on.
        reward_depends_on, ending_depends_on: The same for the reward and for termination.
        irrelevant: The state variables that were found to have no bearing on the return.
        errors: The held-out error of one step, for each continuous variable and for `"reward"`.
        outliers: A sentence for each reading that was set aside, and each reward far from the rest.
        model_weight: How many visits the learned model is worth to a pair that has had none.
        trust: Each source's share, from 0 to 1, in the mix that best predicts the real steps.
    """

    depends_on: dict[str, list[str]]
    reward_depends_on: list[str]
    ending_depends_on: list[str]
    irrelevant: list[str]
    errors: dict[str, float]
    outliers: list[str]
    model_weight: float
    trust: dict[str, float]

    @classmethod
    def of(cls, lines: Iterable[str], **facts: object) -> Self:
        """Return these lines and facts. A fact that is left out is empty."""
        explanation = cls("\n".join(map(printable, lines)))
        empty = {name: kind() for name, kind in cls.__annotations__.items()}
        vars(explanation).update(empty | facts)
        return explanation

    def __repr__(self) -> str:
        return str(self)


def explain(model: LearnedModel | None, episodes: int, steps: int) -> Explanation:
    """Describe a model, or the lack of one, that was learned from so many episodes and steps."""
    head = f"From {counted(episodes, 'episode')} and {counted(steps, 'step')}:"
    if model is None:
        return Explanation.of([head, "  nothing is learned yet."], trust={"learned model": 1.0})
    shares = model.structure.shares.tolist()
    trust = dict(zip((source.name for source in model.sources), shares, strict=False))
    tail = [f"The borrowed {name} is trusted {share:.0%}." for name, share in trust.items()]
    trust["learned model"] = sum(shares[len(model.sources) :])
    if (factored := model.structure.factored) is None:
        return Explanation.of([head, "  nothing is learned yet.", *tail], trust=trust)

    states, names = model.problem.states.names, _column_names(model.problem)
    depends_on = {
        states[v]: [names[c] for c in sorted(read)] for v, read in factored.parents.items()
    }
    errors = {states[place]: part.error for place, part in factored.continuous.items()}
    errors["reward"] = float(np.sqrt(np.mean(factored.held_out.errors[:, -1] ** 2)))
    reward = [names[column] for column in sorted(factored.reward_parents)]
    ending = [names[c] for c in sorted(factored.ending.parents)] if factored.ending else []
    lines = [
        f"  next {name} depends on {_listed(depends_on[name])}{_remarks(factored, place, names)}"
        for place, name in enumerate(states)
    ]
    lines += [f"  ending depends on {_listed(ending)}"] * bool(factored.ending)
    lines.append(f"  the reward depends on {_listed(reward)}, give or take {errors['reward']:.2g}")
    if shares[-1] > trust["learned model"] / 2 and model.structure.rivals[-1] is not factored:
        lines = ["  no rule predicts an action as well as the same state's other actions do."]
    irrelevant = [name for name, bears in zip(states, model.relevant, strict=True) if not bears]
    lines += [f"No effect on the return has been found for {_listed(irrelevant)}."] * bool(
        irrelevant
    )
    outliers = _outliers(model, factored)
    lines += outliers[:_MOST_NAMED]
    weight = factored.skill
    if model.pairs is not None:
        lines.append(_standing(weight := float(np.median(model.pairs.untried))))
    return Explanation.of(
        [head, *lines, *tail],
        depends_on=depends_on,
        reward_depends_on=reward,
        ending_depends_on=ending,
        irrelevant=irrelevant,
        errors=errors,
        outliers=outliers,
        model_weight=weight,
        trust=trust,
    )


def _column_names(problem: Problem) -> list[str]:
    states = problem.states.names
    actions = [f"the action {name}" if name in states else name for name in problem.actions.names]
    return [*states, *actions, "the step", *(f"next {name}" for name in states)]


def _remarks(factored: FactoredModel, place: int, names: list[str]) -> str:
    if place in factored.continuous:
        wraps = ", and wraps around" * bool(factored.periods[place])
        return f", give or take {factored.continuous[place].error:.2g}{wraps}"
    if (anchor := factored.discrete[place].anchor) is None:
        return ""
    terms = (f" {'-+'[x > 0]} {f'{abs(x):g} ' * (abs(x) != 1)}{names[c]}" for c, x in anchor.column)
    return f", and stays near{''.join(terms).removeprefix(' +')}"


def _outliers(model: LearnedModel, factored: FactoredModel) -> list[str]:
    data, states = model.structure.used, model.problem.states.names

    def where(row: int) -> str:
        return f"at step {data.step[row]} of episode {data.episode[row]}"

    readings = [
        f"The reading {states[wild.variable]} = {wild.value:g} {where(wild.row)} is far from all "
        "others, and was set aside."
        for wild in model.structure.wild_readings
    ]
    return readings + [
        f"The reward {data.reward[row]:g} {where(row)} is far from the rest, and is learned as a "
        "rare event."
        for row in np.sort(factored.reward_outliers)
    ]


def _standing(weight: float) -> str:
    if weight < 2:
        return "This has not predicted well, so each state and action is learned on its own."
    worth = "over 100" if weight > 100 else f"about {weight:.0f}"
    return f"For an action not yet tried in a state, this model is trusted like {worth} visits."


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]])) or "nothing"
