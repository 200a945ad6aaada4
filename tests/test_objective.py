import json
import math

import pytest

from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core.objective import Objective

KINDS = {
    "horizon 5": ((5,), "finite"),
    "horizon 5, discount 0.5": ((5, 0.5), "finite"),
    "no horizon, discount 0.5": ((math.inf, 0.5), "discounted"),
    "no horizon, total until the end": ((math.inf, 1), "total"),
    "no horizon, average reward": ((None, None, True), "average"),
}


@pytest.mark.parametrize("text", KINDS)
def test_an_objective_names_itself_and_survives_strict_json(text):
    arguments, kind = KINDS[text]
    objective = Objective.checked(*arguments)
    assert (str(objective), objective.kind) == (text, kind)
    stored = json.dumps(objective.to_record(), allow_nan=False)
    assert Objective.from_record(json.loads(stored)) == objective


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((5, None, True), "horizon is 5"),
        ((math.inf, 0.9, True), "not both"),
        ((5, 1.5), "discount must be from 0 to 1"),
        ((5, math.nan), "discount must be finite"),
        ((-math.inf,), "horizon must be a whole number"),
        ((math.inf, None, "yes"), "average must be True or False"),
    ],
)
def test_a_contradiction_is_named(arguments, cause):
    with pytest.raises(InputError, match=cause):
        Objective.checked(*arguments)


def test_a_change_displaces_only_what_it_rules_out():
    average, discounted = Objective(math.inf, 1, True), Objective(7, 0.5)
    assert average.changed() == average.changed(math.inf) == average
    assert average.changed(3) == Objective(3)
    assert average.changed(discount=0.9) == Objective(math.inf, 0.9)
    assert discounted.changed(average=True) == average
    assert discounted.changed(math.inf) == Objective(math.inf, 0.5)
