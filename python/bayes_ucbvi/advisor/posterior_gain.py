"""Step 5 with known equations: a gain's interval from posterior draws, with no trial."""

import math
from collections.abc import Mapping
from statistics import NormalDist

import numpy as np

from bayes_ucbvi.core.arrays import Floats
from bayes_ucbvi.core.change import Change
from bayes_ucbvi.core.policy import Policy
from bayes_ucbvi.core.rules import Rule
from bayes_ucbvi.dynamics.equations import SolvableModel, independence
from bayes_ucbvi.evaluation import verdicts
from bayes_ucbvi.models import planning
from bayes_ucbvi.optimise.equations import EquationsSettings, plausible
from bayes_ucbvi.optimise.limits import excess

_INNER = 0.05  # the quantile that the draws pin down, from which the tail is extrapolated
_MOST_SOLVED = 2**23  # outcomes, in the model of a tuned rule's headroom


def improve(
    model: SolvableModel,
    candidate: Policy,
    baseline: Policy,
    level: float,
    margin: float | None,
    settings: EquationsSettings,
) -> Change:
    """Return the change from the baseline to the candidate. Both are evaluated in each draw."""
    exact = model.is_exact(candidate) and model.is_exact(baseline)
    draws = settings.verdict_draws if exact else settings.draws
    tested = independence.check(model)
    doubts = [*_missing(model, settings), *(f"The event {doubt}" for doubt in tested.doubts)]
    if exact:
        for policy in baseline, candidate:
            _require_valid(model, policy)
    new, new_means = model.evaluate(candidate, 0 if doubts else draws)
    old, old_means = model.evaluate(baseline, 0 if doubts else draws)
    if margin is None:
        margin = _default_margin(model, baseline, float(old.mean()))
    gains, reach = new - old, -NormalDist().inv_cdf(verdicts.look_tail(level)) * tested.inflation
    low, high, headroom, verdict = -math.inf, math.inf, math.inf, verdicts.Ruling("undecided")
    limits = {} if doubts else {name: plausible(m, settings) for name, m in new_means.items()}
    if not doubts:
        middle, ends = np.median(gains), np.quantile(gains, [_INNER, 1 - _INNER])
        low, high = (middle + (ends - middle) * reach / NormalDist().inv_cdf(1 - _INNER)).tolist()
        headroom, potential = _headroom(model, new, old, settings) if exact else (math.inf,) * 2
        verdict = verdicts.decide(low, max(potential, low), margin, level)
        doubts = _broken_limits(model, new_means, old_means, low, settings)
    return Change(
        policy=candidate,
        gain=(low, high),
        estimate=float(gains.mean()),
        headroom=headroom,
        margin=margin,
        verdict="undecided" if doubts else verdict.verdict,
        reasons=tuple(doubts) or (_NO_GAIN_YET,) * (verdict.verdict == "undecided"),
        limits=limits,
        per=model.problem.per,
    )


_NO_GAIN_YET = (
    "No gain is certain, and none is ruled out: observe more periods, with enough in hand that "
    "the events are not censored, or give a larger margin"
)


def _missing(model: SolvableModel, settings: EquationsSettings) -> list[str]:
    """Return a sentence for each thing that a verdict needs and lacks."""
    found = []
    if wrong := model.unexplained:
        others = f", and {len(wrong) - 1:,} more steps" * (len(wrong) > 1)
        found.append(f"{wrong[0]}{others}. Mend the equations, the events' values or the data")
    periods = int((~model.observations.possible.all(1)).sum())
    if model.learns and periods < settings.least_periods and not wrong:
        found.append(
            f"Only {periods} periods tell of the events, too few to check that they are "
            f"independent: observe {settings.least_periods}"
        )
    if not (len(model.known_starts()) or model.problem.objective.average):
        found.append("The gain depends on where episodes start: give initial_state")
    return found


def _require_valid(model: SolvableModel, policy: Policy) -> None:
    """Raise a rule's own error, if it fails in a state that it can reach."""
    rule = policy.decision or policy.problem.baseline
    if isinstance(rule, Rule) and not rule.takes_step and len(model.known_starts()):
        rows = model.problem.states.rows(next(model.under(policy, 0))[0])
        for row in rows[np.isnan(rule.act(0, rows)[:, 0])][:1]:
            rule.action(0, row.tolist(), {})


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
        usual = planning.solve(model.mean_mdp()[1], 1).policy if restricted else None
        for draw, tables in enumerate(draws):
            mdp = model.mean_mdp(tables)[1]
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
) -> list[str]:
    found = []
    for name, bounds in model.problem.limits.items():
        ours, theirs = (
            np.maximum(np.maximum(m[name] - bounds[1], bounds[0] - m[name]), 0) for m in (new, old)
        )
        low, high = plausible(new[name], settings)
        if (
            excess({name: bounds}, {name: (low, high)})[name]
            and plausible(ours - theirs, settings)[1] > 0
        ):
            found.append(
                f"The mean of {name} may break its limit: it is from {low:.3g} to {high:.3g}. More "
                "periods narrow that, and a looser limit leaves room"
            )
        elif np.median(theirs) > 0 and least_gain <= 0:
            found.append(
                f"The baseline breaks the limit on {name}, at {np.median(old[name]):.3g}. The "
                f"change makes that {low:.3g} to {high:.3g}, but may earn less: choose between them"
            )
    return found


def _default_margin(model: SolvableModel, baseline: Policy, value: float) -> float:
    objective = model.problem.objective
    steps = 1.0 if objective.kind in ("average", "total") else objective.horizon
    if objective.discount < 1:
        steps = (1 - objective.discount**objective.horizon) / (1 - objective.discount)
    if not model.is_exact(baseline) or objective.kind == "total":
        return verdicts.MARGIN * abs(value)
    outcomes = next(model.under(baseline, 0))[1].outcomes
    ends = float(outcomes.reward.min()), float(outcomes.reward.max())
    return verdicts.default_margin(value, steps, outcomes.reward, outcomes.probability, ends)
