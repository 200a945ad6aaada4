import csv
import shutil
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.stats

import bayes_ucbvi as bu
from bayes_ucbvi.agents import experiment
from bayes_ucbvi.files.archive import read_archive, write_archive
from bayes_ucbvi.workers import checkpoints

RIVER = bu.envs.river_swim()
ALGORITHMS = {"Bayes": bu.BayesUCBVI(), "PSRL": bu.PSRL()}
STORED = Path(__file__).parents[1] / "data" / "study-v1"


def compare(models=None, algorithms=ALGORITHMS, **options):
    defaults = {"episodes": 30, "seeds": 2, "workers": None if "executor" in options else 1}
    return bu.compare(models or {"river": RIVER}, algorithms, **defaults | options)


def bonus(data, next_values, step, rng, scale=1.0):
    return data.mean(next_values) + scale * rng.random(data.visits.shape) / (1 + data.visits)


@pytest.fixture
def runs(monkeypatch):
    """The seed and the episodes asked of each `run` in this process."""
    calls, run = [], experiment.run

    def recorded(mdp, algorithm, episodes, seed, **options):
        calls.append((seed, episodes))
        return run(mdp, algorithm, episodes, seed, **options)

    monkeypatch.setattr(experiment, "run", recorded)
    return calls


def assert_equals_plain_runs(study, model, mdp, algorithms, **options):
    for name, algorithm in algorithms.items():
        regret, returns = study.regret(model, name), study.returns(model, name)
        for row, seed in enumerate(study.seeds(model, name)):
            result = bu.run(mdp, algorithm, regret.shape[1], seed, **options)
            np.testing.assert_array_equal(regret[row], result.regret)
            np.testing.assert_array_equal(returns[row], result.returns)


def test_each_row_is_the_run_with_its_seed():
    options = {"known_rewards": True, "max_return": 10}
    study = compare(seeds=[7, 3, 2**64 - 1], **options)
    assert study.seeds("river", "PSRL") == (7, 3, 2**64 - 1)
    assert study.regret("river", "PSRL").shape == (3, 30)
    assert_equals_plain_runs(study, "river", RIVER, ALGORITHMS, **options)


@pytest.mark.parametrize(
    "make",
    [
        lambda: None,
        lambda: ThreadPoolExecutor(3),
        lambda: ProcessPoolExecutor(1, mp_context=get_context("spawn")),
    ],
    ids=["default", "threads", "processes"],
)
def test_every_executor_gives_the_same_bits_and_is_left_open(make):
    functions = {"named": bonus, "partial": partial(bonus, scale=2), "lambda": lambda *a: bonus(*a)}
    algorithms = ALGORITHMS | {name: bu.Custom(backup) for name, backup in functions.items()}
    executor = make()
    study = compare(algorithms=algorithms, episodes=10, executor=executor)
    assert_equals_plain_runs(study, "river", RIVER, algorithms)
    if executor is not None:
        with executor:
            assert executor.submit(abs, -1).result() == 1


@pytest.mark.parametrize(
    "algorithm",
    [
        bu.BayesUCBVI(),
        bu.BayesUCBVI.paper(stage_dependent=True),
        bu.IncrBayesUCBVI(),
        bu.UCBVI("bernstein"),
        bu.PSRL(),
        bu.RLSVI(),
        bu.Custom(bonus),
    ],
    ids=lambda algorithm: type(algorithm).__name__,
)
def test_a_run_cut_into_slices_equals_an_unbroken_one(algorithm, runs):
    mdp, episodes = bu.envs.five_rooms(), 25
    while len(runs) < 3:  # however fast the machine
        runs.clear()
        episodes *= 2
        study = compare(
            {"rooms": mdp}, {"it": algorithm}, episodes=episodes, seeds=1, checkpoint_seconds=0
        )
    assert_equals_plain_runs(study, "rooms", mdp, {"it": algorithm})


def test_an_agent_that_is_slow_to_resume_still_gets_on(monkeypatch):
    clock, slices, run = SimpleNamespace(now=0), [], experiment.run
    from_record = bu.Agent.from_record

    def a_minute_to_resume(*arguments, **options):
        clock.now += 60
        return from_record(*arguments, **options)

    def a_second_an_episode(mdp, algorithm, episodes, seconds, **options):
        slices.append(min(episodes, int(seconds)))
        clock.now += slices[-1]
        return run(mdp, algorithm, slices[-1], **options)

    monkeypatch.setattr(checkpoints, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(bu.Agent, "from_record", a_minute_to_resume)
    monkeypatch.setattr(experiment, "run", a_second_an_episode)
    compare(algorithms={"PSRL": bu.PSRL()}, episodes=1000, seeds=1)
    assert slices == [2, 600, 398]


def test_sizes_may_differ_by_model():
    study = compare(
        {"river": RIVER, "chain": "chain:states=4"},
        episodes={"river": 5, "chain": 8},
        seeds={"river": 3, "chain": [9]},
        max_return={"chain": 6},
    )
    assert study.regret("river", "PSRL").shape == (3, 5)
    assert study.regret("chain", "PSRL").shape == (1, 8)
    assert study.settings("river", "PSRL")["max_return"] is None
    assert_equals_plain_runs(study, "chain", bu.envs.chain(4), ALGORITHMS, max_return=6)


def test_running_again_does_only_what_is_missing(tmp_path, runs):
    first = compare(out=tmp_path)
    assert len(runs) == 4
    runs.clear()
    renamed = compare({"stream": RIVER}, {"Thompson": bu.PSRL()}, out=tmp_path)
    assert runs == []
    np.testing.assert_array_equal(
        renamed.regret("stream", "Thompson"), first.regret("river", "PSRL")
    )
    compare(out=tmp_path, seeds=3)
    assert runs == [(2, 30), (2, 30)]
    loaded = bu.Study.load(tmp_path)
    assert loaded.regret("river", "Bayes").shape == (3, 30)
    assert_equals_plain_runs(loaded, "river", RIVER, ALGORITHMS)


def two_states(reward=1.0, chance=0.5):
    transitions = [[[1, 0], [1 - chance, chance]], [[1, 0], [0, 1]]]
    return bu.MDP(transitions, [[0, 0], [0, reward]], horizon=4, layout="state-first")


@pytest.mark.parametrize(
    "change",
    [
        {"models": {"m": two_states(reward=1 + 1e-12)}},
        {"models": {"m": two_states(chance=0.6)}},
        {"models": {"m": two_states().with_options(horizon=5)}},
        {"models": {"m": two_states().with_options(initial_state=1)}},
        {"algorithms": {"a": bu.BayesUCBVI(quantile=0.81)}},
        {"algorithms": {"a": bu.BayesUCBVI(quantile=0.8, stage_dependent=True)}},
        {"episodes": 31},
        {"episodes": 29},
        {"known_rewards": True},
        {"max_return": 3},
    ],
)
def test_a_change_never_reuses_a_stale_run(tmp_path, runs, change):
    base = {"models": {"m": two_states()}, "algorithms": {"a": bu.BayesUCBVI(quantile=0.8)}}
    compare(**base, out=tmp_path)
    compare(**base | change, out=tmp_path)
    assert len(runs) == 4


def test_a_notebooks_function_runs_on_workers_and_again_once_edited(tmp_path):
    session = textwrap.dedent("""
        import numpy as np, bayes_ucbvi as bu
        mdp, scale = bu.envs.river_swim(), 1.0
        def backup(data, next_values, step, rng):
            return data.mean(next_values) + scale / np.sqrt(1 + data.visits)
        def regret():
            study = bu.compare({"m": mdp}, {"a": bu.Custom(backup)}, 15, 2, out="study")
            assert (study.regret("m", "a")[1] == bu.run(mdp, bu.Custom(backup), 15, 1).regret).all()
            return study.regret("m", "a").sum()
        first = regret()
        scale = 30.0
        second = regret()
        def backup(data, next_values, step, rng):
            return -data.mean(next_values)
        assert len({first, second, regret()}) == 3
    """)
    subprocess.run([sys.executable, "-"], input=session, text=True, cwd=tmp_path, check=True)
    assert len(list(tmp_path.glob("study/runs/*.npz"))) == 6


def test_ctrl_c_keeps_the_finished_runs(tmp_path, runs, monkeypatch):
    run = experiment.run

    def third_is_interrupted(*arguments, **options):
        if len(runs) == 2:
            raise KeyboardInterrupt
        return run(*arguments, **options)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(experiment, "run", third_is_interrupted)
        compare(out=tmp_path)
    with pytest.raises(ValueError, match="lacks 2 of its runs"):
        bu.Study.load(tmp_path)
    assert [row["seeds"] for row in bu.Study.load(tmp_path, partial=True).summary()] == [1, 1]
    compare(out=tmp_path)
    assert len(runs) == 4


@pytest.mark.parametrize("damage", ["truncated", "misnamed"])
def test_a_damaged_run_is_named_and_run_again(tmp_path, damage):
    compare(out=tmp_path)
    path, other, *_ = sorted(tmp_path.glob("runs/*.npz"))
    path.write_bytes(path.read_bytes()[:300] if damage == "truncated" else other.read_bytes())
    with pytest.raises(ValueError, match=path.name):
        bu.Study.load(tmp_path)
    with pytest.warns(UserWarning, match=f"{path.name}.*running it again"):
        study = compare(out=tmp_path)
    assert_equals_plain_runs(study, "river", RIVER, ALGORITHMS)


def test_a_newer_or_foreign_study_is_refused_and_left_alone(tmp_path):
    compare(out=tmp_path)
    index = tmp_path / "study.npz"
    record = read_archive(index, "study")
    for write, cause in (
        (lambda: write_archive(index, "study", *record, version=2), "version 2 is newer"),
        (lambda: np.savez(index, x=[1]), "not written by"),
    ):
        write()
        before = index.read_bytes()
        with pytest.raises(ValueError, match=cause):
            compare(out=tmp_path)
        assert index.read_bytes() == before


def test_a_folder_without_a_study_says_so(tmp_path):
    with pytest.raises(ValueError, match="holds no study"):
        bu.Study.load(tmp_path)


def test_a_stored_study_of_version_1_loads(tmp_path):
    study = bu.Study.load(shutil.copytree(STORED, tmp_path / "study"), partial=True)
    assert (study.models, study.algorithms) == (("two arms",), ("UCBVI", "always 0"))
    assert study.seeds("two arms", "UCBVI") == (0, 1)
    assert study.settings("two arms", "UCBVI")["algorithm"]["bonus"] == "practical"
    # Arm 0 pays 0.25 and arm 1 pays 1. The second seed of "always 0" is a checkpoint.
    assert study.regret("two arms", "always 0").tolist() == [[0.75] * 6]
    assert (study.regret("two arms", "UCBVI") + study.returns("two arms", "UCBVI") == 1).all()
    with pytest.raises(ValueError, match="lacks 1 of its runs"):
        bu.Study.load(STORED)


def test_the_summary_is_students_interval_over_seeds():
    study = compare(seeds=6)
    regret = study.regret("river", "PSRL")
    expected = scipy.stats.ttest_1samp(regret.sum(axis=1), 0).confidence_interval(0.8)
    row = study.summary(level=0.8)[1]
    assert (row["model"], row["algorithm"], row["seeds"]) == ("river", "PSRL", 6)
    assert row["regret"] == pytest.approx(regret.sum() / 6)
    assert (row["low"], row["high"]) == pytest.approx(tuple(expected))
    assert row["final_regret"] == pytest.approx(regret[:, -3:].mean())


def test_one_seed_has_no_interval_and_no_interval_is_negative():
    assert compare(seeds=1).summary()[0]["low"] is None
    assert compare().summary(level=1 - 1e-9)[1]["low"] == 0


def test_names_stay_text_in_the_report_and_never_become_paths(tmp_path):
    names = ["=SUM(A1)", "$\\nope$", "[red]x[/red]", "../up", 'a,"b"']
    study = compare({"@m": RIVER}, dict.fromkeys(names, bu.PSRL()), out=tmp_path / "out")
    study.report(tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    assert all(name in str(study.summary()) for name in names)
    with (tmp_path / "out/regret.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert list(dict.fromkeys(row["algorithm"] for row in rows)) == ["'=SUM(A1)", *names[1:]]
    mine = [row for row in rows if (row["algorithm"], row["seed"]) == ("../up", "1")]
    assert [float(row["regret"]) for row in mine] == study.regret("@m", "../up")[1].tolist()
    assert (mine[0]["model"], mine[0]["episode"], mine[-1]["episode"]) == ("'@m", "1", "30")


def test_a_backups_mistake_names_its_run():
    with pytest.raises(ValueError, match=r"mine on river, seed \d: the backup must return"):
        compare(algorithms={"mine": bu.Custom(lambda *_: [0])}, workers=2)


def test_a_backup_that_cannot_be_pickled_runs_only_here():
    lock = threading.Lock()
    algorithms = {"locked": bu.Custom(lambda *arguments: lock and bonus(*arguments))}
    with ThreadPoolExecutor(1) as executor, pytest.raises(ValueError, match="workers=1"):
        compare(algorithms=algorithms, executor=executor)
    assert_equals_plain_runs(compare(algorithms=algorithms), "river", RIVER, algorithms)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"models": [RIVER]}, "models must be a dictionary"),
        ({"models": {1: RIVER}}, "must be text"),
        ({"algorithms": {}}, "one or more"),
        ({"algorithms": {"a": bu.PSRL}}, r"algorithms\['a'\] must be an algorithm"),
        ({"episodes": 0}, "episodes must be from 1"),
        ({"episodes": {}}, "no entry for the model 'river'"),
        ({"seeds": {"lake": 2}}, "not 'lake'"),
        ({"seeds": [1, 1]}, "must not repeat"),
        ({"seeds": 2.5}, "whole number"),
        ({"seeds": range(10**12)}, "number of seeds"),
        ({"seeds": 10**5, "episodes": 10**9}, "of memory"),
        ({"known_rewards": "no"}, "known_rewards"),
        ({"checkpoint_seconds": -1}, "checkpoint_seconds"),
        ({"workers": 0}, "workers"),
        ({"executor": 4}, "executor must be"),
        ({"executor": ThreadPoolExecutor}, "executor must be"),
        ({"executor": 4, "workers": 2}, "only one of executor and workers"),
    ],
)
def test_bad_arguments_are_refused_before_anything_is_written(tmp_path, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        compare(**arguments, out=tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(ValueError, match="one of Bayes, PSRL, not 'psrl'"):
        compare().regret("river", "psrl")
