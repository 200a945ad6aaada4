"""The models that only the suite with no end uses."""

import numpy as np

from bayes_ucbvi.models.mdp import MDP


def restarted(mdp: MDP) -> MDP:
    """The average-reward task in which each termination leads back to the model's one start."""
    outcomes, start = mdp.outcomes, int(mdp.initial_distribution.argmax())
    cell = np.repeat(np.arange(mdp.states * mdp.actions), np.diff(outcomes.first))
    state, action = np.divmod(cell, mdp.actions)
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
    """Two loops of five steps from one state. One pays 1 whatever is done. The other pays 2, but
    a wrong action leaves it.
    """
    after = [[1, 5], [2, 2], [3, 3], [4, 4], [0, 0], [0, 6], [0, 7], [0, 8], [0, 0]]
    state, action = np.indices((9, 2))
    return MDP.from_outcomes(state, action, after, 1, (state == 4) + 2 * (state == 8), average=True)
