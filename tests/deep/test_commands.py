"""`train`, `reproduce deep-sea` and `reproduce atari`."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from bayes_ucbvi.cli import main
from bayes_ucbvi.workers import Pace

deep = pytest.importorskip("bayes_ucbvi.deep", exc_type=ImportError)
protocols = pytest.importorskip("bayes_ucbvi.reproduce.deep_benchmarks")
atari = pytest.importorskip("bayes_ucbvi.reproduce.atari")

SMALL = "double-dqn:shared_layers=8x8,batch_size=8,learning_starts=8"


def output(capsys, *arguments):
    assert main([*map(str, arguments), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_train_prints_what_the_python_call_gives(capsys):
    printed = output(capsys, "train", "CartPole-v1", "--algorithm", SMALL, "--episodes", 3)
    algorithm = deep.DoubleDQN(shared_layers=(8, 8), batch_size=8, learning_starts=8)
    result = deep.train("CartPole-v1", algorithm, episodes=3)
    assert printed["returns"] == result.returns.tolist()
    assert printed["greedy_return"] == result.evaluation_returns[-1]
    assert printed["settings"] == algorithm.to_dict()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("train Pendulum-v1", "discrete actions"),
        ("train PongNoFrameskip-v4", "ALE/Pong-v5"),
        ("train a:b:c", "as ID or as MODULE:ID"),
        ("train CartPole-v1 -a psrl", "algorithm must be one of"),
        ("train CartPole-v1 --algorithm double-dqn:shared_layers=big", "not 'big'"),
        ("train CartPole-v1 --preset fast", "preset must be one of"),
        ("reproduce deep-sea --sizes 10,ten", "not 'ten'"),
        ("reproduce deep-sea --seeds 0", "seeds must be"),
        ("reproduce atari --games pong,chess", "'chess' is not one of the 57"),
        ("reproduce atari --games ,", "lists nothing"),
    ],
)
def test_a_mistake_is_one_line(words, cause, capsys):
    assert main(words.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


@pytest.mark.parametrize("preset", ["paper", "minatar"])
def test_a_checkpoint_from_before_a_preset_changed_resumes_as_it_was(preset, capsys, tmp_path):
    stored = Path(__file__).parents[1] / "data" / f"deep_{preset}_checkpoint_v1.npz"
    shutil.copy(stored, tmp_path / "checkpoint.npz")
    command = ["train", "deep-sea:size=3", "--episodes=12", f"--out={tmp_path}", "--json"]
    own = "bayes-ucbdqn:shared_layers=4,replay_size=50,learning_starts=8"
    assert main([*command, "--preset", preset, "-a", f"{own},heads=7"]) == 2
    assert "its heads is 10, not 7" in capsys.readouterr().err
    assert main([*command, "--preset", preset, "-a", own]) == 0
    printed, said = capsys.readouterr()
    then = {"paper": ("optimiser", "rmsprop"), "minatar": ("update_every", 10)}[preset]
    assert "resuming from" in said and "{}={}".format(*then) in said
    assert (json.loads(printed)["steps"], json.loads(printed)["settings"][then[0]]) == (36, then[1])


def test_deep_sea_in_slices_equals_one_run(capsys, tmp_path, monkeypatch):
    monkeypatch.setattr(deep.checkpoint, "PACE", Pace(0, 0))
    command = "reproduce", "deep-sea", "--sizes", 4, "--seeds", 1, "--workers", 1, "--out", tmp_path
    printed = output(capsys, *command, "--algorithm", "bayes-ucbdqn:learning_starts=4")
    (run,) = printed["runs"]
    algorithm = deep.BayesUCBDQN(learning_starts=4)
    whole = deep.train(deep.DeepSea(4), algorithm, episodes=run["episodes"])
    assert 1 < run["solved_at"] == deep.DeepSea.solved_at(whole.returns) == run["episodes"]
    assert printed["summary"][0]["median_episodes"] == run["solved_at"]
    assert (tmp_path / "runs.csv").read_text().startswith("size,algorithm,seed,solved_at")


@pytest.mark.parametrize(("steps", "most"), [(100, 22), (1000, 2), (10_000, 1)])
def test_no_more_jobs_run_at_once_than_their_replays_fit(steps, most, tmp_path, monkeypatch):
    runs = protocols.DeepRuns({"a": deep.DoubleDQN(replay_size=2000)}, 5, tmp_path)
    # A step takes 400 bytes for its frame and 36 for the rest.
    monkeypatch.setattr("bayes_ucbvi.base.machine.free_memory", lambda: 1e6)
    assert runs.most_at_once({10: protocols.DeepTask("deep-sea:size=10", "", steps, dict)}) == most


def test_unsolved_seeds_count_as_slowest():
    def median(*solved):
        rows = [{"size": 5, "algorithm": "a", "solved_at": at} for at in solved]
        return protocols.deep_sea_summary(rows)[0]["median_episodes"]

    assert (median(10, None, 30), median(10, None, None)) == (30, None)


def test_the_atari_score_is_the_median_over_games_of_the_mean_over_seeds():
    assert atari.human_normalised("ALE/Pong-v5", -20.7) == 0
    assert atari.human_normalised("space_invaders", 1668.7) == 1
    scores = {"Pong": [0, 1], "Boxing": [0.1, 0.1], "Krull": [9, 9]}
    rows = [
        {"game": game, "algorithm": "a", "human_normalised": score}
        for game, seeds in scores.items()
        for score in seeds
    ]
    assert atari.atari_summary(rows)[0]["median_human_normalised"] == 0.5


def test_atari_intervals_are_those_of_a_bootstrap_within_each_game():
    scores = np.random.default_rng(0).gamma(2, size=(6, 8)) + np.arange(6)[:, None]
    rows = [
        {"game": game, "algorithm": "a", "human_normalised": score}
        for game, seeds in enumerate(scores)
        for score in seeds
    ]
    (row,) = atari.atari_summary(rows)
    assert row["iqm_human_normalised"] == pytest.approx(np.sort(scores, None)[12:36].mean())
    reach = stats.norm.ppf(0.975) * np.sqrt(scores.var(1).sum() / 8) / 6
    expected = scores.mean() - reach, scores.mean() + reach
    assert (row["mean_low"], row["mean_high"]) == pytest.approx(expected, abs=reach / 8)
    assert atari.atari_summary(rows[::8])[0]["median_low"] is None


def test_a_learning_curve_holds_its_value_while_no_episode_ends():
    curve = atari.learning_curve(np.array([1.0, 3, 8]), np.array([11, 20, 100]), 100, -1)
    assert curve == [-1, -1, *[2] * 8, 8]


def test_atari_100k_takes_its_own_defaults_and_any_flag(capsys, tmp_path, monkeypatch):
    pytest.importorskip("ale_py")
    pytest.importorskip("cv2")
    monkeypatch.chdir(tmp_path)
    games = atari.PROTOCOLS["100k"].games
    assert len(set(games) & set(atari.atari57())) == 26
    command = ["reproduce", "atari", "--protocol", "100k", "--games", "pong", "--seeds", 1]
    command += ["--frames", 200, "-a", "double-dqn:learning_starts=40", "--workers", 1]
    (run,) = output(capsys, *command, "--evaluation-episodes", 1)["runs"]
    assert run["frames"] == 200
    (path,) = Path("runs/atari-100k/Pong").glob("*.npz")
    stored = deep.checkpoint.read(path)[0]["algorithm"]
    assert stored == deep.DoubleDQN.atari100k(learning_starts=40).to_dict()
    assert Path("runs/atari-100k/atari.png").exists()


def test_atari_survives_a_kill(capsys, tmp_path):
    pytest.importorskip("ale_py")
    pytest.importorskip("cv2")
    command = ["reproduce", "atari", "--games", "pong", "--seeds", "2", "--frames", "200"]
    command += ["--algorithm", "bayes-ucbdqn:replay_size=99,learning_starts=40,shared_layers=8"]
    command += ["--evaluation-episodes", "1", "--workers", "1", "--out", str(tmp_path)]
    with subprocess.Popen([sys.executable, "-m", "bayes_ucbvi", *command]) as process:
        while process.poll() is None and not list(tmp_path.glob("Pong/*.npz")):
            time.sleep(0.05)
        process.kill()
    assert len(list(tmp_path.glob("Pong/*.npz"))) == 1
    runs = output(capsys, *command)["runs"]
    assert [(run["seed"], run["frames"]) for run in runs] == [(0, 200), (1, 200)]
    assert all(
        run["human_normalised"] == pytest.approx((run["score"] + 20.7) / 35.3) for run in runs
    )
