"""Infinite-horizon learning: Strens' chain, a change of dynamics, and the cost of a step."""

import argparse
import math
import time

import numpy as np

import bayes_ucbvi as bu
from bayes_ucbvi.reproduce import infinite_horizon_suite

HALF_LIFE = 2000


def chain(seeds: int = 500) -> None:
    """The reward in 1,000 steps, with the rewards not told."""
    mdp = bu.envs.strens_chain()
    for name, algorithm in infinite_horizon_suite.ALGORITHMS.items():
        runs = (bu.run(mdp, algorithm, seed=seed, steps=1000) for seed in range(seeds))
        totals = np.array([(run.rewards.sum(), run.regret.sum()) for run in runs])
        means, errors = totals.mean(0), totals.std(0, ddof=1) / math.sqrt(seeds)
        earned, regret = (f"{m:,.0f} ± {e:.0f}" for m, e in zip(means, errors, strict=True))
        print(f"{name:12} earns {earned}, regret {regret}")


def reversed_actions(mdp: bu.MDP) -> bu.MDP:
    """In each state, the best action does what the worst did, and so on inwards."""
    q = bu.solve(mdp).q_values
    order = (q if mdp.objective.infinite else q[0]).argsort(1)
    swapped = np.empty_like(order)
    np.put_along_axis(swapped, order, order[:, ::-1], 1)
    first, probability, after, reward, ended = mdp.outcomes
    state, action = np.divmod(np.repeat(np.arange(order.size), np.diff(first)), mdp.actions)
    return bu.MDP.from_outcomes(
        state,
        swapped[state, action],
        after,
        probability,
        reward,
        terminated=ended,
        horizon=mdp.horizon,
        discount=mdp.discount,
        average=mdp.average,
        initial_state=mdp.initial_distribution,
    )


def shortfall(mdp: bu.MDP, policy: np.ndarray) -> float:
    """0 for the best policy, and 1 for random actions."""
    best = bu.solve(mdp).value
    chance = bu.evaluate(mdp, np.full((mdp.states, mdp.actions), 1 / mdp.actions)).value
    return (best - bu.evaluate(mdp, policy).value) / (best - chance)


def drift(seeds: int = 10) -> None:
    """The shortfall of the recommendation, five half-lives after a change that follows ten."""
    tasks = infinite_horizon_suite.TUNING | infinite_horizon_suite.TEST
    names = "Strens' chain", "RiverSwim", "Garnet, discount 0.9", "service rates", "repair"
    models = {name: tasks[name].make() for name in names}
    models["RiverSwim, horizon 20"] = bu.envs.river_swim(horizon=20)
    models["Garnet, horizon 20"] = bu.envs.garnet(20, 3, horizon=20, seed=1)
    for name, before in models.items():
        after, line = reversed_actions(before), f"{name:22}"
        for forget in HALF_LIFE, None:
            found = []
            for seed in range(seeds):
                agent = bu.Agent.for_model(bu.BayesUCBVI(), before, seed, forget=forget)
                for mdp, steps in (before, 10 * HALF_LIFE), (after, 5 * HALF_LIFE):
                    if mdp.objective.infinite:
                        bu.run(mdp, agent, steps=steps)
                    else:
                        bu.run(mdp, agent, steps // mdp.horizon)
                found.append(shortfall(after, agent.recommend()))
            line += f"  forget={forget}: mean {np.mean(found):.3f}, worst {max(found):.3f}"
        print(line, flush=True)


def cost() -> None:
    """Plans, and CPU microseconds a step, in each tenfold stretch of one run."""
    for states in 50, 500:
        mdp = bu.envs.garnet(states, 4).with_options(average=True)
        agent, line = bu.Agent.for_model(bu.BayesUCBVI(), mdp, threads=1), f"{states:5} states"
        for end in 10**4, 10**5, 10**6, 10**7:
            steps, plans, started = end - agent.total_visits, agent.plans, time.process_time()
            bu.run(mdp, agent, steps=steps)
            each = 1e6 * (time.process_time() - started) / steps
            line += f" | to {end:,}: {agent.plans - plans:,} plans, {each:.2g} us"
        print(line, flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (chain, drift, cost)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parts[parser.parse_args().part]()
