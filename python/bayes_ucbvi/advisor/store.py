"""An advisor as a record, and as a file."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bayes_ucbvi.advisor.learner import Learner
from bayes_ucbvi.advisor.trials import Trials
from bayes_ucbvi.base import checks
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core.problem import Problem
from bayes_ucbvi.core.protocols import PlayedEpisode
from bayes_ucbvi.core.transitions import Transitions
from bayes_ucbvi.dynamics import Source
from bayes_ucbvi.files.archive import Record, nest, read_archive, reading, under, write_archive
from bayes_ucbvi.files.atomic import StrPath

FILE_NAME = "advisor.npz"

_COUNTS = "played", "failures", "fitted", "planned", "tuned", "tuned_episodes"


def save(learner: Learner, path: StrPath) -> None:
    write_archive(_file(path), "advisor", *to_record(learner))


def load(path: StrPath, threads: int | None, **functions: Any) -> Learner:
    record = read_archive(file := _file(path), "advisor")
    with reading(file):
        return from_record(record, threads, **functions)


def to_record(learner: Learner) -> Record:
    metadata: dict[str, Any] = {
        "seed": learner.seed,
        **{name: getattr(learner, name) for name in _COUNTS},
        "origin": learner.origin,
        "sources": [{"name": source.name, "exact": source.exact} for source in learner.sources],
        "history": [[e.parameters.tolist(), e.seed, e.value, e.limits] for e in learner.history],
        "suggested": [row.tolist() for row in learner.suggested],
        "scales": None if learner.scales is None else learner.scales.tolist(),
    }
    arrays = nest("data", learner.data.to_arrays()) | {"keys": learner.keys}
    for place, source in enumerate(learner.sources):
        arrays |= nest(f"source{place}", source.data.to_arrays())
    parts = learner.declared, learner.trials, learner.log, learner.equations
    for name, part in zip(("problem", "trials", "log", "equations"), parts, strict=True):
        metadata[name], held = (None, {}) if part is None else part.to_record()
        arrays |= nest(name, held)
    return metadata, arrays


def from_record(
    record: Record,
    threads: int | None,
    *,
    baseline: Any = None,
    allowed: Any = None,
    equations: Any = None,
    events: Any = None,
) -> Learner:
    metadata, arrays = record

    def part(name: str) -> Record:
        return metadata[name], under(name, arrays)

    def steps(name: str) -> Transitions:
        return Transitions.from_arrays(problem.states, problem.actions, under(name, arrays))

    problem = Problem.from_record(*part("problem"), baseline, allowed)
    problem = replace(problem, needs_info=metadata["equations"] is None)
    learner = Learner(problem, checks.seed(metadata["seed"]), checks.threads(threads))
    for place, source in enumerate(metadata["sources"]):
        if not len(data := steps(f"source{place}")):
            raise InputError("it holds a source with no steps")
        learner.borrow(Source(str(source["name"]), data, bool(source["exact"])))
    learner.data, learner.keys = steps("data"), arrays["keys"].astype(np.int64).reshape(-1, 2)
    if (learner.data.step >= problem.horizon).any():
        raise InputError("it holds a step past the horizon")
    for name in _COUNTS:
        most = learner.steps if name in ("fitted", "planned", "tuned") else 2**53
        setattr(learner, name, checks.integer(name, metadata[name], 0, most))
    learner.origin = metadata["origin"] and dict(metadata["origin"])
    learner.history = [
        PlayedEpisode(checks.floats("parameters", row), seed, float(value), dict(means))
        for row, seed, value, means in metadata["history"]
    ]
    learner.suggested = [checks.floats("parameters", row) for row in metadata["suggested"]]
    learner.scales = metadata["scales"] and checks.floats("scales", metadata["scales"])
    learner.trials = Trials.from_record(learner.problem, *part("trials"))
    if metadata["log"] is not None:
        from bayes_ucbvi.advisor.logged import LoggedData

        learner.log = LoggedData.from_record(problem, *part("log"), threads)
    if metadata["equations"] is not None:
        from bayes_ucbvi.advisor.equations import KnownEquations

        learner.equations = KnownEquations.from_record(*part("equations"), equations, events)
    return learner


def _file(path: StrPath) -> StrPath:
    return Path(path, FILE_NAME) if Path(path).is_dir() else path
