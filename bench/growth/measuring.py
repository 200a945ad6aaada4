"""Each call is timed in a forked process, so that it finds no cache warm and has its own peak."""

import contextlib
import ctypes
import os
import pickle
import re
import resource
import tempfile
import time
import traceback
from pathlib import Path

import bayes_ucbvi as bu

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


def cost(call, may_refuse=False):
    """Return the CPU seconds, and the peak memory beside the inputs and the libraries' code."""
    ctypes.CDLL(None).malloc_trim(0)  # or it would reuse freed memory unseen
    Path("/proc/self/clear_refs").write_text("5")  # the peak so far
    before, began = megabytes("RssAnon"), time.process_time()
    with contextlib.suppress(bu.InputError) if may_refuse else contextlib.nullcontext():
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
