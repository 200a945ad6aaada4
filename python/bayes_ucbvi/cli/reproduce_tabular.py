"""`bayes-ucbvi reproduce five-rooms` and `theory`."""

from pathlib import Path
from typing import Annotated

import typer

from bayes_ucbvi.cli import common
from bayes_ucbvi.files.outputs import check_folder

_THEORY_FILES = "crossing.csv", "optimism.csv", "theory.png"
_Episodes = Annotated[int | None, typer.Option(help="Episodes a run. Default: the protocol's.")]
_Out = Annotated[Path, typer.Option(metavar="FOLDER", help="Write the results here.")]


def five_rooms(
    episodes: _Episodes = None,
    seeds: Annotated[int | None, typer.Option(help="Default: the paper's 4.")] = None,
    known_rewards: Annotated[
        bool,
        typer.Option("--known-rewards/--learned-rewards", help="The lecture assumes known."),
    ] = True,
    workers: common.Workers = None,
    scheduler: common.Scheduler = None,
    out: _Out = Path("runs/five-rooms"),
    json: common.Json = False,
) -> None:
    """The paper's regret curves of five algorithms, and our figures beside the published ones."""
    from bayes_ucbvi import envs
    from bayes_ucbvi.cli.compare import run_study
    from bayes_ucbvi.reproduce import five_rooms as paper

    check_folder(out, "published.csv")
    sizes = {"episodes": paper.EPISODES, "seeds": paper.SEEDS}
    sizes |= common.given(episodes=episodes, seeds=seeds)
    study = run_study(
        {paper.MODEL: envs.load(paper.MODEL)},
        paper.ALGORITHMS,
        out,
        known_rewards=known_rewards,
        workers=workers,
        scheduler=scheduler,
        **sizes,
    )
    rows = paper.beside_published(study)
    rows.to_csv(out / "published.csv")
    common.note_written(out, "published.csv")
    if json:
        common.print_json(sizes | {"known_rewards": known_rewards, "summary": rows})
    else:
        rewards = "known" if known_rewards else "learned"
        rows.print(
            f"Regret after {common.counted(sizes['episodes'], 'episode')} with {rewards} rewards: "
            f"mean of {common.counted(sizes['seeds'], 'seed')}, 95% interval"
        )


def theory(
    episodes: _Episodes = None,
    seeds: Annotated[int | None, typer.Option(help="Random models. Default: 20.")] = None,
    workers: common.Workers = None,
    out: _Out = Path("runs/theory"),
    json: common.Json = False,
) -> None:
    """The exact Dirichlet tail between its bounds, and how often Q falls below Q*."""
    from bayes_ucbvi import plots
    from bayes_ucbvi.reproduce import crossing, optimism
    from bayes_ucbvi.reproduce.theory import plot
    from bayes_ucbvi.study import Summary

    sizes = {"models": optimism.MODELS, "episodes": optimism.EPISODES}
    sizes |= common.given(models=seeds, episodes=episodes)
    check_folder(out, *_THEORY_FILES)
    tails = crossing.tails()
    with common.progress_bar("models", sizes["models"]) as update:
        found = optimism.measure(**sizes, workers=workers, progress=update)
    rows = Summary({"algorithm": name, **each.summary()} for name, each in found.items())
    tails.to_csv(out / "crossing.csv")
    rows.to_csv(out / "optimism.csv")
    plots.save(plot(tails, found), out / "theory.png")
    common.note_written(out, *_THEORY_FILES)
    if json:
        common.print_json(sizes | {"crossing": tails, "optimism": rows})
        return
    tails.print(f"P(mean >= {crossing.THRESHOLD}) and its bounds, by total count")
    runs = f"{common.counted(sizes['models'], 'model')}, "
    runs += common.counted(sizes["episodes"], "episode")
    print()
    rows.print(f"Shares below Q*, and V - V* at the start: {runs}")
