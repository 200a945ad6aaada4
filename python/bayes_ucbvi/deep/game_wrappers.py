"""Wrappers that make `reset(seed=)` quick, and make it fix all that follows in the episode."""

from typing import Any, cast

import gymnasium as gym

from bayes_ucbvi.deep.spaces import Env


class _SameGame(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """It leaves the game's name as it is, since checkpoints know their environment by that."""

    def __init__(self, env: Env) -> None:
        gym.utils.RecordConstructorArgs.__init__(self)
        gym.Wrapper.__init__(self, env)

    def __str__(self) -> str:
        return str(self.env)


class ForgetLastAction(_SameGame):
    """MinAtar's sticky action would otherwise repeat the last action of the episode before."""

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, Any]:
        minatar: Any = self.unwrapped
        minatar.game.last_action = 0
        return self.env.reset(seed=seed, options=options)


class KeepRom(_SameGame):
    """A seeded reset goes back to a copy of the console as it was loaded, and loads nothing.

    The emulator's own generator is left unseeded, which matters only with sticky actions.
    """

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        self._atari = cast(Any, env.unwrapped)
        self._loaded = self._atari.clone_state(include_rng=True)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, Any]:
        if seed is not None:
            self._atari.seed_game(seed)
            self._atari.restore_state(self._loaded)
        return self.env.reset(options=options)
