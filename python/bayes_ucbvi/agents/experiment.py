"""Learning on a known model, with the exact regret of every episode or step."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.agents.agent import Agent
from bayes_ucbvi.agents.algorithms import Algorithm
from bayes_ucbvi.agents.regret import step_regrets
from bayes_ucbvi.agents.task import extreme_rewards, run_length
from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.base.errors import InputError, warn
from bayes_ucbvi.core.arrays import Floats
from bayes_ucbvi.files import archive, migrations
from bayes_ucbvi.files.atomic import StrPath
from bayes_ucbvi.models.mdp import MDP
from bayes_ucbvi.models.planning import Solution, engine_model, solve

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """The regret, the returns and the agent of a run.

    Attributes:
        regret: For each episode, V* minus its policy's value, exactly, at the start drawn.
            With an infinite horizon, V* minus Q* for each step's state and action.
        returns: The rewards that each episode happened to collect, with any discount and final
            value. With an infinite horizon, each step's reward.
        agent: The learner, with all of the run's data.
    """

    mdp: MDP
    agent: Agent
    regret: Floats
    returns: Floats

    @property
    def rewards(self) -> Floats:
        """With an infinite horizon, each step's reward."""
        if not self.mdp.objective.infinite:
            raise AttributeError("a run of episodes keeps only their returns: use .returns")
        return self.returns

    @property
    def cumulative_regret(self) -> Floats:
        """The running total of `regret`."""
        return np.cumsum(self.regret)

    @property
    def policy(self) -> NDArray[np.int32]:
        """The agent's last plan, `(H, S)`, which still explores. See `agent.recommend()`."""
        return self.agent.policy

    def plot(self, path: "StrPath | None" = None, **options: Any) -> "Figure":
        """Draw the cumulative regret, saved to `path` if given. Options: `title` and `ax`."""
        from bayes_ucbvi.plots import regret_curves

        label = type(self.agent.algorithm).__name__
        unit = self.mdp.objective.unit
        return regret_curves({label: self.regret[None]}, path=path, unit=unit, **options)

    def save(self, path: "StrPath") -> None:
        """Store the curves, the agent and the model in one `.npz`, atomically."""
        model, model_arrays = migrations.embed("model", "model", self.mdp.to_record())
        agent, agent_arrays = migrations.embed("agent", "agent", self.agent.to_record())
        curves = {"regret": self.regret, "returns": self.returns}
        archive.write_archive(path, "result", model | agent, curves | model_arrays | agent_arrays)

    @classmethod
    def load(cls, path: "StrPath", algorithm: Algorithm | None = None) -> "Result":
        """Read a stored result. A `Custom` algorithm must be given again."""
        stored = _, arrays = archive.read_archive(path, "result")
        with archive.reading(path):
            mdp = MDP.from_record(*migrations.extract("model", stored))
            agent = Agent.from_record(*migrations.extract("agent", stored), algorithm)
            regret, returns = (checks.floats(name, arrays[name]) for name in ("regret", "returns"))
            if regret.ndim != 1 or regret.shape != returns.shape:
                raise InputError("its regret and returns are not two lists of one length")
            return cls(mdp, agent, regret, returns)

    def __repr__(self) -> str:
        unit = self.mdp.objective.unit
        return f"Result({unit}s={len(self.regret)}, total_regret={self.regret.sum():.6g})"


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during `run`. Its `result` holds the episodes that finished."""

    def __init__(self, result: Result) -> None:
        super().__init__(result)
        self.result = result


class _TimeIsUpError(Exception):
    pass


class Default(int):
    """A default value, told apart from the same number passed on purpose."""


_NO_SEED = Default(0)


def run(
    mdp: MDP,
    algorithm: Algorithm | Agent,
    episodes: int | None = None,
    seed: int = _NO_SEED,
    *,
    steps: int | None = None,
    forget: float | None = None,
    known_rewards: bool = False,
    max_return: float | None = None,
    threads: int | None = None,
    progress: Callable[[int], object] | None = None,
    seconds: float | None = None,
) -> Result:
    """Learn on a model for some episodes or, with an infinite horizon, for some steps.

    Args:
        algorithm: What to learn with, or an agent, which goes on from where it is with its own
            seed and options. It warns if others are given.
        steps: The length of one unbroken run, which starts again only after a termination. An
            agent goes on from the state that it last reached.
        forget: The half-life of what is seen, in steps.
        known_rewards: Tell the learner each state-action pair's mean reward.
        max_return: A bound on the return from any step on.
        threads: The most to use, by default an agent's own. The result is the same for any number.
        progress: Called now and then with the number of episodes, or steps, finished.
        seconds: Stop early after about this long, with at least one episode. The result holds
            whole episodes, and its agent goes on as if it had never stopped.

    Raises:
        Interrupted: On Ctrl-C, with the finished episodes.
    """
    model = engine_model(mdp)
    length = run_length(mdp.objective, episodes, steps)
    deadline = None if seconds is None else time.monotonic() + checks.number("seconds", seconds, 0)
    limits.require_memory(f"a run of {length:,} {mdp.objective.unit}s", 32 * length)
    told: Any = {"known_rewards": known_rewards, "max_return": max_return, "forget": forget}
    if isinstance(algorithm, Agent):
        agent = _fit_to_play(algorithm, mdp)
        _warn_of_ignored(agent, seed=None if seed is _NO_SEED else seed, **told)
    else:
        agent = Agent.for_model(algorithm, mdp, seed, threads=threads, **told)
    threads = agent.threads if threads is None else checks.threads(threads)
    best = solve(mdp, threads)
    optimal = _optimal_values(mdp, best, agent.task.max_return)
    gaps = step_regrets(mdp, best, threads).ravel() if mdp.objective.infinite else None
    del best
    regret, returns, finished = np.empty(length), np.empty(length), np.zeros(1, np.int64)

    def result() -> Result:
        done = slice(finished.item())
        # With an infinite horizon, the engine logs each step's pair in place of its regret.
        found = regret[done].copy() if gaps is None else gaps[regret[done].astype(np.intp)]
        return Result(mdp, agent, found, returns[done].copy())

    def check_in() -> None:
        if progress is not None:
            progress(finished.item())
        if deadline is not None and finished.item() and time.monotonic() >= deadline:
            raise _TimeIsUpError

    try:
        with agent.engine_for_run(extreme_rewards(mdp)[1] is not None, threads) as engine:
            if gaps is None:
                engine.play(model, optimal, regret, returns, finished, check_in)
            else:
                engine.walk(model, regret, returns, finished, check_in)
        check_in()
    except _TimeIsUpError:
        pass
    except KeyboardInterrupt:
        raise Interrupted(result()) from None
    return result()


def _warn_of_ignored(agent: Agent, **given: Any) -> None:
    held = vars(agent.task) | {"seed": agent.seed}
    held["known_rewards"] = held["known_rewards"] is not None
    for name, asked in given.items():
        if asked is not None and asked is not False and asked != (own := held[name]):
            warn(
                f"{name}={asked} is ignored, since the agent goes on with its own, {own}: "
                "give it to Agent.for_model, or pass run an algorithm"
            )


def _optimal_values(mdp: MDP, solution: Solution, max_return: float | None) -> Floats:
    """Return V* at step 0. A `max_return` below it would undo the optimism silently."""
    values: Floats = np.atleast_2d(solution.values)[0].copy()
    best = values[mdp.initial_distribution > 0].max() - solution.error
    if max_return is not None and max_return < best - 1e-9 * abs(best):
        raise InputError(f"max_return is {max_return:g}, but the best policy returns {best:g}")
    return values


def _fit_to_play(agent: Agent, mdp: MDP) -> Agent:
    theirs, ours = ((x.states, x.actions, x.horizon) for x in (mdp, agent))
    if theirs != ours:
        raise InputError(f"the model's states, actions and horizon are {theirs}, not {ours}")
    if agent.objective != mdp.objective:
        raise InputError(f"the model has {mdp.objective}, but the agent has {agent.objective}")
    last = [0 if x.final_values is None else x.final_values for x in (mdp, agent.task)]
    if np.any(last[0] != last[1]):
        raise InputError("the agent's final values are not the model's: pass final_values=")
    if (agent.task.mask & ~mdp.available).any():
        raise InputError("the agent may take actions that the model does not have: pass available=")
    low, high = agent.reward_range
    for ends in extreme_rewards(mdp):
        if ends is not None and not low <= ends[0] <= ends[1] <= high:
            raise InputError(f"the model's rewards, {ends}, leave the agent's range, {(low, high)}")
    return agent
