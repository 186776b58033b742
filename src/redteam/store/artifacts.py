"""Folders that a defense trains into, named by all that they depend on."""

import asyncio
import shutil
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from pathlib import Path

from redteam.core.errors import StoreError
from redteam.core.keys import file_digest
from redteam.core.once import Once
from redteam.store.database import DRAFT, FITTED, Store

type Fill = Callable[[Path], Awaitable[None]]


def name_of(key: str) -> str:
    """Relative to the run folder."""
    return f"{FITTED}/{key}"


class Artifacts(Once):
    def __init__(self, store: Store) -> None:
        super().__init__()
        self._store = store
        self._sound: set[str] = set()

    async def build(self, key: str, fill: Fill) -> Path:
        """The folder of `key`, filled at most once however many cells ask for it."""
        return await self._alone(key, partial(self._build, key, fill))

    async def _build(self, key: str, fill: Fill) -> Path:
        folder = self._store.folder / name_of(key)
        if folder.is_dir() and (sealed := self._store.get_call(key)) is not None:
            if key not in self._sound and sealed != await self._seal(folder, sealed):
                raise StoreError(f"{folder} has changed since it was trained; delete it, or use --fresh")
        else:
            # It gets its name only once it is whole. What an interrupted fit left is there to resume from.
            draft = folder.with_suffix(DRAFT)
            with self._store.writing():
                folder.parent.mkdir(mode=0o700, exist_ok=True)
                draft.mkdir(exist_ok=True)
            await fill(draft)
            names = [file.relative_to(draft).as_posix() for file in draft.rglob("*") if file.is_file()]
            seal = await self._seal(draft, names)
            with self._store.writing():
                shutil.rmtree(folder, ignore_errors=True)
                self._store.put_call(key, seal)
                draft.rename(folder)
        self._sound.add(key)
        return folder

    async def _seal(self, folder: Path, names: Iterable[str]) -> dict[str, str]:
        with self._store.writing():
            return await asyncio.to_thread(
                lambda: {name: file_digest(folder / name) for name in names if (folder / name).is_file()}
            )
