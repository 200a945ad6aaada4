"""Workbooks, frames and Parquet files, with the features that their readers hide."""

import csv
import gzip
import zipfile
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter
from odf import opendocument, table, text

import bayes_ucbvi as bu
from bayes_ucbvi.files import dates, labels, values
from bayes_ucbvi.files.header import Wanted
from bayes_ucbvi.files.sources import read_sheet

pytestmark = pytest.mark.filterwarnings("error")

TESTS = Path(__file__).parents[1]
EXAMPLES = TESTS.parent / "examples"
HEADER = ["state", "action", "next_state", "probability", "reward"]
MODEL = [["a", "go", "b", 1, 1500], ["a", "stay", "a", 1, 600], ["b", "go", "a", 1, 2.125]]


def cells(source, *names, **keywords):
    sheet = read_sheet(source, Wanted(names), **keywords)
    return [sheet.columns[name].cells() for name in names]


@pytest.fixture
def workbook(tmp_path):
    def write(rows, edit=lambda page: None):
        with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
            page = book.add_worksheet()
            for number, row in enumerate(rows):
                page.write_row(number, 0, row)
            edit(page)
        return path

    return write


def rewritten(path, old, new):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert any(old in part for part in parts.values())
    with zipfile.ZipFile(path, "w") as archive:
        for name, part in parts.items():
            archive.writestr(name, part.replace(old, new))
    return path


def open_document(path, rows, hidden=()):
    """A cell is its text, None where a merged one covers it, or its attributes."""
    book, page = opendocument.OpenDocumentSpreadsheet(), table.Table(name="R&D")
    for number, row in enumerate(rows, 1):
        line = table.TableRow(visibility="collapse" if number in hidden else "visible")
        for cell in row:
            given = dict(cell) if isinstance(cell, dict) else {"text": cell}
            if shown := given.pop("text", None):
                (element := table.TableCell(valuetype="string", **given)).addElement(
                    text.P(text=shown)
                )
            else:
                element = table.TableCell(**given) if given else table.CoveredTableCell()
            line.addElement(element)
        page.addElement(line)
    book.spreadsheet.addElement(page)
    book.save(path)
    return path


def test_a_title_merged_over_two_subtitles(workbook, tmp_path):
    rows = [["Fleet"], ["Job", "Profit", None, "Wear"], [None, "Plan", "Actual", "mm"]]
    rows += [["run", 1, 2, 3], ["fix", 4, 5, 6]]
    with (plain := tmp_path / "a.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    levels = [("Job", ""), ("Profit", "Plan"), ("Profit", "Actual"), ("Wear", "mm")]
    frame = pd.DataFrame(rows[3:], columns=pd.MultiIndex.from_tuples(levels))
    frame.to_csv(tmp_path / "b.csv")
    merged = workbook(rows, lambda page: page.merge_range("B2:C2", "Profit"))
    for source in merged, plain, frame, tmp_path / "b.csv":
        for title in "actual", "Profit Actual", "actual_profit":
            sheet = read_sheet(source, Wanted(["job", title, "wear"]))
            assert [list(x) for x in values.numbers(sheet, title, "wear")] == [[2, 5], [3, 6]]
            assert [column.name for column in sheet.others] == ["Profit Plan"]
        with pytest.raises(bu.InputError, match="name one of Profit Plan, Profit Actual"):
            cells(source, "job", "profit")


def test_an_xls_file_may_hold_text_or_a_newer_workbook(workbook, tmp_path):
    workbook([["job", "x"], ["a", 1]]).rename(path := tmp_path / "a.xls")
    assert cells(path, "job") == [["a"]]
    path.write_text("job\tx\nb\t1\n")
    assert cells(path, "job") == [["b"]]


def test_rows_that_were_never_split_into_cells_are_named(workbook, tmp_path):
    (quoted := tmp_path / "a.csv").write_text('"job,x"\n"a,1"\n')
    for path in workbook([["job;x"], ["a;1"]]), quoted:
        with pytest.raises(bu.InputError, match=r"each row in one cell.*Text to Columns"):
            cells(path, "job", "x")


def test_a_blank_template_is_not_a_second_table(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
        for cells_of_sheet in ["job"], ["job", "run"]:
            book.add_worksheet().write_column("A1", cells_of_sheet)
    assert cells(path, "job") == [["run"]]


def test_a_first_row_of_words_is_not_taken_for_subtitles(workbook):
    path = workbook([["job", "profit"], ["run", "pending"], ["run", 1], ["fix", 2]])
    assert cells(path, "job", "profit")[1] == ["pending", 1, 2]
    path = workbook([["wear", "load", "job"], ["any", None, "fix"], [4, "heavy", "run"]])
    assert cells(path, "job") == [["fix", "run"]]


def test_text_cells_with_thousands_beside_number_cells(workbook):
    def rewards(*given):
        path = workbook([["x"], *([cell] for cell in given)])
        return values.numbers(read_sheet(path, Wanted(["x"])), "x")[0].tolist()

    assert rewards("1.500 €", "600 €", 2.125) == [1500, 600, 2.125]
    assert rewards("1,5", 2.125) == [1.5, 2.125]
    with pytest.raises(bu.InputError, match=r"'1\.500' is ambiguous"):
        rewards("1.500", 2.5)


@pytest.mark.parametrize("title", ["terminated", "done"])
@pytest.mark.parametrize(("value", "cause"), [("#N/A", "'#N/A' is not true"), ("", "never calc")])
def test_an_end_flag_with_no_value_is_not_false(workbook, title, value, cause):
    rows = [[*HEADER, title], *([*row, False] for row in MODEL)]
    path = workbook(rows, lambda page: page.write_formula("F3", "=A1=1", None, value))
    with pytest.raises(bu.InputError, match=rf"({cause}|UNCALCULATED).*row 3"):
        bu.MDP.load(path, 2, "a")


def test_a_placeholder_is_not_a_formulas_value(workbook):
    path = workbook([HEADER, *([*row[:4], "=5*300"] for row in MODEL)])
    with pytest.raises(bu.InputError, match=r"reward is a formula that was never calc.*row 2"):
        cells(path, *HEADER)
    assert cells(path, "state") == [["a", "a", "b"]]
    as_excel_saves = rewritten(path, b' fullCalcOnLoad="1"', b"")
    assert cells(as_excel_saves, "reward") == [[0, 0, 0]]


def test_formulas_with_values_and_a_total_with_none_are_read(workbook):
    def formulas(page):
        page.write_formula("B2", "=1-1", None, 0), page.write_formula("B3", "=1+1", None, 2)

    assert cells(workbook([["job", "x"], ["a"], ["b"]], formulas), "job", "x")[1] == [0, 2]
    sheet = read_sheet(workbook([["job", "x"], ["a", 1], [None, "=SUM(B2)"]]), Wanted(["job", "x"]))
    assert values.missing(sheet.columns["x"]).tolist() == [False, True]


def test_hidden_rows_are_read_and_counted_and_merged_cells_filled(workbook, tmp_path):
    def edit(page):
        page.merge_range("A2:A3", "a"), page.set_row(2, options={"hidden": True})

    rows = [["unit", "job"], [{"text": "a", "numberrowsspanned": 2}, "x"], [None, "y"], ["b", "z"]]
    excel = workbook([rows[0], [None, "x"], *rows[2:]], edit)
    for path in excel, open_document(tmp_path / "a.ods", rows, hidden=[3]):
        assert cells(path, "unit", "job") == [["a", "a", "b"], ["x", "y", "z"]]
        assert read_sheet(path, Wanted(["job"])).hidden.tolist() == [False, True, False]


def test_an_open_document_formula_with_no_value(tmp_path):
    path = open_document(tmp_path / "a.ods", [["job", "x"], ["a", {"formula": "of:=1+1"}]])
    with pytest.raises(bu.InputError, match=r"x is a formula that was never calc.*row 2"):
        cells(path, "job", "x")


def test_a_table_away_from_the_corner_keeps_its_row_numbers(workbook):
    path = workbook([[], [], [None, None, *HEADER], *([None, None, *row] for row in MODEL)])
    assert read_sheet(path, Wanted(HEADER)).any_column.rows.tolist() == [4, 5, 6]


def test_a_model_is_the_same_from_every_source(workbook, tmp_path):
    plain = EXAMPLES / "machine_model.csv"
    frame = pd.read_csv(plain)
    frame.to_parquet(tmp_path / "parts", partition_cols=["action"])
    frame.set_index("state").to_parquet(tmp_path / "a.parquet")
    frame.to_excel(tmp_path / "a.ods", engine="odf")
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(plain.read_bytes()))
    (tmp_path / "aligned.txt").write_text(frame.to_string(index=False))
    frame.set_axis(frame.index + 1).to_csv(tmp_path / "r.txt", sep=" ", index_label=False)
    published = ["idstatefrom", "idaction", "idstateto", *HEADER[3:]]
    workbook([["Title"], published, *frame.to_numpy().tolist()])
    typed = frame.convert_dtypes().astype({"action": "category"})
    polars = pl.from_pandas(frame).with_columns(pl.col("state").cast(pl.Categorical))
    in_memory = typed, polars, polars.lazy(), pa.table(frame), frame.to_dict("records")
    for source in *tmp_path.iterdir(), TESTS / "data/model-v1.xls", *in_memory:
        assert bu.MDP.load(source, 6, "good") == bu.MDP.load(plain, 6, "good"), source


def test_what_pandas_keeps_in_metadata_survives_parquet(tmp_path):
    wear = pd.Categorical(["high", "low", "mid"], ["low", "mid", "high"], ordered=True)
    frame = pd.DataFrame({"wear": wear, "took": pd.to_timedelta([30, 90, 1500], "m")})
    frame.index.name = "step"
    weeks = frame.assign(week=pd.period_range("2024-01-01", periods=3, freq="W"))
    frame.to_parquet(tmp_path / "a.parquet"), weeks.to_parquet(tmp_path / "b.parquet")
    polars = pl.from_pandas(frame.reset_index()).cast({"wear": pl.Enum(list(wear.categories))})
    for source in frame, polars, tmp_path / "a.parquet", weeks, tmp_path / "b.parquet":
        sheet = read_sheet(source, Wanted(["step", "wear", "took"], ["week"]))
        assert sheet.columns["step"].cells() == [0, 1, 2]
        assert labels.numbered([sheet.columns["wear"]])[1] == ("low", "mid", "high")
        assert values.numbers(sheet, "took")[0].tolist() == [0.5, 1.5, 25]
    first = (date(2024, 1, 1) - date(1970, 1, 1)).total_seconds()
    assert dates.moments(sheet.columns["week"], None).local[0] == first


def test_durations_in_a_workbook_are_hours(tmp_path):
    with xlsxwriter.Workbook(
        path := tmp_path / "a.xlsx", {"default_date_format": "[h]:mm"}
    ) as book:
        book.add_worksheet().write_column("A1", ["x", timedelta(minutes=90), timedelta(hours=30)])
    assert values.numbers(read_sheet(path, Wanted(["x"])), "x")[0].tolist() == [1.5, 30]


def test_whole_rows_are_kept_on_request(workbook):
    path = workbook([["Title"], ["name", "age", None], ["Al", 3], [], ["Cy", None, "new"]])
    assert cells(path, "age") == [[3]]
    for required in ["age"], []:
        found = [c.cells() for c in read_sheet(path, Wanted(required, whole_rows=True)).in_order()]
        assert found == [["Al", "Cy"], [3, ""], ["", "new"]]


def test_other_columns_may_hold_anything():
    odd = {"list": [[1], [2, 3]], "map": [{"a": 1}, None], "bytes": [b"\xff", b""]}
    for source in odd | {"x": [1, 2]}, pd.DataFrame(odd).assign(x=[1, 2]):
        assert len(read_sheet(source, Wanted(["x"])).others) == 3
    assert cells(pl.DataFrame(odd | {"x": [2**60 + 1, None]}), "x") == [[str(2**60 + 1)]]


def test_a_workbook_too_large_is_refused_before_it_is_read(workbook):
    with pytest.raises(bu.InputError, match="spans 17,179,869,184 cells"):
        cells(workbook([[1]], lambda page: page.write("XFD1048576", 1)), "x")
    with pytest.raises(bu.InputError, match="bytes of text"):
        cells(rewritten(workbook([["long"] * 10] * 60), b"long", b"x" * 10**6), "x")


@pytest.mark.parametrize("name", ["a.xlsx", "a.ods", "a.parquet", "a.csv.gz"])
def test_a_damaged_file_is_named(tmp_path, name):
    path, whole = tmp_path / name, (EXAMPLES / "fleet.xlsx").read_bytes()
    for content in b"state,action\n", whole[:9000], whole[:5000] + bytes(99) + whole[5099:]:
        path.write_bytes(content)
        with pytest.raises(bu.InputError, match=f"^{name} is damaged"):
            cells(path, "x")
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("letter.txt", "Dear all")
    with pytest.raises(bu.InputError, match=f"^{name} is damaged"):
        cells(path, "x")


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("odd", [[], ['say "a"', "a,b"], ["two\nlines", 'a, "b"']])
def test_a_csv_reads_as_the_csv_module_wrote_it(tmp_path, end, odd):
    rng, texts = (
        np.random.default_rng(0),
        np.array(["", "a", "é€", "NA", "007", "a b ", *odd], object),
    )
    rows = [[str(i), *rng.choice(texts, 2)] for i in range(500)]
    with (path := tmp_path / "a.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator=end).writerows([["a", "b", "c"], *rows])
    assert list(map(list, zip(*cells(path, "a", "b", "c"), strict=True))) == rows
    assert read_sheet(path, Wanted(["a"])).any_column.rows.tolist() == [*range(2, 502)]
