"""Serving queues."""

from bayes_ucbvi.reproduce.advisor_suite.chances import clip, cycle, independent, poisson
from bayes_ucbvi.reproduce.advisor_suite.factors import Chances, Values
from bayes_ucbvi.reproduce.advisor_suite.task import FactoredTask, with_rates


@with_rates(calls=0.3, chats=0.35, mails=0.4, service=1.4, misleading={"urgency": 0.02})
def help_desk(
    calls: float, chats: float, mails: float, service: float, urgency: float = 1.0
) -> FactoredTask:
    """One team serves one of three queues, whose waits cost differently. Overtime speeds it."""
    room, arrivals = 6, {"phone": calls, "chat": chats, "mail": mails}

    def length(name: str, waiting: int, serve: str, overtime: str) -> Chances:
        pace = service * (serve == name) * (1.8 if overtime == "yes" else 1)
        both = independent(poisson(pace, waiting), poisson(arrivals[name], 2))
        return [(clip(waiting - done + new, room), chance) for (done, new), chance in both]

    def longest(state: Values) -> Values:
        return {"serve": max(reversed(arrivals), key=state.__getitem__), "overtime": "no"}

    return FactoredTask(
        states=dict.fromkeys(arrivals, range(room + 1)),
        actions={"serve": list(arrivals), "overtime": ["no", "yes"]},
        horizon=25,
        baseline=longest,
        start=lambda phone, chat, mail: phone + chat + mail == 4,
        laws={
            "phone": lambda phone, serve, overtime: length("phone", phone, serve, overtime),
            "chat": lambda chat, serve, overtime: length("chat", chat, serve, overtime),
            "mail": lambda mail, serve, overtime: length("mail", mail, serve, overtime),
        },
        rewards={
            "phone": lambda phone: -2.0 * urgency * phone,
            "chat": lambda chat: -urgency * chat,
            "mail": lambda mail: -0.3 * mail,
            "wages": lambda overtime: -2.0 * (overtime == "yes"),
        },
        noise={"phone": 0.6, "chat": 0.4},
    )


@with_rates(
    cutting=1.0, welding=0.8, jam=0.1, mending=0.4, misleading={"cutting": 2.5, "welding": 0.1}
)
def assembly_line(cutting: float, welding: float, jam: float, mending: float) -> FactoredTask:
    """Parts are cut, then welded, so one queue's loss is the other's gain. A helper joins one."""
    room = 9

    def flow(uncut: int, cut: int, welder: str, release: int, helper: str) -> Chances:
        cuts = poisson(cutting * (2 if helper == "cutter" else 1), min(uncut, room - cut, 3))
        welds = poisson(weld_pace(welder, helper), min(cut, 3))
        return [
            ((min(uncut - moved + release, room), cut + moved - done), chance)
            for (moved, done), chance in independent(cuts, welds)
        ]

    def weld_pace(welder: str, helper: str) -> float:
        return welding * (2 if helper == "welder" else 1) * (welder == "running")

    def jams(welder: str, helper: str) -> Chances:
        change = jam if welder == "running" else mending * (1.8 if helper == "welder" else 1)
        return cycle(["running", "jammed"], welder, change)

    def rule(state: Values) -> Values:
        helper = "cutter" if state["uncut"] >= state["cut"] else "welder"
        return {"release": 2 * (state["uncut"] < 3), "helper": helper}

    return FactoredTask(
        states={"uncut": range(room + 1), "cut": range(room + 1), "welder": ["running", "jammed"]},
        actions={"release": [0, 1, 2], "helper": ["home", "cutter", "welder"]},
        horizon=24,
        baseline=rule,
        allowed=lambda s, a: s["uncut"] + a["release"] <= room,
        start=lambda uncut, cut, welder: uncut <= 2 and cut <= 2 and welder == "running",
        laws={("uncut", "cut"): flow, "welder": jams},
        rewards={
            "shipped": lambda uncut, cut, release, next_uncut, next_cut: (
                8 * (uncut + cut + release - next_uncut - next_cut)
            ),
            "material": lambda release: -2 * release,
            "uncut": lambda uncut: -0.25 * uncut,
            "cut": lambda cut: -0.4 * cut,
            "wages": lambda helper: -1.0 * (helper != "home"),
        },
    )
