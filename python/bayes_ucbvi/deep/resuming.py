"""Whether a checkpoint has the settings asked for, and if not, which would resume it."""

import os
from collections.abc import Mapping
from typing import Any

from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.deep.algorithms import EARLIER_PRESETS, Algorithm, named
from bayes_ucbvi.files.archive import Record, reading
from bayes_ucbvi.files.atomic import StrPath


def algorithm_settings(algorithm: Algorithm) -> dict[str, Any]:
    settings = algorithm.to_dict()
    return {"algorithm": settings.pop("name"), **settings}


def check_settings(record: Record, settings: dict[str, Any], path: StrPath) -> None:
    with reading(path):
        stored = dict(record[0]["settings"])
    defaults = algorithm_settings(named(stored["algorithm"]))
    differing = [name for name, value in settings.items() if stored.get(name) != value]
    if not differing:
        return
    advice = "Use the same settings"
    if "algorithm" in differing:
        differing = ["algorithm"]
    elif set(differing) <= set(defaults):
        advice = _advice({name: stored[name] for name in differing}, settings)
    causes = (f"its {name} is {stored.get(name)}, not {settings[name]}" for name in differing)
    raise InputError(
        f"{os.fspath(path)} is a checkpoint from other settings: {'; '.join(causes)}. "
        f"{advice}, or start anew in another folder"
    )


def _advice(stored: Mapping[str, Any], asked: Mapping[str, Any]) -> str:
    """How to get the `stored` values of the algorithm's settings that differ."""
    algorithm = asked["algorithm"]
    for preset, earlier in EARLIER_PRESETS.items():
        now, then = named(algorithm, preset).to_dict(), named(algorithm, earlier).to_dict()
        if all((asked[key], stored[key]) == (now[key], then[key]) for key in stored):
            return (
                f"The {preset} preset has changed: resume with --preset {earlier}, which in "
                f"Python is deep.named({algorithm!r}, {earlier!r})"
            )
    typed = ",".join(f"{key}={_typed(value)}" for key, value in stored.items())
    return f"Resume with the settings {typed}"


def _typed(value: object) -> str:
    if isinstance(value, list):
        return "x".join(map(str, value)) or "none"
    return str(value).lower()
