"""`bayes-ucbvi run`."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bayes_ucbvi.base import checks, limits
from bayes_ucbvi.base.averages import tenth
from bayes_ucbvi.base.errors import InputError
from bayes_ucbvi.cli import common, policies
from bayes_ucbvi.files.outputs import check_folder

if TYPE_CHECKING:
    from bayes_ucbvi.agents.experiment import Result

_FILES = "regret.csv", "regret.png", "policy.csv", "result.npz"
_MAPS = "maps.png"
_STEPS = 10_000
_SETTINGS = "quantile", "samples", "prior_count", "pseudo_reward", "method"  # of the algorithm


def run(
    model: common.Model,
    algorithm: Annotated[
        list[str] | None,
        typer.Option(
            "--algorithm",
            "-a",
            metavar="NAME",
            help=f"{common.ALGORITHM_HELP} Default: bayes-ucbvi.",
        ),
    ] = None,
    episodes: common.Episodes = 3000,
    seed: common.Seed = 0,
    seeds: Annotated[
        int | None, typer.Option(help="Run this many seeds from --seed on, as `compare` does.")
    ] = None,
    horizon: common.AnyHorizon = None,
    initial_state: common.InitialState = None,
    column: common.Columns = None,
    sheet: common.Sheet = None,
    max_return: common.MaxReturn = None,
    known_rewards: common.KnownRewards = False,
    quantile: Annotated[float | None, typer.Option(help="The posterior quantile.")] = None,
    samples: Annotated[int | None, typer.Option(help="The posterior draws of each pair.")] = None,
    prior_count: Annotated[float | None, typer.Option(help="The pseudo-outcome's count.")] = None,
    pseudo_reward: Annotated[
        float | None, typer.Option(help="The pseudo-outcome's reward: 1 is the greatest.")
    ] = None,
    method: Annotated[
        str | None, typer.Option(help="How to take the quantile: sample, fitted or exact.")
    ] = None,
    threads: common.Threads = None,
    out: common.Out = None,
    json: common.Json = False,
    steps: common.RunSteps = None,
    discount: common.Discount = None,
    average: common.Average = False,
    forget: common.Forget = None,
    decimal: policies.Decimal = None,
    *,
    context: typer.Context,
) -> None:
    """Learn a model from experience alone, and report the exact regret."""
    import numpy as np

    from bayes_ucbvi.agents import experiment
    from bayes_ucbvi.cli.algorithm_text import describe_algorithm, parse_algorithm
    from bayes_ucbvi.models import planning

    name, *others = algorithm or ["bayes-ucbvi"]
    if others:
        raise InputError("run takes one algorithm: use `bayes-ucbvi compare` for several")
    if model.lower().endswith(".toml"):
        raise InputError(f"{model} holds a study's settings: use `bayes-ucbvi compare` on it")
    checks.threads(threads)
    checks.integer("episodes", episodes, 1, limits.EPISODES)
    flags = common.given(**{name: context.params[name] for name in _SETTINGS})
    learner = parse_algorithm(name, episodes if steps is None else steps, **flags)
    if out is not None:
        check_folder(out, *_FILES, _MAPS, inputs=[model])
    mdp = policies.load_model(context)
    units = f"{mdp.objective.unit}s"
    source = context.get_parameter_source("episodes")
    if mdp.objective.infinite and source is not None and source.name != "DEFAULT":
        raise InputError("with no horizon a run is counted in --steps, not --episodes")
    if not mdp.objective.infinite and steps is not None:
        raise InputError("--steps needs --horizon inf or --average: otherwise give --episodes")
    length = steps if steps is not None else _STEPS if mdp.objective.infinite else episodes
    size: dict[str, Any] = {units: length}
    options: dict[str, Any] = {"known_rewards": known_rewards, "max_return": max_return}
    options |= common.given(forget=forget)
    if seeds is not None:
        from bayes_ucbvi.cli.compare import print_study, run_study
        from bayes_ucbvi.cli.study_file import seed_list, without_folders

        options |= {"seeds": seed_list(seed, seeds), "workers": threads} | size
        study = run_study({without_folders([model])[0]: mdp}, {name: learner}, out, **options)
        print_study(study, json)
        return

    started = time.perf_counter()
    try:
        with common.progress_bar(units, length) as update:
            result = experiment.run(
                mdp, learner, seed=seed, threads=threads, progress=update, **size, **options
            )
    except experiment.Interrupted as stop:
        result = stop.result
        common.note(f"interrupted after {len(result.regret):,} of {length:,} {units}")
        if len(result.regret) == 0:
            raise
    seconds, done = time.perf_counter() - started, len(result.regret)

    policy = result.agent.recommend()
    try:
        values, value = (solved := planning.evaluate(mdp, policy)).values, solved.value
    except InputError as error:  # a total has no bound under a policy that never ends
        if mdp.objective.kind != "total":
            raise
        common.note(f"the learned policy has no value yet: {error}")
        values, value = np.full(mdp.states, np.nan), np.nan
    figures = {
        units: done,
        "seed": seed,
        "interrupted": done < length,
        "seconds": seconds,
        "regret": result.cumulative_regret[-1],
        "initial_regret": result.regret[: tenth(done)].mean(),
        "final_regret": result.regret[-tenth(done) :].mean(),
        "optimal_value": planning.solve(mdp, threads=threads).value,
        "recommended_value": value,
    }
    if json:
        facts = policies.model_facts(model, mdp)
        common.print_json(facts | {"algorithm": learner.to_dict()} | options | figures)
    else:
        described = policies.describe_model(model, mdp), describe_algorithm(learner)
        _print_summary(*described, units, figures)
    if out is not None:
        _write(out, result, policy, values, model, name)
    if done < length:
        raise KeyboardInterrupt


def _print_summary(model: str, algorithm: str, units: str, figures: dict[str, Any]) -> None:
    text = {name: common.show(value) for name, value in figures.items()}
    part = f"{tenth(figures[units]):,}"
    each = "regret a step" if units == "steps" else "regret an episode"
    common.print_facts(
        {
            "model": model,
            "algorithm": algorithm,
            units: f"{text[units]} in {figures['seconds']:.2f} s, seed {figures['seed']}",
            "total regret": text["regret"],
            each: f"{text['initial_regret']} in the first {part}, "
            f"{text['final_regret']} in the last {part}",
            "optimal value": text["optimal_value"],
            "learned policy's value": text["recommended_value"],
        }
    )


def _write(out: Path, result: "Result", policy: Any, values: Any, model: str, name: str) -> None:
    from bayes_ucbvi import plots
    from bayes_ucbvi.files.tables import write_csv
    from bayes_ucbvi.study.results import EPISODE_COLUMNS, STEP_COLUMNS, episode_rows

    mdp, infinite, unit = result.mdp, result.mdp.objective.infinite, result.mdp.objective.unit
    columns = STEP_COLUMNS if infinite else EPISODE_COLUMNS
    result.save(out / "result.npz")
    write_csv(out / "regret.csv", columns, episode_rows(result.regret, result.returns))
    policies.write_policy(out / "policy.csv", mdp, policy, value=values)
    title, regret = Path(model).name, {name: result.regret}
    plots.regret_curves(regret, unit=unit, title=title, path=out / "regret.png")
    if mdp.grid is not None:
        visits = result.agent.visits
        plots.grid_maps(mdp, visits=visits, values=values, policy=policy, path=out / _MAPS)
    common.note_written(out, *_FILES, *[_MAPS] * (mdp.grid is not None))
