"""The largest sizes accepted, and the refusal of work that memory cannot hold."""

from bayes_ucbvi.base import machine
from bayes_ucbvi.base.errors import InputError

STATES = 100_000_000
ACTIONS = 65_536
HORIZON = 1_000_000
OUTCOMES = 2_000_000_000
SAMPLES = 1_000_000
DRAWS = 1_000_000_000
EPISODES = 1_000_000_000
THREADS = 256
REWARD = 1e300
INFINITE_HORIZON_REWARD = 1e250
FILE_BYTES = 16 * 2**30
WORKBOOK_BYTES = 500_000_000  # unpacked
WORKBOOK_CELLS = 50_000_000
WORKBOOK_ROWS = 2**20

_TOO_SMALL_TO_CHECK = 2**25


def require_memory(what: str, size: float) -> None:
    """Raise InputError unless `size` more bytes can be allocated."""
    if size > _TOO_SMALL_TO_CHECK and size > (free := machine.free_memory()):
        raise InputError(
            f"{what} needs about {size / 1e9:,.2f} GB of memory, but {free / 1e9:,.2f} GB is free"
        )
