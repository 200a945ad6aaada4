"""A folder that release 0.1.0 wrote: seed 0 of each algorithm is finished, and seed 1 is begun."""

import json
import re
import shutil
from pathlib import Path

import numpy as np

import bayes_ucbvi as bu
from bayes_ucbvi.agents import experiment
from bayes_ucbvi.agents.algorithms import ALGORITHMS, named
from bayes_ucbvi.study import design, trials

PINS = Path(__file__).parents[1] / "data" / "released"
TRANSITIONS = [[[0.75, 0.25], [0.25, 0.75]], [[1, 0], [0.125, 0.875]]]
MODELS = {"m": bu.MDP(TRANSITIONS, [[0.25, 0], [0, 1]], horizon=4, layout="state-first")}
BUILT_IN = {
    "default": bu.BayesUCBVI(hope="told"),
    "incremental": bu.IncrBayesUCBVI(),
    "PSRL": bu.PSRL(),
}


def pinned(name):
    return json.loads((PINS / f"{name}.json").read_text())


def bonus(data, next_values, step, rng):
    return data.mean(next_values) + 1 / np.sqrt(1 + data.visits)


def test_it_goes_on_bit_for_bit_and_only_a_custom_algorithm_starts_again(
    tmp_path, monkeypatch, capsys
):
    folder, asked, run = shutil.copytree(PINS / "study", tmp_path / "study"), [], experiment.run

    def recorded(mdp, algorithm, episodes, seed, **options):
        asked.append((seed, episodes))
        return run(mdp, algorithm, episodes, seed, **options)

    monkeypatch.setattr(experiment, "run", recorded)
    files, whole = set(folder.glob("runs/*")), pinned("study")
    assert bu.Study.load(folder, partial=True).algorithms == tuple(whole)
    arguments = MODELS, BUILT_IN | {"mine": bu.Custom(bonus)}, 20, 2, folder
    study = bu.compare(*arguments, workers=1)
    assert re.search(r"settings of mine on m changed.*study-1\.npz", capsys.readouterr().err)
    assert asked == [(0, 20), (1, 12), (1, 12), (1, 12), (1, 20)]
    for name, curves in whole.items():
        assert study.regret("m", name).tolist() == curves["regret"]
        assert study.returns("m", name).tolist() == curves["returns"]

    assert files < set(folder.glob("runs/*"))
    earlier = bu.Study.load(folder / "study-1.npz", partial=True)
    assert earlier.regret("m", "mine").tolist() == whole["mine"]["regret"][:1]
    bu.compare(*arguments, workers=1)
    assert len(asked) == 5


def test_every_built_in_algorithm_keeps_its_key():
    algorithms = {n: named(n, **{"episodes": 3} if n == "theory" else {}) for n in ALGORITHMS}
    algorithms["bayes-ucbvi"] = named("bayes-ucbvi", hope="told")
    keys = {
        e.algorithm: e.key
        for e, _ in design.cross(MODELS, algorithms, 20, 1, known_rewards=True, max_return=4)
    }
    assert keys.items() >= pinned("study-keys").items()


def test_runs_are_keyed_on_the_last_version_that_changed_them():
    def runs(version):
        digests = pinned(f"results-{version}").items()
        return {(name, digest) for name, digest in digests if name.startswith("run: ")}

    later = range(2, bu._core.RESULTS_VERSION + 1)
    lost = {(v, name) for v in later for name, _ in runs(v - 1) - runs(v)}
    # Version 5 made the default lazy by a new setting of its recipe, which is part of its key.
    assert bu.BayesUCBVI().recipe()[1]["lazy"]
    changed = [v for v, name in lost if not (v == 5 and name.startswith("run: default, seen"))]
    assert runs(1)
    assert max(changed, default=1) == trials.RUNS_VERSION
