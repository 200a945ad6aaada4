"""How often advice from a log is right, on logs whose truth is known.

python bench/logs_advice.py suite LOGS NAME ...    families, or classic, tuning, later, test, power
python bench/logs_advice.py sepsis EPISODES        pip install --no-deps icu-sepsis
python bench/logs_advice.py trials FOLDER          with hillstrom.csv.gz and ACTG175.txt
python bench/logs_advice.py peer LOGS              pip install econml
python bench/logs_advice.py speed ROWS COLUMNS [UNITS]
"""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from logs_suite import ACTIONS, FAMILIES, HALVES, measurements
from pyarrow import csv

import bayes_ucbvi as bu
from bayes_ucbvi.advisor.logged import from_table
from bayes_ucbvi.core.tree import DecisionTree


def on_frames(policy):
    """Return a policy as a function from a frame of states to labels, None where practice stays."""
    states, actions = policy.problem.states, policy.problem.actions

    def advise(frame):
        columns = [
            frame[v.name].to_numpy(float)
            if pd.api.types.is_numeric_dtype(frame[v.name])
            else pd.Index(v.values).get_indexer(frame[v.name])
            for v in states.variables
        ]
        rows = np.column_stack(columns).astype(float)
        labels = np.array(actions.variables[0].values, object)
        chosen = labels[actions.index(policy.actions(0, rows))]
        if isinstance(policy.decision, DecisionTree):
            for leaf, inside in policy.decision.regions(rows):
                chosen[inside & leaf.usual] = None
        return chosen

    return advise


def true_gain(family, advise):
    codes = pd.Index(ACTIONS)
    return family.value(lambda frame: codes.get_indexer(advise(frame))) - family.value()


def suite(logs, *names):
    print("| family | false switch | true switch | interval held | true gain | CPU s |")
    for name in (each for given in names for each in HALVES.get(given, [given])):
        family, gains, rows = FAMILIES[name], {}, []
        for seed in range(int(logs)):
            (frame, roles), began = family.log(100 + seed), time.process_time()
            change = bu.Advisor.from_log(frame, **roles).improve(margin=0)
            spent, key = time.process_time() - began, str(change.policy)
            if key not in gains or not isinstance(change.policy.decision, DecisionTree):
                gains[key] = true_gain(family, on_frames(change.policy))
            gain, switch, (low, high) = gains[key], change.verdict == "switch", change.gain
            held = low - 1e-9 <= gain <= high + 1e-9
            rows.append([switch and gain <= 1e-9, switch and gain > 1e-9, held, gain, spent])
            if not held or rows[-1][0]:
                print(f"{name}, log {seed}: {gain:.3g} is not {change.gain}", file=sys.stderr)
        false, true, held = np.sum(rows, 0)[:3].astype(int)
        gain, spent = np.mean(rows, 0)[3:]
        print(f"| {name} | {false} | {true} | {held} | {gain:.2f} | {spent:.1f} |", flush=True)


def sepsis(episodes, seed=0):
    """Log the clinicians' policy in ICU-Sepsis, by Choudhary, Gupta and Thomas."""
    package, rng = distribution("icu-sepsis"), np.random.default_rng(int(seed))
    with np.load(package.locate_file("icu_sepsis/envs/assets/dynamics.npz")) as file:
        chances, start, usual = (file[name] for name in ("tx_mat", "d_0", "expert_policy"))
        mdp = bu.MDP(chances, file["r_mat"], 100, start, terminal=[713, 714, 715])
        rewards = file["r_mat"][0, 0]

    def drawn(table):
        sums = table.cumsum(1)
        return (sums <= rng.random((len(table), 1)) * sums[:, -1:]).sum(1)

    episode, steps = np.arange(int(episodes)), []
    state = rng.choice(len(start), len(episode), p=start)
    for step in range(100):
        after = drawn(chances[state, action := drawn(usual[state])])
        row = {"episode": episode, "step": step, "state": state, "action": action}
        row |= {"reward": rewards[after], "next_state": after, "terminated": after >= 713}
        steps.append(pd.DataFrame(row))
        episode, state = episode[after < 713], after[after < 713]
    frame, began = pd.concat(steps), time.process_time()
    # An assessment has the advice's shares of actions, of which a `Policy` has only the largest.
    found = from_table(frame, horizon=100, max_return=1, only_tried=True).assess(0.9, None)
    (model, advice, _), change, spent = found.markov, found.change, time.process_time() - began
    usual[713:] = np.eye(25)[0]
    shares, seen = np.tile(usual, (100, 1, 1)), model.rows[:, 0].astype(int)
    known = np.flatnonzero(np.isin(seen, frame.state))
    shares[:, seen[known]] = advice.policy[:, known]
    gain = bu.evaluate(mdp, shares).value - bu.evaluate(mdp, usual).value
    print(f"{change}\ntrue gain {gain:.4f}, {spent:.0f} CPU s")


def trials(folder):
    """Learn on one half of a randomised trial, and value the advice on the other."""
    hillstrom = "recency history mens womens zip_code newbie channel"
    actg = "age wtkg karnof cd40 cd80 homo gender race drugs symptom str2 hemo"
    for file, separator, action, reward, state in (
        ("hillstrom.csv.gz", ",", "segment", "visit", hillstrom.split()),
        ("ACTG175.txt", r"\s+", "arms", "cd420", actg.split()),
    ):
        frame = pd.read_csv(Path(folder, file), sep=separator)[[*state, action, reward]]
        for seed in range(5):
            order = np.random.default_rng(seed).permutation(len(frame))
            for train, test in np.array_split(order, 2), np.array_split(order, 2)[::-1]:
                roles = {"state": state, "action": action, "reward": reward}
                change, held = (
                    bu.Advisor.from_log(frame.iloc[train], **roles).improve(),
                    frame.iloc[test],
                )
                advised = on_frames(change.policy)(held)
                share = held[action].map(held[action].value_counts(normalize=True))
                weight = np.where(pd.isna(advised), 1, (held[action] == advised) / share)
                gain = np.average(held[reward], weights=weight) - held[reward].mean()
                print(file, change.verdict, f"{gain:.4g}", len(str(change.policy).splitlines()))


def peer(logs):
    """Set the true gain beside that of EconML's DRPolicyTree, at each of three depths.

    Its nuisance models are linear, which is right for these families' main effects and nearly so
    for their propensities. Its own search for models takes 20 CPU seconds a fit.
    """
    from econml.policy import DRPolicyTree
    from sklearn.linear_model import LogisticRegression, RidgeCV

    models = {"model_regression": RidgeCV(), "model_propensity": LogisticRegression(C=0.1)}

    print("| family | ours | depth 1 | depth 2 | depth 3 |")
    for name in "wide_trial", "wide_trial, 6 SE", "inside_bands", "corner", "smooth_effects":
        family, rows = FAMILIES[name], []
        for seed in range(int(logs)):
            frame, roles = family.log(100 + seed)
            ours = bu.Advisor.from_log(frame, **roles).improve(margin=0).policy
            rows.append([true_gain(family, on_frames(ours))])
            taken, state = pd.Index(ACTIONS).get_indexer(frame.offer), roles["state"]
            for depth in 1, 2, 3:
                tree = DRPolicyTree(max_depth=depth, random_state=seed, **models)
                tree.fit(frame.profit.to_numpy(), taken, X=frame[state].to_numpy() / 10 - 5)
                rows[-1].append(
                    true_gain(family, lambda x, t=tree: ACTIONS[t.predict(x.to_numpy() / 10 - 5)])
                )
        print(f"| {name} |", *(f"{gain:.2f} |" for gain in np.mean(rows, 0)), flush=True)


def speed(rows, columns, units=0):
    """Time the whole command on a CSV file. With `units`, the log is a panel."""
    rows, units, rng = int(rows), int(units), np.random.default_rng(0)
    x = measurements(rng, rows, int(columns))
    offer = rng.random(rows) < np.where(x["x1"] > 50, 0.7, 0.4)
    profit = x["x1"] + offer * np.sign(x["x0"] - 50) + rng.normal(0, 10, rows)
    keys = {"unit": np.arange(rows) % units, "time": np.arange(rows) // units} if units else {}
    roles = {"state": ",".join(x), "action": "offer", "reward": "profit", "margin": "0"}
    flags = [f"--{role}={title}" for role, title in (roles | {k: k for k in keys}).items()]
    with tempfile.TemporaryDirectory() as folder:
        path, columns = Path(folder, "log.csv"), {"offer": 1 * offer, "profit": profit.round(2)}
        csv.write_csv(pa.table(keys | x | columns), path)
        words = [sys.executable, "-m", "bayes_ucbvi", "advise", path, *flags]
        with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as child:
            print(child.stdout.read().partition("\n")[0])
            used = os.wait4(child.pid, 0)[2]
    print(f"{used.ru_utime + used.ru_stime:.1f} CPU s, {used.ru_maxrss / 1e6:.2f} GB")


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    commands = suite, sepsis, trials, peer, speed
    {each.__name__: each for each in commands}[sys.argv[1]](*sys.argv[2:])
