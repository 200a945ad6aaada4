"""Return against steps: the advisor beside Stable-Baselines3's DQN and PPO.

    python bench/continuous_rivals.py run FILE.jsonl [--tasks ...] [--learners ...] [--seeds 0 1]
    python bench/continuous_rivals.py draw FILE.jsonl [--figure continuous.png]

The advisor's points are those that `bench/continuous.py --out FILE.jsonl` adds to the same file.
The rivals' settings are those of RL Baselines3 Zoo 2.9.2, in hyperparams/dqn.yml and ppo.yml.
A rival stops at its first look that reaches the mark, at the end of the Zoo's budget, or after
--seconds of CPU.
"""

import argparse
import json
import time
from pathlib import Path

import gymnasium
import numpy as np
from continuous import FIRST_FRESH_SEED

MARKS = {"MountainCar-v0": -110, "CartPole-v1": 475, "Acrobot-v1": -100, "Pendulum-v1": -200}
FRESH = 20  # episodes at each look
FIRST_LOOK, GROWTH = 1000, 1.2  # steps


def falling(first):
    return lambda share_left: first * share_left


def dqn(rate, batch, buffer, starts, gamma, target, every, updates, fraction, epsilon):
    return {
        "learning_rate": rate,
        "batch_size": batch,
        "buffer_size": buffer,
        "learning_starts": starts,
        "gamma": gamma,
        "target_update_interval": target,
        "train_freq": every,
        "gradient_steps": updates,
        "exploration_fraction": fraction,
        "exploration_final_eps": epsilon,
        "policy_kwargs": {"net_arch": [256, 256]},
    }


def ppo(steps, trace, gamma, epochs, **more):
    return {"n_steps": steps, "gae_lambda": trace, "gamma": gamma, "n_epochs": epochs, **more}


ZOO = {  # the budget in steps, environments at a time, whether to normalise, and the settings
    ("DQN", "MountainCar-v0"): (
        120_000, 1, False, dqn(4e-3, 128, 10_000, 1000, 0.98, 600, 16, 8, 0.2, 0.07)
    ),
    ("DQN", "CartPole-v1"): (
        50_000, 1, False, dqn(2.3e-3, 64, 100_000, 1000, 0.99, 10, 256, 128, 0.16, 0.04)
    ),
    ("DQN", "Acrobot-v1"): (
        100_000, 1, False, dqn(6.3e-4, 128, 50_000, 0, 0.99, 250, 4, -1, 0.12, 0.1)
    ),
    ("PPO", "MountainCar-v0"): (1_000_000, 16, True, ppo(16, 0.98, 0.99, 4)),
    ("PPO", "CartPole-v1"): (
        100_000, 8, False,
        ppo(32, 0.8, 0.98, 20, batch_size=256,
            learning_rate=falling(1e-3), clip_range=falling(0.2)),
    ),
    ("PPO", "Acrobot-v1"): (1_000_000, 16, True, ppo(256, 0.94, 0.99, 4)),
    ("PPO", "Pendulum-v1"): (
        100_000, 4, False,
        ppo(1024, 0.95, 0.9, 10, learning_rate=1e-3, use_sde=True, sde_sample_freq=4),
    ),
}  # fmt: skip


def network_return(model, task):
    """The episodes of `mean_return`, side by side, since a network is slow to call."""
    envs, total = [gymnasium.make(task) for _ in range(FRESH)], 0.0
    live = {env: env.reset(seed=FIRST_FRESH_SEED + i)[0] for i, env in enumerate(envs)}
    while live:
        states = np.array(list(live.values()))
        if (normaliser := model.get_vec_normalize_env()) is not None:
            states = normaliser.normalize_obs(states)
        for env, action in zip(
            list(live), model.predict(states, deterministic=True)[0], strict=True
        ):
            live[env], reward, terminated, truncated, _ = env.step(action)
            total += float(reward)
            if terminated or truncated:
                del live[env]
    return total / FRESH


def rival_curve(learner, task, seed, seconds):
    import stable_baselines3 as sb3
    import torch
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecNormalize

    torch.set_num_threads(1)
    budget, at_once, normalise, settings = ZOO[learner, task]
    env = make_vec_env(lambda: gymnasium.make(task), at_once, seed)
    env = VecNormalize(env, gamma=settings["gamma"]) if normalise else env
    model, curve = getattr(sb3, learner)("MlpPolicy", env, seed=seed, **settings), []
    end = time.process_time() + seconds

    def goes_on(*_):
        late = time.process_time() > end
        if late or model.num_timesteps >= (GROWTH * curve[-1][0] if curve else FIRST_LOOK):
            curve.append((model.num_timesteps, network_return(model, task)))
        return not late and (not curve or curve[-1][1] < MARKS[task])

    model.learn(budget, goes_on)
    if curve[-1][0] < model.num_timesteps:
        curve.append((model.num_timesteps, network_return(model, task)))
    return curve


def run(given):
    for seed, task, learner in (
        (s, t, name) for s in given.seeds for t in given.tasks for name in given.learners
    ):
        if (learner, task) in ZOO:
            began = time.process_time()
            curve = rival_curve(learner, task, seed, given.seconds)
            row = {"learner": learner, "task": task, "seed": seed, "curve": curve}
            with given.file.open("a") as file:
                print(json.dumps(row | {"seconds": time.process_time() - began}), file=file)


def draw(given):
    from matplotlib.figure import Figure

    rows = [json.loads(line) for line in given.file.read_text().splitlines()]
    looks = {}
    for row in (row for row in rows if "learner" not in row):
        looks.setdefault((row["task"], row["seed"]), []).append((row["steps"], row["return"]))
    rows = [row for row in rows if "learner" in row]
    rows += [{"learner": "advisor", "task": t, "curve": curve} for (t, _), curve in looks.items()]
    figure = Figure((10, 6), layout="constrained")
    for ax, (task, mark) in zip(figure.subplots(2, 2).flat, MARKS.items(), strict=True):
        ax.axhline(mark, color="grey", linestyle=":", label="the mark")
        for colour, learner in enumerate(["advisor", *given.learners]):
            curves = [r["curve"] for r in rows if (r["learner"], r["task"]) == (learner, task)]
            for place, curve in enumerate(curves):
                label = None if place else learner
                style = (".-", "x--", "+-.")[colour % 3]
                ax.plot(*np.transpose(curve), style, color=f"C{colour}", alpha=0.8, label=label)
            firsts = [next((n for n, found in curve if found >= mark), None) for curve in curves]
            print(f"{task}, {learner}: the mark is first reached after {firsts} steps")
        ax.set(title=task, xscale="log", xlabel="steps learned from", ylabel="return")
        ax.spines[["top", "right"]].set_visible(False)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    figure.savefig(given.figure, dpi=90)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["run", "draw"])
    parser.add_argument("file", type=Path)
    parser.add_argument("--tasks", nargs="+", choices=MARKS, default=list(MARKS))
    parser.add_argument("--learners", nargs="+", default=["DQN", "PPO"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1])
    parser.add_argument("--seconds", type=float, default=float("inf"))
    parser.add_argument("--figure", default="continuous.png")
    given = parser.parse_args()
    (run if given.job == "run" else draw)(given)


if __name__ == "__main__":
    main()
