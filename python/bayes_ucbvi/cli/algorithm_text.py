"""Algorithms as they are typed: `NAME` or `NAME:key=value,...`."""

from contextlib import suppress
from typing import Any

from bayes_ucbvi.agents import algorithms
from bayes_ucbvi.base.errors import InputError


def split_settings(text: str) -> tuple[str, dict[str, Any]]:
    """The name before the colon, and the settings after it."""
    name, _, listed = text.partition(":")
    name, settings = name.strip().lower().replace("_", "-"), {}
    for item in filter(str.strip, listed.split(",")):
        key, equals, value = (part.strip() for part in item.partition("="))
        if not equals:
            raise InputError(f"a setting of {name} must be key=value, not {item!r}")
        if (key := key.replace("-", "_")) in settings:
            raise InputError(f"{key} of {name} is given twice")
        settings[key] = _value(value)
    return name, settings


def parse_algorithm(text: str, run_length: int, /, **further: Any) -> algorithms.Algorithm:
    """The algorithm that `text` names, with `further` settings, for a run of this many episodes."""
    name, settings = split_settings(text)
    if twice := settings.keys() & further.keys():
        raise InputError(f"{min(twice)} of {name} is given twice")
    defaults = {"episodes": run_length} if name == "theory" else {}
    return algorithms.named(name, **defaults | settings | further)


def describe_algorithm(algorithm: algorithms.Algorithm) -> str:
    """Its class, and the settings that are not None."""
    settings = algorithm.to_dict()
    name = settings.pop("name")
    listed = (f"{key}={value!r}" for key, value in settings.items() if value is not None)
    return f"{name}({', '.join(listed)})"


def _value(text: str) -> Any:
    for number in int, float:
        with suppress(ValueError):
            return number(text)
    return {"true": True, "false": False, "none": None}.get(text.lower(), text)
