from collections.abc import Callable, Mapping
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

_Floats: TypeAlias = NDArray[np.float64]
_Policy: TypeAlias = NDArray[np.int32]
_Atoms: TypeAlias = tuple[NDArray[np.int64], _Floats]
# With the flattened (n, 2) of weight and successes, which is empty unless the agent forgets.
_Stored: TypeAlias = tuple[NDArray[np.int64], _Floats, _Floats]
# (n, 5) of layer, state, action, next state and terminated; (n, 2) of reward and weight; and
# whether the layers matter. An _Atoms table has those five columns, then count and successes.
_PseudoCounts: TypeAlias = tuple[NDArray[np.int32], _Floats, bool]
# Step, state, action, reward, next state and terminated, each of one dimension.
_Columns: TypeAlias = tuple[NDArray[Any], ...]

class _Task(Protocol):
    states: int
    actions: int
    stage_dependent: bool
    continuing: tuple[float, float] | None
    terminating: tuple[float, float] | None
    terminates: bool
    max_return: float | None
    available: NDArray[np.bool_] | None
    known_rewards: _Floats | None
    discount: float
    average: bool
    final_values: _Floats | None
    forget: float | None
    @property
    def rows(self) -> int: ...
    @property
    def infinite(self) -> bool: ...

RESULTS_VERSION: int

def raise_input_errors_as(kind: type[Exception]) -> None: ...
def build_info() -> dict[str, Any]: ...
def plan(
    task: _Task,
    recipe: tuple[str, Mapping[str, object]],
    columns: _Columns,
    weight: _Floats,
    visits: ArrayLike,
    threads: int,
    require_memory: Callable[[float], object],
    /,
) -> tuple[_Floats, _Policy]: ...
def dirichlet_means(alpha: ArrayLike, values: ArrayLike, size: int, seed: int) -> _Floats: ...
def dirichlet_weights(alpha: ArrayLike, size: int, seed: int, first: int = 0) -> _Floats: ...

# A sample is an `evaluation.sample.Sample`, and an mdp a `SparseMDP`.
# Each fills, or changes, its last arrays.
def fill_draw_values(
    sample: object,
    policy: _Policy | _Floats | None,
    weights: _Floats | None,
    untried: _Floats,
    unseen: _Floats | None,
    target: _Floats | None,
    raises: bool,
    values: _Floats,
    best: _Policy | None,
    /,
) -> None: ...
def fill_occupancy(
    sample: object,
    policy: _Policy | _Floats,
    start: _Floats,
    values: _Floats,
    target: _Floats,
    occupancy: _Floats,
    score: _Floats,
    leverage: _Floats,
    /,
) -> None: ...
def improve_shares(
    sample: object,
    threshold: _Floats,
    most_shrinkage: float,
    bounds: _Floats,
    last: _Floats,
    shares: _Floats,
    /,
) -> None: ...
def fill_half(sample: object, seed: int, number: int, half: _Floats, /) -> None: ...
def fill_mean_rewards(
    first: NDArray[np.int64], probability: _Floats, reward: _Floats, means: _Floats, /
) -> float: ...
def fill_advantages(
    mdp: object, values: _Floats, discount: float, out: _Floats, slack: _Floats, threads: int, /
) -> None: ...
def solve_discounted(
    mdp: object,
    discount: float,
    aim: float,
    values: _Floats,
    rows: NDArray[np.int64],
    threads: int,
    /,
) -> tuple[float, float]: ...
def solve_infinite_horizon(
    mdp: object,
    rows: NDArray[np.int64] | None,
    shares: _Floats | None,
    discount: float,
    average: bool,
    tolerance: float,
    threads: int,
    /,
) -> tuple[Any, ...]: ...
def gain_changes(mdp: object, gains: _Floats, error: float, threads: int, /) -> _Floats: ...
def fill_discounted_values(
    model: Model,
    discount: float,
    actions: NDArray[Any] | None,
    shares: NDArray[Any] | None,
    values: _Floats,
    threads: int,
    /,
) -> None: ...
def fill_mixed_values(model: Model, shares: _Floats, threads: int, values: _Floats, /) -> None: ...

# These two exist only in a build with BU_PROBES.
def gamma_draws(shapes: ArrayLike, samples: int, seed: int) -> NDArray[np.float32]: ...
def select_largest(draws: ArrayLike, rank: int) -> NDArray[np.int32]: ...

class ChainSolver:
    def solve(
        self,
        mdp: object,
        shares: _Floats,
        probability: _Floats,
        discount: float,
        aim: float,
        transposed: bool,
        x: _Floats,
        /,
    ) -> None: ...

class DirichletSum:
    def __init__(self, alpha: ArrayLike, values: ArrayLike) -> None: ...
    def mean(self) -> float: ...
    def deviation(self) -> float: ...
    def logsf(self, x: ArrayLike) -> _Floats: ...
    def logcdf(self, x: ArrayLike) -> _Floats: ...
    def kinf(self, x: ArrayLike) -> _Floats: ...
    def upper_quantile(self, log_tail: ArrayLike) -> _Floats: ...
    def lower_quantile(self, log_tail: ArrayLike) -> _Floats: ...
    def crossing_bounds(self, x: ArrayLike) -> tuple[_Floats, _Floats]: ...

class Neighbours:
    def __init__(self, points: NDArray[np.float32]) -> None: ...
    def search(
        self, queries: NDArray[np.float32], k: int, spread: bool
    ) -> tuple[NDArray[np.int32], NDArray[np.float32]]: ...

def to_closeness(exponents: NDArray[np.float64]) -> None: ...
def stem_forward(
    images: ArrayLike,
    filters: ArrayLike,
    filter_biases: ArrayLike,
    weights: ArrayLike,
    biases: ArrayLike,
) -> tuple[NDArray[np.float32], NDArray[np.float32]]: ...
def stem_backward(
    images: ArrayLike, weights: ArrayLike, features: ArrayLike, gradient: ArrayLike
) -> tuple[NDArray[np.float32], ...]: ...

class Forest:
    def __init__(
        self,
        features: NDArray[np.uint8],
        anchors: NDArray[np.int32],
        next: NDArray[np.int32],
        weight: _Floats,
        size: int,
        tree_costs: list[tuple[float, float]],
    ) -> None: ...
    def evidence(self) -> float: ...
    def leaf_anchors(self) -> NDArray[np.int32]: ...
    def features_read(self, tree: int) -> NDArray[np.uint8]: ...
    def chances(
        self,
        features: NDArray[np.uint8],
        anchors: NDArray[np.int32],
        blend: _Floats,
        share: float,
        next: NDArray[np.int32],
    ) -> _Floats: ...
    def branch(
        self,
        features: NDArray[np.uint8],
        anchors: NDArray[np.int32],
        blend: _Floats,
        share: float,
        group: NDArray[np.int32],
        chance: _Floats,
        most: int,
        uniforms: _Floats,
    ) -> tuple[NDArray[np.int32], NDArray[np.int32], _Floats]: ...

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
    def solve(
        self, discount: float, final_values: _Floats, threads: int
    ) -> tuple[_Floats, _Policy]: ...
    def evaluate(self, policy: _Policy, threads: int) -> _Floats: ...
    def q_values(self, values: _Floats, threads: int) -> _Floats: ...
    def mean_rewards(self) -> _Floats: ...

class Agent:
    threads: int
    def __init__(
        self,
        task: _Task,
        recipe: tuple[str, Mapping[str, object]],
        seed: int,
        require_memory: Callable[[float], object],
        custom: Callable[[int, _Floats, float, float, bool], _Floats] | None,
    ) -> None: ...
    @property
    def scale(self) -> float: ...
    @property
    def plans(self) -> int: ...
    @property
    def episodes(self) -> int: ...
    @property
    def planned_episodes(self) -> int: ...
    @property
    def steps(self) -> int: ...
    def schedule(self) -> tuple[tuple[int, ...], _Floats, _Floats]: ...
    def q_table(self) -> tuple[_Floats, NDArray[np.int64], NDArray[np.int64], _Floats] | None: ...
    def restore_q_table(self, q: _Floats, visits: NDArray[np.int64], waiting: _Columns) -> None: ...
    def starts(self) -> dict[int, int]: ...
    def plan(self) -> None: ...
    def recover_from_fork(self) -> None: ...
    def set_mask(self, step: int, state: int, allowed: NDArray[np.bool_]) -> None: ...
    def act(self, step: int, state: int, /) -> int: ...
    def observe(
        self,
        step: int,
        state: int,
        action: int,
        reward: float,
        next_state: int,
        terminated: bool,
        /,
    ) -> None: ...
    def observe_batch(self, columns: _Columns) -> None: ...
    def borrow(self, columns: _Columns, weight: _Floats, by_step: bool) -> None: ...
    def policy(self) -> _Policy: ...
    def q_values(self) -> _Floats: ...
    def mean_q_values(self) -> _Floats: ...
    def visits(self) -> NDArray[np.int64]: ...
    def recommend(self) -> _Policy: ...
    def return_bounds(self) -> _Floats: ...
    def walk(
        self,
        model: Model,
        pairs: _Floats,
        rewards: _Floats,
        finished: NDArray[np.int64],
        progress: Callable[[], object] | None,
        /,
    ) -> None: ...
    def play(
        self,
        model: Model,
        optimal: _Floats,
        regret: _Floats,
        returns: _Floats,
        finished: NDArray[np.int64],
        progress: Callable[[], object] | None,
    ) -> None: ...
    def planned_at(self, step: int) -> tuple[_Stored, _PseudoCounts]: ...
    def weighted_atoms(self) -> _Stored: ...
    def seen_atoms(self) -> _Atoms: ...
    # These two give what the last plan had, and what has changed since.
    def atoms(self) -> tuple[_Stored, _Stored]: ...
    def pseudo_counts(self) -> tuple[_PseudoCounts, _PseudoCounts | None]: ...
    def masks(self) -> list[tuple[int, NDArray[np.int32], NDArray[np.int32]]]: ...
    def restore(self, planned: _Stored, newer: _Stored, progress: dict[str, Any]) -> None: ...

_Outcomes = tuple[
    NDArray[np.int64],
    NDArray[np.float64],
    NDArray[np.int32],
    NDArray[np.float64],
    NDArray[np.bool_],
]

def merge_outcomes(
    pair: NDArray[np.int32],
    probability: NDArray[np.float64],
    next_state: NDArray[np.int32],
    reward: NDArray[np.float64],
    terminated: NDArray[np.bool_],
    live: NDArray[np.bool_],
    ended: NDArray[np.bool_],
    terminal: NDArray[np.bool_],
    actions: int,
    tolerance: float,
    room: int,
    /,
) -> tuple[int, _Outcomes]: ...

class Reachable:
    def __init__(
        self, starts: NDArray[np.int64], actions: int, mean_rewards: bool, keep: bool, /
    ) -> None: ...
    @property
    def states(self) -> int: ...
    @property
    def actions(self) -> int: ...
    @property
    def outcomes(self) -> int: ...
    def take_pending(self, most: int, /) -> NDArray[np.int64]: ...
    def add(
        self,
        state: NDArray[np.int64],
        probability: NDArray[np.float64],
        next_state: NDArray[np.int64],
        reward: NDArray[np.float64],
        terminated: NDArray[np.bool_],
        /,
    ) -> None: ...
    def finish(self) -> tuple[NDArray[np.int64], _Outcomes]: ...
