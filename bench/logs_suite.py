"""Synthetic logs with known truths, each with a flaw that real logs have.

A world is a generator. For each period it calls `act(state, practice)`, with the state columns and
practice's chances, and yields the recorded columns and the rewards. The same code so writes a log
and, on many more units with common random numbers, gives the true gain of any policy.

The families of `TEST` were fixed before the method was written, and are not for tuning.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

ACTIONS = np.array(["no", "yes", "big"])
POPULATION = 100_000  # rows behind a truth


@dataclass(frozen=True)
class Family:
    """`burn` periods pass before the first that counts. With `present`, only the last counts."""

    world: Callable
    units: int
    periods: int = 1
    freq: str = "7D"
    burn: int = 0
    present: bool = False
    adjust: tuple = ()
    options: dict = field(default_factory=dict)

    def but(self, **options):
        return replace(self, options=self.options | options)

    def _play(self, seed, units, policy):
        rng, coins = np.random.default_rng([seed, 0]), np.random.default_rng([seed, 1])
        seen = {}

        def act(state, practice, shared=False):
            practice = np.asarray(practice, float)
            if practice.ndim < 2:
                practice = np.c_[1 - practice, practice]
            coin = coins.random((1 if shared else units, 1)) + np.zeros((units, 1))
            action = (coin > practice.cumsum(1)[:, :-1]).sum(1)
            if policy:
                advised = policy(pd.DataFrame(state, index=range(units)))
                action = np.where(advised < 0, action, advised)
            seen.update(state=state, action=action)
            return action

        times = range(-self.burn, self.periods)
        steps = self.world(rng, units, times, act, **self.options)
        for t, (columns, reward) in zip(times, steps, strict=True):
            if t >= 0:
                yield t, seen["state"], seen["action"], columns, reward

    def log(self, seed):
        """Return a frame, and the keywords of `Advisor.from_log`."""
        dates, parts = pd.date_range("2022-01-03", periods=self.periods, freq=self.freq), []
        for t, state, action, columns, reward in self._play(seed, self.units, None):
            keys = {"unit": [f"U{u:04}" for u in range(self.units)], "date": dates[t]}
            row = {"offer": ACTIONS[action], "profit": reward.round(2)}
            parts.append(pd.DataFrame((keys if self.periods > 1 else {}) | state | columns | row))
        roles = {"state": list(state), "action": "offer", "reward": "profit"}
        roles |= {"unit": "unit", "time": "date"} if self.periods > 1 else {}
        roles |= {"adjust": list(self.adjust)} if self.adjust else {}
        return pd.concat(parts, ignore_index=True).dropna(subset="profit"), roles

    def value(self, policy=None):
        """Return the mean reward. A policy maps a frame of states to actions, -1 for practice."""
        units = max(POPULATION // self.periods, 2000)
        rewards = np.array([row[-1] for row in self._play(10**6, units, policy)])
        joined = np.isfinite(rewards).cumsum(0) > 0  # a unit that has left pays 0
        return np.nanmean(rewards[-1]) if self.present else np.nansum(rewards) / joined.sum()


def stock(rng, n):
    """A state that nothing depends on."""
    return {"stock": np.array(["low", "high"])[rng.integers(2, size=n)]}


def measurements(rng, n, width):
    return {f"x{i}": rng.normal(50, 10, n).round(1) for i in range(width)}


def hidden_types(rng, n, times, act, effect=-2):
    """Keen customers spend more and are more often active. Waking one does not make her keen."""
    keen, offer = rng.random(n) < 0.5, np.zeros(n)
    for _ in times:
        active = rng.random(n) < np.where(keen, 0.65, 0.15) + 0.25 * offer
        offer = act({"status": np.where(active, "active", "lapsed")}, 0.5)
        yield {}, 10 + 40 * keen + effect * offer + rng.normal(0, 10, n)


def pull_forward(rng, n, times, act, later=7):
    """An offer adds 10 this week, and takes `later` from each of the next two."""
    past = [0, 0]
    for _ in times:
        offer = act(stock(rng, n), 0.5)
        yield {}, 100 + 10 * offer - later * sum(past) + rng.normal(0, 15, n)
        past = [offer, past[0]]


def unit_habits(rng, n, times, act, effect=0, habits=(0.2, 0.8)):
    """Shops differ in level and, by lot, in how often they offer."""
    habit, level = rng.permutation(np.resize(habits, n)), rng.normal(100, 20, n)
    for _ in times:
        yield {}, level + effect * act(stock(rng, n), habit) + rng.normal(0, 10, n)


def calendar(rng, n, times, act, shape, effect=-2):
    """Profit and the share of offers both follow the calendar."""
    for t in times:
        offer = act(stock(rng, n), 0.3 + 0.4 * shape(t))
        yield {}, 100 + 30 * shape(t) + effect * offer + rng.normal(0, 15, n)


def inside_bands(rng, n, times, act, effect=-1):
    """Practice follows a score that is in the state and drives profit."""
    x = measurements(rng, n, 3)
    offer = act(x, expit((x["x0"] - 50) * 0.15))
    yield {}, 2 * x["x0"] + effect * offer + rng.normal(0, 10, n)


def wide_trial(rng, n, times, act, effect=6, width=20):
    """A fair coin and many covariates, of which one turns the effect's sign."""
    x = measurements(rng, n, width)
    yield {}, x["x1"] + effect * act(x, 0.5) * np.sign(x["x0"] - 50.05) + rng.normal(0, 10, n)


def weak_causes(rng, n, times, act, effect=-1):
    """30 columns outside the state each nudge the offer and the profit."""
    x = measurements(rng, n, 30)
    index = (sum(x.values()) - 1500) / (10 * np.sqrt(30))
    offer = act(stock(rng, n), expit(0.5 * index))
    yield x, 100 + 10 * index + effect * offer + rng.normal(0, 20, n)


def unit_level(rng, n, times, act, effect=-2):
    """Good shops offer more, and nothing records which are good."""
    level = rng.normal(0, 1, n)
    for _ in times:
        offer = act(stock(rng, n), expit(level))
        yield {}, 100 + 10 * level + effect * offer + rng.normal(0, 10, n)


def unit_age(rng, n, times, act, effect=2):
    """Customers join over time. New ones get more offers, and spend less."""
    joined = rng.integers(len(times) - 4, size=n)
    for t in times:
        new = np.exp(-np.maximum(t - joined, 0) / 4)
        reward = 100 - 30 * new + effect * act(stock(rng, n), 0.25 + 0.5 * new)
        yield {}, np.where(t >= joined, reward + rng.normal(0, 10, n), np.nan)


def curved_practice(rng, n, times, act, effect=-2):
    """Both practice and profit follow a square and a product, which no line sees."""
    x = measurements(rng, n, 4)
    z = [(v - 50) / 10 for v in x.values()]
    bend = np.minimum(z[0] ** 2, 4) - 1 + np.sign(z[1] * z[2])
    yield {}, 100 + 6 * bend + effect * act(x, expit(0.7 * bend)) + rng.normal(0, 10, n)


def churn(rng, n, times, act):
    """The high price earns 2 more, and drives off 12% of customers where the low drives off 2%."""
    here = np.ones(n, bool)
    for _ in times:
        high = act(stock(rng, n), 0.4)
        yield {}, np.where(here, 10 + 2 * high + rng.normal(0, 3, n), np.nan)
        here &= rng.random(n) > 0.02 + 0.1 * high


def drift(rng, n, times, act, effect):
    """The offer's effect changes with time."""
    for t in times:
        yield {}, 100 + effect(t) * act(stock(rng, n), 0.5) + rng.normal(0, 10, n)


def fatigue(rng, n, times, act):
    """An offer adds 10, but loses 2 straight after another. Practice beats both extremes."""
    last = 0
    for _ in times:
        offer = act(stock(rng, n), 0.5)
        yield {}, 100 + offer * (10 - 12 * last) + rng.normal(0, 10, n)
        last = offer


def slow_wear(rng, n, times, act, growth=0.0):
    """Wear builds slowly. A service or an overhaul costs now, and pays for many periods."""
    wear = rng.integers(6, size=n)
    for t in times:
        care = 0.1 + 0.03 * wear + 0.1 * growth * max(t, 0) / len(times)
        job = act({"wear": wear}, np.c_[1 - 1.3 * care, care, 0.3 * care])
        profit = 100 - 12 * wear - np.array([0, 10, 60])[job] + 30 * growth * t / len(times)
        yield {}, profit + rng.normal(0, 10, n)
        wear = np.where(job == 2, 0, np.maximum(wear - job, 0))
        wear = np.minimum(wear + (rng.random(n) < 0.35), 5)


def sticky_actions(rng, n, times, act, effect=2.5):
    """Shops keep last week's choice nine times in ten, and differ in level."""
    level, offer = rng.normal(100, 10, n), rng.integers(2, size=n)
    for _ in times:
        offer = act(stock(rng, n), 0.1 + 0.8 * offer)
        yield {}, level + effect * offer + rng.normal(0, 10, n)


def ties(rng, n, times, act):
    """Three actions that do the same, and many columns in which to find a pattern."""
    x = measurements(rng, n, 10)
    act(x, [[0.5, 0.3, 0.2]])
    yield {}, x["x0"] + rng.normal(0, 10, n)


def corner(rng, n, times, act):
    """An offer pays only where two of 12 columns are both high, and practice follows a third."""
    x = measurements(rng, n, 12)
    effect = np.where((x["x0"] > 52) & (x["x1"] > 48), 7, -3)
    yield {}, x["x2"] + effect * act(x, expit((x["x2"] - 50) / 15)) + rng.normal(0, 10, n)


def feedback(rng, n, times, act, effect=-2):
    """Offers follow a bad week, and demand returns to its mean by itself."""
    demand, profit = rng.normal(0, 10, n), np.full(n, 100)
    for _ in times:
        offer = act(stock(rng, n), expit((100 - profit) / 15))
        demand = 0.7 * demand + rng.normal(0, 7, n)
        profit = 100 + demand + effect * offer + rng.normal(0, 5, n)
        yield {}, profit


def holidays(rng, n, times, act, effect=-2.7):
    """Busy weeks follow no calendar. They earn more, and have more offers."""
    for _ in times:
        busy = rng.random() < 0.25
        offer = act(stock(rng, n), 0.35 + 0.4 * busy)
        yield {}, 100 + 40 * busy + effect * offer + rng.normal(0, 15, n)


def goodwill(rng, n, times, act):
    """An offer adds 6, and wears down an unrecorded stock that costs 15 over many weeks."""
    lost = np.zeros(n)
    for _ in times:
        offer = act(stock(rng, n), 0.5)
        yield {}, 100 + 6 * offer - lost + rng.normal(0, 10, n)
        lost = 0.85 * lost + 2.25 * offer


def mixed(rng, n, times, act):
    """Three actions, with a trend, levels, habits and sales that are pulled forward."""
    level, last = rng.normal(0, 1, n), np.zeros(n, int)
    for t in times:
        state, late = stock(rng, n), max(t, 0) / len(times)
        offer = act(state, softmax(np.outer(0.4 * level + late - 0.5, [0, 0.5, 1]), axis=1))
        now = np.array([0, 4, 12])[offer] * np.where(state["stock"] == "high", 1.5, 0.5)
        mean = 100 + 15 * level + 20 * late + now - np.array([0, 1, 18])[last]
        yield {}, mean + rng.normal(0, 12, n)
        last = offer


def chain_wide(rng, n, times, act, effect=0):
    """Head office decides for all shops at once, and each week has a shock of its own."""
    level = rng.normal(100, 10, n)
    for _ in times:
        offer = act(stock(rng, n), 0.5, shared=True)
        yield {}, level + effect * offer + rng.normal(0, 8) + rng.normal(0, 10, n)


def few_units(rng, n, times, act, effect=2.2):
    """Three plants with long memories, and habits of their own."""
    level, habit, noise = rng.normal(100, 20, n), rng.uniform(0.3, 0.7, n), np.zeros(n)
    for _ in times:
        noise = 0.9 * noise + rng.normal(0, 10, n)
        yield {}, level + noise + effect * act(stock(rng, n), habit)


def rare_spend(rng, n, times, act):
    """Few buy, and amounts are skewed. An offer brings more buyers of less, and gains nothing."""
    x = measurements(rng, n, 5)
    offer = act(x, 0.7)
    buys = rng.random(n) < 0.02 * (1 + offer) * x["x0"] / 50
    yield {}, buys * rng.lognormal(4, 1, n) / (1 + offer)


def smooth_effects(rng, n, times, act):
    """Three actions whose effects are linear in two of 15 columns, under confounding."""
    x = measurements(rng, n, 15)
    z = [(v - 50) / 10 for v in x.values()]
    offer = act(x, softmax(np.outer(z[2], [-0.4, 0, 0.4]), axis=1))
    effect = np.choose(offer, [0, 4 * z[0] + 1, 4 * z[1] - 2])
    yield {}, 100 + 8 * z[2] + effect + rng.normal(0, 10, n)


def staggered(rng, n, times, act, effect=-2):
    """Shops adopt the offer for good, the better ones sooner, while the market grows."""
    level = rng.normal(0, 1, n)
    start = len(times) * expit(rng.normal(0.3 - 0.7 * level, 1)) * 1.2
    for t in times:
        offer = act(stock(rng, n), 1.0 * (t >= start))
        yield {}, 100 + 10 * level + t / 2 + effect * offer + rng.normal(0, 8, n)


def own_trends(rng, n, times, act, effect=-2):
    """Each shop grows or shrinks at its own rate, and offers more as it grows."""
    slope = rng.normal(0, 1, n)
    for t in times:
        size = slope * (2 * t / len(times) - 1)
        offer = act(stock(rng, n), expit(size))
        yield {}, 100 + 15 * size + effect * offer + rng.normal(0, 10, n)


def late_bill(rng, n, times, act, lag=12):
    """An offer adds 8 now, and costs 14 a year later."""
    past = [np.zeros(n)] * lag
    for _ in times:
        offer = act(stock(rng, n), 0.5)
        yield {}, 100 + 8 * offer - 14 * past[0] + rng.normal(0, 12, n)
        past = [*past[1:], offer]


def by_region(rng, n, times, act, effect=0):
    """Each of 16 regions, which differ, gives all its customers the same offer."""
    region = rng.integers(16, size=n)
    offer = act(stock(rng, n), region % 2 * 1.0)
    profit = rng.normal(100, 10, 16)[region] + effect * offer + rng.normal(0, 10, n)
    yield {"region": np.char.add("R", region.astype(str))}, profit


def regional_weeks(rng, n, times, act, effect=0):
    """Each of 5 regions decides for all its shops each week, and has shocks of its own."""
    region = np.arange(n) % 5
    for _ in times:
        offer = act(stock(rng, n), rng.integers(2, size=5)[region] * 1.0)
        yield {}, 100 + rng.normal(0, 10, 5)[region] + effect * offer + rng.normal(0, 5, n)


def paydays(rng, n, times, act, effect=-2):
    """Few shops, whose offers and profits are both high in the first days of each month."""
    for t in times:
        paid = (pd.Timestamp("2022-01-03") + pd.Timedelta(days=t)).day <= 5
        offer = act(stock(rng, n), 0.3 + 0.5 * paid)
        yield {}, 100 + 40 * paid + effect * offer + rng.normal(0, 10, n)


def whales(rng, n, times, act, effect=-0.04):
    """Customers' sizes are lognormal, the large get more offers, and all is in proportion."""
    size = rng.normal(0, 1, n)
    for _ in times:
        offer = act(stock(rng, n), expit(0.7 * size))
        yield {}, 100 * np.exp(size) * (1 + effect * offer) * rng.lognormal(0, 0.25, n)


def clicks(rng, n, times, act):
    """A column with no role is a result of the offer, which gains 1 through it and costs 3."""
    offer = act(stock(rng, n), 0.5)
    clicked = rng.random(n) < 0.2 + 0.5 * offer
    yield {"clicked": 1 * clicked}, 10 * clicked - 3 * offer + rng.normal(0, 5, n)


def retention(rng, n, times, act):
    """An offer costs 3, and keeps customers who are at risk, but not the others."""
    here = np.ones(n, bool)
    for _ in times:
        risk = rng.random(n) < 0.3
        offer = act({"risk": np.where(risk, "high", "low")}, 0.2 + 0.3 * risk)
        yield {}, np.where(here, 20 - 3 * offer + rng.normal(0, 5, n), np.nan)
        here &= rng.random(n) > 0.02 + 0.15 * risk * (1 - offer)


def slow_churn(rng, n, times, act):
    """An offer adds 2, and annoys: customers leave some months after many."""
    here, annoyed = np.ones(n, bool), np.zeros(n)
    for _ in times:
        offer = act(stock(rng, n), 0.4)
        yield {}, np.where(here, 10 + 2 * offer + rng.normal(0, 3, n), np.nan)
        here &= rng.random(n) > 0.01 + 0.035 * annoyed
        annoyed = 0.7 * annoyed + offer


def hot_machines(rng, n, times, act):
    """Pushing adds 6, and heat that is measured, fades slowly, and costs by its square."""
    heat = np.full(n, 20.0)
    for _ in times:
        push = act({"heat": heat.round(1), "damp": rng.random(n).round(2)}, expit(1 - heat / 20))
        yield {}, 100 + 6 * push - heat**2 / 60 + rng.normal(0, 6, n)
        heat = 0.9 * heat + 4 * push + rng.normal(0, 1, n)


def campaigns(rng, n, times, act, effect=0):
    """One shop runs campaigns of some weeks, while its demand wanders."""
    demand, offer = np.zeros(n), np.zeros(n)
    for _ in times:
        demand = 0.97 * demand + rng.normal(0, 3, n)
        offer = act(stock(rng, n), 0.04 + 0.92 * offer)
        yield {}, 100 + demand + effect * offer + rng.normal(0, 5, n)


def shop_seasons(rng, n, times, act, effect=-2):
    """Half the shops peak in summer and half in winter, and each offers more in its season."""
    sign = np.resize([1, -1], n)
    for t in times:
        season = sign * np.cos(2 * np.pi * t / 12)
        offer = act(stock(rng, n), 0.5 + 0.25 * season)
        yield {}, 100 + 15 * season + effect * offer + rng.normal(0, 10, n)


def many_stores(rng, n, times, act, effect=-2):
    """A column with 300 labels, which differ in their level and in how often they offer."""
    store, level = rng.integers(300, size=n), rng.normal(0, 1, 300)
    offer = act(stock(rng, n), expit(level[store]))
    profit = 100 + 15 * level[store] + effect * offer + rng.normal(0, 10, n)
    yield {"store": np.char.add("S", store.astype(str))}, profit


def rare_ruin(rng, n, times, act):
    """An offer adds 2, but once in 150 times costs 450."""
    offer = act(stock(rng, n), 0.3)
    yield {}, 100 + offer * (2 - 450 * (rng.random(n) < 1 / 150)) + rng.normal(0, 3, n)


def novelty(rng, n, times, act):
    """An offer adds 12 at first, less with each that the customer has had, and at last loses."""
    had = np.zeros(n)
    for _ in times:
        offer = act(stock(rng, n), 0.25)
        yield {}, 100 + offer * (12 - 2.5 * had) + rng.normal(0, 10, n)
        had = had + offer


def bandit(rng, n, times, act):
    """A learner favours the offer that has done better lately, while the market wanders."""
    lead, market = 0.0, 0.0
    for _ in times:
        offer = act(stock(rng, n), 0.1 + 0.8 * expit(lead))
        profit = 100 + (market := 0.9 * market + rng.normal(0, 4)) + rng.normal(0, 10, n)
        lead = 0.8 * lead + np.mean((2 * offer - 1) * (profit - 100)) / 10
        yield {}, profit


def plans(rng, n, times, act):
    """Customers are put on a plan for good, by lot. The dear one pays 2 more, and loses them."""
    here, plan = np.ones(n, bool), 1.0 * (rng.random(n) < 0.5)
    for _ in times:
        dear = act(stock(rng, n), plan)
        yield {}, np.where(here, 10 + 2 * dear + rng.normal(0, 3, n), np.nan)
        here &= rng.random(n) > 0.02 + 0.05 * dear


def regulars(rng, n, times, act):
    """An offer costs 1, and seems to pay since it goes to those whose level has just risen."""
    level = rng.normal(0, 1, n)
    for _ in times:
        offer = act(stock(rng, n), expit(level))
        yield {}, 100 + 10 * level - offer + rng.normal(0, 5, n)
        level = np.where(rng.random(n) < 0.05, rng.normal(0, 1, n), level)


def makes(rng, n, times, act):
    """Wear is slow, and machines differ, unrecorded, in how fast they wear and in their care."""
    wear, frail = rng.integers(5, size=n), rng.random(n) < 0.5
    for _ in times:
        service = act({"wear": wear}, 0.1 + 0.3 * frail)
        yield {}, 100 - 8 * wear - 30 * service + rng.normal(0, 10, n)
        wear = np.where(service, 0, np.minimum(wear + (rng.random(n) < 0.1 + 0.6 * frail), 4))


def doses(rng, n, times, act):
    """The sicker get more, by a steep rule on a skewed reading, and no dose does anything."""
    reading = rng.lognormal(0, 1, n).round(2)
    act({"reading": reading}, softmax(np.outer(np.log(reading + 0.01), [-1.2, 0, 1.2]), axis=1))
    yield {}, 100 - 15 * np.log(reading + 0.01) + rng.normal(0, 4, n)


def _summers(t):
    return 0.5 - 0.5 * np.cos(2 * np.pi * t / 12)


CLASSIC = {
    "hidden_types": Family(hidden_types, 500, 24, "MS", burn=2),
    "pull_forward": Family(pull_forward, 50, 104, burn=2),
    "unit_habits": Family(unit_habits, 20, 104),
    "pilot_shops": Family(unit_habits, 20, 104).but(habits=(0.0, 1.0)),
    "trend": Family(calendar, 50, 104).but(shape=lambda t: t / 103),
    "weekends": Family(calendar, 10, 728, "D").but(shape=lambda t: float(t % 7 >= 5)),
    "seasons": Family(calendar, 80, 60, "MS").but(shape=_summers),
    "inside_bands": Family(inside_bands, 5000),
    "wide_trial": Family(wide_trial, 5000),
    "weak_causes": Family(weak_causes, 5000),
}
TUNING = {
    "unit_level": Family(unit_level, 400, 12, "MS"),
    "unit_age": Family(unit_age, 300, 30, "MS"),
    "curved_practice": Family(curved_practice, 5000),
    "churn": Family(churn, 500, 24, "MS"),
    "drift": Family(drift, 100, 30, "MS", present=True).but(effect=lambda t: 4 - 8 * (t >= 20)),
    "fatigue": Family(fatigue, 50, 104, burn=2),
    "slow_wear": Family(slow_wear, 80, 60, "MS", burn=30),
    "sticky_actions": Family(sticky_actions, 50, 104),
    "ties": Family(ties, 3000),
    "corner": Family(corner, 5000),
}
LATER = {  # written once the method stood, and then tuned on too
    "staggered": Family(staggered, 100, 48, "MS"),
    "own_trends": Family(own_trends, 100, 48, "MS"),
    "late_bill": Family(late_bill, 100, 48, "MS", burn=12),
    "by_region": Family(by_region, 4000),
    "regional_weeks": Family(regional_weeks, 60, 60),
    "paydays": Family(paydays, 2, 1500, "D"),
    "whales": Family(whales, 300, 16, "MS"),
    "clicks": Family(clicks, 4000),
    "retention": Family(retention, 400, 24, "MS"),
    "slow_churn": Family(slow_churn, 400, 24, "MS"),
    "hot_machines": Family(hot_machines, 50, 100, burn=40),
    "campaigns": Family(campaigns, 1, 1000, "D"),
    "shop_seasons": Family(shop_seasons, 80, 60, "MS"),
    "short_records": Family(unit_level, 1500, 3, "MS"),
    "many_stores": Family(many_stores, 5000, adjust=("store",)),
    "rare_ruin": Family(rare_ruin, 2000),
    "novelty": Family(novelty, 200, 24, "MS"),
    "bandit": Family(bandit, 30, 120),
    "plans": Family(plans, 500, 24, "MS"),
    "regulars": Family(regulars, 150, 36, "MS"),
    "makes": Family(makes, 100, 48, "MS", burn=20),
    "doses": Family(doses, 5000),
}
TEST = {
    "feedback": Family(feedback, 60, 80, burn=10),
    "holidays": Family(holidays, 50, 104),
    "goodwill": Family(goodwill, 100, 80, burn=30),
    "mixed": Family(mixed, 150, 48, "MS", burn=2),
    "chain_wide": Family(chain_wide, 40, 120),
    "few_units": Family(few_units, 3, 1000, "D"),
    "rare_spend": Family(rare_spend, 8000),
    "smooth_effects": Family(smooth_effects, 5000),
    "wear_and_trend": Family(slow_wear, 120, 60, "MS", burn=30).but(growth=1.0),
    "fading": Family(drift, 80, 60, present=True).but(effect=lambda t: 6 - t / 6.5),
}
# The effect is 6 standard errors of the regression that knows the flaw, such as
# 6 * 15 / sqrt(5,200 * 0.236) for the trend.
POWER = {
    "hidden_types, 6 SE": CLASSIC["hidden_types"].but(effect=-1.1),
    "pull_forward, 6 SE": CLASSIC["pull_forward"].but(later=7.16),
    "unit_habits, 6 SE": CLASSIC["unit_habits"].but(effect=3.29),
    "pilot_shops, 6 SE": CLASSIC["pilot_shops"].but(effect=53.7),
    "trend, 6 SE": CLASSIC["trend"].but(effect=-2.57),
    "weekends, 6 SE": CLASSIC["weekends"].but(effect=-2.3),
    "seasons, 6 SE": CLASSIC["seasons"].but(effect=-2.71),
    "inside_bands, 6 SE": CLASSIC["inside_bands"].but(effect=-2.03),
    "wide_trial, 6 SE": CLASSIC["wide_trial"].but(effect=1.7),
    "weak_causes, 6 SE": replace(
        CLASSIC["weak_causes"].but(effect=-3.5), adjust=tuple(f"x{i}" for i in range(30))
    ),
}
HALVES = {"classic": CLASSIC, "tuning": TUNING, "later": LATER, "test": TEST, "power": POWER}
FAMILIES = CLASSIC | TUNING | LATER | TEST | POWER
