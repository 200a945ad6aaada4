"""What tells one custom backup from another."""

import os
import subprocess
import sys

import pytest

import bayes_ucbvi as bu

SCRIPT = """
import dataclasses, functools, random, threading
import numpy as np
from math import sqrt as root

SCALE, TABLE, NAMES = 1.5, np.arange(5000.0), {"north", "south", "east", "west"}
draw = functools.partial(np.random.normal, 0)
GENERATORS = np.random.default_rng(), np.random.default_rng(61), random.random
LOCK, UNUSED = threading.Lock(), 1

@functools.cache
def depth(n):
    return 0 if n == 0 else depth(n - 1) + 11

library = {"__name__": "library"}
exec("def scaler(factor): return lambda x: factor * x", library)
scaled = library["scaler"](51)

def shift():
    return shift.size
shift.size = 52

@dataclasses.dataclass
class Rule:
    weight: float
    SHIFT = 21

    @property
    def double(self):
        return 22 * self.weight

    @staticmethod
    def half(x):
        return x / 23

    def apply(self, x):
        return self.half(x) + self.double + self.SHIFT + 24

def make(offset):
    rule = Rule(0.25)
    rule.itself = rule

    def backup(data, next_values, step, rng, power=31, *, floor=32):
        with LOCK:
            inner = [SCALE * TABLE[i] for i in range(3) if str(i) in {"a", "b", "c"}]
        total = rule.apply(offset) + depth(2) + root(len(NAMES)) + draw() + scaled(shift())
        total += len(GENERATORS)
        return total + np.sum(inner) ** power - floor
    return backup

backup = functools.partial(make(41), floor=42)
"""


def digest(script):
    namespace = {"__name__": "__main__"}
    exec(script, namespace)
    return bu.Custom(namespace["backup"]).to_dict()["source_hash"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        *(
            (str(number), "99")
            for number in (11, 21, 22, 23, 24, 31, 32, 41, 42, 51, 52, 61, 0.25, 1.5)
        ),
        ("- floor", "+ floor"),
        ("np.sum", "np.max"),
        ("sqrt as", "exp as"),
        ('"west"', '"up"'),
        ('"c"', '"d"'),
        ("UNUSED = threading.Lock(), 1", "TABLE[2500] = threading.Lock(), 1"),
    ],
)
def test_whatever_the_function_uses_counts(before, after):
    assert before in SCRIPT
    assert digest(SCRIPT.replace(before, after)) != digest(SCRIPT)


def test_comments_lines_and_unused_values_do_not_count():
    edited = SCRIPT.replace("Lock(), 1", "Lock(), 2").replace("def make", "# A remark.\n\ndef make")
    assert digest(edited) == digest(SCRIPT)


def test_the_digest_is_the_same_in_another_process_and_file(tmp_path):
    for seed in "12":
        path = tmp_path / f"cell-{seed}.py"
        path.write_text(f"{SCRIPT}import bayes_ucbvi as bu; print(bu.Custom(backup).to_json())")
        environment = os.environ | {"PYTHONHASHSEED": seed}
        printed = subprocess.check_output([sys.executable, path], env=environment, text=True)
        assert digest(SCRIPT) in printed


FACTORIES = """
import shop, town.market
from shop import Shop
from bayes_ucbvi.workers import code_digest

def imports_late():
    from late import Stall
    return Stall()

for factory in lambda: Shop(), lambda: shop.Shop(), lambda: town.market.make(), imports_late:
    print(code_digest(factory))
"""


def test_an_edited_module_is_noticed_however_a_factory_reaches_it(tmp_path):
    (tmp_path / "town").mkdir()
    (tmp_path / "main.py").write_text(FACTORIES)
    (tmp_path / "shop.py").write_text("import prices\nclass Shop:\n def f(s): return prices.BUN")
    (tmp_path / "late.py").write_text("from shop import Shop\nclass Stall(Shop): pass")
    (tmp_path / "town" / "market.py").write_text("import shop\ndef make(): return shop.Shop()")

    def digests(prices):
        (tmp_path / "prices.py").write_text(prices)
        command = [sys.executable, "-B", tmp_path / "main.py"]
        return subprocess.check_output(command, text=True).split()

    first = digests("BUN = 4")
    assert digests("# A remark.\nBUN, UNUSED = 4, 1") == first
    assert len({*first, *digests("BUN = 1.5")}) == 8
