import re

import pytest

import bayes_ucbvi as bu
from bayes_ucbvi.cli import study_file


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", **flags):
        (tmp_path / "study.toml").write_bytes(text.encode(encoding))
        return study_file.read(tmp_path / "study.toml", flags)

    return read


def test_a_flag_overrides_a_models_setting_which_overrides_the_studys(read):
    text = """
        episodes = 10
        horizon = 7
        workers = 2
        [models]
        chain = { episodes = 20, max-return = 3, seeds = [4, 1] }
        river = { model = "river-swim", horizon = 5, initial_state = 2 }
    """
    found = read(text)
    assert found["episodes"] == {"chain": 20, "river": 10}
    assert found["max_return"] == {"chain": 3, "river": None}
    assert [list(seeds) for seeds in found["seeds"].values()] == [[4, 1], [0, 1, 2, 3]]
    assert found["models"] == {
        "chain": bu.envs.chain(horizon=7),
        "river": bu.envs.river_swim(horizon=5).with_options(initial_state=2),
    }
    found = read(text, episodes=3, algorithms=["rlsvi"], scheduler="elsewhere")
    assert found["episodes"] == {"chain": 3, "river": 3}
    assert found["algorithms"] == {"rlsvi": bu.RLSVI()}
    assert "workers" not in found


def test_lists_of_settings_are_crossed(read):
    found = read("""
        models = "chain"
        episodes = 50
        [algorithms]
        proof = "theory"
        paper = { quantile = [0.7, 0.9], samples = [16, 32], prior-count = 2 }
    """)
    assert found["algorithms"] == {"proof": bu.BayesUCBVI.theory(50)} | {
        f"paper quantile={q} samples={n}": bu.BayesUCBVI.paper(quantile=q, samples=n, prior_count=2)
        for q in (0.7, 0.9)
        for n in (16, 32)
    }


def test_paths_are_relative_to_the_file(read, tmp_path):
    bu.envs.chain().save(tmp_path / "mine.npz")
    found = read('models = ["mine.npz"]\nout = "results"')
    assert found["models"] == {"mine.npz": bu.envs.chain()}
    assert found["out"] == tmp_path / "results"


def test_a_file_saved_on_windows_reads_the_same(read):
    text = '[models]\n"chaîne" = "chain"\n'
    assert read(text.replace("\n", "\r\n"), "utf-8-sig") == read(text)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_refused_with_the_fix(read, encoding):
    with pytest.raises(ValueError, match="save it as UTF-8"):
        read('[models]\n"chaîne" = "chain"\n', encoding)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "models must be a list or a table"),
        ("models = [chain]", "line 1, column 11"),
        ("models = [3]", "must be text, not 3"),
        ("models = 'chain'\nepisode = 5", "not 'episode'"),
        ("models = 'chain'\nepisodes = '5'", "episodes must be a whole number"),
        ("models = 'chain'\nseeds = 0", "seeds must be from 1"),
        ("models = 'chain'\nseeds = [1, 2]\nseed = 3", "first seed"),
        ("models = 'chain'\nmax_return = 1\nmax-return = 2", "given twice"),
        ("models = 'chain'\nout = 1", "out must be text"),
        ("[models]\na = 'chain'\nepisodes = 5", "move it above"),
        ("[models.chain]\nsize = 5", "of the model 'chain'"),
        ("models = 'chain'\n[algorithms.psrl]\nquantile = 0.5", "'quantile'"),
        ("models = 'chain'\n[algorithms.paper]\nquantile = []", "combinations"),
        ("models = 'chain'\n[algorithms.paper]\nquantile = [0.5, 0.5]", "two algorithms"),
    ],
)
def test_a_mistake_names_the_file_and_the_cause(read, text, cause):
    with pytest.raises(ValueError, match=rf"study\.toml: .*{re.escape(cause)}"):
        read(text)
