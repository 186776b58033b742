import pytest
from support import awaited

from redteam.studies.leakage.study import Leakage


@pytest.fixture
def no_control(monkeypatch):
    """On a large sample it costs as much as the attack. Tests on small ones prove it."""
    monkeypatch.setattr(Leakage, "controls", lambda _: {})


@pytest.fixture
def audit(audit):
    return lambda model, *attacks, **keys: audit(awaited(model), *attacks, **keys)
