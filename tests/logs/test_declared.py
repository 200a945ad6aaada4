"""Tables for an advisor whose variables are declared."""

import csv
import random

import numpy as np
import pytest

import advisor_toys as toys
import bayes_ucbvi as bu

ROWS = [
    row
    for seed, policy in enumerate(toys.advisor().suggest(4))
    for row in toys.drive(policy, toys.Shop(), seed)
]


def listed(advisor):
    return np.column_stack([*advisor.transitions.to_arrays().values()]).round(9).tolist()


def held(table, **titles):
    advisor = toys.advisor()
    advisor.observe_log(table, **titles)
    return listed(advisor)


def without(rows, *names):
    return [{k: v for k, v in row.items() if k not in names} for row in rows]


def written(path, rows, **dialect):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0], **dialect)
        writer.writeheader()
        writer.writerows(rows)
    return path


def test_a_log_is_the_same_as_observing_its_steps(tmp_path):
    advisor = toys.advisor()
    for row in ROWS:
        state, after = (
            {name: row[prefix + name] for name in toys.STATES} for prefix in ("", "next_")
        )
        advisor.observe(row["step"], state, {"order": row["order"]}, row["reward"], after)
    expected = listed(advisor)
    shuffled = random.Random(0).sample(ROWS, len(ROWS))
    european = [
        {k.title(): str(v).replace(".", ",").upper() for k, v in row.items()} for row in shuffled
    ]
    assert held(ROWS) == expected
    assert held(without(ROWS, "episode")) == expected
    assert held({name: np.array([row[name] for row in ROWS]) for name in ROWS[0]}) == expected
    assert held(written(tmp_path / "log.csv", european, delimiter=";")) == expected


def test_the_next_state_may_be_the_next_rows():
    rows = without(ROWS, "next_stock", "next_season")
    assert held(rows) == [row for row in held(ROWS) if row[0] < 7]
    ends = [
        {"episode": r["episode"], "step": 8, "stock": r["next_stock"], "season": r["next_season"]}
        for r in ROWS
        if r["step"] == 7
    ]
    assert held(rows + ends) == held(ROWS)


def test_columns_may_have_other_titles():
    titles = {"episode": "shop", "step": "week", "reward": "profit", "order": "bought"}
    rows = [{titles.get(k, k): v for k, v in row.items()} for row in ROWS]
    named = held(rows, unit="shop", reward="profit", action="bought", columns={"step": "week"})
    assert named == held(ROWS)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"season": "hihg"}, r"season 'hihg' is not one of 'low', 'high' \(.*row 7\)"),
        ({"stock": 2.5}, "stock must be one of .* not 2.5 .*row 7"),
        ({"reward": ""}, "reward is empty"),
        ({"reward": 1000}, r"outside the reward range.*row 7"),
        ({"step": 4}, "one step twice"),
        ({"step": 8}, "past the horizon"),
        ({"terminated": "yes"}, "goes on after"),
    ],
)
def test_a_bad_cell_is_named_and_no_row_is_kept(tmp_path, change, cause):
    rows = [row | {"terminated": "no"} for row in ROWS]
    rows[5] |= change
    advisor = toys.advisor(reward_range=(-9, 9))
    with pytest.raises(bu.InputError, match=cause):
        advisor.observe_log(written(tmp_path / "log.csv", rows))
    assert advisor.episodes == 0


def test_a_last_reward_that_is_unlike_the_others_is_not_dropped():
    rows = without(ROWS, "next_stock", "next_season")
    rows[7]["reward"] = -1000
    with pytest.raises(bu.InputError, match=r"mark the row as terminated .*row 8"):
        held(rows)
