"""`plan` against the exact solver, SciPy's Beta quantile and an agent with the same data."""

import math

import numpy as np
import pytest
from scipy import stats

import bayes_ucbvi as bu
from bayes_ucbvi.agents.planning import OptimisticPrior, PseudoCounts, plan
from bayes_ucbvi.core.objective import Objective

S, A = 7, 3
EVERYTHING = np.ones((S, A), bool)
OBJECTIVES = [
    Objective(6),
    Objective(6, 0.9),
    Objective(math.inf, 0.9),
    Objective(math.inf, 1, True),
]


def random_model(seed=0):
    rng = np.random.default_rng(seed)
    chances, rewards = rng.dirichlet(np.ones(S), (S, A)), rng.random((S, A))
    state, action = np.arange(S)[:, None, None], np.arange(A)[:, None]
    return chances, rewards, PseudoCounts(state, action, rewards[..., None], np.arange(S), chances)


@pytest.mark.parametrize("objective", OBJECTIVES, ids=str)
def test_the_mean_is_value_iteration_on_the_allowed_actions(objective):
    chances, rewards, counts = random_model()
    allowed = np.arange(S * A).reshape(S, A) % 4 > 0
    values = np.zeros(S)
    for _ in range(min(objective.horizon, 400)):
        q = np.where(allowed, rewards + objective.discount * chances @ values, -np.inf)
        values = q.max(1) - objective.average * q.max()
    q -= objective.average * q.max()
    found = plan(counts, allowed, objective)
    assert found.q[0] == pytest.approx(q)
    assert np.array_equal(found.policy[0], q.argmax(1))


def test_one_step_at_a_quantile_is_that_of_the_beta_posterior():
    counts = PseudoCounts(0, 0, [1, 0], 0, [12, 30])
    prior = OptimisticPrior((0, 1))
    q = plan(counts, np.ones((1, 2), bool), Objective(1), prior=prior).q
    assert q.ravel() == pytest.approx([stats.beta(12.25, 30).ppf(0.7), 1], abs=2e-3)


@pytest.mark.parametrize("objective", OBJECTIVES, ids=str)
def test_the_quantile_is_an_agents_on_the_same_visits(objective):
    rng = np.random.default_rng(1)
    state, after = rng.integers(S, size=(2, 3000))
    action = rng.choice(A, 3000, p=[0.97, 0.02, 0.01])
    reward = (rng.random(3000) < 0.4) * 1.0
    aim = {"discount": objective.discount, "average": objective.average, "terminates": False}
    agent = bu.Agent(bu.BayesUCBVI(hope="told"), S, A, objective.horizon, **aim)
    agent.observe(0, state, action, reward, after)
    arguments = PseudoCounts(state, action, reward, after, 1), EVERYTHING, objective
    options = {"prior": OptimisticPrior((0, 1)), "visits": np.bincount(state)}
    found = plan(*arguments, **options)
    q = agent.q_values - objective.average * agent.q_values.max()
    assert found.q.ravel() == pytest.approx(q.ravel(), abs=1e-3)


def test_a_state_out_of_range_is_refused():
    with pytest.raises(bu.InputError, match="next_state must be from 0 to 6"):
        plan(PseudoCounts(0, 0, 1, S, 1), EVERYTHING, Objective(6))
