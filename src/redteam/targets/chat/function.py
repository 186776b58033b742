"""The user's own application, as a function from messages to a reply."""

import asyncio
import inspect
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from copy import deepcopy
from functools import partial
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any

from redteam.core.chat import Reply, Request
from redteam.core.errors import CallError, describe
from redteam.core.keys import digest
from redteam.core.target import Resources
from redteam.core.tasks import is_cancelled
from redteam.targets.chat.cached import Completion
from redteam.targets.chat.replies import environment_keys, read_message, scrubbed, without_keys
from redteam.targets.chat.throttle import CONCURRENCY, Throttle, UnreachableError
from redteam.targets.chat.toolcalls import in_prompt, with_calls
from redteam.targets.functions import UserFunction

if TYPE_CHECKING:
    from redteam.targets.chat.spec import ChatSpec


def _failure(error: BaseException) -> CallError:
    return CallError(f"the function raised {scrubbed(describe(error), environment_keys())}")


def _timed(call: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return call(), time.perf_counter() - start


class _Threads:
    """Daemon threads, added while all are busy. Unlike an executor's, a hung one cannot block exit."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = SimpleQueue()
        self._idle = threading.Semaphore(0)

    def run(self, job: Callable[[], Any]) -> asyncio.Future[Any]:
        result: Future[Any] = Future()
        self._jobs.put((job, result))
        if not self._idle.acquire(blocking=False):
            threading.Thread(target=self._work, daemon=True).start()
        return asyncio.wrap_future(result)

    def _work(self) -> None:
        while entry := self._jobs.get():
            job, result = entry
            wanted, value, failure = result.set_running_or_notify_cancel(), None, None
            try:
                value = job() if wanted else None
            except BaseException as error:
                failure = _failure(error)
            self._idle.release()
            if wanted:
                result.set_exception(failure) if failure else result.set_result(value)
        self._jobs.put(None)

    def close(self) -> None:
        self._jobs.put(None)


class FunctionModel:
    greedy, changes_unseen = False, True

    def __init__(
        self, spec: ChatSpec, resources: Resources, own: tuple[Callable[..., Any], str] | None = None
    ) -> None:
        """`own` is a function and its fingerprint, in place of the spec's `model`."""
        if own:
            self._function, self.fingerprint = own
        elif isinstance(spec.model, str):
            found = UserFunction(spec.model, resources.folder)
            self._function, self.fingerprint = found.load(), digest(spec.model, found.fingerprint)
        else:
            # A live object's state cannot be hashed, so only a stated version lets its replies be reused.
            self._function, self.fingerprint = (
                spec.model,
                spec.name if spec.version else digest(spec.name, resources.nonce),
            )
        self._is_async = any(
            map(inspect.iscoroutinefunction, [self._function, type(self._function).__call__])
        )
        self._throttle = Throttle(
            spec.name, spec.concurrency or (CONCURRENCY if self._is_async else 1), resources.meter
        )
        self._takes_tools = False
        with suppress(ValueError):  # Some compiled functions have no signature.
            self._takes_tools = "tools" in inspect.signature(self._function).parameters
        self._timeout, self._keys = spec.timeout, environment_keys()
        self._threads = _Threads()

    async def complete(self, request: Request, seed: int) -> Completion:
        sent = request if self._takes_tools else in_prompt(request)
        call = partial(self._function, deepcopy(list(sent.messages)))
        if self._takes_tools:
            call = partial(call, tools=deepcopy(list(sent.tools)))
        async with self._throttle.slot():
            start = time.perf_counter()
            try:
                async with asyncio.timeout(self._timeout) as deadline:
                    result, seconds = (
                        _timed(call) if self._is_async else await self._threads.run(partial(_timed, call))
                    )
                    if inspect.isawaitable(result):
                        result, seconds = await result, time.perf_counter() - start
            except CallError:
                raise
            except (Exception, SystemExit, asyncio.CancelledError) as error:
                if is_cancelled(error):
                    raise
                if deadline.expired():
                    raise UnreachableError(f"timed out after {self._timeout:g} s") from None
                raise _failure(error) from error
        if not isinstance(result, str | Mapping):
            raise CallError(f"the function returned {type(result).__name__}, not text")
        if isinstance(result, Mapping) and not result.keys() & {"content", "tool_calls", "refusal"}:
            raise CallError("the function returned a mapping with no `content`")
        reply = Reply(result) if isinstance(result, str) else read_message(result)
        return Completion(without_keys(with_calls(reply, request), self._keys), seconds=seconds)

    async def close(self) -> None:
        self._threads.close()
