"""Paired differences and the LaTeX table."""

import numpy as np
import pytest
import scipy.stats

import bayes_ucbvi as bu
from bayes_ucbvi.cli import main
from bayes_ucbvi.files import latex
from bayes_ucbvi.study.store import Entry, RunState


def study_of(totals, model="m"):
    """From each algorithm's regret by seed, for runs of one episode that earn 100 less that."""
    entries, runs = [], {}
    for name, by_seed in totals.items():
        entries.append(Entry(model, name, 1, tuple(by_seed), name, {"horizon": 1}))
        for seed, total in by_seed.items():
            runs[name, seed] = RunState(np.array([total], float), np.array([100.0 - total]))
    return bu.Study(entries, runs)


def test_a_difference_is_students_paired_interval():
    algorithms = {"PSRL": bu.PSRL(), "UCBVI": bu.UCBVI()}
    study = bu.compare({"m": "river-swim"}, algorithms, 30, 6, workers=1)
    for options, values in (
        ({}, lambda name: study.regret("m", name).sum(1)),
        ({"final": True}, lambda name: study.regret("m", name)[:, -3:].mean(1)),
        ({"measure": "returns"}, lambda name: study.returns("m", name).mean(1)),
    ):
        (row,) = study.differences("PSRL", 0.9, **options)
        expected = scipy.stats.ttest_rel(values("UCBVI"), values("PSRL")).confidence_interval(0.9)
        assert (row["low"], row["high"]) == pytest.approx(tuple(expected))


def test_runs_are_paired_by_their_seed_and_not_their_place():
    study = study_of({"a": {0: 10, 1: 20, 2: 30, 3: 40}, "b": {3: 41, 1: 17, 0: 8}, "c": {9: 1}})
    (row,) = study.differences("a")
    assert (row["seeds"], row["wins"], row["losses"]) == (3, 2, 1)
    assert row["difference"] == pytest.approx(-4 / 3)
    (row,) = study.differences("a", measure="returns")
    assert (row["difference"], row["wins"]) == (pytest.approx(4 / 3), 2)
    with pytest.raises(bu.InputError, match="against must be one of a, b, c"):
        study.differences("d")


@pytest.mark.parametrize("other", [{0: 3}, {0: 3, 1: 4}, {0: 1, 1: 2}])
def test_seeds_that_show_no_spread_give_no_interval(other):
    (row,) = study_of({"a": {0: 1, 1: 2}, "b": other}).differences("a")
    assert row["low"] is row["high"] is None


def test_the_table_holds_each_mean_and_difference(tmp_path):
    # Student's 97.5% point for two degrees of freedom is 4.303.
    study = study_of({"a_1": {0: 1000, 1: 1001, 2: 1002}, "b": {0: 1003, 1: 1005, 2: 1007}}, "50%")
    table = study.to_latex(tmp_path / "table.tex", against="a_1")
    assert table == (tmp_path / "table.tex").read_text()
    assert table.splitlines()[3:7] == [
        r"model & algorithm & seeds & total regret & 95\% interval & minus a\_1 & 95\% interval \\",
        r"\midrule",
        r"50\% & a\_1 & 3 & $1{,}001.0$ & $[998.5,\ 1{,}003.5]$ &  &  \\",
        r" & b & 3 & $1{,}005.0$ & $[1{,}000.0,\ 1{,}010.0]$ & $4.0$ & $[1.5,\ 6.5]$ \\",
    ]


def test_rounding_never_moves_an_end_of_an_interval_to_zero():
    assert latex.estimates([(16.2, 0.04, 32.36)]) == [("$16.20$", r"$[0.04,\ 32.36]$")]
    assert latex.estimates([(0.0, None, None)]) == [("$0$", "--")]


@pytest.mark.parametrize(
    ("typed", "written"),
    [
        (r"\input{x}", r"{\textbackslash}input\{x\}"),
        ("$a^^5c$ & #1", r"\$a{\textasciicircum}{\textasciicircum}5c\$ \& \#1"),
        ("[1]--ε\n", r"{[}1]-{}-\ensuremath{\varepsilon}{\textbackslash}n"),
        ('é|ж"', r"é{\textbar}ж\texttt{\char34}"),
    ],
)
def test_names_stay_text(typed, written):
    assert latex.text(typed) == written


def test_the_command_prints_regrets_returns_and_differences(tmp_path, capsys):
    command = "compare chain Blackjack-v1 -a psrl -a ucbvi --horizon 5 --reward-range -1 1"
    flags = f"--episodes 5 --workers 1 --out {tmp_path} --against"
    assert main(f"{command} {flags} rlsvi".split()) == 2
    assert list(tmp_path.iterdir()) == []
    assert main(f"{command} {flags} psrl".split()) == 0
    titles = [line for line in capsys.readouterr().out.splitlines() if "interval" in line]
    assert [title.split(":")[0] for title in titles] == [
        "Total regret",
        "Mean return",
        "Minus psrl, paired by seed",
    ]
    assert "minus psrl" in (tmp_path / "summary.tex").read_text()
    assert (tmp_path / "regret.pdf").read_bytes()[:4] == b"%PDF"
