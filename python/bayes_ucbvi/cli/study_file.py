"""A study's settings, from a TOML file and from flags, as the arguments of `compare`."""

import math
import os
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from bayes_ucbvi import envs
from bayes_ucbvi.agents.algorithms import ALGORITHMS
from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.base.errors import InputError, concerning
from bayes_ucbvi.base.settings import name_in
from bayes_ucbvi.cli.algorithm_text import parse_algorithm, parse_deep_algorithm, split_settings
from bayes_ucbvi.cli.common import import_from
from bayes_ucbvi.files.inputs import protect
from bayes_ucbvi.study import simulators
from bayes_ucbvi.study.design import MAX_SEEDS
from bayes_ucbvi.workers.user_code import import_function

_ALGORITHMS = ("bayes-ucbvi", "psrl", "ucbvi", "rlsvi")
_INFINITE_HORIZON_ALGORITHMS = ("bayes-ucbvi", "psrl", "ucrl2")
_DEEP_ALGORITHMS = ("bayes-ucbdqn", "bootstrapped-dqn", "double-dqn")
_MAX_COMBINATIONS = 10_000
_LENGTHS = {"episodes": 1000, "steps": 10_000}
_FUNCTIONS = ("baseline", "allowed")
_FOR_A_RUN = {
    "seeds": 4,
    "known_rewards": False,
    "on_failure": "raise",
    **dict.fromkeys(("max_return", "forget", "reward_range", "terminates", "grid", *_FUNCTIONS)),
}
_FOR_LOADING = dict.fromkeys(("horizon", "initial_state", "discount", "average"))
_FOR_A_MODEL = {**_LENGTHS, **_FOR_A_RUN, "seed": 0, **_FOR_LOADING}
_PLACES = ("workers", "scheduler")
_KEYS = ("models", "algorithms", "out", "against", "checkpoint_seconds", *_PLACES, *_FOR_A_MODEL)


def read(path: Path, flags: Mapping[str, Any]) -> dict[str, Any]:
    """Return the arguments that the file and the flags give. Paths are relative to the file."""
    protect(path)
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
    """Return the arguments. A flag overrides a model's setting, which overrides the study's."""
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
            protect(source := str(folder / source))
        elif ":" in source and name_in(source) not in envs.BUILT_IN:
            import_from(folder)
        with concerning(f"the model {name!r}"):
            task = simulators.load(source, **_loading(settings, own, flags))
            found["models"][name], options = task, _with_functions(options, folder)
            length = f"{task.objective.unit}s"
            for key in own.keys() & _LENGTHS.keys() - {length}:
                aim = "episodes" if task.objective.horizon is None else task.objective
                raise InputError(f"it has {aim}: give {length}, not {key}")
        for key in (length, *_FOR_A_RUN):
            found[key][name] = options[key]

    for key, other in zip(_LENGTHS, reversed(_LENGTHS), strict=True):
        if key in merged and not found[key]:
            raise InputError(f"{key} is given, but these models' runs are counted in {other}")
    longest = max([*found["episodes"].values(), *found["steps"].values()])
    usual = list(_INFINITE_HORIZON_ALGORITHMS if found["steps"] else _ALGORITHMS)
    for name, text, own in _named("algorithm", merged.get("algorithms", usual)):
        for label, chosen in _sweep(name, own):
            if label in found["algorithms"]:
                raise InputError(f"two algorithms are named {label!r}")
            found["algorithms"][label] = _algorithm(text, longest, chosen, folder)
    if "against" in merged:
        against = _text("against", merged["against"])
        found["against"] = checks.choice("against", against, found["algorithms"])

    where = flags if any(key in flags for key in _PLACES) else settings
    found |= {key: where[key] for key in _PLACES if key in where}
    if "checkpoint_seconds" in settings:
        found["checkpoint_seconds"] = settings["checkpoint_seconds"]
    stored = folder / _text("out", settings["out"]) if "out" in settings else None
    return found | {"out": flags.get("out", stored)}


def _algorithm(text: str, run_length: int, further: Mapping[str, Any], folder: Path) -> Any:
    name, settings = split_settings(text, **further)
    checks.choice("algorithm", name, (*ALGORITHMS, "advisor", *_DEEP_ALGORITHMS))
    if name in _DEEP_ALGORITHMS:
        return parse_deep_algorithm(text, "default", **further)
    if name == "advisor":
        from bayes_ucbvi.advisor import Advisor

        return partial(Advisor.for_env, **_with_functions(settings, folder))
    return parse_algorithm(text, run_length, **further)


def _with_functions(settings: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """Return the settings with each `MODULE:NAME` imported."""
    named = {key: _text(key, settings[key]) for key in _FUNCTIONS if settings.get(key) is not None}
    if named:
        import_from(folder)
    return {**settings, **{key: import_function(text) for key, text in named.items()}}


def _loading(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options of `envs.load`. A later layer's objective replaces what it rules out."""
    options = dict(_FOR_LOADING)
    for layer in layers:
        if layer.get("average"):
            options["horizon"] = options["discount"] = None
        elif options["average"] and ("discount" in layer or "horizon" in layer):
            options["horizon"] = math.inf
            if "discount" in layer or layer["horizon"] != math.inf:
                options["average"] = None
        options |= {key: layer[key] for key in _FOR_LOADING if key in layer}
    return options


def _spelled(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings under their Python names, so that `max-return` is `max_return`."""
    spelled = {key.replace("-", "_"): value for key, value in settings.items()}
    if len(spelled) < len(settings):
        raise InputError("a setting is given twice, once with - and once with _")
    return spelled


def _named(kind: str, items: Any) -> list[tuple[str, str, dict[str, Any]]]:
    """Return each item's name, text and settings, from texts or a table of texts or tables."""
    if isinstance(items, str):
        items = [items]
    if isinstance(items, list):
        texts = list(dict.fromkeys(_text(f"each in the list of {kind}s", text) for text in items))
        items = dict(zip(without_folders(texts), texts, strict=True))
    if not isinstance(items, dict) or not items:
        raise InputError(f"{kind}s must be a list or a table of one or more {kind}s")
    named = []
    for name, item in items.items():
        if name.replace("-", "_") in _KEYS and not isinstance(item, dict):
            raise InputError(f"{name} is among the {kind}s: move it above the first [table]")
        own = _spelled(item) if isinstance(item, dict) else {kind: item}
        named.append((name, _text(f"the {kind} {name!r}", own.pop(kind, name)), own))
    return named


def without_folders(texts: Sequence[str]) -> list[str]:
    """Return names for these texts, in which absolute paths lose the folders that they share."""
    paths = [Path(text) for text in texts if Path(text).is_absolute()]
    shared = os.path.commonpath([path.parent for path in paths]) if paths else ""
    names = [os.path.relpath(text, shared) if Path(text).is_absolute() else text for text in texts]
    if len(set(names)) < len(names):
        raise InputError(f"two of {', '.join(texts)} have one name: name them in a .toml file")
    return names


def _sweep(name: str, settings: Mapping[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield a name and settings for each combination of the settings that are lists."""
    lists = {key: values for key, values in settings.items() if _is_swept(key, values)}
    count = math.prod(map(len, lists.values()))
    checks.integer(f"the number of combinations in {name!r}", count, 1, _MAX_COMBINATIONS)
    for values in product(*lists.values()):
        chosen = dict(zip(lists, values, strict=True))
        label = " ".join([name, *(f"{key}={value}" for key, value in chosen.items())])
        yield label, {**settings, **chosen}


def _is_swept(key: str, value: Any) -> bool:
    """A `reward_range` is itself a list, so only a list of them is swept."""
    return isinstance(value, list) and (
        key != "reward_range" or all(isinstance(item, list) for item in value)
    )


def seed_list(first: Any, seeds: Any) -> Sequence[int]:
    """Return a number of seeds from `first` on, or a list of them as it is."""
    if not isinstance(seeds, list):
        return range(checks.seed(first), first + checks.integer("seeds", seeds, 1, MAX_SEEDS))
    if first != 0:
        raise InputError("give a first seed only with a number of seeds, not with a list of them")
    return seeds


def _text(what: str, value: Any) -> str:
    if not isinstance(value, str):
        raise InputError(f"{what} must be text, not {value!r}")
    return value
