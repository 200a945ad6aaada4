import json

import numpy as np
import pytest

from bayes_ucbvi.cli import main
from bayes_ucbvi.reproduce import five_rooms


def reproduce(capsys, line, out):
    assert main(["reproduce", *line.split(), "--out", str(out), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_five_rooms_lies_near_the_published_figure(tmp_path, capsys):
    rows = reproduce(capsys, "five-rooms --seeds 1", tmp_path)["summary"]
    regret = {row["algorithm"]: row["regret"] for row in rows}
    assert regret["Bayes-UCBVI"] == pytest.approx(7500, rel=0.2)
    assert regret["Incr-Bayes-UCBVI"] == pytest.approx(6000, rel=0.2)
    assert regret["PSRL"] == pytest.approx(6000, rel=0.3)
    assert regret["Bayes-UCBVI"] < min(regret["UCBVI"], regret["RLSVI"])
    assert [row["regret"] / row["published"] for row in rows] == [row["ratio"] for row in rows]
    assert {"regret.png", "regret.csv", "published.csv"} <= {p.name for p in tmp_path.iterdir()}


def test_shorter_runs_are_not_set_beside_the_published_ones():
    studies = five_rooms.SUITE.run(length=3, seeds=1, workers=1)
    assert [row["published"] for row in five_rooms.SUITE.tables(studies)["published"]] == [None] * 5


def test_theory_shows_the_bounds_and_optimism(tmp_path, capsys):
    found = reproduce(capsys, "theory --seeds 4 --episodes 500 --workers 1", tmp_path)
    for row in found["crossing"]:
        assert 0 < row["lower"] < row["exact"] < row["upper"] < 1
    assert (np.diff([row["exact"] for row in found["crossing"]]) < 0).all()
    theory, paper = found["optimism"]
    assert theory["cells_below"] == 0 < paper["cells_below"]
    assert paper["last_gap"] < theory["last_gap"] < theory["first_gap"]
    assert (tmp_path / "theory.png").read_bytes()[:4] == b"\x89PNG"
