"""`bayes-ucbvi train`."""

from pathlib import Path
from typing import Annotated

import typer

from bayes_ucbvi.cli import common
from bayes_ucbvi.cli.algorithm_text import parse_deep_algorithm
from bayes_ucbvi.files.outputs import check_folder

ALGORITHM_HELP = (
    "bayes-ucbdqn, bootstrapped-dqn or double-dqn, with any settings as in "
    "bayes-ucbdqn:heads=20,shared_layers=128x128."
)
Device = Annotated[
    str | None, typer.Option(help="Such as cpu or cuda:0. Default: a GPU where there is one.")
]

_ENV_HELP = "A Gymnasium id (CartPole-v1, ALE/Pong-v5, MinAtar/Breakout-v1), or deep-sea:size=20."
_DEFAULT_STEPS = 100_000
_LAST_EPISODES = 100


def train(
    env: Annotated[str, typer.Argument(metavar="ENV", help=_ENV_HELP)],
    algorithm: Annotated[
        str, typer.Option("--algorithm", "-a", help=ALGORITHM_HELP)
    ] = "bayes-ucbdqn",
    preset: Annotated[
        str, typer.Option(help="Start from: default, paper (Atari), atari100k or minatar.")
    ] = "default",
    steps: Annotated[
        int | None, typer.Option(help=f"How many steps in all. Default: {_DEFAULT_STEPS:,}.")
    ] = None,
    episodes: Annotated[int | None, typer.Option(help="How many episodes, not steps.")] = None,
    seed: common.Seed = 0,
    evaluate_every: Annotated[int, typer.Option(help="Steps between greedy evaluations.")] = 5_000,
    evaluation_episodes: Annotated[int, typer.Option(help="Episodes in each, or 0.")] = 10,
    device: Device = None,
    threads: Annotated[
        int | None, typer.Option(help="Default: all cores for large images, or else one.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Write the checkpoint and results here, and resume."),
    ] = None,
    json: common.Json = False,
) -> None:
    """Train a deep agent on any Gymnasium environment with discrete actions."""
    if out is not None:
        check_folder(out)  # before PyTorch takes seconds to load
    from bayes_ucbvi import deep

    chosen = parse_deep_algorithm(algorithm, preset)
    result = deep.train(
        env,
        chosen,
        _DEFAULT_STEPS if steps is None and episodes is None else steps,
        episodes=episodes,
        seed=seed,
        device=device,
        out=out,
        evaluate_every=evaluate_every,
        evaluation_episodes=evaluation_episodes,
        threads=threads,
    )
    if out is not None:
        common.note_written(out, "agent.npz", "returns.csv", "evaluations.csv", "returns.png")
    last, greedy = result.returns[-_LAST_EPISODES:], result.evaluation_returns
    facts = {
        "environment": env,
        "algorithm": chosen.name,
        "steps": result.steps,
        "episodes": len(result.returns),
        "recent_return": last.mean() if len(last) else None,
        "greedy_return": greedy[-1] if len(greedy) else None,
        "best_greedy_return": greedy.max() if len(greedy) else None,
    }
    if json:
        facts |= {"settings": result.agent.algorithm.to_dict(), "returns": result.returns}
        common.print_json(facts)
    else:
        common.print_facts({name.replace("_", " "): value for name, value in facts.items()})
