import json

import numpy as np
import pytest

import bayes_ucbvi as bu
from bayes_ucbvi.cli import main
from bayes_ucbvi.reproduce import suite


def test_every_task_has_something_to_learn():
    tasks = suite.TUNING | suite.TEST
    assert len(tasks) == 15
    for task in tasks.values():
        assert bu.run(task.make(), bu.PSRL(), 20).regret.sum() > 0


def test_the_table_holds_ratios_to_psrl(tmp_path, capsys):
    names = ["chain", "close arms", "repair"]
    flags = ["--episodes=30", "--seeds=2", "--workers=1", f"--out={tmp_path}", "--json"]
    assert main(["reproduce", "suite", *flags, *(f"--task={name}" for name in names)]) == 0
    rows = {row["task"]: row for row in json.loads(capsys.readouterr().out)["summary"]}
    assert list(rows) == ["chain", "tuning half", "close arms", "repair", "test half"]

    def total(algorithm, episodes):
        arms = suite.TEST["close arms"].make()
        return sum(bu.run(arms, algorithm, episodes, seed).regret.sum() for seed in range(2))

    ours, arms = total(bu.BayesUCBVI(), 30), rows["close arms"]
    assert arms["default"] == pytest.approx(ours / total(bu.PSRL(), 30))
    assert arms["10x longer"] == pytest.approx(total(bu.BayesUCBVI(), 300) / ours)
    both = arms["paper"] * rows["repair"]["paper"]
    assert rows["test half"]["paper"] == pytest.approx(np.sqrt(both))
    assert (tmp_path / "suite.png").read_bytes().startswith(b"\x89PNG")


def test_an_unknown_task_lists_the_known_ones(capsys):
    assert main(["reproduce", "suite", "--task=maze"]) == 2
    assert "five rooms, RiverSwim" in capsys.readouterr().err
