"""Later tables, which may repeat earlier rows, and a log's advisor in a file."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayes_ucbvi as bu
from bayes_ucbvi.advisor.logged import from_table
from log_samples import EXAMPLES, FLEET, KEYWORDS, TITLES, written

pytestmark = pytest.mark.filterwarnings("ignore:one action")

FRAME = pd.DataFrame(FLEET["records"](machines=20, months=24), columns=TITLES)
MONTHS = sorted(set(FRAME.date))


def episodes(count, seed=0):
    rng, size = np.random.default_rng(seed), 2 * count
    states = {name: rng.choice(["a", "b"], size) for name in ("state", "next_state")}
    states["state"][1::2] = states["next_state"][::2]
    columns = {"episode": np.arange(size) // 2, "step": np.arange(size) % 2}
    columns |= {"action": rng.choice(["x", "y"], size), "reward": rng.integers(2, size=size)}
    return pd.DataFrame(columns | states)


def first_advisor(log, declared):
    if not declared:
        return bu.Advisor.from_log(log)
    advisor = bu.Advisor(["a", "b"], ["x", "y"], 2)
    advisor.observe_log(log)
    return advisor


@pytest.mark.parametrize("declared", [False, True])
def test_a_growing_table_counts_each_row_once(tmp_path, declared):
    log = episodes(2000)
    advisor = first_advisor(log[:2000], declared)
    for count in range(2200, 4001, 200):
        assert advisor.observe_log(log[:count]) == 200
        if count == 3000:
            advisor.save(tmp_path / "a.npz")
            advisor = bu.Advisor.load(tmp_path / "a.npz")
    assert (advisor.episodes, advisor.observe_log(log[::-1])) == (2000, 0)


@pytest.mark.parametrize("declared", [False, True])
def test_tables_that_each_count_their_episodes_from_0_are_all_kept(declared):
    advisor = first_advisor(episodes(100), declared)
    assert [advisor.observe_log(episodes(100, seed)) for seed in (1, 2, 1, 0)] == [200, 200, 0, 0]


@pytest.mark.parametrize("whole", [False, True])
def test_a_log_in_parts_is_the_log_at_once(whole):
    """The rows of each part follow the last rows of the part before."""
    logged = from_table(FRAME[FRAME.date < MONTHS[20]], **KEYWORDS)
    for month in MONTHS[20:]:
        logged = logged.extended(FRAME[FRAME.date <= month if whole else FRAME.date == month])
    ours, expected = (
        each.transitions.to_arrays() for each in (logged, from_table(FRAME, **KEYWORDS))
    )
    assert all(np.array_equal(ours[name], expected[name]) for name in expected)


def test_a_blank_that_is_filled_in_later_counts_and_a_changed_row_is_refused():
    pending = FRAME.assign(profit=FRAME.profit.where(FRAME.date < MONTHS[-1]))
    advisor = bu.Advisor.from_log(pending, **KEYWORDS)
    assert advisor.observe_log(FRAME, **KEYWORDS) == 20
    with pytest.raises(bu.InputError, match="same date and machine"):
        advisor.observe_log(FRAME.assign(profit=FRAME.profit.mask(FRAME.index == 5, 1)))
    assert advisor.log.used == len(FRAME)


def test_a_later_table_may_bring_new_values_and_other_spellings():
    advisor = bu.Advisor.from_log(FRAME, **KEYWORDS, baseline="service")
    later = FRAME[:3].assign(machine=[*"uvw"], wear=[-1, 6, 0], load=["LIGHT", "idle", "heavy"])
    assert advisor.observe_log(later.assign(job=["Run", "oil", "run"])) == 3
    assert list(advisor.log.columns.values()) == [
        "counts, each value on its own: -1, 0, 1, 2, 3, 4, 5, 6",
        "labels: heavy, light, idle",
        "labels: overhaul, run, service, oil",
    ]
    assert advisor.recommend()({"wear": 9, "load": "idle"})["job"] in FLEET["JOBS"]


def test_a_later_table_may_be_on_another_clock():
    advisor = bu.Advisor.from_log(FRAME, **KEYWORDS)
    rows = {
        "episode": 1,
        "step": [0, 1],
        "wear": [0, 1],
        "load": "light",
        "job": "run",
        "reward": 5,
    }
    assert advisor.observe_log(pd.DataFrame(rows)) == 2


def test_a_file_holds_no_folder_and_no_names_of_units_or_of_other_columns(tmp_path):
    rows = [[*row, ["Ada", "Grace"][i % 2]] for i, row in enumerate(FRAME.to_numpy().tolist())]
    advisor = bu.Advisor.from_log(
        written(tmp_path / "log.csv", rows, [*TITLES, "crew"]), **KEYWORDS
    )
    advisor.save(tmp_path / "a.npz")
    with np.load(tmp_path / "a.npz") as stored:
        content = b"".join(stored[name].tobytes() for name in stored).replace(b"\0", b"")
    assert b"log.csv" in content and b"crew" in content
    assert not any(text.encode() in content for text in (tmp_path.name, "Grace", "P-01"))
    loaded = bu.Advisor.load(tmp_path / "a.npz")
    assert (loaded.log, loaded.improve().gain) == (advisor.log, advisor.improve().gain)
    assert tmp_path.name not in loaded.report()


def test_an_advisor_that_kept_only_a_logs_steps_knows_them_again():
    advisor = bu.Advisor.load(Path(__file__).parents[1] / "data" / "log-advisor-v1.npz")
    assert (advisor.log.source, advisor.log.used) == ("machine_log.csv", 165)
    assert advisor.observe_log(EXAMPLES / "machine_log.csv") == 0
    assert (
        advisor.improve().gain == bu.Advisor.from_log(EXAMPLES / "machine_log.csv").improve().gain
    )


def test_a_repeat_may_differ_in_its_last_digits():
    log = episodes(50).assign(reward=np.random.default_rng(0).random(100))
    again = log.assign(reward=log.reward * (1 + 1e-15))
    assert bu.Advisor.from_log(log).observe_log(again) == 0
