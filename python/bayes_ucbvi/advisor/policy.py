"""A policy to put to work, on the user's own values."""

import math
import random
from collections.abc import Iterable, Iterator
from itertools import product
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from bayes_ucbvi.advisor.rows import Flags, Floats
from bayes_ucbvi.advisor.rules import MOST_LISTED, Allowed, Baseline, Rules
from bayes_ucbvi.advisor.setting import LAST_STEP
from bayes_ucbvi.advisor.table import Table
from bayes_ucbvi.advisor.variables import Codes, Space, Variable
from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core.objective import Objective, Steps, is_infinite
from bayes_ucbvi.files.archive import Record, nest, read_archive, reading, under, write_archive
from bayes_ucbvi.files.atomic import StrPath

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from bayes_ucbvi.terminal.records import Records

FORMAT_VERSION = 1


class Policy:
    """An action for every valid state and step. `Advisor.recommend` and `suggest` make them.

    It answers from its plan, else by the baseline, else as in the nearest state planned, else with
    the first allowed action.
    """

    _rules_type: ClassVar[type[Rules]] = Rules
    _kinds: ClassVar[dict[bool, type["Policy"]]] = {}  # by whether the state holds measurements

    def __init__(
        self,
        rules: Rules,
        horizon: Steps,
        table: Table | None = None,
        scores: Floats | None = None,
        ties: int | None = None,
    ) -> None:
        """`scores` ranks the actions, `(H, states, A)`, with one step where there is no horizon.
        An exploring policy seeds its `ties`.
        """
        self.horizon, self._rules, self._ties = horizon, rules, ties
        self._table = table or Table.whole(rules.states, np.empty(0, np.int64))
        self._layers = _layers(horizon)
        self._scores = np.empty((self._layers, 0, rules.actions.size)) if scores is None else scores

    @staticmethod
    def following(rules: Rules, horizon: Steps) -> "Policy":
        """The baseline, with no plan."""
        return Policy._kind(rules.states)(rules, horizon)

    @staticmethod
    def _kind(states: Space) -> type["Policy"]:
        return Policy._kinds.get(states.is_measured, Policy)

    def __call__(self, state: Any, step: int = 0, mask: Any = None) -> Any:
        """The action. `mask` is the simulator's action mask, if it gives one."""
        step, rules = self._step(step), self._rules
        return rules.actions.value(
            self.choose(step, rules.states.code(state), rules.masks.checked(mask))
        )

    def choose(self, step: int, state: int, mask: Flags | None = None, less: Any = 0) -> int:
        """As a call, on codes. `less` is taken from the state's scores."""
        rules, codes = self._rules, np.array([state])
        if self._ties is not None and mask is None:
            mask = rules.table(codes, rules.masks.possible(codes))[0] if rules.masks else None
        place = self._table.place(state)
        if place < 0 and len(self._table.states) and (self._ties or rules.baseline is None):
            place = int(self._table.nearest(codes)[0])
        if place < 0 and self._ties is None:
            return rules.fallback(state, mask)
        options = np.flatnonzero(rules.permitted(state, mask))
        if place >= 0:
            scores = (self.scores_at(step)[place] - less)[options]
            options = options[scores == scores.max()]
        if self._ties is None or len(options) == 1:
            return int(options[0])
        return int(random.Random(f"{self._ties} {step} {state}").choice(options))

    def scores_at(self, step: int) -> Floats:
        return np.asarray(self._scores[step % self._layers])

    def actions(self, states: Codes, allowed: Flags) -> Codes:
        """`(H, states)`: `choose` for many states at once, under the rows of `allowed`."""
        chosen = np.tile(self._rules.rule_table(states, allowed), (self._layers, 1))
        if len(self._table.states):
            nearby = self._ties or self._rules.baseline is None
            place = self._table.nearest(states) if nearby else self._table.find(states)
            planned = place >= 0
            scores = self._scores[:, place[planned]].clip(-1e300, None)
            chosen[:, planned] = np.where(allowed[planned], scores, -np.inf).argmax(2)
        return chosen

    def table(self, step: int | None = 0) -> "Records":
        """A row for each state, at one step or, with None, at all. It prints, and has `to_csv`.

        Where the states are too many to list, the rows are those that were planned. A
        measurement gets a few values across what was seen.
        """
        from bayes_ucbvi.terminal.records import Records

        states, actions = self._rules.states, self._rules.actions
        step = 0 if step is None and is_infinite(self.horizon) else step
        steps = range(self.horizon) if step is None else [self._step(step)]
        listed = self._listed()
        limits.require_memory("this table", 500 * len(steps) * len(listed))
        header = _distinct([*["step"] * (step is None), *states.names, *actions.names])
        return Records(
            dict(
                zip(
                    header,
                    [now] * (step is None) + states.parts(state) + actions.parts(action),
                    strict=True,
                )
            )
            for now in steps
            for state, action in self._choices(now, listed)
        )

    def plot(
        self,
        x: str | None = None,
        y: str | None = None,
        *,
        step: int = 0,
        at: dict[str, Any] | None = None,
        title: str | None = None,
        path: StrPath | None = None,
    ) -> "Figure":
        """A heat map of each part of the action, over two variables: by default the largest two.

        `at` holds the other variables, by default at their middle values. With measurements,
        the map is shaded where no state was seen.
        """
        from bayes_ucbvi.plots.heat import Axis, heat_maps

        states, actions, step = self._rules.states, self._rules.actions, self._step(step)
        held = {checks.choice("a name in at", k, states.names): v for k, v in (at or {}).items()}
        shown = [
            checks.choice("an axis", name, states.names) for name in (x, y) if name is not None
        ]
        if len({*shown, *held}) < len(shown) + len(held):
            raise InputError("x, y and at must name different variables")
        free = [v for v in states.variables if v.name not in (*shown, *held)]
        largest = [v.name for v in sorted(free, key=lambda v: -len(self._along(v)))]
        names = [
            name if name is not None else largest.pop(0) if largest else None for name in (x, y)
        ]
        variables = dict(zip(states.names, states.variables, strict=True))
        axes = {name: self._along(variables[name]) for name in names if name is not None}
        squares = math.prod(map(len, axes.values()))
        checks.integer("the number of squares in the map", squares, 1, 250_000)
        fixed = {n: held.get(n, self._middle(v)) for n, v in variables.items() if n not in axes}
        every = (fixed | dict(zip(axes, values, strict=True)) for values in product(*axes.values()))
        codes = [states.code_of_parts(parts[name] for name in states.names) for parts in every]
        chosen = {state: actions.place(action) for state, action in self._choices(step, codes)}
        taken = np.array([chosen.get(code, -1) for code in codes])
        digits = np.where(taken < 0, np.nan, actions.digits(taken))
        across, up, *_ = *(Axis(*pair) for pair in axes.items()), Axis("", [""]), Axis("", [""])
        maps = [
            (Axis(part.name, part.values), row.reshape(len(across.labels), -1).T)
            for part, row in zip(actions.variables, digits, strict=True)
        ]
        if (shaded := self._without_data(codes)) is not None:
            shaded = shaded.reshape(len(across.labels), -1).T
        where = [] if is_infinite(self.horizon) else [f"step {step}"]
        where += [f"{name} = {value}" for name, value in fixed.items()]
        title = title or ", ".join(where)
        return heat_maps(maps, across, up, title=title, path=path, shaded=shaded)

    def save(self, path: StrPath) -> None:
        """Store the policy as `.npz`, or write its table for every step as `.csv`."""
        if str(path).lower().endswith(".csv"):
            return self.table(None).to_csv(path)
        rules, rule_arrays = self._rules.to_record()
        metadata, arrays = self.to_record()
        spaces = {
            "states": self._rules.states.to_record(),
            "actions": self._rules.actions.to_record(),
        }
        metadata |= {"rules": rules, **spaces}
        write_archive(path, "policy", FORMAT_VERSION, metadata, arrays | nest("rules", rule_arrays))

    @classmethod
    def load(
        cls, path: StrPath, *, baseline: Baseline | None = None, allowed: Allowed | None = None
    ) -> "Policy":
        """Read a stored policy. The functions are needed only where their tables were too large."""
        metadata, arrays = read_archive(path, "policy", FORMAT_VERSION)
        with reading(path):
            states = Space.from_record(metadata["states"], "state")
            actions = Space.from_record(metadata["actions"], "action")
            record = metadata["rules"], under("rules", arrays)
            rules = cls._kind(states)._rules_type.from_record(
                states, actions, record, baseline, allowed
            )
            return cls.from_record(rules, metadata, arrays)

    def to_record(self) -> Record:
        table = self._table
        arrays = {"states": table.states, "kept": table.kept, "matters": table.matters}
        facts = Objective(self.horizon).to_record() | {"ties": self._ties}
        return facts, arrays | {"scores": self._scores}

    @classmethod
    def from_record(cls, rules: Rules, metadata: Any, arrays: Any) -> "Policy":
        horizon = Objective.from_record(metadata).horizon
        if is_infinite(horizon) and rules.states.is_measured:
            raise InputError("it has measurements, but no horizon")
        ties = None if metadata["ties"] is None else checks.seed(metadata["ties"])
        return cls._kind(rules.states)._restored(rules, horizon, ties, metadata, arrays)

    @classmethod
    def _restored(
        cls, rules: Rules, horizon: int, ties: int | None, metadata: Any, arrays: Any
    ) -> "Policy":
        states, variables = rules.states.checked_codes(arrays["states"]), len(rules.states.sizes)
        kept, matters = (arrays[name].reshape(variables) != 0 for name in ("kept", "matters"))
        scores = checks.floats("scores", arrays["scores"])
        if (
            scores.shape != (_layers(horizon), len(states), rules.actions.size)
            or np.isnan(scores).any()
        ):
            raise InputError("its scores do not match its states")
        if (np.diff(states) <= 0).any():
            raise InputError("its states are out of order")
        return cls(rules, horizon, Table(rules.states, states, kept, matters), scores, ties)

    def _step(self, step: int) -> int:
        return checks.integer("step", step, 0, min(self.horizon - 1, LAST_STEP))

    def _listed(self) -> list[Any]:
        size = self._rules.states.size
        return list(range(size) if size <= MOST_LISTED // 10 else self._table.states.tolist())

    def _along(self, variable: Variable) -> tuple[Any, ...]:
        """Its values on an axis of a map."""
        return variable.values

    def _middle(self, variable: Variable) -> Any:
        return variable.values[len(variable.values) // 2]

    def _without_data(self, states: list[Any]) -> Flags | None:
        """Which squares of a map to shade."""
        return None

    def _choices(self, step: int, states: Iterable[Any]) -> Iterator[tuple[Any, Any]]:
        """Leaves out the states that the user's functions treat as impossible."""
        for state in states:
            if self._rules.is_possible(state):
                yield state, self.choose(step, state)

    def __repr__(self) -> str:
        states, actions = (
            ", ".join(space.names) for space in (self._rules.states, self._rules.actions)
        )
        return f"Policy({states} -> {actions}, horizon={self.horizon})"


def _layers(horizon: Steps) -> int:
    return 1 if is_infinite(horizon) else int(horizon)


def _distinct(names: list[str]) -> list[str]:
    """A part of the action may have a variable's name."""
    header: list[str] = []
    for name in names:
        while name in header:
            name += "'"
        header.append(name)
    return header
