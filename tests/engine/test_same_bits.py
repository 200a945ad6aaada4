"""One seed gives one result, whatever the threads, the instruction set and the other libraries."""

import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import bayes_ucbvi as bu
from oracles import ALGORITHMS

DIGESTS = """
import hashlib, numpy as np, bayes_ucbvi as bu
from oracles import ALGORITHMS, random_model

def show(name, *arrays):
    print(name, hashlib.sha256(b"".join(np.asarray(a).tobytes() for a in arrays)).hexdigest())

for name, algorithm in ALGORITHMS.items():
    for mdp in bu.envs.five_rooms(), random_model(0, 50), random_model(1, 9, staged=True):
        result = bu.run(mdp, algorithm, 5 if name == "exact" else 150, seed=3)
        show(name, result.regret, result.agent.q_values, result.agent.value_interval(draws=20))
if hasattr(bu._core, "gamma_draws"):
    show("gamma", bu._core.gamma_draws(np.geomspace(0.05, 1e7, 100), 1000, 0))
show("dirichlet", bu.DirichletSum([0.001, 1, 30], [0, 1, 2]).rvs(1000))
print(bu.build_info()["threads"], bu.build_info()["isa"])
"""


def python(code, **variables):
    path = os.pathsep.join([str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH", "")])
    environment = os.environ | {"PYTHONPATH": path} | variables
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)


@cache
def digests(isa="", before=""):
    done = python(before + DIGESTS, BAYES_UCBVI_ISA=isa)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


@pytest.mark.parametrize("isa", bu.build_info()["supported_isas"][:-1])
def test_every_instruction_set_gives_the_same_bits(isa):
    assert digests(isa)[-1].endswith(isa)
    assert digests(isa)[:-1] == digests()[:-1]


def test_an_unknown_instruction_set_is_named():
    done = python("import bayes_ucbvi as bu; bu.build_info()", BAYES_UCBVI_ISA="mmx")
    assert "InputError: BAYES_UCBVI_ISA is 'mmx'" in done.stderr


@pytest.mark.parametrize("name", ALGORITHMS)
def test_every_thread_count_gives_the_same_bits(name):
    mdp = bu.envs.garnet(4000, horizon=6)  # eight tiles
    results = [bu.run(mdp, ALGORITHMS[name], 15, threads=threads) for threads in (1, 2, 3)]
    for other in results[1:]:
        assert np.array_equal(other.regret, results[0].regret)
        assert np.array_equal(other.agent.q_values, results[0].agent.q_values)


@pytest.mark.parametrize("order", ["torch, bayes_ucbvi", "bayes_ucbvi, torch"])
@pytest.mark.slow
def test_pytorch_changes_nothing(order):
    pytest.importorskip("torch")
    planned = "import bayes_ucbvi as bu; bu.run(bu.envs.garnet(4000), bu.PSRL(), 2, threads=3)"
    code = f"import {order}; n = torch.get_num_threads(); {planned}; "
    assert digests(before=code + "assert n == torch.get_num_threads()") == digests()


def test_omp_num_threads_is_respected():
    code = "import bayes_ucbvi as bu; print(bu.build_info()['threads'])"
    assert python(code, OMP_NUM_THREADS="1").stdout == "1\n"


def test_only_numpy_loads_on_import():
    heavy = {"scipy", "gymnasium", "matplotlib", "rich", "typer", "torch", "loky"}
    assert python(f"import sys, bayes_ucbvi; print({heavy} & set(sys.modules))").stdout == "set()\n"
