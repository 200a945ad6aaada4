"""All that an advisor has seen and borrowed, and the plans that follow from it."""

from dataclasses import dataclass

import numpy as np

from bayes_ucbvi.advisor import plans, rough
from bayes_ucbvi.advisor.evidence import Basis, Evidence, Hopes, gather
from bayes_ucbvi.advisor.explorer import Explorer
from bayes_ucbvi.advisor.forecast import Budget, Forecast, forecast
from bayes_ucbvi.advisor.policy import Policy
from bayes_ucbvi.advisor.rough import Rough
from bayes_ucbvi.advisor.rows import Floats, Rows
from bayes_ucbvi.advisor.rules import Rules
from bayes_ucbvi.advisor.setting import LAST_STEP, Setting
from bayes_ucbvi.advisor.structure.columns import Variables
from bayes_ucbvi.advisor.structure.model import Model
from bayes_ucbvi.advisor.trial_plan import TrialPlan
from bayes_ucbvi.advisor.variables import Codes
from bayes_ucbvi.base import limits
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.base.forks import cached_property

MOST_CELLS = 2_000_000  # states seen, times actions

_TO_EXPLORE = Budget(cells=20_000, outcomes=200_000, widest=48)
_TO_RECOMMEND = Budget(cells=100_000, outcomes=1_500_000, widest=256)
_BYTES_AN_OUTCOME = 200
_BEYOND = 0.5  # of the spread of the rewards seen: how much more an unseen one may pay
_BOLDER = 4.0  # steps for each cell, at which that has doubled
_FURTHEST = 2.0
_BELIEVED = 0.1  # the share at which a source's rewards count as seen
_GROWTH = 1.15  # of the data, between fits
_PROBED = 24  # states, on which the function `allowed` is tried with other values
_AHEAD = 100  # steps that are foreseen, where there is no horizon
_SMALL = 5000  # rows, up to which every surprise is worth a new fit


@dataclass(frozen=True, eq=False)
class Knowledge:
    """A model of `rows`. Plans may take later rows too, which count in their own cells."""

    setting: Setting
    variables: Variables
    rows: Rows
    sources: tuple[Rough, ...]

    @cached_property
    def model(self) -> Model | None:
        rows = self.setting.evidence(self.rows)
        if not rows.size:
            return None
        return Model(self.variables, rows, _limiting(self.setting.rules, np.unique(rows.state)))

    @cached_property
    def shares(self) -> Floats:
        return rough.shares(self.model, self.sources)

    def is_outdated_by(self, rows: Rows) -> bool:
        """Whether `rows`, which begin with its own, call for a new fit."""
        new = rows.take(slice(self.rows.size, None))
        if self.model is None or not new.size:
            return bool(new.size)
        remembered = self.setting.remembered(self.rows.size)
        if remembered + new.size >= _GROWTH * remembered:
            return True
        if (self._to_explore.table.find(np.append(new.state, new.next_state)) < 0).any():
            return True
        if rows.size > _SMALL and new.size < 0.03 * self.setting.remembered(rows.size):
            return False
        at_limit = new.step + 1 == self.setting.horizon
        return self.model.is_surprised_by(new.take(~(new.terminated & at_limit)))

    def explore(self, rows: Rows, seeds: list[int]) -> list[TrialPlan]:
        """A plan for each seed, to be played at the same time."""
        setting = self.setting
        if self.model is None and not self.sources:
            return [TrialPlan(Policy(setting.rules, setting.horizon, ties=seed)) for seed in seeds]
        starts, rows = self._starts(rows), setting.evidence(rows)
        return Explorer(setting, self._basis(self._to_explore, rows), rows).plans(seeds, starts)

    @cached_property
    def recommendation(self) -> Policy:
        setting = self.setting
        if self.model is None and (not self.sources or setting.rules.baseline is not None):
            return Policy(setting.rules.snapshot(), setting.horizon)
        rows = setting.evidence(self.rows)
        basis = self._basis(self._forecast(_TO_RECOMMEND), rows)
        return self._cautious(basis, gather(basis, rows, exploring=False))

    def _cautious(self, basis: Basis, evidence: Evidence) -> Policy:
        setting, rules, found = self.setting, self.setting.rules.snapshot(), basis.forecast
        states = found.table.states
        available = rules.table(
            states, rules.masks.safe(states) if found.table.kept.all() else None
        )
        rule = None if rules.baseline is None else rules.rule_table(states, available)
        q = plans.cautious(setting, found, evidence, available, rule, basis.episodes)
        return Policy(rules, setting.horizon, found.table, q)

    @cached_property
    def _to_explore(self) -> Forecast:
        return self._forecast(_TO_EXPLORE)

    def _seen(self, budget: Budget) -> Codes:
        """The states, if a plan of them fits."""
        setting, rows = self.setting, self.rows
        seen = np.unique(np.concatenate([rows.state, rows.next_state, self._starts(rows)]))
        cells = len(seen) * setting.actions.size
        if cells > MOST_CELLS:
            taken = [len(np.unique(digits)) for digits in setting.states.digits(seen)]
            raise InputError(
                f"{len(seen):,} states have been seen, which with {setting.actions.size} actions "
                f"pass the limit of {MOST_CELLS:,} pairs: {setting.states.what_to_coarsen(taken)}"
            )
        cells = min(cells + budget.cells, setting.states.size * setting.actions.size)
        size = cells * (_BYTES_AN_OUTCOME * budget.width(cells) + 16 * setting.layers)
        limits.require_memory(f"a plan of {setting.layers:,} steps for {cells:,} pairs", size)
        return seen

    def _forecast(self, budget: Budget) -> Forecast:
        setting, seen = self.setting, self._seen(budget)
        ahead = _AHEAD if setting.objective.infinite else setting.horizon
        best = None if setting.reward_range is None else setting.reward_range[1]
        return forecast(self.model, self.sources, setting.rules, seen, ahead, best, budget)

    def _starts(self, rows: Rows) -> Codes:
        starts = rows.state[rows.step == rows.step.min(initial=LAST_STEP)]
        return starts if len(starts) else np.concatenate([s.starts for s in self.sources])

    def _hopes(self, rows: Rows, cells: int) -> Hopes:
        """A prize that has only come with an ending is not hoped for at every step."""
        beyond = min(_BEYOND * (1 + (rows.size / cells / _BOLDER) ** 4), _FURTHEST)
        for source, share in zip(self.sources, self.shares, strict=True):
            if share > _BELIEVED or not self.rows.size:
                rows = rows.then(source.rows)
        low, high = going_on = self.setting.plausible_rewards(rows.reward, beyond)
        usual = rows.reward[~rows.terminated]
        if len(usual) and rows.reward.max() > usual.max():
            going_on = low, float(min(high, usual.max() + beyond * np.ptp(usual)))
        return Hopes(going_on, (low, high))

    def _basis(self, found: Forecast, rows: Rows) -> Basis:
        episodes = max(
            float(np.count_nonzero(rows.step == 0)), rows.size / self.setting.episode_steps
        )
        return Basis(found, self.shares, self._hopes(rows, len(found.state)), episodes)


def _limiting(rules: Rules, seen: Codes) -> list[int]:
    """The variables that change what is allowed. Masks that vary may depend on any."""
    space, masks = rules.states, rules.masks.possible(seen)
    if (masks != masks[0]).any():
        return list(range(len(space.sizes)))
    if rules.allowed is None:
        return []
    some = seen[:: len(seen) // _PROBED + 1]
    digits, allowed, found = space.digits(some), rules.table(some), []
    for place, size in enumerate(space.sizes):
        others = np.unique(np.linspace(0, size - 1, _PROBED // 4).astype(np.int64))
        moved = (some + (other - digits[place]) * space.strides[place] for other in others)
        if any((rules.table(states) != allowed).any() for states in moved):
            found.append(place)
    return found
