"""A study's settings, from a TOML file and from flags, as the arguments of `compare`."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bayes_ucbvi import checks, envs, limits
from bayes_ucbvi.cli.algorithm_text import parse_algorithm
from bayes_ucbvi.files.archive import reading

_ALGORITHMS = ("bayes-ucbvi", "psrl", "ucbvi", "rlsvi")
_FOR_A_RUN = {"episodes": 1000, "seeds": 4, "known_rewards": False, "max_return": None}
_FOR_A_MODEL = _FOR_A_RUN | {"horizon": None, "initial_state": None}
_PLACES = ("workers", "scheduler")
_KEYS = ("models", "algorithms", "out", "checkpoint_seconds", *_PLACES, *_FOR_A_MODEL)


def read(path: Path, flags: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments that the file and the flags give. Its paths are relative to its folder."""
    with reading(path):
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        return arguments(settings, flags, path.parent)


def arguments(
    settings: Mapping[str, Any], flags: Mapping[str, Any], folder: Path = Path()
) -> dict[str, Any]:
    """A flag overrides a model's own setting, which overrides the study's."""
    for key in settings:
        checks.choice("a setting", key, _KEYS)
    merged = {"algorithms": list(_ALGORITHMS), **settings, **flags}
    found: dict[str, Any] = {key: {} for key in ("models", "algorithms", *_FOR_A_RUN)}

    for name, source, own in _named("model", settings.get("models")):
        for key in own:
            checks.choice(f"a setting of the model {name!r}", key, ("model", *_FOR_A_MODEL))
        options = {**_FOR_A_MODEL, **settings, **own, **flags}
        checks.integer("episodes", options["episodes"], 1, limits.EPISODES)
        if source not in envs.BUILT_IN and (folder / source).is_file():
            source = str(folder / source)
        found["models"][name] = envs.load(source, options["horizon"], options["initial_state"])
        for key in _FOR_A_RUN:
            found[key][name] = options[key]

    longest = max(found["episodes"].values())
    for name, text, own in _named("algorithm", merged["algorithms"]):
        found["algorithms"][name] = parse_algorithm(text, longest, **own)

    where = flags if any(key in flags for key in _PLACES) else settings
    found |= {key: where[key] for key in _PLACES if key in where}
    if "checkpoint_seconds" in settings:
        found["checkpoint_seconds"] = settings["checkpoint_seconds"]
    stored = folder / _text("out", settings["out"]) if "out" in settings else None
    return found | {"out": flags.get("out", stored)}


def _named(kind: str, items: Any) -> list[tuple[str, str, dict[str, Any]]]:
    """Each item's name, text and settings, from a list of texts or a table of texts or tables."""
    if isinstance(items, list):
        items = {_text(f"each of {kind}s", text): text for text in items}
    if not isinstance(items, dict) or not items:
        raise ValueError(f"{kind}s must be a list or a table of one or more {kind}s")
    named = []
    for name, item in items.items():
        own = dict(item) if isinstance(item, dict) else {kind: item}
        named.append((name, _text(f"the {kind} {name!r}", own.pop(kind, name)), own))
    return named


def _text(what: str, value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError(f"{what} must be text, not {value!r}")
    return value
