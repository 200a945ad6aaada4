"""An advisor's file, and going on from one."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from bayes_ucbvi.advisor.learner import Learner
from bayes_ucbvi.advisor.measured import learner_type
from bayes_ucbvi.advisor.rules import Allowed, Baseline
from bayes_ucbvi.advisor.setting import Setting
from bayes_ucbvi.advisor.variables import Space
from bayes_ucbvi.base import checks
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.files.archive import Record, nest, read_archive, reading, under, write_archive
from bayes_ucbvi.files.atomic import StrPath
from bayes_ucbvi.files.outputs import locked_file, locked_folder

FORMAT_VERSION = 1
FILE_NAME = "advisor.npz"


def save(learner: Learner, path: StrPath) -> None:
    file = Path(path, FILE_NAME) if Path(path).is_dir() else path
    write_archive(file, "advisor", FORMAT_VERSION, *to_record(learner))


def to_record(learner: Learner) -> Record:
    setting = learner.setting
    rules, rule_arrays = setting.rules.to_record()
    progress, arrays = learner.to_record()
    metadata = {
        "states": setting.states.to_record(),
        "actions": setting.actions.to_record(),
        "setting": setting.to_record(),
        "rules": rules,
        "progress": progress,
    }
    return metadata, arrays | nest("rules", rule_arrays)


def load(
    path: StrPath, baseline: Baseline | None, allowed: Allowed | None, threads: int | None
) -> Learner:
    file = Path(path, FILE_NAME) if Path(path).is_dir() else path
    metadata, arrays = read_archive(file, "advisor", FORMAT_VERSION)
    with reading(file):
        return from_record(metadata, arrays, baseline, allowed, threads)


def from_record(
    metadata: Any,
    arrays: Any,
    baseline: Baseline | None,
    allowed: Allowed | None,
    threads: int | None,
) -> Learner:
    states = Space.from_record(metadata["states"], "state")
    actions = Space.from_record(metadata["actions"], "action")
    record = metadata["rules"], under("rules", arrays)
    kind = learner_type(states)
    rules = kind.rules_type.from_record(states, actions, record, baseline, allowed)
    setting = Setting.from_record(rules, metadata["setting"], checks.threads(threads))
    learner = kind.from_record(setting, metadata["progress"], arrays)
    if not rules.has_baseline_of(record):
        learner.trials.past.clear()  # they were played against another rule
    return learner


@contextmanager
def resumed(learner: Learner, out: StrPath) -> Iterator[Path]:
    """The file to save to, locked. If it holds this advisor's future, the advisor moves there."""
    is_file = str(out).lower().endswith(".npz")
    with locked_file(out) if is_file else locked_folder(out, FILE_NAME) as place:
        file, setting = place if is_file else place / FILE_NAME, learner.setting
        if file.exists():
            stored = load(file, setting.rules.baseline, setting.rules.allowed, setting.threads)
            if difference := _difference(learner, stored):
                raise InputError(
                    f"{file} holds an advisor with {difference}: go on with it by Advisor.load, "
                    "or name another place"
                )
            if stored.rows.size > learner.rows.size:
                learner.become(stored)
        save(learner, file)
        yield file


def _difference(ours: Learner, stored: Learner) -> str | None:
    if _variables(ours.setting) != _variables(stored.setting):
        return "other variables"
    for name, value in stored.setting.to_record().items():
        if value != ours.setting.to_record()[name]:
            return f"{name}={value!r}"
    for name in "baseline", "allowed":
        if getattr(ours.setting.rules, name) is not getattr(stored.setting.rules, name):
            return f"a function {name}"
    common = slice(min(ours.rows.size, stored.rows.size))
    if common.stop and not all(
        map(np.array_equal, ours.rows.take(common), stored.rows.take(common))
    ):
        return "other episodes"
    if len(stored.sources) > len(ours.sources):
        return "more borrowed"
    return None


def _variables(setting: Setting) -> list[object]:
    return [(space.variables, space.form) for space in (setting.states, setting.actions)]
