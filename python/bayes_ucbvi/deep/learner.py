"""Deep Q-learning: exploration, the replay, the target network and the loss."""

import copy
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from bayes_ucbvi.base import limits
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core.arrays import Flags
from bayes_ucbvi.core.rollout import Step
from bayes_ucbvi.deep.agent import DeepAgent
from bayes_ucbvi.deep.algorithms import BayesUCBDQN
from bayes_ucbvi.deep.equations import q_target, select, weighted_huber_loss, weighted_loss
from bayes_ucbvi.deep.networks import fill, to_arrays
from bayes_ucbvi.deep.optimisers import GradientOptimiser
from bayes_ucbvi.deep.replay import Replay, ReplayBatch
from bayes_ucbvi.files.archive import Record, nest, under

_LARGEST_POOLED_BYTES = 30 * 2**20
_LARGEST_FLOAT32 = float(np.finfo(np.float32).max)


class DivergedError(FloatingPointError, InputError):
    """A loss, weight, reward or observation is NaN or infinite."""

    def __init__(self, what: str = "a value", step: int = 0) -> None:
        super().__init__(what, step)

    def __str__(self) -> str:
        what, step = self.args
        return f"{what} is NaN or infinite at step {step:,}: stopped, and kept any last checkpoint"


@dataclass
class EpisodeState:
    """What a learner keeps of an episode under way. Bootstrapped DQN follows its `head`."""

    head: int
    total: float = 0.0
    recent_return: float = 0.0
    lives: int = 0


class DeepQLearner:
    """Chooses an agent's exploring actions, stores what follows, and trains on it."""

    def __init__(self, agent: DeepAgent, seed: int) -> None:
        algorithm, network = agent.algorithm, agent.network
        batch = algorithm.batch_size * _numbers_a_transition(agent)
        limits.require_memory(f"a batch of {algorithm.batch_size:,} (batch_size)", 4 * batch)
        # glibc hands a batch's memory back, to fault it in again, until it has freed more at once.
        np.empty(_LARGEST_POOLED_BYTES, np.uint8)
        self.agent = agent
        self.algorithm = algorithm
        self.steps = 0
        self.replay = Replay(algorithm.replay_size, agent.spaces, algorithm.heads)
        self.target = copy.deepcopy(network.trained).requires_grad_(False)
        trained = {name: p for name, p in network.named_parameters() if p.requires_grad}
        self._optimiser = GradientOptimiser(
            algorithm.optimiser, algorithm.learning_rate, trained, algorithm.adam_epsilon
        )
        pair = (each.state_dict().values() for each in (self.target, network.trained))
        self._copies = list(zip(*pair, strict=True))
        self._rng = np.random.default_rng(seed)
        self._best_return = 0.0
        self._allowed: Flags | None = None  # at the last frame stored

    def new_episode(self) -> EpisodeState:
        return EpisodeState(head=int(self._rng.integers(self.algorithm.heads)))

    def begin(self, observation: Any, mask: Any = None) -> None:
        """Start a run of consecutive steps in the replay."""
        self._allowed = self.agent.spaces.allowed(observation, mask)
        self.replay.begin(self._frame(observation))

    def explore(self, episode: EpisodeState, observation: Any, mask: Any = None) -> int:
        """Return the next action, among those allowed. Ties are broken at random."""
        spaces, rng = self.agent.spaces, self._rng
        if rng.random() < self.algorithm.epsilon_at(self.steps):
            return spaces.first_action + spaces.random_action(rng, observation, mask)
        values = self.agent.acting_values(observation, episode.head)
        if (choices := spaces.choices(observation, mask)) is not None:
            values = values[choices]
        (best,) = (values == values[values.argmax()]).nonzero()
        if len(best) == 0:
            raise DivergedError("the value of an action", self.steps)
        place = best[0] if len(best) == 1 else rng.choice(best)
        return spaces.first_action + int(place if choices is None else choices[place])

    def observe(self, episode: EpisodeState, step: Step) -> None:
        """Store the step that follows the last one stored, and learn if it is time to."""
        algorithm, spaces, rng, reward = self.algorithm, self.agent.spaces, self._rng, step.reward
        self.steps += 1
        if not abs(reward) <= _LARGEST_FLOAT32:
            raise DivergedError("the reward, and so the loss,", self.steps)
        episode.total += reward
        if algorithm.clip_rewards:
            reward = min(max(reward, -1.0), 1.0)
        self._raise_optimism(episode, reward)
        lives, episode.lives = episode.lives, step.info.get("lives", 0)
        # A time limit is not termination: the value of what would follow still counts.
        terminated = step.terminated or (algorithm.episodic_life and episode.lives < lives)
        allowed, self._allowed = self._allowed, spaces.allowed(step.next_state, step.next_mask)
        self.replay.advance(self._frame(step.next_state), self._allowed)
        discount = 0.0 if terminated else algorithm.discount
        action = step.action - spaces.first_action
        self.replay.add(action, reward, discount, algorithm.draw_weights(rng))
        if isinstance(algorithm, BayesUCBDQN) and rng.random() < algorithm.pseudo_probability:
            # Any action, not the one taken: optimism matters most for those never tried.
            imagined = spaces.random_action(rng, None, allowed)
            value = algorithm.pseudo_value(self._best_return)
            self.replay.add(imagined, value, 0.0, algorithm.draw_weights(rng))

        if self.steps >= algorithm.learning_starts and self.steps % algorithm.update_every == 0:
            self.update()
        if self.steps % algorithm.target_every == 0:
            for target, online in self._copies:
                target.copy_(online)

    def update(self) -> None:
        """Take one gradient step on a batch from the replay."""
        algorithm = self.algorithm
        batch = self.replay.sample(algorithm.batch_size, self._rng, algorithm.return_steps)
        loss = self.loss(batch)
        if not math.isfinite(loss.item()):
            raise DivergedError("the loss", self.steps)
        self._optimiser.descend(loss, self.steps // algorithm.update_every)

    def loss(self, batch: ReplayBatch) -> Tensor:
        network = self.agent.network
        inputs = self.agent.spaces.inputs(batch.frames, self.agent.device)
        actions = self._tensor(batch.actions)
        values = select(network.forward(inputs), actions)
        measure = weighted_huber_loss if self.algorithm.loss == "huber" else weighted_loss
        loss = measure(values, self.targets(batch), self._tensor(batch.weights))
        if network.fading_prior is None:
            return loss
        return loss + network.fading_prior.loss(inputs, actions)

    @torch.no_grad()
    def targets(self, batch: ReplayBatch) -> Tensor:
        """Return the TD targets, `(batch, heads)`, or `(batch, 1)` if the heads share them."""
        algorithm, network = self.algorithm, self.agent.network
        inputs = self.agent.spaces.inputs(batch.next_frames, self.agent.device)
        evaluator = algorithm.target_values(network.posterior(inputs, self.target))
        selector = evaluator
        if algorithm.double:
            selector = algorithm.target_values(network.posterior(inputs))
        if batch.next_forbidden is not None:
            selector = selector.masked_fill(self._tensor(batch.next_forbidden)[:, None], -math.inf)
        rewards, discounts = self._tensor(batch.rewards), self._tensor(batch.discounts)
        return q_target(rewards, discounts, selector, evaluator)

    def to_record(self) -> Record:
        if not all(weight.isfinite().all() for weight in self.agent.network.parameters()):
            raise DivergedError("a weight of the network", self.steps)
        counts, stored = self.replay.to_record()
        metadata = {
            "steps": self.steps,
            "best_return": self._best_return,
            "replay": counts,
            "rng": self._rng.bit_generator.state,
        }
        arrays = nest("replay", stored)
        for name, own in self._tensors().items():
            arrays |= nest(name, to_arrays(own))
        return metadata, arrays

    def restore(self, metadata: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> None:
        self.steps = int(metadata["steps"])
        self._best_return = float(metadata["best_return"])
        self._rng.bit_generator.state = metadata["rng"]
        self.replay.restore(metadata["replay"], under("replay", arrays))
        for name, own in self._tensors().items():
            fill(own, under(name, arrays))

    def _raise_optimism(self, episode: EpisodeState, reward: float) -> None:
        """Discounting into the past gives a return's size without waiting for the episode's end."""
        episode.recent_return = reward + self.algorithm.discount * max(0.0, episode.recent_return)
        if episode.recent_return > self._best_return:
            self._best_return = episode.recent_return
            value = self.algorithm.pseudo_value(self._best_return)
            self.agent.network.pseudo_value.fill_(min(value, _LARGEST_FLOAT32))

    def _tensors(self) -> dict[str, dict[str, Tensor]]:
        return {
            "network": self.agent.network.state_dict(),
            "target": self.target.state_dict(),
            "optimiser": self._optimiser.state(),
        }

    def _frame(self, observation: Any) -> NDArray[Any]:
        frame: NDArray[Any] = self.agent.spaces.frames(observation)[-1]
        if frame.dtype.kind == "f" and not np.isfinite(frame).all():
            raise DivergedError("the observation, and so the loss,", self.steps)
        return frame

    def _tensor(self, array: NDArray[Any]) -> Tensor:
        return torch.from_numpy(array).to(self.agent.device)


def _numbers_a_transition(agent: DeepAgent) -> int:
    """Return a lower bound: its two inputs, and each dense layer's outputs with their gradients."""
    algorithm, spaces = agent.algorithm, agent.spaces
    own = algorithm.heads * (sum(algorithm.head_layers) + spaces.actions)
    inputs = 1 if len(spaces.counts) == 1 else math.prod(spaces.input_shape)
    return 2 * (inputs + sum(algorithm.shared_layers) + own)
