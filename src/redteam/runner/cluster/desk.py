"""What the driver does for one worker: the call cache, the fits, the APIs and the totals."""

import asyncio
import shutil
from collections.abc import Awaitable
from dataclasses import fields
from pathlib import Path
from typing import Any, cast

from redteam.core.chat import Request
from redteam.core.results import Usage
from redteam.core.target import Meter
from redteam.runner.cluster import files
from redteam.runner.cluster.line import Line
from redteam.runner.local import Stage
from redteam.runner.models import Seat
from redteam.targets.chat.cached import CachedModel


class Desk:
    def __init__(self, stage: Stage) -> None:
        self._stage, self._counted = stage, Meter()
        self._shelves = {"call": stage.calls, "fit": stage.artifacts}
        self.line = Line(self)
        self.practised, self.trained = stage.practised, stage.resources.trained

    async def claim(self, kind: str, key: str, ticket: int) -> Any:
        """The result, stored or made by this worker; or None while another is making it."""
        if self._shelves[kind].busy(key):
            return None
        if kind == "call":
            return await self._stage.calls.once(key, lambda: self.line.ask("perform", ticket))

        async def fill(folder: Path) -> None:
            offers = await self.line.ask("perform", ticket)
            # A local run would resume from a half-copied file, and what one left is no part of this fit.
            shutil.rmtree(incoming := folder.with_name(f"copy-{folder.name}"), ignore_errors=True)
            incoming.mkdir()
            await files.fetch(self.line, offers, incoming)
            shutil.rmtree(folder)
            incoming.rename(folder)

        return files.contents((await self._stage.artifacts.build(key, fill)).resolve())

    def wait(self, kind: str, key: str) -> Awaitable[None]:
        return self._shelves[kind].wait(key)

    def answer(self, seat: Seat, request: Request, seed: int, repeat: int) -> Awaitable[Any]:
        model = cast(CachedModel, self._stage.models.seats[seat])
        # A call that is paid for is finished and stored even if its worker dies.
        return asyncio.shield(model.answer(request, seed, repeat))

    def read(self, offer: files.Offer, start: int) -> Awaitable[bytes]:
        return asyncio.to_thread(files.read, offer, start)

    def count(self, meter: Meter) -> None:
        """Add what is new in the worker's totals."""
        whole = self._stage.resources.meter
        for model, usage in meter.usage.items():
            total, before = whole.usage[model], self._counted.usage[model]
            for name in (field.name for field in fields(Usage) if field.name != "cost"):
                setattr(total, name, getattr(total, name) + getattr(usage, name) - getattr(before, name))
        whole.stopped, self._counted = meter.stopped or whole.stopped, meter
