"""What a small tree keeps of the full policy's gain, and how well the advice keeps to a limit.

python bench/short_rules.py trees [SEEDS] | limits [SEEDS [EPISODES]]
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import stats

import bayes_ucbvi as bu
from bayes_ucbvi.reproduce.advisor_suite import TEST, runs

State = dict[str, int]

SPACES = {"stock": range(21)}, {"order": range(11)}
START, HORIZON, MOST = {"stock": 8}, 30, 0.15


def tree_share(name: str, seed: int) -> float:
    """Return the share of the full policy's exact gain over the rule that 8 leaves keep."""
    task = runs.task_named(name)
    free, short = (runs.advisor_for(task, seed, leaves=leaves) for leaves in (None, 8))
    free.learn(task.simulator(), 100, progress=False)
    data, problem = free.transitions, free.recommend().problem
    states, after = map(problem.states.values, (data.state, data.next_state))
    actions = problem.actions.values(data.action)
    for step in zip(data.step, states, actions, data.reward, after, data.terminated, strict=True):
        short.observe(*step)
    full, tree = (task.shortfall(runs.table_of(task, a.recommend())) for a in (free, short))
    usual = task.shortfall(task.baseline_policy)
    return (usual - tree) / (usual - full) if usual - full > 0.01 else np.nan  # no gain to keep


def trees(seeds: int = 5) -> None:
    """On the discrete suite's test half, with both policies made from the same 100 episodes."""
    medians = []
    for name in TEST:
        kept = [tree_share(name, seed) for seed in range(seeds)]
        medians.append(np.median(kept))
        print(f"{name}: {medians[-1]:.2f}", np.round(kept, 2), flush=True)
    print(f"median: {np.nanmedian(medians):.2f}")


def shelf(state: State, action: State, event: State) -> tuple[State, float, bool, dict[str, Any]]:
    """Lost sales with a lead time of 1, where the best policy runs short on a third of days."""
    stock, demand = state["stock"], event["demand"]
    left = max(stock - demand, 0)
    after = {"stock": min(left + action["order"], 20)}
    return after, 2.0 * (stock - left) - left, False, {"short": float(demand > stock)}


class Shelf:
    def reset(self, seed: int | None = None) -> tuple[State, dict[str, Any]]:
        self.rng, self.state = np.random.default_rng(seed), START
        return self.state, {}

    def step(self, action: State) -> tuple[State, float, bool, bool, dict[str, Any]]:
        self.state, reward, _, info = shelf(self.state, action, {"demand": self.rng.poisson(5)})
        return self.state, reward, False, False, info


def order_up_to(state: State, level: int = 17, cap: int = 10) -> State:
    return {"order": min(max(level - state["stock"], 0), cap)}


def exact(pay: Callable[[float, float], float]) -> bu.MDP:
    """Return the shelf's model, with `pay(reward, short)` as its reward."""

    def priced(*given: State) -> tuple[State, float]:
        after, reward, _, info = shelf(*given)
        return after, pay(reward, info["short"])

    events = {"demand": stats.poisson(5)}
    return bu.MDP.from_equations(priced, *SPACES, events, initial_state=START, horizon=HORIZON)


KINDS: dict[str, dict[str, Any]] = {
    "plan": {},
    "tree": {"leaves": 6},
    "tuned rule": {"tune": {"level": range(8, 21), "cap": range(4, 11)}},
}


def limits(seeds: int = 10, episodes: int = 50, kinds: Any = KINDS) -> None:
    """Each kind of advice under a limit that binds, beside the best policy that keeps to it."""
    models = exact(lambda reward, _: reward), exact(lambda _, short: short / HORIZON)
    usual = bu.evaluate(models[0], order_up_to).value
    # The dual bound: no policy within the limit earns more, not even a random one.
    prices = np.arange(0, 20, 0.5)
    best = min(bu.solve(exact(lambda r, s, p=p: r - p * (s - MOST))).value for p in prices)
    for kind in kinds:
        rows = []
        for seed in range(seeds):
            options = {"baseline": order_up_to, "limits": {"short": MOST}, **KINDS[kind]}
            advisor = bu.Advisor(*SPACES, HORIZON, seed=seed, threads=1, **options)
            advisor.learn(Shelf(), episodes, progress=False)
            value, short = (bu.evaluate(model, advisor.recommend()).value for model in models)
            played = advisor.transitions.info["short"].mean()
            rows.append([(value - usual) / (best - usual), short, played])
        share, short, played = np.transpose(rows)
        print(
            f"{kind}: within the limit in {(short <= MOST).sum()} of {seeds} (at worst "
            f"{short.max():.3f}), share {np.median(share):.2f}, exploring {np.median(played):.3f}",
            flush=True,
        )


if __name__ == "__main__":
    {"trees": trees, "limits": limits}[sys.argv[1]](*map(int, sys.argv[2:]))
