"""A CSV file as spreadsheets and people really save it."""

import random

import pytest

import bayes_ucbvi as bu
from bayes_ucbvi.files import end_flags, labels, values
from bayes_ucbvi.files.header import Wanted
from bayes_ucbvi.files.sources import read_sheet
from bayes_ucbvi.files.tables import escape, unescape

pytestmark = pytest.mark.filterwarnings("error")

HEADER = "episode,step,state,action,reward,next_state,terminated"
ROWS = [
    "1,0,good,run,10.5,usé,false",
    "1,1,usé,repair,-1200.25,good,false",
    "2,0,good,run,1000,broken,true",
]
CLEAN = "\n".join([HEADER, *ROWS, ""])
EXPECTED = [
    (0, 0, "good", "run", 10.5, "usé", False),
    (0, 1, "usé", "repair", -1200.25, "good", False),
    (1, 0, "good", "run", 1000, "broken", True),
]


@pytest.fixture
def read(tmp_path):
    def transitions(text):
        (tmp_path / "log.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        *required, optional = HEADER.split(",")
        sheet = read_sheet(tmp_path / "log.csv", Wanted(required, [optional]))
        columns, (reward,) = sheet.columns, values.numbers(sheet, "reward")
        _, states, (state, after) = labels.numbered([columns["state"], columns["next_state"]])
        _, actions, (action,) = labels.numbered([columns["action"]])
        times = labels.ranks(columns["episode"]), values.steps(sheet)[0]
        rows = zip(*times, state, action, reward, after, end_flags.terminated(sheet), strict=True)
        return sorted(
            (e, t, states[s], actions[a], r, states[n], x) for e, t, s, a, r, n, x in rows
        )

    return transitions


def each_row(change):
    return "".join(",".join(change(row.split(","))) + "\n" for row in [HEADER, *ROWS])


GERMAN = CLEAN.replace(",", ";").replace(".", ",")
FORMS = {
    "clean": CLEAN,
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "CR CR LF": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": GERMAN.replace(";", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN.replace("true", "WAHR").replace("false", "FALSCH"),
    "thousands points": GERMAN.replace("1200", "1.200").replace("1000", "1.000"),
    "thousands spaces": GERMAN.replace("1200,25", "1\u202f200,25\xa0€"),
    "thousands commas": CLEAN.replace("1000", '"1,000"'),
    "quoted decimal commas": each_row(lambda row: [f'"{c.replace(".", ",")}"' for c in row]),
    "money": CLEAN.replace("-1200.25", '"($1,200.25)"').replace("10.5", "$10.50"),
    "typographic minus": CLEAN.replace("-", "\u2212"),
    "trailing minus": CLEAN.replace("-1200.25", "1200.25-"),
    "exponents": CLEAN.replace("1000", "1.00E+03"),
    "titles as words": CLEAN.replace(HEADER, HEADER.replace("_", " ").title()),
    "units and a wrapped title": CLEAN.replace("reward,next_state", 'Reward (€),"Next\nState"'),
    "spaces": each_row(lambda row: [f" {cell} " for cell in row]),
    "empty rows": CLEAN.replace("\n", "\n\n  \n,,,,,,\n"),
    "only full empty rows": CLEAN + ",,,,,,\n" * 3,
    "a title": 'Press "B" trials; state, action and more,,\nState:,draft\n\n' + CLEAN,
    "a separator line": "sep=;\n" + GERMAN,
    "columns reversed": each_row(reversed),
    "other columns": each_row(lambda row: ["", *row, '"a, b"', ""]),
    "a row of units": CLEAN.replace("\n", "\n-,-,-,-,EUR,-,-\n", 1),
    "group titles": "When,,What,,Result,,\n" + CLEAN,
    "a space before a quote": CLEAN.replace(",1000,", ', "1,000",'),
    "parted by spaces": "# " + CLEAN.replace(",", "  "),
    "rows reversed": "\n".join([HEADER, *ROWS[::-1]]),
    "two exports pasted": "\n".join([HEADER, *ROWS[:2], HEADER.upper(), ROWS[2]]),
    "steps from 1": CLEAN.replace("1,1,", "1,2,").replace(",0,", ",1,"),
    "named episodes": CLEAN.replace("\n1,", "\nweek 9,").replace("\n2,", "\nweek 10,"),
    "yes and no in German": CLEAN.replace("false", "Nein").replace("true", "ja"),
    "blank for false": CLEAN.replace(",false", "").replace("true", "Yes"),
    "decomposed accents": CLEAN.replace("é", "e\u0301", 1),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_result(read, form):
    assert read(FORMS[form]) == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "log.csv is empty"),
        (HEADER, "log.csv has no rows"),
        ("\n".join(ROWS), "log.csv has no header"),
        pytest.param("\0" * 10**6, "log.csv has no header", id="no line ends"),
        ("title\n" + CLEAN.replace("reward", "gain"), r"no column reward.*log.csv, row 2"),
        (CLEAN.replace("terminated", "State"), "more than one column state"),
        (CLEAN.encode("cp1252"), "not UTF-8 text, near .*save it as CSV UTF-8"),
        (CLEAN.encode("utf-16"), "not UTF-8 text"),
        (CLEAN.replace("1000", "n/a"), r"reward 'n/a' is not a number \(.*log.csv, row 4\)"),
        ("title\n\n" + CLEAN.replace("1000", "NaN"), r"'NaN' is not a number .*row 6"),
        (CLEAN.replace("1000", "1e999"), "'1e999' is not a number"),
        (CLEAN.replace("1000", "10²"), "is not a number"),
        (CLEAN.replace("1000", "--1"), "is not a number"),
        (CLEAN.replace("1000", "-1-"), "is not a number"),
        (CLEAN.replace("1000", ""), r"reward is empty .*row 4"),
        (CLEAN.replace("repair", " "), r"action is empty .*row 3"),
        (CLEAN.replace("\n2,", "\n,"), r"episode is empty .*row 4"),
        (CLEAN.replace("true", "maybe"), r"terminated 'maybe' is not true or false.*row 4"),
        (CLEAN.replace("1,1,", "1,1.5,"), r"step '1.5' is not a whole number.*row 3"),
        (CLEAN.replace("1,1,", "1,-1,"), "step '-1' is not a whole number"),
        (CLEAN.replace("1,1,", "1,1e30,"), r"may be a slip, as no row has step 1 .*row 3"),
        (CLEAN.replace(",0,", ",5,").replace("1,1,", "1,6,"), "must start at 0 or 1"),
        (CLEAN.replace("10.5", "10,5"), r"8 cells and the header has 7.*row 2"),
        (CLEAN.replace("repair", '"repair'), r"quotes are wrong.*row 3"),
        (CLEAN[:-14], r"next_state is empty .*row 4"),
        (CLEAN + "Yhteensä,0,,,12,,", r"state is empty .*row 5\): if that row holds totals"),
        (CLEAN.replace("repair", "#REF!"), "action '#REF!' is a spreadsheet's error.*row 3"),
        (CLEAN.replace("repair", "\u3003"), "action .* may stand for the cell above.*row 3"),
        (CLEAN.replace("terminated", "final"), "final may say which outcomes end"),
        (CLEAN.replace("repair", "").replace(",", " "), "6 cells and the header has 7.*row 3"),
        (CLEAN.replace("false", '"false'), "quotes are wrong.*row 2"),
        (CLEAN.replace("10.5", "NaN"), r"'NaN' is not a number(?!.*units).*row 2"),
        (GERMAN.replace("1000", "0.5"), "lacks the decimal"),
        ("\n".join([HEADER, '1,0,a,b,"1,250",a,0']), r"'1,250' is ambiguous.*row 2"),
        ("\n".join([HEADER, "1,0,a,b,1.250,a,0"]).replace(",", ";"), "'1.250' is ambiguous"),
    ],
)
def test_a_bad_file_names_the_row_and_the_cause(read, text, message):
    with pytest.raises(bu.InputError, match=message):
        read(text)


def test_evenly_spaced_steps_follow_one_another(read):
    rows = [f"1,{minute},a,b,{minute},a,0" for minute in (0, 15, 30, 45)]
    assert [row[1] for row in read("\n".join([HEADER, *rows]))] == [0, 1, 2, 3]


def test_three_decimals_with_the_separators_usual_mark_are_decimals(read):
    text = "\n".join([HEADER, "1,0,a,b,1.250,a,0"])
    assert read(text)[0][4] == read(text.replace(",", ";").replace(".", ","))[0][4] == 1.25


@pytest.mark.parametrize(
    "slip", ["Good", "good.", "**good**", "<b>good</b>&nbsp;", "\x1b[32mgood\x1b[0m", "good\0"]
)
def test_a_label_takes_its_commonest_spelling(read, slip):
    with pytest.warns(UserWarning, match="spellings are merged: .* as 'good'"):
        assert read(CLEAN.replace("2,0,good", f"2,0,{slip}")) == EXPECTED


def test_the_first_bad_row_is_named_far_into_a_long_file(read):
    rows = [f"{row},0,a,b,{row},a,0" for row in range(2, 40_000)]
    rows[20_000:20_002] = "", '0,0,a,"b\nc",0,a,0'
    rows[30_000:30_002] = "0,0,a,b,zero,a,0", "0,0,a,b,a,a,0"
    with pytest.raises(bu.InputError, match=r"'zero' is not a number .*row 30002\)"):
        read("\n".join([HEADER, *rows]))


def test_escaping_disarms_formulas_and_can_be_undone():
    rng = random.Random(0)
    for _ in range(3000):
        text = "".join(rng.choices("'=+-@\t a1", k=rng.randrange(5)))
        assert unescape(escape(text)) == text
        assert not escape(text).lstrip().startswith(("=", "+", "@", "-a"))
