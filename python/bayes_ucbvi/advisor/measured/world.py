"""A model as a world to plan in: the outcomes of any step, and how much each is worth."""

from typing import NamedTuple

import numpy as np

from bayes_ucbvi.advisor.measured.frame import FEW_VALUES
from bayes_ucbvi.advisor.measured.influence import Influence
from bayes_ucbvi.advisor.measured.model import Model
from bayes_ucbvi.advisor.measured.points import Points, spread_out
from bayes_ucbvi.advisor.measured.surface import Surface
from bayes_ucbvi.advisor.rows import Floats

_SEEN = 6000  # states kept to say where the data is
_NEAR = 8  # rows whose errors a step borrows
_REACH = 0.35  # deviations from the data, at which a prediction is worth one visit
_USUAL_GAPS = 1.5  # or so many of the gaps between passes, where the data is sparser
_SAME_PASS = 7  # rows apart
_ACTION_GAP = 0.3  # beside the same difference in a state
_UNNEEDED = 0.05  # the same, for a variable with no bearing on the return
_UNSTEERED = 0.25  # the same, in judging how well a place is known, for one that no action moves
_SMALL_ERROR = 0.005  # of the variance
_UNTRIED = 0.01  # visits: other actions say next to nothing of one that was never taken
_MOST_WEIGHT = 1e5


class Outcomes(NamedTuple):
    """Each is `(steps, draws)`, but for the last."""

    after: Floats  # with a last axis of variables
    chance: Floats
    reward: Floats
    ends: Floats  # the chance that this outcome ends the episode
    prize: Floats  # what more it then pays
    weight: Floats  # in visits, for each step


class World:
    """A step borrows the errors of the rows nearest to it: their spread as its noise, and as much
    of their mean as has proved to carry over from row to row.
    """

    def __init__(self, model: Model, trust: Floats, rng: np.random.Generator) -> None:
        """`trust` is what a row of each origin counts for."""
        self.model, rows = model, model.rows
        self.influence = Influence.of(model, rng)
        self.metric = model.frame.weighted(np.where(self.influence.needed, 1, _UNNEEDED))
        states = np.vstack([rows.next_state, rows.state])
        kept = spread_out(self.metric(states), _SEEN, rng)
        variables, periods = model.frame.space.variables, model.frame.periods
        # No plan can seek or avoid a set point or the weather, so doubt of those only misleads it.
        given = ~self.influence.steered & [variable.real is not None for variable in variables]
        self._doubt = self.metric.weighted(np.where(given & ~given.all(), _UNSTEERED, 1))
        self.seen, self._seen = states[kept], Points(self._doubt(states[kept]))
        self._seen_trust = trust[np.tile(model.origin, 2)[kept]]
        measured = [i for i in model.drifts if variables[i].real and not periods[i]]
        self._surface = Surface(self.seen, measured)
        first = rows.step == rows.step[model.origin == 0].min()
        self.starts = rows.state[first]
        here = self.metric(rows.state)
        self.stride = float(np.median(np.linalg.norm(self.metric(rows.next_state) - here, axis=1)))
        gap = _usual_gap(here)
        self.reach = max(_REACH, _USUAL_GAPS * gap)

        sample, origin = rows.take(model.sample), model.origin[model.sample]
        cells = self._cells(sample.state, sample.action)
        self._uses = {  # of each value of each listed part of the action
            place: np.bincount(
                rows.action[:, place].astype(np.int64), trust[model.origin], len(part.values)
            )
            for place, part in enumerate(model.action_frame.space.variables)
            if part.real is None and (len(part.values) <= FEW_VALUES or not part.numeric)
        }
        self._rows, self._row_trust = Points(cells), trust[origin]
        inflation = [min(smooth.inflation, 2) for smooth in model.smooth]
        self._errors = model.errors(sample, origin) * inflation
        noise = np.array([smooth.error for smooth in model.smooth])
        unexplained = np.divide(noise, model.variances, 0 * noise, where=model.variances > 0)
        # Where the errors are small, their mean would only roughen a smooth model.
        self._carried = self._share_carried(cells, model.sample) * (unexplained > _SMALL_ERROR)
        needed, unexplained[-1] = self.influence.needed, model.pay.unexplained
        self.skill = 1 / np.clip(unexplained[[*needed[list(model.drifts)], True]].max(), 1e-3, 1)
        spans = states.var(0)[list(model.drifts)] + 1e-300
        blur = np.sqrt((noise[:-1] / spans) @ needed[list(model.drifts)])
        jumps = any(jump.forest.is_noisy and needed[i] for i, jump in model.jumps.items())
        self.is_noisy = jumps or bool(blur > max(0.04, 0.3 * gap))

    def _cells(self, states: Floats, actions: Floats) -> Floats:
        return np.hstack([self._doubt(states), _ACTION_GAP * self.model.action_frame(actions)])

    def _share_carried(self, cells: Floats, places: np.ndarray) -> Floats:
        """The slope of each row's error on the mean error of its neighbours from other passes."""
        found = self._rows.nearest(cells, _NEAR + 1)[0]
        other = np.abs(places[found] - places[:, None]) > _SAME_PASS
        near = np.einsum("nk,nko->no", other, self._errors[found]) / _NEAR
        return np.asarray(((near * self._errors).sum(0) / ((near**2).sum(0) + 1e-300)).clip(0, 1))

    def familiarity(self, states: Floats) -> Floats:
        """In visits: it falls as the fourth power of the distance from the states seen."""
        found, squares = self._seen.nearest(self._doubt(states), 1)
        return self._weight(squares[:, 0]) * self._seen_trust[found[:, 0]]

    def _weight(self, squares: np.ndarray) -> Floats:
        return np.asarray(1 / ((squares.astype(float) / self.reach**2) ** 2 + 1 / _MOST_WEIGHT))

    def outcomes_on_grid(
        self, states: Floats, grid: Floats, draws: int, rng: np.random.Generator
    ) -> Outcomes:
        """For each state with each action. A state's actions share their luck."""
        luck = _stratified((states.shape[1], len(states), draws), rng).repeat(len(grid), axis=1)
        steps = states.repeat(len(grid), axis=0), np.tile(grid, (len(states), 1))
        return self._outcomes(*steps, self.model.means_on_grid(states), luck, None)

    def step(self, states: Floats, actions: Floats, luck: Floats) -> Outcomes:
        """One outcome for each state, from `luck`, `(variables + 1, states)` uniform numbers."""
        means = self.model.means(self.model.inputs(states, actions))
        return self._outcomes(states, actions, means, luck[1:, :, None], luck[0])

    def _outcomes(
        self, states: Floats, actions: Floats, means: Floats, luck: Floats, pick: Floats | None
    ) -> Outcomes:
        model, (count, draws) = self.model, luck.shape[1:]
        found, squares = self._rows.nearest(self._cells(states, actions), _NEAR)
        errors = self._errors[found]
        near = errors.mean(1)
        means = means + near * self._carried
        after, chance = np.empty((count, draws, states.shape[1])), np.ones((count, draws))
        inputs = model.inputs(states, actions) if model.jumps else states
        for place, jump in model.jumps.items():
            after[..., place], weight = jump.draw(inputs, states[:, place], luck[place])
            chance *= weight + 1e-12
        chance /= chance.sum(1, keepdims=True)
        if pick is None:
            noise = errors[:, np.arange(draws) % errors.shape[1]]
            noise = noise - np.einsum("nd,ndo->no", chance, noise)[:, None]
            noise *= np.sqrt(draws / max(draws - 1, 1))
        else:
            picked = errors[np.arange(count), (pick * errors.shape[1]).astype(np.int64)]
            noise = (picked - near)[:, None] * self.is_noisy
        for column, place in enumerate(model.drifts):
            after[..., place] = (states[:, place] + means[:, column])[:, None] + noise[..., column]
        after = self._surface.nearest(after.reshape(count * draws, -1)).reshape(after.shape)
        for place, drift in model.drifts.items():
            after[..., place] = drift.settle(after[..., place], luck[place])
        ends, prize = model.ending(after.reshape(count * draws, -1), actions.repeat(draws, axis=0))
        reward = np.broadcast_to(means[:, -1:], chance.shape)
        tried = self._weight(squares.mean(1)) * self._row_trust[found].mean(1) * self.skill
        for place, uses in self._uses.items():
            tried = np.minimum(tried, _UNTRIED + uses[actions[:, place].astype(np.int64)] ** 3)
        weight = np.minimum(self.familiarity(after[:, 0]), tried).clip(1e-6)
        ends, prize = ends.reshape(-1, draws), prize.reshape(-1, draws)
        return Outcomes(after, chance, reward, ends, prize, weight)


def _usual_gap(states: Floats) -> float:
    """The median distance from a state to the nearest of another pass."""
    places = np.arange(0, len(states), len(states) // 1000 + 1)
    found, squares = Points(states).nearest(states[places], 2 * _SAME_PASS + 2)
    other = np.abs(found - places[:, None]) > _SAME_PASS
    return float(np.sqrt(np.median(np.where(other, squares, squares[:, -1:]).min(1))))


def _stratified(shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
    """Uniform numbers, evenly spaced along the last axis and shuffled there."""
    even = (np.arange(shape[-1]) + rng.random((*shape[:-1], 1))) / shape[-1]
    return rng.permuted(even, axis=-1)
