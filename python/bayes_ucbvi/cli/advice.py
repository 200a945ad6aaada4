"""What `bayes-ucbvi advise` prints and writes."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from bayes_ucbvi import report
from bayes_ucbvi.advisor import findings
from bayes_ucbvi.advisor.empirical import EmpiricalModel
from bayes_ucbvi.advisor.logged import LoggedData
from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.base.forks import cached_property
from bayes_ucbvi.cli import common
from bayes_ucbvi.cli.algorithm_text import parse_algorithm
from bayes_ucbvi.core.tree import DecisionTree, Node, Split
from bayes_ucbvi.files.tables import write_csv
from bayes_ucbvi.logs import later_tables
from bayes_ucbvi.logs.discretisation import shown_rows
from bayes_ucbvi.report import wording, workbook
from bayes_ucbvi.terminal import printable

_SHOWN_STATES, _SHOWN_CHANGES, _SHOWN_ACTIONS = 40, 10, 3
_BACKUPS = 10**8  # over all the draws for the intervals, by default
_SWEEPS = 100  # that a plan with no horizon costs about as much as
_VALUES = "state", "try_next", "best_so_far", "visits", "low", "high"
_OF_CHANGE = "verdict", "estimate", "gain", "headroom", "margin", "reasons", "limits", "method"
_OF_SUMMARY = "rows", "left_out", "columns", "warnings", "notes"


class LogAdvice:
    """The findings on a log, in each form that the command gives them."""

    def __init__(
        self,
        logged: LoggedData,
        level: float,
        margin: float | None,
        step: int | None,
        draws: int | None,
        algorithm: str,
    ) -> None:
        objective, first = logged.problem.objective, logged.summary.first_step
        if step is not None and objective.infinite:
            raise InputError("with no horizon, every step has the same advice: leave out --step")
        step = first if step is None else step
        self._step = checks.integer("step", step, first, first + objective.horizon - 1)
        self._layer, self._explores = self._step - first, algorithm != "bayes-ucbvi"
        if self._explores:
            explorer = parse_algorithm(algorithm, logged.summary.units)
            settings = replace(logged.markov_settings, explorer=explorer)
            logged = replace(logged, markov_settings=settings)
        self._logged, self._log = logged, logged.log
        backups = (_SWEEPS if objective.infinite else objective.horizon) * self._log.available.size
        affordable = min(max(_BACKUPS // backups, 100), 1000)
        draws = affordable if draws is None else draws
        self._draws = checks.integer("draws", draws, 2, limits.SAMPLES)
        self._policy = logged.recommend(level, margin)
        self._change, _, self._markov = logged.assess(level, margin)
        found = findings.of_log(logged, level, margin)
        self._found = replace(found, layer=self._layer * found.has_steps)

    def write(self, page: Path | None, out: Path | None, new_rows: Path | None) -> None:
        """Write the report, and to `out` the advice for each state or for a table's `new_rows`."""
        found, is_book = self._found, out is not None and out.suffix.lower() == ".xlsx"
        if out is not None and new_rows is not None:
            header, rows = self._applied(new_rows)
            if is_book:
                workbook.write_sheets(out, {"Advice": (header, rows)}, len(rows))
            else:
                write_csv(out, header, rows)
        elif out is not None and is_book:
            report.write(found, out)
        elif out is not None and self._is_whole:
            steps, first = range(self._log.objective.horizon), found.terms.first_step
            table = ((i + first, *_spelled(row)) for i in steps for row in self._values(i))
            write_csv(out, ("step", *_VALUES), table)
        elif out is not None:
            write_csv(out, *found.state_rows(range(len(found.table.advised))))
        if page is not None:
            report.write(found, page)
        for path in filter(None, (page, out)):
            common.note(f"wrote {path}")

    def as_json(self) -> dict[str, Any]:
        """Return the findings under the keys that the manual lists."""
        found, summary, change = self._found, self._logged.summary, self._change
        rewards = self._log.rows.reward
        outcomes = zip(found.table.actions, change.outcomes, strict=True)
        return {
            **{name: getattr(change, name) for name in _OF_CHANGE},
            "level": found.level,
            "per": wording.per(found),
            "rule": found.rule,
            "changes": found.changes,
            "outcomes": [{"action": action} | outcome._asdict() for action, outcome in outcomes],
            "checks": [check._asdict() for check in change.checks],
            "robustness": change.robustness,
            "advice": list(self._values(self._layer)),
            "episodes": summary.units,
            "rows_used": summary.used,
            **{name: getattr(summary, name) for name in _OF_SUMMARY},
            "step": None if found.objective.infinite else self._step,
            **found.objective.to_record(),
            "reward_range": self._logged.problem.reward_range or (rewards.min(), rewards.max()),
            "draws": self._draws,
            "end_states": self._end_states(),
        }

    def print(self) -> None:
        """Print the verdict, the changes, the checks, the account of the data and each state."""
        found, change = self._found, self._change
        lines = wording.headline(found), *wording.details(found), wording.sensitivity(found)
        for paragraph in filter(None, (lines, change.reasons, found.rule)):
            print("".join(f"{printable(line)}\n" for line in paragraph if line))
        header, rows = found.change_rows(_SHOWN_ACTIONS)
        title = "Changes" if change.verdict == "switch" else "Changes that may help"
        _print_table(title, header, rows[:_SHOWN_CHANGES], len(rows), 2)
        _print_table("Limits", *wording.limits(found))
        _print_table("Outcomes by action", *wording.outcomes(found))
        checked = [(result, text) for _, result, text in wording.checks(found)]
        facts = [*checked, ("margin", wording.amount(found, change.margin, 1)), *found.facts]
        width = max(len(printable(name)) for name, _ in facts)
        print("".join(f"{printable(name):{width}}  {printable(text)}\n" for name, text in facts))
        if self._is_whole:
            header = [name.replace("_", " ") for name in _VALUES]
            rows = list(map(_spelled, self._values(self._layer)))
            _print_table(f"At step {self._step}", header, rows, 0, 3)
            print(
                f"low, high: a {100 * found.level:g}% interval for the expected total reward from "
                "this step on,\nif you always do what is best so far."
            )
            if ends := self._end_states():
                some = printable(", ".join(map(str, ends[:8]))) + ", ..." * (len(ends) > 8)
                print(f"Seen only as the end of an episode, so needing no action: {some}")
        elif found.table.columns:
            header, every = found.state_rows([found.layer], _SHOWN_ACTIONS)
            ranks = np.argsort(-found.table.visits.sum(1), kind="stable").argsort()
            shown = list(compress(every, ranks < _SHOWN_STATES))
            _print_table("By state", header, shown, len(found.table.digits), 4)
            if any(row[-1] for row in shown):
                print("untried: never taken there. If impossible, give --allowed or --only-tried.")

    @property
    def _is_whole(self) -> bool:
        """Whether this is a log of whole episodes, whose table has each state's value."""
        return self._log.records.layout.strict and not self._log.objective.infinite

    @cached_property
    def _tables(self) -> list[Any]:
        """The Markov model's optimistic values, best actions, and the ends of their intervals."""
        logged, markov = self._logged, self._markov
        given = logged.problem, logged.transitions, logged.seed, None, logged.markov_settings
        model = markov[0] if markov else EmpiricalModel(*given)
        best = model.agent.recommend()
        ends = model.agent.state_intervals(best, self._found.level, draws=self._draws)
        upper = model.layered(model.agent.q_values) if self._explores else model.upper_values()
        at = model.places(self._log.distinct_states())[0]
        return [table[:, at] for table in (upper, *map(model.layered, (best, *ends)))]

    def _values(self, layer: int) -> Iterator[dict[str, Any]]:
        """Yield each state's `_VALUES` and untried actions. Only a Markov model has intervals."""
        table, holds = self._found.table, self._change.markov_holds
        holds &= (
            table.is_grid and self._logged.has_markov_model and not self._logged.summary.violations
        )
        if self._markov or holds:
            upper, best, low, high = (each[layer] for each in self._tables)
            bold = replace(table, upper_values=upper[None]).try_next(0)
        else:
            bold, best = table.try_next(0), table.advised[0].argmax(1)
            low = high = np.full(len(best), None)
        for place, visits in enumerate(table.visits.sum(1).tolist()):
            actions = table.actions[bold[place]], table.actions[best[place]] if visits else None
            row = _lone(table.state(place)), *actions, visits, low.item(place), high.item(place)
            yield dict(zip(_VALUES, row, strict=True), untried=table.untried(place))

    def _end_states(self) -> list[Any]:
        log, steps = self._log, self._log.steps
        live = np.concatenate([steps.state, steps.next_state[~steps.terminated], [-1]])
        rows = shown_rows(log.states, log.distinct_states(np.setdiff1d(steps.next_state, live)))
        return [_lone(dict(zip(log.states.names, row, strict=True))) for row in rows]

    def _applied(self, table: Path) -> tuple[list[str], list[Any]]:
        """Return a table's header and rows with the advice, which is blank where its state is."""
        sheet, states, step = later_tables.read_states(self._log, table, self._logged.keywords)
        policy, problem = self._policy, self._logged.problem
        if isinstance(policy.decision, DecisionTree) and problem.allowed is None:
            unused = ~np.isin(np.arange(problem.states.width), _tested(policy.decision.root))
            states[:, unused] = self._log.distinct_states([0])[0, unused]
        known = ~np.isnan(states).any(1)
        advice = np.full((len(states), self._log.actions.width), None)
        step = np.full(len(states), self._layer) if step is None else step
        for layer in np.unique(step[known]).tolist():
            rows = known & (step == layer)
            advice[rows] = shown_rows(self._log.actions, policy.actions(layer, states[rows]))
        names, columns = self._log.actions.names, sheet.in_order()
        header = [column.title for column in columns]
        header += [f"advised {name}" for name in names] if names[1:] else ["advice"]
        if not known.all():
            first = sheet.any_column.where([int(known.argmin())])
            common.note(f"no advice for {(~known).sum():,} rows of blank or new states ({first})")
        return header, list(zip(*(column.cells() for column in columns), *advice.T, strict=True))


def _print_table(
    title: str, header: list[str], rows: list[Any], total: int = 0, figures: int = 0
) -> None:
    """Print all but the last `figures` columns as text, so that a year gets no separator."""
    if rows:
        texts = len(header) - figures
        common.print_table(title, header, ([*map(str, row[:texts]), *row[texts:]] for row in rows))
        more = total - len(rows)
        print(f"and {more:,} more: --out and --json give them all\n" if more > 0 else "")


def _tested(node: Node) -> list[int]:
    """Return the variables that a tree asks about."""
    return [node.variable, *_tested(node.yes), *_tested(node.no)] if isinstance(node, Split) else []


def _lone(state: dict[str, Any]) -> Any:
    """Return a lone column's value, as a log of episodes has it, or a dictionary of several."""
    return next(iter(state.values())) if len(state) == 1 else state


def _spelled(row: dict[str, Any]) -> list[Any]:
    return [row[name] if row["visits"] or name != "best_so_far" else "no data" for name in _VALUES]
