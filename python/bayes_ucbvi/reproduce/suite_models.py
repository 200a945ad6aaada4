"""The models that only the suites use. Each is hard for a different reason."""

import numpy as np
from numpy.typing import ArrayLike

from bayes_ucbvi.models.mdp import MDP


def bandit(chances: ArrayLike, horizon: int = 1) -> MDP:
    """One state, whose actions pay 1 with these chances and otherwise 0."""
    chance = np.asarray(chances, float)[:, None]
    action = np.arange(len(chance))[:, None]
    return MDP.from_outcomes(0, action, 0, np.hstack([chance, 1 - chance]), [1, 0], horizon=horizon)


def long_shot(chance: float, safe: float, horizon: int) -> MDP:
    """Action 0 pays `safe`. Action 1 pays nothing, but rarely leads to a state that pays 1."""
    transitions = np.array([[[1, 0], [1 - chance, chance]], [[0, 1], [0, 1]]])
    return MDP(transitions, [[safe, 0], [1, 1]], horizon, layout="state-first")


def dense_signed(states: int, actions: int, horizon: int, seed: int) -> MDP:
    """Any state can follow any other, and every transition has its own reward in [-1, 1]."""
    rng = np.random.default_rng(seed)
    transitions = rng.dirichlet(np.ones(states), (states, actions))
    return MDP(transitions, rng.uniform(-1, 1, transitions.shape), horizon, layout="state-first")


def stage_dependent(states: int, actions: int, horizon: int, seed: int) -> MDP:
    """Transitions and rewards are drawn afresh for each step."""
    rng = np.random.default_rng(seed)
    transitions = rng.dirichlet(np.full(states, 0.3), (horizon, states, actions))
    return MDP(transitions, rng.random((horizon, states, actions)), horizon, layout="state-first")


def inventory(shelf: int, horizon: int) -> MDP:
    """Order stock that fits the shelf, then sell to a demand of 0 to 4."""
    stock, order, demand = np.indices((shelf + 1, shelf + 1, 5))
    sold = np.minimum(stock + order, demand)
    left = stock + order - sold
    profit = 4 * sold - 2 * order - 2 * (order > 0) - 0.25 * left
    chance = np.array([0.1, 0.2, 0.4, 0.2, 0.1])[demand]
    fits = stock + order <= shelf
    columns = stock, order, left, chance, profit
    return MDP.from_outcomes(*(column[fits] for column in columns), horizon=horizon)


def repair(grades: int, horizon: int) -> MDP:
    """Costs only: run a wearing machine, service it, or replace it."""
    grade, same = np.arange(grades), np.eye(grades)
    run = 0.6 * same + 0.4 * same[np.minimum(grade + 1, grades - 1)]
    service = 0.2 * same + 0.8 * same[np.maximum(grade - 2, 0)]
    wear = 10 * (grade / (grades - 1)) ** 2
    costs = np.stack([wear, wear + 3, np.full(grades, 12)], axis=1)
    return MDP(
        np.stack([run, service, same[0 * grade]], axis=1), -costs, horizon, layout="state-first"
    )


def combination_lock(digits: int, actions: int, seed: int) -> MDP:
    """One action a state moves on, nine times in ten. Any other pays a little and terminates."""
    state, action, slips = np.indices((digits, actions, 2))
    right = action == np.random.default_rng(seed).integers(actions, size=digits)[state]
    moves, last = right & (slips == 0), state == digits - 1
    return MDP.from_outcomes(
        state,
        action,
        np.where(moves & ~last, state + 1, state),
        np.where(slips, 0.1, 0.9),
        np.where(right, moves & last, 0.05),
        terminated=~right | (moves & last),
        horizon=2 * digits,
    )


def restarted(mdp: MDP) -> MDP:
    """Return the average-reward task in which each termination leads back to the one start."""
    outcomes, start = mdp.outcomes, int(mdp.initial_distribution.argmax())
    state, action = np.divmod(outcomes.pairs(), mdp.actions)
    after = np.where(outcomes.terminated, start, outcomes.next_state)
    columns = state, action, after, outcomes.probability, outcomes.reward
    return MDP.from_outcomes(*columns, average=True, initial_state=start)


def service_rates(room: int) -> MDP:
    """A queue whose server can work at three speeds. Speed, waiting and lost jobs all cost."""
    queue, speed, arrives, leaves = np.indices((room + 1, 3, 2, 2))
    served = np.array([0.2, 0.5, 0.8])[speed]
    chance = np.where(arrives, 0.45, 0.55) * np.where(leaves, served, 1 - served)
    after = np.maximum(queue - leaves, 0) + arrives
    cost = 0.3 * queue + speed**2 + 5 * (after > room)
    return MDP.from_outcomes(queue, speed, np.minimum(after, room), chance, -cost, average=True)


def two_queues(room: int) -> MDP:
    """One server picks a queue. The second's jobs are slower, and cost more while they wait."""
    first, second, serve, event = np.indices((room + 1, room + 1, 2, 4))
    served = np.array([0.7, 0.4])[serve]
    chance = np.choose(event, [0.2, 0.1, served, 0.7 - served])  # two arrivals, a service, nothing
    after = [
        np.clip(length + (event == which) - ((event == 2) & (serve == which)), 0, room)
        for which, length in enumerate((first, second))
    ]
    state, next_state = first * (room + 1) + second, after[0] * (room + 1) + after[1]
    return MDP.from_outcomes(state, serve, next_state, chance, -first - 3 * second, average=True)


def double_loop() -> MDP:
    """Two loops of five steps. One always pays 1. The other pays 2, if no wrong action is taken."""
    after = [[1, 5], [2, 2], [3, 3], [4, 4], [0, 0], [0, 6], [0, 7], [0, 8], [0, 0]]
    state, action = np.indices((9, 2))
    return MDP.from_outcomes(state, action, after, 1, (state == 4) + 2 * (state == 8), average=True)
