"""Sizes past the limits, Ctrl-C, forks, Python threads and arrays that outlive their owners."""

import gc
import multiprocessing
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import bayes_ucbvi as bu


@pytest.mark.parametrize(
    "sizes, message",
    [
        ((10**9, 2, 2), "states must be from 1 to 100,000,000"),
        ((2, 10**6, 2), "actions must be"),
        ((2, 2, 10**9), "horizon must be"),
        ((2**32, 2**32, 2**32), "states must be"),
        ((10**8, 2**16, 1), "states times actions"),
        ((10**8, 2, 10**6), "GB of memory"),
        ((0, 2, 2), "states must be"),
    ],
)
def test_an_agent_past_the_limits_is_refused(sizes, message):
    with pytest.raises(ValueError, match=message):
        bu.Agent(bu.BayesUCBVI(), *sizes)


def test_work_past_the_memory_is_refused(monkeypatch):
    monkeypatch.setattr(bu.machine, "free_memory", lambda: 1e9)
    with pytest.raises(ValueError, match=r"episodes needs about 32\.00 GB"):
        bu.run(bu.envs.chain(), bu.PSRL(), 10**9)
    with pytest.raises(ValueError, match="custom backup's Q needs"):
        bu.Agent(bu.Custom(print), 1000, 1000, 1000)
    with pytest.raises(ValueError, match="this batch needs"):
        bu.Agent(bu.PSRL(), 1, 1, 1).observe(0, 0, 0, np.broadcast_to(0.0, 10**9), 0)
    with pytest.raises(ValueError, match="q_values needs"):
        _ = bu.Agent(bu.PSRL(), 1000, 1000, 1000).q_values
    for algorithm in bu.BayesUCBVI(samples=10**6), bu.IncrBayesUCBVI(samples=10**6):
        agent = bu.Agent(algorithm, 10_000, 1, 1)
        agent.observe(0, np.arange(10_000), 0, 0, 0)
        with pytest.raises(ValueError, match="this plan needs"):
            agent.plan()
        assert agent.visits.sum() == 10_000


def test_stage_dependent_counts_cost_only_what_was_seen():
    agent = bu.Agent(bu.BayesUCBVI(stage_dependent=True), 100_000, 100, 100)  # 1e9 cells
    agent.observe(99, 99_999, 99, 1, 0)
    assert len(agent.to_record()[1]["newer_rewards"]) == 1


def press_ctrl_c(finished):
    if finished >= 2:
        signal.raise_signal(signal.SIGINT)


@pytest.mark.parametrize("algorithm", [bu.BayesUCBVI.paper(), bu.BayesUCBVI(method="exact")])
def test_ctrl_c_keeps_the_finished_episodes(algorithm):
    rooms = bu.envs.five_rooms()
    with pytest.raises(bu.Interrupted) as stop:
        bu.run(rooms, algorithm, 10**6, progress=press_ctrl_c)
    result = stop.value.result
    finished = len(result.regret)
    assert 2 <= finished == result.agent.episodes
    rest = bu.run(rooms, result.agent, 3)
    unbroken = bu.run(rooms, algorithm, finished + 3)
    assert np.array_equal(np.concatenate([result.regret, rest.regret]), unbroken.regret)


def test_ctrl_c_keeps_the_regret_of_policies_that_wait_for_a_thread():
    mdp = bu.envs.garnet(4000, horizon=6)
    with pytest.raises(bu.Interrupted) as stop:
        bu.run(mdp, bu.BayesUCBVI(), 10**6, threads=4, progress=press_ctrl_c)
    regret = stop.value.result.regret
    assert len(regret) == stop.value.result.agent.episodes
    assert np.array_equal(regret, bu.run(mdp, bu.BayesUCBVI(), len(regret), threads=1).regret)


@pytest.mark.skipif(sys.platform == "win32", reason="it has no pthread_kill")
def test_ctrl_c_stops_one_long_threaded_plan():
    agent = bu.Agent(bu.BayesUCBVI(method="exact"), 5000, 2, 2000, threads=2)
    rng = np.random.default_rng(0)
    agent.observe(0, rng.integers(5000, size=10**5), 0, rng.random(10**5), 0)
    threading.Timer(0.3, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        agent.plan()  # many minutes' work
    assert agent.visits[0].sum() == 10**5


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")
def test_a_fork_after_threads_finishes():
    def regret():
        return bu.run(bu.envs.garnet(4000), bu.BayesUCBVI(), 3, threads=2).regret.tolist()

    expected = regret()
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(regret() != expected)
    )
    child.start()
    child.join(120)
    child.kill()
    assert child.exitcode == 0


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")
@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")
def test_a_fork_while_another_thread_draws_an_interval_finishes():
    agent = bu.run(bu.envs.garnet(200), bu.BayesUCBVI(), 50).agent
    expected = agent.value_interval(draws=20), agent.q_values.tolist()
    drawing, done = threading.Event(), threading.Event()

    def draw():
        with agent._lock:  # held between the calls too, so that the fork surely finds it taken
            while not done.is_set():
                drawing.set()
                agent.value_interval(draws=200)

    def check():
        sys.exit((agent.value_interval(draws=20), agent.q_values.tolist()) != expected)

    thread = threading.Thread(target=draw)
    thread.start()
    try:
        drawing.wait()
        for _ in range(3):
            child = multiprocessing.get_context("fork").Process(target=check)
            child.start()
            child.join(60)
            child.kill()
            assert child.exitcode == 0
    finally:
        done.set()
        thread.join()


def test_python_threads_take_turns_on_one_agent():
    agent = bu.Agent(bu.BayesUCBVI.paper(), 50, 3, 10)

    def work(seed):
        rng = np.random.default_rng(seed)
        for _ in range(200):
            state, next_state = rng.integers(50, size=2)
            agent.observe(0, state, agent.act(0, state), rng.random(), next_state)
            assert np.isfinite(agent.q_values).all()

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, range(3)))
    assert agent.episodes == agent.visits[0].sum() == 600


def test_a_backup_cannot_change_its_own_agent():
    agent = bu.Agent(bu.Custom(lambda *_: agent.observe(0, 0, 0, 0, 0)), 1, 1, 1)
    with pytest.raises(RuntimeError, match="while it is planning"):
        agent.plan()
    assert agent.episodes == 0


def test_arrays_outlive_their_owners():
    result = bu.run(bu.envs.five_rooms(), bu.BayesUCBVI(), 20)
    best, agent = bu.solve(result.mdp), result.agent
    views = [best.values, best.q_values, best.policy, agent.q_values, agent.policy, agent.visits]
    views += [result.regret[::2], result.mdp.outcomes.reward]
    copies = [view.copy() for view in views]
    del result, best, agent
    gc.collect()
    bu.run(bu.envs.five_rooms(), bu.PSRL(), 20)
    np.testing.assert_equal(views, copies)


def test_a_run_out_of_time_keeps_whole_episodes_and_goes_on():
    rooms = bu.envs.five_rooms()
    start = bu.run(rooms, bu.BayesUCBVI(), 10**6, seconds=0)
    assert 1 <= len(start.regret) == len(start.returns) == start.agent.episodes < 10**6
    rest = bu.run(rooms, start.agent, 3, seconds=1e9)
    unbroken = bu.run(rooms, bu.BayesUCBVI(), len(start.regret) + 3)
    assert np.array_equal(np.concatenate([start.regret, rest.regret]), unbroken.regret)


_FORKS = """
import os, signal, threading, time
import bayes_ucbvi as bu
from bayes_ucbvi.base.forks import cached_property

class Slow:
    @cached_property
    def value(self):
        return time.sleep(self.seconds)

def forked(work):
    if not (child := os.fork()):
        signal.alarm(20)
        work()
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0

agent = bu.run(bu.envs.chain(), bu.BayesUCBVI(), 5).agent
threading.Thread(target=agent.value_interval).start()  # its first call imports modules
forked(agent.value_interval)

busy, other = Slow(), Slow()
busy.seconds, other.seconds = 60, 0
threading.Thread(target=lambda: busy.value, daemon=True).start()
time.sleep(0.05)
forked(lambda: other.value)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")
def test_a_fork_inherits_no_lock_of_an_import_or_of_a_cached_property():
    subprocess.run([sys.executable, "-W", "ignore", "-c", _FORKS], check=True)
