"""The limits on cores and memory, read from mock folders laid out as the kernel's are."""

import math
import subprocess
import sys

import pytest

from bayes_ucbvi.base import cgroups, limits, machine
from bayes_ucbvi.base.errors import InputError

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="control groups are Linux's")
MB = 10**6
NO_LIMIT_V1 = 2**63 - 4096


@pytest.fixture
def system(tmp_path, monkeypatch):
    def lay_out(membership, mounts, files):
        """Each mount is (root, folder, "type source options")."""
        lines = ["21 1 8:1 / / rw shared:1 - ext4 /dev/root rw"] + [
            f"30 21 0:26 {root} {tmp_path}/{folder} rw,nosuid shared:9 - {kind}"
            for root, folder, kind in mounts
        ]
        files = {"self/cgroup": membership, "self/mountinfo": "\n".join(lines), **files}
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    monkeypatch.setattr(cgroups, "_PROCESS", tmp_path / "self")
    return lay_out


def test_systemd_limits_on_any_ancestor_count_with_what_others_hold(system, monkeypatch):
    system(
        "0::/user.slice/team.slice/job.scope",
        [("/", "fs", "cgroup2 cgroup2 rw,nsdelegate")],
        {
            "fs/user.slice/cpu.max": "250000 100000",
            "fs/user.slice/memory.max": 900 * MB,
            "fs/user.slice/memory.current": 850 * MB,
            "fs/user.slice/memory.stat": f"anon {600 * MB}\nfile {240 * MB}\nshmem {100 * MB}\n"
            f"active_file {40 * MB}\ninactive_file {100 * MB}\nslab_reclaimable {10 * MB}",
            "fs/user.slice/team.slice/cpu.max": "max 100000",
            "fs/user.slice/team.slice/memory.max": "max",
            "fs/user.slice/team.slice/job.scope/cpu.max": "400000 100000",
            "fs/user.slice/team.slice/job.scope/memory.max": 500 * MB,
            "fs/user.slice/team.slice/job.scope/memory.current": 50 * MB,
            "fs/other.slice/memory.max": 1,
        },
    )
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr("os.sched_getaffinity", lambda process: range(64))
    assert (machine.cores(), cgroups.free_memory()) == (2, 200 * MB)
    with pytest.raises(InputError, match=r"needs about 0\.30 GB of memory, but 0\.20 GB is free"):
        limits.require_memory("this", 300 * MB)


def test_slurm_limits_a_job_under_version_1(system):
    task = "slurm/job_7/step_0"
    system(
        f"5:cpuset:/elsewhere\n4:memory:/{task}\n2:cpu,cpuacct:/{task}\n0::/",
        [
            ("/", "cpuset", "cgroup cgroup rw,cpuset"),
            ("/", "memory", "cgroup cgroup rw,memory"),
            ("/", "cpu,cpuacct", "cgroup cgroup rw,cpu,cpuacct"),
            ("/", "unified", "cgroup2 cgroup2 rw"),
        ],
        {
            f"memory/{task}/memory.limit_in_bytes": NO_LIMIT_V1,
            "memory/slurm/job_7/memory.limit_in_bytes": 800 * MB,
            "memory/slurm/job_7/memory.usage_in_bytes": 700 * MB,
            "memory/slurm/job_7/memory.stat": f"inactive_file 0\ntotal_inactive_file {200 * MB}",
            f"cpu,cpuacct/{task}/cpu.cfs_quota_us": -1,
            f"cpu,cpuacct/{task}/cpu.cfs_period_us": 100000,
            "cpu,cpuacct/slurm/cpu.cfs_quota_us": 25000,
            "cpu,cpuacct/slurm/cpu.cfs_period_us": 50000,
        },
    )
    assert (cgroups.cpu_quota(), machine.cores(), cgroups.free_memory()) == (0.5, 1, 300 * MB)


@pytest.mark.parametrize(
    "root, path, limited",
    [
        ("/", "/", ""),
        ("/docker/1f", "/docker/1f", ""),
        ("/", "/../../outside", ""),
        (r"/my\134x2dbox", r"/my\x2dbox/job:1", "job:1/"),
    ],
)
def test_a_container_mounts_only_its_own_part_of_the_tree(system, root, path, limited):
    files = {f"the fs/{limited}memory.max": 90 * MB, f"the fs/{limited}memory.current": 30 * MB}
    system(f"0::{path}", [(root, r"the\040fs", "cgroup2 cgroup rw")], files)
    assert cgroups.free_memory() == 60 * MB


def test_version_1_reports_the_limit_of_a_hidden_ancestor(system):
    files = {
        "fs/memory.limit_in_bytes": NO_LIMIT_V1,
        "fs/memory.usage_in_bytes": 110 * MB,
        "fs/memory.stat": f"hierarchical_memory_limit {100 * MB}",
    }
    system("4:memory:/pod/box", [("/pod/box", "fs", "cgroup cgroup rw,memory")], files)
    assert machine.free_memory() == 0


def test_no_control_groups_means_no_limit(system):
    assert cgroups.cpu_quota() == cgroups.free_memory() == math.inf


@pytest.mark.parametrize("limit", ["RLIMIT_AS", "RLIMIT_DATA"])
def test_what_is_free_under_ulimit_can_be_allocated_and_no_more(limit):
    program = f"""
import mmap, resource, psutil
from bayes_ucbvi.base import machine
resource.setrlimit(resource.{limit}, (psutil.Process().memory_info().vms + 10**8,) * 2)
free = int(machine.free_memory())
mmap.mmap(-1, free - 10**7, mmap.MAP_PRIVATE).close()
try:
    mmap.mmap(-1, free + 10**7, mmap.MAP_PRIVATE)
except OSError:
    print("refused")
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "refused\n"
