"""A study's folder: `study.npz` lists its runs, and `runs/KEY-SEED.npz` holds each."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.base.errors import InputError, warn
from bayes_ucbvi.files.archive import Record, read_archive, reading, write_archive
from bayes_ucbvi.files.atomic import StrPath, remove_abandoned
from bayes_ucbvi.files.migrations import embed, extract
from bayes_ucbvi.files.outputs import check_folder, locked_folder

_INDEX = "study.npz"
_FIRST_RELEASE_INDEX = "study-0.1.0.npz"
# Release 0.1.0's digest of a Custom function is twice as long as today's.
_FIRST_DIGEST_LENGTH = 64


@dataclass(frozen=True)
class Entry:
    """One algorithm on one model. `key` names its runs, and `settings` says what they ran."""

    model: str
    algorithm: str
    episodes: int
    seeds: tuple[int, ...]
    key: str
    settings: dict[str, Any]

    @property
    def unit(self) -> str:
        """What `episodes` counts: steps, where the model has no horizon."""
        return "step" if self.settings.get("horizon") == "inf" else "episode"

    @property
    def has_regret(self) -> bool:
        return "simulator" not in self.settings


@dataclass(frozen=True)
class History:
    """A run's episodes so far. An unfinished run also has its agent, to go on from.

    `regret` is empty where it is unknown.
    """

    regret: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))
    returns: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))
    agent: Record | None = None
    kind: str = "agent"

    @property
    def length(self) -> int:
        return len(self.returns)


@dataclass(frozen=True)
class RunFile:
    """The file of one run of `episodes` episodes."""

    folder: Path
    key: str
    seed: int
    episodes: int
    has_regret: bool

    @property
    def path(self) -> Path:
        return self.folder / f"{self.key}-{self.seed}.npz"

    def write(self, history: History) -> None:
        metadata = {"key": self.key, "seed": self.seed, "agent": None}
        arrays = {"regret": history.regret, "returns": history.returns}
        learner, inner = embed("agent", history.kind, history.agent) if history.agent else ({}, {})
        write_archive(self.path, "study run", metadata | learner, arrays | inner)

    def read(self) -> History:
        """The run as far as it is stored, which may be no episodes at all."""
        if not self.path.exists():
            return History()
        metadata, arrays = read_archive(self.path, "study run")
        with reading(self.path):
            regret, returns = (checks.floats(n, arrays[n]) for n in ("regret", "returns"))
            if (metadata["key"], metadata["seed"]) != (self.key, self.seed):
                raise InputError("it holds another run than its name says")
            shape = returns.shape if self.has_regret else (0,)
            if returns.ndim != 1 or regret.shape != shape or len(returns) > self.episodes:
                raise InputError(f"it does not hold a run of {self.episodes:,} episodes")
            if len(returns) == self.episodes:
                return History(regret, returns)
            return History(regret, returns, extract("agent", (metadata, arrays)))


class Store:
    """A study's files, found from its folder or from a list of runs in that folder."""

    def __init__(self, path: StrPath) -> None:
        self.index = Path(path) if Path(path).is_file() else Path(path, _INDEX)
        self._runs = self.index.with_name("runs")

    @classmethod
    @contextmanager
    def writing(cls, path: StrPath) -> Iterator["Store"]:
        """The store in the folder `path`, which nothing else may write to meanwhile."""
        with locked_folder(path, _INDEX) as folder:
            store = cls(folder)
            if store.index.exists():
                store.read_entries()  # refuses a foreign list, or a newer release's
            remove_abandoned(check_folder(store._runs), sole_writer=True)
            yield store

    def run_file(self, entry: Entry, seed: int) -> RunFile:
        return RunFile(self._runs, entry.key, seed, entry.episodes, entry.has_regret)

    def read_entries(self) -> list[Entry]:
        if not self.index.is_file():
            raise InputError(f"{self.index.parent} holds no study: it has no {self.index.name}")
        metadata, _ = read_archive(self.index, "study")
        with reading(self.index):
            return [_entry(**fields) for fields in metadata["entries"]]

    def replace_entries(self, entries: Sequence[Entry]) -> None:
        """List another study's runs. The old list is set aside if a new release displaced it."""
        earlier = self.read_entries() if self.index.exists() else []
        causes = []
        if names := _names(entry for entry in earlier if _has_first_digest(entry)):
            causes.append(
                f"the runs of {names} were stored by release 0.1.0, which hashed Custom functions "
                "in another way, so any that you give will run again. "
            )
        if names := _names(_under_the_first_default(earlier, entries)):
            causes.append(
                f"the runs of {names} were stored with release 0.1.0's default, so they will run "
                'again with today\'s: give BayesUCBVI(hope="told") to go on with them. '
            )
        if causes:
            kept = self.index.with_name(_FIRST_RELEASE_INDEX)
            if not kept.exists():
                _write_entries(kept, earlier)
            opening = f"Study.load({str(kept)!r}, partial=True)"
            warn(f"{''.join(causes)}The old runs stay stored: {opening}")
        _write_entries(self.index, entries)


def _write_entries(path: Path, entries: Sequence[Entry]) -> None:
    write_archive(path, "study", {"entries": list(map(asdict, entries))}, {})


def _names(entries: Iterable[Entry]) -> str:
    return ", ".join(map(repr, dict.fromkeys(entry.algorithm for entry in entries)))


def _under_the_first_default(earlier: Sequence[Entry], later: Sequence[Entry]) -> Iterator[Entry]:
    """The earlier entries whose successors differ only in `hope`, which that release lacked."""
    settings = {(e.model, e.algorithm): e.settings.get("algorithm") for e in later}
    keys = {entry.key for entry in later}
    for entry in earlier:
        then = entry.settings.get("algorithm", {})
        now = settings.get((entry.model, entry.algorithm))
        if "hope" not in then and now == then | {"hope": "seen"} and entry.key not in keys:
            yield entry


def _has_first_digest(entry: Entry) -> bool:
    return len(str(entry.settings.get("algorithm", {}).get("source_hash"))) == _FIRST_DIGEST_LENGTH


def _entry(model: Any, algorithm: Any, episodes: Any, seeds: Any, key: Any, settings: Any) -> Entry:
    if not re.fullmatch("[0-9a-f]{24}", key):
        raise InputError(f"{key!r} is not the key of a run")
    episodes = checks.integer("episodes", episodes, 1, limits.EPISODES)
    seeds = tuple(map(checks.seed, seeds))
    return Entry(str(model), str(algorithm), episodes, seeds, key, dict(settings))
