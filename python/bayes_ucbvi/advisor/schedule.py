"""What each next episode is for: exploring, a trial against the baseline, or a check."""

from collections.abc import Iterator

from bayes_ucbvi.advisor import judging
from bayes_ucbvi.advisor.episodes import Episode
from bayes_ucbvi.advisor.flat import Flat
from bayes_ucbvi.advisor.learner import Learner
from bayes_ucbvi.advisor.policy import Policy
from bayes_ucbvi.advisor.trial_plan import TrialPlan
from bayes_ucbvi.advisor.trials import CANDIDATE, Trial

_ROUND = 5  # episodes, of which an open trial takes the last few
_FOR_TRIAL = {None: 2, "decided": 2, "verdict": 4}
_FIRST_CHECK = 20
_MOST_AT_ONCE = 2**20


def next_episodes(learner: Learner, count: int, until: str | None) -> list[Episode]:
    """To be `decided`, every other episode explores as if the variables meant nothing."""
    setting, first = learner.setting, learner.episodes
    trial = _trial_episodes(learner, until)
    fixed: dict[int, Episode | None] = {}
    for number in range(first, first + count):
        fixed[number] = next(trial, None) if _ROUND - number % _ROUND <= _FOR_TRIAL[until] else None
        if fixed[number] is None and until == "decided" and first >= _FIRST_CHECK and number % 2:
            seed = learner.world_seed(number)
            plan = Flat(setting, learner.rows, setting.rules, seed).plan()
            fixed[number] = Episode(setting, plan, seed)
    free = sum(episode is None for episode in fixed.values())
    plans = iter(learner.next_plans(free) if free else ())
    return [
        episode or Episode(setting, next(plans), learner.world_seed(number))
        for number, episode in fixed.items()
    ]


def candidate(learner: Learner) -> Trial:
    """The trial under way. The recommendation starts a new one, once it has outgrown the last."""
    trials, episodes = learner.trials, learner.episodes
    if not trials.past or trials.wants_candidate(episodes, *judging.stake_and_margin(learner)):
        trials.past.append(Trial(learner.recommendation, episodes))
    return trials.past[-1]


def _trial_episodes(learner: Learner, until: str | None) -> Iterator[Episode]:
    setting, trials = learner.setting, learner.trials
    if setting.rules.baseline is None or not learner.rows.size:
        return
    rule = Policy.following(setting.rules, setting.horizon)
    if not setting.takes_trials:  # a verdict then rests on the baseline's recent steps
        for number in range(_MOST_AT_ONCE if until else 0):
            yield Episode(setting, TrialPlan(rule), learner.pair_seed(learner.episodes, number))
        return
    scale = judging.stake_and_margin(learner)
    if trials.wants_candidate(learner.episodes, *scale):
        candidate(learner)
    if trials.is_open(*scale):
        trial = trials.past[-1]
        for pair, side in trial.wanted():
            plan = TrialPlan(trial.policy if side == CANDIDATE else rule)
            seed = learner.pair_seed(len(trials.past), pair)
            yield Episode(setting, plan, seed, place_in_trial=(pair, side))
