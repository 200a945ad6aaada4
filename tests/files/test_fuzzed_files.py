"""A short run of the fuzzer, with fixed seeds."""

from collections import Counter

import pytest

import bayes_ucbvi as bu
import fuzzing


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", fuzzing.CASES)
def test_a_damaged_file_works_or_is_refused(tmp_path, kind):
    outcomes = Counter(fuzzing.CASES[kind](seed, tmp_path) for seed in range(150))
    assert min(outcomes["loaded"], outcomes["refused"]) > 5


def test_a_stored_agent_whose_counts_fell_since_its_last_plan_is_refused():
    agent = bu.Agent(bu.IncrBayesUCBVI(), states=1, actions=1, horizon=1)
    agent.observe([0] * 5, 0, 0, 1, 0)
    agent.plan()
    agent.observe(0, 0, 0, 1, 0)
    metadata, arrays = agent.to_record()
    assert bu.Agent.from_record(metadata, arrays).visits.item() == 6
    arrays["newer_atoms"] = arrays["newer_atoms"] // 2
    with pytest.raises(ValueError, match="lost data"):
        bu.Agent.from_record(metadata, arrays)
