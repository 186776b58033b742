import pytest
from manual.scripts import imported  # noqa: F401

from redteam.studies.synthetic import measures, models
from redteam.synthesis import transfer


@pytest.fixture
def hurried(monkeypatch):
    """Cuts the fixed work that no setting reaches. tests/synthetic checks what it gives in full."""
    monkeypatch.setattr(transfer, "_ROUNDS", [asked._replace(steps=1) for asked in transfer._ROUNDS])
    monkeypatch.setattr(models, "_MOST_ROWS", 80)
    monkeypatch.setattr(models, "_IMAGES_SEEN", models._MOST_IMAGES)
    monkeypatch.setattr(measures, "_DRAWS", 2)
