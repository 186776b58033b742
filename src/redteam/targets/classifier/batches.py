"""Gathering the calls of many cases into batches, which run one at a time on a thread of their own."""

import asyncio
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from redteam.targets.device import exact_convolutions

_SETTLING_SECONDS = 0.003


@dataclass
class _Queue:
    work: Callable[[list[Any]], Sequence[Any]]
    most: int
    quick: bool
    waiting: list[tuple[Any, asyncio.Future[Any]]] = field(default_factory=list)


class Batches:
    def __init__(self) -> None:
        self._worker = ThreadPoolExecutor(1)
        self._queues: dict[Hashable, _Queue] = {}
        self._pump: asyncio.Task[None] | None = None

    async def compute[R](self, work: Callable[[], R]) -> R:
        return await asyncio.get_running_loop().run_in_executor(self._worker, exact_convolutions()(work))

    async def gather[Item, R](
        self,
        key: Hashable,
        item: Item,
        work: Callable[[list[Item]], Sequence[R]],
        most: int,
        quick: bool = False,
    ) -> R:
        """`work` gets at most `most` items of one key. Quick work goes first, to free memory."""
        result: asyncio.Future[R] = asyncio.get_running_loop().create_future()
        self._queues.setdefault(key, _Queue(work, most, quick)).waiting.append((item, result))
        if self._pump is None or self._pump.done():
            self._pump = asyncio.create_task(self._run())
        return await result

    def close(self) -> None:
        if self._pump:
            self._pump.cancel()
        self._worker.shutdown(wait=False, cancel_futures=True)

    async def _settle(self) -> None:
        before = -1
        while before != (before := sum(len(queue.waiting) for queue in self._queues.values())):
            await asyncio.sleep(_SETTLING_SECONDS)

    async def _run(self) -> None:
        while self._queues:
            await self._settle()
            key, queue = max(self._queues.items(), key=lambda pair: pair[1].quick)
            batch, queue.waiting = queue.waiting[: queue.most], queue.waiting[queue.most :]
            if not queue.waiting:
                del self._queues[key]
            await self._serve(queue, batch)

    async def _serve(self, queue: _Queue, batch: list[tuple[Any, asyncio.Future[Any]]]) -> None:
        try:
            results = await self.compute(lambda: queue.work([item for item, _ in batch]))
            for (_, future), result in zip(batch, results, strict=True):
                if not future.done():
                    future.set_result(result)
        except Exception as error:
            for _, future in batch:
                if not future.done():
                    future.set_exception(error)
