import pytest

from bayes_ucbvi.advisor.measured import advice, knowledge


@pytest.fixture(autouse=True)
def few_points(monkeypatch):
    """The toys need a tenth of the usual points."""
    monkeypatch.setattr(advice, "_OUTCOMES", 1200)
    monkeypatch.setattr(knowledge, "_OUTCOMES", 900)
