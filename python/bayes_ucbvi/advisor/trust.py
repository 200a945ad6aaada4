"""How far a prediction is trusted: as far as it has foretold what the cells then showed.

A few cells may be exceptions while the rest follow the model, so trust is a mixture. Its shares
are fitted to predictions of cells that the model had not seen, and each cell then has a posterior.
"""

from typing import NamedTuple

import numpy as np

from bayes_ucbvi.advisor.rows import Distinct, Floats

# Dirichlet weights of the prediction, from a cell that is on its own to one that follows it.
_WEIGHTS = np.array([0.3, 4, 40, 1e4])
_WEIGHT_PRIOR = np.array([0.3, 0.1, 0.3, 3])
# Deviations of a cell's mean reward from the prediction, in deviations of all rewards.
_DEVIATIONS = np.array([0, 0.04, 0.12, 0.35, 1, 4])
_DEVIATION_PRIOR = np.array([3, 0.3, 0.2, 0.1, 0.1, 0.01])
_ROUNDS = 30


def _posterior(log_likelihood: Floats, shares: Floats) -> Floats:
    joint = shares * np.exp(log_likelihood - log_likelihood.max(1, keepdims=True))
    return np.asarray(joint / joint.sum(1, keepdims=True))


def mixture_shares(log_likelihood: Floats, prior: Floats) -> Floats:
    """The shares of the columns under which the rows are likeliest, with `prior` rows more."""
    likelihood = np.exp(log_likelihood - log_likelihood.max(1, keepdims=True))
    shares: Floats = prior / prior.sum()
    for _ in range(_ROUNDS):
        counts = prior + shares * (1 / (likelihood @ shares) @ likelihood)
        shares = counts / counts.sum()
    return shares


class Trust(NamedTuple):
    """Each array has an entry for each cell with data, and then one for any other cell."""

    weight: Floats  # of the predicted outcomes, in visits
    shift: Floats  # of the mean reward from the prediction
    deviation: Floats  # what is still unknown of that shift


def outcome_weights(data: Distinct, fitted: Floats, held_out: Floats, usual: Floats) -> Floats:
    """From each outcome's chance: with its cell's data, without, and with no model at all."""
    from scipy.special import gammaln

    visits, count = data.by_cell()[:, None], data.rows.weight

    def evidence(chance: Floats) -> Floats:
        priors = _WEIGHTS[:, None] * chance
        priors[0] = _WEIGHTS[0] * (chance + usual) / 2
        own = [np.bincount(data.cell, gammaln(count + prior) - gammaln(prior)) for prior in priors]
        return np.asarray(np.transpose(own) + gammaln(_WEIGHTS) - gammaln(_WEIGHTS + visits))

    shares = mixture_shares(evidence(held_out), _WEIGHT_PRIOR)
    posterior = np.vstack([_posterior(evidence(fitted), shares), shares])
    visits = np.vstack([visits, [1]])
    borrowed = (posterior * _WEIGHTS / (_WEIGHTS + visits)).sum(1)
    return np.asarray(visits[:, 0] * borrowed / (1 - borrowed))


def reward_shifts(
    data: Distinct, residual: Floats, held_out: Floats, noise: float
) -> tuple[Floats, Floats]:
    """From each outcome's residual, and each cell's mean residual without its own data."""
    visits, rows = data.by_cell(), data.rows
    mean = data.by_cell(residual) / visits
    within = data.scatter.sum() + rows.weight @ (residual - mean[data.cell]) ** 2
    repeats = max(visits.sum() - len(visits), 0)
    centred = rows.reward - np.average(rows.reward, weights=rows.weight)
    total = (rows.weight @ centred**2 + data.scatter.sum()) / visits.sum() + 1e-200
    error = ((within + noise) / (repeats + 1) / visits + 1e-6 * total)[:, None]
    prior = total * _DEVIATIONS**2

    def evidence(means: Floats) -> Floats:
        return np.asarray(-0.5 * (np.log(prior + error) + means[:, None] ** 2 / (prior + error)))

    shares = mixture_shares(evidence(held_out), _DEVIATION_PRIOR)
    posterior, kept = _posterior(evidence(mean), shares), prior / (prior + error)
    return (
        np.append(mean * (posterior * kept).sum(1), 0),
        np.append((posterior * np.sqrt(kept * error)).sum(1), shares @ np.sqrt(prior)),
    )
