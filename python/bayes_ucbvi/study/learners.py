"""The three kinds of learner behind one face: check, start or resume, play, and record."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bayes_ucbvi.agents.agent import Agent
from bayes_ucbvi.agents.algorithms import Algorithm, check_suits
from bayes_ucbvi.base import checks
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core.objective import Objective
from bayes_ucbvi.files.archive import Record
from bayes_ucbvi.workers.user_code import code_digest, function_name

if TYPE_CHECKING:
    from bayes_ucbvi import deep
    from bayes_ucbvi.advisor import Advisor

OBJECTIVE = "horizon", "discount", "average"
FOR_AGENTS = "reward_range", "max_return", "terminates", "forget"
FOR_ADVISORS = *FOR_AGENTS, "baseline", "allowed", "grid"


class Start(NamedTuple):
    """All that a run begins from. `record` is its learner's, if it has begun before."""

    env: Any
    objective: Objective
    seed: int
    threads: int
    record: Record | None = None


class Playing(NamedTuple):
    """`play(count)` learns for so many more episodes or, with no horizon, steps.

    `pauses` says whether a run with no horizon goes on alike after a stop at one of its resets.
    """

    play: Callable[[int], object]
    to_record: Callable[[], Record]
    pauses: bool = True


@dataclass(frozen=True)
class Tabular:
    FORMAT = "agent"

    algorithm: Algorithm
    keywords: Mapping[str, Any]

    def told(self, keywords: Mapping[str, Any]) -> "Tabular":
        _refuse(keywords, "allowed")
        return replace(self, keywords={k: keywords[k] for k in FOR_AGENTS if k in keywords})

    def describe(self) -> dict[str, Any]:
        return self.algorithm.to_dict()

    def check(self, start: Start) -> None:
        from bayes_ucbvi.agents.spaces import numberings

        numberings(start.env)
        check_suits(self.algorithm, start.objective, "forget" in self.keywords)
        self._new(start)

    @contextmanager
    def playing(self, start: Start) -> Iterator[Playing]:
        if start.record:
            agent = Agent.from_record(*start.record, self.algorithm, threads=start.threads)
        else:
            agent = self._new(start)
        yield Playing(
            lambda count: agent.learn(start.env, **_length(start, count)), agent.to_record
        )

    def _new(self, start: Start) -> Agent:
        return Agent.for_env(self.algorithm, start.env, **_options(start), **self.keywords)


@dataclass(frozen=True)
class Advising:
    FORMAT = "advisor"

    kind: type["Advisor"]
    keywords: Mapping[str, Any]

    def told(self, keywords: Mapping[str, Any]) -> "Advising":
        own = {name: value for name, value in self.keywords.items() if name not in OBJECTIVE}
        return replace(
            self, keywords={k: v for k, v in {**keywords, **own}.items() if v is not None}
        )

    def describe(self) -> dict[str, Any]:
        subclass = (
            {"source_hash": code_digest(self.kind)} if self.kind.__name__ != "Advisor" else {}
        )
        return {"name": self.kind.__name__, **subclass}

    def check(self, start: Start) -> None:
        self._new(start)

    @contextmanager
    def playing(self, start: Start) -> Iterator[Playing]:
        from bayes_ucbvi.advisor import store

        advisor = self._new(start)
        if start.record:
            functions = self.keywords.get("baseline"), self.keywords.get("allowed")
            advisor._learner = store.from_record(*start.record, *functions, start.threads)
        yield Playing(
            lambda count: advisor.learn(start.env, **_length(start, count), progress=False),
            lambda: store.to_record(advisor._learner),
            pauses="baseline" not in self.keywords,  # whose spell under way is not stored
        )

    def _new(self, start: Start) -> "Advisor":
        return self.kind.for_env(start.env, **_options(start), **self.keywords)


@dataclass(frozen=True)
class Deep:
    FORMAT = "deep checkpoint"

    algorithm: "deep.Algorithm"
    keywords: Mapping[str, Any]

    def told(self, keywords: Mapping[str, Any]) -> "Deep":
        _refuse(keywords, "allowed")
        if "forget" in keywords:
            raise InputError("a deep agent takes no forget: it forgets by its replay_size")
        return self

    def describe(self) -> dict[str, Any]:
        return self.algorithm.to_dict()

    def check(self, start: Start) -> None:
        from bayes_ucbvi.deep.spaces import Spaces

        Spaces.of(start.env)

    @contextmanager
    def playing(self, start: Start) -> Iterator[Playing]:
        from bayes_ucbvi import deep
        from bayes_ucbvi.deep import hardware, loop
        from bayes_ucbvi.deep.spaces import Spaces

        spaces = Spaces.of(start.env)
        with hardware.torch_threads(start.threads if spaces.is_large_image else 1, spaces):
            agent = deep.Agent(self.algorithm, spaces, seed=start.seed)
            run = loop.Run(start.env, agent, start.seed)
            if start.record:
                # The run's key vouches for the simulator, whose text may hold an address.
                metadata, arrays = start.record
                run.restore((metadata | {"settings": run.settings()}, arrays), "its checkpoint")

            def play(count: int) -> None:
                done = run.learner.steps if start.objective.infinite else len(run.returns)
                for _ in run.play(**_length(start, done + count)):
                    pass

            yield Playing(play, run.to_record)


Learner = Tabular | Advising | Deep


def learner_for(algorithm: Any) -> Learner | None:
    """None if `algorithm` is none of the three kinds."""
    if isinstance(algorithm, Algorithm):
        return Tabular(algorithm, {})
    # Whoever has one of the others has imported its module. Nobody else should wait for it.
    deep, advisor = (sys.modules.get(f"bayes_ucbvi.{name}") for name in ("deep", "advisor"))
    if deep and isinstance(algorithm, deep.Algorithm):
        return Deep(algorithm, {})
    given = partial(algorithm) if callable(algorithm) else None
    kind = given and getattr(given.func, "__self__", None)
    if not (given and advisor and isinstance(kind, type) and issubclass(kind, advisor.Advisor)):
        return None
    if given.func.__name__ != "for_env":
        return None
    if given.args:
        raise InputError("a partial of Advisor.for_env may fix only keywords")
    for name in given.keywords:
        checks.choice("a keyword of the advisor in a study", name, (*FOR_ADVISORS, *OBJECTIVE))
    return Advising(kind, given.keywords)


def described(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """For JSON: of a function, its name and a digest of what it does."""
    return {
        name: {"function": function_name(value), "source_hash": code_digest(value)}
        if callable(value)
        else np.asarray(value).tolist()
        for name, value in keywords.items()
    }


def _refuse(keywords: Mapping[str, Any], name: str) -> None:
    if name in keywords:
        raise InputError(f"only the advisor takes {name}: give it in a partial of Advisor.for_env")


def _options(start: Start) -> dict[str, Any]:
    aim = start.objective
    if aim.horizon is None:
        raise InputError("the simulator states no time limit: give a horizon")
    objective = {name: getattr(aim, name) for name in OBJECTIVE}
    return objective | {"seed": start.seed, "threads": start.threads}


def _length(start: Start, count: int) -> dict[str, Any]:
    return {f"{start.objective.unit}s": count}
