"""The code of the README and of every page of the docs runs, and gives what its comments say."""

import ast
import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest

import bayes_ucbvi as bu
from bayes_ucbvi.cli import main
from bayes_ucbvi.files import migrations

ROOT = Path(__file__).parents[1]
BLOCKS = {
    page.relative_to(ROOT).as_posix(): re.findall(
        r"^```(python|sh)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S
    )
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
}
MODULES_OF_EXTRA = {"deep": ["torch"], "atari": ["ale_py", "cv2"], "dask": ["distributed"]}
# The last of a repeated flag counts, so these shorten a command. The first that fits is used.
SHORTER = {
    "run strens-chain": "--steps 20",
    "compare strens-chain": "--steps 20 --seeds 2 --workers 1",
    "run": "--episodes 20",
    "compare": "--episodes 5 --seeds 2 --workers 1",
    "learn": "--episodes 1 --test 1 --horizon 10",
    "train": "--steps 150 --evaluation-episodes 1",
    "reproduce atari": "--games pong -a double-dqn:replay_size=99 --frames 40 "
    "--evaluation-episodes 1",
    "reproduce deep-sea": "--sizes 3 --episodes 5 --seeds 1 --workers 1",
    "reproduce advisor": "--task battery --episodes 1 --seeds 1 --workers 1",
    "reproduce endless": "--task repair --steps 20 --seeds 2 --workers 1",
    "reproduce": "--episodes 5 --seeds 2 --workers 1",
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("page", [page for page, blocks in BLOCKS.items() if blocks])
def test_the_code_on_a_page_runs(tmp_path, monkeypatch, capsys, page):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    names = {}
    for language, code in BLOCKS[page]:
        extra = re.search(r'pip install "\.\[(\w+)', code)
        for module in MODULES_OF_EXTRA.get(extra and extra[1], []):
            pytest.importorskip(module)
        if "Client(" in code:
            keep_dask_in_this_process(monkeypatch)
        if language == "python":
            run_python(code, names, capsys)
            continue
        for command in re.split(r"\n|&&", code.replace("\\\n", "")):
            if words := shlex.split(command, comments=True):
                run_command(words, monkeypatch, capsys)


def test_the_reference_has_every_public_name():
    listed = re.findall(
        r"^::: bayes_ucbvi\.(\w+)", (ROOT / "docs/reference/api.md").read_text(), re.M
    )
    assert set(bu.__all__) <= set(listed)


def test_the_manual_gives_each_formats_version():
    page = (ROOT / "docs/reference/files.md").read_text("utf-8")
    listed = {kind: int(n) for kind, n in re.findall(r"^\| `([a-z ]+)` \| (\d+) \|", page, re.M)}
    assert listed == {kind: migrations.current_version(kind) for kind in migrations.KINDS}


def keep_dask_in_this_process(monkeypatch):
    from distributed import Client

    local = {"processes": False, "n_workers": 1, "dashboard_address": "127.0.0.1:0"}
    monkeypatch.setattr("distributed.Client", lambda address: Client(**local))


def run_python(code, names, capsys):
    """`print(x)  # text` must print that line, and `x  # 1.5` must be near that number or tuple."""
    for statement in ast.parse(code).body:
        source = ast.unparse(statement)
        comment = code.splitlines()[statement.end_lineno - 1].partition("  # ")[2]
        if comment and source.startswith("print("):
            exec(source, names)
            assert comment == capsys.readouterr().out.splitlines()[-1], source
        elif isinstance(statement, ast.Expr) and re.fullmatch(r"[-+\d.e(), ]+", comment):
            assert eval(source, names) == pytest.approx(ast.literal_eval(comment), rel=1e-3), source
        else:
            exec(source, names)


def run_command(words, monkeypatch, capsys):
    program, *rest = words
    if program == "bayes-ucbvi":
        line = " ".join(rest)
        shorter = next((flags for start, flags in SHORTER.items() if line.startswith(start)), "")
        status, said = main(rest + shorter.split()), capsys.readouterr().err
        assert status == 0 and "warning" not in said, (line, said)
    elif program == "python" and rest[0].startswith("examples/"):
        monkeypatch.setattr("sys.argv", rest)
        runpy.run_path(rest[0], run_name="__main__")
    elif rest[:1] == ["-m"]:
        assert (ROOT / f"{rest[1].replace('.', '/')}.py").is_file()
    elif program in ("python", "bash"):  # benchmarks and checks, which take minutes
        assert (ROOT / rest[0]).is_file()
    else:
        assert program in ("pip", "pytest", "cmake", "mkdocs")
