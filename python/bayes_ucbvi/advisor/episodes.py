"""Playing episodes: on one simulator, on a vector of them, or on workers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bayes_ucbvi.advisor.rows import Flags
from bayes_ucbvi.advisor.rules import Rules
from bayes_ucbvi.advisor.setting import Setting, Transition
from bayes_ucbvi.advisor.simulators import opened
from bayes_ucbvi.advisor.trial_plan import TrialPlan
from bayes_ucbvi.base.errors import InputError, users_code
from bayes_ucbvi.workers import Pool


@dataclass
class Episode:
    """One episode of a plan, fed a step at a time. It may go to a worker and come back."""

    setting: Setting
    plan: TrialPlan
    seed: int
    place_in_trial: tuple[int, int] | None = None  # its pair and its side
    transitions: list[Transition] = field(default_factory=list)
    masks: list[tuple[int, Flags]] = field(default_factory=list)
    finished: bool = False

    @property
    def total(self) -> float:
        return sum(self.setting.discount ** row[0] * row[3] for row in self.transitions)

    def decide(self, state: Any, mask: Any) -> Any:
        """The action for the simulator."""
        rules = self.setting.rules
        code, flags = rules.states.code(state), rules.masks.checked(mask)
        if flags is not None:
            self.masks.append((code, flags))
        self._taken = code, self.plan.choose(len(self.transitions), code, flags)
        return rules.actions.value(self._taken[1])

    def record(self, state: Any, reward: Any, terminated: Any, truncated: Any) -> None:
        setting, step = self.setting, len(self.transitions)
        outcome = (
            setting.reward(reward),
            setting.states.code(state),
            setting.ending(step, terminated),
        )
        self.transitions.append((step, *self._taken, *outcome))
        self.plan.notice(self.transitions[-1])
        self.finished = bool(terminated or truncated) or step + 1 == setting.horizon


def reset(env: Any, seed: int) -> tuple[Any, Any]:
    """The first state, and its mask."""
    with users_code("the simulator"):
        start = env.reset(seed=seed)
    state, info = _answer(start, "reset", "state, info")
    return state, _mask(info)


def stepped(env: Any, action: Any) -> tuple[Any, ...]:
    """The next state, the reward, whether that terminated or was truncated, and the next mask."""
    with users_code("the simulator"):
        answer = env.step(action)
    *outcome, info = _answer(answer, "step", "state, reward, terminated, truncated, info")
    return *outcome, _mask(info)


def play(env: Any, episode: Episode) -> Episode:
    state, mask = reset(env, episode.seed)
    while not episode.finished:
        state, *outcome, mask = stepped(env, episode.decide(state, mask))
        episode.record(state, *outcome)
    return episode


def play_on_workers(
    pool: Pool, factory: Callable[[], Any], episodes: Sequence[Episode]
) -> Iterator[Episode]:
    """Yields each as it ends. One that fails does not stop the others: its error comes last."""
    errors = []
    jobs: Iterator[tuple[int, Any]] = enumerate(episodes)
    for place, played in pool.run(_play_new, jobs, lambda _: True, lambda _: (factory,)):
        if isinstance(played, Exception):
            errors.append(played)
            continue
        episode = episodes[place]
        (episode.transitions, episode.masks), episode.finished = played, True
        yield episode
    if errors:
        raise errors[0]


def _play_new(episode: Episode, factory: Callable[[], Any]) -> Any:
    try:
        with opened(factory) as env:
            play(env, episode)
    except Exception as error:
        return error
    return episode.transitions, episode.masks


def play_on_vector(env: Any, episodes: Sequence[Episode]) -> Iterator[Episode]:
    """Yields each as it ends. Its simulator then idles on allowed actions until all have."""
    from gymnasium.vector import AutoresetMode, utils

    rules, count = episodes[0].setting.rules, env.num_envs
    with users_code("the simulator"):
        batch, infos = env.reset(seed=_vector_seed(env, [episode.seed for episode in episodes]))
    over = np.zeros(count, np.bool_)
    while not all(episode.finished for episode in episodes):
        if over.any() and env.metadata.get("autoreset_mode") == AutoresetMode.DISABLED:
            with users_code("the simulator"):
                batch, fresh = env.reset(options={"reset_mask": over})
            infos = _merged_masks(infos, fresh, over)
        live = {i: episode for i, episode in enumerate(episodes) if not episode.finished}
        actions = []
        for i, state in enumerate(utils.iterate(env.observation_space, batch)):
            mask = _entry(infos, "action_mask", i)
            actions.append(live[i].decide(state, mask) if i in live else _idle(rules, state, mask))
        room: Any = utils.create_empty_array(env.single_action_space, count)
        with users_code("the simulator"):
            batch, *outcomes, infos = env.step(
                utils.concatenate(env.single_action_space, actions, room)
            )
        over = np.logical_or(*outcomes[1:])
        for i, state in enumerate(utils.iterate(env.observation_space, batch)):
            if i in live:
                final = _entry(infos, "final_obs", i)
                live[i].record(
                    state if final is None else final, *(column[i] for column in outcomes)
                )
                if live[i].finished:
                    yield live[i]


def _vector_seed(env: Any, seeds: list[int]) -> Any:
    """Only a vector of separate simulators takes a seed for each."""
    from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv

    if isinstance(env.unwrapped, SyncVectorEnv | AsyncVectorEnv):
        return seeds + seeds[:1] * (env.num_envs - len(seeds))
    return seeds[0]


def _idle(rules: Rules, state: Any, mask: Any) -> Any:
    """Where an episode has just ended, nothing need be allowed, and the action is not used."""
    code, flags = rules.states.code(state), rules.masks.checked(mask)
    allowed = rules.table(np.array([code]), None if flags is None else flags[None])
    return rules.actions.value(int(allowed.argmax()))


def _merged_masks(infos: dict[str, Any], fresh: dict[str, Any], reset: Flags) -> dict[str, Any]:
    sources = [fresh if was_reset else infos for was_reset in reset]
    return {"action_mask": [_entry(source, "action_mask", i) for i, source in enumerate(sources)]}


def _entry(infos: dict[str, Any], key: str, place: int) -> Any:
    if key not in infos or (f"_{key}" in infos and not infos[f"_{key}"][place]):
        return None
    if isinstance(held := infos[key], dict):
        return {name: _entry(held, name, place) for name in held if not name.startswith("_")}
    return held[place]


def _answer(answer: Any, method: str, parts: str) -> tuple[Any, ...]:
    if not isinstance(answer, tuple) or len(answer) != len(parts.split()):
        raise InputError(f"the simulator's {method} must return ({parts}), not {answer!r}")
    return answer


def _mask(info: Any) -> Any:
    return info.get("action_mask") if isinstance(info, dict) else None
