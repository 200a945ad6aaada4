"""A benchmark suite as data, and the one function that runs any suite."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from bayes_ucbvi.base import checks
from bayes_ucbvi.models.mdp import MDP
from bayes_ucbvi.study import Study, compare
from bayes_ucbvi.terminal.records import Records

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Row = dict[str, Any]
Studies = Mapping[str, Study]
"""Each experiment's results, by its folder."""


class SuiteTask(NamedTuple):
    """`length` is in episodes or, with an infinite horizon, in steps."""

    make: Callable[[], MDP]
    length: int


@dataclass(frozen=True)
class Experiment:
    """One call of `compare`.

    Attributes:
        lengths: The episodes or steps of a run on each task that takes part.
        seeds: How many, for all tasks or for each.
        multiple: Runs are this many times as long as `lengths`, or as the length asked for.
        is_capped: Whether a length that is asked for can only shorten the runs.
    """

    algorithms: Mapping[str, Any]
    lengths: Mapping[str, int]
    seeds: int | Mapping[str, int]
    multiple: int = 1
    is_capped: bool = False


@dataclass(frozen=True)
class Suite:
    """Tasks, the experiments on them, and their report.

    Attributes:
        experiments: By the folder, within the output, that stores each.
        tables: Gives the tables, by the names of their files.
        titles: Of every table that there can be, by the same names.
    """

    models: Mapping[str, Callable[[], MDP]]
    experiments: Mapping[str, Experiment]
    tables: Callable[[Studies], dict[str, Records]]
    titles: Mapping[str, str]
    plot: Callable[[Studies], "Figure"]

    def run(
        self,
        tasks: Iterable[str] | None = None,
        length: int | None = None,
        seeds: int | None = None,
        out: Path | None = None,
        **options: Any,
    ) -> Studies:
        """Run each experiment on these tasks, by default all. `options` are for `compare`."""
        names = [checks.choice("--task", name, self.models) for name in tasks or self.models]
        models, studies = {name: self.models[name]() for name in names}, {}
        for folder, experiment in self.experiments.items():
            chosen = {name: mdp for name, mdp in models.items() if name in experiment.lengths}
            sizes: dict[str, Any] = {"episodes": {}, "steps": {}}
            for name, mdp in chosen.items():
                own = experiment.lengths[name]
                asked = own if length is None else length
                asked = min(asked, own) if experiment.is_capped else asked
                sizes[f"{mdp.objective.unit}s"][name] = experiment.multiple * asked
            counts = experiment.seeds if seeds is None else seeds
            sizes["seeds"] = counts if isinstance(counts, int) else {n: counts[n] for n in chosen}
            if chosen:
                sizes["out"] = out and out / folder
                studies[folder] = compare(chosen, experiment.algorithms, **sizes, **options)
        return studies


def geometric_means(title: str, rows: list[Row], columns: Iterable[str]) -> Row:
    """Return a row of these columns' geometric means, which are None where a value is missing."""
    means = dict.fromkeys(rows[0]) | {"task": title}
    for column in columns:
        if None not in (values := [row[column] for row in rows]):
            means[column] = math.prod(values) ** (1 / len(rows))
    return means


def by_half(
    halves: Mapping[str, Mapping[str, Any]], rows: list[Row], columns: list[str]
) -> Records:
    """Return the rows of each half of a suite, followed by that half's geometric means."""
    table = Records()
    for half, tasks in halves.items():
        if part := [row for row in rows if row["task"] in tasks]:
            table += [*part, geometric_means(f"{half} half", part, columns)]
    return table


def regret_of(study: Study, task: str, algorithm: str) -> float:
    """Return the mean total regret, or NaN if it is 0, so that it can divide."""
    return float(study.regret(task, algorithm).sum(axis=1).mean()) or math.nan
