"""The call cache: each call is made once, however many cases wait for it, and is then stored."""

from collections.abc import Awaitable, Callable
from typing import Any

from redteam.core.once import Once
from redteam.store.database import Store


class Calls(Once):
    def __init__(self, store: Store) -> None:
        super().__init__()
        self._store = store

    async def once(self, key: str, call: Callable[[], Awaitable[Any]]) -> Any:
        async def find_or_call() -> Any:
            if (result := self._store.get_call(key)) is None:
                self._store.put_call(key, result := await call())
            return result

        return await self._alone(key, find_or_call)
