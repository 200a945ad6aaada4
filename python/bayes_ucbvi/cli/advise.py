"""`bayes-ucbvi advise`."""

import csv
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from bayes_ucbvi.agents.advice import Advice, Row
from bayes_ucbvi.agents.agent import Agent
from bayes_ucbvi.base import checks
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.cli import common, verdict
from bayes_ucbvi.cli.algorithm_text import parse_algorithm
from bayes_ucbvi.files.outputs import check_file
from bayes_ucbvi.terminal import printable

if TYPE_CHECKING:
    from bayes_ucbvi.agents.judging.change import Change

_RANGE = "--reward-range"


class Command(TyperCommand):
    """Takes `--reward-range 0,10` for `--reward-range 0 10`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        words: list[str] = []
        for word in args:
            if word.startswith(f"{_RANGE}="):
                words.append(_RANGE)
                word = word.removeprefix(f"{_RANGE}=")
            words += word.split(",") if words[-1:] == [_RANGE] else [word]
        return super().parse_args(ctx, words)


def advise(
    log: Annotated[
        Path,
        typer.Argument(
            metavar="LOG.csv",
            help="Columns: episode, step, state, action, reward, next_state, and maybe terminated.",
        ),
    ],
    step: Annotated[
        int | None,
        typer.Option(help="The step to advise on, as the log counts them. Default: the first."),
    ] = None,
    horizon: common.Horizon = None,
    reward_range: Annotated[
        tuple[float, float] | None,
        typer.Option(
            _RANGE,
            metavar="LOW HIGH",
            help="The lowest and greatest reward that a step could pay. Default: the log's.",
        ),
    ] = None,
    actions: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME,...", help="Actions that the log has never tried."),
    ] = None,
    max_return: common.MaxReturn = None,
    level: Annotated[float, typer.Option(help="The probability of the intervals.")] = 0.9,
    margin: Annotated[
        float | None,
        typer.Option(help="A gain too small to matter. Default: 2% of what an episode earns."),
    ] = None,
    draws: Annotated[
        int | None,
        typer.Option(help="Random draws for the intervals. Default: 1000, or fewer if large."),
    ] = None,
    algorithm: Annotated[
        str, typer.Option("--algorithm", "-a", metavar="NAME", help=common.ALGORITHM_HELP)
    ] = "bayes-ucbvi",
    seed: common.Seed = 0,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the advice for every step as CSV.")
    ] = None,
    json: common.Json = False,
) -> None:
    """Say whether to change current practice, and what to try next, from a log of episodes."""
    from bayes_ucbvi.agents.log import Log
    from bayes_ucbvi.files.tables import write_csv

    checks.fraction("level", level)
    checks.number("margin", margin or 0, 0)
    if out is not None and out.is_dir():
        out /= "advice.csv"
    if out is not None and check_file(out).exists() and out.samefile(log):
        raise InputError(f"--out would overwrite the log, {log}: name another file")
    if out is not None and out.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise InputError(f"--out writes CSV, so end its name in .csv, not {out.suffix}")
    data = Log.read(log, _names(actions or []))
    episodes, ends = data.episodes, data.end_states()
    learner = parse_algorithm(algorithm, episodes)
    agent = data.agent(Agent, learner, horizon, reward_range, seed=seed, max_return=max_return)
    steps = range(data.first_step, data.first_step + agent.horizon)
    step = checks.integer("step", steps[0] if step is None else step, steps[0], steps[-1])
    low, high = agent.reward_range
    if low == high and reward_range is None:
        common.note(
            f"warning: every reward in the log is {low:g}, so the intervals allow no other: "
            f"give {_RANGE}"
        )
    advice = Advice(agent, level, draws)
    change = _judged(agent, level, margin)
    changes = advice.changes(change, data.first_step) if change else []

    if out is not None:
        table = ((s, *_spelled(row)) for i, s in enumerate(steps) for row in advice.rows(i))
        write_csv(out, ("step", *Row._fields), table)
    rows = advice.rows(steps.index(step))
    if json:
        facts = {"log": log, "episodes": episodes, "rows": len(data.step), "step": step}
        settings = {"horizon": agent.horizon, "reward_range": (low, high), "level": level}
        found = {"end_states": ends, "advice": [row._asdict() for row in rows]}
        judged = verdict.as_json(change, changes)
        common.print_json(judged | facts | settings | {"draws": advice.draws} | found)
        return
    if change:
        verdict.print_verdict(change, changes, level)
        print()
    common.print_facts(
        {
            "log": f"{log}: {common.counted(episodes, 'episode')}, "
            f"{common.counted(len(data.step), 'row')}",
            "horizon": f"{agent.horizon}{_origin(horizon)}",
            "reward range": f"{low:.12g} to {high:.12g}{_origin(reward_range)}",
        }
    )
    print()
    header = [name.replace("_", " ") for name in Row._fields]
    # As text, a numbered state is printed without a thousands separator.
    common.print_table(
        f"At step {step}", header, ((*map(str, row[:3]), *row[3:]) for row in map(_spelled, rows))
    )
    print(
        f"\nlow, high: a {100 * level:g}% interval for the expected total reward from this step on,"
        "\nif you always do what is best so far."
    )
    if ends:
        some = ", ".join(map(str, ends[:8])) + ", ..." * (len(ends) > 8)
        print(printable(f"Seen only as the end of an episode, so needing no action: {some}"))


def _judged(agent: Agent, level: float, margin: float | None) -> "Change | None":
    """The table of advice needs less memory than a verdict, and is worth having without one."""
    try:
        return agent.improve(level=level, margin=margin)
    except InputError as error:
        common.note(f"warning: no verdict, since {error}")
        return None


def _names(lists: list[str]) -> list[str]:
    try:
        return [name for row in csv.reader(lists, skipinitialspace=True) for name in row]
    except csv.Error as error:
        raise InputError(f"--actions must be names with commas between them: {error}") from None


def _spelled(row: Row) -> Row:
    return row._replace(best_so_far="no data") if row.best_so_far is None else row


def _origin(option: object) -> str:
    return " (from the log)" if option is None else ""
