"""What off-policy evaluation is given, and what it finds."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bayes_ucbvi.core.arrays import Flags as Flags
from bayes_ucbvi.core.change import Change
from bayes_ucbvi.core.objective import Objective

Floats: TypeAlias = NDArray[Any]  # of either precision: features are single, and sums double
Ints: TypeAlias = NDArray[np.integer[Any]]


class Covariate(NamedTuple):
    """A column, `(rows,)`: numbers as themselves, labels by their position, and NaN if blank."""

    name: str
    values: Floats
    categorical: bool = False


@dataclass(frozen=True, eq=False)
class LoggedDecisions:
    """Every decision of a log, a unit's last included, sorted by unit and then by time.

    Attributes:
        action, reward: `(rows,)`. An action is a position in `action_names`.
        state: The columns that advice may depend on. With none, the log is an A/B test.
        adjust: Other columns that were known before the decision.
        unnamed: Columns that may be either causes or results. They are tried all in and all out.
        unit: A code for the unit or episode. None if rows are independent.
        period: Each row's place on a clock that all units share, in whole periods.
        date: Each row's local time, as `datetime64`.
        terminated: Whether the log says that the unit ended with this row.
        weight: How many decisions a row stands for.
        propensity: The recorded chance of the action that was taken.
        allowed: `(rows, actions)`.
        baseline: `(rows, actions)` shares of the policy to beat. None is the log's own practice.
        limits: For each limit's name, its column and the bounds on that column's mean.
        forget: A half-life, in rows, by which older rows fade.
        code, next_code: The discrete state that the Markov estimate uses, before and after the
            row. `next_code` is -1 where it is not known.
        reward_range_is_known: Whether the user stated the range, so that no reward is a slip.
        where: Names rows by their positions here, for a message.
    """

    action: Ints
    reward: Floats
    action_names: tuple[str, ...]
    objective: Objective = field(default_factory=lambda: Objective(1))
    state: tuple[Covariate, ...] = ()
    adjust: tuple[Covariate, ...] = ()
    unnamed: tuple[Covariate, ...] = ()
    unit: Ints | None = None
    period: Ints | None = None
    date: NDArray[np.datetime64] | None = None
    terminated: Flags | None = None
    weight: Floats | None = None
    propensity: Floats | None = None
    allowed: Flags | None = None
    baseline: Floats | None = None
    limits: Mapping[str, tuple[Floats, tuple[float, float]]] = field(default_factory=dict)
    forget: float | None = None
    code: Ints | None = None
    next_code: Ints | None = None
    reward_range_is_known: bool = False
    where: Callable[[list[int]], str] = lambda rows: f"row {rows[0] + 1}"


@dataclass(frozen=True)
class OffPolicySettings:
    """The method's constants. The p-values are those below which a flaw is taken to be there."""

    few_units: int = 10  # with fewer, a cluster is a stretch of one unit's rows
    stretches: int = 40  # in all. With fewer units, each longer than this, units are features
    few_actions: int = 8  # with more, the models are linear and see only the last action
    indicators: int = 40  # a column with more labels is target encoded
    training_rows: int = 60_000  # for one model or tree
    longest_lag: int = 64  # rows, over which a delayed effect is looked for
    leaves: int = 16  # at most, unless the user says
    leaf_rows: int = 20  # at least
    split_p: float = 0.1  # for a tree's split, after Bonferroni's correction
    flaw_p: float = 0.002  # for each of many tests of a flaw
    likely_flaw_p: float = 0.03  # for a flaw that is common, and cheap to allow for
    least_explained: float = 0.001  # share of variance, for a breach of the Markov property
    unsupported: float = 0.1  # share of the changed rows that may lack overlap
    serial: float = 0.1  # autocorrelation of rewards within units, from which they have a memory
    visits: int = 20  # to a state on average, for a Markov estimate on over 100 states
    most_states: int = 5000  # for the same


class Check(NamedTuple):
    """A test of an assumption. `finding` is a sentence on what was found and done about it."""

    name: str
    passed: bool
    finding: str


class ActionOutcome(NamedTuple):
    """An action's rows, their mean reward, and its adjusted mean with its later effects."""

    rows: float
    mean: float
    adjusted: float
    interval: tuple[float, float]


@dataclass(frozen=True, eq=False, kw_only=True)
class LoggedChange(Change):
    """A change that was evaluated on a log.

    Attributes:
        method: "markov" or "doubly robust", whichever gave the figures.
        advised: `(rows,)`: a tree's action in each row, or -1 where the baseline stays.
        row_worth: `(rows,)`: each row's part of `estimate`.
        outcomes: One for each action.
        robustness: The share of the remaining variance of both action and reward that an
            unrecorded cause must explain to bring the gain's low end to 0. None if it is there.
        markov_holds: Whether no check contradicts the Markov model of the rewards as logged.
    """

    method: str = "doubly robust"
    advised: Ints = field(repr=False)
    row_worth: Floats = field(repr=False)
    checks: tuple[Check, ...] = field(repr=False)
    outcomes: tuple[ActionOutcome, ...] = field(repr=False)
    robustness: float | None = None
    markov_holds: bool = False

    def undecided(self, *reasons: str) -> "LoggedChange":
        """Return the change with no verdict and no interval, for these reasons."""
        gain = -np.inf, np.inf
        return replace(self, verdict="undecided", reasons=reasons, gain=gain, headroom=np.inf)
