"""Where results go: checked first, held by one writer, and left clean by a kill."""

import os
import signal
import subprocess
import sys
import time

import pytest

import bayes_ucbvi as bu
from bayes_ucbvi.agents import experiment
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.cli import main
from bayes_ucbvi.files.atomic import atomic_write
from bayes_ucbvi.files.outputs import check_file, check_folder
from bayes_ucbvi.models import planning
from bayes_ucbvi.reproduce import theory

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL and links")

STUDY = {"chain": "chain"}, {"PSRL": bu.PSRL()}, 5, 1


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_a_second_study_is_refused_until_the_first_is_killed(tmp_path):
    first = (
        "import sys, bayes_ucbvi as bu\n"
        "def wait(*_): print(flush=True); sys.stdin.read()\n"
        "bu.compare({'m': 'chain'}, {'a': bu.Custom(wait)}, 5, 1, sys.argv[1])"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", first, tmp_path], **pipes) as process:
        assert process.stdout.readline() == b"\n"
        listed = (tmp_path / "study.npz").read_bytes()
        with pytest.raises(InputError, match="is in use: another study"):
            bu.compare(*STUDY, tmp_path)
        assert (tmp_path / "study.npz").read_bytes() == listed
        process.kill()
    assert bu.compare(*STUDY, tmp_path).summary() == bu.Study.load(tmp_path).summary()


def test_a_folder_is_held_under_any_name_and_freed_by_an_error(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "out")
    intruder = bu.Custom(lambda *_: bu.compare(*STUDY, tmp_path / "link"))
    with pytest.raises(InputError, match="is in use"):
        bu.compare(STUDY[0], {"a": intruder}, 5, 1, tmp_path / "out")
    assert bu.compare(*STUDY, tmp_path / "link").algorithms == ("PSRL",)


def killed_write(path, setup, during=""):
    code = (
        "import os, sys; from bayes_ucbvi.files.atomic import atomic_write\n"
        f"def die(*_): os.kill(os.getpid(), {signal.SIGKILL})\n{setup}\n"
        f"with atomic_write(sys.argv[1]) as file: file.write(b'new'); file.flush(); {during}"
    )
    assert subprocess.run([sys.executable, "-c", code, path]).returncode == -signal.SIGKILL


def test_a_kill_during_a_write_leaves_nothing_where_files_can_be_nameless(tmp_path):
    try:
        os.close(os.open(tmp_path, os.O_TMPFILE | os.O_WRONLY))
    except (AttributeError, OSError):
        pytest.skip("this file system has no nameless files")
    (tmp_path / "kept").write_text("old")
    killed_write(tmp_path / "kept", "", "die()")
    assert (names(tmp_path), (tmp_path / "kept").read_text()) == (["kept"], "old")


@pytest.mark.parametrize(
    "kill", [("os.replace = die",), ("vars(os).pop('O_TMPFILE', 0)", "die()")], ids=str
)
def test_the_next_write_removes_what_a_kill_left(tmp_path, kill):
    killed_write(tmp_path / "first", *kill)
    assert len(names(tmp_path)) == 1
    bu.envs.chain().save(tmp_path / "second.npz")
    assert names(tmp_path) == ["second.npz"]


def test_files_that_may_be_in_use_are_left_alone(tmp_path, monkeypatch):
    monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    elsewhere = f".bayes-ucbvi-00000000-999999999-{'a' * 16}.tmp"
    old, foreign = elsewhere.replace("aa", "bb"), f".{'c' * 16}.tmp"
    for name in elsewhere, old, foreign:
        (tmp_path / name).touch()
    for name in old, foreign:
        os.utime(tmp_path / name, (0, time.time() - 25 * 3600))
    with atomic_write(tmp_path / "outer"), atomic_write(tmp_path / "inner"):
        pass
    assert names(tmp_path) == [elsewhere, foreign, "inner", "outer"]


def test_a_check_creates_nothing_and_its_refusal_is_still_an_os_error(tmp_path):
    check_folder(tmp_path / "a/b", "c.csv")
    check_file(tmp_path / "d.csv")
    assert names(tmp_path) == []
    (tmp_path / "taken").touch()
    with pytest.raises(OSError, match="taken is a file"):
        bu.compare(*STUDY, tmp_path / "taken")
    for out in 3, "a\0b":
        with pytest.raises(InputError, match="must be a path"):
            bu.compare(*STUDY, out)


@pytest.fixture
def no_work(tmp_path, monkeypatch):
    """A module that is first imported meanwhile keeps these guards, so they let later tests by."""
    is_over = False

    def guarded(work):
        return lambda *given, **named: work(*given, **named) if is_over else pytest.fail("it began")

    monkeypatch.chdir(tmp_path)
    for module, name in (experiment, "run"), (planning, "solve"), (theory, "optimism"):
        monkeypatch.setattr(module, name, guarded(getattr(module, name)))
    yield
    is_over = True


@pytest.mark.parametrize("out", ["taken/x", "taken/x/y.csv", "loop/x", "new/" + "x" * 300])
@pytest.mark.parametrize(
    "line",
    [
        "run chain",
        "run chain --seeds 2",
        "solve chain",
        "compare chain",
        "advise unread.csv",
        "train CartPole-v1",
        "reproduce five-rooms",
        "reproduce theory",
        "reproduce suite",
    ],
)
def test_every_command_checks_out_before_the_work(line, out, no_work, tmp_path, capsys):
    (tmp_path / "taken").touch()
    (tmp_path / "loop").symlink_to("loop")
    assert main([*line.split(), "--out", out]) == 2
    assert capsys.readouterr().err.startswith(f"error: cannot write {out}: ")
    assert names(tmp_path) == ["loop", "taken"]


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("run chain", "result.npz"),
        ("solve chain", "policy.csv"),
        ("compare chain --workers 1", "regret.png"),
        ("reproduce five-rooms --workers 1", "published.csv"),
        ("reproduce theory", "theory.png"),
        ("reproduce suite --workers 1", "suite.png"),
    ],
)
def test_a_folder_in_the_place_of_a_result_is_found_first(line, name, no_work, tmp_path, capsys):
    (tmp_path / name).mkdir()
    assert main([*line.split(), "--out", "."]) == 2
    assert f"cannot write {name}: it is a folder" in capsys.readouterr().err


@pytest.mark.parametrize("out", ["./d/policy.csv", "d"])
def test_solve_does_not_write_over_its_model(out, no_work, capsys):
    bu.envs.chain().save("d/policy.csv")
    assert main(["solve", "d/policy.csv", "--horizon", "3", "--out", out]) == 2
    assert "is an input" in capsys.readouterr().err
