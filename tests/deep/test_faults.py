"""A second writer, a place that cannot be written, and a simulator that fails."""

import re
from functools import partial

import gymnasium as gym
import numpy as np
import pytest

from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.cli import main
from bayes_ucbvi.files.outputs import locked_folder
from bayes_ucbvi.workers import Pace, code_digest
from deep.toys import QUIET, SMALL, OneState

deep = pytest.importorskip("bayes_ucbvi.deep", exc_type=ImportError)


def train(out, env=None, **options):
    return deep.train(env or OneState(), deep.DoubleDQN(**SMALL), 3, out=out, **QUIET, **options)


def test_a_second_training_is_refused(tmp_path):
    with pytest.raises(InputError, match="is in use"):
        train(tmp_path, progress=lambda _: train(tmp_path))
    assert train(tmp_path).steps == 3


def test_a_reproduction_checks_and_holds_its_folder(tmp_path, capsys):
    (tmp_path / "taken").touch()
    with locked_folder(tmp_path):
        for out, cause in (tmp_path, "is in use"), (tmp_path / "taken", "taken is a file"):
            assert main(["reproduce", "deep-sea", "--out", str(out)]) == 2
            assert cause in capsys.readouterr().err


def test_the_folder_is_checked_before_the_first_step(tmp_path):
    (tmp_path / "returns.png").mkdir()
    with pytest.raises(InputError, match=r"cannot write .*returns\.png"):
        train(tmp_path, env := OneState())
    assert env.steps == 0


def test_checkpoints_change_nothing_and_an_error_loses_only_its_episode(tmp_path, monkeypatch):
    def stop(steps):
        if steps > 40:
            raise ZeroDivisionError

    arguments = deep.DeepSea(3), deep.BayesUCBDQN(**SMALL), 60
    whole = deep.train(*arguments, **QUIET)
    monkeypatch.setattr("bayes_ucbvi.deep.checkpoint.PACE", Pace(0, 0))
    with pytest.raises(ZeroDivisionError):
        deep.train(*arguments, out=tmp_path, progress=stop, **QUIET)
    reported = []
    parts = deep.train(*arguments, out=tmp_path, progress=reported.append, **QUIET)
    assert reported[0] == 45
    state, _ = deep.DeepSea(3).reset()
    np.testing.assert_array_equal(parts.agent.head_values(state), whole.agent.head_values(state))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("rewards", [(), ("much",)])
def test_a_simulators_error_is_not_our_bug(rewards, capsys, monkeypatch):
    spec = gym.envs.registration.EnvSpec("Broken-v0", lambda: OneState(rewards))
    monkeypatch.setitem(gym.registry, spec.id, spec)
    assert main(["train", spec.id, "--steps", "3"]) == 2
    assert re.search("by the simulator|reward must be a number", capsys.readouterr().err)


def test_a_tensor_in_a_custom_backup_counts_by_its_numbers():
    import torch

    tensors = [torch.tensor([1.0, last]) for last in (2, 2, 3)]
    first, equal, other = (code_digest(partial(max, tensor)) for tensor in tensors)
    assert first == equal != other


def test_deep_seas_settings_may_be_typed_loosely():
    with pytest.warns(UserWarning, match="given twice"):
        env = deep.make_env("deep-sea: size = 5 ,,seed=1,size=03")
    assert str(env) == str(deep.DeepSea(3, seed=1))
