"""What a policy maximises: over how many steps, with what discount, in total or on average."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.base.errors import InputError

# An int, or math.inf. Typed so that code written for episodes, as `range(horizon)`, still checks.
Steps: TypeAlias = int | Any
Kind = Literal["finite", "discounted", "average", "total"]


@dataclass(frozen=True)
class Objective:
    """A horizon with a discount, or the long-run average. Build one with `checked`.

    Attributes:
        horizon: The steps in an episode, or `math.inf`.
        discount: What a reward one step later is worth, from 0 to 1.
        average: Whether the long-run reward a step counts. The horizon is then infinite.
    """

    horizon: Steps
    discount: float = 1.0
    average: bool = False

    @classmethod
    def checked(cls, horizon: Any, discount: Any = None, average: Any = False) -> "Objective":
        """Return the objective of a user's arguments."""
        average = checks.flag("average", average)
        discount = 1.0 if discount is None else checks.number("discount", discount, 0, 1)
        horizon = checked_horizon(implied_horizon(horizon, average))
        if average and discount != 1:
            raise InputError(f"give an average or a discount, not both: discount is {discount}")
        return cls(horizon, discount, average)

    def changed(
        self, horizon: Any = None, discount: Any = None, average: bool | None = None
    ) -> "Objective":
        """Return it with the parts that are not None replaced. What they rule out gives way."""
        if average is None:
            average = (
                self.average and discount is None and (horizon is None or is_infinite(horizon))
            )
        if checks.flag("average", average):
            return self.checked(horizon, discount, True)
        return self.checked(
            self.horizon if horizon is None else horizon,
            self.discount if discount is None else discount,
        )

    @property
    def infinite(self) -> bool:
        return is_infinite(self.horizon)

    @property
    def plain(self) -> bool:
        """Whether it is the undiscounted sum over a finite horizon."""
        return not self.infinite and self.discount == 1

    @property
    def unit(self) -> Literal["episode", "step"]:
        """What a run is counted in."""
        return "step" if self.infinite else "episode"

    @property
    def kind(self) -> Kind:
        """`"finite"` may have a discount. `"total"` is the sum until a terminal outcome."""
        if not self.infinite:
            return "finite"
        return "average" if self.average else "total" if self.discount == 1 else "discounted"

    def to_record(self) -> dict[str, Any]:
        """Return it as JSON, which has no infinity. A plain objective has only its horizon."""
        record: dict[str, Any] = {"horizon": "inf" if self.infinite else self.horizon}
        if self.discount != 1:
            record["discount"] = self.discount
        if self.average:
            record["average"] = True
        return record

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "Objective":
        """Undo `to_record`. Other keys are ignored."""
        horizon = math.inf if record["horizon"] == "inf" else record["horizon"]
        return cls.checked(horizon, record.get("discount"), record.get("average", False))

    def __str__(self) -> str:
        if self.kind in ("average", "total"):
            return "no horizon, " + ("average reward" if self.average else "total until the end")
        steps = "no horizon" if self.infinite else f"horizon {self.horizon:,}"
        return steps if self.plain else f"{steps}, discount {self.discount}"


def is_infinite(horizon: Any) -> bool:
    return isinstance(horizon, float) and horizon == math.inf


def implied_horizon(value: Any, average: Any) -> Any:
    """An average needs no horizon, since it can have only one."""
    if average is None or not checks.flag("average", average):
        return value
    if value is not None and not is_infinite(value):
        raise InputError(f"an average needs an infinite horizon, but horizon is {value!r}")
    return math.inf


def checked_horizon(value: Any) -> Steps:
    return math.inf if is_infinite(value) else checks.integer("horizon", value, 1, limits.HORIZON)
