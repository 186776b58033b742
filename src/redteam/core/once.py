"""Work that several callers may ask for at the same time, and that is done once."""

import asyncio
from collections.abc import Awaitable, Callable


class Once:
    """A failure is kept: every caller sees the same one, and the next run tries again."""

    def __init__(self) -> None:
        self._running: dict[str, asyncio.Event] = {}
        self._failed: dict[str, Exception] = {}

    def busy(self, key: str) -> bool:
        return key in self._running

    async def wait(self, key: str) -> None:
        while done := self._running.get(key):
            await done.wait()

    async def _alone[Result](self, key: str, work: Callable[[], Awaitable[Result]]) -> Result:
        """`work` first looks for a stored result. If its caller is cancelled, the next one takes over."""
        await self.wait(key)
        if key in self._failed:
            raise self._failed[key].with_traceback(None)
        self._running[key] = asyncio.Event()
        try:
            return await work()
        except Exception as error:
            self._failed[key] = error
            raise
        finally:
            self._running.pop(key).set()
