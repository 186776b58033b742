import pytest


@pytest.fixture(autouse=True)
def _no_plots(monkeypatch, request):
    """They take longer than the attacks. One test draws them."""
    if not request.node.get_closest_marker("plots"):
        monkeypatch.setattr("redteam.report.page.Page.render", lambda *_: "")
