"""The cores and the memory that this process may use."""

import os
import sys

from bayes_ucbvi.base import cgroups


def cores() -> int:
    """Return the least of the affinity mask, the CPU quotas and `OMP_NUM_THREADS`."""
    bounds: list[float] = [os.cpu_count() or 1]
    if sys.platform == "linux":
        bounds = [len(os.sched_getaffinity(0)), cgroups.cpu_quota()]
    asked = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if asked.isdecimal():
        bounds.append(int(asked))
    return max(1, int(min(bounds)))


def free_memory() -> float:
    """Return the bytes that can still be allocated."""
    import psutil

    memory = psutil.virtual_memory()
    # macOS and Windows make room by compressing and paging, so what is free now is no bound there.
    bounds: list[float] = [memory.total]
    if sys.platform == "linux":
        bounds += [memory.available, cgroups.free_memory()]
        process = psutil.Process()
        held = process.memory_info()
        for limit, used in (psutil.RLIMIT_AS, held.vms), (psutil.RLIMIT_DATA, held.data):
            if (cap := process.rlimit(limit)[0]) != psutil.RLIM_INFINITY:
                bounds.append(cap - used)
    return max(0, min(bounds))
