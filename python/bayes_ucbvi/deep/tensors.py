"""Tensors in and out of stored records."""

from collections.abc import Mapping
from typing import Any

import torch
from numpy.typing import NDArray

from bayes_ucbvi.base.errors import InputError

Arrays = dict[str, NDArray[Any]]


def to_arrays(tensors: Mapping[str, torch.Tensor]) -> Arrays:
    return {name: tensor.numpy(force=True).copy() for name, tensor in tensors.items()}


@torch.no_grad()
def fill(tensors: Mapping[str, torch.Tensor], arrays: Mapping[str, NDArray[Any]]) -> None:
    """Copy `arrays` into the tensors of the same names and shapes."""
    for name in sorted(tensors.keys() | arrays.keys()):
        if name not in tensors or name not in arrays or arrays[name].shape != tensors[name].shape:
            raise InputError(f"its weights are another network's: they differ at {name}")
        tensors[name].copy_(torch.tensor(arrays[name]))
