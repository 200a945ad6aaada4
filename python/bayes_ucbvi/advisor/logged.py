"""What an advisor knows from a log of past decisions, and the advice that follows from it."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from bayes_ucbvi.advisor import logged_policy
from bayes_ucbvi.advisor.empirical import EmpiricalModel, EmpiricalSettings
from bayes_ucbvi.agents.log import can_repeat, decisions_of
from bayes_ucbvi.base import checks
from bayes_ucbvi.base.errors import InputError, warn
from bayes_ucbvi.base.forks import cached_property
from bayes_ucbvi.core.arrays import Floats, Indices
from bayes_ucbvi.core.change import Change
from bayes_ucbvi.core.policy import Policy
from bayes_ucbvi.core.problem import Problem
from bayes_ucbvi.core.rules import Rule
from bayes_ucbvi.core.space import MAX_INDEX
from bayes_ucbvi.core.transitions import Transitions
from bayes_ucbvi.core.tree import Leaf, Node
from bayes_ucbvi.files.archive import Record
from bayes_ucbvi.logs import later_tables
from bayes_ucbvi.logs.allowed import AllowedRow
from bayes_ucbvi.logs.discretisation import shown
from bayes_ucbvi.logs.later_tables import read_steps as read_steps
from bayes_ucbvi.logs.reader import DecisionLog, read_log
from bayes_ucbvi.logs.records import LogRecords
from bayes_ucbvi.logs.roles import Roles
from bayes_ucbvi.logs.spelling import matcher
from bayes_ucbvi.logs.summary import LogSummary, summarise
from bayes_ucbvi.logs.timeline import Timeline, require_fit

if TYPE_CHECKING:
    from bayes_ucbvi.evaluation.off_policy.data import LoggedChange

# Rewards lie within those of the log, and nobody left an action because it did badly in it.
_AS_LOGGED = EmpiricalSettings(beyond=0, steered=False)
_NO_RECORDS: dict[str, Any] = {"keywords": {}, "allowed": [], "control": None, "seed": 0}
_NO_RECORDS |= {"only_tried": False, "has_function": True}


class MarkovFit(NamedTuple):
    """The Markov model, its own `Change` on tables, and the tree for that, if it chose one."""

    model: EmpiricalModel
    change: Change
    tree: Node | None


class Assessment(NamedTuple):
    """A verdict on a log, with what it rests on.

    Attributes:
        baseline: The action that the baseline takes in each row, or None for the log's practice.
        markov: Where the figures are the Markov model's, what they are from.
    """

    change: "LoggedChange"
    baseline: Indices | None
    markov: MarkovFit | None


@dataclass(frozen=True, eq=False)
class LoggedData:
    """A log, and the problem that it poses. `from_table` makes one.

    Attributes:
        keywords: Those that it was read with, which a later table takes by default.
        control: The index of an action to beat, in place of the log's practice.
    """

    problem: Problem
    log: DecisionLog
    keywords: Mapping[str, Any]
    control: int | None = None
    seed: int = 0
    threads: int | None = None
    markov_settings: EmpiricalSettings = _AS_LOGGED
    _assessed: dict[Any, Assessment] = field(default_factory=dict, init=False)

    @cached_property
    def summary(self) -> LogSummary:
        """The account of the data."""
        return summarise(self.log)

    @cached_property
    def transitions(self) -> Transitions:
        """The decisions whose next state is known or imputed."""
        return self.log.transitions(by_time=self.problem.forget is not None)

    @property
    def has_markov_model(self) -> bool:
        """Whether a tabular agent can take the log's states and weights."""
        fits = self.problem.states.size <= MAX_INDEX and can_repeat(self.log.rows.weight)
        return fits and bool(self.log.completed[1].any())

    def extended(self, table: Any, **keywords: Any) -> "LoggedData":
        """Return the data with a later table's rows. Its problem may have more values."""
        log = later_tables.extended(self.log, table, self.keywords, **keywords)
        problem, control = self.problem, self.control
        if control is not None:
            control = int(log.actions.index(problem.actions.grid[[control]])[0])
        options = problem.settings() | {"baseline": problem.baseline and problem.baseline.function}
        data = replace(self, problem=_problem(log, options), log=log, control=control)
        return data._announced(self.summary)

    def recommend(self, level: float = 0.9, margin: float | None = None) -> Policy:
        """Return the advice: to go on as now, wherever the log cannot show anything better."""
        change, taken, _ = self.assess(level, margin)
        if np.isfinite(change.gain).all():
            return cast("Policy", change.policy)
        return logged_policy.of_tree(self.problem, self.log, Leaf(None), taken)

    def improve(
        self, level: float = 0.9, margin: float | None = None, baseline: Any = None
    ) -> Change:
        """Return the advice and the verdict on it. `baseline` is a function or an action."""
        return self.assess(level, margin, baseline).change

    def assess(self, level: float, margin: float | None, baseline: Any = None) -> Assessment:
        """Return the verdict with what it rests on."""
        level = checks.fraction("level", level)
        margin = None if margin is None else checks.number("margin", margin, 0)
        if baseline is not None:
            return self._with_baseline(baseline).assess(level, margin)
        if (level, margin) not in self._assessed:
            self._assessed[level, margin] = self._assess(level, margin)
        return self._assessed[level, margin]

    def _assess(self, level: float, margin: float | None) -> Assessment:
        from bayes_ucbvi.evaluation.off_policy import evaluate_log

        problem, log, taken = self.problem, self.log, self._baseline_actions()
        decisions = decisions_of(
            log,
            baseline=None if taken is None else 1.0 * (taken[:, None] == range(log.actions.size)),
            limits={s.name: (s.values, problem.limits[s.name]) for s in log.rows.of_kind("limit")},
            forget=problem.forget,
            reward_range_is_known=problem.reward_range is not None,
        )
        used: MarkovFit | None = None

        def markov(shares: Any, reward: Any) -> Change | None:
            nonlocal used
            if self.has_markov_model and (taken is None or logged_policy.is_tabular(log, taken)):
                with suppress(InputError):  # its tables may not fit in memory
                    used = self._markov(shares, reward, level, margin)
            return used and used.change

        change = evaluate_log(decisions, level, margin, problem.leaves, markov)
        tree: Any = change.policy or (used and used.tree)
        if used and tree is None:
            policy = used.model.policy(used.change.policy)
        else:
            policy = logged_policy.of_tree(problem, log, tree, taken)
        per = "a decision" if log.stands_alone else problem.per
        change = replace(change, policy=policy, per=per)
        change = change.undecided(*self.summary.violations) if self.summary.violations else change
        return Assessment(change, taken, used if change.method == "markov" else None)

    def _markov(
        self, shares: Floats | None, reward: Floats | None, level: float, margin: float | None
    ) -> MarkovFit:
        """Evaluate rows' `shares` of actions in the Markov model or, with None, choose them."""
        log, forgets = self.log, self.problem.forget is not None
        data = self.transitions if reward is None else log.transitions(forgets, reward)
        model = EmpiricalModel(self.problem, data, self.seed, self.threads, self.markov_settings)
        agent, baseline = model.agent, None
        if self.problem.baseline is not None:
            baseline = model.actions_of(Policy(self.problem))
        elif self.control is not None:
            mask = agent.task.mask
            baseline = np.where(mask[:, self.control], self.control, mask.argmax(1))
        terms = baseline, level, margin, model.start
        if shares is not None:
            policy = logged_policy.by_state(model, log, shares, baseline)
            return MarkovFit(model, agent.judge(policy, *terms), None)
        best = agent.improve(*terms, whole=True)  # one action a state, which a person can follow
        tree, shares = logged_policy.short_tree(model, best)
        change = best if shares is None else agent.judge(shares, *terms)
        if change.gain[0] > best.gain[0]:  # only `best` allows for being chosen on these rows
            ruling: Any = {"verdict": best.verdict, "reasons": best.reasons}
            change = replace(change, gain=(best.gain[0], change.gain[1]), **ruling)
        return MarkovFit(model, change, tree)

    def _baseline_actions(self) -> Indices | None:
        """Where the baseline's action is not allowed, it takes the first that is."""
        log, rule = self.log, self.problem.baseline
        if rule is None and self.control is None:
            return None
        taken = np.full(len(log.rows), self.control or 0)
        if rule is not None:
            if rule.takes_memory:
                raise InputError("a log cannot evaluate a baseline that has a memory")
            step = log.steps.step * rule.takes_step
            rows = np.c_[step, log.timeline.states_at(log.entry)]
            asked, place = np.unique(rows, axis=0, return_inverse=True)
            answers = [rule.action(int(row[0]), row[1:], {}) for row in asked.tolist()]
            taken = self.problem.actions.index(np.array(answers))[place.ravel()]
        available = log.available[log.steps.state]
        return np.where(available[np.arange(len(taken)), taken], taken, available.argmax(1))

    def _with_baseline(self, baseline: Any) -> "LoggedData":
        states, actions = self.problem.states, self.problem.actions
        if callable(baseline):
            problem = replace(self.problem, baseline=Rule(baseline, states, actions))
            return replace(self, problem=problem, control=None)
        parts = actions.parts(baseline) if isinstance(baseline, Mapping) else [baseline]
        if actions.width > 1 and isinstance(baseline, str):
            parts = baseline.split(",")
        pairs = zip(actions.variables, parts, strict=False)
        places = [matcher(shown(v), v.edges)(str(part)) for v, part in pairs]
        if None in places or len(parts) != actions.width:
            listing = "; ".join(f"{v.name} is one of {v.listing}" for v in actions.variables)
            raise InputError(f"the baseline {baseline!r} is no action of the log, where {listing}")
        control = int(np.dot(np.array(places), actions.strides))
        return replace(self, problem=replace(self.problem, baseline=None), control=control)

    def _announced(self, before: LogSummary | None = None) -> "LoggedData":
        problem, said = self.problem, before.violations + before.warnings if before else []
        fit = problem.objective, problem.reward_range, problem.terminates
        require_fit(self.log.rows, self.log.ends_early, *fit)
        for line in self.summary.violations + self.summary.warnings:
            if line not in said:
                warn(line)
        return self

    def to_record(self) -> Record:
        """Return all but the problem. Units and other columns' labels are stored as digests."""
        records, arrays = self.log.records.to_record()
        return {
            "records": records,
            "keywords": dict(self.keywords),
            "allowed": self.log.table_rules,
            "only_tried": self.log.only_tried,
            "has_function": self.log.also is not None,
            "control": self.control,
            "seed": self.seed,
        }, arrays

    @classmethod
    def from_record(
        cls, problem: Problem, metadata: Mapping[str, Any], arrays: Any, threads: int | None = None
    ) -> "LoggedData":
        """Undo `to_record`. With no `records`, the arrays are transitions, beside a `summary`."""
        if metadata["records"] is None:
            data = Transitions.from_arrays(problem.states, problem.actions, arrays)
            records = later_tables.records_of(problem, data, LogSummary(**metadata["summary"]))
            metadata = _NO_RECORDS
        else:
            records = LogRecords.from_record(metadata["records"], arrays)
        keywords = metadata["keywords"]
        timeline = Timeline.of(records, keywords.get("period"))
        task = problem.states, problem.actions, problem.objective
        rules = [AllowedRow(*row) for row in metadata["allowed"]]
        also = problem.allowed.function if problem.allowed and metadata["has_function"] else None
        log = DecisionLog(records, timeline, *task, rules, metadata["only_tried"], also)
        return cls(problem, log, keywords, metadata["control"], metadata["seed"], threads)


def from_table(
    table: Any, *, seed: int = 0, threads: int | None = None, **options: Any
) -> LoggedData:
    """Read a log. `options` are the keywords of `Advisor.from_log`, and those of `Problem.of`."""
    roles, baseline = Roles.taken_from(options), options.pop("baseline", None)
    if options.get("tune") is not None:
        raise InputError("tune needs a rule's episodes: declare the variables, and borrow the log")
    log = read_log(table, roles)
    problem = _problem(log, options | {"limits": roles.limits})
    keywords = roles.for_later_tables(bool(log.records.of_kind("allowed")))
    data = LoggedData(problem, log, keywords, None, checks.seed(seed), threads)
    return (data if baseline is None else data._with_baseline(baseline))._announced()


def _problem(log: DecisionLog, options: dict[str, Any]) -> Problem:
    options = options | asdict(log.objective) | {"allowed": log.allowed or log.also}
    if log.objective.kind == "discounted" and options.get("terminates") is None:
        options["terminates"] = None if log.ends_early.any() else False
    return Problem.of(log.states, log.actions, **options)
