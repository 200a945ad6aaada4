"""The tasks on which defaults are chosen."""

import pickle
from types import SimpleNamespace

import numpy as np

from bayes_ucbvi import Real

from .task import Task, clip, load, seed_globally


class LostSales:
    """Zipkin's lost-sales case: lead time 4, Poisson(5) demand, margin 4, holding cost 1."""

    def __init__(self):
        from or_gym_inventory import InvManagementLostSalesEnv

        self.env = InvManagementLostSalesEnv(
            periods=40,
            I0=[20],
            p=5,
            r=[1, 1],
            k=[0, 0],
            h=[1],
            c=[10],
            L=[4],
            dist_param={"mu": 5},
            alpha=1,
        )

    def _state(self):  # the package's own vector shifts its slots in the first 4 periods
        t, e = self.env.period, self.env
        due = {f"due{i}": int(e.R[t - 4 + i, 0]) if t - 4 + i >= 0 else 0 for i in range(4)}
        return {"stock": min(int(e.I[t, 0]), 60), **due}

    def reset(self, seed=None):
        self.env.reset(seed=seed)
        return self._state(), {}

    def step(self, action):
        _, reward, ended, cut, _ = self.env.step(np.array([action["order"]]))
        lost = float(self.env.LS[self.env.period - 1, 0])
        return self._state(), float(reward), ended, cut, {"lost": lost}


def capped_base_stock(s, level=29, cap=10):
    return {"order": min(max(round(level - sum(s.values())), 0), round(cap))}


class Reactor:
    """pcgym's stirred tank, with two random set points an episode and the error's integral.

    The feed's temperature is off by up to 1.5 K, which the state hides.
    """

    def __init__(self):
        pcgym = load("pcgym", "jax", "jax.numpy", "diffrax", "do_mpc", bare=False)
        self.env = pcgym.make_env(
            {
                "model": "cstr",
                "N": 31,
                "tsim": 13,
                "SP": {"Ca": [0.87] * 31},
                "x0": np.array([0.85, 326.0, 0.87]),
                "o_space": {"low": np.float32([0.7, 300, 0.8]), "high": np.float32([1, 350, 0.9])},
                "a_space": {"low": np.float32([295]), "high": np.float32([302])},
                "r_scale": {"Ca": 1e3},
                "normalise_a": False,
                "normalise_o": False,
                "noise": True,
                "noise_percentage": 0.001,
            }
        )

    def _state(self, obs):
        target = float(self.env.SP["Ca"][self.env.t])
        self.integral += target - obs[0]
        return {
            "Ca": float(obs[0]),
            "T": float(obs[1]),
            "target": target,
            "integral": float(self.integral),
        }

    def reset(self, seed=None):
        rng = seed_globally(seed)
        first, second = rng.uniform(0.85, 0.90, 2)
        self.env.SP["Ca"] = [first] * 15 + [second] * 16
        obs, _ = self.env.reset()
        engine = self.env.int_eng
        engine.env.model.Ti = 350 + rng.uniform(-1.5, 1.5)
        model = engine.casadify(engine.env.model, engine.sym_x, engine.sym_u)
        plant = engine.discretise_model(
            engine.gen_casadi_function(
                [engine.sym_x, engine.sym_u], [model], "f", ["x", "u"], ["rhs"]
            ),
            self.env.dt,
        )
        engine.discretise_model = lambda *_: plant  # or it is built again at every step
        self.integral = 0.0
        return self._state(obs), {}

    def step(self, action):
        obs, reward, done, _, _ = self.env.step(np.array([action["Tc"]]))
        # pcgym calls its time limit a termination.
        return self._state(obs), float(reward), False, done, {}


def pi_control(s, kp=50, ki=20, forward=0, damping=0):
    u = 299.5 - kp * (s["target"] - s["Ca"]) - ki * s["integral"]
    u -= forward * (s["target"] - 0.875) + damping * (s["T"] - 324)
    return {"Tc": min(max(u, 295.0), 302.0)}


class Dam:
    """mo-gymnasium's water-reservoir-v0, with its two costs, flooding and deficit, summed."""

    def __init__(self):
        from mo_gymnasium.envs.water_reservoir.dam_env import DamEnv

        self.env = DamEnv(time_limit=50)

    def reset(self, seed=None):
        return {"level": float(self.env.reset(seed=seed)[0][0])}, {}

    def step(self, action):
        obs, rewards, ended, cut, _ = self.env.step(np.array([action["release"]], dtype=np.float32))
        return {"level": float(obs[0])}, float(rewards.sum()), ended, cut, {}


def rule_curve(s, base=40, slope=0.5):
    return {"release": min(max(base + slope * (s["level"] - 50), 0.0), 150.0)}


class Irrigation:
    """AquaCrop's maize on sandy loam at Champion, Nebraska, with a decision each 5 days.

    Grain sells at $180 a tonne, at the end, and water costs $1 a mm. The year, of 1982 to 2018,
    is the seed modulo 37, so scoring takes each year once and fresh seeds are not unseen years.
    """

    def __init__(self):
        from aquacrop.utils import get_filepath, prepare_weather

        self.weather, self.years = prepare_weather(get_filepath("champion_climate.txt")), {}

    def _state(self):
        c = self.model._init_cond
        dry = float(c.depletion / c.taw) if c.taw > 0 else 0.0
        return {
            "day": float(c.dap),
            "depletion": dry,
            "canopy": float(c.canopy_cover),
            "biomass": float(c.biomass),
        }

    def reset(self, seed=None):
        import aquacrop as ac

        year = 1982 + (np.random.default_rng().integers(37) if seed is None else seed) % 37
        if year not in self.years:
            model = ac.AquaCropModel(
                f"{year}/05/01",
                f"{year}/12/31",
                self.weather,
                ac.Soil("SandyLoam"),
                ac.Crop("Maize", planting_date="05/01"),
                ac.InitialWaterContent(value=["FC"]),
                ac.IrrigationManagement(irrigation_method=5, MaxIrr=50),
            )
            model._initialize()
            self.years[year] = pickle.dumps(model)
        self.model = pickle.loads(self.years[year])
        return self._state(), {}

    def step(self, action):
        model = self.model
        for day in range(5):
            model._param_struct.IrrMngt.depth = action["water"] if day == 0 else 0
            model.run_model(initialize_model=False)
            if model._clock_struct.model_is_finished:
                grain = float(model._outputs.final_stats["Dry yield (tonne/ha)"].iloc[0])
                return self._state(), 180 * grain - action["water"], True, False, {}
        return self._state(), -float(action["water"]), False, False, {}


def soil_moisture_trigger(s, early=0.5, middle=0.5, late=0.5, depth=25):
    limit = early if s["day"] < 45 else middle if s["day"] < 105 else late
    return {"water": float(depth) if s["depletion"] > limit else 0.0}


class Plant:
    """Siemens' Industrial Benchmark: three steerings, delayed costs and hidden fatigue."""

    NAMES = ("velocity", "gain", "shift", "fatigue", "consumption")

    def __init__(self):
        module = load("gym_industrial.envs.ids")
        module.np = SimpleNamespace(**vars(np), float=float)  # NumPy has dropped this alias

        class Seeded(module.IDS):
            def set_seed(self, seed=None):  # it calls methods of the old Gym's generator
                self.np_random = np.random.RandomState(np.random.default_rng(seed).integers(2**31))

        self.plant = Seeded(50)

    def _state(self):
        return dict(zip(self.NAMES, self.plant.visible_state()[1:].tolist(), strict=True))

    def reset(self, seed=None):
        self.plant.set_seed(seed)
        self.plant.reset()
        return self._state(), {}

    def step(self, action):
        self.plant.step(np.array([action[f"d_{name}"] for name in self.NAMES[:3]]))
        return self._state(), -float(self.plant.state["cost"]) / 100, False, False, {}


def set_points(s, velocity=40, gain=85, shift=78, back_off=0):
    velocity -= back_off * s["fatigue"]
    return {
        "d_velocity": clip(velocity - s["velocity"], -1.0, 1.0),
        "d_gain": clip((gain - s["gain"]) / 10, -1.0, 1.0),
        "d_shift": clip((shift - s["shift"]) / 5.75, -1.0, 1.0),
    }


class Admission:
    """decisionrl's queue of 10 places, at which jobs of random worth are admitted or refused."""

    def __init__(self):
        self.env = load("decisionrl.envs.queueing", "decisionrl.core.agent").QueueAdmissionControl(
            horizon=60
        )

    def _state(self, obs):
        return {"queue": round(10 * float(obs[0])), "worth": float(obs[1])}

    def reset(self, seed=None):
        return self._state(self.env.reset(seed=seed)[0]), {}

    def step(self, action):
        obs, reward, _, cut, _ = self.env.step(action["admit"])
        return self._state(obs), reward, False, cut, {}


def admission_threshold(s, least=0.5, per_job=0, longest=5):
    worthwhile = s["worth"] > least + per_job * s["queue"]
    return {"admit": int(worthwhile and s["queue"] < longest)}


class Pricing:
    """decisionrl's sale of 8 seats over 20 days, at one of 8 prices. A sell-out ends it."""

    def __init__(self):
        self.env = load("decisionrl.envs.pricing", "decisionrl.core.agent").DynamicPricing()

    def _state(self, obs):
        return {"seats": round(8 * float(obs[0])), "days": round(20 * float(obs[1]))}

    def reset(self, seed=None):
        return self._state(self.env.reset(seed=seed)[0]), {}

    def step(self, action):
        obs, reward, ended, cut, _ = self.env.step(action["fare"])
        return self._state(obs), reward, ended, cut, {}


def booking_curve(s, fare=5, response=0.5, pace=0.4, last_days=3, discount=2):
    """Raise the fare when sales run ahead of a steady pace, and cut it in the last days."""
    fare += response * (pace * s["days"] - s["seats"]) - discount * (s["days"] <= last_days)
    return {"fare": clip(round(fare), 0, 7)}


TASKS = {
    "lost sales": Task(
        LostSales,
        {"stock": range(61)} | {f"due{i}": range(11) for i in range(4)},
        {"order": range(11)},
        40,
        capped_base_stock,
        {"level": Real(10, 45), "cap": range(3, 11)},
        200,
        {"lost": (None, 0.4)},
    ),
    "reactor": Task(
        Reactor,
        {name: Real() for name in ("Ca", "T", "target", "integral")},
        {"Tc": Real(295, 302)},
        30,
        pi_control,
        {"kp": Real(0, 300), "ki": Real(0, 100), "forward": Real(0, 300), "damping": Real(0, 2)},
        150,
    ),
    "dam": Task(
        Dam,
        {"level": Real(0)},
        {"release": Real(0, 150)},
        50,
        rule_curve,
        {"base": Real(20, 80), "slope": Real(0, 1.5)},
        100,
    ),
    "irrigation": Task(
        Irrigation,
        {name: Real() for name in ("day", "depletion", "canopy", "biomass")},
        {"water": Real(0, 50)},
        27,
        soil_moisture_trigger,
        {"early": Real(0, 1), "middle": Real(0, 1), "late": Real(0, 1), "depth": Real(10, 50)},
        37,
    ),
    "plant": Task(
        Plant,
        {name: Real() for name in Plant.NAMES},
        {f"d_{name}": Real(-1, 1) for name in Plant.NAMES[:3]},
        50,
        set_points,
        {
            "velocity": Real(0, 100),
            "gain": Real(0, 100),
            "shift": Real(0, 100),
            "back_off": Real(0, 1),
        },
        50,
    ),
    "admission": Task(
        Admission,
        {"queue": range(11), "worth": Real(0, 1)},
        {"admit": range(2)},
        60,
        admission_threshold,
        {"least": Real(0, 1), "per_job": Real(0, 0.4), "longest": range(1, 11)},
        2000,
    ),
    "pricing": Task(
        Pricing,
        {"seats": range(9), "days": range(21)},
        {"fare": range(8)},
        20,
        booking_curve,
        {
            "fare": Real(2, 7),
            "response": Real(0, 2),
            "pace": Real(0.1, 1),
            "last_days": range(9),
            "discount": range(5),
        },
        3000,
    ),
}
