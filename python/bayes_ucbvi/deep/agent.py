"""A deep agent, which holds what is needed to act, without the replay or the optimiser."""

import copy
import os
from collections.abc import Hashable
from dataclasses import fields
from functools import lru_cache
from itertools import repeat
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray

from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.core.rollout import interact, interact_vector
from bayes_ucbvi.core.simulators import is_vector
from bayes_ucbvi.deep.algorithms import DeepAlgorithm, named
from bayes_ucbvi.deep.hardware import Device, choose_device
from bayes_ucbvi.deep.networks import QNetwork, fill, to_arrays
from bayes_ucbvi.deep.patches import PatchedSpaces
from bayes_ucbvi.deep.spaces import Inputs, Spaces
from bayes_ucbvi.files.archive import read_archive, reading, write_archive
from bayes_ucbvi.files.atomic import StrPath

_KIND = "deep agent"
# Atari's 108,000 frames. Without a cut, a greedy policy that walks in circles never returns.
_MAX_STEPS = 27_000


class DeepAgent:
    """An ensemble Q-network with its spaces. `train` makes one, and `Agent.load` reads one."""

    def __init__(
        self,
        algorithm: DeepAlgorithm,
        spaces: Spaces,
        *,
        seed: int = 0,
        device: Device = None,
        network: torch.nn.Module | None = None,
    ) -> None:
        if not isinstance(algorithm, DeepAlgorithm) or type(algorithm) is DeepAlgorithm:
            raise InputError(
                "algorithm must be BayesUCBDQN(), BootstrappedDQN() or DoubleDQN(), "
                f"not {algorithm!r}"
            )
        if network is not None and not isinstance(network, torch.nn.Module):
            raise InputError(f"network must be a torch.nn.Module, not {network!r}")
        self.algorithm = algorithm
        if algorithm.torso == "data-efficient" and network is None and spaces.is_large_image:
            spaces = PatchedSpaces(**{f.name: getattr(spaces, f.name) for f in fields(spaces)})
        self.spaces = spaces
        self.device = choose_device(device)
        self.network = QNetwork(algorithm, spaces, copy.deepcopy(network), checks.seed(seed))
        self.network.to(self.device)
        self._module_name = None if network is None else type(network).__name__

    @torch.no_grad()
    def head_values(self, observation: Any) -> NDArray[np.float32]:
        """Return each head's Q, `(heads, actions)`. Their spread is the uncertainty."""
        return self.network.forward(self._inputs(observation))[0].numpy(force=True)

    def q_values(self, observation: Any) -> NDArray[np.float32]:
        """Return the heads' mean Q, `(actions,)`."""
        values: NDArray[np.float32] = self.head_values(observation).mean(0)
        return values

    def act(self, observation: Any, mask: Any = None) -> int:
        """Return the greedy action on `q_values`, among those that the action `mask` allows."""
        values, choices = self.q_values(observation), self.spaces.choices(observation, mask)
        best = values.argmax() if choices is None else choices[values[choices].argmax()]
        return self.spaces.first_action + int(best)

    @torch.no_grad()
    def acting_values(self, observation: Any, head: int = 0) -> NDArray[np.float32]:
        """Return the values, `(actions,)`, that the algorithm follows while it explores."""
        values = self.network.posterior(self._inputs(observation))
        return self.algorithm.acting_values(values, head).numpy(force=True).reshape(-1)

    def evaluate(
        self, env: Any, episodes: int = 10, seed: int = 0, *, epsilon: float = 0.0
    ) -> NDArray[np.float64]:
        """Play greedy episodes, and return what each earned, `(episodes,)`.

        A share `epsilon` of the actions are random. An episode is cut at 27,000 steps.
        """
        checks.integer("episodes", episodes, 1, limits.EPISODES)
        checks.number("epsilon", epsilon, 0, 1)
        spaces = self.spaces
        if (actions := Spaces.of(env).actions) != spaces.actions:
            raise InputError(f"the agent has {spaces.actions} actions, but {env} has {actions}")
        rng = np.random.default_rng(checks.seed(seed))
        remembered = lru_cache(_MAX_STEPS)(self.act)  # so a cycle through discrete states is cheap

        def act(step: int, observation: Any, mask: Any) -> int:
            if rng.random() < epsilon:
                return spaces.first_action + spaces.random_action(rng, observation, mask)
            if spaces.counts and mask is None and isinstance(observation, Hashable):
                return remembered(observation)
            return self.act(observation, mask)

        returns, at_once = np.zeros(episodes), env.num_envs if is_vector(env) else 1
        for first in range(0, episodes, at_once):
            seeds = [int(rng.integers(2**32)) for _ in range(min(at_once, episodes - first))]
            if is_vector(env):
                played = interact_vector(env, [act] * len(seeds), spaces.idle, _MAX_STEPS, seeds)
            else:
                played = zip(repeat(0), interact(env, act, _MAX_STEPS, seeds[0]))
            for member, step in played:
                returns[first + member] += step.reward
        return returns

    def describe(self) -> dict[str, Any]:
        """Return all that decides the network's shape and meaning."""
        return {
            "algorithm": self.algorithm.to_dict(),
            "spaces": self.spaces.to_dict(),
            "network": self._module_name,
        }

    def save(self, path: StrPath) -> None:
        """Store the weights and the settings, atomically."""
        weights = to_arrays(self.network.state_dict())
        write_archive(path, _KIND, self.describe(), weights)

    @classmethod
    def load(
        cls, path: StrPath, *, device: Device = None, network: torch.nn.Module | None = None
    ) -> Self:
        """Read a stored agent. Code is never stored: pass the `network` that `train` was given."""
        device = choose_device(device)
        stored, weights = read_archive(path, _KIND)
        if stored.get("network") and network is None:
            raise InputError(
                f"{os.fspath(path)} holds only the weights of your {stored['network']}: "
                "pass one as network="
            )
        with reading(path):
            algorithm = named(**stored["algorithm"])
            spaces = Spaces.from_dict(stored["spaces"])
            agent = cls(algorithm, spaces, device=device, network=network)
            fill(agent.network.state_dict(), weights)
        return agent

    def _inputs(self, observation: Any) -> Inputs:
        return self.spaces.inputs(self.spaces.frames(observation)[None], self.device)
