import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from multiprocessing import get_context

import pytest

import bayes_ucbvi as bu
from bayes_ucbvi import workers
from bayes_ucbvi.base import machine
from bayes_ucbvi.workers.processes import local_processes


@pytest.mark.parametrize(
    ("cores", "asked", "jobs", "threads"),
    [(8, None, 1, 8), (5, None, 2, 2), (8, 2, 100, 4), (2, 64, 100, 1)],
)
def test_workers_share_the_cores_out(monkeypatch, cores, asked, jobs, threads):
    monkeypatch.setattr(machine, "cores", lambda: cores)
    with workers.open_executor(workers=asked, jobs=jobs) as pool:
        assert pool.threads == threads
        assert (pool.executor is None) == (jobs == 1)


def test_a_workers_libraries_get_only_its_share_and_its_death_is_reported(monkeypatch):
    def report(_):
        return os.getpid(), bu.build_info()["threads"], os.environ["OPENBLAS_NUM_THREADS"]

    monkeypatch.setattr(machine, "cores", lambda: 2)
    with (
        pytest.raises(ChildProcessError, match="worker process died"),
        workers.open_executor(workers=64) as pool,
    ):
        found = {state for _, state in pool.map(report, range(20))}
        assert len(found) <= 2
        assert all(pid != os.getpid() and shares == [1, "1"] for pid, *shares in found)
        list(pool.map(os._exit, [1]))


def test_a_worker_that_grows_is_not_taken_for_a_leak():
    def grow(megabytes):
        bu.kept = b"x" * (megabytes * 10**6)
        time.sleep(0.6)  # loky looks once a second
        return os.getpid()

    with local_processes(1, threads=1) as processes:
        assert len(set(processes.map(grow, [0, 400, 400, 0]))) == 1


class Counting:
    def __init__(self, stride, saved):
        self.load, self.save, self.is_finished = int, saved.append, lambda n: n >= 4
        self.advance = lambda n, alarm, threads: n + stride


@pytest.mark.parametrize("threaded", [False, True])
def test_each_job_is_saved_after_each_slice_and_in_order(threaded):
    saved = {stride: [] for stride in (1, 2, 6)}
    jobs = [Counting(stride, saved[stride]) for stride in saved]
    with ThreadPoolExecutor(2) as executor:
        pool = workers.Pool(executor if threaded else None, threads=1, window=2)
        assert len(list(workers.finish(jobs, pool, workers.Pace()))) == 7
    assert saved == {1: [1, 2, 3, 4], 2: [2, 4], 6: [6]}


def test_a_study_inside_a_pools_worker_runs_there():
    arguments = {"chain": "chain"}, {"PSRL": bu.PSRL()}, 5, 2
    with get_context("spawn").Pool(1) as pool:
        study = pool.apply(bu.compare, arguments)
    assert study.summary() == bu.compare(*arguments, workers=1).summary()


def test_large_jobs_wait_for_memory(monkeypatch):
    monkeypatch.setattr(machine, "free_memory", lambda: 1e6)
    jobs = (bytes(150_000) for _ in range(20))
    with ThreadPoolExecutor(1) as executor, workers.open_executor(executor) as pool:
        under_way = [len(pool.pending) for _ in pool.map(len, jobs)]
    assert len(under_way) == 20
    assert max(under_way) == 1


class RefusedError(Exception):
    def __init__(self, code, reason):
        super().__init__(f"{code}: {reason}")
        self.code = code


def test_an_exception_of_two_arguments_comes_back_whole_after_the_other_results():
    def invert(number, top):
        if number == 0:
            raise RefusedError(7, "no licence")
        return top / number

    results = {}
    with (
        ThreadPoolExecutor(1) as executor,
        workers.open_executor(executor) as pool,
        pytest.raises(RefusedError, match="7: no licence") as raised,
    ):
        results.update(pool.map(invert, [1, 0, 4], 8))
    assert results == {0: 8, 2: 2}
    assert raised.value.code == 7
    assert "in invert" in str(raised.value.__cause__)


def test_an_exception_that_cannot_be_pickled_keeps_its_text():
    def fail(_):
        error = KeyError("stock")
        error.lock = threading.Lock()
        raise error

    with ThreadPoolExecutor(1) as executor, pytest.raises(Exception, match="KeyError: 'stock'"):
        list(workers.Pool(executor).map(fail, [1]))


def test_drive_saves_only_where_a_job_resumes_exactly_and_at_the_end():
    done, saved = [], []

    def steps():
        for step in range(5):
            done.append(step)
            yield step % 2 == 1

    workers.drive(steps(), lambda: saved.append(len(done)))
    assert saved == [2, 4, 5]
