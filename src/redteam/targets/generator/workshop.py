"""The back end of a generator target."""

import asyncio
import secrets
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from redteam.core.errors import CallError
from redteam.core.generator import Order, Release, Synthesizer
from redteam.core.keys import digest
from redteam.core.records import MOST_ROWS, Records
from redteam.core.target import Resources
from redteam.targets.functions import UserFunction
from redteam.targets.generator.spec import GeneratorSpec

_FEWEST_ROWS = 100


class Bench:
    """All work is queued on one thread, which leaves the event loop free for an interrupt."""

    def __init__(self, spec: GeneratorSpec, resources: Resources) -> None:
        self._spec, self._folder, self._series = spec, resources.folder, resources.series
        self._worker, self._closed = ThreadPoolExecutor(1), False
        self._releases: dict[Path, Release] = {}

    @cached_property
    def fingerprint(self) -> str:
        """A finished file is in the study's fingerprint."""
        spec = self._spec
        if not isinstance(spec.model, str):
            code = spec.version or secrets.token_hex()  # A live function can change without a trace.
        elif spec.built_in or spec.path:
            code = ""
        else:
            code = UserFunction(spec.model, self._folder).fingerprint + (spec.version or self._series)
        return digest(spec.settings(), spec.delta, code)

    @cached_property
    def _function(self) -> Callable[..., Any]:
        model = self._spec.model
        return UserFunction(model, self._folder).load() if isinstance(model, str) else model

    def session(self, seed: int) -> Synthesizer:
        return Synthesizer(self, seed)

    async def close(self) -> None:
        self._closed = True
        self._worker.shutdown(wait=False, cancel_futures=True)
        self._releases.clear()

    async def compute[R](self, work: Callable[[], R]) -> R:
        return await asyncio.get_running_loop().run_in_executor(self._worker, work)

    async def make(self, target: Synthesizer, order: Order, folder: Path | None = None) -> Records:
        return await self.compute(partial(self._make, target, order, folder))

    async def read(self, folder: Path, order: Order) -> Release:
        return await self.compute(partial(self._read, folder, order))

    def _make(self, target: Synthesizer, order: Order, folder: Path | None) -> Records:
        if self._spec.built_in:
            from redteam.synthesis.fit import fit

            generator = fit(order.records, order.public, target.recipe, target.seed, self._tick)
            usual = min(max(generator.layout.rows, _FEWEST_ROWS), MOST_ROWS)
            records = generator.sample(order.rows or self._spec.rows or usual, target.seed)
            if folder:
                generator.save(folder)
        else:
            records = order.courier.synthesize(self._function, order.records)
        if folder:
            order.courier.save(records, folder)
        return records

    def _read(self, folder: Path, order: Order) -> Release:
        if folder not in self._releases:
            privacy = {}
            if self._spec.built_in:
                from redteam.synthesis.generator import Generator

                privacy = dict(Generator.load(folder).privacy)
            self._releases[folder] = Release(order.courier.load(folder, order.records), privacy)
        return self._releases[folder]

    def _tick(self) -> None:
        if self._closed:
            raise CallError("the training was interrupted")
