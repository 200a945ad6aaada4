"""Models stored as .npz and as CSV."""

import csv
import json
import os
import pickle
from pathlib import Path

import numpy as np
import pytest

import bayes_ucbvi as bu
from bayes_ucbvi.files.archive import write_archive
from models.samples import awkward_model

DATA = Path(__file__).parents[1] / "data"
HEADER = "state,action,next_state,probability,reward"
ODD_NAMES = ["=SUM(A1)", "'=x", "+1", "-2", "@home", "$x$", "[red]", 'a,"b"', "two\nlines", "é;夸"]


def written(folder, *lines):
    path = folder / "model.csv"
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path


MODELS = [
    bu.envs.five_rooms,
    bu.envs.deep_sea,
    awkward_model,
    lambda: bu.envs.garnet(3000),
    lambda: bu.envs.grid_world("S.X#X\n..G##"),  # with a terminal state that nothing leads to
    lambda: bu.MDP.from_gymnasium("Taxi-v4"),
]


@pytest.mark.parametrize("make", MODELS)
def test_a_saved_model_comes_back_bit_for_bit(tmp_path, make):
    mdp = make()
    mdp.save(tmp_path / "model.npz")
    mdp.save(tmp_path / "model.csv")
    stored = bu.MDP.load(tmp_path / "model.npz")
    assert stored == mdp
    assert stored.terminal.tolist() == mdp.terminal.tolist()
    if mdp.grid:
        assert stored.grid.positions.tolist() == mdp.grid.positions.tolist()
    assert bu.MDP.load(tmp_path / "model.csv", mdp.horizon, mdp.initial_distribution) == mdp


def test_files_of_format_version_1_still_load():
    stored = bu.MDP.load(DATA / "model-v1.npz")
    assert stored == bu.MDP.load(DATA / "model-v1.csv", horizon=6, initial_state="good")
    assert stored.state_names == ("failing", "good", "scrapped", "worn")
    assert stored.action_names == ("overhaul", "run", "service")
    assert stored.terminal.tolist() == [False, False, True, False]
    assert stored.available[1].tolist() == [False, True, True]
    two_steps = bu.MDP.load(DATA / "model-v1.npz", horizon=2, initial_state="worn")
    assert bu.solve(two_steps).value == pytest.approx(80 + 0.6 * 80 + 0.4 * -20)


def test_a_file_of_version_3_keeps_its_variables_and_info():
    stored = bu.MDP.load(DATA / "model-v3.npz")
    assert stored.state_names == ("stock=0", "stock=1")
    found = bu.evaluate(stored, lambda state: {"order": 1})
    assert (found.value, found.info["short"]) == pytest.approx((0.25, 0))


@pytest.mark.parametrize("suffix", [".csv", ".npz"])
def test_odd_names_stay_text_and_come_back(tmp_path, suffix):
    size, path = len(ODD_NAMES), tmp_path / f"model{suffix}"
    stay, rewards = np.eye(size)[:, None], np.arange(size)[:, None]
    bu.MDP(stay, rewards, 1, 0, state_names=ODD_NAMES, action_names=["=go"]).save(path)
    for reward, name in enumerate(ODD_NAMES):
        mdp = bu.MDP.load(path, horizon=1, initial_state=name)
        assert bu.solve(mdp).value == reward
        assert (set(mdp.state_names), mdp.action_names) == (set(ODD_NAMES), ("=go",))
    if suffix == ".csv":
        with path.open(newline="", encoding="utf-8") as file:
            assert not any(
                cell.startswith(tuple("=+@")) for row in csv.reader(file) for cell in row
            )


def test_labels_from_0_keep_their_values_and_any_others_are_names(tmp_path):
    rows = [f"{state},0,{state}.0,1,{state}" for state in reversed(range(12))]
    numbered = bu.MDP.load(written(tmp_path, HEADER, *rows), horizon=1, initial_state=0)
    assert numbered.state_names is None
    assert bu.solve(numbered).values[0].tolist() == list(range(12))
    for start in 3, "3", {3: 1}:
        named = bu.MDP.load(written(tmp_path, HEADER, *rows[:-1]), horizon=1, initial_state=start)
        assert named.state_names == tuple(map(str, range(1, 12)))
        assert bu.solve(named).value == 3


def test_a_start_chosen_among_names_is_announced(tmp_path):
    path = written(tmp_path, HEADER, "new,use,junk,1,5")
    with pytest.warns(UserWarning, match="episodes start in 'new'"):
        assert bu.solve(bu.MDP.load(path, horizon=9)).value == 5


@pytest.mark.parametrize("slip", ["godo", "goood", "god", "good\tnote"])
def test_a_mistyped_next_state_is_refused(tmp_path, slip):
    path = written(tmp_path, HEADER, "good,run,good,0.5,1", f"good,run,{slip},0.5,1")
    with pytest.raises(bu.InputError, match=r"ends the episode.*slip for 'good'.*row 3\)"):
        bu.MDP.load(path, 2, "good")


@pytest.mark.filterwarnings("error")
def test_names_that_differ_in_case_are_two_states_if_each_has_its_outcomes(tmp_path):
    path = written(tmp_path, HEADER, "Low,run,low,1,1", "low,run,low,1,5")
    assert bu.solve(bu.MDP.load(path, 2, "Low")).value == 6


@pytest.mark.parametrize("start", [1, "1", 1.0, "1.00"])
def test_2_and_2_point_0_are_one_state(tmp_path, start):
    path = written(tmp_path, HEADER, "1,a,2.0,1,0", "2,a,done,1,5")
    assert bu.solve(bu.MDP.load(path, 2, start)).value == 5


def test_a_model_that_describes_both_2_and_2_point_0_keeps_them_apart(tmp_path):
    path = written(tmp_path, HEADER, "2.0,a,old,1,3", "2,a,2.0,1,5")
    with pytest.warns(UserWarning, match="count as two states"):
        assert bu.solve(bu.MDP.load(path, 3, "2")).value == 8


def test_an_end_flag_under_another_title(tmp_path):
    rows = "0,hold,0,1,2,no", "0,sell,0,1,5,yes"
    assert bu.solve(bu.MDP.load(written(tmp_path, f"{HEADER},done", *rows), 3)).value == 9
    with pytest.raises(bu.InputError, match="End may say which outcomes end"):
        bu.MDP.load(written(tmp_path, f"{HEADER},End", *rows), 3)


def test_a_cost_is_minimised(tmp_path):
    def value(titles, **columns):
        rows = "a,cheap,a,1,2,10", "a,dear,a,1,7,11"
        path = written(tmp_path, HEADER.replace("reward", titles), *rows)
        return bu.solve(bu.MDP.load(path, 3, "a", columns=columns)).value

    assert value("Cost (€),other") == value("spend,other", cost="spend") == -6
    assert value("cost,reward", reward="reward") == 33
    for titles in "cost,reward", "price,other":
        with pytest.raises(bu.InputError, match="just one column for a reward or for a cost"):
            value(titles)
    assert value("cost,sales", cost="cost", reward="sales") == 24
    for title in "cost", "Holding cost", "total_loss":
        with pytest.raises(bu.InputError, match="dearest action would be the best"):
            value(f"{title},other", reward=title)
    assert value("Profit after costs,other", reward="Profit after costs") == 21
    negated = written(tmp_path, HEADER.replace("reward", "cost"), "a,cheap,a,1,-2", "a,dear,a,1,-7")
    with pytest.raises(bu.InputError, match="name it as the reward"):
        bu.MDP.load(negated, 3, "a")
    assert bu.solve(bu.MDP.load(negated, 3, "a", columns={"reward": "cost"})).value == -6


def test_totals_and_notes_are_no_outcomes(tmp_path):
    rows = HEADER, "a,go,a,1,5", "Total,,,1,5", "Source: the workshop"
    assert bu.solve(bu.MDP.load(written(tmp_path, *rows), 2, "a")).value == 10
    with pytest.raises(bu.InputError, match=r"is empty .*row 5"):
        bu.MDP.load(written(tmp_path, *rows, "a,,,1,5"), 2, "a")


def test_probabilities_as_fractions(tmp_path):
    path = written(tmp_path, HEADER, "0,0,0,1/3,3", "0,0,1,2/3,6")
    assert bu.solve(bu.MDP.load(path, horizon=1)).value == pytest.approx(5)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("end", ["scrapped,1,5,no", "stage 2,1,5,no", "staged 1,1,5,yes"])
def test_an_ending_that_looks_meant_passes_in_silence(tmp_path, end):
    path = written(tmp_path, f"{HEADER},terminated", f"stage 1,run,{end}")
    assert bu.solve(bu.MDP.load(path, 2, "stage 1")).value == 5


@pytest.mark.parametrize("first", [0, 1])
def test_a_step_column_sets_the_horizon(tmp_path, first):
    path = written(tmp_path, f"{HEADER},step", f"0,0,0,1,5,{first + 1}", f"0,0,0,1,2,{first}")
    assert bu.solve(bu.MDP.load(path)).values[:, 0].tolist() == [7, 5, 0]


def test_percentages_and_rounded_thirds(tmp_path):
    path = written(tmp_path, HEADER, "0,0,0,33.3%,3", "0,0,1,33.3 %,6", "0,0,2,0.333,9")
    assert bu.solve(bu.MDP.load(path, horizon=1)).value == pytest.approx(6)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (
            ["a,go,a,1,0", "", "b,go,a,0.5,0", "b,go,b,0.4,0"],
            r"state 'b', action 'go' sum to 0.9, not 1 \(.*model.csv, rows 4 to 5\)",
        ),
        (["b,go,a,0.5,0", "a,go,a,1,0", "b,go,b,0.4,0"], r"model.csv, rows 2, 4\)"),
        (["a,go,a,1.5,0", "a,go,b,-0.5,0"], r"is -0.5, which is negative \(.*, row 3\)"),
        (["b,go,b,1,0"], r"initial_state 'a' is not one of the states: 'b' \(.*model.csv\)"),
    ],
)
def test_a_bad_model_names_its_file_and_rows(tmp_path, rows, message):
    with pytest.raises(bu.InputError, match=message):
        bu.MDP.load(written(tmp_path, HEADER, *rows), horizon=2, initial_state="a")


def test_a_csv_needs_a_horizon_and_a_path_needs_a_known_suffix(tmp_path):
    with pytest.raises(bu.InputError, match="needs a horizon"):
        bu.MDP.load(DATA / "model-v1.csv")
    with pytest.raises(bu.InputError, match=r"must end in \.npz or \.csv"):
        bu.envs.chain().save(tmp_path / "model.xlsx")


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: path.write_bytes((DATA / "model-v1.npz").read_bytes()[:900]), "truncated"),
        (lambda path: path.write_bytes(b""), "truncated"),
        (lambda path: path.write_bytes(pickle.dumps({})), "not an .npz"),
        (lambda path: np.savez(path, transitions=np.ones(3)), "not written by bayes-ucbvi"),
        (lambda path: np.savez(path, metadata=np.array([{}])), "holds object"),
        (lambda path: write_archive(path, "agent", {}, {}), "a stored 'agent', not"),
        (lambda path: write_archive(path, "model", {}, {}, version=99), "version 99 is newer"),
        (lambda path: write_archive(path, "model", {}, {}, version=1), "is missing"),
    ],
)
def test_a_bad_archive_names_its_file_and_the_cause(tmp_path, write, message):
    write(tmp_path / "bad.npz")
    with pytest.raises(bu.InputError, match=rf"bad\.npz: .*{message}"):
        bu.MDP.load(tmp_path / "bad.npz")


def test_numpy_alone_reads_an_archive(tmp_path):
    bu.envs.chain().save(tmp_path / "model.npz")
    with np.load(tmp_path / "model.npz") as archive:
        header = json.loads(archive["metadata"].item())
        assert archive["probability"].sum() == pytest.approx(20)
    assert (header["kind"], header["version"], header["metadata"]["states"]) == ("model", 3, 10)


@pytest.mark.parametrize("name", ["model.csv", "model.npz"])
def test_a_write_that_runs_out_of_room_leaves_the_previous_file(tmp_path, name):
    resource = pytest.importorskip("resource")
    bu.envs.chain().save(tmp_path / name)
    before, cap = (tmp_path / name).read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, cap[1]))
    try:
        with pytest.raises(OSError, match=name):
            bu.envs.five_rooms().save(tmp_path / name)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, cap)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {name: before}


@pytest.mark.skipif(os.name != "posix", reason="modes and named pipes are POSIX's")
def test_a_write_keeps_a_private_file_private_and_replaces_no_pipe(tmp_path):
    (private := tmp_path / "private.csv").touch(0o600)
    bu.envs.chain().save(private)
    assert private.stat().st_mode & 0o777 == 0o600
    os.mkfifo(pipe := tmp_path / "pipe.csv")
    with pytest.raises(bu.InputError, match="not a file"):
        bu.envs.chain().save(pipe)
    assert pipe.is_fifo()
