"""Agents with a discount or with no end, driven by hand."""

import math
import pickle

import numpy as np
import pytest

import bayes_ucbvi as bu

AIMS = {"discounted": {"discount": 0.9}, "average": {"average": True}, "total": {}}


def empirical_backup(data, next_values, step, rng):
    return data.mean(next_values) + 0.1 * rng.random(data.visits.shape) / (1 + data.visits)


LEARNERS = {
    "default": bu.BayesUCBVI(),
    "paper": bu.BayesUCBVI.paper(),
    "exact": bu.BayesUCBVI(method="exact"),
    "psrl": bu.PSRL(),
    "ucrl2": bu.UCRL2(reward_scale=0.1, transition_scale=0.1),
    "custom": bu.Custom(empirical_backup),
}


def one_state(horizon, algorithm=LEARNERS["default"], **aim):
    """Its actions pay 1 and 3."""
    agent = bu.Agent(algorithm, 1, 2, horizon, (0, 3), terminates=False, **aim)
    agent.observe(0, 0, np.tile([0, 1], 50_000), np.tile([1, 3], 50_000), 0)
    return agent


@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.parametrize(
    "horizon, aim, q",
    [
        (2, {"discount": 0.5}, [2.5, 4.5]),
        (2, {"final_values": [10]}, [14, 16]),
        (2, {"discount": 0.5, "final_values": [10]}, [5, 7]),
        (math.inf, {"discount": 0.5}, [4, 6]),
        (math.inf, {"average": True}, [1, 3]),
    ],
)
def test_values_worked_out_by_hand(name, horizon, aim, q):
    agent = one_state(horizon, LEARNERS[name], **aim)
    assert agent.mean_q_values().reshape(-1)[:2] == pytest.approx(q)
    assert agent.q_values.reshape(-1)[:2] == pytest.approx(q, abs=0.03)


def test_tables_have_no_axis_for_the_steps():
    agent = bu.Agent(bu.BayesUCBVI(), 3, 2, average=True)
    agent.observe(10**12, 0, agent.act(10**12, 0), 1, 2)
    assert agent.policy.shape == agent.recommend().shape == (3,)
    assert agent.q_values.shape == agent.visits.shape == (3, 2)
    assert (agent.horizon, agent.total_visits, agent.episodes) == (math.inf, 1, 0)


@pytest.mark.parametrize("discount", [0.5, 0.99, 0.9999])
def test_borrowed_chances_give_the_values_of_their_linear_system(discount):
    rng = np.random.default_rng(0)
    chances, rewards = rng.dirichlet(np.ones(6), (6, 3)), rng.random((6, 3))
    state, action, after = np.indices(chances.shape)
    agent = bu.Agent(bu.BayesUCBVI(), 6, 3, math.inf, discount=discount)
    agent.borrow(state, action, rewards[state, action], after, 1e8 * chances)
    best = np.arange(6), agent.recommend()
    values = np.linalg.solve(np.eye(6) - discount * chances[best], rewards[best])
    q = rewards + discount * chances @ values
    assert q.max(1) == pytest.approx(values)
    assert agent.mean_q_values() == pytest.approx(q, rel=1e-7)
    assert np.array_equal(agent.policy, agent.recommend())


@pytest.mark.parametrize("aim", [{"average": True}, {"discount": 0.99999}])
@pytest.mark.parametrize("seed", range(8))
def test_the_recommendation_is_the_best_where_the_chain_falls_into_classes(seed, aim):
    rng = np.random.default_rng(seed)
    state, action, _ = np.indices((40, 2, 2))
    after = np.clip(state + rng.integers(-1, 3, state.shape), 0, 39)
    after[::13] = state[::13]
    chances, rewards = 0.001 + 0.998 * rng.dirichlet([0.3, 0.3], (40, 2)), rng.random(state.shape)
    mdp = bu.MDP.from_outcomes(
        state, action, after, chances, rewards, horizon=math.inf, initial_state=1, **aim
    )
    agent = bu.Agent.for_model(bu.BayesUCBVI(), mdp)
    agent.borrow(state, action, rewards, after, chances)
    best, found = bu.solve(mdp), bu.evaluate(mdp, agent.recommend())
    part = "gains" if mdp.average else "values"
    assert getattr(found, part) == pytest.approx(getattr(best, part))
    assert np.array_equal(agent.mean_q_values().argmax(1), agent.recommend())


def test_one_glimpse_of_a_new_state_does_not_condemn_an_action():
    agent = bu.Agent(bu.BayesUCBVI(), 2, 3, average=True)
    agent.observe(1, 0, np.repeat([1, 2], 20), np.repeat([0.5, 0.9], 20), np.arange(40) == 39)
    assert agent.recommend()[0] == 2
    assert agent.act(1, 0, [False, True, False]) == agent.recommend()[0] == 1


@pytest.mark.parametrize("reward", [-1, 0, 1])
def test_a_total_has_a_recommendation_before_any_end_is_seen(reward):
    agent = bu.Agent(bu.BayesUCBVI(), 2, 2, math.inf, (-2, 1))
    assert agent.recommend().tolist() == [0, 0]
    agent.observe(1, 0, [0, 1], [reward - 1, reward], 0)
    assert agent.recommend()[0] == 1


def test_a_periodic_chain_settles():
    agent = bu.Agent(bu.BayesUCBVI(), 2, 2, average=True)
    agent.observe(1, [0, 0, 1, 1], [0, 1, 0, 1], [0.4, 0, 0.4, 1], [0, 1, 1, 0])
    agent.borrow([0, 0, 1, 1], [0, 1, 0, 1], [0.4, 0, 0.4, 1], [0, 1, 1, 0], 1e6)
    assert agent.recommend().tolist() == agent.policy.tolist() == [1, 1]
    assert agent.q_values.max() == pytest.approx(0.5, abs=0.002)
    assert agent.mean_q_values().max() == pytest.approx(0.5)


@pytest.mark.parametrize("forget", [None, 40])
@pytest.mark.parametrize("aim", AIMS)
@pytest.mark.parametrize("name", ["default", "psrl", "ucrl2", "custom"])
def test_a_copy_goes_on_bit_for_bit(name, aim, forget):
    def life(copies):
        agent = bu.Agent(LEARNERS[name], 3, 2, math.inf, forget=forget, **AIMS[aim])
        rng, state, actions = np.random.default_rng(0), 0, []
        for step in range(16 if name == "custom" else 60):
            if copies and step % 7 == 0:
                agent = pickle.loads(pickle.dumps(agent))
                assert agent.q_values.shape == (3, 2)
            actions.append(agent.act(step, state))
            after, ends = int(rng.integers(3)), aim != "average" and rng.random() < 0.2
            agent.observe(step, state, actions[-1], rng.random(), after, ends)
            state = after
        return actions, agent.q_values, agent.to_record()

    np.testing.assert_equal(life(True), life(False))


@pytest.mark.parametrize(
    "algorithm, options, message",
    [
        (bu.UCBVI(), {"average": True}, "UCBVI.*needs a horizon"),
        (bu.PSRL(stage_dependent=True), {"average": True}, "stage_dependent"),
        (bu.PSRL(), {"average": True, "terminates": True}, "never terminates"),
        (bu.PSRL(), {"average": True, "max_return": 1}, "max_return"),
        (bu.PSRL(), {"terminates": False}, "needs a task that terminates"),
        (bu.PSRL(), {"discount": 0.9, "final_values": [0, 1]}, "final_values"),
        (bu.PSRL(), {"discount": 0.9, "forget": 0}, "forget must be from 1"),
        (bu.IncrBayesUCBVI(), {"discount": 0.9, "forget": 9}, "cannot forget"),
    ],
)
def test_what_has_no_meaning_is_refused(algorithm, options, message):
    with pytest.raises(bu.InputError, match=message):
        bu.Agent(algorithm, 2, 2, math.inf, **options)


def test_an_average_refuses_a_termination_and_keeps_its_data():
    agent = one_state(math.inf, average=True)
    with pytest.raises(bu.InputError, match="never terminates"):
        agent.observe(5, 0, 0, 1, 0, True)
    assert agent.total_visits == 100_000


@pytest.mark.parametrize("visits, tail", [(2, 0.3 / 4), (5, 0.3 / 2), (10, 0.3), (500, 0.3)])
def test_a_cell_is_hoped_for_until_it_has_ten_visits(visits, tail):
    from scipy.stats import beta

    agent = bu.Agent(bu.BayesUCBVI(method="exact"), 1, 1, math.inf, discount=0)
    agent.observe(1, 0, 0, np.zeros(visits), 0)
    assert agent.q_values.item() == pytest.approx(beta(0.25, visits).isf(tail))


@pytest.mark.parametrize("scale", [0.02, 0.1])
def test_ucrl2_solves_the_linear_program_of_its_confidence_set(scale):
    from scipy.optimize import linprog

    rng, states = np.random.default_rng(1), 4
    state, action, after = rng.integers([[states], [2], [states]], size=(3, 400))
    reward = rng.random(400) * state / states
    agent = bu.Agent(bu.UCRL2(0.05, scale, scale), states, 2, math.inf, discount=0.5)
    agent.observe(1, state, action, reward, after)
    q, eye, time = agent.q_values, np.eye(states), 401 / 0.05
    for cell in np.ndindex(q.shape):
        seen = (state == cell[0]) & (action == cell[1])
        n, shares = seen.sum(), np.bincount(after[seen], minlength=states) / seen.sum()
        radius = scale * math.sqrt(14 * states * math.log(2 * 2 * time) / n)
        best = linprog(  # over the chances, and their distances from the shares
            np.append(-q.max(1), np.zeros(states)),
            np.block([[eye, -eye], [-eye, -eye], [np.zeros(states), np.ones(states)]]),
            [*shares, *-shares, radius],
            [np.repeat([1, 0], states)],
            [1],
        )
        bonus = scale * math.sqrt(3.5 * math.log(2 * q.size * time) / n)
        assert q[cell] == pytest.approx(reward[seen].mean() + bonus - 0.5 * best.fun, abs=0.002)


def plan_times(algorithm, steps):
    agent, times = bu.Agent(algorithm, 1, 1, average=True), []
    for step in range(steps):
        agent.observe(step, 0, agent.act(step, 0), 0, 0)
        times += [step] * (agent.plans - len(times))
    return times


def test_each_schedule_of_plans():
    assert plan_times(bu.UCRL2(), 40) == [0, 1, 2, 4, 8, 16, 32]
    assert plan_times(bu.PSRL(), 30) == [0, 1, 3, 6, 10, 15, 21, 28]
    assert plan_times(bu.BayesUCBVI(), 24) == [*range(18), 19, 21, 23]
