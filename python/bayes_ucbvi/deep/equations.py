"""The equations of the deep agents. Values have the shape (batch, heads, actions)."""

import math

import numpy as np
import torch
from torch import Tensor


def upper_quantile(values: Tensor, quantile: float) -> Tensor:
    """Return the `ceil(quantile * heads)`-th smallest value over the heads, as one head."""
    rank = max(1, math.ceil(round(quantile * values.shape[1], 9)))
    # Not `kthvalue`, which PyTorch 2.6 lacks on a Mac's GPU.
    if values.is_cpu and not values.requires_grad:
        return torch.from_numpy(np.sort(values.numpy(), 1)[:, rank - 1 : rank])
    return values.sort(1).values[:, rank - 1 : rank]


def select(values: Tensor, actions: Tensor) -> Tensor:
    """Return every head's value of one action a row, `(batch, heads)`."""
    return values.gather(2, actions.view(-1, 1, 1).expand(-1, values.shape[1], 1)).squeeze(2)


def q_target(rewards: Tensor, discounts: Tensor, selector: Tensor, evaluator: Tensor) -> Tensor:
    """Return each head's TD target, at the action that is greedy for `selector`."""
    best = evaluator.gather(2, selector.argmax(2, keepdim=True)).squeeze(2)
    return torch.addcmul(rewards.unsqueeze(1), discounts.unsqueeze(1), best)


def weighted_loss(values: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """Return the batch's mean of `sum_b z_b (Q_b - y)^2`. Arguments are `(batch, heads or 1)`."""
    error = values - targets
    return (weights / len(values) * error * error).sum()


def weighted_huber_loss(values: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """Return the same with the Huber loss: `(Q_b - y)^2 / 2`, and linear beyond a slope of 1."""
    losses = torch.nn.functional.huber_loss(values, targets.expand_as(values), reduction="none")
    return (weights / len(values) * losses).sum()


def pseudo_weight(error: Tensor, frozen: Tensor) -> Tensor:
    """Return how much of a `frozen` random output is still unlearnt, from 1 without data to 0.

    The fourth power keeps the optimiser's jitter from passing for novelty.
    """
    scale = (frozen * frozen).mean((1, 2), keepdim=True).clamp_(min=1e-12)
    share = (error * error).div_(scale).clamp_(max=1)
    return share * share


def with_pseudo_outcome(values: Tensor, weight: Tensor, pseudo_value: Tensor) -> Tensor:
    """Move each value up by its `weight` of the way to `pseudo_value`, and never down."""
    return torch.addcmul(values, weight, (pseudo_value - values).relu_())
