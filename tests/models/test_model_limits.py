"""Sizes past the limits, or past the memory there is, are refused before anything is allocated."""

import io
import subprocess
import sys
import tracemalloc
import zipfile

import numpy as np
import pytest
import scipy.sparse

import bayes_ucbvi as bu
from bayes_ucbvi.base import limits, machine


@pytest.fixture
def little_memory(monkeypatch):
    monkeypatch.setattr(machine, "free_memory", lambda: 4e9)
    tracemalloc.start()
    yield
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2e7


def huge(shape, dtype=float):
    return np.broadcast_to(np.ones((), dtype), shape)


@pytest.mark.usefixtures("little_memory")
@pytest.mark.parametrize(
    "build",
    [
        lambda: bu.envs.garnet(10**12),
        lambda: bu.envs.garnet(2**26, 2**16, 2**22),
        lambda: bu.envs.garnet(np.int32(2**26), np.int32(64)),
        lambda: bu.envs.garnet(20_000_000),
        lambda: bu.envs.garnet(3_000_000, horizon=2**63),
        lambda: bu.envs.deep_sea(2**16),
        lambda: bu.envs.deep_sea(9_000),
        lambda: bu.envs.river_swim(50_000_000),
        lambda: bu.envs.river_swim(5_000_000),
        lambda: bu.envs.chain(5_000_000),
        lambda: bu.envs.five_rooms(rooms=10**6, size=10**6),
        lambda: bu.envs.five_rooms(size=500, horizon=2**63),
        lambda: bu.MDP(huge((10**5, 4, 10**5)), huge((10**5, 4)), 3),
        lambda: bu.MDP(huge((10**5, 4, 10**5), np.float32), huge((10**5, 4)), 3),
        lambda: bu.MDP([[[1]]], huge((10**5, 10**5), np.int8), 3),
        lambda: bu.MDP(scipy.sparse.coo_array((2**33, 2**31)), [[0]], 3),
        lambda: bu.MDP.from_outcomes(99_999_999, 60_000, 0, 1, 0, horizon=3),
        lambda: bu.MDP.from_outcomes(10**6, 3, 0, 1, 0, step=999_999),
        lambda: bu.MDP.from_outcomes(0, 0, 0, huge((10**5, 1)), huge(10**5), horizon=3),
        lambda: bu.MDP.from_outcomes(huge(10**10, int), 0, 0, 1, 0, horizon=3),
    ],
)
def test_a_model_too_large_to_build(build):
    with pytest.raises(bu.InputError, match=r"limit is|must be from|GB of memory|must have shape"):
        build()


def archive_with(path, shape, claimed_bytes=None):
    """A real model's archive, and in it one more array whose header claims this shape."""
    bu.envs.chain().save(path)
    member = io.BytesIO()
    header = {"descr": "<f8", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(member, header)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("extra.npy", member.getvalue())
        if claimed_bytes:
            archive.getinfo("extra.npy").file_size += claimed_bytes
    return path


@pytest.mark.usefixtures("little_memory")
@pytest.mark.parametrize(
    ("shape", "claimed_bytes", "message"),
    [
        ((10**12,), None, "claims shape"),
        ((2**32, 2**32), None, "claims shape"),
        ((10**12,), 8 * 10**12, "the limit is"),
        ((10**9,), 8 * 10**9, "more than it could hold"),
        ((10**5,), 8 * 10**5, "damaged"),
    ],
)
def test_an_archive_that_claims_a_huge_array(tmp_path, shape, claimed_bytes, message):
    with pytest.raises(bu.InputError, match=message):
        bu.MDP.load(archive_with(tmp_path / "model.npz", shape, claimed_bytes))


def test_a_whole_file_that_memory_cannot_hold(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "_TOO_SMALL_TO_CHECK", 0)
    mdp = bu.envs.chain()
    monkeypatch.setattr(machine, "free_memory", lambda: 100)
    for name in "model.npz", "model.csv":
        mdp.save(tmp_path / name)
        with pytest.raises(bu.InputError, match=f"{name}.* needs about"):
            bu.MDP.load(tmp_path / name, 3)


def test_a_csv_past_the_size_limit(tmp_path, monkeypatch):
    bu.envs.chain().save(tmp_path / "model.csv")
    monkeypatch.setattr(limits, "FILE_BYTES", 100)
    with pytest.raises(bu.InputError, match=r"model\.csv holds .* bytes, and the limit is 100"):
        bu.MDP.load(tmp_path / "model.csv", 3)


CAPPED = """
import resource
import bayes_ucbvi as bu
status = open("/proc/self/status").read().split()
cap = 1024 * int(status[status.index("VmSize:") + 1]) + 4 * 10**9
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
try:
    bu.envs.garnet(5_000_000)
except ValueError as error:
    print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on address space is Linux's")
def test_a_real_cap_of_4_gb_is_noticed():
    said = subprocess.run(
        [sys.executable, "-c", CAPPED], capture_output=True, text=True, check=True
    )
    assert "80,000,000 outcomes needs about" in said.stdout
