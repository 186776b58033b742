import gc
import itertools
import sys
from dataclasses import dataclass

import pytest
from hypothesis import settings
from support import MockApi, scenario

import redteam
from redteam.cli.main import main

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup():
    """Each unloading of a model collects garbage, and would walk all that the libraries have imported."""
    gc.collect()
    gc.freeze()


def pytest_collection_modifyitems(items):
    """The files with real models take longest. Started last, they would leave the other workers idle."""
    slow = {item.path for item in items if item.get_closest_marker("model")}
    items.sort(key=lambda item: item.path not in slow)


def pytest_unconfigure():
    gc.unfreeze()


@pytest.fixture(autouse=True)
def _no_rendering(monkeypatch, request):
    """Each plot is still laid out, but only a test marked `plots` pays for turning it into a picture."""
    if not request.node.get_closest_marker("plots"):
        monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda _, file, **__: file.write(b"<svg/>"))


@pytest.fixture
def audit():
    """Run a leakage scenario on a model, each time in a new run folder unless `out` is given."""
    numbers = itertools.count()

    def run(model, *attacks, out=None, options=None, **keys):
        plan = scenario(model, attacks or ["direct"], **keys)
        return redteam.run(plan, out=out or f"run{next(numbers)}", **options or {})

    return run


@pytest.fixture
def api():
    servers = []

    def start(respond):
        servers.append(MockApi(respond))
        return servers[-1]

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@dataclass
class Outcome:
    code: int
    out: str
    err: str


@pytest.fixture
def cli(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["redteam", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return Outcome(stop.value.code, *capsys.readouterr())

    return run
