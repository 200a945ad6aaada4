"""Studies: models by algorithms by seeds, run in parallel and stored as they go."""

from bayes_ucbvi.study.results import Study
from bayes_ucbvi.study.running import compare

__all__ = ["Study", "compare"]
