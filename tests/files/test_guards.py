"""No output replaces an input, and none carries a label's control characters."""

import importlib
import shutil
from pathlib import Path

import pytest

import bayes_ucbvi as bu
from bayes_ucbvi.base.errors import users_code, users_note
from bayes_ucbvi.base.text import printable
from bayes_ucbvi.files.outputs import check_file, check_folder
from bayes_ucbvi.files.tables import write_csv

MODEL = Path(__file__).parents[2] / "examples/machine_model.csv"


def test_a_table_that_was_read_is_not_replaced_under_any_name(tmp_path, monkeypatch):
    shutil.copy(MODEL, path := tmp_path / "model.csv")
    (tmp_path / "link.csv").symlink_to(path)
    monkeypatch.chdir(tmp_path)
    mdp = bu.MDP.load(path, 3, "good")
    for name in path, "model.csv", "link.csv", f"../{tmp_path.name}/model.csv":
        with pytest.raises(bu.InputError, match="is an input"):
            mdp.save(name)
    assert path.read_bytes() == MODEL.read_bytes()


def test_a_program_may_replace_a_model_that_it_saved(tmp_path):
    for mdp in bu.envs.chain(), bu.envs.deep_sea():
        mdp.save(path := tmp_path / "model.csv")
        assert bu.MDP.load(path, mdp.horizon, 0).states == mdp.states


def test_an_archive_that_was_read_is_replaced_only_by_its_own_kind(tmp_path):
    shutil.copy(MODEL.parents[1] / "tests/data/model-v1.npz", path := tmp_path / "a.npz")
    result = bu.run(bu.MDP.load(path), bu.PSRL(), 2)
    with pytest.raises(bu.InputError, match="is an input"):
        result.save(path)
    bu.envs.deep_sea().save(path)
    assert bu.MDP.load(path) == bu.envs.deep_sea()


def test_an_export_replaces_its_own_rule_but_no_module_of_the_users(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    mdp = bu.envs.chain()
    policy = bu.Policy.of(mdp, bu.solve(mdp).policy)
    (own := tmp_path / "typed_rule.py").write_text(code := "def rule(state):\n    return 0\n")
    policy.export(exported := tmp_path / "exported_rule.py")
    for path in own, exported:
        importlib.import_module(path.stem)
    policy.export(exported)
    with pytest.raises(bu.InputError, match="is an input"):
        policy.export(own)
    assert own.read_text() == code


def test_named_inputs_are_refused_before_the_work(tmp_path):
    (path := tmp_path / "policy.csv").touch()
    assert check_file(path, inputs=[None, {"a": [1]}, "chain"]) == path
    with pytest.raises(bu.InputError, match="is an input"):
        check_folder(tmp_path, "policy.csv", inputs=[str(path)])


def test_control_characters_are_spelled_out_and_all_other_text_is_kept(tmp_path):
    assert printable("\x1b[2Ja\n\u202eb\x9b") == r"\x1b[2Ja\n\u202eb\x9b"
    assert printable(kept := "é\xa0夸\u3000👩\u200d💻") == kept
    assert str(bu.InputError("a\x1bb")) == r"a\x1bb"
    write_csv(tmp_path / "a.csv", ["a\0"], [["\x1b[2J"]])
    assert (tmp_path / "a.csv").read_text().split() == [r"a\x00", r"\x1b[2J"]


def test_users_code_cannot_end_the_program_as_a_success():
    with pytest.raises(RuntimeError, match=r"sys.exit\(0\)") as raised, users_code("the simulator"):
        raise SystemExit(0)
    assert "the simulator" in users_note(raised.value)
