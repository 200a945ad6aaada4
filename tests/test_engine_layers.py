"""The C++ folders include one way, as import-linter checks for Python."""

import re
from graphlib import TopologicalSorter
from pathlib import Path

CPP = Path(__file__).parents[1] / "cpp"
SOURCES = {path.relative_to(CPP).as_posix(): path.read_text() for path in CPP.glob("*/*pp")}


def includes(text):
    return set(re.findall(r'^#include "(.*)"', text, re.M))


def reached(names):
    return set(names).union(*(reached(includes(SOURCES[name])) for name in names))


def test_no_folders_include_each_other():
    below = {}
    for name, text in SOURCES.items():
        folder = Path(name).parent.name
        others = {Path(header).parent.name for header in includes(text)} - {folder}
        below.setdefault(folder, set()).update(others)
    TopologicalSorter(below).prepare()  # it raises on a circle, and names it
    assert below["engine"] == below["simd"] == {"support"}


def test_only_the_bindings_know_python_and_they_import_nothing():
    for name, text in SOURCES.items():
        assert name.startswith("bindings/") or not re.search(r"<pybind11|<Python", text), name
        assert not re.search(r"::import\(|PyImport_", text), name


def test_shared_headers_are_read_before_an_instruction_set_is_switched_on():
    """Otherwise the linker could give an older processor their AVX copies."""
    before, after = SOURCES["kernels/target.cpp"].split("#pragma", 1)
    late = reached(includes(after)) - reached(includes(before))
    assert late and all("namespace bu::BU_ISA" in SOURCES[name] for name in late)
