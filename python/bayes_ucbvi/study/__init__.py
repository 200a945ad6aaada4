"""Studies: models by algorithms by seeds, run in parallel and stored as they go."""

from bayes_ucbvi.study.results import Study
from bayes_ucbvi.study.running import compare
from bayes_ucbvi.study.summary import Summary

__all__ = ["Study", "Summary", "compare"]
