"""ICU-Sepsis, by Kartik Choudhary, Dhawal Gupta and Philip S. Thomas.

pip install --no-deps icu-sepsis
python bench/icu_sepsis.py speed [EPISODES]      with each Python to compare
python bench/icu_sepsis.py advisor [SEED ...]
"""

import hashlib
import importlib.metadata
import sys
import time

import numpy as np

import bayes_ucbvi as bu

HORIZON = 100
PATIENTS = 713  # states; the three after them end an episode


class Ward:
    """The package's tables as a simulator. Its own needs the retired `gym` to be imported."""

    def __init__(self):
        package = importlib.metadata.distribution("icu-sepsis")
        with np.load(package.locate_file("icu_sepsis/envs/assets/dynamics.npz")) as file:
            chances, rewards, start = file["tx_mat"], file["r_mat"], file["d_0"]
        self.states, self.actions = chances.shape[:2]
        ends = list(range(PATIENTS, self.states))
        self.mdp = bu.MDP(chances, rewards, HORIZON, start, terminal=ends)
        self.rewards, self.cumulative, self.start = rewards, chances.cumsum(2), start.cumsum()

    def reset(self, seed):
        self.rng = np.random.default_rng(seed)
        self.state = self._draw(self.start)
        return self.state, {}

    def step(self, action):
        cell = self.state, action
        self.state = self._draw(self.cumulative[cell])
        return self.state, self.rewards[cell][self.state], self.state >= PATIENTS, False, {}

    def _draw(self, cumulative):
        return int(cumulative.searchsorted(self.rng.random() * cumulative[-1], "right"))

    def random_steps(self, episodes):
        rng = np.random.default_rng(0)
        state = self.start.searchsorted(rng.random(episodes) * self.start[-1], "right")
        for step in range(HORIZON):
            action = rng.integers(self.actions, size=len(state))
            chances = self.cumulative[state, action]
            after = (chances <= rng.random((len(state), 1)) * chances[:, -1:]).sum(1)
            yield step, state, action, self.rewards[state, action, after], after, after >= PATIENTS
            if not len(state := after[after < PATIENTS]):
                return


def speed(episodes=200):
    ward = Ward()
    print("random episodes before | CPU ms an episode | digest of the regret and returns")
    for before in 0, 5000, 50_000:
        agent = bu.Agent.for_model(bu.BayesUCBVI(), ward.mdp, threads=1)
        for columns in ward.random_steps(before) if before else ():
            agent.observe(*columns)
        began = time.process_time()
        result = bu.run(ward.mdp, agent, episodes)
        each = 1e3 * (time.process_time() - began) / episodes
        digest = hashlib.sha256(result.regret.tobytes() + result.returns.tobytes()).hexdigest()
        print(f"{before:22,} | {each:17.1f} | {digest[:12]}", flush=True)


def advisor(*seeds):
    ward = Ward()
    print(f"The best policy is worth {bu.solve(ward.mdp).value:.4f}.")
    print("seed | episodes | the recommendation's worth | CPU s")
    for seed in seeds or (1, 2, 3):
        states, actions, began = range(ward.states), range(ward.actions), time.process_time()
        learner = bu.Advisor(states, actions, HORIZON, max_return=1, seed=seed, threads=1)
        for episodes in 20_000, 60_000:
            learner.learn(ward, episodes - learner.episodes, progress=False)
            advice, rows = learner.recommend(), np.array(states, float)[:, None]
            table = [advice.actions(step, rows)[:, 0].astype(int) for step in range(HORIZON)]
            worth, spent = bu.evaluate(ward.mdp, table).value, time.process_time() - began
            print(f"{seed:4} | {episodes:8,} | {worth:26.4f} | {spent:5.0f}", flush=True)


if __name__ == "__main__":
    {"speed": speed, "advisor": advisor}[sys.argv[1]](*map(int, sys.argv[2:]))
