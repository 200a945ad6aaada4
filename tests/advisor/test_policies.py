import csv
from pathlib import Path

import pytest

import advisor_toys as toys
import bayes_ucbvi as bu

DATA = Path(__file__).parents[1] / "data"


@pytest.fixture(scope="module")
def policy():
    return toys.trained(6, baseline=toys.timid).recommend()


def test_with_no_data_it_is_the_baseline_or_the_first_allowed_action():
    ruled = toys.advisor(baseline=toys.timid).recommend()
    assert all(ruled(state, 3) == toys.timid(state) for state in toys.states())
    plain = toys.advisor(allowed=lambda state, action: action["order"] > 0).recommend()
    assert plain({"stock": 0, "season": "high"}) == {"order": 2}


def test_the_table_and_the_files_agree_with_calls(policy, tmp_path):
    rows = policy.table(step=2)
    assert rows == [state | policy(state, 2) for state in toys.states()]
    policy.save(tmp_path / "policy.npz")
    assert toys.table_of(bu.Policy.load(tmp_path / "policy.npz")) == toys.table_of(policy)
    policy.save(tmp_path / "policy.csv")
    with (tmp_path / "policy.csv").open(encoding="utf-8-sig") as file:
        orders = [int(row["order"]) // 2 for row in csv.DictReader(file)]
    assert orders == [action for step in toys.table_of(policy) for action in step]


def test_the_heat_map_shows_the_policy(policy):
    squares = policy.plot("stock", "season").axes[0].images[0].get_array()
    assert squares.T.ravel().tolist() == toys.table_of(policy)[0]


def test_names_stay_text(tmp_path):
    labels = ["=1+1", "$x^$", "[red]x\x1b[0m"]
    advisor = bu.Advisor({"$a^$": labels}, {"[b]": labels}, 2)
    advisor.observe(0, {"$a^$": "=1+1"}, {"[b]": "=1+1"}, 1, {"$a^$": "$x^$"})
    policy = advisor.recommend()
    policy.plot(path=tmp_path / "map.png")
    policy.save(tmp_path / "policy.csv")
    assert ",=1+1" not in (tmp_path / "policy.csv").read_text()
    assert "[red]x" in repr(policy.table())
    assert "\x1b" not in repr(policy.table())


def test_functions_too_large_to_store_are_asked_for_again(tmp_path):
    def rule(state):
        return state["a"] % 2

    bu.Advisor(dict.fromkeys("abc", range(200)), [0, 1], 2, baseline=rule).save(tmp_path / "a.npz")
    with pytest.raises(bu.InputError, match="pass baseline="):
        bu.Advisor.load(tmp_path / "a.npz")
    loaded = bu.Advisor.load(tmp_path / "a.npz", baseline=rule)
    assert loaded.recommend()({"a": 3, "b": 0, "c": 0}) == 1


def test_version_1_files_open():
    policy = bu.Policy.load(DATA / "policy-v1.npz")
    assert toys.value(policy) > toys.value(lambda state, step: toys.timid(state)) + 1.5
    advisor = bu.Advisor.load(DATA / "advisor-v1.npz")
    assert advisor.episodes == 25
    assert advisor.explain().trust["model"] > 0.2
    assert toys.table_of(advisor.candidate()) == toys.table_of(policy)
    assert len(advisor.learn(toys.Shop(), 1)) == 1
