"""A user's mistake, an error in the user's code and a bug of ours are told apart."""

import json
import pickle
import subprocess
import sys

import gymnasium as gym
import pytest

import bayes_ucbvi as bu
from bayes_ucbvi import envs
from bayes_ucbvi.base.errors import InputError, users_note
from bayes_ucbvi.cli import main


def raising(error):
    def fail(*_, **__):
        raise error

    return fail


@pytest.mark.parametrize("kind", [ValueError, KeyError, TypeError, ZeroDivisionError])
@pytest.mark.parametrize(
    ("line", "broken"),
    [
        ("solve chain", "models.planning.solve"),
        ("compare chain --workers 1", "agents.experiment.run"),
        ("compare s.toml", "envs.load"),
    ],
)
def test_our_bug_is_called_one(line, broken, kind, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "s.toml").write_text('models = ["chain"]')
    monkeypatch.setattr(f"bayes_ucbvi.{broken}", raising(kind("oops")))
    assert main(line.split()) == 1
    (message,) = capsys.readouterr().err.splitlines()
    assert message.startswith(f"internal error: {kind.__name__}: ")
    assert "a bug in bayes-ucbvi" in message and "--debug" in message


@pytest.mark.parametrize("line", ["--debug solve chain", "solve --debug chain", "solve x --debug"])
@pytest.mark.parametrize(("kind", "status"), [(ValueError, 1), (InputError, 2)])
def test_debug_shows_the_traceback(line, kind, status, capsys, monkeypatch):
    monkeypatch.setattr(envs, "load", raising(kind("oops")))
    assert main(line.split()) == status
    printed = capsys.readouterr().err
    assert printed.startswith("Traceback") and "in fail" in printed


def test_a_backups_own_error_keeps_its_type_and_says_where_it_is_from():
    algorithm = bu.Custom(raising(ValueError("mine")))
    with pytest.raises(ValueError, match="mine") as raised:
        bu.compare({"m": "chain"}, {"a": algorithm}, 2, 1)
    assert type(raised.value) is ValueError
    assert "the custom backup" in users_note(pickle.loads(pickle.dumps(raised.value)))


def test_a_simulator_that_cannot_be_made_is_not_our_bug(capsys, monkeypatch):
    spec = gym.envs.registration.EnvSpec("Broken-v0", raising(KeyError("licence")))
    monkeypatch.setitem(gym.registry, spec.id, spec)
    assert main(["solve", spec.id, "--horizon", "2"]) == 2
    (message,) = capsys.readouterr().err.splitlines()
    assert "licence" in message and "raised outside bayes-ucbvi, by the simulator" in message


@pytest.mark.parametrize(
    "text", ["river_swim:states=4", "river-swim: states = +4 ,,", "river-swim:states=0_4"]
)
def test_a_models_settings_may_be_typed_loosely(text):
    assert envs.load(text) == envs.river_swim(states=4)


def test_a_models_repeated_setting_counts_last():
    with pytest.warns(UserWarning, match="states of chain is given twice"):
        assert envs.load("chain:states=9,states=4") == envs.chain(4)


NOISY = """
import ctypes, os, sys
import gymnasium as gym

def noisy():
    print("loading")
    os.write(1, b"licence ok")
    ctypes.CDLL(None).printf(b"from C")
    return gym.make("FrozenLake-v1")

def quits():
    sys.exit(0)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="it prints through libc")
def test_a_simulator_can_neither_spoil_json_nor_end_a_command_as_a_success(tmp_path):
    (tmp_path / "plant.py").write_text(NOISY)

    def command(name):
        line = f"-m bayes_ucbvi compare plant:{name} --episodes 2 --seeds 1 --json".split()
        return subprocess.run([sys.executable, *line], cwd=tmp_path, capture_output=True, text=True)

    noisy, quits = command("noisy"), command("quits")
    assert json.loads(noisy.stdout)["summary"]
    assert all(text in noisy.stderr for text in ("loading", "licence ok", "from C"))
    assert (quits.returncode, quits.stdout) == (2, "")
    assert "sys.exit(0)" in quits.stderr
