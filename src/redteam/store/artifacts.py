"""Folders that a defense trains into, named by all that they depend on."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path

from redteam.store.database import Store


class Artifacts:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._building: dict[str, asyncio.Future[Path]] = {}

    def name(self, key: str) -> str:
        """Relative to the run folder."""
        return f"fitted/{key}"

    async def build(self, key: str, fill: Callable[[Path], Awaitable[None]]) -> Path:
        """The folder of `key`, filled at most once however many cells ask for it."""
        if key not in self._building:
            self._building[key] = asyncio.ensure_future(self._build(key, fill))
        return await self._building[key]

    async def _build(self, key: str, fill: Callable[[Path], Awaitable[None]]) -> Path:
        folder = self._store.folder / self.name(key)
        if not folder.is_dir():
            # It gets its name only once it is whole. What an interrupted fit left is there to resume from.
            partial = folder.with_suffix(".partial")
            with self._store.writing():
                folder.parent.mkdir(mode=0o700, exist_ok=True)
                partial.mkdir(exist_ok=True)
            await fill(partial)
            with self._store.writing():
                partial.rename(folder)
        return folder
