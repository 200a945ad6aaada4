"""Cross-fitted models of the propensity and of the outcome (Chernozhukov et al., 2018).

Each stacks a constant, a linear model and boosted trees by their held-out fit.
"""

import warnings
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
from scipy.optimize import minimize, nnls
from scipy.special import softmax
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge

from bayes_ucbvi.evaluation.off_policy.data import Floats, Ints
from bayes_ucbvi.evaluation.off_policy.design import Design

_BOOSTING: dict[str, Any] = {"learning_rate": 0.2, "max_iter": 60, "max_leaf_nodes": 12}
_BOOSTING |= {"min_samples_leaf": 30, "early_stopping": False, "random_state": 0}


def _binned(*columns: Floats) -> Floats:
    """Round standardised columns to under 255 values, which spares the trees a search for bins."""
    return np.asarray(np.rint(20 * np.column_stack(columns)).clip(-126, 126))


def _chunks(rows: Ints) -> list[Ints]:
    return np.array_split(rows, len(rows) // 20_000 + 1)


def _clearly_positive(values: Floats) -> bool:
    return bool(values.sum() > 2 * np.sqrt(values @ values))


def splits(design: Design, folds: int) -> Iterator[tuple[Ints, Ints]]:
    """Yield training and held-out rows, which share no cluster. A long log trains on a sample."""
    most = design.settings.training_rows
    fold = design.fold % (folds if design.rows < most else 2 if folds <= 5 else 4)
    for held in np.unique(fold):
        train = np.flatnonzero(fold != held)
        if len(train) > most:
            train = np.sort(np.random.default_rng(0).choice(train, most, replace=False))
        if len(train):
            yield train, np.flatnonzero(fold == held)


def propensities(design: Design) -> Floats:
    """Return the chance of each action in each row, `(rows, actions)`."""
    action, weight, x = design.log.action, design.count, design.x
    prior = np.log((weight @ design.taken + 0.5) / weight.sum())
    logits = np.zeros((2, *design.taken.shape), np.float32)  # each model's, less the prior's
    boost = len(prior) <= design.settings.few_actions
    for train, test in splits(design, 5):
        if len(seen := np.unique(action[train])) < 2:
            continue
        linear = LogisticRegression(C=0.1, tol=1e-3)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            linear.fit(x[train], action[train], weight[train])  # stacking rescales a rough fit
        chances = [linear.predict_proba(x[test])] * 2
        if boost:
            trees = HistGradientBoostingClassifier(**_BOOSTING, l2_regularization=5.0)
            lines = linear.decision_function(x)
            trees.fit(_binned(x[train], lines[train]), action[train], weight[train])
            chances[1] = np.vstack(
                [trees.predict_proba(_binned(x[r], lines[r])) for r in _chunks(test)]
            )
            # Trees that add nothing on one fold are not worth their time on the others.
            ratio = (chances[1] / chances[0].clip(1e-3))[action[test, None] == seen]
            boost = _clearly_positive(np.log((7 + ratio) / 8))
        logits[:, test[:, None], seen] = np.log(np.clip(chances, 1e-4, 1)) - prior[seen]
    banned = np.zeros((design.rows, 1)) if design.log.allowed is None else ~design.log.allowed
    base, some = prior - 30.0 * banned, slice(None, None, design.taken.size // 100_000 + 1)
    usual = softmax(base, axis=1)

    def mixed(mix: Floats, rows: slice) -> Floats:
        """Practice follows the models, but for a share of rows in which it explores."""
        guided = softmax(base[rows] + np.tensordot(mix[:2], logits[:, rows], 1), axis=1)
        return np.asarray((1 - mix[2]) * guided + mix[2] * usual[rows])

    def loss(mix: Floats) -> float:
        likelihood = (mixed(mix, some) * design.taken[some]).sum(1)
        return -float(np.average(np.log(likelihood + 1e-9), weights=weight[some]))

    mix = minimize(loss, [0.5, 0.5, 0.01], bounds=[(0, 3), (0, 3), (0, 0.5)], tol=1e-6).x
    return mixed(mix, slice(None))


def outcomes(design: Design, target: Floats, weight: Floats) -> Floats:
    """Return the expected `target` of each action in each row, `(rows, actions)`."""
    action, taken, actions = design.log.action, design.taken, design.taken.shape[1]
    centre, weight = np.average(target, weights=weight), weight / weight.mean() + 1e-9
    target, boost = target - centre, actions <= design.settings.few_actions
    found = np.zeros((3, *taken.shape), np.float32)
    for train, test in splits(design, 5):
        share, x = weight[train], design.x
        found[0, test] = (share * target[train]) @ taken[train] / (share @ taken[train] + 1e-9)
        inputs = np.c_[design.x[train], 30 * taken[train]]  # so that effects are hardly shrunk
        linear = Ridge(alpha=inputs.shape[1]).fit(inputs.astype(float), target[train], share)
        slopes, effects = linear.coef_[:-actions], linear.intercept_ + 30 * linear.coef_[-actions:]
        found[1:, test] = (x @ slopes.astype(np.float32))[test, None] + effects
        if boost:
            trees = HistGradientBoostingRegressor(**_BOOSTING)
            trees.fit(_binned(inputs), target[train] - linear.predict(inputs), share)
            for rows, each in product(_chunks(test), range(actions)):
                chosen = np.tile(30 * np.eye(actions)[each], (len(rows), 1))
                found[2, rows, each] += trees.predict(_binned(x[rows], chosen))
            plain, boosted = found[1:, test, action[test]]
            boost = _clearly_positive((boosted - plain) * (target[test] - plain))
    root = np.sqrt(weight)
    mix = nnls((found[:, np.arange(design.rows), action] * root).T, target * root)[0]
    mix = mix / mix.sum() if mix.any() else np.eye(3)[0]
    return np.asarray(centre + np.tensordot(mix, found, 1))
