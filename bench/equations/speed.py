"""From vectorised equations to the optimal policy, beside MDPax, on De Moor's perishables.

Usage: python bench/equations/speed.py ours|mdpax LIFE MOST_DEMAND FILE.npy

The problem is MDPax's own default but for FIFO and the life: 4 gives 14,641 states, and 5 gives
161,051. Run each on one core, as with `taskset -c 0`. MDPax needs only its own environment.
`ours` writes its policy to the file, and `mdpax` compares its own with that. Imports are not timed.
"""

import resource
import sys
import time

import numpy as np

DISCOUNT, MOST_ORDER = 0.99, 10


def perishables(state, action, event):
    """Stock by age, newest first. The oldest is sold first, and what is left of it expires."""
    unmet, left = event["demand"], []
    for stock in reversed(state.values()):
        left.insert(0, np.maximum(stock - unmet, 0))
        unmet = np.maximum(unmet - stock, 0)
    cost = 5 * unmet + 7 * left[-1] + sum(left[:-1]) + 3 * action["order"]
    return dict(zip(state, [action["order"], *left[:-1]], strict=True)), -cost


def demand(most: int) -> dict[int, float]:
    """A gamma distribution of mean 4 and deviation 2, rounded."""
    from scipy.special import gammaincc

    above = gammaincc(4, np.append(0, np.arange(most) + 0.5))
    return dict(enumerate(-np.diff(above, append=0)))


def ours(life: int, most_demand: int):
    import bayes_ucbvi as bu

    states = {f"age{age}": range(MOST_ORDER + 1) for age in range(life)}
    given = perishables, states, {"order": range(MOST_ORDER + 1)}, {"demand": demand(most_demand)}

    def solve():
        mdp = bu.MDP.from_equations(*given, np.inf, discount=DISCOUNT, vectorized=True)
        return bu.solve(mdp, threads=1).policy

    return solve


def mdpax(life: int, most_demand: int):
    import jax

    # Its solver asks for this too late for the problem, and then never meets its own tolerance.
    jax.config.update("jax_enable_x64", True)
    from mdpax.problems import DeMoorSingleProductPerishable
    from mdpax.solvers import ValueIteration

    def solve():
        problem = DeMoorSingleProductPerishable(
            max_useful_life=life, max_demand=most_demand, issue_policy="fifo"
        )
        found = ValueIteration(problem=problem, gamma=DISCOUNT, verbose=0).solve()
        print(f"{found.info.iteration} iterations")
        return np.asarray(found.policy)[:, 0]

    return solve


def main() -> None:
    side, life, most_demand, path = sys.argv[1:]
    solve = (ours if side == "ours" else mdpax)(int(life), int(most_demand))
    started = time.process_time()
    policy = solve()
    seconds = time.process_time() - started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(f"{side}: {len(policy):,} states in {seconds:.2f} CPU seconds, {peak:.2f} GB")
    if side == "ours":
        np.save(path, policy)
    else:
        print(f"the policies differ in {np.sum(policy != np.load(path)):,} states")


if __name__ == "__main__":
    main()
