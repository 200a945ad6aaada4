"""The loop of `Advisor.learn`: batches of episodes, saved as they end."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bayes_ucbvi.advisor import episodes as playing
from bayes_ucbvi.advisor import judging, schedule, simulators, store
from bayes_ucbvi.advisor.episodes import Episode
from bayes_ucbvi.advisor.learner import Learner
from bayes_ucbvi.advisor.policy import Policy
from bayes_ucbvi.advisor.rows import Floats, Rows
from bayes_ucbvi.advisor.trial_plan import TrialPlan
from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.files.atomic import StrPath
from bayes_ucbvi.terminal.progress import progress_bar
from bayes_ucbvi.workers import check_place, open_executor

_USUAL_BATCH = 8
_BETWEEN_LOOKS = 1.1  # growth of the episodes


class Player(NamedTuple):
    play: Callable[[Sequence[Episode]], Iterator[Episode]]
    at_once: int


@contextmanager
def open_player(
    env: Any, workers: int | None = None, executor: Any = None, scheduler: str | None = None
) -> Iterator[Player]:
    check_place(executor, scheduler, None)
    elsewhere = executor is not None or scheduler is not None
    at_once = _USUAL_BATCH if elsewhere else 1
    if workers is not None:
        at_once = checks.integer("workers", workers, 1, limits.THREADS)
    if elsewhere or at_once > 1:
        if not simulators.is_factory(env):
            raise InputError(
                "workers need a function that makes the simulator, as in "
                "learn(lambda: Shop(), episodes=50, workers=8)"
            )
        place = (executor, scheduler, None) if elsewhere else (None, None, at_once)
        with open_executor(*place, beyond_cores=True) as pool:
            yield Player(partial(playing.play_on_workers, pool, env), at_once)
        return
    with simulators.opened(env) as simulator:
        if hasattr(simulator, "num_envs"):
            yield Player(partial(playing.play_on_vector, simulator), simulator.num_envs)
        else:
            yield Player(partial(map, partial(playing.play, simulator)), 1)


def learn(
    learner: Learner,
    player: Player,
    episodes: int,
    until: str | None,
    out: StrPath | None,
    progress: bool,
    margin: float | None = None,
) -> Floats:
    first, first_row = learner.episodes, learner.rows.size
    with ExitStack() as stack:
        file = None if out is None else stack.enter_context(store.resumed(learner, out))
        show: Callable[[int], Any] = int
        if progress:
            show = stack.enter_context(progress_bar("episodes", episodes, learner.episodes - first))
        next_look = 1.0
        while (left := first + episodes - learner.episodes) > 0:
            if until is not None and learner.episodes >= next_look:
                next_look = _BETWEEN_LOOKS * learner.episodes
                if judging.has_reached(learner, until, margin):
                    break
            batch = schedule.next_episodes(learner, min(left, player.at_once), until)
            for _ in _play(learner, player, batch, file):
                show(learner.episodes - first)
    rows = learner.rows.take(slice(first_row, None))
    worth = rows.reward * learner.setting.discount**rows.step
    return np.bincount((rows.step == 0).cumsum(), worth)[1:].astype(float)


def test(learner: Learner, player: Player, policy: Policy, episodes: int) -> Floats:
    returns = []
    for first in range(0, episodes, player.at_once):
        seeds = map(learner.test_seed, range(first, min(first + player.at_once, episodes)))
        batch = [Episode(learner.setting, TrialPlan(policy), seed) for seed in seeds]
        list(player.play(batch))
        returns += [episode.total for episode in batch]
    return np.array(returns, float)


def _play(
    learner: Learner, player: Player, batch: list[Episode], file: Path | None
) -> Iterator[None]:
    """Rows keep the batch's order, so that results do not depend on which worker was faster."""
    before = learner.rows if len(batch) > 1 else None
    try:
        for episode in player.play(batch):
            if before is None:
                learner.extend(episode.transitions, episode.plan)
            else:
                done = (row for other in batch if other.finished for row in other.transitions)
                learner.set_rows(before.then(Rows.of(done)), episode.plan)
            for state, mask in episode.masks:
                learner.note_mask(state, mask)
            if episode.place_in_trial is not None:
                pair, side = episode.place_in_trial
                learner.trials.past[-1].returns[side][pair] = episode.total
            if file is not None:
                store.save(learner, file)
            yield
    except BaseException:
        learner.set_rows(learner.rows)  # the plan has noticed steps that are not kept
        raise
