import pickle
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest

import bayes_ucbvi as bu
from bayes_ucbvi.files import migrations
from oracles import ALGORITHMS, random_model

DATA = Path(__file__).parents[1] / "data"


def noisy(data, next_values, step, rng):
    return data.mean(next_values) + rng.normal(size=data.visits.shape)


EVERY = ALGORITHMS | {"theory": bu.BayesUCBVI.theory(40), "custom": bu.Custom(noisy)}


@pytest.mark.parametrize("staged, known", [(False, False), (True, True)])
@pytest.mark.parametrize("name", EVERY)
def test_saving_and_going_on_equals_an_unbroken_run(tmp_path, name, staged, known):
    mdp, algorithm = random_model(3, states=6), replace(EVERY[name], stage_dependent=staged)
    whole, half = (bu.run(mdp, algorithm, n, 7, known_rewards=known) for n in (40, 20))
    half.agent.save(tmp_path / "agent.npz")
    loaded = bu.Agent.load(tmp_path / "agent.npz", algorithm if name == "custom" else None)
    assert np.array_equal(loaded.q_values, half.agent.q_values)
    assert np.array_equal(loaded.policy, half.policy)
    rest = bu.run(mdp, loaded, 20)
    assert np.array_equal(rest.regret, whole.regret[20:])
    assert np.array_equal(rest.returns, whole.returns[20:])
    assert np.array_equal(loaded.q_values, whole.agent.q_values)


@pytest.mark.parametrize("name", EVERY)
def test_a_copy_made_in_mid_episode_acts_alike(name):
    agent, rng = bu.Agent(EVERY[name], 3, 3, 4), np.random.default_rng(0)
    for turn in range(200):
        step, state = turn % 4, int(rng.integers(3))
        action = pickle.loads(pickle.dumps(agent)).act(step, state) if turn % 7 == 0 else None
        taken = agent.act(step, state)
        assert action in (None, taken)
        agent.observe(step, state, taken, rng.random(), int(rng.integers(3)))


def test_a_custom_function_must_be_given_again(tmp_path):
    bu.Agent(bu.Custom(noisy), 2, 2, 2).save(tmp_path / "agent.npz")
    with pytest.raises(ValueError, match=r"agent\.npz.*'noisy'.*algorithm=Custom"):
        bu.Agent.load(tmp_path / "agent.npz")


@dataclass(frozen=True)
class Tuned(bu.BayesUCBVI):
    """Only another default."""

    prior_count: float = 2.0


@dataclass(frozen=True)
class Doubled(bu.PSRL):
    """A field and a recipe of its own."""

    factor: float = 2.0

    def recipe(self):
        backup, settings = super().recipe()
        return backup, settings | {"prior_count": self.factor * self.prior_count}


@pytest.mark.parametrize("algorithm", [Tuned(quantile=0.9), Doubled(factor=3.0)])
def test_a_subclass_of_an_algorithm_is_loaded_as_itself(tmp_path, algorithm):
    agent = bu.run(random_model(0), algorithm, 10).agent
    agent.save(tmp_path / "agent.npz")
    loaded = bu.Agent.load(tmp_path / "agent.npz")
    assert loaded.algorithm == algorithm
    assert np.array_equal(loaded.q_values, agent.q_values)


def test_an_unknown_subclass_gives_way_to_its_ancestor_only_if_that_plans_alike():
    def loaded(algorithm):
        metadata, arrays = bu.Agent(algorithm, 2, 2, 2).to_record()
        metadata["algorithm"]["name"] = "Elsewhere"
        return bu.Agent.from_record(metadata, arrays)

    assert loaded(Tuned()).algorithm == bu.BayesUCBVI(prior_count=2.0)
    with pytest.raises(bu.InputError, match=r"'Elsewhere'.*pass algorithm="):
        loaded(Doubled())


def test_a_result_is_stored_whole(tmp_path):
    result = bu.run(random_model(0), bu.PSRL(), 10)
    result.save(tmp_path / "result.npz")
    loaded = bu.Result.load(tmp_path / "result.npz")
    assert loaded.mdp == result.mdp
    np.testing.assert_equal(
        (loaded.regret, loaded.returns, loaded.agent.to_record()),
        (result.regret, result.returns, result.agent.to_record()),
    )


def test_another_kind_of_file_is_named():
    with pytest.raises(ValueError, match=r"model-v1\.npz.*model"):
        bu.Agent.load(DATA / "model-v1.npz")


def test_an_agent_of_format_1():
    agent = bu.Agent.load(DATA / "agent-v1.npz")
    assert agent.algorithm == bu.BayesUCBVI(quantile=0.85, prior_count=1, method="exact")
    assert (agent.state_names, agent.action_names) == (("good", "worn"), ("run", "repair"))
    assert (agent.seed, agent.episodes, agent.reward_range) == (5, 3, (-1, 1))
    assert agent.visits[0].tolist() == [[3, 0], [0, 1]]
    assert agent.q_values[-1].tolist() == [[1, -np.inf], [1, pytest.approx(0.7)]]


def test_an_agent_of_format_1_is_saved_again_in_the_current_format(tmp_path):
    old = bu.Agent.load(DATA / "agent-v1.npz")
    old.save(tmp_path / "agent.npz")
    np.testing.assert_equal(bu.Agent.load(tmp_path / "agent.npz").to_record(), old.to_record())


@pytest.mark.parametrize("terminates", [False, True])
def test_format_1_never_refuses_a_termination_whatever_its_field_says(terminates):
    metadata, arrays = bu.Agent(bu.BayesUCBVI(), 1, 1, 2).to_record()
    del metadata["task"]["refuses_termination"]
    metadata["task"] |= {"terminates": terminates} | ({} if terminates else {"terminating": None})
    metadata["task"] |= {"available": None, "known_rewards": None}
    agent = bu.Agent.from_record(*migrations.upgrade("agent", (metadata, arrays), 1))
    assert agent.terminates is terminates
    agent.observe(0, 0, 0, 1, 0, True)
    assert agent.total_visits == 1


def test_an_agent_of_format_2():
    """It saw one reward of 1, borrowed 1.5 visits that pay 0, and had its last action masked."""
    agent = bu.Agent.load(DATA / "agent-v2.npz")
    assert (agent.seed, agent.total_visits, agent.terminates) == (5, 1, False)
    np.testing.assert_allclose(agent.mean_q_values()[-1], [[0.4, 0, -np.inf]], atol=1e-9)
    with pytest.raises(bu.InputError, match="terminates=False"):
        agent.observe(0, 0, 0, 0, 0, True)


def test_a_subclass_of_the_default_stored_in_format_2_is_loaded_as_itself():
    agent = bu.Agent.load(DATA / "agent-subclass-v2.npz")
    assert (agent.algorithm, agent.total_visits) == (Tuned(), 1)


def test_an_agent_of_format_3():
    agent = bu.Agent.load(DATA / "agent-v3.npz")
    assert (agent.failures, agent.reward_range_is_known, agent.total_visits) == (2, False, 1)
    assert agent.improve([0]).reasons == ("Rewards drift.",)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_result_of_each_format(version):
    result = bu.Result.load(DATA / f"result-v{version}.npz")
    assert (result.mdp.states, result.agent.algorithm) == (3, bu.PSRL())
    assert len(result.regret) == len(result.returns) == result.agent.episodes == 5
    assert result.agent.visits[0].sum() == 5 * result.mdp.horizon
