import pytest

from redteam.studies.profiling.study import Profiling


@pytest.fixture
def no_utility(monkeypatch):
    """Its models take seconds to load, and `test_real_models.py` proves them."""
    monkeypatch.setattr(Profiling, "utility", None)
