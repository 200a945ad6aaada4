"""A small decision tree that is optimised for return in a model.

Trees are first grown to lose the least action value, on the states that they themselves reach
(DAgger with a cost-sensitive loss; Ross et al., 2011, and Bastani et al., 2018). The best of them
then climbs on its simulated return, one threshold or one leaf at a time.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayes_ucbvi.core.arrays import Floats
from bayes_ucbvi.core.policy import Policy
from bayes_ucbvi.core.protocols import DynamicsModel
from bayes_ucbvi.core.simulation import SimulatedReturns, simulate
from bayes_ucbvi.core.space import Space
from bayes_ucbvi.core.tree import DecisionTree, Leaf, Node, Split
from bayes_ucbvi.optimise.limits import violation

Options = dict[int, tuple[float, Node]]  # for each number of leaves, the least loss and its tree


@dataclass(frozen=True)
class TreeSettings:
    """The effort of the search.

    Attributes:
        rounds: The trees grown, each on the states that all the earlier ones reached.
        thresholds: The most that are tried of one variable at one node.
        batch: The simulated steps on which one tree is scored.
        climbs: The passes over every threshold and leaf.
    """

    rounds: int = 4
    thresholds: int = 32
    batch: int = 3000
    climbs: int = 3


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
    starts = starts[rng.integers(len(starts), size=max(settings.batch // steps, 8))]

    def as_policy(root: Node, gives_up: float | None = None) -> Policy:
        tree = DecisionTree(problem.states, problem.actions, root, gives_up)
        return Policy(problem, tree, full.seen)

    def played(policies: Sequence[Policy], draw: int, keep: bool = False) -> SimulatedReturns:
        return simulate(model, policies, starts, steps, seed + draw, keep)

    def best_of(roots: Sequence[Node]) -> Node:
        found = played([as_policy(root) for root in roots], 0)
        means = ({n: held[i].mean() for n, held in found.limits.items()} for i in range(len(roots)))
        broken = [violation(problem.limits, mean) for mean in means]
        return roots[np.lexsort((-found.value.mean(1), broken))[0]]

    visited: list[tuple[Floats, Floats]] = []
    roots: list[Node] = []
    for number in range(settings.rounds):
        reached = played([as_policy(roots[-1]) if roots else full], number + 1, keep=True).states
        assert reached is not None
        for step, rows in enumerate(reached[:, 0]):
            if len(rows := rows[~np.isnan(rows[:, 0])]):
                visited.append((rows, _losses(full, step, rows)))
        states, losses = map(np.vstack, zip(*visited, strict=True))
        grower = _Grower(problem.states, problem.actions, settings.thresholds)
        roots.append(min(grower.options(states, losses, problem.leaves).values(), key=_loss)[1])

    root = best_of(roots)
    for _ in range(settings.climbs):
        before = root
        for path in list(_paths(root)):
            root = best_of([root, *_changed(root, path, states, problem.states, problem.actions)])
        if root == before:
            break
    root = _pruned(root)
    values = played([full, as_policy(root)], settings.rounds + 1).value.mean(1)
    return as_policy(root, float(values[0] - values[1]))


def _loss(option: tuple[float, Node]) -> float:
    return option[0]


def _losses(full: Policy, step: int, states: Floats) -> Floats:
    """Return `(n, A)`: what each action loses. One that is not allowed becomes the fallback."""
    problem, places = full.problem, np.arange(len(states))
    available = problem.available(states)
    if (scores := getattr(full.decision, "scores", None)) is None:
        values = np.eye(problem.actions.size)[problem.actions.index(full.actions(step, states))]
    else:
        values = np.nan_to_num(np.asarray(scores(step, states), np.float64), neginf=np.nan)
        values = np.where(np.isnan(values), np.nanmin(values, 1, keepdims=True, initial=0), values)
    fallback = problem.actions.index(problem.baseline_actions(states, available, step))
    values = np.where(available, values, values[places, fallback][:, None])
    return np.asarray(values.max(1, keepdims=True) - values)


@dataclass(frozen=True)
class _Grower:
    """Splits greedily, and keeps the best pruning for each number of leaves."""

    states: Space
    actions: Space
    thresholds: int

    def options(self, states: Floats, losses: Floats, leaves: int) -> Options:
        totals = losses.sum(0)
        leaf = Leaf(tuple(self.actions.grid[totals.argmin()].tolist()))
        best: Options = {1: (float(totals.min()), leaf)}
        splits = [*self._splits(states, losses)] if leaves > 1 and totals.min() > 0 else []
        if not splits:
            return best
        split = min(splits, key=_loss)[1]
        assert isinstance(split, Split)
        yes = split.passes(states)
        sides = [self.options(states[side], losses[side], leaves - 1) for side in (yes, ~yes)]
        for left, (loss, first) in sides[0].items():
            for right, (more, second) in sides[1].items():
                if left + right <= leaves and loss + more < best.get(left + right, best[1])[0]:
                    best[left + right] = loss + more, replace(split, yes=first, no=second)
        return best

    def _splits(self, states: Floats, losses: Floats) -> Iterator[tuple[float, Node]]:
        """Yield each variable's best split, after the loss of one action on each side."""
        for place, (variable, column) in enumerate(
            zip(self.states.variables, states.T, strict=True)
        ):
            cuts = _cuts(column, variable.real is not None, self.thresholds)
            if not variable.numeric:
                cuts = np.unique(column)[1:]
            if not len(cuts):
                continue
            sums = np.zeros((len(cuts) + 1, losses.shape[1]))
            np.add.at(sums, cuts.searchsorted(column, "right"), losses)
            order = np.arange(len(sums))
            if not variable.numeric:  # labels are cut in the order of their best actions
                order = np.lexsort((sums[:, sums.sum(0).argmin()] - sums.min(1), sums.argmin(1)))
            below = sums[order].cumsum(0)
            loss = below[:-1].min(1) + (below[-1] - below[:-1]).min(1)
            cut = int(loss.argmin())
            labels = () if variable.numeric else np.unique(column)[order[: cut + 1]]
            among = tuple(sorted(map(int, labels)))
            yield loss[cut], Split(place, Leaf(None), Leaf(None), float(cuts[cut]), among)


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


def _changed(
    node: Node, path: tuple[str, ...], seen: Floats, states: Space, actions: Space
) -> Iterator[Node]:
    """Yield the trees that differ a little at the node at `path`, which the `seen` states reach."""
    if isinstance(node, Split) and path:
        inside = seen[node.passes(seen) == (path[0] == "yes")]
        for side in _changed(getattr(node, path[0]), path[1:], inside, states, actions):
            yield replace(node, yes=side) if path[0] == "yes" else replace(node, no=side)
    elif isinstance(node, Split) and not node.among and len(seen):
        cuts = _cuts(seen[:, node.variable], states.continuous[node.variable], 12)
        near = *cuts[cuts < node.threshold][-2:], *cuts[cuts > node.threshold][:2]
        yield from (replace(node, threshold=float(cut)) for cut in near)
    elif isinstance(node, Leaf) and node.action is not None:
        for place, (variable, now) in enumerate(zip(actions.variables, node.action, strict=True)):
            others = variable.numbers[np.argsort(abs(variable.numbers - now), kind="stable")]
            near = tuple(others[others != now][: 2 if variable.numeric else 4])
            if variable.real is not None and variable.real.grid is None:
                near += tuple(float(f"{(other + now) / 2:.4g}") for other in near)
            for other in variable.clip(np.array(near)).tolist():
                yield Leaf((*node.action[:place], other, *node.action[place + 1 :]))


def _pruned(node: Node) -> Node:
    if isinstance(node, Leaf):
        return node
    yes, no = _pruned(node.yes), _pruned(node.no)
    return yes if yes == no else replace(node, yes=yes, no=no)
