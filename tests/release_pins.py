"""What a release promises, as data: its signatures, flags, seeded results and stored objects.

`python tests/release_pins.py FOLDER`, with a release installed, writes that release's pins.
"""

import hashlib
import importlib
import inspect
import json
import pickle
import re
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import typer

import bayes_ucbvi as bu
from bayes_ucbvi.cli import app
from oracles import ALGORITHMS as TODAY

# Under the names that the first release's pins have, its settings. The default's are added.
_CHANGED = "default", "sample, rising", "exact"
ALGORITHMS = {name: algorithm for name, algorithm in TODAY.items() if name != "told"}
ALGORITHMS |= {name: replace(TODAY[name], hope="told") for name in _CHANGED}
ALGORITHMS |= {f"{name}, seen": TODAY[name] for name in _CHANGED}

PACKAGES = ["bayes_ucbvi" + part for part in ("", ".envs", ".plots", ".study", ".deep")]
MADE_BY_THE_PACKAGE = r":(Change|Policy|Study|Result|Data|Interrupted)$|deep:Agent"
ALSO_PUBLIC = ["bayes_ucbvi.custom:Data"]


def find(path):
    module, name = path.split(":")
    return getattr(importlib.import_module(module), name)


def parameters(function):
    """`[name, kind, default]` for each parameter. A required one has the default None."""
    try:
        given = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return None
    return [[p.name, p.kind.name, None if p.default is p.empty else repr(p.default)] for p in given]


def members(thing):
    """The parameters of a function or class, under "", and those of its public members."""
    found = {"": parameters(thing)}
    if inspect.isclass(thing):
        fields = getattr(thing, "__dataclass_fields__", ())
        for name in {*dir(thing), *fields} - set(dir(KeyboardInterrupt)):
            if not name.startswith("_"):
                found[name] = parameters(getattr(thing, name, None))
    return found


def signatures(manual):
    """The public names, and their members, that the code in the text `manual` shows."""
    code = " ".join(re.findall(r"```.*?```|`[^`]+`", manual, re.DOTALL))
    shown = {"", *re.findall(r"(?<![\w-])(\w+)\(", code), *re.findall(r"\.(\w+)", code)}
    paths = list(ALSO_PUBLIC)
    for package in PACKAGES:
        names = importlib.import_module(package).__all__
        paths += [f"{package}:{name}" for name in names if name in shown]
    pins = {path: {k: v for k, v in members(find(path)).items() if k in shown} for path in paths}
    for path in filter(re.compile(MADE_BY_THE_PACKAGE).search, paths):
        del pins[path][""]
    return pins


def flags(command=None, words="bayes-ucbvi"):
    """For each command, the spellings of each flag or argument, and how it is read."""
    command = command or typer.main.get_command(app)
    pins = {
        words: {
            spelling if spelling.startswith("-") else f"argument {place}": {
                "required": p.required,
                "default": repr(p.default),
                "values": 0 if getattr(p, "is_flag", False) else p.nargs,
                "repeats": p.multiple,
            }
            for place, p in enumerate(command.params)
            for spelling in (*p.opts, *p.secondary_opts)
        }
    }
    for name, inner in getattr(command, "commands", {}).items():
        pins |= flags(inner, f"{words} {name}")
    return pins


def digest(*arrays):
    return hashlib.sha256(b"".join(np.asarray(a).tobytes() for a in arrays)).hexdigest()[:16]


def dyadic_model(staged):
    """Every number is a short binary fraction, so no library's rounding can change it."""
    cells = (5, 12, 3) if staged else (12, 3)
    mixed = np.arange(np.prod(cells) * 12).reshape(*cells, 12) ** 2 * 7919 % 1009
    chances = np.zeros(mixed.shape)
    np.put_along_axis(chances, mixed.argsort(kind="stable")[..., :3], [0.5, 0.375, 0.125], -1)
    available = mixed.reshape(-1, 12, 3, 12)[0, :, :, 1] % 5 + (np.arange(3) == 0) > 0
    start = [0.5, 0.5] + [0] * 10
    return bu.MDP(chances, mixed % 25 / 8 - 1, 5, start, terminal=[11], available=available)


def outcome(result):
    agent = result.agent
    return digest(result.regret, result.returns, agent.q_values, agent.visits, agent.recommend())


def noisy_agent(algorithm):
    """Many distinct rewards in a cell, which are merged, and data that no plan has seen."""
    agent = bu.Agent(algorithm, 12, 3, 5, (-1, 2), seed=5, available=dyadic_model(False).available)
    for row in range(1500):
        state = row * 7 % 2
        action = agent.act(row % 5, state)
        agent.observe(row % 5, state, action, row * 37 % 769 / 256 - 1, row % 3, row % 11 == 0)
    return agent


def results():
    """A digest of each kind of seeded result."""
    pins = {}
    models = {"rooms": bu.envs.five_rooms(), "pooled": dyadic_model(False)}
    models["staged"] = dyadic_model(True)
    for name, algorithm in ALGORITHMS.items():
        episodes = 5 if name.startswith("exact") else 120
        for title, mdp in models.items():
            pins[f"run: {name}, {title}"] = outcome(bu.run(mdp, algorithm, episodes, seed=3))
        told = bu.run(models["pooled"], algorithm, episodes, known_rewards=True, max_return=9)
        pins[f"run: {name}, known rewards"] = outcome(told)
        pins[f"agent: {name}"] = digest(noisy_agent(algorithm).q_values)
    agent = bu.run(models["pooled"], ALGORITHMS["default"], 50).agent
    pins["intervals"] = digest(agent.value_interval(draws=50), *agent.state_intervals(draws=50))
    won = np.arange(2) == 1
    chances = np.where(won, [[0.125], [0.03125]], [[0.875], [0.96875]])
    arms = bu.MDP.from_outcomes(0, [[0], [1]], 0, chances, won, horizon=1)
    pins["rare prizes"] = outcome(bu.run(arms, bu.BayesUCBVI(), 2000))
    pins["solve"] = digest(*(bu.solve(mdp).values for mdp in models.values()))
    pins["rvs"] = digest(bu.DirichletSum([0.001, 1, 30], [0, 1, 2]).rvs(1000, seed=1))
    return pins


def going_on(agent):
    return outcome(bu.run(dyadic_model(False), agent, 20))


def store(folder):
    """Agents as files, and an agent and algorithms as a pickle. Returns how the agents go on."""
    pins = {}
    for name in "default", "paper", "incremental", "psrl":
        agent = noisy_agent(ALGORITHMS[name])
        agent.save(folder / f"agent-{name}.npz")
        pins[name] = going_on(agent)
    agent = bu.run(dyadic_model(False), ALGORITHMS["default"], 30).agent
    (folder / "objects.pickle").write_bytes(
        pickle.dumps({"algorithms": ALGORITHMS, "agent": agent})
    )
    return pins | {"pickled": going_on(agent)}


if __name__ == "__main__":
    out = Path(sys.argv[1])
    manual = "".join(page.read_text() for page in Path("docs").rglob("*.md"))
    pinned = {"signatures": signatures(manual), "flags": flags(), "stored": store(out)}
    for title, pins in pinned.items():
        rows = ",\n".join(
            f"{json.dumps(k)}: {json.dumps(v, sort_keys=True)}" for k, v in pins.items()
        )
        (out / f"{title}.json").write_text(f"{{\n{rows}\n}}\n")
    path = out / f"results-{bu._core.RESULTS_VERSION}.json"
    path.write_text(json.dumps(results(), indent=0) + "\n")
