"""`train`: the loop, with its progress, evaluations and files."""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack

import torch

from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.deep.agent import Agent
from bayes_ucbvi.deep.algorithms import Algorithm, BayesUCBDQN
from bayes_ucbvi.deep.environments import make_env
from bayes_ucbvi.deep.hardware import Device, torch_threads
from bayes_ucbvi.deep.loop import PACE, Run, read_checkpoint, write_checkpoint
from bayes_ucbvi.deep.result import Result
from bayes_ucbvi.deep.spaces import Env, Spaces
from bayes_ucbvi.files.atomic import StrPath
from bayes_ucbvi.files.outputs import check_folder, locked_folder
from bayes_ucbvi.terminal import progress_bar
from bayes_ucbvi.workers import drive

FILES = "checkpoint.npz", "agent.npz", "returns.csv", "evaluations.csv", "returns.png"

_MOST_STEPS = 10**12
_STEPS_BETWEEN_REPORTS = 16


def train(
    env: Env | str,
    algorithm: Algorithm | None = None,
    steps: int | None = None,
    *,
    episodes: int | None = None,
    seed: int = 0,
    device: Device = None,
    out: StrPath | None = None,
    network: torch.nn.Module | None = None,
    evaluate_every: int = 5_000,
    evaluation_episodes: int = 10,
    threads: int | None = None,
    progress: Callable[[int], None] | None = None,
    until: Callable[[Result], bool] | None = None,
) -> Result:
    """Train on an environment, or a name that `make_env` knows, for `steps` or `episodes` in all.

    The folder `out` gets a checkpoint, from which the same call resumes, then the agent, the
    returns and a plot; one training at a time may write to it.
    `network` is your own torso, from a batch of inputs to features; a copy
    is trained. Greedy evaluations use `env` between episodes, every `evaluate_every` steps and at
    the end, unless `evaluation_episodes` is 0. `progress(done)` replaces the progress bar.
    `until(result)` is asked after each episode whether to stop.
    """
    total = _total(steps, episodes)
    seed = checks.seed(seed)
    checks.integer("evaluate_every", evaluate_every, 1, _MOST_STEPS)
    checks.integer("evaluation_episodes", evaluation_episodes, 0, 10**6)
    if out is not None:
        check_folder(out, *FILES)
    with ExitStack() as stack:
        if isinstance(env, str):
            env = stack.enter_context(make_env(env))
        spaces = Spaces.of(env)
        stack.enter_context(torch_threads(threads, spaces))
        algorithm = BayesUCBDQN() if algorithm is None else algorithm
        run = Run(env, Agent(algorithm, spaces, seed=seed, device=device, network=network), seed)
        folder = None if out is None else stack.enter_context(locked_folder(out))
        report = progress or stack.enter_context(
            progress_bar("steps" if steps else "episodes", total)
        )

        def play() -> Iterator[bool]:
            for over in run.play(steps or math.inf, episodes or math.inf):
                if over and evaluation_episodes and run.steps_since_evaluation >= evaluate_every:
                    run.evaluate(evaluation_episodes)
                yield over
                if over or run.learner.steps % _STEPS_BETWEEN_REPORTS == 0:
                    report(run.learner.steps if steps else len(run.returns))
                if over and until and until(run.result()):
                    break
            if evaluation_episodes and run.steps_since_evaluation:
                run.evaluate(evaluation_episodes)

        def save() -> None:
            if folder:
                write_checkpoint(folder / FILES[0], run.to_record())
                run.agent.save(folder / "agent.npz")
                run.result().write_tables(folder)

        if folder and (checkpoint := folder / FILES[0]).exists():
            run.restore(read_checkpoint(checkpoint), checkpoint)
        drive(play(), save, PACE)
        if folder:
            run.result().plot(folder / "returns.png", title=algorithm.name)
        return run.result()


def _total(steps: int | None, episodes: int | None) -> int:
    if (steps is None) == (episodes is None):
        raise InputError("give either steps or episodes, and not both")
    if steps is not None:
        return checks.integer("steps", steps, 1, _MOST_STEPS)
    return checks.integer("episodes", episodes, 1, limits.EPISODES)
