import json
import runpy
from pathlib import Path

from bayes_ucbvi.cli import main

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_every_method_learns_to_run_the_servers(tmp_path, capsys):
    example = runpy.run_path(str(EXAMPLES / "sweep_servers.py"))
    study = example["main"](str(tmp_path), episodes=200, seeds=2)
    for row in study.summary():
        first = study.regret(row["model"], row["algorithm"])[:, :5].mean()
        assert row["final_regret"] < first / 2
    assert "variance bonus" in capsys.readouterr().out
    assert (tmp_path / "regret.png").exists()


def test_the_settings_file_runs(tmp_path, capsys):
    flags = ["--episodes", "5", "--seeds", "2", "--workers", "1", "--json", "--out", str(tmp_path)]
    assert main(["compare", str(EXAMPLES / "sweep.toml"), *flags]) == 0
    rows = json.loads(capsys.readouterr().out)["summary"]
    assert len(rows) == 2 * 6
    assert rows[2]["algorithm"] == "fixed quantile=0.85"
    assert rows[2]["settings"]["algorithm"]["quantile"] == 0.85
