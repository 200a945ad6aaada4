"""What a study found."""

import math
from collections.abc import Iterable, Iterator, Mapping
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.base import checks
from bayes_ucbvi.base.averages import mean_interval, tenth
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.files.atomic import StrPath
from bayes_ucbvi.files.outputs import check_folder
from bayes_ucbvi.files.tables import write_csv
from bayes_ucbvi.study.store import Entry, History, Store
from bayes_ucbvi.study.summary import Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

RunId = tuple[str, int]
"""A trial's key and a seed."""

REPORT_FILES = "summary.csv", "regret.csv", "regret.png"
EPISODE_COLUMNS = ("episode", "regret", "cumulative_regret", "return")
STEP_COLUMNS = ("step", "regret", "cumulative_regret", "reward")


def episode_rows(
    regret: NDArray[np.float64], returns: NDArray[np.float64]
) -> Iterator[tuple[int, float, float, float]]:
    """One run's rows under `EPISODE_COLUMNS`. Episodes count from 1."""
    columns = (map(float, column) for column in (regret, regret.cumsum(), returns))
    return zip(range(1, len(regret) + 1), *columns, strict=True)


class Study:
    """Every episode of every run of `compare`. On a model with no horizon, read "step" for
    "episode" and "reward" for "return".
    """

    def __init__(self, entries: Iterable[Entry], runs: Mapping[RunId, History]) -> None:
        self._entries = {(entry.model, entry.algorithm): entry for entry in entries}
        self._runs = runs

    @classmethod
    def load(cls, path: StrPath, *, partial: bool = False) -> "Study":
        """The study last run in the folder `path`. With `partial`, its runs finished so far.

        `path` may also name a list of runs that was set aside in such a folder.
        """
        store = Store(path)
        entries, runs, unfinished = [], {}, 0
        for entry in store.read_entries():
            for seed in entry.seeds:
                if len((history := store.run_file(entry, seed).read()).regret) == entry.episodes:
                    runs[entry.key, seed] = history
            seeds = tuple(seed for seed in entry.seeds if (entry.key, seed) in runs)
            unfinished += len(entry.seeds) - len(seeds)
            if seeds:
                entries.append(replace(entry, seeds=seeds))
        if not entries:
            raise InputError(f"the study in {path} has no finished run yet")
        if unfinished and not partial:
            raise InputError(
                f"the study in {path} lacks {unfinished:,} of its runs: "
                "run it again to finish it, or load it with partial=True"
            )
        return cls(entries, runs)

    @property
    def models(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(model for model, _ in self._entries))

    @property
    def algorithms(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(algorithm for _, algorithm in self._entries))

    def seeds(self, model: str, algorithm: str) -> tuple[int, ...]:
        """The seed behind each row of `regret` and `returns`."""
        return self._entry(model, algorithm).seeds

    def settings(self, model: str, algorithm: str) -> dict[str, Any]:
        """The algorithm's settings, the objective, `known_rewards`, `max_return` and `forget`."""
        return deepcopy(self._entry(model, algorithm).settings)

    def regret(self, model: str, algorithm: str) -> NDArray[np.float64]:
        """(seeds, episodes): the exact regret of each episode."""
        return np.array([run.regret for run in self._histories(model, algorithm)])

    def returns(self, model: str, algorithm: str) -> NDArray[np.float64]:
        """(seeds, episodes): the return that each episode earned."""
        return np.array([run.returns for run in self._histories(model, algorithm)])

    def summary(self, level: float = 0.95) -> Summary:
        """One row for each model and algorithm.

        `regret` is the total, averaged over seeds, with Student's interval from `low` to `high`.
        `final_regret` is the regret of an episode, averaged over the last tenth of them.
        """
        rows, units = Summary(), self._units()
        for (model, algorithm), entry in self._entries.items():
            regret = self.regret(model, algorithm)
            floor = -math.inf if entry.unit == "step" and regret.min() < 0 else 0
            mean, low, high = map(float, mean_interval(regret.sum(axis=1), level, floor))
            rows.append(
                {
                    "model": model,
                    "algorithm": algorithm,
                    "seeds": len(entry.seeds),
                    **{
                        f"{unit}s": entry.episodes if unit == entry.unit else None for unit in units
                    },
                    "regret": mean,
                    "low": None if math.isnan(low) else low,
                    "high": None if math.isnan(high) else high,
                    "final_regret": float(regret[:, -tenth(entry.episodes) :].mean()),
                }
            )
        return rows

    def plot(
        self, path: StrPath | None = None, *, model: str | None = None, ax: "Axes | None" = None
    ) -> "Figure":
        """Cumulative regret with 95% intervals over seeds: one panel a model, or only `model`."""
        from bayes_ucbvi import plots

        models = self.models if model is None else [checks.choice("model", model, self.models)]
        if ax is not None and len(models) > 1:
            raise InputError(f"say which model to draw on ax: {', '.join(models)}")
        for name, panel in zip(models, [ax] if ax else plots.panels(len(models)), strict=True):
            regrets = {a: self.regret(m, a) for m, a in self._entries if m == name}
            unit = self._entries[name, next(iter(regrets))].unit
            figure = plots.regret_curves(regrets, unit=unit, title=name, ax=panel)
        if path is not None:
            plots.save(figure, path)
        return figure

    def to_csv(self, path: StrPath) -> None:
        """Write a tidy table, with one row for each episode of each run."""
        rows = (
            (*names, seed, *row)
            for names, entry in self._entries.items()
            for seed, run in zip(entry.seeds, self._histories(*names), strict=True)
            for row in episode_rows(run.regret, run.returns)
        )
        columns = STEP_COLUMNS if self._units() == ["step"] else EPISODE_COLUMNS
        write_csv(path, ("model", "algorithm", "seed", *columns), rows)

    def report(self, folder: StrPath) -> None:
        """Write `summary.csv`, `regret.csv` and `regret.png` into `folder`."""
        check_folder(folder, *REPORT_FILES)
        self.summary().to_csv(Path(folder, "summary.csv"))
        self.to_csv(Path(folder, "regret.csv"))
        self.plot(path=Path(folder, "regret.png"))

    def __repr__(self) -> str:
        return f"Study(models={self.models}, algorithms={self.algorithms})"

    def _units(self) -> list[str]:
        return sorted({entry.unit for entry in self._entries.values()})

    def _entry(self, model: str, algorithm: str) -> Entry:
        checks.choice("model", model, self.models)
        checks.choice("algorithm", algorithm, [a for m, a in self._entries if m == model])
        return self._entries[model, algorithm]

    def _histories(self, model: str, algorithm: str) -> list[History]:
        entry = self._entry(model, algorithm)
        return [self._runs[entry.key, seed] for seed in entry.seeds]
