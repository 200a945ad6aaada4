"""The cases of known models, agents, studies and statistics."""

import math
from functools import partial

import gymnasium
import numpy as np
import pandas as pd
from scipy.sparse import csr_array

import bayes_ucbvi as bu

from .commands import command

ALGORITHMS = {
    "default": bu.BayesUCBVI(),
    "paper": bu.BayesUCBVI.paper(),
    **{
        kind.__name__: kind()
        for kind in (
            *(bu.IncrBayesUCBVI, bu.PSRL, bu.OptimisticPSRL, bu.RLSVI, bu.UCBVI, bu.EQO),
            *(bu.KLearning, bu.OptimisticQLearning, bu.QLearning),
        )
    },
}


def shelves(states, actions, outcomes=4):
    """Return the columns of a model whose outcomes are near a state, or once in a while far."""
    rng, (state, action, kind) = np.random.default_rng(7), np.indices((states, actions, outcomes))
    after = np.where(kind, state + kind + action % 5 - 4, rng.integers(states, size=state.shape))
    chance = rng.dirichlet([0.2] + [1] * (outcomes - 1), (states, actions))
    return state, action, after % states, chance, rng.random((states, actions, 1)).round(2)


def model(states, actions, **objective):
    return bu.MDP.from_outcomes(*shelves(states, actions), **objective)


def models(states=20_000, actions=4, outcomes=4, horizon=20):
    columns = state, action, after, chance, reward = shelves(states, actions, outcomes)
    mdp = bu.MDP.from_outcomes(*columns, horizon=horizon)
    matrix = csr_array((chance.ravel(), ((state * actions + action).ravel(), after.ravel())))
    pairs = np.indices((states, actions)).reshape(2, -1)
    mdp.save("model.npz")
    even = np.full((states, actions), 1 / actions)
    return {
        "garnet": partial(bu.envs.garnet, states, actions, outcomes, horizon=horizon),
        "MDP": partial(bu.MDP, matrix, reward[..., 0], horizon),
        "from_outcomes": partial(bu.MDP.from_outcomes, *columns, horizon=horizon),
        "from_pairs": partial(bu.MDP.from_pairs, *pairs, matrix, reward.ravel(), horizon=horizon),
        "with_options": partial(mdp.with_options, discount=0.9),
        "save": partial(mdp.save, "other.npz"),
        "load": partial(bu.MDP.load, "model.npz"),
        "solve": partial(bu.solve, mdp),
        "q_values": lambda: bu.solve(mdp).q_values,
        "evaluate": partial(bu.evaluate, mdp, even),
        "evaluate a function": partial(bu.evaluate, mdp, lambda state: state % 2),
        "to_gymnasium": lambda: mdp.to_gymnasium().reset(seed=0),
        "the command solve": command("solve model.npz --json"),
    }


def model_files(states=1000, actions=4):
    mdp = model(states, actions, horizon=10)
    mdp.save("model.csv")
    (table := pd.read_csv("model.csv")).to_parquet("model.parquet")
    table.to_excel("model.xlsx", index=False)
    return {
        f"load {kind}": partial(bu.MDP.load, f"model.{kind}", horizon=10)
        for kind in ("csv", "parquet", "xlsx")
    } | {
        "save csv": partial(mdp.save, "other.csv"),
        "the command solve": command("solve model.csv --horizon 10 --out policy.csv"),
    }


def corridor(states, **objective):
    """A small prize is at the near end and a large one at the far end, against a current."""
    state, action, kind = np.indices((states, 2, 3))
    chance = np.array([[0.8, 0.15, 0.05], [0.2, 0.35, 0.45]])
    reward = 0.01 * (state == 0) + (state == states - 1)
    after = (state + kind - 1).clip(0, states - 1)
    return bu.MDP.from_outcomes(state, action, after, chance, reward, **objective)


def field(states, ends=False, **objective):
    """A square grid with slippery moves, rough ground, and a prize in the far corner."""
    side, steps = math.isqrt(states), np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])
    x, y, action, slip = np.indices((side, side, 4, 3))
    move = steps[(action + slip - 1) % 4]
    after = (x + move[..., 0]).clip(0, side - 1) * side + (y + move[..., 1]).clip(0, side - 1)
    there = after == side**2 - 1
    reward = there - 0.01 * np.random.default_rng(3).random((side, side, 1, 1))
    columns = x * side + y, action, after, np.array([0.1, 0.8, 0.1]), reward
    return bu.MDP.from_outcomes(*columns, terminated=there & ends, **objective)


def infinite_horizons(states=10_000):
    objectives = {"average": {"average": True}} | {
        f"discount {discount}": {"horizon": math.inf, "discount": discount}
        for discount in (0.99, 0.9999)
    }
    makers = {"shelves": partial(model, actions=4), "corridor": corridor, "field": field}
    mdps = {
        f"{name}, {kind}": make(states, **objective)
        for name, make in makers.items()
        for kind, objective in objectives.items()
    }
    mdps["field, total"], calls = field(states, True, horizon=math.inf), {}

    def solved(mdp):
        assert (error := bu.solve(mdp).error) <= 1e-8 * max(1, 0.01 / (1.0001 - mdp.discount)), (
            error
        )

    for name, mdp in mdps.items():
        even = np.full((mdp.states, mdp.actions), 1 / mdp.actions)
        calls[f"solve {name}"] = partial(solved, mdp)
        calls[f"evaluate {name}"] = partial(bu.evaluate, mdp, even)
    return calls


def runs(states=100, actions=4, horizon=20, episodes=1000):
    mdp = model(states, actions, horizon=horizon)
    mdp.save("model.npz")
    result = bu.run(mdp, bu.BayesUCBVI(), episodes)
    result.save("result.npz")
    return {name: partial(bu.run, mdp, each, episodes) for name, each in ALGORITHMS.items()} | {
        "Result.save": partial(result.save, "other.npz"),
        "Result.load": partial(bu.Result.load, "result.npz"),
        "Result.plot": partial(result.plot, "regret.png"),
        "the command run": command(f"run model.npz --episodes {episodes} --out run"),
    }


def infinite_runs(states=50, actions=4, steps=10_000):
    mdps = (
        model(states, actions, average=True),
        model(states, actions, horizon=math.inf, discount=0.95),
    )
    return {
        f"{type(algorithm).__name__}, {kind}": partial(bu.run, mdp, algorithm, steps=steps)
        for algorithm in (bu.BayesUCBVI(), bu.PSRL(), bu.UCRL2())
        for kind, mdp in zip(("average", "discount"), mdps, strict=True)
    }


def _agent_calls(mdp, rows, **length):
    rng, (_, _, after, chance, reward) = np.random.default_rng(0), shelves(mdp.states, mdp.actions)
    pair = rng.integers(mdp.states, size=rows), rng.integers(mdp.actions, size=rows)
    kind = (chance[pair].cumsum(1) < rng.random((rows, 1))).sum(1).clip(max=3)
    step = np.arange(rows) % mdp.horizon if "episodes" in length else 0
    columns = step, *pair, reward[pair][:, 0], after[(*pair, kind)]
    agent, fresh = (bu.Agent.for_model(bu.BayesUCBVI(), mdp) for _ in range(2))
    agent.observe(*columns)
    agent.save("agent.npz")
    return {
        "observe": partial(fresh.observe, *columns),
        "borrow": partial(fresh.borrow, *columns[1:], 0.5),
        "act": partial(agent.act, 0, 0),
        "learn": partial(agent.learn, mdp.to_gymnasium(), **length),
        "q_values": lambda: agent.q_values,
        "recommend": agent.recommend,
        "value_interval": agent.value_interval,
        "state_intervals": agent.state_intervals,
        "improve": partial(agent.improve, np.zeros(mdp.states, int)),
        "save": partial(agent.save, "other.npz"),
        "load": partial(bu.Agent.load, "agent.npz"),
    }


def agents(states=200, actions=4, horizon=10, rows=100_000):
    return _agent_calls(model(states, actions, horizon=horizon), rows, episodes=20)


def infinite_agents(states=100, actions=4, rows=50_000):
    return _agent_calls(model(states, actions, average=True), rows, steps=200)


def studies(seeds=4, episodes=200, algorithms=2):
    mdp = model(20, 3, horizon=10)
    mdp.save("model.npz")
    learners = {f"PSRL {n}": bu.OptimisticPSRL(samples=2 + n % 2) for n in range(algorithms)}
    compare = partial(bu.compare, {"shelves": mdp}, learners, episodes, seeds, workers=1)
    study = compare(out="study")
    return {
        "compare": partial(compare, out="other"),
        "load": partial(bu.Study.load, "study"),
        "differences": partial(study.differences, against="PSRL 0"),
        "report": partial(study.report, "report"),
        "the command compare": command(
            f"compare model.npz --seeds {seeds} --episodes {episodes} --workers 1"
        ),
    }


def statistics(values=200, draws=2000):
    rng = np.random.default_rng(0)
    sample = rng.lognormal(size=10 * values)
    law = bu.DirichletSum(rng.integers(1, 50, values), rng.random(values))
    points = law.mean() + law.std() * np.linspace(-3, 3, draws // 100)
    return {
        "sf": partial(law.sf, points),
        "ppf": partial(law.ppf, np.linspace(0.01, 0.99, draws // 100)),
        "kinf": partial(law.kinf, points),
        "rvs": partial(law.rvs, 10 * draws),
        "bayesian_bootstrap": partial(bu.bayesian_bootstrap, sample, draws),
        "efron_bootstrap": partial(bu.efron_bootstrap, sample, draws),
    }


class Drift(gymnasium.Env):
    """Noise to observe, in episodes of 50 steps."""

    def __init__(self, variables, actions):
        self.observation_space = gymnasium.spaces.Box(0, 1, (variables,))
        self.action_space = gymnasium.spaces.Discrete(actions)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.step(0)[0], {}

    def step(self, action):
        self.steps += 1
        seen = self.np_random.random(self.observation_space.shape, np.float32)
        return seen, float(action == 1), False, self.steps > 50, {}


def deep_agents(variables=8, actions=3, steps=1200):
    env = Drift(variables, actions)
    kinds = bu.deep.BayesUCBDQN, bu.deep.BootstrappedDQN, bu.deep.DoubleDQN
    return {kind.__name__: partial(bu.deep.train, env, kind(), steps=steps) for kind in kinds}


CASES = (
    *(models, model_files, infinite_horizons, runs, infinite_runs, agents, infinite_agents),
    *(studies, statistics, deep_agents),
)
