"""The learner, with the knowledge, the rules and the sources that measurements need."""

from typing import Any

from bayes_ucbvi.advisor.explanation import Explanation
from bayes_ucbvi.advisor.learner import Learner
from bayes_ucbvi.advisor.measured.explanation import explain
from bayes_ucbvi.advisor.measured.knowledge import MeasuredKnowledge, Source
from bayes_ucbvi.advisor.measured.rules import MeasuredRules
from bayes_ucbvi.advisor.rows import Rows
from bayes_ucbvi.advisor.variables import Space


class MeasuredLearner(Learner):
    rules_type = MeasuredRules
    rough_episodes = 30
    sources: tuple[Any, ...]

    def source(self, name: str, rows: Rows, exact: bool) -> Any:
        return Source(name, self.setting, rows)

    def explain(self) -> Explanation:
        knowledge: Any = self.latest
        return explain(knowledge, self.episodes)

    def _knowing(self, rows: Rows) -> Any:
        return MeasuredKnowledge(self.setting, rows, self.sources)


def learner_type(states: Space) -> type[Learner]:
    return MeasuredLearner if states.is_measured else Learner
