"""How often `improve` is right about equations, from 100 periods of sales under the baseline.

Usage: python bench/equations/calibration.py RUNS [DEMAND ...]

The task is lost sales with a lead time of 1 and a penalty of 9. Where demand is independent, the
baseline is the best base stock in a third of the runs, and 40% too low or too high in the others.
Where it is not, the baseline is always the best base stock for the present demand, so that nearly
any "switch" is false. The true gain is exact or, for correlated demand, simulated.
"""

import sys

import numpy as np
import tasks
from scipy import stats

import bayes_ucbvi as bu

PERIODS, MOST = 100, 40
VALUES = np.arange(MOST + 1)
TASK = tasks.lost_sales(1, 9, stock=45, order=30)._replace(values={"demand": range(MOST + 1)})


def rounded(law) -> np.ndarray:
    return -np.diff(law.sf(VALUES - 0.5), append=0)


def mixture(*parts: tuple[float, float]) -> np.ndarray:
    return sum(share * stats.poisson(mean).pmf(VALUES) for share, mean in parts)


INDEPENDENT = {
    "Poisson": mixture((1, 5)),
    "lumpy": np.bincount([0, 6, 12, 24], [0.3, 0.45, 0.2, 0.05], MOST + 1),
    "heavy-tailed": rounded(stats.lomax(2, scale=5)),
    "zero on most days": mixture((0.85, 0), (0.15, 8)),
    "two modes": mixture((0.7, 2), (0.3, 14)),
}
TIME = np.arange(PERIODS) / (PERIODS - 1)
DRIFTING = {
    "falling": 8 - 4 * TIME,
    "rising": 4 + 4 * TIME,
    "rising slowly": 4.5 + TIME,
    "late step": np.where(TIME < 0.85, 7, 4),
    "seasonal": 5 + 2.5 * np.cos(2 * np.pi * (TIME - 1)),
}
CORRELATED = {"correlated 0.3": 0.3, "correlated 0.6": 0.6, "correlated 0.95": 0.95}


def copula(rng: np.random.Generator, correlation: float, shape: tuple[int, ...]) -> np.ndarray:
    """Poisson(5) demand, through a Gaussian AR(1) along the first axis."""
    noise = rng.standard_normal(shape)
    for time in range(1, len(noise)):
        noise[time] = correlation * noise[time - 1] + (1 - correlation**2) ** 0.5 * noise[time]
    return stats.norm.ppf(INDEPENDENT["Poisson"].cumsum()[:25]).searchsorted(noise)


def judge(name: str):
    """Return the true mean reward, as a function of the order at each stock."""
    if name not in CORRELATED:
        chances = INDEPENDENT[name] if name in INDEPENDENT else mixture((1, DRIFTING[name][-1]))
        given = TASK.equations, TASK.states, TASK.actions, {"demand": dict(enumerate(chances))}
        truth = bu.MDP.from_equations(*given, average=True, vectorized=True)
        return lambda orders: bu.evaluate(truth, orders).value
    demands = copula(np.random.default_rng(0), CORRELATED[name], (150, 2000))

    def simulated(orders: np.ndarray) -> float:
        state, rewards = {"stock": np.full(demands.shape[1], 10)}, []
        for demand in demands:
            state, reward = TASK.equations(
                state, {"order": orders[state["stock"]]}, {"demand": demand}
            )
            rewards.append(reward.mean())
        return float(np.mean(rewards[20:]))

    return simulated


def history(name: str, rng: np.random.Generator) -> np.ndarray:
    if name in INDEPENDENT:
        return rng.choice(VALUES, PERIODS, p=INDEPENDENT[name] / INDEPENDENT[name].sum())
    return (
        rng.poisson(DRIFTING[name])
        if name in DRIFTING
        else copula(rng, CORRELATED[name], (PERIODS,))
    )


def calibrate(name: str, runs: int) -> None:
    value, stocks = judge(name), np.arange(46)
    best = max(range(31), key=lambda level: value(np.maximum(level - stocks, 0)))
    held, given, switches, false = [], 0, 0, 0
    for run in range(runs):
        level = (best, round(0.6 * best), round(1.4 * best))[run % 3 * (name in INDEPENDENT)]
        orders = np.clip(level - stocks, 0, 30)
        advisor = TASK.advisor(baseline=lambda state, o=orders: {"order": int(o[state["stock"]])})
        state = {"stock": level}
        for step, demand in enumerate(history(name, np.random.default_rng(run)).tolist()):
            action = {"order": int(orders[state["stock"]])}
            after, reward = TASK.equations(state, action, {"demand": demand})
            advisor.observe(step, state, action, reward, after)
            state = after
        change = advisor.improve()
        advised = change.policy.actions(0, stocks[:, None] * 1.0)[:, 0].astype(int)
        gain, (low, high) = value(advised) - value(orders), change.gain
        given += np.isfinite(low)
        if np.isfinite(low) and low < high:
            held.append(low - 1e-6 <= gain <= high + 1e-6)
        switches += change.verdict == "switch"
        false += change.verdict == "switch" and gain <= 0
    print(
        f"| {name} | {runs - given} | {sum(held)} of {len(held)} | {switches} | {false} |",
        flush=True,
    )


if __name__ == "__main__":
    print("| demand | an assumption failed | the interval held | switch | false switch |")
    for demand in sys.argv[2:] or [*INDEPENDENT, *DRIFTING, *CORRELATED]:
        calibrate(demand, int(sys.argv[1]))
