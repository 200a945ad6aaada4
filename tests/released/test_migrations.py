"""Every stored file is read as the current version of its format."""

import json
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


def test_every_stored_file_is_read_and_is_then_current(tmp_path):
    kinds = set()
    for path in DATA.rglob("*.npz"):
        kinds.add(kind := header(path)["kind"])
        metadata, arrays = read_archive(path, kind)
        write_archive(tmp_path / "again.npz", kind, metadata, arrays)
        assert header(tmp_path / "again.npz")["version"] == migrations.current_version(kind)
        assert read_archive(tmp_path / "again.npz", kind)[1].keys() == arrays.keys()
    assert kinds == set(migrations.KINDS)


def test_an_embedded_record_is_migrated_by_its_own_version():
    old = {"algorithm": {"name": "double-dqn"}, "spaces": {}}, {"weight": np.ones(2)}
    metadata, arrays = migrations.extract("in", migrations.embed("in", "deep agent", old, 1))
    assert metadata["algorithm"]["loss"] == "squared"
    assert list(arrays) == ["weight"]
    assert old[0]["algorithm"] == {"name": "double-dqn"}
    with pytest.raises(bu.InputError, match="version 99 is newer"):
        migrations.extract("in", migrations.embed("in", "deep agent", old, 99))
