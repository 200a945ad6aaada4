"""The tasks on which no default is chosen. One that leads to a change moves to the tuning half."""

from pathlib import Path

import numpy as np

from bayes_ucbvi import Real

from .task import Task, clip, load, seed_globally


class Anaesthesia:
    """anesthesim's propofol and remifentanil, by the minute, for an hour of surgery.

    The patient's kinetics and the drugs in their tissues are hidden, and the depth (BIS) is noisy.
    """

    def __init__(self):
        module = load("anesthesim.envs.combined_anesthesia")
        self.env = module.CombinedAnesthesiaEnv("hard", max_steps=60, dt=1.0)

    def _state(self, obs):
        return {"bis": float(obs[4]), "propofol_site": float(obs[1]), "remi_site": float(obs[3])}

    def reset(self, seed=None):
        return self._state(self.env.reset(seed=seed)[0]), {}

    def step(self, action):
        obs, reward, ended, cut, _ = self.env.step([action["propofol"], action["remifentanil"]])
        return self._state(obs), reward, bool(ended), cut, {}


def titration(s, propofol=80, propofol_gain=4, remi=0.15, remi_gain=0.01, target=50):
    """The package's own heuristic, with its constants as parameters."""
    error = s["bis"] - target
    return {
        "propofol": clip(propofol + propofol_gain * error, 0.0, 200.0),
        "remifentanil": clip(remi + remi_gain * max(error, 0), 0.0, 0.5),
    }


class Greenhouse:
    """Van Henten's lettuce greenhouse for a day and a half of measured spring weather."""

    NAMES = ("weight", "co2", "temperature", "humidity", "radiation", "outside")

    def __init__(self):
        import lettuce_greenhouse_gym as lettuce
        from lettuce_greenhouse_gym import config, weather

        settings = config.EnvConfig(
            episode_days=1.5,
            action_mode=config.ActionMode.ABSOLUTE,
            include_previous_control=False,
            initial_state=(config.InitialState("dry_weight", 0.1),),
        )
        days = weather.RandomWeatherSampler(weather.BLEISWIJK_2014, range(40, 120))
        self.env = lettuce.LettuceGreenhouseEnv(settings, weather_sampler=days)

    def _state(self, obs):
        state = dict(zip(self.NAMES, obs[[0, 1, 2, 3, 5, 7]].tolist(), strict=True))
        return state | {"hour": 36 * float(obs[4]) % 24}

    def reset(self, seed=None):
        return self._state(self.env.reset(seed=seed)[0]), {}

    def step(self, action):
        levels = np.array([action["dose"] / 1.2, action["vent"] / 7.5, action["heat"] / 150])
        obs, reward, done, _, _ = self.env.step(2 * levels - 1)
        return self._state(obs), reward, False, done, {}


def grower(s, day=14, night=10, heat_gain=30, deadband=2, humidity=80, vent_gain=0.5, co2=750):
    """The package's own `GrowerHeuristic`, with seven of its constants as parameters."""
    light = s["radiation"] > 50
    error = s["temperature"] - (day if light else night)
    vent = 2 * max(error - deadband, 0) + vent_gain * max(s["humidity"] - humidity, 0)
    dose = 0.006 * (co2 - s["co2"]) if light and vent <= 2 else 0.0
    heat = clip(-heat_gain * error, 0.0, 150.0)
    return {"dose": clip(dose, 0.0, 1.2), "vent": clip(vent, 0.0, 7.5), "heat": heat}


class Battery:
    """Bauwerk's house with solar panels, a battery and a peak tariff, for two measured days.

    Its parts are stepped here as its own environment steps them, which needs NumPy 1.
    """

    def __init__(self):
        load("bauwerk.utils.logging").logger.disable("bauwerk")
        house = load(
            "bauwerk.envs.solar_battery_house", "bauwerk.eval", "gym.utils.seeding", "cvxpy"
        )
        self.house = object.__new__(house.SolarBatteryHouseCoreEnv)
        self.house.cfg = house.EnvConfig(episode_len=48, data_start_index=None)
        self.house._setup_components()

    def _state(self):
        self.load = float(self.house.load.get_next_load())
        self.solar = float(self.house.solar.get_next_generation())
        stored = float(np.squeeze(self.house.battery.get_energy_content()))
        return {
            "hour": float(self.hour % 24),
            "load": self.load,
            "solar": self.solar,
            "stored": stored,
        }

    def reset(self, seed=None):
        start, self.hour = 24 * np.random.default_rng(seed).integers(362), 0
        self.house.battery.reset()
        self.house.load.reset(start=start)
        self.house.solar.reset(start=start)
        return self._state(), {}

    def step(self, action):
        charged = float(np.squeeze(self.house.battery.charge(power=action["charge"])))
        cost = self.house.grid.draw_power(power=self.load + charged - self.solar)
        self.hour += 1
        return self._state(), -float(cost), False, self.hour == 48, {}


def peak_shaving(s, reserve=2, peak=2.5, top_up=0.5, until=6):
    """Use the sun's surplus, keep a reserve for peaks, and top it up from the grid early on."""
    net = s["load"] - s["solar"]
    if net < 0 or s["stored"] > reserve:
        charge = -net
    else:
        charge = min(peak - net, top_up if s["hour"] < until else 0.0)
    return {"charge": clip(charge, -4.0, 4.0)}


class SupplyChain:
    """gym-invmgmt's chain of a shop, a warehouse and a plant, with lead times 3, 5 and 10."""

    LEAD_TIMES = (3, 5, 10)

    def __init__(self):
        from gym_invmgmt import make_custom_env

        self.env = make_custom_env(Path(__file__).with_name("supply_chain.yaml"), backlog=False)
        assert list(self.env.network.reorder_links) == [(2, 1), (3, 2), (4, 3)]

    def _state(self):
        t, env = self.env.period, self.env
        state = {
            f"stock{stage}": float(env.X[t, env.network.node_map[stage + 1]]) for stage in range(3)
        }
        for stage, lead in enumerate(self.LEAD_TIMES):
            for i, sent in enumerate(range(t - lead, t)):
                state[f"due{stage}_{i}"] = float(env.R[sent, stage]) if sent >= 0 else 0.0
        return state

    def reset(self, seed=None):
        self.env.reset(seed=seed)
        return self._state(), {}

    def step(self, action):
        orders = np.round([action[f"order{stage}"] for stage in range(3)])
        _, reward, ended, cut, _ = self.env.step(orders)
        return self._state(), reward, ended, cut, {}


def echelon_base_stock(s, shop=100, warehouse=225, plant=475, cap=40):
    """Order up to the demand over each echelon's lead time and a period, and a quarter more."""
    orders, position = {}, 0.0
    for stage, level in enumerate((shop, warehouse, plant)):
        position += s[f"stock{stage}"] + sum(s[name] for name in DUE[stage])
        orders[f"order{stage}"] = clip(level - position, 0.0, float(cap))
    return orders


DUE = [
    [f"due{stage}_{i}" for i in range(lead)] for stage, lead in enumerate(SupplyChain.LEAD_TIMES)
]


class Fishery:
    """gym-fishing's logistic stock, with noisy growth, for 50 years. An empty sea ends it."""

    def __init__(self):
        module = load("gym_fishing.envs.fishing_cts_env", "gym_fishing.envs.shared_env")
        self.env = module.FishingCtsEnv(sigma=0.1)

    def reset(self, seed=None):
        seed_globally(seed)
        return {"stock": float(self.env.reset()[0] + 1)}, {}

    def step(self, action):
        obs, reward, ended, _ = self.env.step(np.array([action["quota"] - 1]))
        stock = float(obs[0] + 1)
        return {"stock": stock}, float(reward), ended, False, {"biomass": stock}


def harvest_control(s, rate=0.1, trigger=0.4, closure=0.1):
    """The hockey-stick rule: a fixed rate above the trigger, falling to none at the closure."""
    part = clip((s["stock"] - closure) / max(trigger - closure, 1e-6), 0.0, 1.0)
    return {"quota": min(rate * part * s["stock"], 1.0)}


class Shop:
    """decisionrl's shelf of 30 places, whose price and order are set together each day."""

    def __init__(self):
        module = load("decisionrl.envs.joint_pricing_inventory", "decisionrl.core.agent")
        self.env = module.JointPricingInventory()

    def reset(self, seed=None):
        return {"stock": round(30 * float(self.env.reset(seed=seed)[0][0]))}, {}

    def step(self, action):
        scaled = (action["price"] - 0.5) / 1.25 - 1, action["order"] / 7.5 - 1
        _, reward, _, cut, info = self.env.step(scaled)
        return {"stock": info["inventory"]}, reward, False, cut, {}


def list_price(s, level=7, price=1.2, markdown=0.02):
    """Order up to a level at a list price, and cut the price for each unit above it."""
    excess = s["stock"] - level
    return {"price": clip(price - markdown * max(excess, 0), 0.5, 3), "order": clip(-excess, 0, 15)}


TASKS = {
    "anaesthesia": Task(
        Anaesthesia,
        {name: Real() for name in ("bis", "propofol_site", "remi_site")},
        {"propofol": Real(0, 200), "remifentanil": Real(0, 0.5)},
        60,
        titration,
        {
            "propofol": Real(0, 200),
            "propofol_gain": Real(0, 10),
            "remi": Real(0, 0.5),
            "remi_gain": Real(0, 0.05),
            "target": Real(40, 60),
        },
        750,
    ),
    "greenhouse": Task(
        Greenhouse,
        {name: Real() for name in (*Greenhouse.NAMES, "hour")},
        {"dose": Real(0, 1.2), "vent": Real(0, 7.5), "heat": Real(0, 150)},
        72,
        grower,
        {
            "day": Real(10, 22),
            "night": Real(8, 16),
            "heat_gain": Real(5, 50),
            "deadband": Real(0, 8),
            "humidity": Real(60, 90),
            "vent_gain": Real(0, 1.5),
            "co2": Real(400, 1400),
        },
        100,
    ),
    "battery": Task(
        Battery,
        {"hour": Real(0, 23)} | {name: Real() for name in ("load", "solar", "stored")},
        {"charge": Real(-4, 4)},
        48,
        peak_shaving,
        {"reserve": Real(0, 7.5), "peak": Real(1, 4), "top_up": Real(0, 3), "until": range(25)},
        200,
    ),
    "supply chain": Task(
        SupplyChain,
        {f"stock{stage}": Real() for stage in range(3)}
        | {name: Real() for names in DUE for name in names},
        {f"order{stage}": Real(0, 80) for stage in range(3)},
        30,
        echelon_base_stock,
        {
            "shop": Real(40, 160),
            "warehouse": Real(100, 320),
            "plant": Real(200, 600),
            "cap": Real(15, 80),
        },
        100,
    ),
    "fishery": Task(
        Fishery,
        {"stock": Real(0)},
        {"quota": Real(0, 1)},
        50,
        harvest_control,
        {"rate": Real(0, 0.6), "trigger": Real(0.2, 1.2), "closure": Real(0, 0.6)},
        200,
        {"biomass": (0.62, None)},
    ),
    "markdowns": Task(
        Shop,
        {"stock": range(31)},
        {"price": Real(0.5, 3), "order": range(16)},
        40,
        list_price,
        {"level": range(1, 16), "price": Real(0.5, 3), "markdown": Real(0, 0.2)},
        1000,
    ),
}
