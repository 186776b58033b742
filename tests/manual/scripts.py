"""Running the scripts under benchmarks/ inside the test's own process."""

import importlib.util
import os
import sys
import time
from unittest.mock import patch

import pytest
import torch
from manual.pages import ROOT

from redteam.cli.main import main
from redteam.synthesis import noise


@pytest.fixture
def imported(monkeypatch):
    """Undoes what a script sets for its whole process."""

    def script(name):
        spec = importlib.util.spec_from_file_location("benchmark", ROOT / "benchmarks" / name)
        monkeypatch.setitem(sys.modules, "benchmark", module := importlib.util.module_from_spec(spec))
        spec.loader.exec_module(module)
        return module

    monkeypatch.setattr(sys, "path", [*sys.path, str(ROOT / "benchmarks"), str(ROOT / ".venv/peers")])
    monkeypatch.setattr(noise, "uniform", noise.uniform)
    monkeypatch.setenv("PYTHONPATH", os.environ.get("PYTHONPATH", ""))
    threads = torch.get_num_threads()
    yield script
    torch.set_num_threads(threads)


def in_process(command, codes=(0,)):
    """In place of `measure`, for a command of ours, whose imports would take longer than its work."""
    start = time.perf_counter()
    with patch.object(sys, "argv", list(map(str, command[2:]))), pytest.raises(SystemExit) as stop:
        main()
    assert stop.value.code in codes
    return sys.modules["measure"].Cost(time.perf_counter() - start, 0, 0)
