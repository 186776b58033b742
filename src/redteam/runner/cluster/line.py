"""Calls in both directions between the driver and one worker, sent in batches."""

import asyncio
import inspect
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count
from typing import Any

from redteam.core.errors import CallError, RedteamError, describe
from redteam.core.tasks import is_cancelled


@dataclass(frozen=True, slots=True)
class _Call:
    number: int | None
    """None where no answer is wanted."""
    method: str
    arguments: tuple[Any, ...]


@dataclass(frozen=True, slots=True)
class _Answer:
    number: int
    value: Any = None
    error: RedteamError | None = None


type Batch = list[_Call | _Answer]


class LostError(Exception):
    """The other end has died."""


class Line:
    """One end. A call from the other end goes to the method of that name on `own`."""

    def __init__(self, own: object) -> None:
        self._own, self._numbers, self._lost = own, count(), False
        self._outbox: Batch = []
        self._filled = asyncio.Event()
        self._asked: dict[int, asyncio.Future[Any]] = {}
        self._serving: set[asyncio.Task[None]] = set()

    def tell(self, method: str, *arguments: Any) -> None:
        self._post(_Call(None, method, arguments))

    async def ask(self, method: str, *arguments: Any) -> Any:
        if self._lost:
            raise LostError
        self._post(_Call(number := next(self._numbers), method, arguments))
        self._asked[number] = asyncio.get_running_loop().create_future()
        try:
            return await self._asked[number]
        finally:
            del self._asked[number]

    async def outgoing(self) -> Batch:
        await self._filled.wait()
        batch, self._outbox = self._outbox, []
        self._filled.clear()
        return batch

    def receive(self, batch: Iterable[_Call | _Answer]) -> None:
        for one in batch:
            if isinstance(one, _Call):
                self._serving.add(task := asyncio.create_task(self._serve(one)))
                task.add_done_callback(self._serving.discard)
            elif (asked := self._asked.get(one.number)) and not asked.done():
                asked.set_exception(one.error) if one.error else asked.set_result(one.value)

    def close(self) -> None:
        """What the other end had asked for is cancelled, not failed, so that another worker takes it over."""
        self._lost = True
        for task in self._serving:
            task.cancel()
        for asked in self._asked.values():
            if not asked.done():
                asked.set_exception(LostError())

    def _post(self, message: _Call | _Answer) -> None:
        self._outbox.append(message)
        self._filled.set()

    async def _serve(self, call: _Call) -> None:
        value, failure = None, None
        try:
            value = getattr(self._own, call.method)(*call.arguments)
            value = await value if inspect.isawaitable(value) else value
        except (Exception, asyncio.CancelledError) as error:
            if is_cancelled(error):
                raise
            # The other end may not know the class of any other error.
            value, failure = None, error if isinstance(error, RedteamError) else CallError(describe(error))
        if call.number is not None:
            self._post(_Answer(call.number, value, failure))
