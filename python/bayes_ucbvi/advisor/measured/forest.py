"""The chances of a few classes, from extremely randomised trees."""

from typing import Any

import numpy as np

from bayes_ucbvi.advisor.rows import Flags, Floats

_TREES = 20
_TREES_TO_TRY = 8
_FOLDS = 3
_LEAVES = 1, 8, 40  # the least rows in one


class Forest:
    """Its leaves are single rows, unless larger ones clearly predict better: chance is at work."""

    def __init__(self, inputs: Floats, labels: Any, rng: np.random.Generator) -> None:
        self.classes, labels, counts = np.unique(labels, return_inverse=True, return_counts=True)
        inputs, leaf = np.ascontiguousarray(inputs, np.float32), _LEAVES[0]
        if len(labels) - counts.max() >= 6:
            leaf = _best_leaf(inputs, labels, rng)
        self.is_noisy = leaf > 1
        self._trees = _grown(inputs, labels, leaf, _TREES if len(counts) > 1 else 1, rng)

    def __call__(self, inputs: Floats) -> Floats:
        """`(rows, classes)`."""
        return _chances(self._trees, inputs)


def held_out_chances(inputs: Floats, marked: Flags, rng: np.random.Generator) -> Floats:
    """Each row's chance of being marked, from trees that have not seen it."""
    inputs, fold = np.ascontiguousarray(inputs, np.float32), np.empty(len(marked), np.int64)
    fold[np.lexsort((rng.random(len(marked)), marked))] = np.arange(len(marked)) % _FOLDS
    chances = np.empty(len(marked))
    for held in (fold == number for number in range(_FOLDS)):
        trees = _grown(inputs[~held], marked[~held], _LEAVES[-1], _TREES, rng)
        chances[held] = _chances(trees, inputs[held])[:, 1]
    return chances


def _grown(inputs: Any, labels: Any, leaf: int, count: int, rng: np.random.Generator) -> list[Any]:
    from sklearn.tree import ExtraTreeClassifier

    settings = {"criterion": "entropy", "max_features": None, "min_samples_leaf": leaf}
    return [
        ExtraTreeClassifier(**settings, random_state=seed)
        .fit(inputs, labels, check_input=False)
        .tree_
        for seed in rng.integers(2**31, size=count).tolist()
    ]


def _chances(trees: list[Any], inputs: Any) -> Floats:
    inputs = np.ascontiguousarray(inputs, np.float32)
    return np.asarray(sum(tree.predict(inputs) for tree in trees) / len(trees))


def _best_leaf(inputs: Any, labels: Any, rng: np.random.Generator) -> int:
    """By the squared error on a third of each class, which is held out."""
    order = np.lexsort((rng.random(len(labels)), labels))
    held = np.zeros(len(labels), np.bool_)
    held[order[1::3]] = True
    held[np.unique(labels, return_index=True)[1]] = False  # every class is fitted
    truth = np.eye(labels.max() + 1)[labels[held]]
    best, least = _LEAVES[0], np.zeros(0)
    for leaf in _LEAVES if held.any() else ():
        trees = _grown(inputs[~held], labels[~held], leaf, _TREES_TO_TRY, rng)
        errors = ((_chances(trees, inputs[held]) - truth) ** 2).sum(1)
        if leaf > 1:
            gain = least - errors
            if gain.sum() <= (best == 1) * 1.5 * np.sqrt(gain @ gain):
                break
        best, least = leaf, errors
    return best
