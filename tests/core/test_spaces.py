import itertools

import numpy as np
import pytest
from gymnasium import spaces

import bayes_ucbvi as bu
from bayes_ucbvi.core.masks import read_mask
from bayes_ucbvi.core.space import Space

GIVEN = {"stock": range(2, 6), "dose": [0.5, 0.1, 2.0], "tap": ["shut", "open", None]}


def test_indices_count_as_itertools_product_does():
    space = Space.of(GIVEN, "state")
    values = [dict(zip(GIVEN, parts, strict=True)) for parts in itertools.product(*GIVEN.values())]
    rows = np.array([space.row(value) for value in values])
    assert space.values(space.grid) == space.values(rows) == values
    assert space.index(rows).tolist() == list(map(space.index_of, values)) == list(range(36))
    assert list(map(space.value_at, range(36))) == values


def test_a_count_is_the_same_row_whether_listed_or_continuous():
    assert Space.of(range(9), "state").row(7) == Space.of(bu.Real(0, 8), "state").row(7) == (7,)


def test_small_integer_types_do_not_overflow():
    space = Space.of(spaces.MultiDiscrete([100, 100], np.int8, start=[28, 28]), "state")
    assert space.index_of(np.array([127, 127], np.int8)) == 9999
    assert Space.of(spaces.Box(-128, 127, (1,), np.int8), "action").size == 256


def test_rows_are_translated_by_name_and_label():
    old = Space.of({"tap": ["shut", "open"], "n": range(3)}, "state")
    new = Space.of({"n": range(5), "tap": ["ajar", "open", "shut"]}, "state")
    assert new.values(new.translated(old.grid, old)) == old.values(old.grid)
    with pytest.raises(bu.InputError, match="tap must be one of"):
        old.translated(new.grid, new)


@pytest.mark.parametrize(
    ("space", "mask", "allowed"),
    [
        (spaces.Discrete(3, start=-1), [1, 0, 1], [0, 2]),
        (spaces.MultiDiscrete([2, 2]), [1, 0, 1, 1], [0, 1]),
        (spaces.MultiDiscrete([2, 3]), [0, 1, 1, 0, 1], [3, 5]),
        (spaces.MultiDiscrete([2, 3]), [0, 1, 0, 0, 0, 1], [1, 5]),
        (spaces.MultiDiscrete([2, 3]), (np.int8([0, 1]), np.int8([1, 0, 1])), [3, 5]),
        (spaces.MultiDiscrete([[2], [2]]), (([0, 1],), ([1, 0],)), [2]),
        (
            spaces.Dict(a=spaces.Discrete(2), b=spaces.Discrete(2)),
            {"b": [0, 1], "a": [1, 1]},
            [1, 3],
        ),
        (
            spaces.Tuple([spaces.Discrete(2), spaces.MultiDiscrete([2, 2])]),
            ([1, 0], ([0, 1], [1, 1])),
            [2, 3],
        ),
    ],
)
def test_every_form_of_mask_is_read(space, mask, allowed):
    assert np.flatnonzero(read_mask(mask, Space.of(space, "action"))).tolist() == allowed


@pytest.mark.parametrize("mask", [[1, 0], [1, 2, 0], "yes", 1, {"a": [1]}, []])
def test_what_is_no_mask_is_refused(mask):
    with pytest.raises(bu.InputError, match="action mask"):
        read_mask(mask, Space.of(range(3), "action"))
