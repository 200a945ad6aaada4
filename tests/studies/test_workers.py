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
        found = {state for _, state in pool.run(report, enumerate(range(20)), lambda _: True)}
        assert len(found) <= 2
        assert all(pid != os.getpid() and shares == [1, "1"] for pid, *shares in found)
        list(pool.run(os._exit, [("job", 1)], lambda _: True))


def test_a_worker_that_grows_is_not_taken_for_a_leak():
    def grow(megabytes):
        bu.kept = b"x" * (megabytes * 10**6)
        time.sleep(0.6)  # loky looks once a second
        return os.getpid()

    with local_processes(1, threads=1) as processes:
        assert len(set(processes.map(grow, [0, 400, 400, 0]))) == 1


@pytest.mark.parametrize("threaded", [False, True])
def test_each_job_advances_in_order_with_its_constants(threaded):
    with ThreadPoolExecutor(2) as executor:
        pool = workers.Pool(executor if threaded else None, threads=1, window=2)
        jobs = [(stride, 0) for stride in (1, 2, 6)]
        seen = list(pool.run(lambda n, stride: n + stride, jobs, lambda n: n >= 4, lambda k: (k,)))
    by_job = {stride: [n for key, n in seen if key == stride] for stride, _ in jobs}
    assert by_job == {1: [1, 2, 3, 4], 2: [2, 4], 6: [6]}


def test_a_study_inside_a_pools_worker_runs_there():
    arguments = {"chain": "chain"}, {"PSRL": bu.PSRL()}, 5, 2
    with get_context("spawn").Pool(1) as pool:
        study = pool.apply(bu.compare, arguments)
    assert study.summary() == bu.compare(*arguments, workers=1).summary()


def test_large_jobs_wait_for_memory(monkeypatch):
    monkeypatch.setattr(machine, "free_memory", lambda: 1e6)
    jobs = ((index, bytes(150_000)) for index in range(20))
    with ThreadPoolExecutor(1) as executor, workers.open_executor(executor) as pool:
        under_way = [len(pool.pending) for _ in pool.run(len, jobs, lambda _: True)]
    assert len(under_way) == 20
    assert max(under_way) == 1


def test_a_slice_with_one_thread_is_not_charged_for_the_others():
    def spin():
        while time.thread_time() < 0.2:
            pass

    clocks = workers.cpu_clock(1), workers.cpu_clock(2)
    before = [clock() for clock in clocks]
    with ThreadPoolExecutor(1) as executor:
        executor.submit(spin)
    alone, together = (clock() - began for clock, began in zip(clocks, before, strict=True))
    assert together - alone > 0.19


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
