"""One table from every source, and the example workbook against its true model."""

import csv
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

import bayes_ucbvi as bu
from bayes_ucbvi.base import limits
from bayes_ucbvi.cli import main
from bayes_ucbvi.files import delimited, sheet, sources
from bayes_ucbvi.files.header import Wanted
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
    ours, expected = (bu.Advisor.from_log(each, **KEYWORDS) for each in (given, plain))
    assert steps(ours) == steps(expected) and len(steps(ours)) > 100
    assert ours.log.columns.keys() == expected.log.columns.keys()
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
    assert found["verdict"] == "switch"
    assert found["gain"][0] < gain < found["gain"][1]
    assert gain > 0.8 * (bu.solve(mdp).value - before)
    worths = [change["worth"] for change in found["changes"]]
    assert worths == sorted(worths, reverse=True) and sum(worths) == pytest.approx(gain, rel=0.2)
    assert found["advice"][0]["try_next"] != "overhaul"  # of a new press: few rows, but a sure loss
    assert "per machine per month" in page.read_text("utf-8")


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


def test_a_model_takes_the_same_sources_and_any_titles(tmp_path, capsys):
    with (EXAMPLES / "machine_model.csv").open() as file:
        header, *rows = csv.reader(file)
    expected = bu.MDP.load(EXAMPLES / "machine_model.csv", 6, "good")
    published = ["idstatefrom", "idaction", "idstateto", *header[3:]]
    path = workbook(tmp_path / "a.xlsx", Model=[["Title"], published, *rows])
    assert bu.MDP.load(path, 6, "good") == expected
    frame = pd.DataFrame(rows, columns=["von", *header[1:]])
    assert bu.MDP.load(frame, 6, "good", columns={"state": "von"}) == expected
    frame.to_parquet(path := tmp_path / "a.parquet")
    words = ["solve", str(path), "--horizon", "6", "--initial-state", "good"]
    assert main(words) == 2 and "--column" in capsys.readouterr().err
    assert main([*words, "--column", "state=von"]) == 0 and "504.2" in capsys.readouterr().out


def test_a_workbook_too_large_is_refused_before_it_is_read(tmp_path, monkeypatch):
    with xlsxwriter.Workbook(far := tmp_path / "far.xlsx") as book:
        page = book.add_worksheet()
        page.write("A1", 1), page.write("XFD1048576", 1)
    with pytest.raises(bu.InputError, match="spans 17,179,869,184 cells"):
        bu.Advisor.from_log(far)
    monkeypatch.setattr(limits, "WORKBOOK_BYTES", 10**5)
    with pytest.raises(bu.InputError, match=r"unpacks to .* and the limit is 100,000"):
        bu.Advisor.from_log(EXAMPLES / "fleet.xlsx")
    repeated = workbook(tmp_path / "a.xlsx", One=[["long" * 1000]] * 100)
    with pytest.raises(bu.InputError, match="bytes of text"):
        bu.Advisor.from_log(repeated)


@pytest.mark.parametrize("name", ["a.xlsx", "a.ods", "a.parquet"])
def test_a_damaged_file_is_named(tmp_path, name):
    path, whole = tmp_path / name, (EXAMPLES / "fleet.xlsx").read_bytes()
    for content in b"", b"state,action\n", whole[:9000], whole[:5000] + bytes(99) + whole[5099:]:
        path.write_bytes(content)
        with pytest.raises(bu.InputError, match=f"{name} is damaged"):
            bu.Advisor.from_log(path, **KEYWORDS)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("letter.txt", "Dear all")
    with pytest.raises(bu.InputError, match=f"{name} is damaged"):
        bu.Advisor.from_log(path, **KEYWORDS)


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_long_csv_reads_as_the_csv_module_reads_it(tmp_path, monkeypatch, end):
    monkeypatch.setattr(sheet, "BATCH", 3)
    monkeypatch.setattr(delimited, "_CELLS_AT_ONCE", 60)
    rng = np.random.default_rng(0)
    common = ["", "a", "é€", "12345678", "123456789", "12345678é", "x" * 64, "a b "]
    cells = np.array([*common, "y" * 65, 'say "a"', "a,b", "two\nlines"], object)
    rows = [[str(i), *rng.choice(cells, 2, p=[0.124] * 8 + [0.002] * 4)] for i in range(2000)]
    with (path := tmp_path / "a.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator=end).writerows([["a", "b", "c"], *rows])
    found = sources.read_sheet(path, Wanted(["a", "b", "c"])).columns.values()
    assert [[c.texts[c.codes[i]] for c in found] for i in range(2000)] == rows
    assert all(column.rows.tolist() == [*range(2, 2002)] for column in found)
