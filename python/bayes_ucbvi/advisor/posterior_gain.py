"""Step 5 with known equations: a gain's interval from posterior draws, with no trial."""

import math
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from functools import partial
from statistics import NormalDist

import numpy as np

from bayes_ucbvi.base.errors import concerning
from bayes_ucbvi.core.arrays import Floats
from bayes_ucbvi.core.change import Change
from bayes_ucbvi.core.policy import Policy
from bayes_ucbvi.core.rules import Rule
from bayes_ucbvi.dynamics.equations import independence
from bayes_ucbvi.dynamics.equations.exact import SolvableModel
from bayes_ucbvi.evaluation import verdicts
from bayes_ucbvi.models import planning
from bayes_ucbvi.models.reachable import NO_START
from bayes_ucbvi.optimise.equations import EquationsSettings

_INNER = 0.05  # the quantile that the draws pin down, from which the tail is extrapolated
_MOST_SOLVED = 2**23  # outcomes, in the model of a tuned rule's headroom

_NO_GAIN_YET = (
    "No gain is certain, and none is ruled out: observe more periods, with enough in hand that "
    "the events are not censored, or give a larger margin"
)
_NOT_LATELY = (
    "The change gains over all the periods, but less over the latest: the events may have shifted. "
    "Observe more periods, or give forget="
)


def improve(
    model: SolvableModel,
    candidate: Policy,
    baseline: Policy,
    level: float,
    margin: float | None,
    settings: EquationsSettings,
) -> Change:
    """Return the change from the baseline to the candidate. Both are evaluated in each draw."""
    policies, per = (candidate, baseline), model.problem.per
    exact, (faults, inflation) = all(map(model.is_exact, policies)), independence.check(model)
    faults = [*_missing(model, settings), *faults]
    for policy in policies * exact:
        _require_valid(model, policy)
    draws = 0 if faults else settings.verdict_draws if exact else settings.draws
    (new, new_means), (old, old_means) = (model.evaluate(policy, draws) for policy in policies)
    margin = _default_margin(model, baseline, float(old.mean())) if margin is None else margin
    gains = new - old
    change = partial(Change, policy=candidate, estimate=gains.mean().item(), margin=margin, per=per)
    if faults:
        unknown = -math.inf, math.inf
        return change(gain=unknown, headroom=math.inf, verdict="undecided", reasons=tuple(faults))

    reach = inflation * NormalDist().inv_cdf(verdicts.look_tail(level))
    middle, ends = np.median(gains), np.quantile(gains, [_INNER, 1 - _INNER])
    low, high = (middle + (ends - middle) * reach / NormalDist().inv_cdf(_INNER)).tolist()
    headroom, potential = _headroom(model, new, old, settings) if exact else (math.inf,) * 2
    shift, is_gain = _recent_shift(model, policies, settings) if model.learns else 0.0, low > 0
    low, high, potential = low + min(shift, 0), high + max(shift, 0), potential + max(shift, 0)
    verdict = verdicts.decide(low, max(potential, low), margin, level).verdict
    faults = list(_broken_limits(model, new_means, old_means, low, settings))
    cause = _NOT_LATELY if is_gain else _NO_GAIN_YET
    reasons = tuple(faults) or (cause,) * (verdict == "undecided")
    limits = {name: settings.plausible(means) for name, means in new_means.items()}
    verdict = "undecided" if faults else verdict
    return change(
        gain=(low, high), headroom=headroom, verdict=verdict, reasons=reasons, limits=limits
    )


def _recent_shift(
    model: SolvableModel, policies: tuple[Policy, Policy], settings: EquationsSettings
) -> float:
    """Return how the gain moves when the latest periods count most.

    No test is sure to notice a drift, so the interval is stretched by as much.
    """
    seen = model.observations
    tables = model.posterior(seen.faded(settings.recent * seen.remembered.sum()))
    lately = model.assuming([table.mean(-1) for table in tables])
    new, old = (lately.evaluate(policy)[0] - model.evaluate(policy)[0] for policy in policies)
    return float(new[0] - old[0])


def _missing(model: SolvableModel, settings: EquationsSettings) -> Iterator[str]:
    """Yield a sentence for each thing that a verdict needs and lacks."""
    periods = int((~model.observations.possible.all(1)).sum())
    if wrong := model.unexplained:
        others = f", and {len(wrong) - 1:,} more steps" * (len(wrong) > 1)
        yield f"{wrong[0]}{others}. Mend the equations, the events' values or the data"
    elif model.learns and periods < settings.least_periods:
        yield (
            f"Only {periods} periods tell of the events, too few to check that they are "
            f"independent: observe {settings.least_periods}"
        )
    if not (len(model.known_starts()) or model.problem.objective.average):
        yield "The gain depends on where episodes start: give initial_state"


def _require_valid(model: SolvableModel, policy: Policy) -> None:
    """Raise a rule's own error, if it fails in a state that it can reach."""
    rule = policy.decision or policy.problem.baseline
    if isinstance(rule, Rule) and not rule.takes_step:
        rows = model.problem.states.rows(model.under(policy)[0].index)
        for row in rows[np.isnan(rule.act(0, rows)[:, 0])][:1]:
            with nullcontext() if len(model.known_starts()) else concerning(NO_START):
                policy(model.problem.states.value(row))


def _headroom(
    model: SolvableModel, new: Floats, old: Floats, settings: EquationsSettings
) -> tuple[float, float]:
    """Return how much the best policy plausibly gains over the candidate, and over the baseline.

    Among tuned rules, trees or policies within limits, the candidate is taken as the best for the
    posterior mean, and it lacks what an unrestricted policy would gain by knowing the events.
    """
    problem, draws = model.problem, model.draws(settings.solved_draws)
    new, old = new[: len(draws)], old[: len(draws)]
    restricted, gaps = problem.tune or problem.leaves or problem.limits, np.zeros(len(draws))
    size = problem.states.size * problem.actions.size * model.equations.events.size
    if problem.tune and model.learns and size > _MOST_SOLVED:
        return math.inf, math.inf
    if model.learns or not restricted:
        usual = planning.solve(model.mdp(), 1).policy if restricted else None
        for draw, tables in enumerate(draws):
            mdp = model.assuming(tables).mdp()
            reached = new[draw] if usual is None else planning.evaluate(mdp, usual, 1).value
            gaps[draw] = max(planning.solve(mdp, 1).value - reached, 0)
    headroom, potential = (max(x.max(), x.mean() + 3 * x.std()) for x in (gaps, gaps + new - old))
    return float(headroom), float(potential)


def _broken_limits(
    model: SolvableModel,
    new: Mapping[str, Floats],
    old: Mapping[str, Floats],
    least_gain: float,
    settings: EquationsSettings,
) -> Iterator[str]:
    for name, (least, most) in model.problem.limits.items():
        ours, theirs = (np.abs(m[name] - m[name].clip(least, most)) for m in (new, old))
        low, high = settings.plausible(new[name])
        if (low < least or high > most) and settings.plausible(ours - theirs)[1] > 0:
            yield (
                f"The mean of {name} may break its limit: it is from {low:.3g} to {high:.3g}. More "
                "periods narrow that, and a looser limit leaves room"
            )
        elif np.median(theirs) > 0 and least_gain <= 0:
            yield (
                f"The baseline breaks the limit on {name}, at {np.median(old[name]):.3g}. The "
                f"change makes that {low:.3g} to {high:.3g}, but may earn less: choose between them"
            )


def _default_margin(model: SolvableModel, baseline: Policy, value: float) -> float:
    objective = model.problem.objective
    if not model.is_exact(baseline) or objective.kind == "total":
        return verdicts.MARGIN * abs(value)
    steps = 1.0 if objective.average else objective.horizon
    if objective.discount < 1:
        steps = (1 - objective.discount**objective.horizon) / (1 - objective.discount)
    _, probability, _, reward, _ = model.mdp(model.under(baseline)[0]).outcomes
    return verdicts.default_margin(value, steps, reward, probability, (reward.min(), reward.max()))
