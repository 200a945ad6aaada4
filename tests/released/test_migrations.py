"""Every stored file is read as the current version of its format."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import bayes_ucbvi as bu
from bayes_ucbvi.files import migrations
from bayes_ucbvi.files.archive import read_archive, write_archive

DATA = Path(__file__).parents[1] / "data"


def header(path):
    with np.load(path) as archive:
        return json.loads(archive["metadata"].item())


def test_every_version_has_a_stored_file_which_is_read_and_is_then_current(tmp_path):
    versions = set()
    for path in DATA.rglob("*.npz"):
        versions.add((kind := header(path)["kind"], header(path)["version"]))
        metadata, arrays = read_archive(path, kind)
        write_archive(tmp_path / "again.npz", kind, metadata, arrays)
        assert header(tmp_path / "again.npz")["version"] == migrations.current_version(kind)
        assert read_archive(tmp_path / "again.npz", kind)[1].keys() == arrays.keys()
    for kind in migrations.KINDS:
        assert versions >= {(kind, n + 1) for n in range(migrations.current_version(kind))}


def test_an_embedded_record_is_migrated_by_its_own_version():
    old = {"algorithm": {"name": "double-dqn"}, "spaces": {}}, {"weight": np.ones(2)}
    metadata, arrays = migrations.extract("in", migrations.embed("in", "deep agent", old, 1))
    assert metadata["algorithm"]["loss"] == "squared"
    assert list(arrays) == ["weight"]
    assert old[0]["algorithm"] == {"name": "double-dqn"}
    with pytest.raises(bu.InputError, match="version 99 is newer"):
        migrations.extract("in", migrations.embed("in", "deep agent", old, 99))


def test_deep_files_of_version_3_keep_their_masks_and_the_parts_of_an_observation():
    deep = pytest.importorskip("bayes_ucbvi.deep", exc_type=ImportError)
    agent = deep.Agent.load(DATA / "deep_agent_v3.npz")
    assert agent.act({"a": 1, "b": [0.5], "action_mask": [0, 1]}) == 1
    _, arrays = read_archive(DATA / "deep_checkpoint_v3.npz", "deep checkpoint")
    assert arrays["replay.forbidden"].tolist() == [[False, False], [True, False]] * 2


def test_deep_files_of_version_4_keep_their_heads_and_their_backup():
    deep = pytest.importorskip("bayes_ucbvi.deep", exc_type=ImportError)
    algorithm = deep.Agent.load(DATA / "deep_agent_v4.npz").algorithm
    assert (algorithm.layer_norm, algorithm.dueling, algorithm.backup) == (True, True, "mean")
    metadata, _ = read_archive(DATA / "deep_checkpoint_v4.npz", "deep checkpoint")
    assert metadata["algorithm"] == algorithm.to_dict()


def test_a_study_run_of_version_4_keeps_its_failures():
    study = bu.Study.load(DATA / "study-runs-v4")
    assert study.failures("m", "a").tolist() == [1]


def test_an_unfinished_study_run_of_version_2_goes_on_bit_for_bit(tmp_path, capsys):
    folder = shutil.copytree(DATA / "study-runs-v2", tmp_path / "study")
    mdp, stored = bu.envs.river_swim(), set(folder.glob("runs/*"))
    study = bu.compare({"m": mdp}, {"a": bu.PSRL()}, 20, 1, folder, workers=1)
    assert study.regret("m", "a")[0].tolist() == bu.run(mdp, bu.PSRL(), 20).regret.tolist()
    assert set(folder.glob("runs/*")) == stored and "again" not in capsys.readouterr().err
