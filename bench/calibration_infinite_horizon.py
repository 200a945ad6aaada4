"""How often the intervals and verdicts hold at level 0.9, in infinite-horizon tasks.

Usage: python bench/calibration_infinite_horizon.py {intervals,fixed,looks,drift} [RUNS]
"""

import runpy
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np

import bayes_ucbvi as bu

trials = SimpleNamespace(
    **runpy.run_path(str(Path(__file__).parents[1] / "tests/coverage_trials.py"))
)
DRAWS = 200
FAMILIES = {
    name.split(", horizon")[0]: family for name, family in (trials.FAMILIES | trials.CHAINS).items()
}
# Ruin leaves no average to speak of.
SMALL = [name for name in FAMILIES if name not in ("1,000 states", "rare ruin")]


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def world_of(name, aim, seed):
    rng = np.random.default_rng([list(FAMILIES).index(name), seed])
    return rng, trials.infinite(FAMILIES[name](rng), trials.AIMS[aim])


def gathered(world, rng, seed):
    """An agent that saw, by turns, 3, 20 or 100 visits a pair, a habit's log, or its own play."""
    agent, habit = world.agent(seed), trials.biased_shares(rng, world)
    runs = 1 + 40 * world.states * world.actions // 30
    if seed % 5 < 3:
        return world.probe(agent, rng, (3, 20, 100)[seed % 5]), habit, habit
    if seed % 5 == 3:
        return world.log(agent, rng, habit, runs, 30), habit, None
    for _ in range(10):
        world.play(agent, rng, 1 + runs // 10, 30)
    return agent, habit, habit


def claims_held(world, agent, habit, baseline, fixed):
    start = {"initial_state": world.start}
    change = agent.improve(baseline, **start)
    value, recommended = world.value(change.policy), world.value(agent.recommend())
    claims = [
        (agent.value_interval(fixed, draws=DRAWS, **start), world.value(fixed)),
        (agent.value_interval(draws=DRAWS, **start), recommended),
        (change.gain, value - world.value(habit)),
        ((0, change.headroom), bu.solve(world.mdp).value - value),
    ]
    return [trials.holds(*claim) for claim in claims] + [change.verdict == "switch"]


def intervals(runs=80):
    """The families take turns, and so do the five kinds of data."""
    row("objective", "fixed policy", "`recommend()`", "gain", "headroom", 'said "switch"')
    for aim in trials.AIMS:
        held = []
        for seed in range(runs):
            rng, world = world_of(SMALL[seed % len(SMALL)], aim, seed)
            agent, habit, baseline = gathered(world, rng, seed)
            fixed = habit if seed // 5 % 2 else habit.argmax(1)
            held.append(claims_held(world, agent, habit, baseline, fixed))
        row(aim, *(f"{count} of {runs}" for count in np.sum(held, 0)))


def fixed(runs=100):
    """A fixed policy with 20 or 100 visits a pair, where the interval is at its tightest."""
    row("family", "objective", "truth below", "truth above")
    cases = [(name, "average") for name in ("coins", "makes", "seasons")]
    for name, aim in [*cases, ("coins", "discount 0.95"), ("coins", "total")]:
        missed = []
        for seed in range(runs):
            rng, world = world_of(name, aim, seed)
            agent = world.probe(world.agent(seed), rng, (20, 100)[seed // 2 % 2])
            habit = trials.biased_shares(rng, world)
            policy = habit if seed % 2 else habit.argmax(1)
            low, high = agent.value_interval(policy, draws=100, initial_state=world.start)
            missed.append((world.value(policy) < low, world.value(policy) > high))
        row(name, aim, *(f"{share:.0%}" for share in np.mean(missed, 0)))


def percents(held):
    return ", ".join(f"{100 * share:.0f}" for share in np.mean(held, 0)[:4])


def looks(runs=16):
    """The baseline is the best policy, and `improve` is asked after each of 20 batches.

    The families take turns. In half the runs all actions tie, and in half of each kind the agent
    chooses its own actions. A tied run then gets 30,000 more visits a pair.
    """
    row("objective", 'ever "switch"', 'tied, and then "keep"')
    for number, (aim, options) in enumerate(trials.AIMS.items()):
        switched, kept = [], []
        for seed in range(runs):
            rng = np.random.default_rng([number, seed])
            name = SMALL[(seed // 4 + 4 * seed + number) % len(SMALL)]
            world = trials.infinite(FAMILIES[name](rng), options)
            world = trials.tied(world) if seed % 2 else world
            best, agent, verdicts = bu.solve(world.mdp).policy, world.agent(seed), set()
            for _ in range(20):
                if seed % 4 < 2:
                    world.probe(agent, rng, 10)
                else:
                    world.play(agent, rng, 1 + world.states * world.actions // 3, 30)
                verdicts.add(agent.improve(best, initial_state=world.start).verdict)
            switched.append("switch" in verdicts)
            if seed % 2 and world.pay not in (trials.lognormal, trials.pareto):
                change = world.probe(agent, rng, 30_000).improve(best, initial_state=world.start)
                kept.append(f"{name}: {change.verdict}")
        row(aim, f"{sum(switched)} of {runs}", "; ".join(kept))


def drift(runs=20):
    """A habit's log, in which the two actions trade places. Claims are about the world after."""
    row("half-lives since the change", "horizon 10", *trials.AIMS)
    for since in 1, 5, None:
        cells = []
        for aim in None, *trials.AIMS.values():
            held = []
            for seed in range(runs):
                rng = np.random.default_rng(seed)
                before = trials.FAMILIES["coins"](rng)
                before = before if aim is None else trials.infinite(before, aim)
                before = replace(
                    before, options=before.options | {"forget": 2000} if since else before.options
                )
                parts = {n: getattr(before, n)[:, ::-1] for n in ("after", "chance", "mean")}
                after, habit = replace(before, **parts), trials.biased_shares(rng, before)
                agent = before.agent(seed)
                for world, steps in (before, 10_000), (after, 2000 * (since or 5)):
                    steps += agent.total_visits
                    while agent.total_visits < steps:
                        world.log(agent, rng, habit, 20, 10)
                held.append(claims_held(after, agent, habit, None, habit.argmax(1)))
            cells.append(percents(held))
        row(since or "as many steps as 5, with no `forget`", *cells)


if __name__ == "__main__":
    part = {part.__name__: part for part in (intervals, fixed, looks, drift)}[sys.argv[1]]
    part(*map(int, sys.argv[2:3]))
