"""The cores and the memory that this process may use."""

import math
import os
import sys
from pathlib import Path

_CGROUP = Path("/sys/fs/cgroup")


def _words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []


def _kilobytes(path: str, key: str) -> float:
    words = _words(Path(path))
    return 1024 * int(words[words.index(key) + 1]) if key in words else math.inf


def cores() -> int:
    """The least of the affinity mask, the container's CPU quota and `OMP_NUM_THREADS`."""
    bounds = [len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1]
    quota = _words(_CGROUP / "cpu.max") or (
        _words(_CGROUP / "cpu/cpu.cfs_quota_us") + _words(_CGROUP / "cpu/cpu.cfs_period_us")
    )
    if len(quota) == 2 and quota[0].isdecimal():
        bounds.append(int(quota[0]) // int(quota[1]))
    asked = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if asked.isdecimal():
        bounds.append(int(asked))
    return max(1, min(bounds))


def free_memory() -> float:
    """Bytes that can still be allocated, or infinity where the system does not say."""
    if sys.platform == "win32":
        return math.inf
    import resource

    bounds: list[float] = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    if sys.platform == "linux":
        bounds.append(_kilobytes("/proc/meminfo", "MemAvailable:"))
        for limit, used in (resource.RLIMIT_AS, "VmSize:"), (resource.RLIMIT_DATA, "VmData:"):
            if (cap := resource.getrlimit(limit)[0]) != resource.RLIM_INFINITY:
                bounds.append(cap - _kilobytes("/proc/self/status", used))
        for word in _words(_CGROUP / "memory.max") + _words(
            _CGROUP / "memory/memory.limit_in_bytes"
        ):
            if word.isdecimal():
                bounds.append(int(word) - _kilobytes("/proc/self/status", "VmRSS:"))
    return max(0, min(bounds))
