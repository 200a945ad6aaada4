"""How often the intervals and verdicts hold at level 0.9, on models unlike any prior.

Usage: python bench/calibration.py {intervals,widths,looks,sepsis} [RUNS]

`sepsis` needs `pip install --no-deps icu-sepsis`.
"""

import importlib.metadata
import runpy
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np

import bayes_ucbvi as bu

trials = SimpleNamespace(
    **runpy.run_path(str(Path(__file__).parents[1] / "tests/coverage_trials.py"))
)
DRAWS = 200


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def gathered(world, rng, seed):
    """An agent that saw, by turns, 3, 20 or 100 visits a pair, a habit's log, or its own play."""
    agent, habit = world.agent(seed), trials.biased_shares(rng, world)
    episodes = 1 + 40 * world.states * world.actions // world.horizon
    if seed % 5 < 3:
        return world.probe(agent, rng, (3, 20, 100)[seed % 5]), habit, habit
    if seed % 5 == 3:
        return world.log(agent, rng, habit, episodes), habit, None
    for _ in range(10):
        world.play(agent, rng, 1 + episodes // 10)
    return agent, habit, habit


def intervals(runs=100):
    row("family", "fixed policy", "`recommend()`", "gain", "headroom")
    everything = []
    for number, (name, family) in enumerate(trials.FAMILIES.items()):
        held = []
        for seed in range(runs):
            rng = np.random.default_rng([number, seed])
            world = family(rng)
            agent, habit, baseline = gathered(world, rng, seed)
            fixed = habit if seed % 2 else habit.argmax(1)
            start = {"initial_state": world.start}
            change = agent.improve(baseline, **start)
            value = world.value(change.policy)
            claims = [
                (agent.value_interval(fixed, draws=DRAWS, **start), world.value(fixed)),
                (agent.value_interval(draws=DRAWS, **start), world.value(agent.recommend())),
                (change.gain, value - world.value(habit)),
                ((0, change.headroom), bu.solve(world.mdp).value - value),
            ]
            held.append([trials.holds(*claim) for claim in claims])
        row(name, *(f"{share:.0%}" for share in np.mean(held, 0)))
        everything += held
    for kind, name in enumerate(("3 visits", "20 visits", "100 visits", "a log", "own play")):
        shares = np.reshape(everything, (-1, runs, 4))[:, kind::5].mean((0, 1))
        row(f"all, {name}", *(f"{share:.0%}" for share in shares))


def widths(runs=100):
    """The mean width, over twice the plain estimate's middle 90% plus 3 * range / n a step."""
    row("family", "20 visits", "200 visits")
    for number, (name, family) in enumerate(trials.FAMILIES.items()):
        rng = np.random.default_rng(number)
        world = family(rng)
        policy = rng.integers(world.actions, size=world.states)
        row(name, *(f"{trials.width(world, rng, policy, n, runs):.2f}" for n in (20, 200)))


def looks(runs=20):
    """The baseline is the best policy, and `improve` is asked after each of 20 batches.

    In half the runs all actions tie. In half of each kind the agent chooses its own actions.
    """
    row("family", 'ever "switch"', 'visits a pair until "keep", all tied')
    for number, (name, family) in enumerate(trials.FAMILIES.items()):
        if name == "1,000 states":
            continue
        switched = []
        for seed in range(runs):
            rng = np.random.default_rng([number, seed])
            world = trials.tied(family(rng)) if seed % 2 else family(rng)
            best, agent, verdicts = bu.solve(world.mdp).policy, world.agent(seed), set()
            for _ in range(20):
                if seed % 4 < 2:
                    world.probe(agent, rng, 10)
                else:
                    world.play(agent, rng, 1 + 10 * world.states * world.actions // world.horizon)
                verdicts.add(agent.improve(best, initial_state=world.start).verdict)
            switched.append("switch" in verdicts)
        row(name, f"{sum(switched)} of {runs}", visits_to_keep(trials.tied(world), rng))


def visits_to_keep(world, rng):
    agent, baseline, seen = world.agent(), np.zeros(world.states, int), 0
    for visits in 300, 1000, 3000, 10_000, 30_000, 100_000:
        while seen < visits:
            world.probe(agent, rng, min(visits - seen, 10_000))
            seen = min(visits, seen + 10_000)
        if agent.improve(baseline, initial_state=world.start).verdict == "keep":
            return f"{visits:,}"
    return "more"


def sepsis(runs=3):
    package = importlib.metadata.distribution("icu-sepsis")
    world, clinicians = trials.icu_sepsis(
        package.locate_file("icu_sepsis/envs/assets/dynamics.npz")
    )
    usual = world.value(clinicians)
    row("episodes", "true gain", "its interval", "verdict", "CPU s", "`recommend()`",
        "its interval", "clinicians' interval")  # fmt: skip
    for episodes in 2000, 20_000, 100_000:
        for seed in range(10, 10 + (2 * runs if episodes == 20_000 else runs)):
            agent = world.log(world.agent(seed), np.random.default_rng(seed), clinicians, episodes)
            began = time.process_time()
            change = agent.improve(clinicians if seed % 2 else None)
            seconds = time.process_time() - began
            ends = change.gain, *(agent.value_interval(p, draws=32) for p in (None, clinicians))
            gain, best, fixed = (f"{low:.3f} to {high:.3f}" for low, high in ends)
            true_gain, true_best = (
                world.value(change.policy) - usual,
                world.value(agent.recommend()),
            )
            row(episodes, f"{true_gain:.4f}", gain, change.verdict, f"{seconds:.0f}",
                f"{true_best:.3f}", best, fixed)  # fmt: skip


if __name__ == "__main__":
    part = {part.__name__: part for part in (intervals, widths, looks, sepsis)}[sys.argv[1]]
    part(*map(int, sys.argv[2:3]))
