"""Studies whose processes are really killed."""

import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress

import numpy as np
import pytest

import bayes_ucbvi as bu
from bayes_ucbvi import workers
from bayes_ucbvi.base import machine
from bayes_ucbvi.cli import main

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("distributed")
psutil = pytest.importorskip("psutil")  # Dask brings it

CONNECT_TIMEOUT = "distributed.comm.timeouts.connect"
MODELS = {"river-swim": bu.envs.river_swim()}
ALGORITHMS = {"paper": bu.BayesUCBVI.paper(), "incr-paper": bu.IncrBayesUCBVI.paper()}
EPISODES, SEEDS = 300, 2
SETTINGS = f"""
models = {list(MODELS)}
algorithms = {list(ALGORITHMS)}
episodes = {EPISODES}
seeds = {SEEDS}
checkpoint_seconds = 0
out = "study"
"""


@pytest.fixture(scope="module")
def unbroken():
    return {
        name: [
            bu.run(MODELS["river-swim"], algorithm, EPISODES, s, threads=1) for s in range(SEEDS)
        ]
        for name, algorithm in ALGORITHMS.items()
    }


def assert_equals(study, unbroken):
    for name, results in unbroken.items():
        np.testing.assert_array_equal(study.regret("river-swim", name), [r.regret for r in results])
        np.testing.assert_array_equal(
            study.returns("river-swim", name), [r.returns for r in results]
        )


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def stored_episodes(folder):
    total = 0
    for path in folder.glob("runs/*.npz"):
        with np.load(path) as run:
            total += len(run["regret"])
    return total


def gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def stop_midway(folder, stop):
    """Run the study until it has stored more, `stop` it, and wait for all its processes to end."""
    before = stored_episodes(folder / "study")
    command = [sys.executable, "-m", "bayes_ucbvi", "compare", "study.toml"]
    options = {"cwd": folder, "stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen(command, **options) as process:
        try:
            wait_until(lambda: stored_episodes(folder / "study") > before + 20)
            children = psutil.Process(process.pid).children(recursive=True)
            stop(process, children)
            _, messages = process.communicate(timeout=120)
        finally:
            process.kill()
    assert len(children) >= 2 or machine.cores() == 1
    wait_until(lambda: all(map(gone, children)))
    assert before < stored_episodes(folder / "study") < len(ALGORITHMS) * SEEDS * EPISODES
    return process.returncode, messages


def test_a_study_killed_twice_equals_an_unbroken_one(tmp_path, unbroken):
    (tmp_path / "study.toml").write_text(SETTINGS)
    for _ in range(2):
        status, _ = stop_midway(tmp_path, lambda process, _: process.kill())
        assert status == -signal.SIGKILL
    assert main(["compare", str(tmp_path / "study.toml"), "--workers", "1"]) == 0
    assert_equals(bu.Study.load(tmp_path / "study"), unbroken)


def test_ctrl_c_ends_every_worker_and_says_how_to_go_on(tmp_path):
    def press_ctrl_c(process, children):
        for each in *children, process:  # a terminal signals the whole group
            each.send_signal(signal.SIGINT)

    (tmp_path / "study.toml").write_text(SETTINGS)
    status, messages = stop_midway(tmp_path, press_ctrl_c)
    assert status == 130
    assert messages.endswith("interrupted: the same command goes on from study\n")
    assert "Traceback" not in messages


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, scheduler_kwargs={"dashboard": False}, **options
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_dask_with_a_worker_killed_midway_equals_an_unbroken_study(
    tmp_path, monkeypatch, client, unbroken
):
    nannies = client.cluster.workers.values()
    victim, stored_at_kill = psutil.Process(next(iter(nannies)).pid), []

    def kill_a_worker():
        wait_until(lambda: stored_episodes(tmp_path / "study") > 50)
        victim.kill()
        stored_at_kill.append(stored_episodes(tmp_path / "study"))

    killer = threading.Thread(target=kill_a_worker)
    killer.start()
    monkeypatch.chdir(tmp_path)  # so the workers, started elsewhere, cannot find "study"
    with dask.config.set({CONNECT_TIMEOUT: "2s"}):  # Dask may call the dead worker for this long
        study = bu.compare(
            MODELS, ALGORITHMS, EPISODES, SEEDS, "study", client, checkpoint_seconds=0
        )
    killer.join()
    assert stored_at_kill[0] < len(ALGORITHMS) * SEEDS * EPISODES
    assert_equals(study, unbroken)
    assert_equals(bu.Study.load("study"), unbroken)


def bonus(data, next_values, step, rng):
    return data.mean(next_values) + 1 / np.sqrt(1 + data.visits)


def test_dask_runs_a_function_from_a_module_that_its_workers_lack(client):
    mdp, algorithm = bu.envs.chain(), bu.Custom(bonus)
    study = bu.compare({"chain": mdp}, {"mine": algorithm}, 20, 2, executor=client)
    np.testing.assert_array_equal(
        study.regret("chain", "mine")[1], bu.run(mdp, algorithm, 20, seed=1).regret
    )


def test_the_command_line_runs_on_a_scheduler(client, capsys):
    command = ["compare", "chain", "--episodes", "20", "--seeds", "2", "--json"]
    assert main([*command, "--scheduler", client.scheduler.address]) == 0
    there = capsys.readouterr().out
    assert main([*command, "--workers", "1"]) == 0
    assert there == capsys.readouterr().out


def test_a_scheduler_that_does_not_answer_is_one_line(capsys):
    with socket.socket() as ours, dask.config.set({CONNECT_TIMEOUT: "200ms"}):
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        assert main(["compare", "chain", "--scheduler", address]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith(f"error: cannot reach a Dask scheduler at {address}")


def test_a_large_checkpoint_goes_to_dask_without_a_warning(client):
    with workers.open_executor(client) as pool:
        assert list(pool.map(len, [bytes(11_000_000)])) == [(0, 11_000_000)]
