"""A small decision tree that is optimised for return in a model.

It is policy iteration with a tree as the classifier (Lagoudakis and Parr, 2003): each tree is grown
to lose the least action value, by rollouts of the last tree from the states that it reaches. The
first is grown on the full policy's values. The best then climbs on its simulated return, one
threshold or one leaf at a time.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, ClassVar

import numpy as np

from bayes_ucbvi.core.arrays import Flags, Floats
from bayes_ucbvi.core.policy import Policy
from bayes_ucbvi.core.problem import Problem
from bayes_ucbvi.core.protocols import DynamicsModel
from bayes_ucbvi.core.simulation import simulate
from bayes_ucbvi.core.tree import DecisionTree, Leaf, Node, Split, nearest_allowed, tested_variable
from bayes_ucbvi.optimise.limits import MARGIN, is_solved, solved, violation

Options = dict[int, tuple[float, Node]]  # for each number of leaves, the least loss and its tree


@dataclass(frozen=True)
class TreeSettings:
    """The effort of the search.

    Attributes:
        rounds: The steps of policy iteration.
        batch: The simulated steps on which one tree is scored.
        rollouts: The simulated steps behind one round's action values.
        thresholds: The most that are tried of one variable at one node.
        breadth: The splits that are tried at the root. Each level below tries one fewer.
        leaf_cost: What a leaf must earn, in standard deviations of an episode's return.
        climbs: The passes over every threshold and leaf.
    """

    rounds: int = 4
    batch: int = 3000
    rollouts: int = 100_000
    thresholds: int = 32
    breadth: int = 3
    leaf_cost: float = 0.005
    climbs: int = 2


def best_tree(
    model: DynamicsModel,
    full: Policy,
    starts: Floats,
    steps: int,
    seed: int,
    settings: TreeSettings = TreeSettings(),
) -> Policy:
    """Return a tree of `problem.leaves` leaves at most, guided by the `full` policy.

    It is scored on episodes of `steps` steps from the rows of `starts`.
    """
    problem, rng = full.problem, np.random.default_rng(seed)
    assert problem.leaves is not None
    batch = settings.batch * (3 if problem.limits else 1)  # no other tree shares a limit's noise
    starts = starts[rng.integers(len(starts), size=max(batch // steps, 8))]

    def as_policy(root: Node, gives_up: float | None = None) -> Policy:
        tree = DecisionTree(problem.states, problem.actions, root, gives_up, ranks_actions=True)
        return Policy(problem, tree, full.seen)

    def best_of(roots: Sequence[Node]) -> Node:
        roots = list(dict.fromkeys(roots))
        policies = list(map(as_policy, roots))
        found = simulate(model, policies, starts, steps, seed)
        scores = np.column_stack([each.mean(1) for each in (found.value, *found.limits.values())])
        if problem.limits and is_solved(problem, model):  # a limit leaves no room for noise
            scores = np.array([solved(model, policy, MARGIN) for policy in policies])
        sizes = np.array([sum(1 for _ in _paths(root)) / 2 for root in roots])
        merit = scores[:, 0] - settings.leaf_cost * found.value[0].std() * sizes
        means = (dict(zip(problem.limits, row[1:], strict=True)) for row in scores)
        broken = [violation(problem.limits, mean) for mean in means]
        return roots[int(np.lexsort((-merit, broken))[0])]

    def reached(policy: Policy) -> Floats:
        """Return the states that a policy visits, with the step as a last column."""
        states = simulate(model, [policy], starts, steps, int(rng.integers(2**62)), True).states
        assert states is not None
        rows = np.c_[
            states.reshape(-1, starts.shape[1]), np.arange(len(states)).repeat(len(starts))
        ]
        return np.asarray(rows[~np.isnan(rows[:, 0])])

    def grown(rows: Floats, losses: Floats) -> Node:
        options = _options(
            problem, rows, losses, problem.leaves or 1, settings.thresholds, settings.breadth
        )
        return min(options.values(), key=_loss)[1]

    seen = rows = reached(full)
    losses = _planned_losses(full, rows)
    choices = np.where(losses > 0, losses[losses > 0].mean() if losses.any() else 0, 0)
    roots = [grown(rows, losses), grown(rows, choices)]
    for _ in range(settings.rounds):
        tree = as_policy(roots[-1] if len(roots) > 2 else best_of(roots))
        visited = reached(tree)
        # A rollout's return takes no account of the limits, whose prices the full policy has.
        if problem.limits:
            more = visited, _planned_losses(full, visited)
        else:
            more = _rollout_losses(model, tree, visited, steps, settings.rollouts, rng)
        share = len(more[0]) / len(visited)
        rows, losses = np.vstack([rows, more[0]]), np.vstack([losses, more[1] / share])
        roots.append(grown(rows, losses))

    root = best_of(roots)
    for _ in range(settings.climbs):
        before = root
        for path in list(_paths(root))[::-1]:
            root = best_of([root, *_changed(problem, root, path, seen)])
        if root == before:
            break
    values = simulate(model, [full, as_policy(root)], starts, steps, seed + 1).value.mean(1)
    return as_policy(root, float(values[0] - values[1]))


def _loss(option: tuple[float, Node]) -> float:
    return option[0]


def _planned_losses(full: Policy, rows: Floats) -> Floats:
    """Return `(n, A)`: what each action loses if the full policy follows it."""
    problem, states = full.problem, rows[:, :-1]
    values, scores = (
        np.zeros((len(rows), problem.actions.size)),
        getattr(full.decision, "scores", None),
    )
    for step in np.unique(rows[:, -1]).astype(int).tolist():
        now = np.flatnonzero(rows[:, -1] == step)
        if scores is None:
            values[now, problem.actions.index(full.actions(step, states[now]))] = 1
        else:
            values[now] = scores(step, states[now])
    every = np.tile(np.arange(problem.actions.size), (len(rows), 1))
    taken = nearest_allowed(problem.actions, problem.available(states), every)
    values = np.take_along_axis(values, taken, 1)
    return np.asarray(values.max(1, keepdims=True) - values)


@dataclass(frozen=True, eq=False)
class _Deviation:
    """A `DecisionRule` that is one tree at one step, and another at the rest."""

    step: int
    first: DecisionTree
    later: DecisionTree

    ranks_actions: ClassVar[bool] = True

    def act(self, step: int, states: Floats, allowed: Flags | None, memories: Any) -> Floats:
        return (self.first if step == self.step else self.later).act(step, states, allowed)


def _rollout_losses(
    model: DynamicsModel, policy: Policy, rows: Floats, steps: int, budget: int, rng: Any
) -> tuple[Floats, Floats]:
    """Return some of `rows`, and what each action loses there if the tree follows it."""
    problem, tree, ahead = policy.problem, policy.decision, min(steps, 12)
    assert isinstance(tree, DecisionTree)
    count = max(budget // (problem.actions.size * ahead), 100)
    numbers = rng.permutation(np.unique(rows[:, -1]))[:8]
    rows = rng.permutation(rows[np.isin(rows[:, -1], numbers)])[:count]
    values = np.zeros((len(rows), problem.actions.size))
    firsts = [replace(tree, root=Leaf(tuple(action))) for action in problem.actions.grid.tolist()]
    for step in np.unique(rows[:, -1]).astype(int).tolist():
        now, end = rows[:, -1] == step, min(step + ahead, problem.horizon)
        rules: list[Any] = [_Deviation(step, first, tree) for first in firsts]
        policies = [Policy(problem, rule) for rule in rules]
        found = simulate(model, policies, rows[now, :-1], end, rng.integers(2**62), first_step=step)
        values[now] = found.value.T * (end - step if problem.objective.average else 1)
    return rows, values.max(1, keepdims=True) - values


def _options(
    problem: Problem, rows: Floats, losses: Floats, leaves: int, cuts: int, breadth: int
) -> Options:
    """Try the `breadth` best splits, fewer further down, and keep the best tree of each size."""
    totals = losses.sum(0)
    leaf = Leaf(tuple(problem.actions.grid[totals.argmin()].tolist()))
    best: Options = {1: (float(totals.min()), leaf)}
    splits = _splits(problem, rows, losses, cuts) if leaves > 1 and totals.min() > 0 else ()
    for _, split in sorted(splits, key=_loss)[: max(breadth, 1)]:
        yes = split.passes(rows)
        sides = [
            _options(problem, rows[side], losses[side], leaves - 1, cuts, breadth - 1)
            for side in (yes, ~yes)
        ]
        for (left, (loss, first)), (right, (more, second)) in product(*map(dict.items, sides)):
            if left + right <= leaves and loss + more < best.get(left + right, best[1])[0]:
                best[left + right] = loss + more, replace(split, yes=first, no=second)
    return best


def _splits(
    problem: Problem, rows: Floats, losses: Floats, most: int
) -> Iterator[tuple[float, Split]]:
    """Yield each variable's best split, after its impurity.

    The loss of one action on each side is often the same for every split, which leaves a greedy
    search blind. So, as Gini's index does for errors, the impurity takes a soft minimum.
    """
    softness = losses.mean() / 4

    def impurity(sums: Floats) -> Floats:
        means = sums[:, :-1] / sums[:, -1:]
        shares = np.exp((means.min(1, keepdims=True) - means) / softness)
        return np.asarray((shares * sums[:, :-1]).sum(1) / shares.sum(1))

    for place, column in enumerate(rows.T[: rows.shape[1] - problem.objective.infinite]):
        variable = tested_variable(problem.states, place)
        cuts = (
            _cuts(column, variable.real is not None, most)
            if variable.numeric
            else np.unique(column)[1:]
        )
        if not len(cuts):
            continue
        sums = np.zeros((len(cuts) + 1, losses.shape[1] + 1))
        np.add.at(sums, cuts.searchsorted(column, "right"), np.c_[losses, np.ones(len(rows))])
        order = np.arange(len(sums))
        if not variable.numeric:  # labels are cut in the order of their best actions
            own = sums[:, :-1] / sums[:, -1:]
            order = np.lexsort((own[:, own.sum(0).argmin()] - own.min(1), own.argmin(1)))
        below = sums[order].cumsum(0)
        loss = impurity(below[:-1]) + impurity(below[-1] - below[:-1])
        cut = int(loss.argmin())
        among = () if variable.numeric else sorted(map(int, np.unique(column)[order[: cut + 1]]))
        yield loss[cut], Split(place, Leaf(None), Leaf(None), float(cuts[cut]), tuple(among))


def _cuts(column: Floats, continuous: bool, most: int) -> Floats:
    """Return thresholds that part a column: round numbers, if it is continuous."""
    cuts = np.quantile(column, np.arange(1, most + 1) / most, method="lower")
    if continuous and column.std() > 0:
        cuts = cuts.round(1 - int(np.floor(np.log10(column.std()))))
    return np.unique(cuts[(cuts > column.min()) & (cuts <= column.max())])


def _paths(node: Node) -> Iterator[tuple[str, ...]]:
    yield ()
    for side in ("yes", "no") if isinstance(node, Split) else ():
        yield from ((side, *path) for path in _paths(getattr(node, side)))


def _changed(problem: Problem, node: Node, path: tuple[str, ...], seen: Floats) -> Iterator[Node]:
    """Yield the trees that differ a little at the node at `path`. The rows `seen` reach `node`."""
    if isinstance(node, Split) and path:
        inside = seen[node.passes(seen) == (path[0] == "yes")]
        for side in _changed(problem, getattr(node, path[0]), path[1:], inside):
            yield replace(node, yes=side) if path[0] == "yes" else replace(node, no=side)
    elif isinstance(node, Split):
        yield from (node.yes, node.no)
        if node.among or not len(seen):
            return
        is_real = tested_variable(problem.states, node.variable).real is not None
        cuts = _cuts(seen[:, node.variable], is_real, 16)
        near = *cuts[cuts < node.threshold][-2:], *cuts[cuts > node.threshold][:2]
        yield from (replace(node, threshold=float(cut)) for cut in near)
    elif not path and node.action is not None:
        for place, variable in enumerate(problem.actions.variables):
            now = node.action[place]
            others = variable.numbers[np.argsort(abs(variable.numbers - now), kind="stable")]
            near = tuple(others[others != now][: 2 if variable.numeric else 4])
            if variable.real is not None and variable.real.grid is None:
                near += tuple(float(f"{(other + now) / 2:.4g}") for other in near)
            for other in variable.clip(np.array(near)).tolist():
                yield Leaf((*node.action[:place], other, *node.action[place + 1 :]))
