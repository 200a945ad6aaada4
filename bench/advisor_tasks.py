"""Two tasks with known answers: Zipkin's lost sales, and binary machines in a ring.

python bench/advisor_tasks.py [SEEDS]
"""

import itertools
import math
import sys
import time
from functools import cache

import numpy as np

import bayes_ucbvi as bu

PIPELINE = "due1", "due2", "due3"
MACHINES = [f"m{i}" for i in range(7)]


class LostSales:
    """Lead time 4, Poisson(5) demand, a holding cost of 1 and a penalty of 9."""

    def reset(self, seed=None):
        self.rng, self.state = np.random.default_rng(seed), [20, 0, 0, 0]
        return self.observed(), {}

    def step(self, action):
        (stock, *due), demand = self.state, self.rng.poisson(5)
        left = max(stock - demand, 0)
        self.state = [min(left + due[0], 80), *due[1:], round(action["order"])]
        return self.observed(), -left - 9.0 * max(demand - stock, 0), False, False, {}

    def observed(self):
        return dict(zip(("stock", *PIPELINE), self.state, strict=True))


def lost_sales_cost(policy, episodes=200):
    env, total = LostSales(), 0.0
    for seed in range(10**6, 10**6 + episodes):
        state, _ = env.reset(seed)
        for step in range(50):
            state, reward, *_ = env.step(policy(state, step))
            total -= reward
    return total / episodes


@cache
def best_base_stock():
    def up_to(level):
        return lambda state, _: {"order": max(level - sum(state.values()), 0)}

    return min(lost_sales_cost(up_to(level)) for level in range(25, 33))


def lost_sales_advisor(as_real, seed):
    stock, due = (bu.Real(0), bu.Real(0)) if as_real else (range(81), range(13))
    states = {"stock": stock} | dict.fromkeys(PIPELINE, due)
    return bu.Advisor(states, {"order": range(13)}, 50, seed=seed, threads=1)


def chance_up(state, reboot, machine):
    """A machine that is up stays so more often while the one before it is up."""
    own, neighbour = state[machine], state[machine - 1]
    return 1.0 if reboot == machine else ((0.02, 0.1), (0.6, 0.95))[own][neighbour]


def ring_reward(state, reboot):
    return sum(state) - 0.3 * (reboot < len(MACHINES))


class Ring:
    """SysAdmin (Guestrin et al., 2003): one machine may be rebooted in each step."""

    def reset(self, seed=None):
        self.rng, self.state = np.random.default_rng(seed), [1] * len(MACHINES)
        return dict(zip(MACHINES, self.state, strict=True)), {}

    def step(self, reboot):
        reward, places = ring_reward(self.state, reboot), range(len(MACHINES))
        self.state = [int(self.rng.random() < chance_up(self.state, reboot, i)) for i in places]
        return dict(zip(MACHINES, self.state, strict=True)), reward, False, False, {}


@cache
def ring_model():
    states, actions = list(itertools.product((0, 1), repeat=len(MACHINES))), len(MACHINES) + 1
    chances, rewards = np.zeros((len(states), actions, len(states))), []
    for (place, state), reboot in itertools.product(enumerate(states), range(actions)):
        ups = [chance_up(state, reboot, i) for i in range(len(MACHINES))]
        chances[place, reboot] = [
            math.prod(up if on else 1 - up for up, on in zip(ups, after, strict=True))
            for after in states
        ]
        rewards.append(ring_reward(state, reboot))
    return bu.MDP(chances, np.reshape(rewards, (-1, actions)), 20, len(states) - 1)


def ring_advisor(seed):
    actions = range(len(MACHINES) + 1)
    return bu.Advisor(dict.fromkeys(MACHINES, (0, 1)), actions, 20, seed=seed, threads=1)


def shortfall(mdp, policy):
    """Return 0 for the best policy, and 1 for random actions."""
    states, actions = policy.problem.states.grid, policy.problem.actions
    table = [actions.index(policy.actions(step, states)) for step in range(mdp.horizon)]
    even = np.full((mdp.states, mdp.actions), 1 / mdp.actions)
    best = bu.solve(mdp).value
    return (best - bu.evaluate(mdp, table).value) / (best - bu.evaluate(mdp, even).value)


def lost_sales_excess(advisor):
    advisor.learn(LostSales(), 20, progress=False)
    return lost_sales_cost(advisor.recommend()) / best_base_stock() - 1


def ring_shortfall(advisor):
    advisor.learn(Ring(), 50, progress=False)
    return shortfall(ring_model(), advisor.recommend())


# Each has the function that makes an advisor from a seed, and the one that trains and scores it.
TASKS = {
    "lost sales as counts": (lambda seed: lost_sales_advisor(False, seed), lost_sales_excess),
    "lost sales as Real": (lambda seed: lost_sales_advisor(True, seed), lost_sales_excess),
    "ring": (ring_advisor, ring_shortfall),
}

if __name__ == "__main__":
    print(f"The best base stock costs {best_base_stock():.1f}.")
    for name, (make, score) in TASKS.items():
        began, seeds = time.process_time(), range(int(*sys.argv[1:2] or [5]))
        found = [score(make(seed)) for seed in seeds]
        seconds = (time.process_time() - began) / len(seeds)
        print(f"{name}: median {np.median(found):.3f}, of {np.round(found, 3)}; {seconds:.0f} s")
