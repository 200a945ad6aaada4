"""`train`: the loop, with its progress, evaluations and files."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch

from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.deep import checkpoint
from bayes_ucbvi.deep.agent import DeepAgent
from bayes_ucbvi.deep.algorithms import MAX_STEPS, BayesUCBDQN, DeepAlgorithm
from bayes_ucbvi.deep.environments import make_env
from bayes_ucbvi.deep.hardware import Device, torch_threads
from bayes_ucbvi.deep.loop import TrainingRun
from bayes_ucbvi.deep.result import TrainingResult
from bayes_ucbvi.deep.spaces import Spaces
from bayes_ucbvi.files.atomic import StrPath
from bayes_ucbvi.files.outputs import check_folder, locked_folder
from bayes_ucbvi.terminal import progress_bar
from bayes_ucbvi.workers import drive

FILES = "checkpoint.npz", "agent.npz", "returns.csv", "evaluations.csv", "returns.png"

_STEPS_BETWEEN_REPORTS = 16


def train(
    env: Any,
    algorithm: DeepAlgorithm | None = None,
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
    until: Callable[[TrainingResult], bool] | None = None,
) -> TrainingResult:
    """Train a deep agent for `steps` or `episodes` in all, and return it with its curves.

    Args:
        env: A Gymnasium environment, a vector of them, or a name that `make_env` knows. Its
            action masks are obeyed.
        algorithm: By default `BayesUCBDQN()`.
        device: By default a GPU, where there is one.
        out: A folder for a checkpoint, the agent, the returns and a plot. The same call resumes
            from it, under the checkpoint's own settings. One training at a time may write to it.
        network: Your own torso, from a batch of inputs to features. A copy is trained.
        evaluate_every: The steps between greedy evaluations, which use `env` between episodes.
        evaluation_episodes: The episodes in each of them, and in one at the end. 0 is for none.
        threads: PyTorch's. By default all cores for large images, and otherwise one.
        progress: Called with the steps or episodes done, in place of the progress bar.
        until: Asked after each episode, with the result so far, whether to stop.
    """
    if (steps is None) == (episodes is None):
        raise InputError("give either steps or episodes, and not both")
    unit, most = ("episodes", limits.EPISODES) if steps is None else ("steps", MAX_STEPS)
    total = checks.integer(unit, episodes if steps is None else steps, 1, most)
    seed = checks.seed(seed)
    checks.integer("evaluate_every", evaluate_every, 1, MAX_STEPS)
    checks.integer("evaluation_episodes", evaluation_episodes, 0, 10**6)
    if out is not None:
        check_folder(out, *FILES)
    with ExitStack() as stack:
        if isinstance(env, str):
            env = stack.enter_context(make_env(env))
        spaces = Spaces.of(env)
        stack.enter_context(torch_threads(threads, spaces))
        algorithm = BayesUCBDQN() if algorithm is None else algorithm
        folder = None if out is None else stack.enter_context(locked_folder(out))
        path = folder and folder / FILES[0]
        signature = checkpoint.signature_of(env) if path else None
        agent = partial(DeepAgent, spaces=spaces, seed=seed, device=device, network=network)
        run = TrainingRun(env, agent(algorithm), seed)
        if path and (stored := checkpoint.read(path)):
            if (own := checkpoint.stored_algorithm(stored, algorithm, path)) != algorithm:
                run = TrainingRun(env, agent(own), seed)
            checkpoint.resume(run, stored, path, signature)
            del stored  # which holds a whole replay
        report = progress or stack.enter_context(progress_bar(unit, total))

        def play() -> Iterator[bool]:
            for between in run.play(**{unit: total}):
                if between and evaluation_episodes and run.steps_since_evaluation >= evaluate_every:
                    run.evaluate(evaluation_episodes)
                yield between
                if between or run.learner.steps % _STEPS_BETWEEN_REPORTS == 0:
                    report(run.learner.steps if steps else len(run.returns))
                if between and until and until(run.result()):
                    break
            if evaluation_episodes and run.steps_since_evaluation:
                run.evaluate(evaluation_episodes)

        def save() -> None:
            if folder:
                checkpoint.write(folder / FILES[0], checkpoint.record_of(run, signature))
                run.agent.save(folder / "agent.npz")
                run.result().write_tables(folder)

        drive(play(), save, checkpoint.PACE)
        if folder:
            run.result().plot(folder / "returns.png", title=algorithm.name)
        return run.result()
