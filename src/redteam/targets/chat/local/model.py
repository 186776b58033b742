"""A local model behind `await`: requests queue up for one thread, which batches them.

One version of the weights is in memory at a time, however many a scenario compares.
"""

import asyncio
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any

from redteam.core.chat import Request
from redteam.core.errors import CallError, describe
from redteam.core.keys import digest
from redteam.core.target import Resources
from redteam.targets.chat.cached import Completion, Rating
from redteam.targets.chat.local.weights import Weights

if TYPE_CHECKING:
    from redteam.targets.chat.spec import ChatSpec

_PATIENCE = 0.15
"""The share of its time to load that an idle version stays while others wait: replies bring requests."""
_IDLE = 10
"""The same while none waits. The memory may be needed for training, or for another model."""


@dataclass(eq=False)
class Job:
    weights: Weights
    request: Request
    seed: int = 0
    rating: Rating | None = None
    result: Future[Any] = field(default_factory=Future)


class _ClosedError(Exception):
    pass


class Server:
    def __init__(self, spec: ChatSpec, resources: Resources) -> None:
        self.spec, self._meter, self._compute = spec, resources.meter, resources.compute
        self._queue: SimpleQueue[Job | None] = SimpleQueue()
        self._waiting: dict[Weights, list[Job]] = {}
        self._failed: dict[Weights, str] = {}
        self._thread = threading.Thread(target=self._serve, daemon=True)

    async def run(self, job: Job) -> Any:
        if self._thread.ident is None:
            self._thread.start()
        job.result.set_running_or_notify_cancel()
        self._queue.put(job)
        return await asyncio.wrap_future(job.result)

    def _collect(self, timeout: float | None) -> None:
        """Wait that long for a job, and sort all that have come."""
        with suppress(Empty):
            while job := self._queue.get(timeout=timeout):
                self._waiting.setdefault(job.weights, []).append(job)
                timeout = 0
            raise _ClosedError

    def _serve(self) -> None:
        from redteam.targets.device import release_memory

        with suppress(_ClosedError):
            while True:
                self._collect(0 if self._waiting else None)
                weights = next(iter(self._waiting))
                unfinished: set[Future[Any]] = set()
                if weights not in self._failed:
                    self._attempt(weights, unfinished)
                    release_memory()
                if cause := self._failed.get(weights):
                    for result in [*unfinished, *(job.result for job in self._waiting.pop(weights, ()))]:
                        result.set_exception(CallError(cause))

    def _attempt(self, weights: Weights, unfinished: set[Future[Any]]) -> None:
        try:
            self._work(weights, unfinished)
        except _ClosedError:
            raise
        except Exception as error:
            self._failed[weights] = describe(error)
            self._meter.stopped = f"{self.spec.name} stopped taking calls: {self._failed[weights]}"

    def _work(self, weights: Weights, unfinished: set[Future[Any]]) -> None:
        """Until these weights have been idle for a while."""
        from redteam.targets.chat.local.chatbot import Chatbot
        from redteam.targets.device import Threads, release_memory

        # from_pretrained swaps torch's defaults for the whole process while it runs.
        with self._compute:
            start = time.monotonic()
            chatbot = Chatbot(weights, self.spec.dtype, self.spec.device)
            loading = time.monotonic() - start
            release_memory()
        with Threads() as threads:
            while True:
                jobs = self._waiting.pop(weights, [])
                for job in jobs:
                    unfinished.add(job.result)
                    job.result.add_done_callback(unfinished.discard)
                chatbot.submit(jobs)
                if chatbot.engine.busy:
                    with self._compute:
                        threads.adjust()
                        chatbot.engine.step()
                self._collect(0)
                if not chatbot.engine.busy and not self._wanted(weights, loading):
                    return

    def _wanted(self, weights: Weights, loading: float) -> bool:
        start = time.monotonic()
        while weights not in self._waiting:
            if (left := start + loading * (_PATIENCE if self._waiting else _IDLE) - time.monotonic()) <= 0:
                return False
            self._collect(left)
        return True

    async def close(self) -> None:
        self._queue.put(None)
        if self._thread.is_alive():
            await asyncio.to_thread(self._thread.join)


class LocalModel:
    """One version of the weights."""

    greedy, changes_unseen = True, False

    def __init__(self, weights: Weights, server: Server) -> None:
        self._weights, self._server = weights, server
        self.fingerprint = digest(weights.fingerprint, server.spec.dtype, version("transformers"))

    async def complete(self, request: Request, seed: int) -> Completion:
        completion: Completion = await self._server.run(Job(self._weights, request, seed))
        return completion

    async def rate(self, request: Request, rating: Rating) -> tuple[Sequence[Any], int]:
        rated: tuple[Sequence[Any], int] = await self._server.run(Job(self._weights, request, rating=rating))
        return rated

    async def close(self) -> None:
        """The server is its back end's to close."""
