"""Long jobs as chains of short slices, on local processes, any executor or a Dask cluster.

A job is a state, and a function that advances it by one slice of bounded length. Every slice's
state returns to the parent, which alone writes to disk. So workers need no shared disk, and a
kill loses at most one slice a job.
"""

from bayes_ucbvi.workers.checkpoints import Alarm, Pace, drive, finish, locked_checkpoint
from bayes_ucbvi.workers.executors import check_place, open_executor
from bayes_ucbvi.workers.pool import Pool
from bayes_ucbvi.workers.transport import Caught
from bayes_ucbvi.workers.user_code import code_digest, sending_code_of

__all__ = [
    "Alarm",
    "Caught",
    "Pace",
    "Pool",
    "check_place",
    "code_digest",
    "drive",
    "finish",
    "locked_checkpoint",
    "open_executor",
    "sending_code_of",
]
