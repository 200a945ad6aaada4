import csv
import io
import json
import signal
import subprocess
import sys

import numpy as np
import pytest

import bayes_ucbvi as bu
from bayes_ucbvi.agents import experiment
from bayes_ucbvi.cli import main

PNG = b"\x89PNG"


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Run a command that must succeed, in a folder of its own, and return its stdout."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        assert main(line.split()) == 0
        return capsys.readouterr().out

    return run


def rows_of(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("model", ["five-rooms", "FrozenLake-v1"])
def test_run_learns_with_no_flags(command, model):
    found = json.loads(command(f"run {model} --json"))
    assert found["final_regret"] < found["initial_regret"] / 3
    assert found["recommended_value"] > 0.9 * found["optimal_value"]


def test_run_reports_and_writes_what_the_library_finds(command, tmp_path):
    line = (
        "run five-rooms:rooms=3,size=3 -a paper:prior-count=2 --quantile 0.8 --episodes 40 "
        "--seed 5 --horizon 12 --initial-state 4 --max-return 9 --known-rewards"
    )
    mdp = bu.envs.five_rooms(rooms=3, size=3, horizon=12).with_options(initial_state=4)
    algorithm = bu.BayesUCBVI.paper(prior_count=2, quantile=0.8)
    result = bu.run(mdp, algorithm, 40, seed=5, max_return=9, known_rewards=True)

    found = json.loads(command(f"{line} --json --out a/b"))
    assert found["regret"] == result.cumulative_regret[-1]
    assert bu.Algorithm.from_dict(found["algorithm"]) == algorithm
    out = tmp_path / "a/b"
    assert [float(row["regret"]) for row in rows_of(out / "regret.csv")] == result.regret.tolist()
    actions = [int(row["action"]) for row in rows_of(out / "policy.csv")]
    assert actions == result.agent.recommend().ravel().tolist()
    np.testing.assert_array_equal(bu.Result.load(out / "result.npz").returns, result.returns)
    assert (out / "regret.png").read_bytes()[:4] == (out / "maps.png").read_bytes()[:4] == PNG
    assert f"total regret            {found['regret']:.5g}\n" in command(line)


def test_ctrl_c_keeps_the_finished_episodes(tmp_path, capsys, monkeypatch):
    run = experiment.run

    def interrupted(*arguments, progress, **options):
        def press(done):
            if done > 0:
                signal.raise_signal(signal.SIGINT)

        return run(*arguments, progress=press, **options)

    monkeypatch.setattr(experiment, "run", interrupted)
    assert main(["run", "chain", "--episodes", "1000000", "--json", "--out", str(tmp_path)]) == 130
    found = json.loads(capsys.readouterr().out)
    regret = [float(row["regret"]) for row in rows_of(tmp_path / "regret.csv")]
    assert found["interrupted"] and 0 < found["episodes"] == len(regret) < 1_000_000
    assert regret == run(bu.envs.chain(), bu.BayesUCBVI(), len(regret)).regret.tolist()


def test_run_with_seeds_is_a_study(command):
    (row,) = json.loads(command("run chain --episodes 9 --seed 3 --seeds 2 --threads 1 --json"))[
        "summary"
    ]
    totals = [bu.run(bu.envs.chain(), bu.BayesUCBVI(), 9, seed).regret.sum() for seed in (3, 4)]
    assert row["regret"] == pytest.approx(np.mean(totals))


@pytest.mark.parametrize(
    ("arguments", "value"),
    [
        ("five-rooms", 15.128076664545787),
        ("FrozenLake-v1 --horizon 6", 1 / 243),
        ("CliffWalking-v1 --horizon 100", -13),
    ],
)
def test_solve_gives_the_known_optimum(command, arguments, value):
    assert json.loads(command(f"solve {arguments} --json"))["value"] == pytest.approx(value, 1e-9)
    assert f"optimal value  {value:.12g}\n" in command(f"solve {arguments}")


def test_names_in_a_model_file_come_back_as_text(command, tmp_path):
    (tmp_path / "m.csv").write_text(
        "state,action,next_state,probability,reward\n"
        "[red]new,=SUM(A1),$x$,1,1\n[red]new,wait,[red]new,1,0\n$x$,wait,scrap,1,2\n"
    )
    model = "m.csv --horizon 2 --initial-state [red]new"
    assert ["[red]new", "=SUM(A1)", "3"] in map(str.split, command(f"solve {model}").splitlines())
    command(f"solve {model} --out best.csv")
    command(f"run {model} --episodes 20 --out learned")
    for path in "best.csv", "learned/policy.csv":
        first = {r["state"]: r["action"] for r in rows_of(tmp_path / path) if r["step"] == "0"}
        assert first == {"[red]new": "'=SUM(A1)", "$x$": "wait"}


def test_compare_prints_and_writes_the_study(command, tmp_path):
    line = "compare chain river-swim -a psrl -a ucbvi:bonus=bernstein --episodes 9 --workers 1"
    rows = json.loads(command(f"{line} --seed 2 --seeds 3 --out s --json"))["summary"]
    study = bu.Study.load("s")
    assert [row["regret"] for row in rows] == [row["regret"] for row in study.summary()]
    assert rows[1]["settings"]["algorithm"]["bonus"] == "bernstein"
    assert study.seeds("river-swim", "psrl") == (2, 3, 4)
    assert len(rows_of(tmp_path / "s/regret.csv")) == 2 * 2 * 3 * 9
    assert len(rows_of(tmp_path / "s/summary.csv")) == 4
    assert (tmp_path / "s/regret.png").read_bytes()[:4] == PNG
    assert "ucbvi:bonus=bernstein" in command(line)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("run", "MODEL"),
        ("walk", "No such command"),
        ("run nowhere", "'nowhere' is not a file or a built-in model"),
        ("run missing.csv --horizon 3", "missing.csv"),
        ("run CliffWalking-v1", "horizon"),
        ("run chain --quantile 85", "quantile must be strictly between 0 and 1, not 85"),
        ("run chain --episodes 0", "episodes must be from 1"),
        ("run chain --episodes many", "--episodes"),
        ("run chain --epsiodes 5", "--episodes"),
        ("run chain --initial-state 99", "initial_state"),
        pytest.param("run chain --initial-state " + "9" * 5000, "initial_state", id="5000 digits"),
        ("run chain -a sarsa", "not 'sarsa'"),
        ("run chain -a psrl --quantile 0.5", "'quantile'"),
        ("run chain -a ucbvi:bonus", "key=value"),
        ("run chain -a paper:quantile=0.9 --quantile 0.8", "given twice"),
        ("run chain --out taken", "taken is a file"),
        ("run chain -a psrl -a ucbvi", "compare` for several"),
        ("run study.toml", "compare` on it"),
        ("run chain --seeds -2", "seeds must be from 1 to 1,000,000, not -2"),
        ("run chain --seeds 2 --threads 0", "threads must be"),
        ("compare five-rooms chain --initial-state 60", "the model 'chain': initial_state"),
        ("solve chain --step 20", "step must be from 0 to 19"),
        ("compare chain --out taken", "taken is a file"),
        ("compare chain --workers 0", "workers"),
        ("compare chain --scheduler=", "must be an address"),
        ("compare chain study.toml", "either models or one .toml file"),
        ("compare missing.toml", "missing.toml"),
        ("reproduce five-rooms --seeds 0", "seeds"),
        ("reproduce theory --episodes 0", "episodes"),
    ],
)
def test_a_mistake_is_one_line_and_status_2(line, cause, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "taken").touch()
    assert main(line.split()) == 2
    out, err = capsys.readouterr()
    (message,) = err.splitlines()
    assert out == "" and message.startswith("error: ") and cause in message


@pytest.mark.parametrize("line", ["run grid-world --episodes 2", "solve grid-world", "solve chain"])
def test_the_files_written_are_named(line, capsys, tmp_path):
    assert main([*line.split(), "--out", str(tmp_path)]) == 0
    names, folder = capsys.readouterr().err.removeprefix("wrote ").split(" in ")
    assert folder == f"{tmp_path}\n"
    assert set(names.split(", ")) == {path.name for path in tmp_path.iterdir()}


def test_a_name_outside_the_locale_is_escaped(tmp_path, monkeypatch):
    (tmp_path / "s.toml").write_text('models = { "chaîne" = "chain" }', encoding="utf-8")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True))
    assert main(["compare", str(tmp_path / "s.toml"), "--episodes", "2", "--workers", "1"]) == 0
    assert b"cha\\xeene" in sys.stdout.buffer.getvalue()


def test_a_warning_is_one_line(command, tmp_path, capsys):
    line = "compare chain -a psrl --episodes 2 --seeds 1 --out s"
    command(line)
    next(tmp_path.glob("s/runs/*.npz")).write_bytes(b"")
    assert main(line.split()) == 0
    warning, _ = capsys.readouterr().err.splitlines()
    assert warning.startswith("warning: cannot read ")


def test_help_and_the_tabular_commands_need_neither_pytorch_nor_dask():
    code = (
        "import sys; sys.modules.update(torch=None, dask=None, distributed=None)\n"
        "from bayes_ucbvi.cli import main\n"
        "for line in sys.argv[1:]: print('status', main(line.split()))"
    )
    lines = ["", "reproduce", "train --help", "--version", "solve chain", "run chain --episodes 2"]
    lines += ["compare chain --episodes 2 --workers 1", "compare chain --scheduler unused"]
    done = subprocess.run([sys.executable, "-c", code, *lines], capture_output=True, text=True)
    statuses = [line.split()[1] for line in done.stdout.splitlines() if line.startswith("status")]
    assert statuses == ["0"] * 7 + ["2"]
    assert f"bayes-ucbvi {bu.__version__}" in done.stdout
    assert done.stderr == "error: a scheduler needs the dask extra: pip install distributed\n"
