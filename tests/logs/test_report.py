"""The report, the advice as a workbook, and users' text in both."""

import html
import re
import shutil
import zipfile
from types import SimpleNamespace

import numpy as np
import pytest
import xlsxwriter
from python_calamine import CalamineWorkbook

import advisor_toys as toys
import bayes_ucbvi as bu
from bayes_ucbvi.advisor.findings import of_episodes
from bayes_ucbvi.cli import main
from bayes_ucbvi.core.problem import Problem
from bayes_ucbvi.core.transitions import Transitions
from bayes_ucbvi.report import write
from log_samples import EXAMPLES, FLEET, KEYWORDS, table, written

SCRIPT, FORMULA, MATHS = "<script>document.title='ran'</script>", "=1+1", "$x^$"
ODD = {"run": SCRIPT, "service": FORMULA, "overhaul": MATHS, "light": '"><img src=x>'}
ODD |= {"heavy": "http://example.org/" + "long" * 30}
ODD_ROWS = [[ODD.get(cell, cell) for cell in row] for row in FLEET["records"]()]
ODD_TITLES = ["machine", "date", "<b>wear", "=load", "{{job}}", "</title>profit"]
ODD_KEYWORDS = KEYWORDS | {"state": ODD_TITLES[2:4], "action": "{{job}}", "reward": ODD_TITLES[5]}


@pytest.fixture(scope="module")
def odd():
    return bu.Advisor.from_log(table(ODD_ROWS, ODD_TITLES), **ODD_KEYWORDS)


def headings(page):
    return [html.unescape(text) for text in re.findall(r"<h[12]>(.*?)</h", page)]


def test_the_report_opens_with_the_verdict_and_the_gain_that_improve_gives():
    rows = [[*row[:5], 5000 - row[5]] for row in FLEET["records"]()]
    log = table(rows, "press,date,wear,load,job,cost ($)")
    keywords = KEYWORDS | {"reward": None, "cost": "cost", "unit": "press"}
    advisor = bu.Advisor.from_log(log, **keywords)
    first, *rest = headings(advisor.report())
    said = re.fullmatch(r"Switch: .* lower cost by about \$(\d+) per press per month\.", first)
    change, page = advisor.improve(), advisor.report()
    assert int(said[1]) == round(change.estimate)
    assert f"from ${np.floor(change.gain[0]):.0f} to ${np.ceil(change.gain[1]):.0f}." in page
    assert rest[:4] == ["The rule", "What to change", "Outcomes by action", "Checks"]
    assert html.escape(str(change.policy)) in page and "would have to explain" in page
    mean = np.mean([row[5] for row in rows if row[4] == "run"])
    assert re.search(rf'run</td>.*"mean cost">\${mean:,.0f}<', page)
    assert headings(advisor.report(margin=1e5))[0].startswith("Keep current practice")


def test_the_released_form_writes_a_report_and_a_workbook(tmp_path):
    page, book = tmp_path / "a.html", tmp_path / "a.xlsx"
    words = ["advise", EXAMPLES / "machine_log.csv", "--report", page, "--out", book]
    assert main(list(map(str, words))) == 0
    assert headings(page.read_text("utf-8"))[0].startswith("Undecided")
    header, *rows = (
        CalamineWorkbook.from_path(book)
        .get_sheet_by_name("Advice", load_merged_cells=False)
        .to_python()
    )
    assert (header[:4], len(rows), rows[-1][0]) == (["step", "state", "now", "advice"], 24, 6)


def test_a_total_with_no_bound_still_gets_a_report():
    advisor = bu.Advisor.from_log(EXAMPLES / "machine_log.csv", horizon=float("inf"))
    assert not re.search(r"\b(nan|inf)\b", advisor.report())


@pytest.mark.parametrize("baseline", [None, lambda state: {"order": 0}])
def test_a_simulators_report_adds_the_learning_curve(baseline):
    advisor = toys.advisor(baseline=baseline)
    assert "Learning curve" not in headings(advisor.report())
    returns = advisor.learn(toys.Shop(), 6, progress=False)
    page = advisor.report()
    heights = np.array(re.findall(r" ([\d.]+)h0", page), float)
    assert heights == pytest.approx(100 * (returns.max() - returns) / np.ptp(returns), abs=0.01)
    assert headings(page)[0].startswith("No verdict") == (baseline is None)


def test_measurements_are_mapped_in_bands():
    advisor = bu.Advisor({"heat": bu.Real(0, 40)}, ["off", "on"], 1, baseline=lambda state: "off")
    for place, heat in enumerate(np.linspace(0, 40, 60)):
        state, action = {"heat": heat}, ["off", "on"][place % 2]
        advisor.observe(0, state, action, (action == "on") * (20 - heat), state)
    advised = advisor.report().split("<figure")[2]
    assert re.search(r"under 7</th>\s*<td[^>]*>on", advised)
    assert re.search(r"33 and over</th>\s*<td[^>]*>off", advised)


def test_labels_stay_text_in_the_sheets_and_the_plot(odd, tmp_path):
    odd.report(book := tmp_path / "a.xlsx")
    with zipfile.ZipFile(book) as archive:
        parts = b"".join(archive.read(name) for name in archive.namelist() if "sheets/" in name)
    assert b"<f>" not in parts and b"hyperlink" not in parts
    rows = (
        CalamineWorkbook.from_path(book)
        .get_sheet_by_name("Advice", load_merged_cells=False)
        .to_python()
    )
    assert {SCRIPT, FORMULA, "=load", ODD["heavy"]} <= {cell for row in rows for cell in row}

    log, out = written(tmp_path / "log.csv", ODD_ROWS, ODD_TITLES), tmp_path / "a.csv"
    flags = ["--state", "=load,<b>wear", "--action", "{{job}}", "--reward", ODD_TITLES[5]]
    flags += ["--unit", "machine", "--time", "date", "--out", str(out)]
    assert main(["advise", str(log), *flags]) == 0
    assert "'=1+1" in out.read_text() and not re.search(r'(?m)(^|,)"?=', out.read_text())

    figure = odd.improve().policy.plot(path=tmp_path / "a.png")  # maths that failed would raise
    assert MATHS in [label.get_text() for label in figure.axes[-1].get_yticklabels()]


def test_in_a_browser_it_fits_fetches_nothing_and_runs_nothing(odd, tmp_path):
    from playwright.sync_api import sync_playwright

    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("it needs Chromium or Chrome on the PATH")
    odd.report(path := tmp_path / "report.html")
    with sync_playwright() as driver, driver.chromium.launch(executable_path=program) as browser:
        page, asked = browser.new_page(offline=True), []
        page.on("request", lambda request: asked.append(request.url))
        page.goto(path.as_uri())
        assert asked == [path.as_uri()]
        assert page.title().startswith("Switch") and "</title>profit" in page.title()
        assert page.locator("script, img, a, b").count() == 0
        shown = page.inner_text("body")
        assert all(text in shown for text in (*ODD.values(), *ODD_TITLES[2:]))
        for width, side_by_side in (1280, True), (360, False):
            page.set_viewport_size({"width": width, "height": 700})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            verdict = page.locator("h1").bounding_box()
            assert verdict["y"] + verdict["height"] < 700
            now, advised = (each.bounding_box() for each in page.locator(".policy").all())
            assert (now["y"] == advised["y"]) == side_by_side


@pytest.mark.filterwarnings("ignore:one action")
def test_no_report_replaces_the_log(tmp_path):
    FLEET["write"](path := tmp_path / "fleet.xlsx", FLEET["records"](machines=3, months=5))
    content = path.read_bytes()
    with pytest.raises(bu.InputError, match="is an input"):
        bu.Advisor.from_log(path, **KEYWORDS).report(path)
    assert path.read_bytes() == content


def test_control_characters_are_spelled_out_and_hidden_rows_counted(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([("action", "reward"), *[("x", 0), ("y\u202e", 1)] * 9]):
            sheet.write_row(number, 0, row)
        sheet.set_row(3, options={"hidden": True})
    advisor = bu.Advisor.from_log(path)
    for text in advisor.report(), str(advisor.log):
        assert "\u202e" not in text and "u202e" in text
        assert "18 of 18 rows" in text and "hidden rows are read like the others" in text


def test_a_tuned_rule_shows_each_parameters_effect_and_its_limits():
    problem = Problem.of(range(3), range(3), 1, baseline=lambda state: 0, limits={"short": 0.1})
    data = Transitions.of([0], [[0]], [[1]], [1], [[0]], [False])
    figures = {"gain": (1, 3), "estimate": 2, "headroom": 1, "margin": 0, "verdict": "switch"}
    change = bu.Change(policy=bu.Policy(problem), limits={"short": (0.02, 0.05)}, **figures)
    curve = {"mean": np.array([0, 2, 1]), "low": np.array([-1, 1, 0]), "high": np.array([1, 3, 2])}
    effects = [
        SimpleNamespace(name="level", values=[10, 20, 50], default=10, chosen=20, **curve),
        SimpleNamespace(name="mode", values=[*"abc"], default="a", chosen="b", **curve),
    ]
    page = write(of_episodes(problem, data, change, change.policy, 0.9, effects=effects), None)
    assert "level: 20, now 10" in page and 'd="M0.0 75.0 25.0 25.0 100.0 50.0 "' in page
    assert 'points="0.0 100.0 25.0 50.0 100.0 75.0 100.0 25.0 25.0 0.0 0.0 50.0 "' in page
    assert "M50.0 50.0V0.0" in page and re.search("at most 0.1<.*0.02 to 0.05<.*kept", page)


def test_a_state_of_many_numbers_is_mapped_by_those_that_the_policy_uses():
    states = {f"x{i}": bu.Real(0, 1) for i in range(30)}
    problem = Problem.of(states, ["off", "on"], 1, baseline=lambda x: ["off", "on"][x["x7"] > 0.5])
    rows, zeros = np.random.default_rng(0).random((200, 30)), np.zeros(200)
    data = Transitions.of(zeros, rows, zeros[:, None], zeros, rows, zeros)
    findings = of_episodes(problem, data, None, bu.Policy(problem), 0.9)
    assert len(findings.table.columns) == 4 and ">x7</th>" in write(findings, None)
