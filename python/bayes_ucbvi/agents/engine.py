"""Making the C++ side of an agent."""

from functools import partial

from bayes_ucbvi.agents.algorithms import Algorithm, check_suits
from bayes_ucbvi.agents.custom import Caller, Custom
from bayes_ucbvi.agents.task import Task
from bayes_ucbvi.base import _core, limits


def new_engine(algorithm: Algorithm, task: Task, seed: int, threads: int) -> _core.Agent:
    check_suits(algorithm, task.objective, task.forget is not None)
    cells, layers = task.states * task.actions, task.rows if task.stage_dependent else 1
    has_table = algorithm.recipe()[0] == "q_learning"
    limits.require_memory(
        f"an agent with {task.states:,} states and horizon {task.horizon:,}",
        4 * task.rows * (task.states + 16)
        + 16 * cells
        + 56 * task.states * task.infinite
        + layers * (200 + cells / 8)
        + has_table * 8 * cells * (task.rows + layers),
    )
    caller = Caller(algorithm, task, seed) if isinstance(algorithm, Custom) else None
    require_memory = partial(limits.require_memory, "this plan")
    engine = _core.Agent(task, algorithm.recipe(), seed, require_memory, caller)
    engine.threads = threads
    if caller is not None:
        caller.attach(engine)
    return engine
