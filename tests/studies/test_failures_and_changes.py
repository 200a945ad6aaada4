"""Episodes that fail, simulators that change, and models that are named as `module:name`."""

import json
import math
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import gymnasium as gym
import numpy as np
import pytest

import bayes_ucbvi as bu
from bayes_ucbvi.cli import main


class Oven:
    """Pays 1 for action 1. Its second step fails on a share of the seeds."""

    observation_space = action_space = gym.spaces.Discrete(2)

    def __init__(self, fault, share=0.25):
        self.fault, self.share = fault, share

    def reset(self, seed):
        self.fails, self.steps = np.random.default_rng(seed).random() < self.share, 0
        if self.fails and self.fault == "reset":
            raise OSError("no licence")
        return 0, {}

    def step(self, action):
        self.steps += 1
        state, reward = 1, float(action)
        if self.fails and self.steps == 2:
            if self.fault == "raises":
                raise OSError("no licence")
            if self.fault == "exits":
                sys.exit(0)
            state, reward = (math.nan, reward) if self.fault == "state" else (state, math.nan)
        return state, reward, False, False, {}


def compare(make, algorithm=None, episodes=16, **options):
    place = {} if "executor" in options else {"workers": 1}
    algorithms = {"a": algorithm or bu.PSRL()}
    return bu.compare({"m": make}, algorithms, episodes, 1, horizon=3, **place | options)


def learner(kind):
    if kind == "deep":
        pytest.importorskip("torch")
        return bu.deep.DoubleDQN(shared_layers=(4,), batch_size=2)
    return bu.PSRL() if kind == "tabular" else bu.Advisor.for_env


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        *((fault, "tabular") for fault in ("raises", "exits", "reward", "state", "reset")),
        ("raises", "advisor"),
        ("reward", "deep"),
    ],
)
def test_a_failed_episode_is_counted_and_skipped_or_penalised(fault, kind):
    skipped = compare(partial(Oven, fault), learner(kind), on_failure="skip")
    assert skipped.returns("m", "a").shape == (1, 16)
    assert skipped.summary()[0]["failures"] == skipped.failures("m", "a")[0] > 0
    assert skipped.returns("m", "a").min() >= 0
    penalised = compare(partial(Oven, fault), learner(kind), on_failure=-10)
    below = (penalised.returns("m", "a") <= -9).sum()
    assert below == (0 if fault == "reset" else penalised.failures("m", "a")[0])
    assert penalised.failures("m", "a")[0] > 0


def test_by_default_a_failure_stops_the_study_once_and_loses_nothing(tmp_path):
    make, stops = partial(Oven, "raises"), 0
    skipped = compare(make, on_failure="skip")
    with ThreadPoolExecutor(1) as executor:
        for _ in range(skipped.failures("m", "a")[0]):
            with pytest.raises(OSError, match="no licence") as raised:
                compare(make, out=tmp_path, executor=executor)
            stops += 1
    assert stops > 1
    assert "a on m, seed 0" in raised.value.__notes__[-1]
    assert compare(make, out=tmp_path).summary() == skipped.summary()


@pytest.mark.parametrize(("fault", "on_failure"), [("raises", "skip"), ("reset", -1)])
def test_a_simulator_that_always_fails_is_not_played_for_ever(fault, on_failure):
    with pytest.raises(OSError, match="20 episodes in a row"):
        compare(partial(Oven, fault, 1), on_failure=on_failure)


SHOP = """
import gymnasium as gym, pathlib
class Shop(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(2)
    def __init__(self):
        self.price = float(pathlib.Path("price.txt").read_text())
    def reset(self, seed=None, options=None):
        return 0, {}
    def step(self, action):
        return 0, self.price * FACTOR, False, False, {}
gym.register("Shop-v0", Shop)
"""
STUDY = """
import gymnasium as gym, bayes_ucbvi as bu
from shop import Shop
models = {"lambda": lambda: Shop(), "id": lambda: gym.make("Shop-v0")}
study = bu.compare(models, {"a": bu.PSRL()}, 2, 1, "out", horizon=1, workers=1)
print(*(study.returns(model, "a").mean() for model in models))
"""


def test_an_edited_simulator_runs_again_and_an_edited_file_that_it_reads_is_refused(tmp_path):
    def run(factor, price):
        (tmp_path / "shop.py").write_text(f"{SHOP}FACTOR = {factor}")
        (tmp_path / "price.txt").write_text(str(price))
        command = [sys.executable, "-B", "-c", STUDY]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert run(1, 0.5).stdout.split() == ["0.5", "0.5"]
    assert "resuming from out, which holds 4 of the 4 episodes" in run(1, 0.5).stderr
    edited = run(2, 0.5)
    assert edited.stdout.split() == ["1.0", "1.0"]
    assert "a on lambda, a on id changed" in edited.stderr
    earlier = bu.Study.load(tmp_path / "out" / "study-1.npz")
    assert earlier.returns("lambda", "a").tolist() == [[0.5, 0.5]]
    assert "the simulator plays differently" in run(2, 0.25).stderr


def test_a_model_from_equations_is_named_as_module_and_name(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "stock_room.py").write_text(
        "import bayes_ucbvi as bu\n"
        "def step(state, action, event):\n"
        "    sold = min(state['stock'], event['demand'])\n"
        "    return {'stock': min(state['stock'] - sold + action['order'], 2)}, sold\n"
        "def make(): return bu.MDP.from_equations(step, {'stock': range(3)}, {'order': range(2)},\n"
        "    {'demand': {0: 0.5, 1: 0.5}}, horizon=4, initial_state={'stock': 0})\n"
        "model = make()\n"
    )
    line = "compare stock_room:model stock_room:make -a psrl --episodes 9 --seeds 1 --json"
    assert main(line.split()) == 0
    regret = bu.run(sys.modules["stock_room"].model, bu.PSRL(), 9).regret.sum()
    rows = json.loads(capsys.readouterr().out)["summary"]
    assert [row["regret"] for row in rows] == [pytest.approx(regret)] * 2


def test_a_study_names_no_folder_and_replaces_no_input(tmp_path, capsys):
    for name in "model.csv", "summary.csv":
        (tmp_path / name).write_text("state,action,next_state,probability,reward\n0,0,0,1,1\n")
    flags = "-a", "psrl", "--horizon=2", "--episodes=2", "--seeds=1", "--out"
    assert main(["compare", str(tmp_path / "summary.csv"), *flags, str(tmp_path)]) == 2
    assert "is an input" in capsys.readouterr().err
    assert main(["compare", str(tmp_path / "model.csv"), *flags, str(out := tmp_path / "out")]) == 0
    assert bu.Study.load(out).models == ("model.csv",)
    assert not any(tmp_path.name.encode() in file.read_bytes() for file in out.rglob("*.*"))
