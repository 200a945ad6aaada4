"""How one variable moves: smoothly and with noise, or by a jump between a few values."""

import numpy as np

from bayes_ucbvi.advisor.measured.forest import Forest
from bayes_ucbvi.advisor.rows import Flags, Floats
from bayes_ucbvi.advisor.variables import Variable

_MOST_CLASSES = 12
_MOST_LEVELS = 8  # of a measurement that is taken for a switch
_ROWS_A_LEVEL = 10
_RARE = 0.1  # of the rows


class Drift:
    """A change by any amount, which stops at the variable's ends or wraps around them.

    An extreme that has been met from more places than any other value is taken for an end.
    """

    def __init__(self, variable: Variable, period: float, before: Floats, after: Floats) -> None:
        real, least, most = variable.real, after.min(), after.max()
        self._period, self._whole = period, real is None
        self._low: float = real.low if real else 0
        self._high: float = real.high if real else len(variable.values) - 1
        if not period:
            self._low = min(self._low, least, before.min())
            self._high = max(self._high, most, before.max())
        if real and not period:
            moves = np.unique(after + 1j * before).real
            starts = np.unique(moves, return_counts=True)[1]  # of each value arrived at
            piled = 2 + starts[1:-1].max(initial=0)
            self._low = least if starts[0] >= piled else self._low
            self._high = most if starts[-1] >= piled else self._high
        at_end = (after == least) | (after == most)
        # Where an end stopped the change, a row says little about the smooth part.
        self.stopped: Flags = at_end & (not period and at_end.mean() < _RARE)

    def change(self, before: Floats, after: Floats) -> Floats:
        change = after - before
        return change - self._period * np.round(change / self._period) if self._period else change

    def within_ends(self, values: Floats) -> Floats:
        if self._period:
            return (values - self._low) % self._period + self._low
        return values.clip(self._low, self._high)

    def settle(self, values: Floats, uniform: Floats) -> Floats:
        """As values that the variable can take. Rounding keeps the mean."""
        return self.within_ends(np.floor(values + uniform) if self._whole else values)


class Jump:
    """The next of a few levels, or the count of levels moved, whichever is the more regular."""

    def __init__(self, levels: Floats, before: Floats, after: Floats) -> None:
        self._levels = levels
        arrived = levels.searchsorted(after)
        moved = arrived - levels.searchsorted(before)
        self._relative = len(levels) > 2 and _entropy(moved) < _entropy(arrived)
        self.labels = moved if self._relative else arrived

    @classmethod
    def of(cls, variable: Variable, before: Floats, after: Floats) -> "Jump | None":
        """None where the variable is better taken to drift."""
        if variable.real is None:
            jump = cls(np.arange(float(len(variable.values))), before, after)
            few = len(np.unique(jump.labels)) <= _MOST_CLASSES
            return jump if few or not variable.numeric else None
        levels = np.unique([before, after])
        few = len(levels) <= min(_MOST_LEVELS, len(after) / _ROWS_A_LEVEL)
        return cls(levels, before, after) if few else None

    def fit(self, inputs: Floats, rows: np.ndarray, rng: np.random.Generator) -> None:
        self.forest = Forest(inputs[rows], self.labels[rows], rng)

    def draw(self, inputs: Floats, before: Floats, uniform: Floats) -> tuple[Floats, Floats]:
        """A next value for each of `uniform`, `(rows, draws)`, and its weight.

        Several draws favour the rarer classes, and their weights undo that.
        """
        chances, draws = self.forest(inputs), uniform.shape[1]
        favoured = (np.sqrt(chances) if draws > 1 else chances).cumsum(1)
        drawn = (uniform[..., None] * favoured[:, None, -1:] >= favoured[:, None, :-1]).sum(2)
        alike = (drawn[:, :, None] == drawn[:, None]).sum(2)
        weight = np.take_along_axis(chances, drawn, 1) / alike
        level = self.forest.classes[drawn]
        if self._relative:
            level = level + self._levels.searchsorted(before)[:, None]
        return self._levels[level.clip(0, len(self._levels) - 1)], weight


def _entropy(labels: np.ndarray) -> float:
    shares = np.unique(labels, return_counts=True)[1] / len(labels)
    return float(-shares @ np.log(shares))
