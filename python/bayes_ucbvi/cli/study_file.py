"""A study's settings, from a TOML file and from flags, as the arguments of `compare`."""

import math
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from bayes_ucbvi import envs
from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.base.errors import InputError, concerning
from bayes_ucbvi.cli.algorithm_text import parse_algorithm
from bayes_ucbvi.study.design import MOST_SEEDS

_ALGORITHMS = ("bayes-ucbvi", "psrl", "ucbvi", "rlsvi")
_ENDLESS_ALGORITHMS = ("bayes-ucbvi", "psrl", "ucrl2")
_MOST_COMBINATIONS = 10_000
_LENGTHS = {"episodes": 1000, "steps": 10_000}
_FOR_A_RUN = {"seeds": 4, "known_rewards": False, "max_return": None, "forget": None}
_FOR_LOADING = dict.fromkeys(("horizon", "initial_state", "discount", "average"))
_FOR_A_MODEL = {**_LENGTHS, **_FOR_A_RUN, "seed": 0, **_FOR_LOADING}
_PLACES = ("workers", "scheduler")
_KEYS = ("models", "algorithms", "out", "checkpoint_seconds", *_PLACES, *_FOR_A_MODEL)


def read(path: Path, flags: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments that the file and the flags give. Its paths are relative to its folder."""
    with concerning(f"cannot read {path}"):
        try:
            settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except UnicodeDecodeError:
            raise InputError("it is in another encoding than TOML's: save it as UTF-8") from None
        except (ValueError, RecursionError) as error:
            raise InputError(str(error)) from None
        return arguments(settings, flags, path.parent)


def arguments(
    settings: Mapping[str, Any], flags: Mapping[str, Any], folder: Path = Path()
) -> dict[str, Any]:
    """A flag overrides a model's own setting, which overrides the study's."""
    settings = _spelled(settings)
    for key in settings:
        checks.choice("a setting", key, _KEYS)
    merged = {**settings, **flags}
    found: dict[str, Any] = {key: {} for key in ("models", "algorithms", *_LENGTHS, *_FOR_A_RUN)}

    for name, source, own in _named("model", settings.get("models")):
        for key in own:
            checks.choice(f"a setting of the model {name!r}", key, ("model", *_FOR_A_MODEL))
        options = {**_FOR_A_MODEL, **settings, **own, **flags}
        for key in _LENGTHS:
            checks.integer(key, options[key], 1, limits.EPISODES)
        options["seeds"] = seed_list(options["seed"], options["seeds"])
        if source not in envs.BUILT_IN and (folder / source).is_file():
            source = str(folder / source)
        with concerning(f"the model {name!r}"):
            mdp = found["models"][name] = envs.load(source, **_loading(settings, own, flags))
            length = f"{mdp.objective.unit}s"
            for key in own.keys() & _LENGTHS.keys() - {length}:
                raise InputError(f"it has {mdp.objective}: give {length}, not {key}")
        for key in (length, *_FOR_A_RUN):
            found[key][name] = options[key]

    for key, other in zip(_LENGTHS, reversed(_LENGTHS), strict=True):
        if key in merged and not found[key]:
            raise InputError(f"{key} is given, but these models' runs are counted in {other}")
    longest = max([*found["episodes"].values(), *found["steps"].values()])
    usual = list(_ENDLESS_ALGORITHMS if found["steps"] else _ALGORITHMS)
    for name, text, own in _named("algorithm", merged.get("algorithms", usual)):
        for label, chosen in _sweep(name, own):
            if label in found["algorithms"]:
                raise InputError(f"two algorithms are named {label!r}")
            found["algorithms"][label] = parse_algorithm(text, longest, **chosen)

    where = flags if any(key in flags for key in _PLACES) else settings
    found |= {key: where[key] for key in _PLACES if key in where}
    if "checkpoint_seconds" in settings:
        found["checkpoint_seconds"] = settings["checkpoint_seconds"]
    stored = folder / _text("out", settings["out"]) if "out" in settings else None
    return found | {"out": flags.get("out", stored)}


def _loading(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """The options of `envs.load`. A later layer's objective replaces what it rules out."""
    options = dict(_FOR_LOADING)
    for layer in layers:
        if layer.get("average"):
            options["horizon"] = options["discount"] = None
        elif options["average"] and ("discount" in layer or "horizon" in layer):
            options["horizon"] = math.inf
            options["average"] = (
                None if "discount" in layer or layer["horizon"] != math.inf else True
            )
        options |= {key: layer[key] for key in _FOR_LOADING if key in layer}
    return options


def _spelled(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings under their Python names, so that `max-return` is `max_return`."""
    spelled = {key.replace("-", "_"): value for key, value in settings.items()}
    if len(spelled) < len(settings):
        raise InputError("a setting is given twice, once with - and once with _")
    return spelled


def _named(kind: str, items: Any) -> list[tuple[str, str, dict[str, Any]]]:
    """Each item's name, text and settings, from texts or from a table of texts or tables."""
    if isinstance(items, str):
        items = [items]
    if isinstance(items, list):
        items = {_text(f"each in the list of {kind}s", text): text for text in items}
    if not isinstance(items, dict) or not items:
        raise InputError(f"{kind}s must be a list or a table of one or more {kind}s")
    named = []
    for name, item in items.items():
        if name.replace("-", "_") in _KEYS and not isinstance(item, dict):
            raise InputError(f"{name} is among the {kind}s: move it above the first [table]")
        own = _spelled(item) if isinstance(item, dict) else {kind: item}
        named.append((name, _text(f"the {kind} {name!r}", own.pop(kind, name)), own))
    return named


def _sweep(name: str, settings: Mapping[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """A name and settings for each combination of the settings that are lists."""
    lists = {key: values for key, values in settings.items() if isinstance(values, list)}
    count = math.prod(map(len, lists.values()))
    checks.integer(f"the number of combinations in {name!r}", count, 1, _MOST_COMBINATIONS)
    for values in product(*lists.values()):
        chosen = dict(zip(lists, values, strict=True))
        label = " ".join([name, *(f"{key}={value}" for key, value in chosen.items())])
        yield label, {**settings, **chosen}


def seed_list(first: Any, seeds: Any) -> Sequence[int]:
    """A number of seeds from `first` on, or a list of them as it is."""
    if not isinstance(seeds, list):
        return range(checks.seed(first), first + checks.integer("seeds", seeds, 1, MOST_SEEDS))
    if first != 0:
        raise InputError("give a first seed only with a number of seeds, not with a list of them")
    return seeds


def _text(what: str, value: Any) -> str:
    if not isinstance(value, str):
        raise InputError(f"{what} must be text, not {value!r}")
    return value
