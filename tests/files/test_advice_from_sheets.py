"""One log, saved in the ways that spreadsheets spoil it, gives the advice of the clean one."""

from datetime import datetime

import numpy as np
import pandas as pd
import pytest

import bayes_ucbvi as bu

ROLES = {"state": "wear", "action": "job", "reward": "profit", "unit": "machine", "time": "day"}


def fleet(days):
    """A run may wear a machine, and a service mends it."""
    rng, rows = np.random.default_rng(0), []
    for machine in range(3):
        worn = False
        for day in days:
            job = rng.choice(["run", "service"])
            profit = 600 if job == "service" else 700 if worn else 1500
            rows.append((machine, day, 0.1 if worn else 0.0, job, profit))
            worn = job == "run" and (worn or rng.random() < 0.5)
    return pd.DataFrame(rows, columns=["machine", "day", "wear", "job", "profit"])


def steps(table, **roles):
    advisor = bu.Advisor.from_log(table, **ROLES | roles)
    seen = advisor.transitions
    return advisor.log.period, np.c_[seen.state, seen.action, seen.reward, seen.next_state].tolist()


CLEAN = fleet(pd.date_range("2024-01-01", "2024-04-30"))
FORMS = {
    "weekdays": {"day": CLEAN.day.dt.strftime("%a %d/%m/%Y")},
    "year first": {"day": CLEAN.day.dt.strftime("%y-%m-%d")},
    "packed": {"day": CLEAN.day.dt.strftime("%d%m%Y").astype(int)},
    "half converted": {
        "day": [
            f"{d:%d/%m/%Y}" if d.day > 12 else datetime(d.year, d.day, d.month) for d in CLEAN.day
        ]
    },
    "thousands": {"profit": CLEAN.profit.map(lambda profit: f"{profit:,} €".replace(",", "."))},
    "durations": {"profit": [f"{profit}:00:00" for profit in CLEAN.profit]},
    "computed": {"wear": CLEAN.wear.mask((CLEAN.wear > 0) & (CLEAN.index % 2 == 0), 1 - 0.9)},
}


@pytest.mark.parametrize("form", FORMS)
def test_a_spoiled_workbook_has_the_clean_steps(tmp_path, form):
    CLEAN.assign(**FORMS[form]).to_excel(tmp_path / "a.xlsx", index=False, engine="xlsxwriter")
    assert steps(tmp_path / "a.xlsx") == steps(CLEAN)


def test_working_days_at_midnight_east_of_greenwich_keep_their_fridays():
    plain = fleet(pd.bdate_range("2024-03-01", "2024-04-30"))
    period, found = steps(plain.assign(day=plain.day.dt.tz_localize("Europe/Berlin")))
    assert (period, found) == steps(plain) and period == "working day"
    assert len(found) >= len(plain) - 3


def test_weekly_periods_are_weeks():
    plain = fleet(pd.date_range("2024-01-01", periods=20, freq="7D"))
    assert steps(plain.assign(day=plain.day.dt.to_period("W"))) == steps(plain)


def test_a_report_does_not_replace_its_log(tmp_path):
    CLEAN.to_excel(path := tmp_path / "fleet.xlsx", engine="xlsxwriter")
    before = path.read_bytes()
    with pytest.raises(bu.InputError, match="is an input"):
        bu.Advisor.from_log(path, **ROLES).report(path)
    assert path.read_bytes() == before


def test_a_report_names_its_log_without_the_folder(tmp_path):
    CLEAN.head(60).to_csv(path := tmp_path / "fleet.csv", index=False)
    bu.Advisor.from_log(path, **ROLES).report(page := tmp_path / "page.html")
    assert "fleet.csv" in page.read_text("utf-8") and tmp_path.name not in page.read_text("utf-8")
