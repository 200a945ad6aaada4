"""`train`: the loop, with its progress, evaluations and files."""

import math
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import torch

from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.deep.agent import Agent
from bayes_ucbvi.deep.algorithms import Algorithm, BayesUCBDQN
from bayes_ucbvi.deep.environments import make_env
from bayes_ucbvi.deep.hardware import Device, torch_threads
from bayes_ucbvi.deep.loop import Run, next_save, read_checkpoint, write_checkpoint
from bayes_ucbvi.deep.result import Result
from bayes_ucbvi.deep.spaces import Env, Spaces
from bayes_ucbvi.files.atomic import StrPath
from bayes_ucbvi.terminal import progress_bar

_MOST_STEPS = 10**12
_STEPS_BETWEEN_REPORTS = 16
_SECONDS_TO_AWAIT_AN_END = 60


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
    returns and a plot. `network` is your own torso, from a batch of inputs to features; a copy
    is trained. Greedy evaluations use `env` between episodes, every `evaluate_every` steps and at
    the end, unless `evaluation_episodes` is 0. `progress(done)` replaces the progress bar.
    `until(result)` is asked after each episode whether to stop.
    """
    total = _total(steps, episodes)
    seed = checks.seed(seed)
    checks.integer("evaluate_every", evaluate_every, 1, _MOST_STEPS)
    checks.integer("evaluation_episodes", evaluation_episodes, 0, 10**6)
    with ExitStack() as stack:
        if isinstance(env, str):
            env = stack.enter_context(make_env(env))
        spaces = Spaces.of(env)
        stack.enter_context(torch_threads(threads, spaces))
        algorithm = BayesUCBDQN() if algorithm is None else algorithm
        run = Run(env, Agent(algorithm, spaces, seed=seed, device=device, network=network), seed)
        folder = None if out is None else _Folder(Path(out), run)
        progress = progress or stack.enter_context(
            progress_bar("steps" if steps else "episodes", total)
        )

        for over in run.play(steps or math.inf, episodes or math.inf):
            if over and evaluation_episodes and run.steps_since_evaluation >= evaluate_every:
                run.evaluate(evaluation_episodes)
            if folder and folder.is_due(over):
                folder.save()
            if over or run.learner.steps % _STEPS_BETWEEN_REPORTS == 0:
                progress(run.learner.steps if steps else len(run.returns))
            if over and until and until(run.result()):
                break
        if evaluation_episodes and run.steps_since_evaluation:
            run.evaluate(evaluation_episodes)
        if folder:
            folder.save()
            run.result().plot(folder.path / "returns.png", title=algorithm.name)
        return run.result()


class _Folder:
    """A run's files. Opening it resumes the run, or else shows at once that it can be written."""

    def __init__(self, path: Path, run: Run) -> None:
        self.path = path
        self._run = run
        self._checkpoint = path / "checkpoint.npz"
        start = time.monotonic()
        if self._checkpoint.exists():
            run.restore(read_checkpoint(self._checkpoint), self._checkpoint)
        else:
            run.result().write_tables(path)
        self._due = next_save(start)

    def is_due(self, between_episodes: bool) -> bool:
        """Only a checkpoint between episodes resumes exactly, so one is awaited for a while."""
        return time.monotonic() >= self._due + (0 if between_episodes else _SECONDS_TO_AWAIT_AN_END)

    def save(self) -> None:
        start = time.monotonic()
        write_checkpoint(self._checkpoint, self._run.to_record())
        self._run.agent.save(self.path / "agent.npz")
        self._run.result().write_tables(self.path)
        self._due = next_save(start)


def _total(steps: int | None, episodes: int | None) -> int:
    if (steps is None) == (episodes is None):
        raise InputError("give either steps or episodes, and not both")
    if steps is not None:
        return checks.integer("steps", steps, 1, _MOST_STEPS)
    return checks.integer("episodes", episodes, 1, limits.EPISODES)
