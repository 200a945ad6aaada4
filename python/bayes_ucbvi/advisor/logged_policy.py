"""The advice from a log as a `Policy`, which gives the commonest action where practice stays."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bayes_ucbvi.advisor.empirical import EmpiricalModel
from bayes_ucbvi.core.arrays import Flags, Floats, Indices
from bayes_ucbvi.core.change import Change
from bayes_ucbvi.core.policy import Policy
from bayes_ucbvi.core.problem import Problem
from bayes_ucbvi.core.space import Space
from bayes_ucbvi.core.tree import DecisionTree, Leaf, Node, Split
from bayes_ucbvi.logs.reader import DecisionLog

_MOST_STATES, _MOST_LEAVES = 300, 12  # for a table to be written as a tree


def of_tree(problem: Problem, log: DecisionLog, root: Node, baseline: Indices | None) -> Policy:
    """Return the policy of a tree whose leaves hold an action's index, or None for no change."""
    states, grid = log.timeline.states_at(log.entry), problem.actions.grid
    usual = log.steps.action if baseline is None else baseline

    def converted(node: Node, inside: Flags) -> Node:
        if isinstance(node, Split):
            passes = node.passes(states)
            yes, no = converted(node.yes, inside & passes), converted(node.no, inside & ~passes)
            return replace(node, yes=yes, no=no)
        if node.action is not None:
            return Leaf(tuple(grid[int(node.action[0])].tolist()))
        if problem.baseline is not None:
            return node
        counts = np.bincount(usual[inside], log.rows.weight[inside], len(grid))
        return Leaf(tuple(grid[counts.argmax()].tolist()), usual=np.count_nonzero(counts) > 1)

    tree = converted(root, np.ones(len(states), np.bool_))
    return Policy(problem, DecisionTree(problem.states, problem.actions, tree))


def of_table(model: EmpiricalModel, change: Change) -> Policy:
    """Return the policy of an agent's table, as a tree if a short one acts the same."""
    problem, shares = model.problem, model.layered(change.policy)
    seen = model.layered(model.agent.visits).any((0, 2))
    kinds = (2 * shares.argmax(2) + (shares.max(2) < 1))[:, seen]
    if len(kinds[0]) > _MOST_STATES or (kinds != kinds[0]).any() or problem.baseline is not None:
        return model.policy(change.policy)
    root = _exact_tree(problem, model.rows[seen], kinds[0])
    tree = DecisionTree(problem.states, problem.actions, root)
    return Policy(problem, tree) if tree.leaves <= _MOST_LEAVES else model.policy(change.policy)


def is_tabular(log: DecisionLog, actions: Indices) -> bool:
    """Say whether rows of one discrete state and step all have the same one of these `actions`."""
    step = log.steps.step * (not log.objective.infinite)
    place = log.steps.state * (step.max() + 1) + step
    return len(np.unique(place)) == len(np.unique(place * (actions.max() + 2) + actions + 1))


def by_state(
    model: EmpiricalModel, log: DecisionLog, shares: Floats, baseline: Indices | None
) -> Floats:
    """Average each row's `shares` of actions by state. What they leave goes to the baseline."""
    state, known = (each[log.steps.state] for each in model.places(log.distinct_states))
    agent, weight = model.agent, log.rows.weight * known
    sums = np.column_stack([np.bincount(state, weight * s, agent.states) for s in shares.T])
    mean = sums / np.bincount(state, weight, agent.states).clip(1e-300)[:, None]
    now = agent.practice() if baseline is None else np.eye(agent.actions)[baseline]
    return np.asarray(mean + (1 - mean.sum(1, keepdims=True)).clip(0) * now)


def _exact_tree(problem: Problem, states: Floats, kinds: Indices) -> Node:
    """Grow an exact tree by Gini impurity. A kind is twice an action, plus 1 if usual."""
    if (kinds == kinds[0]).all():
        return Leaf(tuple(problem.actions.grid[kinds[0] // 2].tolist()), bool(kinds[0] % 2))

    def purity(split: Split) -> float:
        passes = split.passes(states)
        counts = [np.bincount(kinds[side]) for side in (passes, ~passes)]
        return float(sum(count @ count / count.sum() for count in counts))

    best = max(_splits(problem.states, states), key=purity)
    passes = best.passes(states)
    yes, no = (_exact_tree(problem, states[side], kinds[side]) for side in (passes, ~passes))
    return replace(best, yes=yes, no=no)


def _splits(space: Space, states: Floats) -> Iterator[Split]:
    for place, (variable, column) in enumerate(zip(space.variables, states.T, strict=True)):
        seen = np.unique(variable.positions(column)).tolist()
        for position in seen[variable.numeric :] if len(seen) > 1 else ():
            lowest = (None, *variable.edges) if variable.edges else variable.values
            test = {"threshold": lowest[position]} if variable.numeric else {"among": (position,)}
            yield Split(place, Leaf(None), Leaf(None), **test)
