"""Folders that a defense trains into, named by all that they depend on."""

from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

from redteam.core.once import Once
from redteam.store.database import FITTED, Store

type Fill = Callable[[Path], Awaitable[None]]


def name_of(key: str) -> str:
    """Relative to the run folder."""
    return f"{FITTED}/{key}"


class Artifacts(Once):
    def __init__(self, store: Store) -> None:
        super().__init__()
        self._store = store

    async def build(self, key: str, fill: Fill) -> Path:
        """The folder of `key`, filled at most once however many cells ask for it."""
        return await self._alone(key, partial(self._build, key, fill))

    async def _build(self, key: str, fill: Fill) -> Path:
        folder = self._store.folder / name_of(key)
        if not folder.is_dir():
            # It gets its name only once it is whole. What an interrupted fit left is there to resume from.
            draft = folder.with_suffix(".partial")
            with self._store.writing():
                folder.parent.mkdir(mode=0o700, exist_ok=True)
                draft.mkdir(exist_ok=True)
            await fill(draft)
            with self._store.writing():
                draft.rename(folder)
        return folder
