"""Algorithms as they are typed: `NAME` or `NAME:key=value,...`."""

from dataclasses import asdict
from typing import Any

from bayes_ucbvi.agents import algorithms
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.base.settings import name_in, settings_in, typed_value


def split_settings(text: str, /, **further: Any) -> tuple[str, dict[str, Any]]:
    """Return the name before the colon, and the settings after it with any `further` ones."""
    name, settings = name_in(text).strip().lower(), settings_in(text)
    if twice := settings.keys() & further.keys():
        raise InputError(f"{min(twice)} of {name} is given twice")
    return name, settings | further


def parse_algorithm(text: str, run_length: int, /, **further: Any) -> algorithms.Algorithm:
    """Return the algorithm that `text` names, with `further` settings, for a run this long."""
    name, settings = split_settings(text, **further)
    defaults = {"episodes": run_length} if name == "theory" else {}
    return algorithms.named(name, **defaults | settings)


def parse_deep_algorithm(text: str, preset: str, /, **further: Any) -> Any:
    """Return the algorithm that `NAME:key=value,...` names. Layers are typed as 64x64, or none."""
    from bayes_ucbvi import deep

    name, settings = split_settings(text, **further)
    for key in settings.keys() & {"shared_layers", "head_layers"}:
        widths = [] if settings[key] is None else str(settings[key]).split("x")
        settings[key] = [typed_value(width) for width in widths]
    return deep.named(name, **{"preset": preset, **settings})


def describe_algorithm(algorithm: algorithms.Algorithm) -> str:
    """Return its class, and the settings that are not None."""
    listed = (f"{key}={value!r}" for key, value in asdict(algorithm).items() if value is not None)
    return f"{type(algorithm).__name__}({', '.join(listed)})"
