"""What the runner needs from a target kind."""

import asyncio
import secrets
import threading
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, Self

from redteam.core.errors import CallError, Problem
from redteam.core.results import Claim, Usage
from redteam.core.settings import Settings, Text


class CallCache(Protocol):
    async def once(self, key: str, call: Callable[[], Awaitable[Any]]) -> Any:
        """The stored result, else that of `call`, which must be a JSON value."""


@dataclass
class Meter:
    """Totals by model, and the budget that they count against."""

    max_cost: float | None = None
    usage: defaultdict[str, Usage] = field(default_factory=lambda: defaultdict(Usage))
    stopped: str = ""
    """Why some model stopped taking calls."""

    def spent(self) -> bool:
        return self.max_cost is not None and sum(u.cost or 0 for u in self.usage.values()) >= self.max_cost


@dataclass(frozen=True)
class Resources:
    folder: Path
    """The folder that the scenario's relative paths start from."""
    cache: CallCache
    meter: Meter
    compute: threading.Lock = field(default_factory=threading.Lock)
    """Held for each forward pass: two models that each use every core only slow each other."""
    training: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Held for each fine-tuning, so that one copy of a model trains at a time."""
    trained: Callable[[int, int], None] = lambda done, steps: None
    """Told of each step of a fine-tuning, and how many it has."""
    nonce: str = field(default_factory=secrets.token_hex)
    """Stands for a live object. It is new in each run, and the same on all its workers."""
    series: str = field(default_factory=secrets.token_hex)
    """Stands for what the user's code or server reads unseen. Only a resumed run keeps the one before."""

    async def once(self, model: str, key: str, call: Callable[[], Awaitable[Any]]) -> Any:
        """Through the cache, and counted in the model's totals."""
        usage, called = self.meter.usage[model], False

        async def counted() -> Any:
            nonlocal called
            called = True
            try:
                result = await call()
            except CallError:
                usage.failed += 1
                raise
            usage.calls += 1
            return result

        result = await self.cache.once(key, counted)
        usage.reused += not called
        return result


@dataclass(frozen=True)
class Placement:
    """What a model needs on a cluster."""

    on_driver: bool = False
    """It is a chat model whose limits and keys are the whole run's, so that one process calls it."""
    tensors: bool = True
    gpu: bool = False
    """It uses one if there is one."""
    calls: int = 64
    """The most that one worker takes on at a time."""
    files: Sequence[str] = ()
    """Those that it reads when it runs, besides checkpoints and modules."""


class Backend[T](Protocol):
    """An opened model. Weights load on the first call that the cache cannot answer."""

    @property
    def fingerprint(self) -> str:
        """Changes whenever the model's answers could."""

    def session(self, seed: int) -> T:
        """The undefended target for one case."""

    async def close(self) -> None: ...


class TargetSpec[T](Settings, ABC):
    """A scenario's `target`. Each kind registers a subclass."""

    kind: str
    label: Text | None = None
    """The name in results."""

    @property
    @abstractmethod
    def name(self) -> str: ...

    @classmethod
    def named_by(cls, model: str) -> dict[str, Any] | None:
        """Its keys, if the MODEL of a command plainly is of this kind."""
        return None

    def with_record(self, values: Mapping[str, str]) -> Self:
        """With these slots of its prompt filled, if it has one."""
        return self

    def capabilities(self) -> frozenset[str]:
        return frozenset()

    def problems(self, folder: Path) -> Iterable[Problem]:
        """What can be found wrong without loading the model."""
        return ()

    def placement(self) -> Placement:
        return Placement()

    def claims(self) -> Iterable[Claim]:
        """The guarantees that its owner gives for it."""
        return ()

    def most_cost(self, calls: int) -> float | None:
        """An estimate in US dollars, or None where the price is unknown."""
        return 0.0

    def settings(self) -> dict[str, Any]:
        """The premises that a report states. They hold no prompt and no credential."""
        return {}

    def libraries(self) -> Iterable[str]:
        """The distributions whose versions a report states."""
        return ()

    @abstractmethod
    def open(self, resources: Resources) -> Backend[T]: ...
