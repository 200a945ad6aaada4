import json
import pickle
import runpy
from pathlib import Path

import pytest

import bayes_ucbvi as bu
from oracles import ALGORITHMS


@pytest.mark.parametrize("algorithm", [*ALGORITHMS.values(), bu.BayesUCBVI.theory(10)], ids=repr)
def test_settings_print_pickle_and_turn_into_json(algorithm):
    assert eval(repr(algorithm), vars(bu)) == algorithm
    assert pickle.loads(pickle.dumps(algorithm)) == algorithm
    assert bu.Algorithm.from_dict(json.loads(algorithm.to_json())) == algorithm


def test_the_published_settings():
    for paper in bu.BayesUCBVI.paper(), bu.IncrBayesUCBVI.paper():
        settings = paper.quantile, paper.samples, paper.prior_count, paper.pseudo_reward
        assert settings == (0.85, 64, 1, 1)
    theory = bu.BayesUCBVI.theory(5000)
    assert (theory.prior_count, theory.pseudo_reward, theory.method) == (839, 2, "exact")


@pytest.mark.parametrize(
    "make, message",
    [
        (lambda: bu.BayesUCBVI(quantile=85), "quantile must be strictly between 0 and 1, not 85"),
        (lambda: bu.BayesUCBVI(quantile=float("nan")), "quantile must be finite"),
        (lambda: bu.BayesUCBVI(samples=0), "samples must be from 1"),
        (lambda: bu.BayesUCBVI(samples=10**12), "samples must be from 1"),
        (lambda: bu.BayesUCBVI(prior_count=0), "prior_count"),
        (lambda: bu.BayesUCBVI(method="guess"), "one of sample, fitted, exact"),
        (lambda: bu.BayesUCBVI(0.9999, samples=64), "64 samples cannot reach"),
        (lambda: bu.BayesUCBVI(1 - 1e-9), "method='fitted' cannot reach"),
        (lambda: bu.BayesUCBVI.theory(100, method="sample"), "out of reach"),
        (lambda: bu.UCBVI(bonus="big"), "bonus must be one of"),
        (lambda: bu.PSRL(stage_dependent="yes"), "True or False"),
        (lambda: bu.Custom("backup"), "must be a function"),
        (lambda: bu.Agent(bu.PSRL, 2, 2, 2), "algorithm must be one such as"),
        (lambda: bu.run("five-rooms", bu.PSRL(), 1), "must be an MDP"),
    ],
)
def test_a_bad_setting_is_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_a_custom_backups_hash_follows_what_it_does():
    def digest(scale):
        return bu.Custom(lambda data, values, step, rng: scale * data.mean(values)).to_dict()

    assert digest(1) == digest(1) != digest(2)


def test_the_example_of_a_new_bonus_learns(capsys):
    runpy.run_path(Path(__file__).parents[2] / "examples" / "custom_bonus.py")
    ours, ucbvi = (float(line.split()[-1]) for line in capsys.readouterr().out.splitlines())
    assert 0 < ours < 2 * ucbvi
