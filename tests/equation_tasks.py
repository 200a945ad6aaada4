"""Stocks and queues as equations, with the optima that the literature gives."""

import numpy as np

# Zipkin (2008), Poisson(5) demand: the optimal cost and the best base stock's, by penalty and lead.
ZIPKIN = {
    4: [(4.041, 4.163), (4.395, 4.639), (4.599, 4.975), (4.728, 5.198)],
    9: [(5.438, 5.548), (6.094, 6.316), (6.531, 6.864), (6.836, 7.271)],
    39: [(7.836, 7.863), (9.106, 9.190), (10.039, 10.218), (10.794, 11.062)],
}


def store(state, action, event):
    left = max(state["stock"] - event["demand"], 0)
    reward = 9 * (state["stock"] - left) - left
    after = {"stock": min(left + state["due"], 40), "due": action["order"]}
    return after, reward, False, {"short": event["demand"] > state["stock"]}


STORE = {"stock": range(41), "due": range(14)}, {"order": range(14)}
START = {"stock": 8, "due": 5}


def lost_sales(lead, penalty, stock=40, order=13):
    """The reward is the margin on sales, so the cost is `penalty * mean demand` minus it."""
    due = ["due" + "_later" * i for i in range(lead - 1)]

    def equations(state, action, event):
        left = np.maximum(state["stock"] - event["demand"], 0)
        first, *later = *(state[name] for name in due), action["order"]
        after = {"stock": np.minimum(left + first, stock), **dict(zip(due, later, strict=True))}
        return after, penalty * (state["stock"] - left) - left

    states = {"stock": range(stock + 1)} | dict.fromkeys(due, range(order + 1))
    return equations, states, {"order": range(order + 1)}


def order_up_to(state, level=20, most=13):
    return {"order": min(max(level - sum(state.values()), 0), most)}


class Simulator:
    """Plays equations on the events that `draw(rng, step)` gives."""

    def __init__(self, equations, start, draw):
        self.equations, self.start, self.draw = equations, start, draw
        self.rng = np.random.default_rng(0)

    def reset(self, *, seed=None, options=None):
        self.rng = self.rng if seed is None else np.random.default_rng(seed)
        self.state, self.time = dict(self.start), 0
        return dict(self.state), {}

    def step(self, action):
        answer = self.equations(self.state, action, self.draw(self.rng, self.time))
        after, reward, ended, info = (*answer, *(False, {})[len(answer) - 2 :])
        self.state = {name: np.asarray(value).item() for name, value in after.items()}
        self.time += 1
        return dict(self.state), float(reward), ended, False, info
