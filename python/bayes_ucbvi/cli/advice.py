"""What `advise` prints and writes: for a log of whole episodes, and for any other."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bayes_ucbvi import report
from bayes_ucbvi.agents.advice import Advice, Row
from bayes_ucbvi.agents.agent import Agent
from bayes_ucbvi.agents.log import Log
from bayes_ucbvi.agents.log_reading import Opened
from bayes_ucbvi.base import checks
from bayes_ucbvi.base.errors import InputError, warn
from bayes_ucbvi.cli import common, verdict
from bayes_ucbvi.cli.algorithm_text import parse_algorithm
from bayes_ucbvi.evaluation.change import Change
from bayes_ucbvi.files.tables import write_csv
from bayes_ucbvi.logs.summary import Summary
from bayes_ucbvi.report import Findings, wording
from bayes_ucbvi.terminal import printable

_MOST_STATES = 40


class Asked(NamedTuple):
    log: Path
    step: int | None
    level: float
    margin: float | None
    draws: int | None
    algorithm: str
    out: Path | None
    report: Path | None
    json: bool

    @property
    def csv(self) -> Path | None:
        return None if self.out is None or self.out.suffix.lower() == ".xlsx" else self.out


def on_episodes(opened: Opened, task: dict[str, Any], asked: Asked) -> None:
    data = Log.of(opened)
    episodes, ends = data.episodes, data.end_states()
    agent = data.agent(Agent, parse_algorithm(asked.algorithm, episodes), **task)
    layer = _layer(asked, agent, data.first_step)
    low, high = agent.reward_range
    if low == high and task["reward_range"] is None:
        warn(
            f"every reward in the log is {low:g}, so the intervals allow no other: "
            "give --reward-range"
        )
    advice, summary = Advice(agent, asked.level, asked.draws), data.summary()
    for caution in summary.warnings:
        warn(caution)
    change = _judged(lambda: agent.improve(level=asked.level, margin=asked.margin))
    changes = advice.changes(change, data.first_step) if change else []

    if asked.csv:
        layers = range(agent.horizon)
        table = ((i + data.first_step, *_spelled(row)) for i in layers for row in advice.rows(i))
        write_csv(asked.csv, ("step", *Row._fields), table)
    if asked.report or (asked.out and not asked.csv):
        from bayes_ucbvi.advisor import findings

        (states,), (actions,) = data.permissions.states, data.permissions.actions
        named = {"state": states.shown}, np.arange(data.states)[:, None], ("action", actions.shown)
        earned = np.bincount(data.state, data.reward * data.obeyed, data.states).astype(float)
        found = findings.of_agent(agent, change, asked.level, summary, *named, earned)
        _write(replace(found, layer=layer, hopes=agent.q_values), asked)
    rows, step = advice.rows(layer), layer + data.first_step
    if asked.json:
        listed = [row._asdict() for row in rows]
        facts = _facts(asked, agent, summary, advice, step, ends)
        common.print_json(verdict.as_json(change, changes) | facts | {"advice": listed})
        return
    if change:
        verdict.print_verdict(change, changes, asked.level)
        print()
    common.print_facts(
        {
            "log": f"{asked.log}: {common.counted(episodes, 'episode')}, "
            f"{common.counted(summary.used, 'row')}",
            **({"not used": "; ".join(summary.left_out)} if summary.left_out else {}),
            "horizon": f"{agent.horizon}{_origin(task['horizon'])}",
            "reward range": f"{low:.12g} to {high:.12g}{_origin(task['reward_range'])}",
        }
    )
    print()
    header = [name.replace("_", " ") for name in Row._fields]
    # As text, a numbered state is printed without a thousands separator.
    common.print_table(
        f"At step {step}", header, ((*map(str, row[:3]), *row[3:]) for row in map(_spelled, rows))
    )
    print(
        f"\nlow, high: a {100 * asked.level:g}% interval for the expected total reward from this "
        "step on,\nif you always do what is best so far."
    )
    if ends:
        some = ", ".join(map(str, ends[:8])) + ", ..." * (len(ends) > 8)
        print(printable(f"Seen only as the end of an episode, so needing no action: {some}"))


def on_any_log(opened: Opened, task: dict[str, Any], asked: Asked) -> None:
    from bayes_ucbvi.advisor import Advisor, findings, practice

    if asked.algorithm != "bayes-ucbvi":
        raise InputError(
            "--algorithm is for a log with the columns episode, step, state, action, reward and "
            "next_state, and a finite horizon: leave it out"
        )
    learner = Advisor._from_opened(opened, None, **task)._learner
    summary, flat = learner.log, practice.flat_of(learner)
    assert summary is not None
    layer = _layer(asked, flat.agent, summary.first_step)
    change = _judged(lambda: practice.improved(flat, asked.level, asked.margin))
    found = replace(findings.of_log(learner, flat, change, asked.level), layer=layer)
    if asked.csv:
        write_csv(asked.csv, *found.table(range(len(found.advised))))
    _write(found, asked)
    if asked.json:
        rows = learner.rows
        ends = np.setdiff1d(
            rows.next_state, np.append(rows.state, rows.next_state[~rows.terminated])
        )
        ended = [_state(found, place) for place in flat.states.searchsorted(ends)]
        advice = Advice(flat.agent, asked.level, asked.draws)
        step = layer + summary.first_step if found.has_steps else None
        facts = _facts(asked, flat.agent, summary, advice, step, ended)
        facts |= {"per": wording.per(found), "advice": _listed(found, advice)}
        common.print_json(verdict.as_json(change, found.changes) | facts)
        return
    if change:
        print(printable(wording.headline(found)), end="\n\n")
        verdict.print_verdict(change, found.changes, asked.level, printable(wording.per(found)))
        print()
    facts_shown = [*summary.facts(), ("objective", str(found.objective))]
    width = max(len(printable(name)) for name, _ in facts_shown)
    for name, text in facts_shown:
        print(f"{printable(name):{width}}  {printable(text)}")
    print()
    _print_states(found)


def _print_states(found: Findings) -> None:
    header, rows = found.table([found.layer])
    busiest = set(np.argsort(-found.visits.sum(1), kind="stable")[:_MOST_STATES].tolist())
    names = header.index("now", len(found.columns))
    shown = ([*map(str, row[:names]), *row[names:]] for i, row in enumerate(rows) if i in busiest)
    common.print_table("By state", header, shown)
    if (more := len(found.digits) - _MOST_STATES) > 0:
        print(f"and {more:,} rarer states: --out and --json give them all")
    if (found.allowed & (found.visits == 0))[found.visits.any(1)].any():
        print(
            "\nuntried: never taken there, so never advised, but it may be tried next."
            "\nIf it is impossible there, give --allowed or --only-tried."
        )


def _layer(asked: Asked, agent: Agent, first: int) -> int:
    if asked.step is None:
        return 0
    if agent.task.objective.infinite:
        raise InputError("with no horizon, the advice is the same at every step: leave out --step")
    return checks.integer("step", asked.step, first, first + agent.horizon - 1) - first


def _write(found: Findings, asked: Asked) -> None:
    for path in asked.report, None if asked.csv else asked.out:
        if path is not None:
            report.write(found, path)
            common.note(f"wrote {path}")


def _facts(
    asked: Asked, agent: Agent, summary: Summary, advice: Advice, step: int | None, ends: list[Any]
) -> dict[str, Any]:
    return {
        "log": asked.log,
        "episodes": summary.units,
        "rows": summary.rows,
        "rows_used": summary.used,
        "left_out": summary.left_out,
        "columns": summary.columns,
        "warnings": summary.warnings,
        "step": step,
        **agent.task.objective.to_record(),
        "reward_range": agent.reward_range,
        "level": asked.level,
        "draws": advice.draws,
        "end_states": ends,
    }


def _state(found: Findings, place: int) -> Any:
    """A lone column's value, as a log of episodes has it, or a dictionary of several."""
    state = found.state(place)
    return state if len(state) > 1 else next(iter(state.values()))


def _listed(found: Findings, advice: Advice) -> list[dict[str, Any]]:
    def named(action: Any) -> Any:
        return None if action is None else found.actions[action]

    pairs = zip(found.try_next(found.layer), advice.rows(found.layer), strict=False)
    return [
        row._asdict()
        | {"state": _state(found, place), "untried": found.untried(place)}
        | {"try_next": named(bold), "best_so_far": named(row.best_so_far)}
        for place, (bold, row) in enumerate(pairs)
    ]


def _judged(judge: Callable[[], Change]) -> Change | None:
    """The table of advice needs less memory than a verdict, and is worth having without one."""
    try:
        return judge()
    except InputError as error:
        warn(f"no verdict, since {error}")
        return None


def _spelled(row: Row) -> Row:
    return row._replace(best_so_far="no data") if row.best_so_far is None else row


def _origin(option: object) -> str:
    return " (from the log)" if option is None else ""
