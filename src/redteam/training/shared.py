"""What every training loop needs, whatever it trains."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from redteam.core.errors import CallError


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """For draws on the CPU, whose generator is put back afterwards."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def mind_finite(values: Iterable[Tensor], what: str, fix: str = "lower `learning_rate`") -> None:
    """A model that has diverged gives nothing away, and would be scored as safe."""
    if not all(one.isfinite().all() for one in values):
        raise CallError(f"{what} is not finite; {fix}")
