"""One table from every source, and the example workbook against its true model."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

import bayes_ucbvi as bu
from log_samples import EXAMPLES, FLAGS, FLEET, KEYWORDS, TITLES, advised, steps, table, written

pytestmark = pytest.mark.filterwarnings("ignore:one action")

ROWS = FLEET["records"](machines=8, months=15)
ROWS[5][5] = ROWS[9][2] = None
FRAME = pd.DataFrame(ROWS, columns=TITLES)


def saved(write, path):
    write(path)
    return path


SOURCES = {
    "workbook": lambda folder: saved(lambda p: FLEET["write"](p, ROWS), folder / "a.xlsx"),
    "ods": lambda folder: saved(lambda p: FRAME.to_excel(p, engine="odf"), folder / "a.ods"),
    "parquet": lambda folder: saved(FRAME.to_parquet, folder / "a.parquet"),
    "csv of pandas": lambda folder: saved(FRAME[::-1].to_csv, folder / "a.csv"),
    "pandas": lambda _: FRAME.assign(date=pd.to_datetime(FRAME.date)),
    "pandas, typed": lambda _: FRAME.convert_dtypes().astype({"job": "category"}),
    "pandas, indexed": lambda _: FRAME.set_index(["machine", "date"]),
    "polars": lambda _: pl.DataFrame(ROWS, schema=TITLES, orient="row"),
    "polars, lazy": lambda _: pl.LazyFrame(ROWS, schema=TITLES, orient="row"),
    "dictionaries": lambda _: table(ROWS),
}


@pytest.mark.filterwarnings("ignore:rows of")
@pytest.mark.parametrize("source", SOURCES)
def test_every_source_gives_the_same_steps(tmp_path, source):
    given, plain = SOURCES[source](tmp_path), written(tmp_path / "plain.csv", ROWS)
    ours, expected = (steps(each, **KEYWORDS) for each in (given, plain))
    assert ours == expected and len(ours) > 100
    agents = (bu.Agent.from_log(each, **KEYWORDS) for each in (given, plain))
    assert np.array_equal(*(agent.q_values for agent in agents))


def test_the_example_workbook_gains_most_of_what_it_could(tmp_path, capsys):
    page = tmp_path / "report.html"
    found = advised(capsys, EXAMPLES / "fleet.xlsx", *FLAGS, "--report", page)
    mdp = bu.MDP(*FLEET["model"](), average=True)
    policy = FLEET["practice"]()
    before = bu.evaluate(mdp, policy).value
    for change in found["changes"]:
        state = 2 * change["state"]["wear"] + FLEET["LOADS"].index(change["state"]["load"])
        policy[state] = np.equal(FLEET["JOBS"], change["to"])
    gain = bu.evaluate(mdp, policy).value - before
    assert (found["verdict"], found["method"]) == ("switch", "markov")
    assert found["gain"][1] - found["gain"][0] < 1.3 * gain
    assert found["gain"][0] < gain < found["gain"][1]
    assert gain > 0.8 * (bu.solve(mdp).value - before)
    worths = [change["worth"] for change in found["changes"]]
    assert worths == sorted(worths, reverse=True) and sum(worths) == pytest.approx(gain, rel=0.2)
    assert found["advice"][0]["try_next"] != "overhaul"  # of a new press: few rows, but a sure loss
    assert "per machine per month" in page.read_text("utf-8")


def test_a_tree_of_two_leaves_gains_most_of_what_one_could():
    change = bu.Advisor.from_log(EXAMPLES / "fleet.xlsx", **KEYWORDS, leaves=2).improve()
    mdp, loads = bu.MDP(*FLEET["model"](), average=True), FLEET["LOADS"]
    before = bu.evaluate(mdp, FLEET["practice"]()).value
    jobs = [change.policy({"wear": s // 2, "load": loads[s % 2]})["job"] for s in range(10)]
    gain = bu.evaluate(mdp, [FLEET["JOBS"].index(job) for job in jobs]).value - before
    rivals = [np.where(np.arange(10) < 2 * cut, 0, job) for cut in range(5) for job in (1, 2)]
    assert change.policy.decision.leaves == 2 and change.gain[0] < gain < change.gain[1]
    assert gain > 0.8 * (max(bu.evaluate(mdp, rival).value for rival in rivals) - before)


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "d/m/yy"}) as book:
        for name, rows in sheets.items():
            page = book.add_worksheet(name)
            for number, row in enumerate(rows):
                page.write_row(number, 0, row)
    return path


def test_a_sheet_is_asked_for_only_where_two_fit(tmp_path):
    rules = [["wear", "job", "allowed"], [0, "overhaul", "no"]]
    sheets = {"North": [TITLES, *ROWS], "South": [TITLES, *ROWS[:90]], "Rules": rules}
    path = workbook(tmp_path / "a.xlsx", **sheets)
    with pytest.raises(bu.InputError, match=r"'North', 'South' .*--sheet"):
        bu.Advisor.from_log(path, **KEYWORDS)
    with pytest.raises(bu.InputError, match="no sheet 'West': it has 'North'"):
        bu.Advisor.from_log(path, **KEYWORDS, sheet="West")
    with pytest.warns(UserWarning, match="overhaul where wear is 0"):
        advisor = bu.Advisor.from_log(path, **KEYWORDS, sheet="north", allowed="Rules")
    assert advisor.log.rows == 120
