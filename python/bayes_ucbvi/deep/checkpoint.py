"""Resuming a training run from its checkpoint, and refusing another run's."""

import copy
import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core import replay_check
from bayes_ucbvi.core.simulators import is_vector
from bayes_ucbvi.deep.algorithms import PRESETS, DeepAlgorithm, named
from bayes_ucbvi.deep.loop import TrainingRun
from bayes_ucbvi.files.archive import Record, read_archive, reading, write_archive
from bayes_ucbvi.terminal import note
from bayes_ucbvi.workers import Pace

PACE = Pace(seconds=5, work_per_overhead=30)
_KIND = "deep checkpoint"


def read(path: Path | None) -> Record | None:
    return read_archive(path, _KIND) if path and path.exists() else None


def write(path: Path, record: Record) -> None:
    write_archive(path, _KIND, *record)


def signature_of(env: Any) -> list[float] | None:
    """Return the replay check's signature of a copy, so that `env` itself takes no step."""
    with suppress(Exception):  # it cannot be copied
        return None if is_vector(env) else replay_check.signature(copy.deepcopy(env))
    return None


def record_of(run: TrainingRun, signature: list[float] | None = None, seconds: float = 0) -> Record:
    """Return the run's record, with what tells it from other runs, and any CPU time measured."""
    metadata, arrays = run.to_record()
    identity = {"algorithm": run.agent.algorithm.to_dict(), "task": _task(run)}
    return metadata | identity | {"signature": signature, "seconds": seconds}, arrays


def stored_algorithm(record: Record, asked: DeepAlgorithm, path: Path) -> DeepAlgorithm:
    """Return the checkpoint's own algorithm, under which it resumes, and say so.

    A setting that was asked for and is no preset's was chosen, so it must be the stored one.
    """
    with reading(path):
        stored, steps = named(**record[0]["algorithm"]), int(record[0]["steps"])
    then, now = stored.to_dict(), asked.to_dict()
    if stored.name != asked.name:
        raise _refusal(path, [f"its algorithm is {stored.name}, not {asked.name}"])
    differing = [key for key in now if then[key] != now[key]]
    presets = (named(asked.name, preset).to_dict() for preset in PRESETS)
    chosen = min(([k for k in differing if now[k] != preset[k]] for preset in presets), key=len)
    if chosen:
        raise _refusal(path, [f"its {key} is {then[key]}, not {now[key]}" for key in chosen])
    kept = ", ".join(f"{key}={then[key]}" for key in differing)
    note(f"resuming from {path} at step {steps:,}" + (kept and f", under its own settings: {kept}"))
    return stored


def resume(
    run: TrainingRun, record: Record, path: Path, signature: list[float] | None = None
) -> None:
    """Go on from a checkpoint, unless it is of another environment, seed or network."""
    with reading(path):
        stored = dict(record[0]["task"])
        changed = replay_check.has_changed(record[0]["signature"], signature)
    causes = [
        f"its {key} differ" if "options" in key else f"its {key} is {stored.get(key)}, not {value}"
        for key, value in _task(run).items()
        if stored.get(key) != value
    ]
    if causes or changed:
        raise _refusal(path, causes or ["its environment played differently"])
    with reading(path):
        run.restore(record)


def _task(run: TrainingRun) -> dict[str, Any]:
    described, spec = run.agent.describe(), run.env.spec
    options = {} if spec is None else dict(sorted(spec.kwargs.items()))
    text = json.dumps(options, default=_comparable, skipkeys=True)
    return {
        "environment": str(run.env),
        "environment options": hashlib.sha256(text.encode()).hexdigest(),  # which may hold paths
        "time limit": spec and spec.max_episode_steps,
        "seed": run.seed,
        "spaces": described["spaces"],
        "network": described["network"],
    }


def _comparable(option: object) -> object:
    """Return an option as JSON. An object's repr may hold its address, so its type stands in."""
    return option.tolist() if isinstance(option, np.ndarray | np.generic) else type(option).__name__


def _refusal(path: Path, causes: list[str]) -> InputError:
    return InputError(
        f"{path} is a checkpoint from other settings: {'; '.join(causes)}. "
        "Use the same settings, or start anew in another folder"
    )
