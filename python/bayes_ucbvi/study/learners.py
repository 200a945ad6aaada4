"""One interface to the three kinds of learner: tabular agents, the advisor and deep agents."""

import inspect
import json
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from bayes_ucbvi.agents.agent import Agent
from bayes_ucbvi.agents.algorithms import Algorithm, check_suits
from bayes_ucbvi.base import checks
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core.objective import Objective
from bayes_ucbvi.files.archive import Record
from bayes_ucbvi.workers.user_code import code_digest, function_name

OBJECTIVE = "horizon", "discount", "average"
_FOR_AGENTS = "reward_range", "max_return", "terminates", "forget"
_SET_BY_THE_STUDY = "states", "actions", "seed", "threads"


class Start(NamedTuple):
    """All that a run begins from. `record` is its learner's, if it has begun before."""

    env: Any
    objective: Objective
    seed: int
    threads: int
    record: Record | None = None

    def options(self) -> dict[str, Any]:
        """Return the keywords of `for_env` that the study sets."""
        if self.objective.horizon is None:
            raise InputError("the simulator states no time limit: give a horizon")
        objective = {name: getattr(self.objective, name) for name in OBJECTIVE}
        return objective | {"seed": self.seed, "threads": self.threads}

    def length(self, count: int) -> dict[str, Any]:
        return {f"{self.objective.unit}s": count}


class Session(NamedTuple):
    """A learner at work. `play(count)` learns for so many more episodes, or steps.

    `can_pause` is whether an infinite-horizon run goes on alike after a stop at one of its resets.
    """

    play: Callable[[int], object]
    to_record: Callable[[], Record]
    can_pause: bool = True


@dataclass(frozen=True)
class LearnerAdapter(ABC):
    """An algorithm, and the keywords that its learner is built with."""

    archive_kind: ClassVar[str]

    algorithm: Any
    keywords: Mapping[str, Any] = field(default_factory=dict)

    def describe(self) -> dict[str, Any]:
        return dict(self.algorithm.to_dict())

    @abstractmethod
    def told(self, keywords: Mapping[str, Any]) -> Self:
        """Return this learner with those of the study's keywords that it takes."""

    @abstractmethod
    def check(self, start: Start) -> object:
        """Refuse a simulator or an objective that this learner cannot take."""

    @abstractmethod
    def session(self, start: Start) -> AbstractContextManager[Session]: ...


class TabularLearner(LearnerAdapter):
    archive_kind = "agent"

    def told(self, keywords: Mapping[str, Any]) -> Self:
        _refuse_allowed(keywords)
        return replace(self, keywords={k: keywords[k] for k in _FOR_AGENTS if k in keywords})

    def check(self, start: Start) -> Agent:
        agent = Agent.for_env(self.algorithm, start.env, **start.options(), **self.keywords)
        check_suits(self.algorithm, start.objective, "forget" in self.keywords)
        return agent

    @contextmanager
    def session(self, start: Start) -> Iterator[Session]:
        if start.record:
            agent = Agent.from_record(*start.record, self.algorithm, threads=start.threads)
        else:
            agent = self.check(start)
        yield Session(lambda count: agent.learn(start.env, **start.length(count)), agent.to_record)


class AdvisorLearner(LearnerAdapter):
    """Its `algorithm` is `Advisor` or a subclass."""

    archive_kind = "advisor"

    def describe(self) -> dict[str, Any]:
        name = self.algorithm.__name__
        return {"name": name} | ({} if name == "Advisor" else described({"class": self.algorithm}))

    def told(self, keywords: Mapping[str, Any]) -> Self:
        own = {name: value for name, value in self.keywords.items() if name not in OBJECTIVE}
        merged = {**keywords, **own}
        return replace(self, keywords={k: v for k, v in merged.items() if v is not None})

    def check(self, start: Start) -> Any:
        return self.algorithm.for_env(start.env, **start.options(), **self.keywords)

    @contextmanager
    def session(self, start: Start) -> Iterator[Session]:
        advisor = self.check(start)
        if start.record:
            advisor.restore(start.record)
        yield Session(
            lambda count: advisor.learn(start.env, **start.length(count), progress=False),
            advisor.to_record,
            can_pause=False,  # its plan under way is not stored, and `learn` begins with a new one
        )


class DeepLearner(LearnerAdapter):
    archive_kind = "deep checkpoint"

    def told(self, keywords: Mapping[str, Any]) -> Self:
        _refuse_allowed(keywords)
        if "forget" in keywords:
            raise InputError("a deep agent takes no forget: it forgets by its replay_size")
        return self

    def check(self, start: Start) -> Any:
        from bayes_ucbvi.deep.spaces import Spaces

        return Spaces.of(start.env)

    @contextmanager
    def session(self, start: Start) -> Iterator[Session]:
        from bayes_ucbvi import deep
        from bayes_ucbvi.deep import hardware, loop

        spaces = self.check(start)
        with hardware.torch_threads(start.threads if spaces.is_large_image else 1, spaces):
            agent = deep.Agent(self.algorithm, spaces, seed=start.seed)
            run = loop.TrainingRun(start.env, agent, start.seed)
            if start.record:
                run.restore(start.record)

            def play(count: int) -> None:
                done = run.learner.steps if start.objective.infinite else len(run.returns)
                for _ in run.play(**start.length(done + count)):
                    pass

            yield Session(play, run.to_record)


def learner_for(label: str, algorithm: Any) -> LearnerAdapter:
    """Return the adapter of an algorithm. `label` is its name in the study."""
    if isinstance(algorithm, Algorithm):
        return TabularLearner(algorithm)
    # Whoever has one of the others has imported its module. Nobody else should wait for it.
    deep, advisor = (sys.modules.get(f"bayes_ucbvi.{name}") for name in ("deep", "advisor"))
    if deep and isinstance(algorithm, deep.Algorithm):
        return DeepLearner(algorithm)
    given = partial(algorithm if callable(algorithm) else repr)
    kind: Any = getattr(given.func, "__self__", None)
    is_bound = isinstance(kind, type) and given.func.__name__ == "for_env"
    if not (advisor and is_bound and issubclass(kind, advisor.Advisor)):
        raise InputError(
            f"algorithms[{label!r}] must be an algorithm, such as PSRL(), deep.DoubleDQN() or "
            f"Advisor.for_env, not {algorithm!r}"
        )
    if given.args:
        raise InputError("a partial of Advisor.for_env may fix only keywords")
    names = [n for n in inspect.signature(advisor.Advisor).parameters if n not in _SET_BY_THE_STUDY]
    for name in given.keywords:
        checks.choice("a keyword of the advisor in a study", name, names)
    return AdvisorLearner(kind, given.keywords)


def described(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Return keywords as JSON, in which code and other objects stand as a name and a digest."""

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic):
            return value.tolist()
        kind = "function" if callable(value) else "object"
        return {kind: function_name(value), "source_hash": code_digest(value)}

    return dict(json.loads(json.dumps(dict(keywords), default=plain)))


def _refuse_allowed(keywords: Mapping[str, Any]) -> None:
    if "allowed" in keywords:
        raise InputError("only the advisor takes allowed: give it in a partial of Advisor.for_env")
