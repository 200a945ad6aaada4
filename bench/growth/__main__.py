"""Run the cases, and rank their growth."""

import argparse
import inspect
import math
import warnings

from . import __doc__ as usage
from . import advice, tabular
from .measuring import calls_of, forked, least_cost

CASES = {case.__name__: case for case in (*tabular.CASES, *advice.CASES)}
LEAST = 0.002, 2.0  # seconds and megabytes, under which a reading is noise
ALLOWED = 15, 12


def measure(case, sizes, wanted):
    with calls_of(case, sizes, wanted) as calls:
        return {name: least_cost(call) for name, call in calls.items()}


def growth(case, axes, wanted):
    """Yield a row for each call and axis: how far past what is allowed, and its line."""
    with calls_of(case, {}, wanted) as calls:
        for call in calls.values():  # so that no import is timed
            call()
    usual = forked(lambda: measure(case, {}, wanted))
    for axis, size in inspect.signature(case).parameters.items():
        if axes and axis not in axes:
            continue
        found = forked(lambda sizes={axis: 10 * size.default}: measure(case, sizes, wanted))
        for call, small in usual.items():
            large = found if isinstance(found, str) else found[call]
            name = f"{case.__name__}: {call}, {axis} {size.default:,}"
            if isinstance(large, str):
                yield 1 if large.startswith("refused") else math.inf, f"{name:64} {large}"
                continue
            ratios = [b / max(a, least) for a, b, least in zip(small, large, LEAST, strict=True)]
            yield (
                max(ratio / allowed for ratio, allowed in zip(ratios, ALLOWED, strict=True)),
                f"{name:64} {small[0]:7.3f} s {large[0]:7.3f} s {ratios[0]:6.1f}x"
                f" {small[1]:5.0f} MB {large[1]:5.0f} MB {ratios[1]:5.1f}x",
            )


def main():
    parser = argparse.ArgumentParser(description=usage)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--axes", nargs="+")
    parser.add_argument("--calls", nargs="+", default=[""])
    parser.add_argument("--rows", type=int, default=40)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    rows = [r for name in options.cases for r in growth(CASES[name], options.axes, options.calls)]
    print(*(line for _, line in sorted(rows, reverse=True)[: options.rows]), sep="\n")
    print(f"{sum(excess > 1 for excess, _ in rows)} of {len(rows)} grow by more than {ALLOWED}")


main()
