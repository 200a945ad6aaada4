"""The results of a study: its curves, summaries, paired differences, tables and plots."""

import math
from collections.abc import Iterable, Iterator, Mapping
from copy import deepcopy
from dataclasses import replace
from itertools import repeat
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bayes_ucbvi.base import checks
from bayes_ucbvi.base.averages import tenth
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core.arrays import Floats, Indices
from bayes_ucbvi.files.atomic import StrPath, atomic_write
from bayes_ucbvi.files.outputs import check_folder
from bayes_ucbvi.files.tables import write_csv
from bayes_ucbvi.study.estimates import Estimate, as_latex, estimate, paired
from bayes_ucbvi.study.store import Entry, RunState, StudyFolder
from bayes_ucbvi.terminal.records import Records

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

REPORT_FILES = "summary.csv", "summary.tex", "regret.csv", "regret.png", "regret.pdf"
EPISODE_COLUMNS = ("episode", "regret", "cumulative_regret", "return")
STEP_COLUMNS = ("step", "regret", "cumulative_regret", "reward")
_COLUMNS = {
    "regret": ("regret", "low", "high", "final_regret"),
    "returns": ("mean_return", "return_low", "return_high", "final_return"),
}


def episode_rows(
    regret: Floats, returns: Floats
) -> Iterator[tuple[int, float | None, float | None, float]]:
    """Return a run's rows under `EPISODE_COLUMNS`. Episodes count from 1. `regret` may be empty."""
    lost, so_far = (map(float, c) if len(c) else repeat(None) for c in (regret, regret.cumsum()))
    return zip(range(1, len(returns) + 1), lost, so_far, map(float, returns), strict=False)


class Study:
    """Every episode of every run of `compare`.

    On a model with an infinite horizon, read "step" for "episode" and "reward" for "return".
    """

    def __init__(self, entries: Iterable[Entry], runs: Mapping[tuple[str, int], RunState]) -> None:
        self._entries = {(entry.model, entry.algorithm): entry for entry in entries}
        self._runs = runs  # by the trial's key and the seed

    @classmethod
    def load(cls, path: StrPath, *, partial: bool = False) -> "Study":
        """Read the study last run in the folder `path` or, with `partial`, its finished runs.

        `path` may also name a list of runs that was set aside in such a folder.
        """
        store = StudyFolder(path)
        entries, runs, unfinished = [], {}, 0
        for entry in store.read_entries():
            for seed in entry.seeds:
                if (state := store.read_run(entry, seed)).length == entry.episodes:
                    runs[entry.key, seed] = state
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
        """The names of the models and simulators, in the order given."""
        return tuple(dict.fromkeys(model for model, _ in self._entries))

    @property
    def algorithms(self) -> tuple[str, ...]:
        """The names of the algorithms, in the order given."""
        return tuple(dict.fromkeys(algorithm for _, algorithm in self._entries))

    def seeds(self, model: str, algorithm: str) -> tuple[int, ...]:
        """Return the seed behind each row of `regret` and `returns`."""
        return self._entry(model, algorithm).seeds

    def settings(self, model: str, algorithm: str) -> dict[str, Any]:
        """Return the algorithm's settings, the objective and what the learner was told."""
        return deepcopy(self._entry(model, algorithm).settings)

    def regret(self, model: str, algorithm: str) -> Floats:
        """Return the exact regret of each episode, `(seeds, episodes)`.

        For the advisor and the deep agents it is what the episode's own actions lost, whose mean
        is the exact regret. A simulator has none.
        """
        if not self._entry(model, algorithm).has_regret:
            raise InputError(f"{model!r} is a simulator, so its regret is unknown: use returns")
        return np.array([run.regret for run in self._states(model, algorithm)])

    def returns(self, model: str, algorithm: str) -> Floats:
        """Return what each episode earned, `(seeds, episodes)`."""
        return np.array([run.returns for run in self._states(model, algorithm)])

    def failures(self, model: str, algorithm: str) -> Indices:
        """Return how many episodes failed in each run, `(seeds,)`, whether skipped or penalised."""
        return np.array([run.failures for run in self._states(model, algorithm)])

    def evaluations(self, model: str, algorithm: str) -> Floats:
        """Return `(seeds, n, 2)`: episodes and scores of the advice, which only suites record."""
        return np.array([run.evaluations for run in self._states(model, algorithm)])

    def summary(self, level: float = 0.95) -> Records:
        """Return one row for each model and algorithm.

        `regret` is the total, averaged over seeds, with Student's interval from `low` to `high`.
        `final_regret` is the regret of an episode, averaged over the last tenth of them.
        A study with a simulator also has `mean_return`, of an episode, with `return_low`,
        `return_high` and `final_return`. A simulator's regrets are None. If any episode failed,
        `failures` has the count over all seeds.
        """
        rows, units = Records(), self._units()
        simulated = not all(entry.has_regret for entry in self._entries.values())
        failed = any(run.failures for run in self._runs.values())
        for names, entry in self._entries.items():
            row: dict[str, Any] = {
                "model": entry.model,
                "algorithm": entry.algorithm,
                "seeds": len(entry.seeds),
                **{f"{unit}s": entry.episodes if unit == entry.unit else None for unit in units},
                **dict.fromkeys(_COLUMNS["regret"]),
            }
            for measure in ["regret"] * entry.has_regret + ["returns"] * simulated:
                final = float(self._by_seed(*names, measure, final=True).mean())
                found = *self._estimate(*names, measure, level), final
                row |= zip(_COLUMNS[measure], found, strict=True)
            rows.append(row | ({"failures": int(self.failures(*names).sum())} if failed else {}))
        return rows

    def differences(
        self, against: str, level: float = 0.95, *, measure: str | None = None, final: bool = False
    ) -> Records:
        """Return each other algorithm minus `against`, on each model, paired by seed.

        `low` and `high` are Student's interval for the mean `difference`. `wins` and `losses`
        count the seeds on which the algorithm did better and worse.

        Args:
            measure: `"regret"` or `"returns"`. By default, regret wherever it is known.
            final: Compare an episode of the last tenth, and not the whole run.
        """
        checks.choice("against", against, self.algorithms)
        level, final = checks.fraction("level", level), checks.flag("final", final)
        rows = Records()
        for (model, algorithm), entry in self._entries.items():
            if algorithm == against or (model, against) not in self._entries:
                continue
            chosen = self._measure(model, measure)
            ours, theirs = (
                dict(zip(self.seeds(model, a), self._by_seed(model, a, chosen, final), strict=True))
                for a in (algorithm, against)
            )
            gaps = np.array([ours[seed] - theirs[seed] for seed in ours if seed in theirs])
            if not len(gaps):
                continue
            gains = -gaps if chosen == "regret" else gaps
            rows.append(
                {
                    "model": model,
                    "algorithm": algorithm,
                    "against": against,
                    "measure": _title(chosen, entry.unit, final),
                    "seeds": len(gaps),
                    **dict(zip(("difference", "low", "high"), paired(gaps, level), strict=True)),
                    "wins": int((gains > 0).sum()),
                    "losses": int((gains < 0).sum()),
                }
            )
        return rows

    def to_latex(
        self,
        path: StrPath | None = None,
        *,
        against: str | None = None,
        level: float = 0.95,
        measure: str | None = None,
        final: bool = False,
    ) -> str:
        """Return a `tabular` of each mean and its interval, and its difference from `against`.

        It is also written to `path` if that is given. The rest is as for `differences`.
        """
        rows, final = [], checks.flag("final", final)
        for names, entry in self._entries.items():
            chosen = self._measure(entry.model, measure)
            found = self._estimate(*names, chosen, level, final)
            rows.append((*names, _title(chosen, entry.unit, final), len(entry.seeds), found))
        gaps = self.differences(against, level, measure=measure, final=final) if against else []
        table = as_latex(rows, level, gaps)
        if path is not None:
            with atomic_write(path) as file:
                file.write(table.encode())
        return table

    def plot(
        self,
        path: StrPath | None = None,
        *,
        model: str | None = None,
        ax: "Axes | None" = None,
        measure: str | None = None,
    ) -> "Figure":
        """Draw cumulative regret or, where that is unknown, returns, with 95% intervals.

        There is one panel a model, or only `model`. `measure="returns"` shows returns in all.
        """
        from bayes_ucbvi.plots.lines import regret_panel, return_panel, side_by_side

        models = self.models if model is None else [checks.choice("model", model, self.models)]
        if ax is not None and len(models) > 1:
            raise InputError(f"say which model to draw on ax: {', '.join(models)}")
        panels = {}
        for name in models:
            entries, regret = self._on(name), self._measure(name, measure) == "regret"
            values, panel = (self.regret, regret_panel) if regret else (self.returns, return_panel)
            curves = {entry.algorithm: values(name, entry.algorithm) for entry in entries}
            panels[name] = panel(curves, entries[0].unit)
        return side_by_side(panels, path, ax)

    def to_csv(self, path: StrPath) -> None:
        """Write a tidy table, with one row for each episode of each run."""
        rows = (
            (*names, seed, *row)
            for names, entry in self._entries.items()
            for seed, run in zip(entry.seeds, self._states(*names), strict=True)
            for row in episode_rows(run.regret, run.returns)
        )
        columns = STEP_COLUMNS if self._units() == ["step"] else EPISODE_COLUMNS
        write_csv(path, ("model", "algorithm", "seed", *columns), rows)

    def report(self, folder: StrPath, *, against: str | None = None) -> None:
        """Write the summary as CSV and LaTeX, every episode, and the figure as PNG and PDF."""
        from bayes_ucbvi.plots import save

        check_folder(folder, *REPORT_FILES)
        self.summary().to_csv(Path(folder, "summary.csv"))
        self.to_latex(Path(folder, "summary.tex"), against=against)
        self.to_csv(Path(folder, "regret.csv"))
        save(self.plot(Path(folder, "regret.png")), Path(folder, "regret.pdf"))

    def __repr__(self) -> str:
        return f"Study(models={self.models}, algorithms={self.algorithms})"

    def _units(self) -> list[str]:
        return sorted({entry.unit for entry in self._entries.values()})

    def _on(self, model: str) -> list[Entry]:
        return [entry for entry in self._entries.values() if entry.model == model]

    def _measure(self, model: str, asked: str | None) -> str:
        if asked is None:
            return "regret" if self._on(model)[0].has_regret else "returns"
        return checks.choice("measure", asked, ("regret", "returns"))

    def _by_seed(self, model: str, algorithm: str, measure: str, final: bool) -> Floats:
        """Return each run's total regret or mean return, or the mean over its `final` tenth."""
        values = (self.regret if measure == "regret" else self.returns)(model, algorithm)
        if final:
            values = values[:, -tenth(values.shape[1]) :]
        return np.asarray(values.sum(1) if measure == "regret" and not final else values.mean(1))

    def _estimate(
        self, model: str, algorithm: str, measure: str, level: float, final: bool = False
    ) -> Estimate:
        infinite = self._entry(model, algorithm).unit == "step"
        signed = measure == "returns" or (infinite and self.regret(model, algorithm).min() < 0)
        by_seed = self._by_seed(model, algorithm, measure, final)
        return estimate(by_seed, level, -math.inf if signed else 0)

    def _entry(self, model: str, algorithm: str) -> Entry:
        checks.choice("model", model, self.models)
        checks.choice("algorithm", algorithm, [a for m, a in self._entries if m == model])
        return self._entries[model, algorithm]

    def _states(self, model: str, algorithm: str) -> list[RunState]:
        entry = self._entry(model, algorithm)
        return [self._runs[entry.key, seed] for seed in entry.seeds]


def _title(measure: str, unit: str, final: bool) -> str:
    if measure == "regret":
        return "final regret" if final else "total regret"
    return f"{'final' if final else 'mean'} {'return' if unit == 'episode' else 'reward'}"
