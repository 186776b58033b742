import itertools

import numpy as np
import pytest
import torch
from threadpoolctl import threadpool_limits

import redteam
from redteam.synthesis import noise


@pytest.fixture(autouse=True, scope="module")
def _one_thread():
    """The tensors are small, and threads only wait for each other on a busy machine."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    with threadpool_limits(1):
        yield
    torch.set_num_threads(before)


@pytest.fixture
def repeatable(monkeypatch):
    """No setting can seed the noise, so its source is replaced."""
    monkeypatch.setattr(noise, "entropy", np.random.default_rng(0).bytes)


@pytest.fixture
def run():
    numbers = itertools.count()

    def run(*attacks, target=None, data=None, **more):
        plan = {"name": "test", "target": {"kind": "generator"} | (target or {}), "attacks": list(attacks)}
        return redteam.run(plan | {"data": data or {"rows": 1500}} | more, out=f"run{next(numbers)}")

    return run
