"""A policy to put to work, on the user's own values."""

import pkgutil
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from bayes_ucbvi.base import checks, policies
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.base.text import printable
from bayes_ucbvi.core import export, policy_views
from bayes_ucbvi.core.action_table import ActionTable
from bayes_ucbvi.core.controller import Controller
from bayes_ucbvi.core.masks import SeenMasks, read_mask
from bayes_ucbvi.core.problem import LAST_STEP, Problem
from bayes_ucbvi.core.protocols import DynamicsModel, Memory
from bayes_ucbvi.files.archive import Record, nest, read_archive, reading, under, write_archive
from bayes_ucbvi.files.atomic import StrPath

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from bayes_ucbvi.terminal.records import Records

_KINDS = {
    "rule": "rules:Rule",
    "adjusted rule": "adjusted_rule:AdjustedRule",
    "table": "action_table:ActionTable",
    "tree": "tree:DecisionTree",
    "action values": "action_values:ActionValues",
}


class Policy(Controller):
    """An action for every valid state and step. `Advisor.recommend` and `suggest` make them.

    It never breaks `allowed` or a mask. Where its own choice would, or where it has none, it takes
    the baseline's action, or else the first that is allowed.
    """

    @classmethod
    def of(cls, mdp: Any, actions: ArrayLike) -> "Policy":
        """Return the policy that takes `actions`, as `solve` gives them, in a model's states."""
        states, space, objective = mdp.state_space, mdp.action_space, mdp.objective
        table = policies.actions(actions, 1 if objective.infinite else mdp.horizon, mdp.available)
        index = states.index(mdp.state_rows)
        order = index.argsort()
        decision = ActionTable(states, space, index[order], table[:, order].astype(np.int64))
        return cls(Problem(states, space, objective, SeenMasks(states, space)), decision)

    def __call__(
        self, state: Any, step: int | None = None, mask: Any = None, memory: Memory | None = None
    ) -> Any:
        """Return the action. Past the horizon, a plan goes on as at its first step.

        Args:
            step: Counted from 0, which is the default.
            mask: The simulator's action mask, if it gives one.
            memory: For a rule that takes one, a dictionary for this episode. By default the policy
                keeps its own, which it empties at step 0.
        """
        problem = self.problem
        if memory is None:
            if step is None and self.takes_memory:
                raise InputError(
                    "this rule has a memory: give step=, so that it knows when to start"
                )
            memory = self._memory = self._memory if step else {}
        step = 0 if step is None else checks.integer("step", step, 0, LAST_STEP)
        row, flags = problem.states.row(state), read_mask(mask, problem.actions)
        return problem.actions.value(self.choose(step, row, flags, memory))

    def table(self, step: int | None = 0) -> "Records":
        """Return a row for each state, at one step or, with None, at all. It prints, and has
        `to_csv`. Where the states are too many to list, the rows are those that were planned. A
        continuous variable gets a few values across what was seen.
        """
        return policy_views.table(self, step)

    def plot(
        self,
        x: str | None = None,
        y: str | None = None,
        *,
        step: int = 0,
        at: dict[str, Any] | None = None,
        title: str | None = None,
        path: StrPath | None = None,
    ) -> "Figure":
        """Draw a heat map of each part of the action over two variables, by default the largest.

        `at` holds the other variables, by default at their middle values. With continuous states,
        the map is shaded where there is no data.
        """
        return policy_views.plot(self, x, y, step, at or {}, title, path)

    def export(self, path: StrPath) -> None:
        """Write the policy as code that needs nothing of this package.

        A `.py` file defines `policy(state, step=0)`. A `.sql` file is a select list, with a `CASE`
        for each part of the action. Both are for a tree, or for a table that is small enough. A
        tuned rule is your own code, so it writes its parameters, to `.json`.
        """
        export.export(self, path)

    def save(self, path: StrPath) -> None:
        """Store the policy as `.npz`, or write its table for every step as `.csv`."""
        if str(path).lower().endswith(".csv"):
            return self.table(None).to_csv(path)
        (problem, shared), (policy, own) = self.problem.to_record(), self.to_record()
        arrays = nest("problem", shared) | nest("policy", own)
        write_archive(path, "policy", {"problem": problem, "policy": policy}, arrays)

    @classmethod
    def load(cls, path: StrPath, *, baseline: Any = None, allowed: Any = None) -> "Policy":
        """Read a stored policy. The functions are needed where their tables could not be stored,
        and must be those that it was stored with.
        """
        metadata, arrays = read_archive(path, "policy")
        with reading(path):
            shared = metadata["problem"], under("problem", arrays)
            problem = Problem.from_record(*shared, baseline, allowed)
            return cls.from_record(problem, metadata["policy"], under("policy", arrays))

    def to_record(self) -> Record:
        """Return all but the problem."""
        decision, arrays = (None, {}) if self.decision is None else self.decision.to_record()
        seen = None if self.seen is None else self.seen.tolist()
        kind = self.decision and self.decision.kind
        return {"kind": kind, "decision": decision, "seen": seen}, arrays

    @classmethod
    def from_record(cls, problem: Problem, metadata: Mapping[str, Any], arrays: Any) -> "Policy":
        decision, seen = None, metadata["seen"]
        if metadata["kind"] is not None:
            kind = pkgutil.resolve_name(f"{__package__}.{_KINDS[metadata['kind']]}")
            decision = kind.from_record(problem, metadata["decision"], arrays)
        return cls(problem, decision, seen and np.reshape(seen, (2, problem.states.width)))

    def __str__(self) -> str:
        if lines := getattr(self.decision, "lines", None):
            return "\n".join(map(printable, lines()))
        if self.parameters:
            return printable(", ".join(f"{k} = {v!r}" for k, v in self.parameters.items()))
        return "the baseline" if self.decision is None and self.problem.baseline else repr(self)

    def __repr__(self) -> str:
        states, actions = (", ".join(s.names) for s in (self.problem.states, self.problem.actions))
        return printable(f"Policy({states} -> {actions}, horizon={self.horizon})")


class Optimiser(Protocol):
    """Chooses policies in a model: optimistically to learn, and pessimistically to advise."""

    def explore(self, model: DynamicsModel | None, count: int) -> list[Policy]:
        """Return policies to play at the same time, an episode each."""

    def recommend(self, model: DynamicsModel | None) -> Policy:
        """Return the policy to put to work."""
