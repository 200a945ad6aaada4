"""Playing a task with no end: one run, which starts again only if the simulator stops it."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import count, islice
from typing import Any

import numpy as np

from bayes_ucbvi.advisor import episodes, judging, simulators, store
from bayes_ucbvi.advisor.flat import Flat
from bayes_ucbvi.advisor.learner import Learner
from bayes_ucbvi.advisor.policy import Policy
from bayes_ucbvi.advisor.rows import Flags, Floats
from bayes_ucbvi.advisor.setting import Setting, Transition
from bayes_ucbvi.advisor.trial_plan import TrialPlan
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.files.atomic import StrPath
from bayes_ucbvi.terminal.progress import progress_bar

_FIRST_SPELLS = 16  # steps
_SPELLS = 8  # in a round
_FOR_BASELINE = {None: 2, "decided": 2, "verdict": 3}  # the last spells of a round

Choose = Callable[[int, int, Flags | None], int]


def learn(
    learner: Learner,
    env: Any,
    steps: int,
    until: str | None,
    margin: float | None,
    out: StrPath | None,
    progress: bool,
) -> Floats:
    first = learner.steps
    with ExitStack() as stack:
        simulator = stack.enter_context(simulators.opened(env))
        file = None if out is None else stack.enter_context(store.resumed(learner, out))
        if file is not None:
            stack.callback(store.save, learner, file)
        show: Callable[[int], Any] = int
        if progress:
            show = stack.enter_context(progress_bar("steps", steps, learner.steps - first))
        plan: TrialPlan | None = None

        def choose(step: int, state: int, mask: Flags | None) -> int:
            action = (plan or learner.plan_for(step)).choose(step, state, mask)
            learner.note_mask(state, mask)
            return action

        run = _run(learner.setting, simulator, choose, lambda _: learner.world_seed(learner.steps))
        while (left := first + steps - learner.steps) > 0:
            spell, length = _spell(learner)
            looks = learner.steps and spell % 2 == 0
            if until is not None and looks and judging.has_reached(learner, until, margin):
                break
            plan = _plan_of_spell(learner, spell, until)
            for transition in islice(run, min(left, length)):
                learner.observe(transition)
                show(learner.steps - first)
                if file is not None and learner.steps == learner.planned + 1:
                    store.save(learner, file)
    return learner.rows.reward[first:].copy()


def test(learner: Learner, env: Any, policy: Policy, steps: int) -> Floats:
    with simulators.opened(env) as simulator:
        run = _run(learner.setting, simulator, policy.choose, learner.test_seed)
        return np.fromiter((transition[3] for transition in run), np.float64, steps)


def _spell(learner: Learner) -> tuple[int, int]:
    """The spell's place in its round, and its steps left. A round doubles the steps remembered."""
    remembered = int(learner.setting.remembered(learner.steps))
    length = max(_FIRST_SPELLS, 2 ** remembered.bit_length() // (2 * _SPELLS))
    number, done = divmod(learner.steps, length)
    return number % _SPELLS, length - done


def _plan_of_spell(learner: Learner, spell: int, until: str | None) -> TrialPlan | None:
    """None is for exploring. A baseline is not left where it has no data, so it has spells of its
    own until there is a verdict. To be `decided`, others explore as if the variables meant nothing.
    """
    setting = learner.setting
    for_baseline = setting.rules.baseline is not None and _SPELLS - spell <= _FOR_BASELINE[until]
    if for_baseline and (until == "verdict" or not judging.has_reached(learner, "verdict", None)):
        return TrialPlan(Policy.following(setting.rules, setting.horizon))
    if until == "decided" and spell % 2:
        return Flat(setting, learner.rows, setting.rules, learner.world_seed(learner.steps)).plan()
    return None


def _run(
    setting: Setting, env: Any, choose: Choose, seed: Callable[[int], int]
) -> Iterator[Transition]:
    if hasattr(env, "num_envs"):
        raise InputError("with no horizon there is one run: give one simulator, not a vector")
    rules = setting.rules
    for number in count():
        state, mask = episodes.reset(env, seed(number))
        for step in count():
            code = rules.states.code(state)
            action = choose(step, code, rules.masks.checked(mask))
            state, reward, terminated, truncated, mask = episodes.stepped(
                env, rules.actions.value(action)
            )
            outcome = setting.reward(reward), rules.states.code(state)
            yield step, code, action, *outcome, setting.ending(step, terminated)
            if terminated or truncated:
                break
