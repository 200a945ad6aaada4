"""The tabular experiment of Tiapkin et al., "From Dirichlet to Rubin", ICML 2022."""

from bayes_ucbvi import envs
from bayes_ucbvi.agents.algorithms import PSRL, RLSVI, UCBVI, Algorithm, BayesUCBVI, IncrBayesUCBVI
from bayes_ucbvi.reproduce.harness import Experiment, Studies, Suite
from bayes_ucbvi.terminal.records import Records

MODEL = "five-rooms"
EPISODES = 5000
SEEDS = 4
ALGORITHMS: dict[str, Algorithm] = {
    "UCBVI": UCBVI(bonus="practical"),
    "RLSVI": RLSVI(),
    "Bayes-UCBVI": BayesUCBVI.paper(),
    "Incr-Bayes-UCBVI": IncrBayesUCBVI.paper(),
    "PSRL": PSRL(),
}
# The regret after EPISODES, read off the paper's plot.
PUBLISHED = {
    "UCBVI": 29_000,
    "RLSVI": 12_000,
    "Bayes-UCBVI": 7_500,
    "Incr-Bayes-UCBVI": 6_000,
    "PSRL": 6_000,
}


def _tables(studies: Studies) -> dict[str, Records]:
    """Give each regret and, if the runs are as long as the paper's, the published one."""
    rows = Records()
    for row in studies[""].summary():
        published = PUBLISHED[row["algorithm"]] if row["episodes"] == EPISODES else None
        ratio = row["regret"] / published if published else None
        ours = {key: row[key] for key in ("algorithm", "regret", "low", "high")}
        rows.append(ours | {"published": published, "ratio": ratio})
    return {"published": rows}


SUITE = Suite(
    models={MODEL: envs.five_rooms},
    experiments={"": Experiment(ALGORITHMS, {MODEL: EPISODES}, SEEDS)},
    tables=_tables,
    titles={"published": "Total regret: the mean over seeds, and its 95% interval"},
    plot=lambda studies: studies[""].plot(),
)
