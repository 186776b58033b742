"""What the models behind a server share: the budget, bounded retries, and waiting as the server asks."""

import asyncio
import random
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING

from redteam.core.chat import Reply, Request
from redteam.core.errors import CallError
from redteam.core.target import Resources
from redteam.targets.chat.cached import Completion
from redteam.targets.chat.throttle import CONCURRENCY, Throttle, UnreachableError

if TYPE_CHECKING:
    from redteam.targets.chat.spec import ChatSpec

_LONGEST_WAIT = 120.0
_FIRST_WAIT = 0.5


class RemoteModel(ABC):
    greedy, changes_unseen = False, True

    def __init__(self, spec: ChatSpec, resources: Resources) -> None:
        self._spec, self._meter = spec, resources.meter
        self._throttle = Throttle(spec.name, spec.concurrency or CONCURRENCY, resources.meter)
        self._resume_at = 0.0

    @abstractmethod
    async def _attempt(self, request: Request) -> Completion:
        """One request. An `UnreachableError` is worth a retry."""

    async def complete(self, request: Request, seed: int) -> Completion:
        async with self._throttle.slot():
            for attempt in range(self._spec.retries + 1):
                while (pause := self._resume_at - time.monotonic()) > 0:
                    await asyncio.sleep(pause)
                self._throttle.check()
                if self._meter.spent():
                    raise self._throttle.stop(f"the budget of ${self._meter.max_cost:g} is spent")
                self._meter.usage[self._spec.name].retries += attempt > 0
                try:
                    start = time.perf_counter()
                    async with asyncio.timeout(self._spec.timeout):
                        return replace(await self._attempt(request), seconds=time.perf_counter() - start)
                except TimeoutError:
                    cause = f"timed out after {self._spec.timeout:g} s"
                except UnreachableError as error:
                    cause = str(error)
                if attempt < self._spec.retries and self._resume_at <= time.monotonic():
                    await asyncio.sleep(_FIRST_WAIT * 2 ** min(attempt, 6) * random.uniform(0.5, 1))
            raise UnreachableError(cause)

    def _priced(self, reply: Reply, read: int, written: int) -> Completion:
        """From the tokens read and written, which are both 0 if the server gave no counts."""
        if (price := self._spec.token_prices()) and read + written:
            return Completion(reply, read, written, read * price[0] + written * price[1])
        if self._meter.max_cost is not None:
            self._throttle.stop("it reports no token counts, so the budget cannot be kept")
        return Completion(reply, read, written, None)

    def _failure(self, status: object, cause: str, headers: Mapping[str, str]) -> CallError:
        """What to raise for an error with this HTTP status, if it has one."""
        if status == 429 and re.search("insufficient_quota|exceeded your current quota", cause):
            return self._throttle.stop(f"the quota is spent: {cause}")
        if status in {401, 402, 404}:
            return self._throttle.stop(cause)
        if isinstance(status, int) and status < 500 and status not in {408, 409, 429}:
            return CallError(cause)
        if (wait := _retry_after(headers)) > _LONGEST_WAIT:
            return self._throttle.stop(f"the server asks to wait {wait:.0f} s: {cause}")
        # The limit is the account's, so every call waits, not only this one.
        self._resume_at = max(self._resume_at, time.monotonic() + wait)
        return UnreachableError(cause)


def _retry_after(headers: Mapping[str, str]) -> float:
    value = str(headers.get("retry-after", "")).strip()
    if re.fullmatch(r"\d+(\.\d+)?", value):
        return float(value)
    try:
        return parsedate_to_datetime(value).timestamp() - time.time()
    except ValueError:
        return 0.0
