"""Bounds on calls that wait for something outside: how many at once, how long, and when to give up."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from redteam.core.errors import CallError
from redteam.core.target import Meter

CONCURRENCY = 8
_FAILURES_FROM_THE_START = 16
_FAILURES_IN_A_ROW = 64


class UnreachableError(CallError):
    """A failure that takes time: a time-out, or a server error after every retry."""


class Throttle:
    """Stops a model that keeps failing, so that a dead server ends the run rather than hangs it."""

    def __init__(self, name: str, concurrency: int, meter: Meter) -> None:
        self._name, self._meter = name, meter
        self._slots = asyncio.Semaphore(concurrency)
        self._patience = _FAILURES_FROM_THE_START
        self._stopped = ""

    def stop(self, reason: str) -> CallError:
        self._stopped = self._stopped or reason
        self._meter.stopped = f"{self._name} stopped taking calls: {self._stopped}"
        return CallError(self._stopped)

    def check(self) -> None:
        if self._stopped:
            raise CallError(self._stopped)

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        async with self._slots:
            self.check()
            try:
                yield
            except UnreachableError as error:
                self._patience -= 1
                if self._patience <= 0:
                    self.stop(str(error))
                raise
            self._patience = _FAILURES_IN_A_ROW
