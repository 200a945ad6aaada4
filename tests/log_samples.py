"""Small logs, and ways to ask about them."""

import csv
import json
import runpy
from pathlib import Path

from bayes_ucbvi.advisor.logged import from_table
from bayes_ucbvi.cli import main

EXAMPLES = Path(__file__).parents[1] / "examples"
FLEET = runpy.run_path(str(EXAMPLES / "fleet.py"))
TITLES = ["machine", "date", "wear", "load", "job", "profit"]
KEYWORDS = {
    "state": ["wear", "load"],
    "action": "job",
    "reward": "profit",
    "unit": "machine",
    "time": "date",
}
FLAGS = "--state wear,load --action job --reward profit --unit machine --time date".split()  # noqa: SIM905


def table(rows, titles=TITLES):
    titles = titles.split(",") if isinstance(titles, str) else titles
    return [dict(zip(titles, row, strict=True)) for row in rows]


def written(path, rows, titles=TITLES):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(
            [titles.split(",") if isinstance(titles, str) else titles, *rows]
        )
    return path


def advised(capsys, *words):
    status = main(["advise", *map(str, words), "--json", "--draws", "20"])
    said = capsys.readouterr()
    assert status == 0, said.err
    return json.loads(said.out)


def steps(log, **keywords):
    """Each as its step, state, action, reward, next state and end, in the log's own words."""
    logged = from_table(log, **keywords)
    data, states, actions = logged.transitions, logged.problem.states, logged.problem.actions
    now, taken, after = (
        states.columns(data.state),
        actions.columns(data.action),
        states.columns(data.next_state),
    )
    columns = (
        data.step.tolist(),
        *now,
        *taken,
        data.reward.tolist(),
        *after,
        data.terminated.tolist(),
    )
    return list(zip(*columns, strict=True))
