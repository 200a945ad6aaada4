"""A study's folder: `study.npz` lists its runs, and `runs/KEY-SEED.npz` holds each."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.files.archive import Record, nest, read_archive, reading, under, write_archive
from bayes_ucbvi.files.atomic import StrPath

_VERSION = 1


@dataclass(frozen=True)
class Entry:
    """One algorithm on one model. `key` names its runs, and `settings` says what they ran."""

    model: str
    algorithm: str
    episodes: int
    seeds: tuple[int, ...]
    key: str
    settings: dict[str, Any]


@dataclass(frozen=True)
class History:
    """A run's episodes so far. An unfinished run also has its agent, to go on from."""

    regret: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))
    returns: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))
    agent: Record | None = None


class Store:
    def __init__(self, folder: StrPath) -> None:
        self._index = Path(folder, "study.npz")
        self._runs = Path(folder, "runs")

    def check_replaceable(self) -> None:
        """Refuse a folder whose `study.npz` is foreign, or from a newer release."""
        if self._index.exists():
            self.read_entries()

    def write_entries(self, entries: Sequence[Entry]) -> None:
        write_archive(self._index, "study", _VERSION, {"entries": list(map(asdict, entries))}, {})

    def read_entries(self) -> list[Entry]:
        if not self._index.is_file():
            raise InputError(f"{self._index.parent} holds no study: it has no {self._index.name}")
        metadata, _ = read_archive(self._index, "study", _VERSION)
        with reading(self._index):
            return [_entry(**fields) for fields in metadata["entries"]]

    def write_run(self, entry: Entry, seed: int, history: History) -> None:
        agent, arrays = history.agent or (None, {})
        write_archive(
            self._path(entry, seed),
            "study run",
            _VERSION,
            {"key": entry.key, "seed": seed, "agent": agent},
            {"regret": history.regret, "returns": history.returns} | nest("agent", arrays),
        )

    def read_run(self, entry: Entry, seed: int) -> History:
        """The run as far as it is stored, which may be no episodes at all."""
        path = self._path(entry, seed)
        if not path.exists():
            return History()
        metadata, arrays = read_archive(path, "study run", _VERSION)
        with reading(path):
            regret, returns = (checks.floats(n, arrays.pop(n)) for n in ("regret", "returns"))
            if (metadata["key"], metadata["seed"]) != (entry.key, seed):
                raise InputError("it holds another run than its name says")
            if regret.ndim != 1 or returns.shape != regret.shape or len(regret) > entry.episodes:
                raise InputError(f"it does not hold a run of {entry.episodes:,} episodes")
            if len(regret) == entry.episodes:
                return History(regret, returns)
            return History(regret, returns, (dict(metadata["agent"]), under("agent", arrays)))

    def _path(self, entry: Entry, seed: int) -> Path:
        return self._runs / f"{entry.key}-{seed}.npz"


def _entry(model: Any, algorithm: Any, episodes: Any, seeds: Any, key: Any, settings: Any) -> Entry:
    if not re.fullmatch("[0-9a-f]{24}", key):
        raise InputError(f"{key!r} is not the key of a run")
    episodes = checks.integer("episodes", episodes, 1, limits.EPISODES)
    seeds = tuple(map(checks.seed, seeds))
    return Entry(str(model), str(algorithm), episodes, seeds, key, dict(settings))
