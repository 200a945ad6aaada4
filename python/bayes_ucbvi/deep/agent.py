"""A deep agent: what is needed to act, without the replay or the optimiser."""

import copy
import os
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray

from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.deep import records, simulator
from bayes_ucbvi.deep.algorithms import Algorithm
from bayes_ucbvi.deep.hardware import Device, choose_device
from bayes_ucbvi.deep.networks import QNetwork
from bayes_ucbvi.deep.spaces import Env, Inputs, Spaces
from bayes_ucbvi.files.archive import read_archive, reading, write_archive
from bayes_ucbvi.files.atomic import StrPath

_KIND = "deep agent"
# Atari's 108,000 frames. Without a cut, a greedy policy that walks in circles never returns.
_LONGEST_EVALUATION = 27_000


class Agent:
    """A network of heads. `train` makes one, and `Agent.load` reads one."""

    def __init__(
        self,
        algorithm: Algorithm,
        spaces: Spaces,
        *,
        seed: int = 0,
        device: Device = None,
        network: torch.nn.Module | None = None,
    ) -> None:
        if not isinstance(algorithm, Algorithm):
            raise InputError(
                "algorithm must be BayesUCBDQN(), BootstrappedDQN() or DoubleDQN(), "
                f"not {algorithm!r}"
            )
        if network is not None and not isinstance(network, torch.nn.Module):
            raise InputError(f"network must be a torch.nn.Module, not {network!r}")
        self.algorithm = algorithm
        self.spaces = spaces
        self.device = choose_device(device)
        self.network = QNetwork(algorithm, spaces, copy.deepcopy(network), checks.seed(seed))
        self.network.to(self.device)
        self._module_name = None if network is None else type(network).__name__

    @torch.no_grad()
    def head_values(self, observation: Any) -> NDArray[np.float32]:
        """Each head's Q, (heads, actions). Their spread is the agent's uncertainty."""
        return self.network.forward(self._inputs(observation))[0].numpy(force=True)

    def q_values(self, observation: Any) -> NDArray[np.float32]:
        """The heads' mean Q, (actions,)."""
        values: NDArray[np.float32] = self.head_values(observation).mean(0)
        return values

    def act(self, observation: Any) -> int:
        """The greedy action: the best on `q_values`, with no exploration."""
        return self.spaces.first_action + int(self.q_values(observation).argmax())

    @torch.no_grad()
    def acting_values(self, observation: Any, head: int = 0) -> NDArray[np.float32]:
        """The values, (actions,), that the algorithm follows while it explores."""
        values = self.network.posterior(self._inputs(observation))
        return self.algorithm.acting_values(values, head).numpy(force=True).reshape(-1)

    def evaluate(
        self, env: Env, episodes: int = 10, seed: int = 0, *, epsilon: float = 0.0
    ) -> NDArray[np.float64]:
        """The returns of greedy episodes, in which a share `epsilon` of actions are random.

        Each is cut at 27,000 steps.
        """
        checks.integer("episodes", episodes, 1, limits.EPISODES)
        checks.number("epsilon", epsilon, 0, 1)
        spaces = self.spaces
        if (actions := Spaces.of(env).actions) != spaces.actions:
            raise InputError(f"the agent has {spaces.actions} actions, but {env} has {actions}")
        rng = np.random.default_rng(checks.seed(seed))
        returns: list[float] = []
        act = self._remembering_act() if spaces.counts else self.act
        for _ in range(episodes):
            observation, _ = simulator.reset(env, int(rng.integers(2**32)))
            total, steps, over = 0.0, 0, False
            while not over and steps < _LONGEST_EVALUATION:
                if rng.random() < epsilon:
                    action = spaces.first_action + int(rng.integers(spaces.actions))
                else:
                    action = act(observation)
                observation, reward, _, over, _ = simulator.step(env, action)
                total, steps = total + reward, steps + 1
            returns.append(total)
        return np.array(returns)

    def describe(self) -> dict[str, Any]:
        """All that decides the network's shape and meaning."""
        return {
            "algorithm": self.algorithm.to_dict(),
            "spaces": self.spaces.to_dict(),
            "network": self._module_name,
        }

    def save(self, path: StrPath) -> None:
        weights = records.to_arrays(self.network.state_dict())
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
            algorithm = Algorithm.from_dict(stored["algorithm"])
            spaces = Spaces.from_dict(stored["spaces"])
            agent = cls(algorithm, spaces, device=device, network=network)
            records.fill(agent.network.state_dict(), weights)
        return agent

    def _remembering_act(self) -> Callable[[Any], int]:
        """`act` for fixed weights, which makes a walk in circles through discrete states cheap."""
        actions: dict[bytes, int] = {}

        def act(observation: Any) -> int:
            state = self.spaces.frames(observation).tobytes()
            if state not in actions:
                if len(actions) == _LONGEST_EVALUATION:
                    actions.clear()
                actions[state] = self.act(observation)
            return actions[state]

        return act

    def _inputs(self, observation: Any) -> Inputs:
        return self.spaces.inputs(self.spaces.frames(observation)[None], self.device)
