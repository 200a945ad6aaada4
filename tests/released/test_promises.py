"""Programs, commands and files made with a release keep working. Never edit the pins to pass."""

import json
import pickle
from pathlib import Path

import pytest

import bayes_ucbvi as bu
import release_pins
from release_pins import ALGORITHMS

PINS = Path(__file__).parents[1] / "data" / "released"


def pinned(name):
    return json.loads((PINS / f"{name}.json").read_text())


def assert_takes_every_call(old, new):
    by_name = {name: (place, kind, default) for place, (name, kind, default) in enumerate(new)}
    for place, (name, kind, default) in enumerate(old):
        if kind.startswith("VAR_"):
            assert kind in [kind for _, kind, _ in new]
            continue
        new_place, new_kind, new_default = by_name.pop(name)
        assert default in (None, new_default), name
        assert new_kind in (kind, "POSITIONAL_OR_KEYWORD"), name
        assert kind == "KEYWORD_ONLY" or new_place == place, name
    assert all(default or kind.startswith("VAR_") for _, kind, default in by_name.values())


@pytest.mark.parametrize("path", pinned("signatures"))
def test_a_documented_name_takes_the_same_calls(path):
    if ".deep" in path:
        pytest.importorskip("torch")
    pin, members = pinned("signatures")[path], release_pins.members(release_pins.find(path))
    assert set(pin) <= set(members)
    for name, old in pin.items():
        if old is not None:
            assert_takes_every_call(old, members[name])


@pytest.mark.parametrize("command", pinned("flags"))
def test_a_released_command_takes_the_same_flags(command):
    old, new = pinned("flags")[command], release_pins.flags()[command]
    assert {flag: new.get(flag) for flag in old} == old
    assert not any(new[flag]["required"] for flag in new.keys() - old.keys())


def test_seeded_results_change_only_with_the_results_version():
    assert release_pins.results() == pinned(f"results-{bu._core.RESULTS_VERSION}")


@pytest.mark.parametrize("name", ["default", "paper", "incremental", "psrl"])
def test_a_released_agent_goes_on_bit_for_bit(name):
    agent = bu.Agent.load(PINS / f"agent-{name}.npz")
    assert release_pins.going_on(agent) == pinned("stored")[name]


@pytest.mark.parametrize("file", ["objects.pickle", "objects-2.pickle"])
def test_released_pickles_of_agents_and_algorithms_open(file):
    """The first names the modules `agent` and `algorithms`, and the second those in `agents`."""
    objects = pickle.loads((PINS / file).read_bytes())
    assert all(ALGORITHMS[name] == stored for name, stored in objects["algorithms"].items())
    assert release_pins.going_on(objects["agent"]) == pinned("stored")["pickled"]
