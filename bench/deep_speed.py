"""Steps a CPU second of DoubleDQN and of Stable-Baselines3's DQN, on one thread, in turns.

    pip install stable-baselines3
    python bench/deep_speed.py

Both get the same environment, network, optimiser and schedule. Ours does the extra forward pass of
double Q-learning, which the peer lacks. Building the agent and filling the replay are not timed.
"""

import argparse
import statistics
import time
from collections.abc import Callable

import torch
from stable_baselines3 import DQN

from bayes_ucbvi import deep
from bayes_ucbvi.deep.loop import TrainingRun
from bayes_ucbvi.deep.spaces import Spaces

COMMON = {"learning_starts": 200, "replay_size": 10_000, "epsilon": 0.05, "epsilon_steps": 0}
# The environment, the settings, and the steps in a turn.
CASES = {
    "default": ("CartPole-v1", deep.DoubleDQN(**COMMON), 400),
    "peer-default": (
        "CartPole-v1",
        deep.DoubleDQN(
            **COMMON, learning_rate=1e-4, batch_size=32, update_every=4, target_every=10_000
        ),
        1200,
    ),
    "atari": ("ALE/Pong-v5", deep.DoubleDQN.paper(**COMMON, optimiser="adam"), 40),
}

Trainer = Callable[[int], None]


def ours(env: str, algorithm: deep.Algorithm) -> tuple[Trainer, int]:
    """A function that takes more steps, and the network's number of weights."""
    made = deep.make_env(env)
    run = TrainingRun(made, deep.Agent(algorithm, Spaces.of(made), device="cpu"), seed=0)
    playing = run.play()

    def advance(steps: int) -> None:
        for _ in range(steps):
            next(playing)

    return advance, sum(weight.numel() for weight in run.agent.network.parameters())


def peer(env: str, algorithm: deep.Algorithm) -> tuple[Trainer, int]:
    # The peer's convolutional torso already ends in the layer of 512.
    images = env.startswith("ALE/")
    model = DQN(
        "CnnPolicy" if images else "MlpPolicy",
        deep.make_env(env),
        policy_kwargs={"net_arch": [] if images else list(algorithm.shared_layers)},
        learning_rate=algorithm.learning_rate,
        buffer_size=algorithm.replay_size,
        learning_starts=algorithm.learning_starts,
        batch_size=algorithm.batch_size,
        gamma=algorithm.discount,
        train_freq=algorithm.update_every,
        target_update_interval=algorithm.target_every,
        exploration_initial_eps=algorithm.epsilon,
        exploration_final_eps=algorithm.epsilon,
        seed=0,
        device="cpu",
    )

    def advance(steps: int) -> None:
        model.learn(steps, reset_num_timesteps=False, log_interval=None)

    return advance, sum(weight.numel() for weight in model.q_net.parameters())


def rate(advance: Trainer, steps: int) -> float:
    start = time.process_time()
    advance(steps)
    return steps / (time.process_time() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", choices=CASES, action="append")
    parser.add_argument("--turns", type=int, default=5)
    args = parser.parse_args()
    torch.set_num_threads(1)
    for case in args.case or CASES:
        env, algorithm, steps = CASES[case]
        trainers, weights = zip(ours(env, algorithm), peer(env, algorithm), strict=True)
        assert weights[0] == weights[1], f"the networks differ: {weights}"
        for advance in trainers:
            advance(algorithm.learning_starts + 8)
        turns = [[rate(advance, steps) for advance in trainers] for _ in range(args.turns)]
        mine, theirs = map(statistics.median, zip(*turns, strict=True))
        ratios = [a / b for a, b in turns]
        print(
            f"{case}: {mine:,.0f} against {theirs:,.0f} steps a second; ratio "
            f"{statistics.median(ratios):.2f}, from {min(ratios):.2f} to {max(ratios):.2f}"
        )


if __name__ == "__main__":
    main()
