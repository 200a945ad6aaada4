"""`advise` on logs of fleets: how good its advice is, and how its time and memory grow.

Usage: python bench/advice_from_logs.py quality [LOGS] | speed
"""

import csv
import os
import runpy
import subprocess
import sys
import tempfile
import time
import warnings
import zipfile
from contextlib import redirect_stderr, redirect_stdout, suppress
from io import StringIO
from json import loads
from pathlib import Path
from typing import Any

import numpy as np

import bayes_ucbvi as bu
from bayes_ucbvi.cli import main as command

FLEET = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "fleet.py"))
TITLES = ["machine", "date", "wear", "load", "job", "profit"]
FLAGS = ["--state", "wear,load", "--action", "job", "--reward", "profit"]
FLAGS += ["--unit", "machine", "--time", "date"]


def fleet(kind: str, seed: int) -> tuple[Any, Any, Any]:
    """Chances, profits and practice."""
    chances, profits = FLEET["model"]()
    rng = np.random.default_rng([seed, 1])
    if kind == "random models":
        chances, profits = rng.dirichlet([0.3] * 10, (10, 3)), rng.normal(3000, 400, (10, 3))
        return chances, profits, 0.1 + 0.7 * rng.dirichlet([1] * 3, 10)
    if kind == "load never changes":
        by_wear = chances.reshape(5, 2, 3, 5, 2).sum(4, keepdims=True)
        chances = (by_wear * np.eye(2)[:, None, None]).reshape(10, 3, 10)
    if kind == "practice is the best":
        return chances, profits, np.eye(3)[bu.solve(bu.MDP(chances, profits, average=True)).policy]
    return chances, profits, FLEET["practice"]()


def advise(*words: Any) -> str:
    with redirect_stdout(StringIO()) as out, redirect_stderr(StringIO()):
        assert command(["advise", *map(str, words), *FLAGS]) == 0
    return out.getvalue()


def quality(folder: Path, logs: int) -> None:
    print(f"{logs} workbooks each  share of the best gain: median, least, 80% or more")
    for kind in "the example", "load never changes", "random models", "practice is the best":
        shares, widths, held, switches, markov = [], [], 0, 0, 0
        for seed in range(1000, 1000 + logs):
            chances, profits, practice = fleet(kind, seed)
            rows = FLEET["records"](seed, 60, 30, chances, profits, practice)
            FLEET["write"](folder / "fleet.xlsx", rows)
            found = loads(advise(folder / "fleet.xlsx", "--json", "--draws", 2))
            policy = practice.copy()
            for change in found["changes"]:
                state = 2 * change["state"]["wear"] + FLEET["LOADS"].index(change["state"]["load"])
                policy[state] = np.equal(FLEET["JOBS"], change["to"])
            first = min(row[1] for row in rows)
            starts = [2 * row[2] + (row[3] == "heavy") for row in rows if row[1] == first]
            mdp = bu.MDP(chances, profits, average=True)
            before, after = (bu.evaluate(mdp, p).gains[starts].mean() for p in (practice, policy))
            best = bu.solve(mdp).gains[starts].mean()
            shares.append((after - before) / (best - before) if best > before + 1e-6 else np.nan)
            low, high = (-np.inf, np.inf) if None in found["gain"] else found["gain"]
            held += low - 1e-6 <= after - before <= high + 1e-6
            widths.append(high - low)
            switches += found["verdict"] == "switch"
            markov += found.get("method") == "markov"
        print(
            f"{kind:21} {np.median(shares):4.0%} {np.min(shares):4.0%} "
            f"{np.sum(np.array(shares) >= 0.8):3}  interval held {held}  switch {switches}  "
            f"Markov {markov}  median width {np.median(widths):.0f}",
            flush=True,
        )


def speed(folder: Path) -> None:
    """Each in a fresh process, whose CPU time includes its start and its imports."""
    for rows in 10**5, 10**6:
        path = folder / "fleet.csv"
        subprocess.run([sys.executable, __file__, "write", path, str(rows)], check=True)
        peer = subprocess.check_output([sys.executable, __file__, "pandas", path])
        words = ["-m", "bayes_ucbvi", "advise", str(path), *FLAGS]
        for more in (["--report", str(folder / "report.html")],):
            child = subprocess.Popen([sys.executable, *words, *more], stdout=subprocess.DEVNULL)
            _, status, used = os.wait4(child.pid, 0)
            child.returncode = status
            assert status == 0
            ours = used.ru_utime + used.ru_stime
            print(
                f"{rows:9,} rows {more[0]:8} {ours:5.2f} s  {used.ru_maxrss / 1000:4.0f} MB  "
                f"read_csv {float(peer):.3f} s  {ours / float(peer):.1f}x"
            )
    packed = zipfile.ZipFile(folder / "big.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1)
    with packed, packed.open("xl/worksheets/sheet1.xml", "w") as part:
        for _ in range(600):
            part.write(b" " * 10**6)
    started = time.process_time()
    with suppress(bu.InputError):
        bu.Agent.from_log(folder / "big.xlsx")
    print(f"a workbook of 600 MB unpacked is refused in {time.process_time() - started:.3f} s")


def main() -> None:
    job, *rest = sys.argv[1:]
    warnings.simplefilter("always")
    if job == "write":
        with Path(rest[0]).open("w", newline="") as file:
            csv.writer(file).writerows([TITLES, *FLEET["records"](0, int(rest[1]) // 50, 50)])
    elif job == "pandas":
        import pandas

        times = []
        for _ in range(3):
            started = time.process_time()
            pandas.read_csv(rest[0])
            times.append(time.process_time() - started)
        print(min(times))
    else:
        with tempfile.TemporaryDirectory() as folder:
            if job == "speed":
                speed(Path(folder))
            else:
                quality(Path(folder), int(rest[0]) if rest else 50)


if __name__ == "__main__":
    main()
