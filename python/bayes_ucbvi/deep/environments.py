"""Environments by name: DeepSea, Atari under its protocol, MinAtar, and any Gymnasium id."""

import re
from importlib.util import find_spec
from typing import Any, cast

import gymnasium as gym

from bayes_ucbvi.base.errors import InputError, users_code
from bayes_ucbvi.base.settings import name_in, settings_in
from bayes_ucbvi.deep.deep_sea import DeepSea
from bayes_ucbvi.deep.spaces import Env

ACTION_REPEAT = 4  # Atari's frames in a step


def make_env(name: str) -> Env:
    """Make `deep-sea:size=20,seed=1`, `ALE/Pong-v5`, `MinAtar/Breakout-v1` or any Gymnasium id."""
    if name_in(name) == "deep-sea":
        return _deep_sea(name)
    if (game := re.fullmatch(r"(\w+)(NoFrameskip|Deterministic)-v[04]", name)) is not None:
        raise InputError(f"name an Atari game as ALE/{game[1]}-v5, not {name}")
    if ":" in name and not re.fullmatch(r"[^.:][^:]*:[^:]+", name):
        raise InputError(f"an environment is named as ID or as MODULE:ID, not {name!r}")
    try:
        if name.startswith("ALE/"):
            return _atari(name)
        if name.startswith("MinAtar/"):
            return _minatar(name)
        with users_code("the simulator"):
            return gym.make(name)
    except gym.error.Error as error:
        raise InputError(f"cannot make the environment {name!r}: {error}") from error


def _deep_sea(name: str) -> DeepSea:
    settings = settings_in(name, last_wins=True)
    for key, value in settings.items():
        if key not in ("size", "seed") or type(value) is not int:
            raise InputError(f"deep-sea takes a whole size= and seed=, not {f'{key}={value}'!r}")
    return DeepSea(**{"size": 10, "seed": 0} | settings)


def _require(extra: str, packages: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise ImportError(f"this environment needs the {extra} extra: pip install {packages}")


def _atari(name: str) -> Env:
    _require("atari", "ale-py opencv-python-headless", "ale_py", "cv2")
    import ale_py

    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
    env = gym.make(
        name,
        obs_type="grayscale",
        frameskip=1,
        repeat_action_probability=0.0,
        full_action_space=False,
        max_num_frames_per_episode=108_000,
    )
    env = gym.wrappers.AtariPreprocessing(KeepRom(env), noop_max=30, frame_skip=ACTION_REPEAT)
    return gym.wrappers.FrameStackObservation(env, 4)


def _minatar(name: str) -> Env:
    _require("minatar", "MinAtar", "minatar")
    from minatar.gym import register_envs

    if "MinAtar/Breakout-v1" not in gym.registry:
        register_envs()
    return ForgetLastAction(gym.make(name))


class _SameGame(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """A wrapper that keeps the game's name, by which checkpoints know their environment."""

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
