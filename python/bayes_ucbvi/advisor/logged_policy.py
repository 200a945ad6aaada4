"""The advice from a log as a `Policy`, which gives the commonest action where practice stays."""

from dataclasses import replace

import numpy as np

from bayes_ucbvi.advisor.empirical import EmpiricalModel
from bayes_ucbvi.core.arrays import Flags, Floats, Indices
from bayes_ucbvi.core.change import Change
from bayes_ucbvi.core.policy import Policy
from bayes_ucbvi.core.problem import Problem
from bayes_ucbvi.core.tree import DecisionTree, Leaf, Node, Split
from bayes_ucbvi.logs.discretisation import lower_edges
from bayes_ucbvi.logs.reader import DecisionLog

_MOST_LEAVES = 12  # for a table to be written as a tree
_EXACT = 1e6  # rows that a state counts as, so that its scores have no noise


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
        return Leaf(tuple(grid[counts.argmax()].tolist()), bool(np.count_nonzero(counts) > 1))

    tree = converted(root, np.ones(len(states), np.bool_))
    return Policy(problem, DecisionTree(problem.states, problem.actions, tree))


def short_tree(model: EmpiricalModel, change: Change) -> tuple[Node | None, Floats | None]:
    """Return a tree for an agent's advice, and its shares by state unless they are that advice.

    The tree imitates the advice, in states by their visits. Without `leaves`, one that does not
    act quite the same is None.
    """
    from bayes_ucbvi.evaluation.off_policy.data import Covariate, OffPolicySettings
    from bayes_ucbvi.evaluation.off_policy.policy_tree import TreeLearner

    problem, agent, places = model.problem, model.agent, np.arange(len(model.rows))
    advice, weight = model.layered(change.policy), 1.0 * model.layered(agent.visits).sum((0, 2))
    columns = zip(problem.states.variables, model.rows.T, strict=True)
    state = [Covariate(v.name, lower_edges(v, column), not v.numeric) for v, column in columns]
    learner = TreeLearner(state, len(places), OffPolicySettings())
    scores, leaves = 2.0 * (advice == 1).mean(0) - 1, problem.leaves or _MOST_LEAVES
    tree = learner.fit(scores, weight, _EXACT * weight, places, leaves, np.inf)
    taken = np.pad(learner.advice(tree, places), (0, agent.states - len(places)), mode="edge")
    shares = (taken[:, None] == range(agent.actions)) * agent.task.mask
    shares = np.where(shares.any(1, keepdims=True), shares, change.baseline)
    is_same = np.allclose(model.layered(shares)[:, weight > 0], advice[:, weight > 0])
    if problem.leaves is None:  # a baseline function keeps the states that were never seen
        return tree if is_same and problem.baseline is None else None, None
    return tree, None if is_same else shares


def is_tabular(log: DecisionLog, actions: Indices) -> bool:
    """Say whether rows of one discrete state and step all have the same one of these `actions`."""
    step = log.steps.step * (not log.objective.infinite)
    place = log.steps.state * (step.max() + 1) + step
    return len(np.unique(place)) == len(np.unique(place * (actions.max() + 2) + actions + 1))


def by_state(
    model: EmpiricalModel, log: DecisionLog, shares: Floats, baseline: Indices | None
) -> Floats:
    """Average each row's `shares` of actions by state. What they leave goes to the baseline."""
    state, known = (each[log.steps.state] for each in model.places(log.distinct_states()))
    agent, weight = model.agent, log.rows.weight * known
    sums = np.column_stack([np.bincount(state, weight * s, agent.states) for s in shares.T])
    mean = sums / np.bincount(state, weight, agent.states).clip(1e-300)[:, None]
    now = agent.practice() if baseline is None else np.eye(agent.actions)[baseline]
    return np.asarray(mean + (1 - mean.sum(1, keepdims=True)).clip(0) * now)
