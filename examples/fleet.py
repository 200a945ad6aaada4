"""A made-up fleet of presses, whose true model is known. It writes the guide's workbook.

Usage: python examples/fleet.py [fleet.xlsx]
"""

import sys
from datetime import date

import numpy as np
import xlsxwriter

WEAR, LOADS, JOBS = range(5), ["light", "heavy"], ["run", "service", "overhaul"]


def model():
    """Chances `(S, A, S)` and mean profits `(S, A)`. A state is `2 * wear + load`."""
    chances, profits = np.zeros((5, 2, 3, 5, 2)), np.zeros((5, 2, 3))
    for wear, load, job in np.ndindex(profits.shape):
        worked = [wear, max(wear - 1, 0), 0][job]
        wears = [0.3, 0.55][load] * [1, 0.3, 0.3][job]
        after = np.bincount([worked, min(worked + 1, 4)], [1 - wears, wears], 5)
        chances[wear, load, job] = np.outer(after, [[0.75, 0.25], [0.3, 0.7]][load])
        output = [3000, 4200][load] * [1, 0.93, 0.78, 0.55, 0.2][wear]
        profits[wear, load, job] = output * [1, 0.85, 0.6][job] - [0, 300, 1500][job]
    return chances.reshape(10, 3, 10), profits.reshape(10, 3)


def practice():
    """`(S, A)`: the crews mostly run a press until it is nearly worn out."""
    by_wear = [[84, 12, 4], [76, 17, 7], [70, 20, 10], [55, 30, 15], [15, 35, 50]]
    return np.repeat(by_wear, 2, axis=0) / 100


def records(seed=0, machines=60, months=30, chances=None, profits=None, shares=None, noise=350):
    """Shuffled rows of machine, month, wear, load, job and profit."""
    if chances is None:
        (chances, profits), shares = model(), practice()
    rng, rows = np.random.default_rng(seed), []

    def drawn(table):
        return (rng.random((len(table), 1)) > table.cumsum(1)[:, :-1]).sum(1)

    state = rng.integers(len(profits), size=machines)
    for month in range(months):
        job, day = drawn(shares[state]), date(2023 + month // 12, month % 12 + 1, 1)
        paid = (profits[state, job] + rng.normal(0, noise, machines)).round(2)
        for machine, (now, done, profit) in enumerate(np.c_[state, job, paid].tolist(), 1):
            wear, load = divmod(int(now), 2)
            rows.append([f"P-{machine:02}", day, wear, LOADS[load], JOBS[int(done)], profit])
        state = drawn(chances[state, job])
    return [rows[place] for place in rng.permutation(len(rows))]


def write(path, rows):
    """As people keep it: notes on another sheet, a title, formats and a total."""
    with xlsxwriter.Workbook(path, {"default_date_format": "mmm yyyy"}) as book:
        bold, money = (book.add_format(f) for f in ({"bold": True}, {"num_format": "€#,##0.00"}))
        notes, sheet = book.add_worksheet("Notes"), book.add_worksheet("Records")
        notes.write_column(0, 0, ["Simulated data.", "Wear is graded 0 to 4 as each month begins."])
        sheet.write(0, 0, "Press shop: monthly records", bold)
        sheet.write_row(2, 0, ["Machine", "Date", "Wear", "Load", "Job", "Profit (€)"], bold)
        for number, row in enumerate(rows, 3):
            sheet.write_row(number, 0, row)
        end, total = len(rows) + 3, sum(row[5] or 0 for row in rows)
        sheet.write(end, 0, "Total", bold)
        sheet.write_formula(end, 5, f"=SUM(F4:F{end})", money, total)
        sheet.set_column(0, 4, 11)
        sheet.set_column(5, 5, 15, money)
        sheet.activate()


if __name__ == "__main__":
    kept = records()
    for lost in kept[100::400]:
        lost[5] = None
    write(sys.argv[1] if sys.argv[1:] else "fleet.xlsx", kept)
