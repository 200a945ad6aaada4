"""A decision tree over a state's raw values: a policy that a person can read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from bayes_ucbvi.base import checks
from bayes_ucbvi.core.arrays import Flags, Floats, Indices
from bayes_ucbvi.core.problem import Problem
from bayes_ucbvi.core.protocols import Memory
from bayes_ucbvi.core.space import Space
from bayes_ucbvi.core.variables import Variable
from bayes_ucbvi.files.archive import Record


@dataclass(frozen=True)
class Leaf:
    """A row of the action space, or None to go on as the baseline does.

    With `usual`, the advice is to go on as a log's practice does, and `action` is its commonest.
    """

    action: tuple[float, ...] | None
    usual: bool = False


@dataclass(frozen=True)
class Split:
    """A test of one state variable: `number < threshold` or, for labels, `position in among`."""

    variable: int
    yes: "Node"
    no: "Node"
    threshold: float = 0.0
    among: tuple[int, ...] = ()

    def passes(self, states: Floats) -> Flags:
        column = states[:, self.variable]
        return np.isin(column, self.among) if self.among else column < self.threshold


Node = Leaf | Split


def tested_variable(states: Space, place: int) -> Variable:
    """Return the variable of a split: one of the state's, or the step."""
    return states.variables[place] if place < states.width else Variable("step", range(2**31))


def nearest_allowed(actions: Space, allowed: Flags, wanted: Indices) -> Indices:
    """Return, for `(n, k)` indices of actions, those of the nearest that `(n, A)` flags allow."""
    places = actions.positions(actions.grid) / np.array(actions.sizes)
    found = wanted.copy()
    row, column = np.nonzero(~np.take_along_axis(allowed, wanted, 1))
    distance = np.abs(places[wanted[row, column], None] - places).sum(2)
    found[row, column] = np.where(allowed[row], distance, np.inf).argmin(1)
    return found


@dataclass(frozen=True, eq=False)
class DecisionTree:
    """A `DecisionRule` that prints as nested ifs. The variable after the state's is the step.

    Attributes:
        gives_up: How much less than the full policy it earns in the model, if that is known.
        ranks_actions: Whether an action that is not allowed gives way to the nearest that is.
    """

    states: Space
    actions: Space
    root: Node
    gives_up: float | None = None
    ranks_actions: bool = False

    kind: ClassVar[str] = "tree"

    @property
    def leaves(self) -> int:
        return sum(1 for _ in self.regions(np.empty((0, self.states.width))))

    def regions(self, states: Floats, step: int = 0) -> Iterator[tuple[Leaf, Flags]]:
        """Yield each leaf, in the order printed, with the states that reach it."""
        states = np.column_stack([states, np.full(len(states), step)])
        stack: list[tuple[Node, Flags]] = [(self.root, np.ones(len(states), np.bool_))]
        while stack:
            node, inside = stack.pop()
            if isinstance(node, Leaf):
                yield node, inside
            else:
                passes = node.passes(states)
                stack += [(node.no, inside & ~passes), (node.yes, inside & passes)]

    def act(
        self,
        step: int,
        states: Floats,
        allowed: Flags | None = None,
        memories: Sequence[Memory] | None = None,
    ) -> Floats:
        actions = np.full((len(states), self.actions.width), np.nan)
        for leaf, inside in self.regions(states, step):
            if leaf.action is not None:
                actions[inside] = leaf.action
        if allowed is None or not self.ranks_actions:
            return actions
        index = self.actions.index(actions)
        nearest = nearest_allowed(self.actions, allowed, index[:, None])[:, 0]
        return np.where((nearest == index)[:, None], actions, self.actions.grid[nearest])

    def lines(self) -> list[str]:
        """Return the tree as indented lines of plain text."""

        def branch(head: str, node: Node) -> list[str]:
            if isinstance(node, Leaf):
                return [f"{head} {self._advice(node)}"]
            return [head, *(f"    {line}" for line in tests(node, "if"))]

        def tests(split: Split, word: str) -> list[str]:
            first = branch(f"{word} {self._test(split)}:", split.yes)
            if isinstance(split.no, Split):
                return first + tests(split.no, "else if")
            return first + branch("else:", split.no)

        return (
            branch("always:", self.root) if isinstance(self.root, Leaf) else tests(self.root, "if")
        )

    def _test(self, split: Split) -> str:
        variable = tested_variable(self.states, split.variable)
        if not split.among:
            return f"{variable.name} < {split.threshold:.12g}"
        values = variable.values_of(np.array(split.among, np.float64))
        return f"{variable.name} is {' or '.join(map(str, values))}"

    def _advice(self, leaf: Leaf) -> str:
        if leaf.action is None:
            return "as today"
        values = [column[0] for column in self.actions.columns(np.array([leaf.action]))]
        texts = [f"{value:.12g}" if isinstance(value, float) else str(value) for value in values]
        advice = ", ".join(map(" ".join, zip(self.actions.names, texts, strict=True)))
        return f"as today (mostly {advice})" if leaf.usual else advice

    def to_record(self) -> Record:
        def entry(node: Node) -> dict[str, Any]:
            if isinstance(node, Leaf):
                action = node.action and list(map(float, node.action))
                return {"action": action, "usual": node.usual}
            test = {"threshold": float(node.threshold), "among": list(map(int, node.among))}
            sides = {"yes": entry(node.yes), "no": entry(node.no)}
            return {"variable": int(node.variable), **sides, **test}

        options = {"gives_up": self.gives_up, "clips": self.ranks_actions}
        return {"root": entry(self.root), **options}, {}

    @classmethod
    def from_record(cls, problem: Problem, metadata: Any, arrays: Any) -> "DecisionTree":
        def node(entry: dict[str, Any]) -> Node:
            if "action" in entry:
                action = entry["action"]
                row = action and tuple(problem.actions.checked_rows(action)[0].tolist())
                return Leaf(row, bool(entry["usual"]))
            variable = checks.integer("a variable", entry["variable"], 0, problem.states.width)
            test = checks.number("a threshold", entry["threshold"]), tuple(map(int, entry["among"]))
            return Split(variable, node(entry["yes"]), node(entry["no"]), *test)

        options = metadata["gives_up"], bool(metadata["clips"])
        return cls(problem.states, problem.actions, node(metadata["root"]), *options)
