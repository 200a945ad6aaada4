"""What a step leads to, pays and ends, learned from rows of measurements."""

from collections.abc import Sequence

import numpy as np

from bayes_ucbvi.advisor.measured.boundary import Boundary
from bayes_ucbvi.advisor.measured.forest import Forest
from bayes_ucbvi.advisor.measured.frame import Frame, periods_of
from bayes_ucbvi.advisor.measured.motions import Drift, Jump
from bayes_ucbvi.advisor.measured.pay import Pay
from bayes_ucbvi.advisor.measured.points import spread_out
from bayes_ucbvi.advisor.measured.smooth import Smooth
from bayes_ucbvi.advisor.measured.spaces import MeasuredSpace
from bayes_ucbvi.advisor.rows import Flags, Floats, Rows
from bayes_ucbvi.advisor.variables import Codes

_MOST_FITTED = 3000  # rows, the most spread out
_MOST_ENDINGS = 600
_STEADY = 0.01  # of its change a step, within which a variable is a clock
_UNFORESEEN = 0.8  # of a variable's variance


class Model:
    """Borrowed rows are fitted beside the real ones, with an input that says where each is from.

    So what they share is pooled, and where they differ the real rows speak for the real task.
    """

    def __init__(
        self,
        states: MeasuredSpace,
        actions: MeasuredSpace,
        groups: Sequence[Rows],
        rng: np.random.Generator,
    ) -> None:
        """It predicts for the first of `groups`."""
        self.rows = rows = Rows._make(map(np.concatenate, zip(*groups, strict=True)))
        self.origin = np.repeat(np.arange(len(groups)), [group.size for group in groups])
        self._origins = np.eye(len(groups))[:, 1:]
        periods = periods_of(states, rows.state, rows.next_state)
        self.frame = Frame.of(states, np.vstack([rows.state, rows.next_state]), periods)
        self.action_frame = Frame.of(actions, actions.grid)
        self._grid = self.action_frame(actions.grid)
        self.drifts: dict[int, Drift] = {}  # by variable
        self.jumps: dict[int, Jump] = {}
        for place, variable in enumerate(states.variables):
            moves = rows.state[:, place], rows.next_state[:, place]
            if jump := Jump.of(variable, *moves):
                self.jumps[place] = jump
            else:
                self.drifts[place] = Drift(variable, periods[place], *moves)

        inputs = self.inputs(rows.state, rows.action, self.origin)
        self.sample = self._sample(inputs, rng)
        going_on = _or_all(self.sample, ~rows.terminated)
        stopped = np.any([rows.terminated, *(d.stopped for d in self.drifts.values())], axis=0)
        free, targets = _or_all(self.sample, ~stopped), self.targets(rows)
        # The change of each drift, then the reward of a step that goes on.
        self._width = inputs.shape[1] - self._grid.shape[1]  # the inputs before the action's
        self.pay = Pay(inputs, rows.reward, going_on, self._width, rng)
        self.smooth: list[Smooth | Pay] = [
            *(Smooth(inputs[free], target[free]) for target in targets.T[:-1]),
            self.pay,
        ]
        self.variances = targets[going_on].var(0)
        for jump in self.jumps.values():
            jump.fit(inputs, going_on, rng)
        self.endings: Boundary | Forest | None = None
        self.prizes = 0.0, 0.0  # the least and the most that an ending has paid over a usual step
        if rows.terminated.any():
            self._fit_endings(inputs, rng)

    def _sample(self, inputs: Floats, rng: np.random.Generator) -> Codes:
        """Each origin's rows, most spread out first. The real ones come twice as often."""
        chosen, ranks, count = [], [], len(self._origins)
        for origin in range(count):
            places = np.flatnonzero(self.origin == origin)
            most = _MOST_FITTED // (count if origin else 1)
            chosen.append(places[spread_out(inputs[places], most, rng, twins=True)])
            ranks.append(np.arange(len(chosen[-1])) * (2 if origin else 1))
        return np.concatenate(chosen)[np.concatenate(ranks).argsort(kind="stable")]

    def _fit_endings(self, inputs: Floats, rng: np.random.Generator) -> None:
        """From the state arrived in. What an ending pays is learned as more than a usual step."""
        rows = self.rows
        ends = rng.permutation(np.flatnonzero(rows.terminated))[:_MOST_ENDINGS]
        arrivals = self.inputs(rows.next_state, rows.action, self.origin)
        self.near_ends = np.union1d(ends, np.maximum(ends - 1, 0))
        used = np.union1d(self.sample, self.near_ends)
        width = self._width
        lasting = np.ones(width, np.bool_)
        lasting[: len(self.frame.owners)] = ~self._bystanders()[self.frame.owners]
        self.endings = None
        for kept in [lasting] * bool(0 < lasting.sum() < width) + [np.ones(width, np.bool_)]:
            given = arrivals[used], rows.terminated[used], np.flatnonzero(kept)
            self.endings = self.endings or Boundary.parting(*given)
        if self.endings is None:
            self.endings = forest = Forest(arrivals[used], rows.terminated[used], rng)
            fair = self.sample  # more endings than their share would raise the chance of one
            if forest.is_noisy and len(fair) < len(used) and rows.terminated[fair].any():
                self.endings = Forest(arrivals[fair], rows.terminated[fair], rng)
        extra = rows.reward[ends] - self.pay(inputs[ends])
        self._prize, self.prizes = Smooth(arrivals[ends], extra), (extra.min(), extra.max())

    def _bystanders(self) -> Flags:
        """The variables drawn afresh at each step, and those that only count the steps. A few
        endings are easily laid to them.
        """
        found = np.zeros(self.rows.state.shape[1], np.bool_)
        for place, smooth in zip(self.drifts, self.smooth, strict=False):
            before, after = self.rows.state[:, place], self.rows.next_state[:, place]
            counts = np.ptp(after - before) < _STEADY * np.abs(after - before).min()
            found[place] = counts or smooth.error > _UNFORESEEN * after.var()
        return found

    def inputs(self, states: Floats, actions: Floats, origin: Codes | None = None) -> Floats:
        origins = self._origins[np.zeros(len(states), np.int64) if origin is None else origin]
        return np.hstack([self.frame(states), origins, self.action_frame(actions)])

    def targets(self, rows: Rows) -> Floats:
        """What `smooth` predicts, as it was."""
        changes = (
            d.change(rows.state[:, i], rows.next_state[:, i]) for i, d in self.drifts.items()
        )
        return np.column_stack([*changes, rows.reward])

    def means(self, inputs: Floats) -> Floats:
        return np.column_stack([smooth(inputs) for smooth in self.smooth])

    def means_on_grid(self, states: Floats) -> Floats:
        """`means` for each state with each action, which share most of the work."""
        firsts = np.hstack([self.frame(states), self._origins[np.zeros(len(states), np.int64)]])
        return np.column_stack([s.crossed(firsts, self._grid).ravel() for s in self.smooth])

    def errors(self, rows: Rows, origin: Codes | None = None) -> Floats:
        """`targets`, less what is predicted. An ending says nothing of a usual step's reward."""
        means = self.means(self.inputs(rows.state, rows.action, origin))
        for column, (place, drift) in enumerate(self.drifts.items()):
            before = rows.state[:, place]
            means[:, column] = drift.change(before, drift.within_ends(before + means[:, column]))
        means[:, -1] = np.where(rows.terminated, rows.reward, means[:, -1])
        return self.targets(rows) - means

    def ending(self, after: Floats, actions: Floats) -> tuple[Floats, Floats]:
        """The chance that arriving ends the episode, and what more that pays."""
        chance, prize = np.zeros((2, len(after)))
        if self.endings is not None:
            inputs = self.inputs(after, actions)
            chance = self.endings(inputs)[:, -1]
            prize[chance > 0] = self._prize(inputs[chance > 0]).clip(*self.prizes)
        return chance, prize


def _or_all(places: Codes, wanted: np.ndarray) -> Codes:
    """The places wanted, unless they are too few to learn from."""
    return places[wanted[places]] if wanted[places].mean() > 0.2 else places
