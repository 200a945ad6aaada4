"""Models, environments and algorithms as they are typed: `NAME` or `NAME:key=value,...`."""

from contextlib import suppress
from typing import Any

from bayes_ucbvi.base.errors import InputError, warn


def name_in(text: str) -> str:
    """Return what stands before the colon, with `-` for `_`."""
    return text.partition(":")[0].replace("_", "-")


def settings_in(text: str, *, last_wins: bool = False) -> dict[str, Any]:
    """Return what follows the colon, by Python's names.

    A repeated key is refused, or with `last_wins` only warned of.
    """
    name, settings = name_in(text).strip(), {}
    for item in filter(str.strip, text.partition(":")[2].split(",")):
        key, equals, value = (part.strip() for part in item.partition("="))
        if not equals:
            raise InputError(f"a setting of {name} must be key=value, not {item!r}")
        if (key := key.replace("-", "_")) in settings:
            if not last_wins:
                raise InputError(f"{key} of {name} is given twice")
            warn(f"{key} of {name} is given twice: the last counts")
        settings[key] = typed_value(value)
    return settings


def typed_value(text: str) -> Any:
    """Return the number, truth or None that `text` spells, or else the text."""
    for number in int, float:
        with suppress(ValueError):
            return number(text)
    return {"true": True, "false": False, "none": None}.get(text.lower(), text)
