import csv
import json

import pytest

from bayes_ucbvi.cli import main
from bayes_ucbvi.reproduce.advisor_suite import report
from bayes_ucbvi.reproduce.advisor_suite.runs import (
    Job,
    Run,
    advisor_for,
    run,
    table_of,
    task_named,
)


def test_the_advisor_learns_the_battery_far_faster_than_flat():
    own, flat = (run(Job("battery", arm, 0, 15)) for arm in ("advisor", "flat"))
    assert sum(own.regret) < 0.3 * sum(flat.regret)
    assert own.looks[-1][1] < 0.05 < flat.looks[-1][1]


def test_a_table_has_mean_regrets_and_median_shortfalls():
    def runs(arm, regrets, shortfalls):
        return {
            Job("shop", arm, seed, 100): Run([regret] * 100, [(20, 1), (50, shortfall)], 0)
            for seed, (regret, shortfall) in enumerate(zip(regrets, shortfalls, strict=True))
        }

    results = runs("advisor", [1, 1, 4], [0.01, 0.04, 0.9]) | runs("flat", [8, 8, 8], [1, 1, 1])
    tables = report.tables(results)
    assert tables["structure"][0]["regret / flat's"] == pytest.approx(0.25)
    assert tables["structure"][0]["at 50"] == 0.04
    assert (tables["episodes"][0]["one at a time"], tables["episodes"][0]["flat"]) == (50, None)


def test_the_command_writes_what_it_prints(tmp_path, capsys):
    flags = [
        "--task",
        "battery",
        "--episodes",
        "2",
        "--seeds",
        "1",
        "--workers",
        "1",
        "--json",
        "--out",
    ]
    assert main(["reproduce", "advisor", *flags, str(tmp_path)]) == 0
    (printed,) = json.loads(capsys.readouterr().out)["knowledge"]
    with (tmp_path / "knowledge.csv").open(encoding="utf-8-sig") as file:
        (written,) = csv.DictReader(file)
    assert float(written["the rule"]) == pytest.approx(printed["the rule"])
    assert (tmp_path / "advisor.png").read_bytes().startswith(b"\x89PNG")


def test_with_no_chance_the_advice_keeps_a_rule_whose_rare_action_it_has_seldom_seen_work():
    task = task_named("taxi")
    advisor = advisor_for(task, 100, baseline=task.baseline)
    advisor.learn(task.simulator(), 8, progress=False)
    shortfall = task.shortfall(table_of(task, advisor.recommend()))
    assert shortfall <= task.shortfall(task.baseline_policy) + 0.02
