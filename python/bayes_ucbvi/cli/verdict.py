"""The verdict on a change, its gain and its steps, as `advise` prints them."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from bayes_ucbvi.cli import common
from bayes_ucbvi.report.findings import spelled

if TYPE_CHECKING:
    from bayes_ucbvi.evaluation.change import Change

_SHOWN = 10
_MEANINGS = {
    "switch": "the changes below beat current practice",
    "keep": "no policy plausibly beats current practice by more than the margin",
    "undecided": "the log shows no sure gain, and does not rule one out",
}


def as_json(change: "Change | None", changes: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    names = "verdict", "gain", "headroom", "margin"
    return {name: change and getattr(change, name) for name in names} | {"changes": changes}


def print_verdict(
    change: "Change", changes: Sequence[Mapping[str, Any]], level: float, per: str = "an episode"
) -> None:
    """Each change has `state`, `from`, `to` and `worth`, and maybe `step` and new `shares`."""
    low, high = change.gain
    gain = f"{low:.4g} to {high:.4g} {per} over current practice ({100 * level:g}% sure)"
    common.print_facts(
        {
            "verdict": f"{change.verdict}: {_MEANINGS[change.verdict]}",
            "gain": gain if changes else "none found",
            "headroom": f"the best policy could earn up to {change.headroom:.4g} more",
            "margin": f"{change.margin:.4g}, a gain too small to matter",
        }
    )
    if not changes:
        return
    print()
    when = ["step"] if "step" in changes[0] else []
    rows = (
        (
            *(str(each[name]) for name in when),
            *map(str, each["state"].values()),
            spelled(each["from"]),
            spelled(each.get("shares", {each["to"]: 1})),
            each["worth"],
        )
        for each in changes[:_SHOWN]
    )
    title = "Changes" if change.verdict == "switch" else "Changes that may help"
    common.print_table(title, [*when, *changes[0]["state"], "from", "to", "worth"], rows)
    if len(changes) > _SHOWN:
        print(f"and {len(changes) - _SHOWN:,} more, which --json lists")
