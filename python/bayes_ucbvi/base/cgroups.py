"""The limits of Linux control groups, as containers, systemd and Slurm set them.

A limit may stand on any ancestor of this process's group. psutil reads no groups, loky and
`distributed` only the root, and Dask's CPU count no ancestors, so the files are read here.
"""

import math
import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path, PurePosixPath

_PROCESS = Path("/proc/self")
# What the kernel drops before it refuses memory. Shared memory is not on these lists.
_CACHE_V1 = "total_active_file", "total_inactive_file"
_CACHE_V2 = "active_file", "inactive_file", "slab_reclaimable"


def cpu_quota() -> float:
    """Return the cores' worth of time that this process's groups allow, or infinity."""
    quotas = [math.inf]
    for group in _groups(_PROCESS, "cpu"):
        words = _text(group / "cpu.max").split() or [
            _text(group / f"cpu.cfs_{name}_us").strip() for name in ("quota", "period")
        ]
        if len(words) == 2 and words[0].isdecimal():  # "max" and -1 mean no quota
            quotas.append(int(words[0]) / int(words[1]))
    return min(quotas)


def free_memory() -> float:
    """Return the fewest bytes left under any group's limit, or infinity."""
    rooms = [math.inf]
    for group in _groups(_PROCESS, "memory"):
        stat = dict(re.findall(r"(\w+) (\d+)", _text(group / "memory.stat")))
        for limit, usage, caches in (
            (_text(group / "memory.max"), "memory.current", _CACHE_V2),
            (_text(group / "memory.limit_in_bytes"), "memory.usage_in_bytes", _CACHE_V1),
            # Version 1 also reports the limits of ancestors that a container cannot see.
            (stat.get("hierarchical_memory_limit", ""), "memory.usage_in_bytes", _CACHE_V1),
        ):
            if limit.strip().isdecimal():
                held = int(_text(group / usage) or 0) - sum(int(stat.get(key, 0)) for key in caches)
                rooms.append(int(limit) - max(held, 0))
    return min(rooms)


@cache
def _groups(process: Path, controller: str) -> list[Path]:
    """Return the folders of the process's group and of its ancestors, under either version."""
    paths: dict[str, PurePosixPath] = {}
    for line in _text(process / "cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        paths |= dict.fromkeys(controllers.split(","), PurePosixPath(path))
    # A controller belongs to one version. Version 2's line names no controllers.
    wanted = controller if controller in paths else ""
    folders = []
    for root, mount in _mounts(process, wanted) if wanted in paths else ():
        # A container may mount only its own part of the tree, and the path may lie outside that.
        inside = paths[wanted].is_relative_to(root) and ".." not in paths[wanted].parts
        own = paths[wanted].relative_to(root) if inside else PurePosixPath()
        folders += [Path(mount, part) for part in (own, *own.parents)]
    return folders


def _mounts(process: Path, controller: str) -> Iterator[tuple[str, str]]:
    """Yield each mounted part of a controller's tree, and its folder. See proc_pid_mountinfo(5)."""
    for line in _text(process / "mountinfo").split("\n"):
        if mount := re.fullmatch(r"(?:\S+ ){3}(\S+) (\S+) .* - (cgroup2?) \S* (\S+)", line):
            root, folder, kind, options = mount.groups()
            if controller in (options.split(",") if kind == "cgroup" else [""]):
                yield _unescaped(root), _unescaped(folder)


def _unescaped(path: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda octal: chr(int(octal[1], 8)), path)


def _text(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""
