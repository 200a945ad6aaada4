"""Seeded fuzzing of the file readers. A damaged file must load and work, or raise InputError.

Usage: python tests/fuzzing.py {csv,workbook,archive} SECONDS [FIRST_SEED]
"""

import copy
import faulthandler
import io
import random
import re
import signal
import sys
import tempfile
import time
import warnings
import zipfile
from collections import Counter
from contextlib import suppress
from functools import cache
from itertools import count
from pathlib import Path

import numpy as np

import bayes_ucbvi as bu
from bayes_ucbvi.files import dates, labels, values
from bayes_ucbvi.files.archive import read_archive, write_archive
from bayes_ucbvi.files.header import Wanted
from bayes_ucbvi.files.sources import read_sheet

DATA = Path(__file__).parent / "data"
TOKENS = [
    *(bytes([byte]) for byte in b",;\t|\"'\r\n\0 .-+e%()$=019\xff"),
    *b"nan inf 1e308 1e999 -1e-320 99999999999999999999 1,250 1.250 step terminated True".split(),
    *(text.encode() for text in ("\ufeff", "\u2212", "\u00b2", "\u0663", "\u2028", "e\u0301")),
    b"9" * 5000,
    b"\r\n",
    b'""',
    *b"/ : T W Q Jan Fri pm +01:00 1/3 1:30 #N/A 0000 2024 31/12/9999 0001-01-01 20240131".split(),
    *b"h _ kg Rs. \\E ,- Q3 days 2024.1 2401 24:00 00:00:61".split(),
]
DATED = b"""state,iso,day,short,month,week,packed,money,took,dotted,brief,quarter,mass
a,2024-01-31 10:00+01:00,Wed 31/01/2024,24-01-31,Jan-24,2024-W05,31012024,$1.500,1:30:00,%s
b,2024-02-01T11:00:00Z,2024-01-02,24-02-01,Feb-24,2024-W06,1022024,$600,0:15:00,%s
c,2024-02-13,13/02/2024 1:00 pm,24-02-13,Mar-24,2024-W07,13022024,(2),0,%s
""" % (
    b"31.01.2024 10.30,24-Jan,1Q24,1.5 kg",
    b"20240201_1100,24-Feb,Q2 2024,0",
    b"13.02.2024 9h,24-Mar,2024Q3,-2 kg",
)
XML_VALUES = [
    *(b"", b"0", b"1", b"-1", b"2", b"99", b"1e999", b"nan", b"4294967296", b"9" * 30),
    *b"A1 A0 B2:A1 A2:A9 A1:XFD1048576 XFD1048576 ZZZZZZZ9 s e b d str inlineStr true".split(),
    *b"#N/A float date time string PT36H 2024-02-30 collapse &amp; &#0; \xff ../x".split(),
]
# Sizes are small or past a limit, since a large valid one would only be slow.
VALUES = [
    *(None, True, False, -1, 0, 1, 2, 3, 7, 100, 2**31, 2**53, 2**63, 10**400),
    *(0.5, -0.5, 1e-300, 1e-30, 1e30, 1e299, -1e299, 1.7e308, float("nan"), float("inf")),
    *("", "a", "exact", "sample", "PSRL", "Custom", [], [1], [0, 0], [1, 0], ["a", "a"], {}),
]
ALGORITHMS = [
    bu.BayesUCBVI(),
    bu.BayesUCBVI.paper(stage_dependent=True),
    bu.BayesUCBVI(method="exact"),
    bu.IncrBayesUCBVI(samples=8),
    bu.OptimisticPSRL(),
    bu.UCBVI(bonus="bernstein"),
    bu.PSRL(),
    bu.RLSVI(),
    bu.KLearning(),
    bu.OptimisticQLearning(),
]
INFINITE_HORIZON = [
    (bu.BayesUCBVI(), {}, 20),
    (bu.PSRL(), {"discount": 0.9}, 5),
    (bu.UCRL2(), {}, None),
]


def damaged_bytes(rng, data):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 3, 8])):
        at, other = rng.randrange(len(data) + 1), rng.randrange(len(data) + 1)
        new = rng.choice([rng.choice(TOKENS), rng.randbytes(1), data[other : other + 30], b""])
        data[at : at + rng.choice([0, 1, len(new), len(new), 9, len(data)])] = new
    return bytes(data)


def damaged_table(rng, data):
    rows = [line.split(b",") for line in data.splitlines()[: rng.choice([4, 12, 99])]]
    for _ in range(rng.choice([0, 1, 1, 3])):
        row = rng.choice(rows)
        row[rng.randrange(len(row))] = b"".join(rng.choices(TOKENS, k=rng.choice([0, 1, 2, 4])))
    data = rng.choice([b"\n", b"\r\n"]).join(map(rng.choice([b",", b";", b"\t"]).join, rows))
    return damaged_bytes(rng, data) if rng.random() < 0.5 else data + b"\n"


def damage_metadata(rng, node):
    key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
    if isinstance(node[key], dict | list) and node[key] and rng.random() < 0.9:
        damage_metadata(rng, node[key])
    elif rng.random() < 0.1:
        del node[key]
    else:
        node[key] = copy.deepcopy(rng.choice(VALUES))


def damaged_array(rng, array):
    kind = rng.randrange(8)
    if kind == 0:
        return array.astype(rng.choice(["?", "i1", "u8", ">i8", "f2", "f4", "f8", "U32", "S32"]))
    if kind == 1:
        return rng.choice([array.ravel(), array.T, array[None], array[..., None], np.array(1)])
    if array.size == 0 or array.ndim == 0 or array.dtype.kind in "SU":
        return array
    if kind == 2:
        return array[rng.choices(range(len(array)), k=rng.choice([0, 1, len(array), 300]))]
    if kind == 3:
        return np.delete(array, rng.randrange(len(array)), axis=0)
    number = rng.choice([v for v in VALUES if isinstance(v, int | float) and v != 10**400])
    array = array.copy()
    array.flat[rng.randrange(array.size)] = np.array(number).astype(array.dtype)
    return array


def use_model(mdp):
    assert np.isfinite(bu.solve(mdp).values).all()
    if mdp.average and mdp.outcomes.terminated.any():
        return  # it can be solved, but not learned
    assert np.isfinite(bu.run(mdp, bu.BayesUCBVI(), **{f"{mdp.objective.unit}s": 2}).regret).all()


def use_agent(agent):
    if isinstance(agent.algorithm, bu.IncrBayesUCBVI) and agent.visits.max() > 10**6:
        return  # it draws once for every visit, so this is valid but slow
    for _ in range(2):
        assert not np.isnan(agent.q_values).any()
        agent.observe(0, 0, agent.act(0, 0), agent.reward_range[0], 0)
        agent.plan()
    assert np.isfinite(agent.value_interval(draws=4)).all()
    agent.to_record()


def use_log(advisor):
    assert np.isfinite(advisor.transitions.reward).all() and str(advisor.log)


def outcome(load, use, path):
    try:
        loaded = load(path)
    except bu.InputError as error:
        assert "\n" not in str(error)
        return "refused"
    use(loaded)
    return "loaded"


def use_columns(sheet):
    """Every way to read a column gives one entry a row, or an InputError."""
    for column in sheet.in_order():
        for read in (
            values.as_numbers,
            values.missing,
            labels.ranks,
            lambda column: values.as_numbers(column, insist=True),
            lambda column: labels.numbered([column])[2][0],
            lambda column: dates.moments(column, None).local[column.codes],
        ):
            with suppress(bu.InputError):
                assert (found := read(column)) is None or len(found) == len(column.cells())


def any_sheet(path):
    return read_sheet(path, Wanted(["state"]))


def csv_case(seed, folder):
    rng, path = random.Random(seed), folder / "case.csv"
    if rng.random() < 0.3:
        path.write_bytes(damaged_table(rng, DATED))
        return outcome(any_sheet, use_columns, path)
    name, load, use = rng.choice(
        [
            ("model-v1.csv", lambda path: bu.MDP.load(path, 3), use_model),
            ("log-v1.csv", bu.Advisor.from_log, use_log),
            ("log-v1.csv", lambda path: bu.Advisor.from_log(path, state="state"), use_log),
        ]
    )
    path.write_bytes(damaged_table(rng, (DATA / name).read_bytes()))
    return outcome(load, use, path)


@cache
def saved_table(suffix):
    import pandas as pd

    if suffix == "xls":
        return (DATA / "model-v1.xls").read_bytes()
    frame, file = pd.read_csv(DATA / "model-v1.csv"), io.BytesIO()
    frame["day"] = pd.date_range("2024-01-01", periods=len(frame))
    if suffix == "parquet":
        frame.astype({"action": "category"}).rename_axis("row").to_parquet(file, compression=None)
    else:  # the index makes merged cells
        frame = frame.assign(formula="=1+1").set_index(["state", "action"])
        frame.to_excel(file, engine={"xlsx": "xlsxwriter", "ods": "odf"}[suffix])
    return file.getvalue()


def damaged_zip(rng, data):
    """Checksums catch damage to a workbook's bytes, so this damages the XML inside."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    for _ in range(rng.choice([1, 1, 2, 5])):
        read = [name for name in parts if re.search("sheet|content|book|shared|xl/styles", name)]
        xml = parts[
            name := rng.choice(read + [n for n in read if "sheet" in n or "content" in n] * 5)
        ]
        spots = list(re.finditer(rb'(?<==")[^"]*|(?<=>)[^<]+', xml))
        if spots and rng.random() < 0.85:
            start, end = rng.choice(spots).span()
            parts[name] = xml[:start] + rng.choice(XML_VALUES) + xml[end:]
        else:
            parts[name] = damaged_bytes(rng, xml)
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, part in parts.items():
            archive.writestr(name, part)
    return file.getvalue()


def workbook_case(seed, folder):
    rng = random.Random(seed)
    suffix = rng.choice(["xlsx", "xlsx", "ods", "xls", "parquet"])
    damage = damaged_zip if suffix in ("xlsx", "ods") and rng.random() < 0.9 else damaged_bytes
    (path := folder / f"case.{suffix}").write_bytes(damage(rng, saved_table(suffix)))
    if rng.random() < 0.3:
        return outcome(any_sheet, use_columns, path)
    return outcome(lambda path: bu.MDP.load(path, 3), use_model, path)


@cache
def stored(folder, kind, choice):
    models = [bu.envs.grid_world("S.X\n..G", horizon=3), bu.MDP.load(DATA / "model-v1.npz")]
    if choice < 2 * len(ALGORITHMS):
        mdp = models[choice % 2]
        result = bu.run(mdp, ALGORITHMS[choice // 2], 6, known_rewards=choice % 3 == 0)
    else:
        algorithm, aim, forget = INFINITE_HORIZON[choice - 2 * len(ALGORITHMS)]
        mdp = bu.envs.strens_chain().with_options(**aim)
        result = bu.run(mdp, algorithm, steps=40, forget=forget)
    path = folder / f"{kind}-{choice}.npz"
    {"model": mdp, "agent": result.agent, "result": result}[kind].save(path)
    return path.read_bytes(), read_archive(path, kind)


def archive_case(seed, folder):
    rng = random.Random(seed)
    kind, load, use = rng.choice(
        [
            ("model", bu.MDP.load, use_model),
            ("agent", bu.Agent.load, use_agent),
            ("agent", bu.Agent.load, use_agent),
            ("result", bu.Result.load, lambda result: use_agent(result.agent)),
        ]
    )
    path = folder / f"{kind}.npz"
    data, record = stored(folder, kind, rng.randrange(2 * len(ALGORITHMS) + len(INFINITE_HORIZON)))
    if rng.random() < 0.2:
        path.write_bytes(damaged_bytes(rng, data))
        return outcome(load, use, path)
    # Checksums catch nearly all damage to bytes, so most cases damage the contents instead.
    metadata, arrays = copy.deepcopy(record)
    for _ in range(rng.choice([1, 1, 2, 3])):
        if rng.random() < 0.4:
            damage_metadata(rng, metadata)
        elif rng.random() < 0.05:
            del arrays[rng.choice(list(arrays))]
        else:
            name = rng.choice(list(arrays))
            if arrays[name].dtype.kind not in "SU":
                arrays[name] = damaged_array(rng, arrays[name])
    write_archive(path, kind, metadata, arrays)
    return outcome(load, use, path)


CASES = {"csv": csv_case, "workbook": workbook_case, "archive": archive_case}


def too_slow(*_):
    raise TimeoutError("one case took over 5 s of CPU")


def main(kind, seconds, first_seed=0):
    faulthandler.enable()
    signal.signal(signal.SIGPROF, too_slow)
    warnings.simplefilter("ignore")
    outcomes = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for seed in count(int(first_seed)):
            if time.process_time() > float(seconds):
                break
            try:
                signal.setitimer(signal.ITIMER_PROF, 5)
                outcomes[CASES[kind](seed, Path(folder))] += 1
            except Exception as error:
                outcomes["failed"] += 1
                print(f"seed {seed}: {error!r:.200}", flush=True)
            if seed % 10_000 == 0:
                print(f"seed {seed} after {time.process_time():.0f} s of CPU", flush=True)
    print(dict(outcomes))
    return outcomes["failed"] > 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
