import pytest


@pytest.fixture(autouse=True)
def _no_plots(monkeypatch, request):
    """They take longer than the attacks. One test draws them."""
    if "plots" not in request.node.name:
        monkeypatch.setattr("redteam.report.page.Page.render", lambda *_: "")
