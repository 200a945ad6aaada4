import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from threadpoolctl import threadpool_limits

import advisor_toys as toys
import bayes_ucbvi as bu
from continuous_toys import HORIZON, Slider


@pytest.fixture(scope="module")
def whole():
    """The returns and the seeds of eight episodes in one go."""
    env = toys.Shop()
    return toys.advisor().learn(env, 8).tolist(), env.seeds


def test_acting_by_hand_is_the_same_as_learn(whole):
    advisor = toys.advisor()

    def act(state, step):
        return advisor.act(step, state)

    episodes = [toys.drive(act, toys.Shop(), seed, advisor.observe) for seed in whole[1]]
    assert [sum(row["reward"] for row in rows) for rows in episodes] == whole[0]


def test_questions_a_save_and_a_load_change_nothing(whole, tmp_path):
    advisor = toys.trained(5)
    advisor.recommend(), advisor.explain(), advisor.suggest(2)
    advisor.save(tmp_path / "advisor.npz")
    for going_on in advisor, bu.Advisor.load(tmp_path / "advisor.npz"):
        assert going_on.learn(toys.Shop(), 3).tolist() == whole[0][5:]


@pytest.mark.parametrize("name", ["run", "run.npz"])
def test_a_simulators_exception_loses_no_finished_episode(whole, tmp_path, name):
    advisor = toys.advisor()
    with pytest.raises(ZeroDivisionError):
        advisor.learn(toys.Shop(fails_on_seed=whole[1][5]), 8, out=tmp_path / name)
    assert advisor.episodes == bu.Advisor.load(tmp_path / name).episodes == 5
    env = toys.Shop()
    assert toys.advisor().learn(env, 8, out=tmp_path / name)[:5].tolist() == whole[0][:5]
    assert env.seeds[:3] == [whole[1][0], *whole[1][6:]]  # the first replays a stored episode


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_kill_loses_no_finished_episode(whole, tmp_path):
    program = (
        "import os, sys, advisor_toys as toys\n"
        "class Dying(toys.Shop):\n"
        "    def step(self, action):\n"
        "        if len(self.seeds) == 4: os.kill(os.getpid(), 9)\n"
        "        return super().step(action)\n"
        "toys.advisor().learn(Dying(), 8, out=sys.argv[1])"
    )
    ended = subprocess.run(
        [sys.executable, "-c", program, tmp_path], cwd=Path(toys.__file__).parent
    )
    assert ended.returncode == -signal.SIGKILL
    assert bu.Advisor.load(tmp_path).episodes == 3
    assert toys.advisor().learn(toys.Shop(), 8, out=tmp_path).tolist() == whole[0]


def test_another_advisors_place_is_not_overwritten(tmp_path):
    toys.advisor().learn(toys.Shop(), 2, out=tmp_path)
    stored, env = (tmp_path / "advisor.npz").read_bytes(), toys.Shop()
    other = toys.advisor()
    toys.drive(lambda state, step: toys.timid(state), toys.Shop(), 1, other.observe)
    for advisor, cause in (toys.advisor(seed=1), "seed=0"), (other, "other episodes"):
        with pytest.raises(bu.InputError, match=cause):
            advisor.learn(env, 2, out=tmp_path)
    with pytest.raises(bu.InputError, match="cannot write"):
        other.learn(env, 2, out=tmp_path / "advisor.npz" / "inside")
    assert not env.seeds
    assert (tmp_path / "advisor.npz").read_bytes() == stored


def test_a_batch_gives_the_same_on_processes_and_on_any_executor():
    class Local(toys.Shop):
        """Its code goes to the workers whole."""

    with ThreadPoolExecutor(3) as executor:
        on_threads = toys.advisor().learn(Local, 5, workers=2, executor=executor)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(toys.__file__).parent), prepend=os.pathsep)
        assert toys.advisor().learn(Local, 5, workers=2).tolist() == on_threads.tolist()


def test_one_failing_worker_costs_only_its_own_episode(whole):
    advisor = toys.advisor()
    with ThreadPoolExecutor(2) as executor, pytest.raises(ZeroDivisionError):
        advisor.learn(lambda: toys.Shop(whole[1][1]), 8, workers=4, executor=executor)
    assert advisor.episodes == 3
    with pytest.raises(bu.InputError, match="a function that makes"):
        advisor.learn(toys.Shop(), 8, workers=4)


@pytest.mark.parametrize("mode", list(AutoresetMode))
def test_a_vector_environment_keeps_episodes_apart_and_masks_unbroken(mode):
    env = SyncVectorEnv([toys.Corridor] * 3, autoreset_mode=mode)
    advisor = bu.Advisor.for_env(env, horizon=6)
    returns = advisor.learn(env, 14)
    assert len(returns) == advisor.episodes == 14
    assert returns.max() == pytest.approx(0.8)
    policy = advisor.recommend()
    assert policy(1) in (1, 2)
    assert all(policy(2, step) != 2 for step in range(6))
    assert policy(1, mask=[1, 0, 0]) == 0


def test_suggestions_differ_and_are_allowed():
    tables = [toys.table_of(policy) for policy in toys.trained(2).suggest(6)]
    assert len({str(table) for table in tables}) >= 4
    for table in tables:
        bu.evaluate(toys.shop_model(), table)  # it refuses an order that does not fit


def test_the_first_episode_follows_the_baseline():
    env = toys.Shop()
    first = toys.advisor(baseline=toys.timid).learn(env, 1)
    rows = toys.drive(lambda state, step: toys.timid(state), toys.Shop(), env.seeds[0])
    assert first[0] == pytest.approx(sum(row["reward"] for row in rows))


def test_a_simulator_of_the_old_gym_is_told_what_to_return():
    class Old(gymnasium.Wrapper):
        def step(self, action):
            return super().step(action)[:4]

    with pytest.raises(bu.InputError, match="terminated, truncated"):
        bu.Advisor.for_env(toys.Corridor(), 3).learn(Old(toys.Corridor()), 1)


def test_a_long_run_goes_on_alike_after_a_load_between_its_plans(tmp_path):
    advisor = bu.Advisor(range(3), range(3), 2, seed=1)
    env = bu.envs.garnet(3, 3, 2, horizon=2).to_gymnasium()
    advisor.learn(env, 259, progress=False)
    advisor.save(tmp_path / "advisor.npz")
    loaded = bu.Advisor.load(tmp_path / "advisor.npz")
    for each in advisor, loaded:
        each.learn(env, 20, progress=False)
    assert (loaded.transitions.action == advisor.transitions.action).all()
    assert loaded.episodes == loaded.transitions.episodes == 279


def test_a_seed_gives_one_result_on_any_number_of_blas_threads():
    found = []
    for threads in 1, 2:
        advisor = bu.Advisor.for_env(Slider(), HORIZON)
        with threadpool_limits(threads, "blas"):
            advisor.learn(Slider(), 12, progress=False)
            found.append(advisor.recommend().decision.advantages)
    assert np.array_equal(*found)
