"""A study's folder: `study.npz` lists its runs, and `runs/KEY-SEED.npz` holds each."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core.arrays import Floats
from bayes_ucbvi.files.archive import Record, read_archive, reading, write_archive
from bayes_ucbvi.files.atomic import StrPath, remove_abandoned
from bayes_ucbvi.files.migrations import embed, extract
from bayes_ucbvi.files.outputs import check_folder, locked_folder
from bayes_ucbvi.workers.transport import Caught

_INDEX = "study.npz"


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
        """What `episodes` counts, which is steps where the horizon is infinite."""
        return "step" if self.settings.get("horizon") == "inf" else "episode"

    @property
    def has_regret(self) -> bool:
        return "simulator" not in self.settings


@dataclass(frozen=True)
class RunState:
    """A run as far as it has come.

    Attributes:
        regret, returns: `(episodes,)`. The regret is empty where it is unknown.
        learner: The kind of archive and the record of an unfinished run's learner.
        failures: The episodes that failed.
        evaluations: `(n, 2)`: the episodes so far and a score of the advice, if it was scored.
        signature: What `replay_check` found when the run was stored.
        error: A failure that stops the study once this state is stored.
    """

    regret: Floats = field(default_factory=lambda: np.empty(0))
    returns: Floats = field(default_factory=lambda: np.empty(0))
    learner: tuple[str, Record] | None = None
    failures: int = 0
    evaluations: Floats = field(default_factory=lambda: np.empty((0, 2)))
    signature: list[float] | None = None
    error: Caught | None = None

    @property
    def length(self) -> int:
        return len(self.returns)


class StudyFolder:
    """A study's files, found from its folder or from a list of runs in that folder."""

    def __init__(self, path: StrPath) -> None:
        self.index = Path(path) if Path(path).is_file() else Path(path, _INDEX)
        self._runs = self.index.with_name("runs")

    @classmethod
    @contextmanager
    def writing(cls, path: StrPath) -> Iterator["StudyFolder"]:
        """Yield the study in the folder `path`, which nothing else may write to meanwhile."""
        with locked_folder(path, _INDEX) as folder:
            store = cls(folder)
            if store.index.exists():
                store.read_entries()  # refuses a foreign list, or a newer release's
            remove_abandoned(check_folder(store._runs), sole_writer=True)
            yield store

    def run_path(self, entry: Entry, seed: int) -> Path:
        return self._runs / f"{entry.key}-{seed}.npz"

    def write_run(self, entry: Entry, seed: int, state: RunState) -> None:
        learner, inner = embed("agent", *state.learner) if state.learner else ({"agent": None}, {})
        own = {"failures": state.failures, "signature": state.signature}
        arrays = {name: getattr(state, name) for name in ("regret", "returns", "evaluations")}
        metadata = {"key": entry.key, "seed": seed} | own | learner
        write_archive(self.run_path(entry, seed), "study run", metadata, arrays | inner)

    def read_run(self, entry: Entry, seed: int) -> RunState:
        """Return the run as far as it is stored, which may be no episodes at all."""
        if not (path := self.run_path(entry, seed)).exists():
            return RunState()
        metadata, arrays = record = read_archive(path, "study run")
        with reading(path):
            regret, returns = (checks.floats(n, arrays[n]) for n in ("regret", "returns"))
            if (metadata["key"], metadata["seed"]) != (entry.key, seed):
                raise InputError("it holds another run than its name says")
            shape, episodes = returns.shape if entry.has_regret else (0,), entry.episodes
            if returns.ndim != 1 or regret.shape != shape or len(returns) > episodes:
                raise InputError(f"it does not hold a run of {episodes:,} episodes")
            unfinished = len(returns) < episodes
            return RunState(
                regret,
                returns,
                (metadata["agent"]["kind"], extract("agent", record)) if unfinished else None,
                checks.integer("failures", metadata["failures"], 0, 2**53),
                checks.floats("evaluations", arrays["evaluations"]).reshape(-1, 2),
                metadata["signature"] and list(map(float, metadata["signature"])),
            )

    def read_entries(self) -> list[Entry]:
        if not self.index.is_file():
            raise InputError(f"{self.index.parent} holds no study: it has no {self.index.name}")
        metadata, _ = read_archive(self.index, "study")
        with reading(self.index):
            return [_entry(**fields) for fields in metadata["entries"]]

    def replace_entries(self, entries: Sequence[Entry]) -> str | None:
        """List these runs. If any displace stored runs of the same names, set the earlier list
        aside, since its code may be gone, and return a message that says so.
        """
        earlier = self.read_entries() if self.index.exists() else []
        keys, message = {(entry.model, entry.algorithm): entry.key for entry in entries}, None
        if changed := [
            f"{entry.algorithm} on {entry.model}"
            for entry in earlier
            if keys.get((entry.model, entry.algorithm), entry.key) != entry.key
            and any(self.run_path(entry, seed).exists() for seed in entry.seeds)
        ]:
            names = (self.index.with_name(f"study-{number}.npz") for number in count(1))
            _write_entries(kept := next(name for name in names if not name.exists()), earlier)
            message = (
                f"the code or settings of {', '.join(changed)} changed, so those stored runs are "
                f"not used. They stay: Study.load({str(kept)!r}, partial=True)"
            )
        _write_entries(self.index, entries)
        return message


def _write_entries(path: Path, entries: Sequence[Entry]) -> None:
    write_archive(path, "study", {"entries": list(map(asdict, entries))}, {})


def _entry(model: Any, algorithm: Any, episodes: Any, seeds: Any, key: Any, settings: Any) -> Entry:
    if not re.fullmatch("[0-9a-f]{24}", key):
        raise InputError(f"{key!r} is not the key of a run")
    episodes = checks.integer("episodes", episodes, 1, limits.EPISODES)
    seeds = tuple(map(checks.seed, seeds))
    return Entry(str(model), str(algorithm), episodes, seeds, key, dict(settings))
