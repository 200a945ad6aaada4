"""Studies and commands on models with no horizon."""

import json

import numpy as np
import pytest
from typer.testing import CliRunner

import bayes_ucbvi as bu
from bayes_ucbvi.cli import app, study_file
from bayes_ucbvi.reproduce import infinite_horizon_suite

HERE = {"workers": 1, "progress": False}


def command(*words):
    result = CliRunner().invoke(app, [*words, "--json"], catch_exceptions=False)
    return json.loads(result.stdout)


def test_a_study_in_slices_equals_the_runs(tmp_path):
    chain = bu.envs.strens_chain()
    options = {"steps": 3000, "seeds": 2, "forget": 500, "checkpoint_seconds": 0}
    bu.compare({"chain": chain}, {"psrl": bu.PSRL()}, out=tmp_path, **options, **HERE)
    study, run = bu.Study.load(tmp_path), bu.run(chain, bu.PSRL(), seed=1, steps=3000, forget=500)
    assert np.array_equal(study.regret("chain", "psrl")[1], run.regret)
    assert study.summary()[0]["steps"] == 3000
    assert study.plot().axes[0].get_xlabel() == "step"
    del options["forget"]
    again = bu.compare({"chain": chain}, {"psrl": bu.PSRL()}, out=tmp_path, **options, **HERE)
    assert not np.array_equal(again.regret("chain", "psrl")[1], run.regret)


def test_a_study_counts_each_model_in_its_own_unit():
    models, psrl = {"endless": "strens-chain", "finite": "river-swim"}, {"psrl": bu.PSRL()}
    rows = bu.compare(models, psrl, 5, 1, steps=40, **HERE).summary()
    assert [(row["episodes"], row["steps"]) for row in rows] == [(None, 40), (5, None)]
    with pytest.raises(bu.InputError, match="no model has a horizon: give steps"):
        bu.compare({"endless": "strens-chain"}, psrl, 5, **HERE)
    with pytest.raises(bu.InputError, match=r"ucbvi on endless.*needs a horizon"):
        bu.compare(models, {"ucbvi": bu.UCBVI()}, **HERE)


def test_run_on_the_command_line(tmp_path):
    words = "five-rooms:rooms=3,size=3", "--average", "--steps", "500", "--forget", "900"
    found = command("run", *words, "--out", str(tmp_path))
    result = bu.Result.load(tmp_path / "result.npz")
    assert (found["steps"], found["horizon"], result.agent.forget) == (500, "inf", 900)
    assert found["regret"] == pytest.approx(result.regret.sum())
    assert (tmp_path / "regret.csv").read_text().startswith("step,regret,cumulative_regret,reward")
    assert len((tmp_path / "policy.csv").read_text().splitlines()) == 1 + result.mdp.states
    assert (tmp_path / "maps.png").exists()


def test_compare_has_rivals_that_need_no_horizon():
    words = "river-swim", "--horizon", "inf", "--discount", "0.9", "--steps", "50", "--workers", "1"
    rows = command("compare", *words)["summary"]
    assert [row["algorithm"] for row in rows] == ["bayes-ucbvi", "psrl", "ucrl2"]
    assert rows[0]["settings"]["discount"] == 0.9


@pytest.mark.parametrize("name", ["run", "compare"])
@pytest.mark.parametrize(
    "words", [("strens-chain", "--episodes", "3000"), ("chain", "--steps", "9")]
)
def test_a_length_in_the_wrong_unit_is_refused(name, words):
    with pytest.raises(bu.InputError, match=r"steps.*episodes|episodes.*steps"):
        command(name, *words)


def test_a_models_own_objective_replaces_the_studys():
    models = {"chain": {"discount": 0.9}, "garnet": {"horizon": 5}, "river-swim": {"steps": 7}}
    found = study_file.arguments({"average": True, "models": models}, {})
    assert [str(mdp.objective) for mdp in found["models"].values()] == [
        "no horizon, discount 0.9",
        "horizon 5",
        "no horizon, average reward",
    ]
    assert (found["steps"], found["episodes"]) == (
        {"chain": 10_000, "river-swim": 7},
        {"garnet": 1000},
    )


def test_the_suites_table_compares_with_the_better_rival_on_each_task(tmp_path):
    words = "--task", "repair", "--task", "double loop", "--steps", "300", "--seeds", "1"
    found = command("reproduce", "endless", *words, "--workers", "1", "--out", str(tmp_path))
    *tasks, half = found["summary"]
    loop = infinite_horizon_suite.TEST["double loop"].make()
    regret = bu.run(loop, bu.BayesUCBVI(), steps=3000).regret
    assert tasks[1]["default"] == pytest.approx(regret[:300].sum())
    assert tasks[1]["10x longer"] == pytest.approx(regret.sum() / regret[:300].sum())
    ratios = [row["default"] / min(row["PSRL"], row["UCRL2"]) for row in tasks]
    assert half["over untuned"] == pytest.approx(np.sqrt(np.prod(ratios)))
