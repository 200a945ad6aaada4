"""What a log's flags, steps and labels mean, where reading them as written gives a wrong number."""

import random

import numpy as np
import pytest

import bayes_ucbvi as bu
from bayes_ucbvi.logs.reader import read_log
from bayes_ucbvi.logs.roles import Roles

pytestmark = pytest.mark.filterwarnings("error", "ignore:one action")

HEADER = "episode,step,state,action,reward,next_state"


@pytest.fixture
def write(tmp_path):
    def path_of(rows, *titles, header=HEADER, delimiter=","):
        lines = [[*header.split(","), *titles], *rows]
        text = "".join(delimiter.join(map(str, line)) + "\n" for line in lines)
        (tmp_path / "sheet.csv").write_text(text, "utf-8")
        return tmp_path / "sheet.csv"

    return path_of


def read(path):
    return read_log(path, Roles(strict=None))


def played(task, start, episodes=300, horizon=3):
    """`task[state][action]` is (reward, next state, ended). Actions are taken at random."""
    rng, rows = random.Random(0), []
    for episode in range(episodes):
        state = start
        for step in range(horizon):
            action = rng.choice(list(task[state]))
            reward, after, ended = task[state][action]
            rows.append([episode, step, state, action, reward, after, ended])
            if ended:
                break
            state = after
    return rows


def timed_out(rows, label=None, flag=True, but=()):
    """As a logger writes them that marks the last row of every episode."""
    return [
        [*row[:5], label or row[5], flag] if row[6] or (row[1] == 2 and row[0] not in but) else row
        for row in rows
    ]


def best(agent, state):
    """The action, and the middle of its interval."""
    action = agent.recommend()[0, agent.state_names.index(state)]
    interval = agent.value_interval(initial_state=state, draws=100)
    return agent.action_names[action], pytest.approx(np.mean(interval), abs=0.3)


FARM = {
    "bare": {"rent": (6, "bare", False), "plant": (0, "orchard", False)},
    "orchard": {"rent": (10, "orchard", False), "plant": (10, "orchard", False)},
}
STOCK = {"held": {"hold": (2, "held", False), "sell": (5, "held", True)}}


@pytest.mark.parametrize(
    "marks", [{}, {"but": (7, 8)}, {"label": "end"}, {"label": "end", "flag": False}]
)
def test_a_mark_on_every_last_row_is_a_time_limit(write, marks):
    rows = timed_out(played(FARM, "bare"), **marks)
    agent = bu.Agent.from_log(write(rows, "terminated"))
    assert best(agent, "bare") == ("plant", 20)
    assert (agent.terminates, agent.visits[0].sum()) == (False, len(rows))


@pytest.mark.parametrize("label", [None, "end"])
@pytest.mark.parametrize("episodes", [12, 300])
def test_true_endings_survive_beside_a_time_limit(write, label, episodes):
    rows = played(STOCK, "held", episodes)
    clean = [[*row[:5], label or row[5], True] if row[6] else row for row in rows]
    expected = bu.Agent.from_log(write(clean, "terminated"))
    agent = bu.Agent.from_log(write(timed_out(rows, label), "terminated"))
    assert np.array_equal(agent.q_values, expected.q_values)
    assert agent.terminates is True


def test_a_chance_of_ending_is_taken_from_the_earlier_steps(write):
    rng, rows = random.Random(0), []
    for episode in range(2000):
        for step in range(3):
            rows.append([episode, step, "on", "go", 4, "on", step == 2 or rng.random() < 0.5])
            if rows[-1][6]:
                break
    assert best(bu.Agent.from_log(write(rows, "terminated")), "on") == ("go", 4 + 2 + 1)


def test_an_ending_met_only_at_the_last_step_stands(write):
    task = {"new": {"ask": (0, "open", False)}, "open": {"close": (7, "won", True)}}
    agent = bu.Agent.from_log(write(played(task, "new"), "terminated"), horizon=9)
    assert best(agent, "new") == ("ask", 7)


def test_doubt_about_a_time_limit_is_said(write):
    with pytest.warns(UserWarning, match="time limit that a horizon of 4 lifts"):
        agent = bu.Agent.from_log(write(timed_out(played(FARM, "bare")), "terminated"), horizon=4)
    assert best(agent, "bare") == ("plant", 30)


@pytest.mark.parametrize("flag", [False, True])
def test_costs_in_a_log_hold_no_hope_of_an_ending(write, flag):
    def q_values(shift):
        task = {"on": {"x": (shift, "on", False), "y": (shift + 1, "on", False)}}
        rows = timed_out(played(task, "on", 20), flag=flag)
        return bu.Agent.from_log(write(rows, "terminated")).q_values[0, 0] - 3 * shift

    assert q_values(-1000) == pytest.approx(q_values(0), abs=1e-3)


def test_only_the_users_own_terminates_refuses_an_ending(write):
    path = write(timed_out(played(FARM, "bare", 9)), "terminated")
    worked_out, told = bu.Agent.from_log(path), bu.Agent.from_log(path, terminates=False)
    worked_out.observe(0, 0, 0, 0, 0, True)
    assert worked_out.terminates is not False
    with pytest.raises(bu.InputError, match="terminates=False"):
        told.observe(0, 0, 0, 0, 0, True)
    with pytest.raises(bu.InputError, match=r"terminates before the horizon .*row \d"):
        bu.Agent.from_log(write(played(STOCK, "held"), "terminated"), terminates=False)


@pytest.mark.parametrize(
    "title", ["terminals", "done", "Dones", "is_terminal", "Episode Ended?", "terminations"]
)
def test_an_end_flag_under_another_title(write, title):
    assert best(bu.Agent.from_log(write(played(STOCK, "held"), title)), "held") == ("hold", 9)


@pytest.mark.parametrize("title", ["truncated", "timeouts", "TimeLimit.truncated"])
def test_truncation_is_not_termination(write, title):
    rows = [[1, 0, "a", "x", 1, "a", 1, 1], [2, 0, "a", "x", 1, "a", 1, 0]]
    rows += [[3, 0, "a", "x", 1, "a", 0, 0], [3, 1, "a", "x", 1, "a", 0, 0]]
    for titles, ends in [
        (("done", title), [0, 1, 0, 0]),
        (("terminals", title), [1, 1, 0, 0]),
        ((title, "done"), [0, 0, 0, 0]),
        ((title, "checked"), [0, 0, 0, 0]),
    ]:
        assert read(write(rows, *titles)).rows.terminated.tolist() == ends


@pytest.mark.parametrize(
    ("title", "cell", "message"),
    [
        ("sold", lambda row: row[6], "sold is ignored: .* a column terminated"),
        ("not_done", lambda row: not row[6], "not_done is ignored"),
        ("done", lambda row: row[3] == "hold", r"since episodes go on after it.*row \d"),
        ("Terminal", lambda row: "T5", "since it holds more than true and false.*row 2"),
    ],
)
def test_a_column_that_only_may_be_an_end_flag_is_ignored_aloud(write, title, cell, message):
    path = write([[*row[:6], cell(row)] for row in played(STOCK, "held")], title)
    with pytest.warns(UserWarning, match=message):
        assert not read(path).rows.terminated.any()


def test_other_true_or_false_columns_pass_in_silence(write):
    rows = [[*row[:6], row[0] % 2, "", row[1] == 2] for row in played(STOCK, "held")]
    assert not read(write(rows, "weekend", "notes", "last")).rows.terminated.any()


@pytest.mark.parametrize(
    ("entry", "step", "message"),
    [
        (8, 7, r"step 7 lies outside.*row 10\)"),
        (6, 0, r"step 0 lies outside.*row 8\)"),
    ],
)
def test_a_mistyped_step_is_pointed_out(write, entry, step, message):
    rows = [[row // 6, row % 6 + 1, "a", "x", 1, "a"] for row in range(30)]
    rows[entry][1] = step
    with pytest.warns(UserWarning, match=message):
        bu.Agent.from_log(write(rows))


def test_a_row_after_its_episodes_end_is_refused(write):
    rows = [[1, 1, "a", "x", 1, "a", 0], [1, 0, "a", "x", 1, "a", 1]]
    with pytest.raises(bu.InputError, match=r"goes on after it has terminated.*row 3\)"):
        bu.Agent.from_log(write(rows, "terminated"))


@pytest.mark.parametrize(
    ("labels", "episodes"),
    [
        (["1.1", "1.10", "1.2"], 3),
        ([10**18 + 1, 10**18 + 2, 10**18], 3),
        (["1e3", "1000", "nan", "NaN", "07", "7"], 6),
        (["1", "1.0", "2"], 2),
        (["press 1", "press\xa01", "press  1", "press 2"], 2),
        (["1", "1.000", "trial"], 2),
    ],
)
def test_episode_labels_are_ids_and_not_floats(write, labels, episodes):
    assert read(write([[name, 0, 0, 0, 0, 0] for name in labels])).rows.starts.sum() == episodes


@pytest.mark.parametrize(
    ("labels", "names"),
    [
        (["1.00000000", "1", "0", "1.000"], None),
        (["2.0", "2", "done", "10.0"], ("2", "10.0", "done")),
        (["007", "7", "7.0"], ("007", "7")),
        ([f"{10**18 + 1}.0", 10**18 + 1, 10**18], (str(10**18), str(10**18 + 1))),
        ([f"{10:.18e}", f"{2:.18e}", "10"], (f"{2:.18e}", "10")),
    ],
)
def test_zeros_after_a_whole_number_make_no_new_state_or_action(write, labels, names):
    log = bu.Agent.from_log(write([[i, 0, name, name, 0, name] for i, name in enumerate(labels)]))
    assert log.state_names == log.action_names == names


@pytest.mark.parametrize("labels", [("0,5", "0,50"), ("1", "1.000"), ("1.000", "1000")])
def test_numbers_that_may_be_one_label_are_pointed_out(write, labels):
    with pytest.warns(UserWarning, match="count as two states"):
        assert (
            bu.Agent.from_log(write([[1, 0, labels[0], "x", 0, labels[1]]], delimiter=";")).states
            == 2
        )
