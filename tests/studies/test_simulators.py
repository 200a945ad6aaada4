"""Studies of simulators with no model, and of the advisor and deep agents beside tabular ones."""

import csv
import json
import math
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import scipy.stats

import bayes_ucbvi as bu
from bayes_ucbvi.cli import main, study_file
from bayes_ucbvi.study import design
from bayes_ucbvi.study.store import StudyFolder
from bayes_ucbvi.workers import Alarm, Pace

CARDS = {"horizon": 10, "reward_range": (-1, 1)}
PSRL = {"PSRL": bu.PSRL()}
STORED = Path(__file__).parents[1] / "data" / "study-runs-v3"


class Corridor:
    """No `gymnasium.Env`, and no end. Action 1 may move right, and the last cell pays."""

    observation_space, action_space = gym.spaces.Discrete(3), gym.spaces.Discrete(2)

    def __init__(self, pay=1.0):
        self.pay = pay

    def reset(self, seed):
        self.rng, self.cell = np.random.default_rng(seed), 0
        return 0, {}

    def step(self, action):
        self.cell = min(2, self.cell + int(self.rng.random() < 0.8)) if action else 0
        return self.cell, self.pay * (self.cell == 2), False, False, {}


def compare(models, algorithms=PSRL, episodes=8, seeds=2, **options):
    place = {} if "executor" in options else {"workers": 1}
    return bu.compare(models, algorithms, episodes, seeds, **place | options)


def small_dqn():
    pytest.importorskip("torch")
    return bu.deep.DoubleDQN(shared_layers=(8,), batch_size=4, learning_starts=4, epsilon_steps=9)


@pytest.fixture
def written(monkeypatch):
    """How long each run was, each time that it was stored."""
    lengths, write = [], StudyFolder.write_run
    monkeypatch.setattr(
        StudyFolder, "write_run", lambda *a: (lengths.append(a[-1].length), write(*a))
    )
    return lengths


def test_a_tabular_run_in_slices_is_what_learn_gives():
    study = compare({"cards": "Blackjack-v1"}, episodes=12, checkpoint_seconds=0, **CARDS)
    for seed in 0, 1:
        env = gym.make("Blackjack-v1")
        alone = bu.Agent.for_env(bu.PSRL(), env, seed=seed, **CARDS).learn(env, 12)
        assert study.returns("cards", "PSRL")[seed].tolist() == alone.tolist()
    assert study.settings("cards", "PSRL")["simulator"] == "Blackjack-v1"
    with pytest.raises(bu.InputError, match="regret is unknown"):
        study.regret("cards", "PSRL")


@pytest.mark.parametrize("options", [{"discount": 0.9}, {"baseline": lambda cell: cell % 2}])
def test_an_advisors_run_in_slices_is_what_learn_gives(options):
    advisor = {"advisor": partial(bu.Advisor.for_env, horizon=5, **options)}
    study = compare({"c": Corridor}, advisor, 12, [3], checkpoint_seconds=0)
    alone = bu.Advisor.for_env(Corridor, 5, seed=3, **options).learn(Corridor, 12, progress=False)
    assert study.returns("c", "advisor")[0] == pytest.approx(alone, rel=1e-12)
    assert alone.std() > 0


def test_a_deep_run_in_slices_is_what_train_gives():
    dqn = small_dqn()
    study = compare({"pole": "CartPole-v1"}, {"dqn": dqn}, 5, [3], checkpoint_seconds=0)
    alone = bu.deep.train("CartPole-v1", dqn, episodes=5, seed=3, evaluation_episodes=0)
    assert study.returns("pole", "dqn")[0].tolist() == alone.returns.tolist()


def test_a_horizon_cuts_every_learners_episodes_and_replaces_an_ids_limit():
    study = compare({"car": "MountainCar-v0"}, {"dqn": small_dqn()}, 1, 1, horizon=210)
    assert study.returns("car", "dqn").tolist() == [[-210]]
    made = {"car": partial(gym.make, "MountainCar-v0")}
    study = compare(made, {"dqn": small_dqn()}, 2, 1, horizon=3, discount=0.5)
    assert study.returns("car", "dqn").tolist() == [[-1.75, -1.75]]


def test_with_no_horizon_a_run_is_stored_at_its_resets_and_goes_on_alike(tmp_path, written):
    def limited():
        return gym.wrappers.TimeLimit(bu.envs.river_swim(4).to_gymnasium(), 7)

    algorithms = PSRL | {"advisor": bu.Advisor.for_env, "dqn": small_dqn()}
    run = partial(
        bu.compare, {"c": limited}, algorithms, seeds=1, steps=30, average=True, workers=1
    )
    whole, sliced = run(), run(checkpoint_seconds=0, out=tmp_path)
    assert written == [7, 14, 21, 28, 30, 30, 7, 14, 21, 28, 30]  # the advisor's only at its end
    for name in algorithms:
        assert sliced.returns("c", name).tolist() == whole.returns("c", name).tolist()
    alone = bu.Agent.for_env(bu.PSRL(), limited(), average=True).learn(limited(), steps=30)
    assert whole.returns("c", "PSRL")[0].tolist() == alone.tolist()


def test_on_a_model_with_no_chance_the_sampled_regret_is_the_shortfall():
    moves = np.eye(3)[[[0, 1], [0, 2], [0, 2]]]
    rewards, last = [[0.1, 0], [0.2, 0], [0, 1]], [0, 0, 3]
    mdp = bu.MDP(moves, rewards, horizon=4, discount=0.9, final_values=last, layout="state-first")
    study = compare({"m": mdp}, {"advisor": bu.Advisor.for_env, "dqn": small_dqn()}, 5, 1)
    for name in study.algorithms:
        regret = study.regret("m", name)
        assert regret.max() > 0
        np.testing.assert_allclose(regret + study.returns("m", name), bu.solve(mdp).value)


def test_the_sampled_regret_of_a_random_policy_averages_to_the_exact_one():
    pytest.importorskip("torch")
    mdp, random = bu.envs.river_swim(horizon=8), bu.deep.DoubleDQN(learning_starts=10**6)
    regret = compare({"m": mdp}, {"random": random}, 400, 1).regret("m", "random")[0]
    exact = bu.solve(mdp).value - bu.evaluate(mdp, np.full((mdp.states, 2), 0.5)).value
    assert abs(regret.mean() - exact) < 3 * scipy.stats.sem(regret) < exact / 10


def test_one_value_of_a_keyword_is_for_the_simulators():
    models = {"c": Corridor, "lake": "FrozenLake-v1", "cliff": "CliffWalking-v1", "chain": "chain"}

    def horizons(models, horizon):
        study = compare(models, episodes=1, seeds=1, horizon=horizon)
        return [study.settings(model, "PSRL")["horizon"] for model in models]

    assert horizons(models, 4) == [4, 100, 4, bu.envs.chain().horizon]
    assert horizons(models, dict(zip(models, (2, 3, 4, 5), strict=True))) == [2, 3, 4, 5]
    assert horizons({"lake": "FrozenLake-v1"}, 4) == [4]


def test_a_study_stopped_at_every_checkpoint_equals_an_unbroken_one(tmp_path, monkeypatch):
    algorithms = PSRL | {"advisor": bu.Advisor.for_env, "dqn": small_dqn()}
    run = partial(compare, {"c": Corridor}, algorithms, 4, 1, horizon=6, checkpoint_seconds=0)
    write = StudyFolder.write_run

    def write_and_stop(*arguments):
        write(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(StudyFolder, "write_run", write_and_stop)
        for _ in range(3 * 4):
            with pytest.raises(KeyboardInterrupt):
                run(out=tmp_path)
    assert bu.Study.load(tmp_path).summary() == run(checkpoint_seconds=9).summary()


@pytest.mark.parametrize(
    ("change", "runs"),
    [
        ({"models": {"renamed": partial(Corridor, 1.0)}}, 0),
        ({"models": {"c": partial(Corridor, 0.5)}}, 1),
        ({"horizon": 4}, 1),
        ({"discount": 0.5}, 1),
        ({"reward_range": (0, 2)}, 1),
        ({"terminates": False}, 1),
        ({"baseline": lambda cell: 0}, 1),
        ({"algorithms": {"a": partial(bu.Advisor.for_env, max_return=3)}}, 1),
    ],
)
def test_only_a_change_runs_again(tmp_path, written, change, runs):
    base = {"models": {"c": partial(Corridor, 1.0)}, "algorithms": {"a": bu.Advisor.for_env}}
    base |= {"horizon": 3, "baseline": lambda cell: 1, "episodes": 1, "seeds": 1, "out": tmp_path}
    with ThreadPoolExecutor(1) as executor:  # which sends the class, and must not change it
        compare(**base, executor=executor)
    Corridor.action_space.sample()
    compare(**base | change)
    assert len(written) == 1 + runs


def test_a_scripts_own_simulator_runs_on_workers_and_is_known_again(tmp_path):
    script = textwrap.dedent("""
        import gymnasium as gym, bayes_ucbvi as bu
        class Coin(gym.Env):
            observation_space = action_space = gym.spaces.Discrete(2)
            def reset(self, seed=None, options=None):
                super().reset(seed=seed)
                return 0, {}
            def step(self, action):
                return action, self.np_random.random() * action, False, False, {}
        gym.register("Coin-v0", "__main__:Coin", max_episode_steps=3)
        models = {"id": "Coin-v0", "made": lambda: gym.wrappers.TimeLimit(Coin(), 3)}
        study = bu.compare(models, {"a": bu.PSRL()}, 5, 1, out="study", workers=2)
        assert (study.returns("id", "a") == study.returns("made", "a")).all()
    """)
    for text in script, "# moved down\n" + script:
        subprocess.run([sys.executable, "-"], input=text, text=True, cwd=tmp_path, check=True)
    assert len(list(tmp_path.glob("study/runs/*.npz"))) == 2


def test_a_mixed_study_reports_returns_where_regret_is_unknown(tmp_path):
    study = compare({"chain": "chain", "c": Corridor}, episodes=120, seeds=3, horizon=5)
    returns, (known, unknown) = study.returns("c", "PSRL"), study.summary(0.8)
    interval = scipy.stats.ttest_1samp(returns.mean(1), 0).confidence_interval(0.8)
    assert (unknown["return_low"], unknown["return_high"]) == pytest.approx(tuple(interval))
    assert unknown["final_return"] == pytest.approx(returns[:, -12:].mean())
    assert unknown["regret"] is None and known["regret"] > 0 and list(known) == list(unknown)
    left, right = study.plot().axes
    assert left.get_ylabel() == "cumulative regret"
    assert right.get_ylabel() == "return, mean of 6 episodes"
    assert right.lines[0].get_xydata()[-1] == pytest.approx([117.5, returns[:, -6:].mean()])
    study.to_csv(tmp_path / "all.csv")
    with (tmp_path / "all.csv").open(newline="") as file:
        *_, last = csv.DictReader(file)
    assert (last["regret"], last["episode"], float(last["return"])) == ("", "120", returns[2, -1])


@pytest.mark.parametrize(
    ("models", "options", "cause"),
    [
        ("Blackjack-v1", {}, "PSRL on m: .* no time limit: give a horizon"),
        ("CartPole-v1", {}, "PSRL on m: .* needs a discrete one"),
        ("Blackjak-v1", {}, "Gymnasium cannot make"),
        ("absent:make", {}, "cannot import absent:make"),
        (Corridor(), {}, "a function that makes an environment"),
        (dict, {}, "needs reset and step"),
        (partial(gym.make_vec, "Blackjack-v1", 2), {}, "no vector"),
        (Corridor, {"horizon": 0}, "horizon must be"),
        (Corridor, {"horizon": 3, "reward_range": 1}, "must be a pair"),
        (Corridor, {"horizon": 3, "known_rewards": True}, "only a tabular algorithm on a model"),
        (Corridor, {"horizon": 3, "allowed": max}, "only the advisor takes allowed"),
        (Corridor, {"horizon": math.inf}, "no model has a horizon"),
        (Corridor, {"algorithms": {"a": partial(bu.Advisor.for_env, seed=1)}}, "not 'seed'"),
        (Corridor, {"algorithms": {"a": bu.Advisor.load}}, "must be an algorithm"),
        ("chain", {"algorithms": {"a": partial(bu.Advisor.for_env, horizon=2)}}, "the same task"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(tmp_path, models, options, cause):
    with pytest.raises(bu.InputError, match=cause):
        compare({"m": models}, **options, out=tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_a_simulators_fault_keeps_its_type_and_a_bad_reward_names_its_run():
    with pytest.raises(TypeError):
        compare({"c": partial(Corridor, None)}, horizon=3)
    with pytest.raises(bu.InputError, match=r"PSRL on c, seed 0: .*reward_range"):
        compare({"c": partial(Corridor, 5.0)}, horizon=9)


def test_a_file_names_its_own_simulator_and_every_kind_of_learner(tmp_path, monkeypatch, capsys):
    pytest.importorskip("torch")
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "casino.py").write_text(
        "import gymnasium\n"
        "def make(): return gymnasium.make('Blackjack-v1')\n"
        "def rule(hand): return int(hand[0] < 17)\n"
    )
    (tmp_path / "study.toml").write_text("""
        episodes = 3
        seeds = 2
        workers = 1
        against = "psrl"
        [models]
        cards = { model = "casino:make", horizon = 10, reward_range = [-1, 1] }
        [algorithms]
        psrl = "psrl"
        advisor = { baseline = "casino:rule", reward_range = [-2, 2] }
        double-dqn = { shared_layers = ["8", "8x8"] }
    """)
    found = study_file.read(tmp_path / "study.toml", {})["algorithms"]
    assert found["double-dqn shared_layers=8x8"] == bu.deep.DoubleDQN(shared_layers=(8, 8))
    assert main(["compare", str(tmp_path / "study.toml"), "--json"]) == 0
    said = json.loads(capsys.readouterr().out)
    psrl, advisor, *_ = said["summary"]
    assert advisor["settings"]["baseline"]["function"] == "rule"
    assert (psrl["settings"]["reward_range"], advisor["settings"]["reward_range"]) == (
        [-1, 1],
        [-2, 2],
    )
    gap = advisor["mean_return"] - psrl["mean_return"]
    assert said["differences"][0]["difference"] == pytest.approx(gap)


def test_stored_runs_of_version_3_open_and_go_on():
    """Of each learner, seed 0 is finished, and seed 1 has played two episodes of four."""
    pytest.importorskip("torch")
    study, store = bu.Study.load(STORED, partial=True), StudyFolder(STORED)
    dqn = bu.deep.Algorithm.from_dict(study.settings("c", "dqn")["algorithm"])
    algorithms = PSRL | {"advisor": bu.Advisor.for_env, "dqn": dqn}
    assert [study.returns("c", name).shape for name in algorithms] == [(1, 4)] * 3
    assert study.returns("c", "PSRL").tolist() == [[0.0, 0.0, 5.0, 0.0]]
    trials = design.cross({"c": Corridor}, algorithms, 4, 2, horizon=6)
    for entry, (_, trial) in zip(store.read_entries(), trials, strict=True):
        past = store.read_run(entry, 1)
        whole = trial.advance(past, 1, Alarm(Pace(99, 0)), threads=1)
        assert (past.length, whole.length, whole.learner) == (2, 4, None)
