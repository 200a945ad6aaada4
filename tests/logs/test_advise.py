"""From a log to an agent, and to advice."""

import csv
import json
import random
from pathlib import Path

import numpy as np
import pytest

import bayes_ucbvi as bu
from bayes_ucbvi.cli import main
from log_samples import advised

LOG = Path(__file__).parents[1] / "data" / "log-v1.csv"
pytestmark = pytest.mark.filterwarnings("ignore:one action")

HEADER = "episode,step,state,action,reward,next_state"


def written(folder, rows, header=HEADER):
    path = folder / "log.csv"
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n")
    return path


def investment_log(folder, first_step=0):
    """Spending pays 1 now. Saving pays 0 now and 5 at the next step."""
    plays = [("poor", "spend", 1, "poor")] * 2 + [("poor", "save", 0, "rich")]
    plays += [("rich", "spend", 5, "retired")]
    return written(folder, [(i // 2, i % 2 + first_step, *plays[i % 4]) for i in range(600)])


def advice(capsys, *arguments):
    assert main(["advise", *map(str, arguments), "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    return report, {row["state"]: row for row in report["advice"]}


def test_a_log_of_format_version_1_still_loads():
    agent = bu.Agent.from_log(LOG)
    assert (agent.horizon, agent.reward_range, agent.episodes) == (6, (-200, 100), 6)
    assert agent.state_names == ("failing", "good", "scrapped", "worn")
    assert agent.action_names == ("run", "service")
    assert agent.visits[0].tolist() == [[4, 2], [16, 5], [0, 0], [7, 0]]
    assert agent.algorithm == bu.BayesUCBVI()


@pytest.mark.parametrize("algorithm", [bu.BayesUCBVI.paper(), bu.PSRL(stage_dependent=True)])
def test_a_shuffled_log_gives_the_agent_that_lived_through_it(tmp_path, algorithm):
    lived = bu.Agent(algorithm, 16, 4, 9, seed=3)
    rng, rows, state = random.Random(0), [], 0
    for episode in range(300):
        for step in range(9):
            row = step, state, rng.randrange(4), rng.random(), (state := rng.randrange(16))
            rows.append((episode, *row, rng.random() < 0.1))
            lived.observe(*rows[-1][1:])
            if rows[-1][-1]:
                break
    rng.shuffle(rows)
    path = written(tmp_path, rows, f"{HEADER},terminated")
    read = bu.Agent.from_log(path, algorithm, reward_range=(0, 1), seed=3)
    assert np.array_equal(read.q_values, lived.q_values)


def test_rows_pasted_twice_count_once(tmp_path):
    rows = [(1, 0, 0, 0, 1, 0), (1, 1, 0, 0, 0, 0)]
    assert bu.Agent.from_log(written(tmp_path, rows * 2)).visits[0, 0, 0] == 2
    with pytest.raises(bu.InputError, match=r"one step twice .*rows 2, 4"):
        bu.Agent.from_log(written(tmp_path, [*rows, (1, 0, 0, 0, 5, 0)]))


def test_a_step_that_begins_elsewhere_than_the_last_ended_is_pointed_out(tmp_path):
    rows = [(2, 1, "good", "run", 1, "worn"), (1, 0, "good", "run", 1, "worn")]
    path = written(tmp_path, [*rows, (2, 0, "good", "run", 0, "godo")])
    with pytest.warns(UserWarning, match=r"ends where state is godo.* is good.*rows 2, 4\)"):
        assert bu.Agent.from_log(path).visits[0].tolist() == [[0], [3], [0]]


def test_untried_actions_by_name_or_by_count(tmp_path):
    assert bu.Agent.from_log(LOG, actions=["run", "oil"]).action_names == ("oil", "run", "service")
    path = written(tmp_path, [(1, 0, 0, 2, 1, 0)])
    assert bu.Agent.from_log(path).action_names == ("2",)
    for actions in 4, [0, 1, 3]:
        assert bu.Agent.from_log(path, actions=actions).visits[0].tolist() == [[0, 0, 1, 0]]
    with pytest.raises(ValueError, match="actions is 2, but"):
        bu.Agent.from_log(path, actions=2)


@pytest.mark.parametrize("first", [0, 1])
def test_advice_looks_ahead_as_far_as_there_are_steps(tmp_path, capsys, first):
    path = investment_log(tmp_path, first)
    report, start = advice(capsys, path)
    assert (report["horizon"], report["reward_range"], report["step"]) == (2, [0, 5], first)
    poor = start["poor"]
    assert (poor["try_next"], poor["best_so_far"], poor["visits"]) == ("save", "save", 450)
    assert 4.7 < poor["low"] <= poor["high"] < 5.3
    assert (start["rich"]["try_next"], start["rich"]["best_so_far"]) == ("save", "spend")
    assert (start["retired"]["best_so_far"], start["retired"]["visits"]) == (None, 0)
    assert start["retired"]["high"] - start["retired"]["low"] > 4
    _, last = advice(capsys, path, "--step", first + 1)
    assert last["poor"]["best_so_far"] == "spend"
    assert last["rich"]["try_next"] == "save"  # tied with the greatest reward, but never tried


def test_an_untried_action_is_tried_next_but_is_not_best(tmp_path, capsys):
    words = "--reward-range", -2, 9
    path = investment_log(tmp_path)
    report, rows = advice(capsys, path, "--actions", 'spend,"lend, at 5%"', "--horizon", 4, *words)
    assert (report["horizon"], report["reward_range"]) == (4, [-2, 9])
    assert rows["poor"]["try_next"] == "lend, at 5%"
    assert rows["poor"]["best_so_far"] in ("save", "spend")


def test_names_stay_text_on_screen_and_in_the_csv(tmp_path, capsys):
    path = written(
        tmp_path, [(1, 1, "[red]", "=SUM(A1)", 1, "$x$"), (1, 2, "$x$", "=SUM(A1)", 3, "z")]
    )
    assert main(["advise", str(path), "--out", str(tmp_path / "advice.csv")]) == 0
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert "objective horizon 2" in lines
    assert any(line.startswith("[red] =SUM(A1) =SUM(A1) 1 ") for line in lines)
    assert any(line.startswith("z =SUM(A1) no data 0 ") for line in lines)
    with (tmp_path / "advice.csv").open(newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["step", "state", "try_next", "best_so_far", "visits", "low", "high"]
    assert [row[:2] for row in rows] == [[n, s] for n in "12" for s in ("$x$", "[red]", "z")]
    assert [row[2:5] for row in rows[1:3]] == [
        ["'=SUM(A1)", "'=SUM(A1)", "1"],
        ["'=SUM(A1)", "no data", "0"],
    ]


def test_a_state_that_only_ends_episodes_is_said_to_need_no_action(tmp_path, capsys):
    rows = [
        (1, 0, "a", "x", 1, "sold", 1),
        (2, 0, "a", "x", 0, "b", 0),
        (3, 0, "a", "x", 0, "a", 1),
    ]
    assert main(["advise", str(written(tmp_path, rows, f"{HEADER},terminated"))]) == 0
    assert capsys.readouterr().out.endswith("needing no action: sold\n")


def test_a_max_return_that_the_log_beats_is_pointed_out(tmp_path):
    with pytest.warns(UserWarning, match=r"max_return is 3, but .* earn 3\.5 on average"):
        bu.Agent.from_log(investment_log(tmp_path), max_return=3)


def test_a_log_with_one_reward_still_points_to_what_is_untried(tmp_path, capsys):
    path = written(tmp_path, [(1, 0, "a", "x", 0, "a"), (1, 1, "a", "z", 0, "a")])
    assert main(["advise", str(path), "--actions", "y", "--json"]) == 0
    said = capsys.readouterr()
    assert json.loads(said.out)["advice"][0]["try_next"] == "y"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--step", "0"], "step must be from 1 to 6"),
        (["--horizon", "3"], "step 4 is past the horizon of 3 steps (LOG, row 5)"),
        (
            ["--reward-range", "0", "100"],
            "reward -20 is outside the reward range, 0 to 100 (LOG, row 10)",
        ),
        (["--reward-range", "9", "1"], "reward_range must be"),
        (["--baseline", "oil"], "the baseline 'oil' is no action of the log"),
        (["--reward-range", "9"], "--reward-range"),
        (["--level", "90"], "level must be strictly between 0 and 1"),
        (["--actions", "a,,b"], "not blank"),
        (["--draws", "1"], "draws must be from 2"),
        (["--out", "LOG.ods"], "end its name in .csv or .xlsx"),
        (["--out", "LOG"], "is an input"),
    ],
)
def test_a_mistake_is_one_line_and_exit_status_2(tmp_path, capsys, words, message):
    path = tmp_path / "log.csv"
    path.write_bytes(LOG.read_bytes())
    assert main(["advise", str(path), *(word.replace("LOG", str(path)) for word in words)]) == 2
    said = capsys.readouterr()
    assert message.replace("LOG", path.name) in said.err
    assert (said.out, said.err.count("\n")) == ("", 1)
    assert path.read_bytes() == LOG.read_bytes()


def test_advice_leads_with_the_verdict_the_gain_and_the_changes(tmp_path, capsys):
    path = investment_log(tmp_path, first_step=1)
    report, _ = advice(capsys, path)
    assert report["verdict"] == "switch"
    assert 0 < report["gain"][0] < 5 - (2 + 5) / 2 < report["gain"][1]
    (change,) = report["changes"]
    assert (change["step"], change["state"], change["to"]) == (1, {"state": "poor"}, "save")
    assert (change["from"], change["worth"]) == ({"save": 0.5, "spend": 0.5}, pytest.approx(1.5))
    assert main(["advise", str(path)]) == 0
    verdict, *rest = (" ".join(line.split()) for line in capsys.readouterr().out.splitlines())
    assert verdict.startswith("Switch: the changes below would raise reward by about 1.")
    assert "1 poor save (50%), spend (50%) save 1.5 150" in rest
    assert main(["advise", str(path), "--margin", "100"]) == 0
    assert capsys.readouterr().out.partition("\n")[0].endswith("which is under the margin.")


def test_shares_of_actions_are_whole_in_a_file_and_numbers_are_named(tmp_path, capsys):
    rows = [
        ("a", order, -abs(order - 2)) for order in range(6) for _ in range(10 + 10 * (order == 0))
    ]
    path, out = written(tmp_path, rows, "state,order,reward"), tmp_path / "out.csv"
    assert main(["advise", str(path), "--action", "order", "--out", str(out)]) == 0
    assert "order 0 (29%), order 1 (14%), order 2 (14%) and 3 more" in capsys.readouterr().out
    with out.open(newline="") as file:
        (row,) = csv.DictReader(file)
    assert row["now"] == ", ".join(["order 0 (29%)", *(f"order {n} (14%)" for n in range(1, 6))])


def trial(folder):
    """A letter adds 2 under the age of 50, and loses 2 from there. It always costs 1 in postage."""
    rng = np.random.default_rng(0)
    age, sent = rng.uniform(20, 80, 1500).round(1), rng.random(1500) < 0.5
    spend = (10 + sent * np.where(age < 50, 2, -2) + rng.normal(size=1500)).round(2)
    rows = zip(age, np.where(sent, "letter", "none"), spend, 1 * sent, strict=True)
    return [written(folder, rows, "age,arm,spend,postage"), "--action", "arm", "--reward", "spend"]


def test_advice_is_applied_to_a_new_table(tmp_path, capsys):
    new = tmp_path / "new.csv"
    new.write_text("Name;Age\n=Ann;30,5\nBob;70\nCy;\n")
    words = *trial(tmp_path), "--state", "age", "--ignore", "postage", "--leaves", 2
    found = advised(capsys, *words, "--baseline", "None", "--apply", new)
    assert found["verdict"] == "switch" and found["estimate"] == pytest.approx(1, abs=0.2)
    assert found["rule"][0].startswith(("if age < 49", "if age < 50")) and len(found["rule"]) == 2
    with (tmp_path / "new-advised.csv").open(newline="") as file:
        assert list(csv.reader(file)) == [
            ["Name", "Age", "advice"],
            ["'=Ann", "30,5", "letter"],
            ["Bob", "70", "none"],
            ["Cy", "", ""],
        ]
    assert main(["advise", *map(str, words), "--apply", str(new), "--out", str(new)]) == 2
    assert "is an input" in capsys.readouterr().err


def test_a_limit_on_a_column_binds_the_advice(tmp_path, capsys):
    words = *trial(tmp_path), "--state", "age", "--baseline", "none"
    found = advised(capsys, *words, "--limit", "postage=0.25")
    assert found["limits"]["postage"][0] < 0.25 and 0.2 < found["estimate"] < 0.65
    for limit, cause in ("stamps=1", "no column"), ("postage", "--limit takes"):
        assert main(["advise", *map(str, words), "--limit", limit]) == 2
        assert cause in capsys.readouterr().err
