"""The device and the threads that PyTorch uses."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from bayes_ucbvi.base import checks, limits, machine
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.deep.spaces import Spaces

Device = str | torch.device | None


def choose_device(device: Device) -> torch.device:
    """Return the device asked for, or by default a GPU where there is one."""
    gpus = torch.accelerator
    available = gpus.current_accelerator() if gpus.is_available() else None
    if device is None:
        return available or torch.device("cpu")
    try:
        chosen = torch.device(device)
    except (RuntimeError, TypeError):
        raise InputError(f"device must be a name such as cpu or cuda:0, not {device!r}") from None
    present = available is not None and chosen.type == available.type
    if chosen.type == "cpu" or (present and (chosen.index or 0) < gpus.device_count()):
        return chosen
    raise InputError(f"device {chosen} is not available to PyTorch on this machine")


@contextmanager
def torch_threads(threads: int | None, spaces: Spaces) -> Iterator[None]:
    """Set PyTorch's global thread count for a while. By default only large images get several."""
    if threads is None:
        threads = min(machine.cores(), limits.THREADS) if spaces.is_large_image else 1
    before = torch.get_num_threads()
    torch.set_num_threads(checks.integer("threads", threads, 1, limits.THREADS))
    try:
        yield
    finally:
        torch.set_num_threads(before)
