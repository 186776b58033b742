"""Copying files along a line, since the driver and a worker need share no file system."""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from redteam.core import copies
from redteam.core.errors import StoreError
from redteam.runner.cluster.line import Line

_CHUNK = 16 << 20


@dataclass(frozen=True)
class Offer:
    source: Path
    name: Path
    """Relative to the folder that it is copied into."""
    stamp: copies.Stamp

    @classmethod
    def of(cls, source: Path, name: Path) -> Offer:
        return cls(source, name, copies.stamp(source))


def contents(folder: Path) -> list[Offer]:
    return [Offer.of(file, file.relative_to(folder)) for file in folder.rglob("*") if file.is_file()]


def read(offer: Offer, start: int) -> bytes:
    if copies.stamp(offer.source) != offer.stamp:
        raise StoreError(f"{offer.source} changed while the run was using it; run it again")
    with offer.source.open("rb") as file:
        file.seek(start)
        return file.read(_CHUNK)


async def fetch(line: Line, offers: Iterable[Offer], folder: Path) -> None:
    """The other end has a method `read`."""
    for offer in offers:
        try:
            (folder / offer.name).parent.mkdir(parents=True, exist_ok=True)
            with (folder / offer.name).open("wb") as file:
                for start in range(0, offer.stamp[0], _CHUNK):
                    await asyncio.to_thread(file.write, await line.ask("read", offer, start))
        except OSError as error:
            raise StoreError(
                f"copying {offer.source} to {folder} failed: {error}; finished work is kept"
            ) from error
