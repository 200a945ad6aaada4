"""Each call is timed in a forked process, so that it finds no cache warm and has its own peak."""

import argparse
import contextlib
import ctypes
import inspect
import math
import os
import pickle
import re
import resource
import tempfile
import time
import traceback
import warnings
from pathlib import Path

import bayes_ucbvi as bu

from . import __doc__ as usage
from . import advice, tabular

CASES = {case.__name__: case for case in (*tabular.CASES, *advice.CASES)}
LEAST = 0.002, 2.0  # seconds and megabytes, under which a reading is noise
ALLOWED = 15, 12
PATIENCE = 90  # CPU seconds


def forked(work):
    """Return `work()` from a child, or why there is no answer."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        resource.setrlimit(resource.RLIMIT_CPU, (PATIENCE, PATIENCE))
        try:
            answer = work()
        except bu.InputError as error:
            answer = f"refused: {error}"
        except Exception:
            answer = traceback.format_exc()
        with os.fdopen(writing, "wb") as pipe:
            pickle.dump(answer, pipe)
        os._exit(0)
    os.close(writing)
    with os.fdopen(reading, "rb") as pipe:
        sent = pipe.read()
    os.waitpid(child, 0)
    return pickle.loads(sent) if sent else f"no answer in {PATIENCE} s"


def megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1e3


def cost(call):
    """Return the CPU seconds, and the peak memory beside the inputs and the libraries' code."""
    ctypes.CDLL(None).malloc_trim(0)  # or it would reuse freed memory unseen
    Path("/proc/self/clear_refs").write_text("5")  # the peak so far
    before, began = megabytes("RssAnon"), time.process_time()
    call()
    return time.process_time() - began, megabytes("VmHWM") - megabytes("RssFile") - before


def least_cost(call):
    costs = [forked(lambda: cost(call))]
    while not isinstance(costs[0], str) and len(costs) < 3 and costs[0][0] < 0.1:
        costs.append(forked(lambda: cost(call)))
    return min(costs)


@contextlib.contextmanager
def calls_of(case, sizes, wanted):
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        Path(os.devnull).open("w") as silence,
        contextlib.redirect_stdout(silence),
        contextlib.redirect_stderr(silence),
    ):
        yield {n: call for n, call in case(**sizes).items() if any(part in n for part in wanted)}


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
