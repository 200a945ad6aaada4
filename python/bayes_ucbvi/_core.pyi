from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

_Floats: TypeAlias = NDArray[np.float64]
_Policy: TypeAlias = NDArray[np.int32]
_Atoms: TypeAlias = tuple[NDArray[np.int64], _Floats]

RESULTS_VERSION: int

def build_info() -> dict[str, Any]: ...
def dirichlet_means(alpha: ArrayLike, values: ArrayLike, size: int, seed: int) -> _Floats: ...
def dirichlet_weights(alpha: ArrayLike, size: int, seed: int, first: int = 0) -> _Floats: ...
def gamma_draws(shapes: ArrayLike, samples: int, seed: int) -> NDArray[np.float32]: ...
def select_largest(draws: ArrayLike, rank: int) -> NDArray[np.float32]: ...

class Model:
    def __init__(
        self,
        states: int,
        actions: int,
        horizon: int,
        stage_dependent: bool,
        first: ArrayLike,
        probability: ArrayLike,
        next_state: ArrayLike,
        reward: ArrayLike,
        terminated: ArrayLike,
        initial_distribution: ArrayLike,
    ) -> None: ...
    def solve(self, threads: int) -> tuple[_Floats, _Policy]: ...
    def evaluate(self, policy: _Policy, threads: int) -> _Floats: ...
    def q_values(self, values: _Floats, threads: int) -> _Floats: ...
    def mean_rewards(self) -> _Floats: ...

class Agent:
    threads: int
    def __init__(
        self,
        states: int,
        actions: int,
        horizon: int,
        stage_dependent: bool,
        bounds: Sequence[float],
        terminates: bool,
        available: ArrayLike,
        known_rewards: ArrayLike,
        backup: str,
        settings: Mapping[str, float | None],
        custom: Callable[[int, _Floats], _Floats] | None,
        seed: int,
        threads: int,
    ) -> None: ...
    @property
    def scale(self) -> float: ...
    @property
    def plans(self) -> int: ...
    @property
    def episodes(self) -> int: ...
    @property
    def planned_episodes(self) -> int: ...
    def starts(self) -> dict[int, int]: ...
    def plan(self) -> None: ...
    def act(self, step: int, state: int) -> int: ...
    def observe(
        self, step: int, state: int, action: int, reward: float, next_state: int, terminated: bool
    ) -> None: ...
    def observe_batch(
        self,
        step: ArrayLike,
        state: ArrayLike,
        action: ArrayLike,
        reward: ArrayLike,
        next_state: ArrayLike,
        terminated: ArrayLike,
    ) -> None: ...
    def policy(self) -> _Policy: ...
    def q_values(self) -> _Floats: ...
    def visits(self) -> NDArray[np.int64]: ...
    def recommend(self) -> _Policy: ...
    def draw_gaps(
        self, policy: _Policy, first_draw: int, draws: int, first_step: int, steps: int
    ) -> NDArray[np.float32]: ...
    def return_bounds(self) -> _Floats: ...
    def play(
        self,
        model: Model,
        optimal: _Floats,
        regret: _Floats,
        returns: _Floats,
        finished: NDArray[np.int64],
        progress: Callable[[], object] | None,
    ) -> None: ...
    def planned_atoms_at(self, step: int) -> _Atoms: ...
    def atoms(self) -> tuple[_Atoms, _Atoms]: ...
    def restore(
        self,
        planned: _Atoms,
        newer: _Atoms,
        plans: int,
        episodes: int,
        planned_episodes: int,
        starts: Mapping[int, int],
    ) -> None: ...
