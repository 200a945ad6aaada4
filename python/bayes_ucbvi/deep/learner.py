"""What turns an agent's experience into its values: the replay, the target and the loss."""

import copy
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from bayes_ucbvi.base import limits
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.deep import records
from bayes_ucbvi.deep.agent import Agent
from bayes_ucbvi.deep.algorithms import BayesUCBDQN
from bayes_ucbvi.deep.equations import q_target, select, weighted_huber_loss, weighted_loss
from bayes_ucbvi.deep.optimisers import Optimiser
from bayes_ucbvi.deep.replay import Batch, Replay
from bayes_ucbvi.files.archive import Record, nest, under

_LARGEST_FLOAT32 = float(np.finfo(np.float32).max)


class DivergedError(FloatingPointError, InputError):
    """A loss, weight, reward or observation is NaN or infinite."""

    def __init__(self, what: str = "a value", step: int = 0) -> None:
        super().__init__(what, step)

    def __str__(self) -> str:
        what, step = self.args
        return f"{what} is NaN or infinite at step {step:,}: stopped, and kept any last checkpoint"


class Learner:
    """Chooses an agent's exploring actions, remembers what follows, and trains on it."""

    def __init__(self, agent: Agent, seed: int) -> None:
        algorithm, network = agent.algorithm, agent.network
        batch = algorithm.batch_size * _numbers_a_transition(agent)
        limits.require_memory(f"a batch of {algorithm.batch_size:,} (batch_size)", 4 * batch)
        self.agent = agent
        self.algorithm = algorithm
        self.steps = 0
        self.replay = Replay(algorithm.replay_size, agent.spaces, algorithm.heads)
        self.target = copy.deepcopy(network.trained).requires_grad_(False)
        trained = {name: p for name, p in network.named_parameters() if p.requires_grad}
        self._optimiser = Optimiser(
            algorithm.optimiser, algorithm.learning_rate, trained, algorithm.adam_epsilon
        )
        self._copies = list(
            zip(
                self.target.state_dict().values(),
                network.trained.state_dict().values(),
                strict=True,
            )
        )
        self._rng = np.random.default_rng(seed)
        self._head = 0
        self._recent_return = self._best_return = 0.0

    def begin(self, observation: Any) -> None:
        """Start an episode."""
        self._head = int(self._rng.integers(self.algorithm.heads))
        self._recent_return = 0.0
        self.replay.begin(self._frame(observation))

    def explore(self, observation: Any) -> int:
        """The next action, counted from 0. Ties are broken at random."""
        if self._rng.random() < self.algorithm.epsilon_at(self.steps):
            return int(self._rng.integers(self.agent.spaces.actions))
        values = self.agent.acting_values(observation, self._head)
        (best,) = (values == values[values.argmax()]).nonzero()
        if len(best) == 0:
            raise DivergedError("the value of an action", self.steps)
        return int(best[0] if len(best) == 1 else self._rng.choice(best))

    def observe(self, action: int, reward: float, observation: Any, terminated: bool) -> None:
        """Remember a step, and learn if it is time to."""
        algorithm, rng = self.algorithm, self._rng
        self.steps += 1
        if not abs(reward) <= _LARGEST_FLOAT32:
            raise DivergedError("the reward, and so the loss,", self.steps)
        if algorithm.clip_rewards:
            reward = min(max(reward, -1.0), 1.0)
        self._raise_optimism(reward)
        self.replay.advance(self._frame(observation))
        discount = 0.0 if terminated else algorithm.discount
        self.replay.add(action, reward, discount, algorithm.draw_weights(rng))
        if isinstance(algorithm, BayesUCBDQN) and rng.random() < algorithm.pseudo_probability:
            # Any action, not the one taken: optimism matters most for those never tried.
            imagined = int(rng.integers(self.agent.spaces.actions))
            value = algorithm.pseudo_value(self._best_return)
            self.replay.add(imagined, value, 0.0, algorithm.draw_weights(rng))

        if self.steps >= algorithm.learning_starts and self.steps % algorithm.update_every == 0:
            self.update()
        if self.steps % algorithm.target_every == 0:
            for target, online in self._copies:
                target.copy_(online)

    def update(self) -> None:
        """One gradient step on a batch from the replay."""
        algorithm = self.algorithm
        batch = self.replay.sample(algorithm.batch_size, self._rng, algorithm.return_steps)
        loss = self.loss(batch)
        if not math.isfinite(loss.item()):
            raise DivergedError("the loss", self.steps)
        self._optimiser.descend(loss, self.steps // algorithm.update_every)

    def loss(self, batch: Batch) -> Tensor:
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
    def targets(self, batch: Batch) -> Tensor:
        """(batch, heads), or (batch, 1) where the heads share their target."""
        algorithm, network = self.algorithm, self.agent.network
        inputs = self.agent.spaces.inputs(batch.next_frames, self.agent.device)
        judge = algorithm.target_values(network.posterior(inputs, self.target))
        chooser = algorithm.target_values(network.posterior(inputs)) if algorithm.double else judge
        return q_target(self._tensor(batch.rewards), self._tensor(batch.discounts), chooser, judge)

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
        for name, tensors in self._tensors().items():
            arrays |= nest(name, records.to_arrays(tensors))
        return metadata, arrays

    def restore(self, metadata: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> None:
        self.steps = int(metadata["steps"])
        self._best_return = float(metadata["best_return"])
        self._rng.bit_generator.state = metadata["rng"]
        self.replay.restore(metadata["replay"], under("replay", arrays))
        for name, tensors in self._tensors().items():
            records.fill(tensors, under(name, arrays))

    def _raise_optimism(self, reward: float) -> None:
        """Discounting into the past gives a return's size without waiting for the episode's end."""
        self._recent_return = reward + self.algorithm.discount * max(0.0, self._recent_return)
        if self._recent_return > self._best_return:
            self._best_return = self._recent_return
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


def _numbers_a_transition(agent: Agent) -> int:
    """A lower bound: its two inputs, and each dense layer's outputs with their gradients."""
    algorithm, spaces = agent.algorithm, agent.spaces
    own = algorithm.heads * (sum(algorithm.head_layers) + spaces.actions)
    inputs = 1 if len(spaces.counts) == 1 else math.prod(spaces.input_shape)
    return 2 * (inputs + sum(algorithm.shared_layers) + own)
