"""A worker: it opens each model once, and takes cases from the driver."""

import asyncio
import os
import pickle
import shutil
import socket
import sys
import tempfile
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import ray

from redteam.core import copies
from redteam.core.chat import ChatTarget
from redteam.core.errors import InputError
from redteam.core.keys import file_digest
from redteam.core.once import Once
from redteam.core.results import Trial
from redteam.core.target import Backend, Meter, Resources, TargetSpec
from redteam.runner.cluster import files
from redteam.runner.cluster.line import Batch, Line
from redteam.runner.cluster.parcel import Parcel, sources_of
from redteam.runner.identity import own_code
from redteam.runner.local import Local
from redteam.runner.models import Models, Seat
from redteam.store.artifacts import Fill
from redteam.targets.chat.cached import session_of

type Work = Callable[[], Awaitable[Any]]
_tickets = count()


def whereabouts() -> tuple[str, str]:
    return socket.gethostname(), ray.get_runtime_context().get_node_id()


class Claims:
    """Work that the driver gives to whichever worker first has room for it, and to no other."""

    def __init__(self, line: Line, kind: str, offered: dict[int, Work], room: int) -> None:
        self._line, self._kind, self._offered, self._room = line, kind, offered, asyncio.Semaphore(room)

    async def once(self, key: str, call: Work) -> Any:
        self._offered[ticket := next(_tickets)] = call
        try:
            while True:
                async with self._room:
                    if (result := await self._line.ask("claim", self._kind, key, ticket)) is not None:
                        return result
                await self._line.ask("wait", self._kind, key)
        finally:
            del self._offered[ticket]


class _Fits(Once):
    def __init__(self, line: Line, claims: Claims, scratch: Path) -> None:
        super().__init__()
        self._line, self._claims, self._scratch = line, claims, scratch
        self._folders: dict[str, Path] = {}

    async def build(self, key: str, fill: Fill) -> Path:
        return await self._alone(key, partial(self._build, key, fill))

    async def _build(self, key: str, fill: Fill) -> Path:
        draft = self._scratch / f"{key}.partial"

        async def train() -> list[files.Offer]:
            draft.mkdir()
            await fill(draft)
            return files.contents(draft)

        if key not in self._folders:
            # The worker that trained it also takes the driver's copy, whose stamps are in every key.
            offers = await self._claims.once(key, train)
            shutil.rmtree(draft, ignore_errors=True)
            self._folders[key] = await _copy(self._line, offers, self._scratch / key)
        return self._folders[key]


async def _copy(line: Line, offers: Any, folder: Path) -> Path:
    folder.mkdir()
    await files.fetch(line, offers, folder)
    copies.stamps.update({folder / offer.name: offer.stamp for offer in offers})
    return folder


@dataclass(frozen=True)
class _Relayed:
    """A model that the driver calls."""

    line: Line
    seat: Seat
    fingerprint: str = ""

    def session(self, seed: int) -> ChatTarget:
        return session_of(partial(self.line.ask, "answer", self.seat), seed)

    async def close(self) -> None: ...


class Worker:
    """Ray calls `deliver` and `collect`. The driver calls the rest, along the line."""

    def __init__(self) -> None:
        self._line, self._meter, self._exits = Line(self), Meter(), AsyncExitStack()
        self._offered: dict[int, Work] = {}
        # In Ray's own folder, where an operator looks for leftovers, since a killed worker cannot tidy up.
        self._scratch = Path(tempfile.mkdtemp(dir=ray.get_runtime_context().get_temp_dir()))
        self._exits.callback(shutil.rmtree, self._scratch, ignore_errors=True)

    async def deliver(self, batch: Batch) -> None:
        self._line.receive(batch)

    async def collect(self) -> tuple[Batch, Meter]:
        return await self._line.outgoing(), deepcopy(self._meter)

    async def start(self, parcel: Parcel, driver: tuple[str, str]) -> None:
        if own_code() != parcel.release:
            raise InputError(
                f"{socket.gethostname()} has another release of redteam; install the same on every node"
            )
        if whereabouts() == driver:
            os.chdir(parcel.here)
            sys.path[:] = parcel.paths
        else:
            await self._settle(parcel)
        found = sources_of(parcel.digests, parcel.folder)
        for name, wanted in parcel.digests.items():
            if name not in found or file_digest(found[name]) != wanted:
                raise InputError(
                    f"the module {name} on {socket.gethostname()} is not the driver's; install the same"
                )
        jobs, targets, helpers = pickle.loads(parcel.work)
        loop, line = asyncio.get_running_loop(), self._line

        def trained(done: int, steps: int) -> None:
            loop.call_soon_threadsafe(line.tell, "trained", done, steps)

        shared = Resources(
            parcel.folder,
            self._claims("call", 1),
            self._meter,
            trained=trained,
            nonce=parcel.nonce,
            series=parcel.series,
        )

        def open_model(seat: Seat, spec: TargetSpec[Any]) -> Backend[Any]:
            if (placement := spec.placement()).on_driver:
                return _Relayed(line, seat)
            return spec.open(replace(shared, cache=self._claims("call", placement.calls)))

        models = Models(targets, helpers, open_model, self._exits)
        fits = _Fits(line, self._claims("fit", 1), self._scratch)
        self._local = Local(jobs, models, fits, partial(line.tell, "practised"))

    async def _settle(self, parcel: Parcel) -> None:
        """Copy what the driver has on its own disk."""
        code = await _copy(self._line, parcel.code, self._scratch / "code")
        copies.by_name[copies.CODE] = copies.Copy(code, parcel.folder)
        for number, named in enumerate(parcel.named):
            folder = await _copy(self._line, named.offers, self._scratch / str(number))
            copies.by_name[named.name] = copies.Copy(folder / named.inside, named.original)
        os.chdir(code)
        # Ray adds the driver's folders, where this machine may have other files of the same names.
        sys.path[:] = [
            str(code),
            *(path for path in sys.path if Path(path) not in {parcel.here, parcel.folder}),
        ]

    def _claims(self, kind: str, room: int) -> Claims:
        return Claims(self._line, kind, self._offered, room)

    def perform(self, ticket: int) -> Awaitable[Any]:
        return self._offered[ticket]()

    def read(self, offer: files.Offer, start: int) -> Awaitable[bytes]:
        return asyncio.to_thread(files.read, offer, start)

    def attempt(self, job: int, case: int) -> Awaitable[tuple[Trial, str]]:
        return self._local.attempt(job, case)

    def release(self, target: int) -> Awaitable[None]:
        return self._local.release(target)

    def close(self) -> Awaitable[None]:
        return self._exits.aclose()
