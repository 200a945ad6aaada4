"""The error of the fitted and the sample quantile in the tail probability, on real runs' cells."""

from collections.abc import Iterator

import numpy as np

import bayes_ucbvi as bu
from bayes_ucbvi.agents.custom import Data
from bayes_ucbvi.reproduce import suite

CELLS = 400
ALGORITHMS = {
    "told, fitted": bu.BayesUCBVI(hope="told"),
    "paper, fitted": bu.BayesUCBVI.paper(method="fitted"),
    "paper, 64 samples": bu.BayesUCBVI.paper(),
}


def planned_data(agent: bu.Agent) -> dict[int, Data]:
    """Each step's atoms, as a custom backup is shown them."""
    steps: dict[int, Data] = {}
    spy = bu.Custom(lambda data, values, step, rng: steps.setdefault(step, data).visits)
    bu.Agent.from_record(*agent.to_record(), spy).plan()
    return steps


def tail_errors(agent: bu.Agent, algorithm: bu.BayesUCBVI) -> Iterator[float]:
    agent.plan()
    q, steps, task = agent.q_values, planned_data(agent), agent.task
    values = np.vstack([q.max(2), np.zeros(agent.states)])
    tried = np.argwhere(agent.visits)
    for step, state, action in np.random.default_rng(0).permutation(tried)[:CELLS]:
        data, later = steps[step], values[step + 1]
        atoms = (data.state == state) & (data.action == action)
        if algorithm.quantile is None:
            best = [task.continuing[1] + later.max()] if task.continuing else []
            pseudo = min(max(best + list(task.terminating or [])), data.bound)
            visits = data.visits.sum(1)
            neglect = visits[state] / (np.count_nonzero(visits) * data.visits[state, action])
            tail = 0.3 / np.sqrt(2) ** max(0, np.floor(2 * np.log2(neglect) + 1e-9))
        else:
            pseudo, tail = data.bound, 1 - algorithm.quantile
        targets = [pseudo, *data.targets(later)[atoms]]
        law = bu.DirichletSum([algorithm.prior_count, *data.count[atoms]], targets)
        # A law narrower than single precision resolves has no tail to speak of.
        if np.sqrt(law.var()) > 1e-5 * (steps[0].bound - steps[0].lowest):
            yield float(law.sf(q[step, state, action])) - tail


if __name__ == "__main__":
    for name, algorithm in ALGORITHMS.items():
        found = [
            error
            for task in (suite.TUNING | suite.TEST).values()
            for episodes in (10, 100, 1000)
            for error in tail_errors(bu.run(task.make(), algorithm, episodes).agent, algorithm)
        ]
        errors = np.abs(found)
        print(
            f"{name:18} {len(errors):,} cells: RMS {np.sqrt(np.mean(errors**2)):.4f}, "
            f"99% within {np.quantile(errors, 0.99):.4f}, worst {errors.max():.3f}"
        )
