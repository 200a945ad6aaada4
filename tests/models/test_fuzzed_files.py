"""A short run of the fuzzer, with fixed seeds."""

from collections import Counter

import pytest

import fuzzing


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", fuzzing.CASES)
def test_a_damaged_file_works_or_is_refused(tmp_path, kind):
    outcomes = Counter(fuzzing.CASES[kind](seed, tmp_path) for seed in range(500))
    assert min(outcomes["loaded"], outcomes["refused"]) > 25
