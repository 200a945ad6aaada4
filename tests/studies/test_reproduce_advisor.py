import csv
import json

import numpy as np
import pytest

from bayes_ucbvi.cli import main
from bayes_ucbvi.reproduce.advisor_suite import protocol
from bayes_ucbvi.reproduce.advisor_suite.runs import run
from bayes_ucbvi.study import Study
from bayes_ucbvi.study.store import Entry, RunState


def test_the_advisor_learns_the_battery_far_faster_than_flat():
    own, flat = (run("battery", arm, 0, 15) for arm in ("advisor", "flat"))
    assert sum(own.regret) < 0.3 * sum(flat.regret)
    assert own.evaluations[-1][1] < 0.05 < flat.evaluations[-1][1]


def test_a_table_has_mean_regrets_and_median_shortfalls():
    def study(arm, regrets, shortfalls):
        runs = {
            (arm, seed): RunState(np.full(100, regret), evaluations=np.array([(20, 1), (50, gap)]))
            for seed, (regret, gap) in enumerate(zip(regrets, shortfalls, strict=True))
        }
        return {arm: Study([Entry("shop", arm, 100, (0, 1, 2), arm, {})], runs)}

    studies = study("advisor", [1, 1, 4], [0.01, 0.04, 0.9]) | study("flat", [8, 8, 8], [1, 1, 1])
    tables = protocol.tables(studies)
    assert tables["structure"][0]["regret / flat's"] == pytest.approx(0.25)
    assert tables["structure"][0]["at 50"] == 0.04
    assert (tables["episodes"][0]["one at a time"], tables["episodes"][0]["flat"]) == (50, None)


def test_the_command_writes_what_it_prints(tmp_path, capsys):
    flags = ["--task=battery", "--episodes=2", "--seeds=1", "--workers=1", "--json", "--out"]
    assert main(["reproduce", "advisor", *flags, str(tmp_path)]) == 0
    (printed,) = json.loads(capsys.readouterr().out)["knowledge"]
    with (tmp_path / "knowledge.csv").open(encoding="utf-8-sig") as file:
        (written,) = csv.DictReader(file)
    assert float(written["the rule"]) == pytest.approx(printed["the rule"])
    assert (tmp_path / "advisor.png").read_bytes().startswith(b"\x89PNG")
