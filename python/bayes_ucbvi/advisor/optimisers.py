"""Steps 3 and 4 for the class of policies that the user asked for.

An *arm* names one way of making a candidate: a plan at some caution, or the baseline with tuned
parameters or corrections.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from bayes_ucbvi.advisor import size_limits
from bayes_ucbvi.advisor.learner import Learner, Purpose
from bayes_ucbvi.base.blas import one_blas_thread
from bayes_ucbvi.core.arrays import Floats
from bayes_ucbvi.core.policy import Policy
from bayes_ucbvi.core.problem import Problem
from bayes_ucbvi.core.transitions import Transitions
from bayes_ucbvi.dynamics import Explanation, explain
from bayes_ucbvi.optimise import Planner, limits
from bayes_ucbvi.optimise.corrections import CorrectedProblem
from bayes_ucbvi.optimise.trees import TreeSettings, best_tree
from bayes_ucbvi.optimise.tuning import RuleTuner, TuningSettings
from bayes_ucbvi.terminal.text import counted

RULE = "rule"

_LONG_RUN = 200  # steps that stand for an infinite horizon in a simulation
_CORRECTIONS_EFFORT = 0.6  # they share the time with a planner


def plan_arm(caution: float) -> str:
    return f"plan {caution:g}"


def caution_of(arm: str) -> float:
    return float(arm.split()[1])


def usual_arm(problem: Problem, caution: float = 1) -> str:
    return plan_arm(caution) if size_limits.can_plan(problem) else RULE


@one_blas_thread()
def refit(learner: Learner, is_rule: bool, steps: int | None = None) -> None:
    """Move the scheduled model up to the first `steps`, by default all, if they outgrow it."""
    if is_rule:  # a search in the model costs more than a plan, so it is renewed less often
        episodes = max(len(learner.history), learner.played)
        if episodes >= TuningSettings().next_fit(learner.tuned_episodes) or not episodes:
            learner.tuned, learner.tuned_episodes = learner.steps, episodes
    elif learner.equations is None:
        model, data = learner.model(learner.fitted), learner.data.take(slice(steps))
        if model is None or model.is_outdated_by(data):
            learner.fitted = len(data)


@one_blas_thread()
def explore(
    learner: Learner, count: int, is_rule: bool, steps: int | None = None, scheduled: bool = True
) -> list[Policy]:
    """Return optimistic policies, for episodes that are played at the same time.

    They know the first `steps`, by default all, through the `scheduled` model or a fresh one.
    """
    problem, data = learner.problem, learner.data.take(slice(steps))
    if not is_rule:
        size_limits.check_plan(problem)
    model = _model(learner, data, is_rule, scheduled)
    if is_rule:
        return list(tuner(learner, scheduled).explore(model, count))
    if exact := _exact(learner, data):
        return list(exact.explore(model, count))
    prices = limits.dual_ascent(problem, data, _steps(problem))
    policies = _planner(learner, data, prices).explore(model, count)
    return [Policy(problem), *policies[1:]] if problem.baseline and not len(data) else policies


@one_blas_thread()
def propose(learner: Learner, arm: str, scheduled: bool = False, thorough: bool = True) -> Policy:
    """Return an arm's pessimistic policy, by the `scheduled` model or a fresh one."""
    problem, data = learner.problem, learner.data
    if arm == RULE and rule_problem(learner) is None:
        return Policy(problem)
    if (model := _model(learner, data, arm == RULE, scheduled)) is None:
        return Policy(problem)
    if arm == RULE:
        return Policy(problem, tuner(learner, scheduled).recommend(model).decision)
    seed = learner.seed_for(Purpose.PLANS, len(data))

    def plan(prices: limits.Multipliers) -> Policy:
        return _planner(learner, data, prices, thorough).recommend(model, caution_of(arm))

    if exact := _exact(learner, data):
        policy: Policy = exact.recommend(model)
    elif problem.limits:
        bounds = limits.tightened(problem, data, _steps(problem))
        measure = limits.simulated(model, starts(learner), _steps(problem), seed)
        policy = limits.meet_limits(bounds, plan, measure, limits.typical_prices(problem, data))
        policy = Policy(replace(problem, limits=bounds), policy.decision, policy.seen)
    else:
        policy = plan({})
    if problem.leaves is not None:
        effort = TreeSettings() if thorough else TreeSettings(rounds=1, climbs=1, breadth=2)
        policy = best_tree(model, policy, starts(learner), _steps(problem), seed, effort)
    return Policy(problem, policy.decision, policy.seen)


@one_blas_thread()
def better_in_model(learner: Learner, policies: list[Policy], scheduled: bool) -> Policy:
    """Return the policy that keeps best to the limits in the model, and then earns most there."""
    problem, model = learner.problem, _model(learner, learner.data, False, scheduled)
    seed = learner.seed_for(Purpose.PLANS, learner.steps)
    found = map(limits.simulated(model, starts(learner), _steps(problem), seed), policies)
    bounds = limits.tightened(problem, learner.data, _steps(problem))
    ranks = [(limits.violation(bounds, means), -value) for value, means in found]
    return policies[ranks.index(min(ranks))]


def rule_problem(learner: Learner) -> Problem | None:
    """Return the problem whose `tune` the rule's arm searches, if there is such an arm."""
    problem = learner.problem
    if problem.tune is not None:
        return problem
    scales = learner.scales
    return None if scales is None else CorrectedProblem.around(problem, scales)


def tuner(learner: Learner, scheduled: bool = False) -> RuleTuner:
    problem = rule_problem(learner)
    assert problem is not None
    history = [
        played if len(played.parameters) else played._replace(parameters=problem.defaults)
        for played in learner.history
    ]
    seed, fitted = learner.seed_for(Purpose.PLANS), learner.tuned_episodes if scheduled else None
    data = learner.data.take(slice(learner.tuned if scheduled else None))
    data = learner.sources[0].data if learner.sources and not len(data) else data
    trusted = learner.equations is not None
    settings = TuningSettings().scaled(1 if learner.declared.tune else _CORRECTIONS_EFFORT)
    return RuleTuner(problem, data, history, seed, settings, fitted, trusted)


def tuning_seed(learner: Learner, ahead: int) -> int:
    """Return the simulator's seed for a tuned rule's episode, which a few in a row share."""
    block = TuningSettings().seed_number(learner.declared, len(learner.history) + ahead)
    return learner.seed_for(Purpose.TUNING, block, learner.failures)


@one_blas_thread()
def explanation(learner: Learner, advice: Callable[[], Policy]) -> Explanation:
    """Describe the model of all the data and, with `leaves`, what the advice gives up."""
    problem = learner.problem
    if learner.equations is not None:
        found = Explanation.of(
            learner.equations.explain(problem, problem.evidence(learner.data)).splitlines()
        )
    else:
        found = explain(learner.model(learner.steps), learner.episodes, learner.steps)
    notes = [f"The simulator failed in {counted(learner.failures, 'episode')}."] * bool(
        learner.failures
    )
    if problem.leaves and (loss := getattr(advice().decision, "gives_up", None)) is not None:
        notes.append(
            f"In the model, the tree gives up {max(loss, 0):.3g} {problem.per} beside the full "
            "policy."
        )
    return Explanation.of([*found.splitlines(), *notes], **vars(found))


def _model(learner: Learner, data: Transitions, is_rule: bool, scheduled: bool) -> Any:
    if not scheduled or learner.equations is not None:
        return learner.model(len(data))
    if is_rule:
        return learner.model(learner.tuned)
    model = learner.model(learner.fitted)
    return model and learner.remembered(
        ("updated", learner.fitted, len(data)), lambda: model.updated(data)
    )


def starts(learner: Learner) -> Floats:
    """Return the states from which policies are simulated."""
    problem, data = learner.problem, learner.data
    if learner.equations is not None:
        return learner.equations.starts(problem, problem.evidence(data))
    data = data if len(data) else learner.sources[0].data
    return data.state if problem.objective.average else data.state[data.step == data.step.min()]


def _exact(learner: Learner, data: Transitions) -> Any:
    problem, seed = learner.problem, learner.seed_for(Purpose.PLANS, len(data))
    return learner.equations and learner.equations.optimiser(problem, problem.evidence(data), seed)


def _planner(
    learner: Learner, data: Transitions, prices: limits.Multipliers, thorough: bool = True
) -> Planner:
    settings = learner.settings.planner
    settings = settings if thorough else replace(settings, pairs=settings.pairs // 3)
    problem, seed = learner.problem, learner.seed_for(Purpose.PLANS, len(data))
    return Planner(problem, data, seed, learner.threads, settings, prices)


def _steps(problem: Problem) -> int:
    return _LONG_RUN if problem.objective.infinite else int(problem.horizon)
