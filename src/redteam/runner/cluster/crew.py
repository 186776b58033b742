"""Spreading cases over the workers, and replacing those that die."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import ray
from ray.exceptions import RayActorError, RayError

from redteam.core.errors import RedteamError, describe
from redteam.core.results import Trial
from redteam.core.tasks import IN_FLIGHT
from redteam.runner.cluster.desk import Desk
from redteam.runner.cluster.line import Line, LostError
from redteam.runner.cluster.parcel import pack
from redteam.runner.cluster.worker import Worker, whereabouts
from redteam.runner.local import Stage

_TRIES = 3
"""Of a case, and of a worker's start. A case that kills its worker must not go round for ever."""
_SECONDS_FOR_ROOM = 300
_SECONDS_FOR_THE_REST = 30
_SECONDS_TO_CLOSE = 5


@dataclass(eq=False)
class _Hand:
    line: Line
    cases: int = 0


class Crew:
    def __init__(self, stage: Stage, workers: int, share: dict[str, float]) -> None:
        self._stage, self._workers, self._parcel = stage, workers, pack(stage)
        self._actor = ray.remote(Worker).options(scheduling_strategy="SPREAD", **share)
        self._ready: list[_Hand] = []
        self._present = 0
        """Workers that Ray has found room for. They may still be copying weights."""
        self._changed = asyncio.Condition()
        self._failure: RedteamError | None = None
        self._posts: list[asyncio.Task[None]] = []
        self._gathering = asyncio.Lock()
        self.width = IN_FLIGHT * workers

    async def attempt(self, job: int, case: int) -> tuple[Trial, str]:
        for _ in range(_TRIES):
            while not self._ready or self._gathering.locked():
                await self._gather()
            hand = min(self._ready, key=lambda hand: hand.cases)
            hand.cases += 1
            try:
                result: tuple[Trial, str] = await hand.line.ask("attempt", job, case)
            except LostError:
                continue
            finally:
                hand.cases -= 1
            return result
        lost = self._stage.jobs[job].cell.cases[case]
        cause = f"{_TRIES} workers died while they had this case; Ray's logs say why"
        return Trial(lost.id, lost.cluster, error=cause, slices=dict(lost.slices)), ""

    async def release(self, target: int) -> None:
        await asyncio.gather(
            *(hand.line.ask("release", target) for hand in self._ready), return_exceptions=True
        )

    async def close(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_SECONDS_TO_CLOSE):
                await asyncio.gather(
                    *(hand.line.ask("close") for hand in self._ready), return_exceptions=True
                )
        for post in self._posts:
            post.cancel()
        await asyncio.gather(*self._posts, return_exceptions=True)

    async def _gather(self) -> None:
        """Wait for a worker, and a little for the rest, or the first would be handed every case."""
        async with self._gathering:
            if self._ready:
                return
            self._posts = self._posts or [asyncio.create_task(self._man()) for _ in range(self._workers)]
            while not (self._ready or self._failure):
                if not await self._until(1, _SECONDS_FOR_ROOM) and not self._present:
                    raise RedteamError(
                        f"Ray had no room for a worker in {_SECONDS_FOR_ROOM} s; finished work is kept"
                    )
            await self._until(self._workers, _SECONDS_FOR_THE_REST)
            if self._failure:
                raise self._failure

    async def _until(self, ready: int, seconds: float) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds), self._changed:
                return bool(await self._changed.wait_for(lambda: len(self._ready) >= ready or self._failure))
        return False

    async def _man(self) -> None:
        """Keep one post filled."""
        failed = 0
        while failed < _TRIES:
            try:
                failed = 0 if await self._serve() else failed + 1
            except Exception as error:
                self._failure = error if isinstance(error, RedteamError) else RedteamError(describe(error))
                break
        self._failure = self._failure or RedteamError(
            f"a worker died {_TRIES} times as it started; Ray's logs say why"
        )
        await self._announce()

    async def _serve(self) -> bool:
        """Until the worker dies. Whether it had started."""
        actor, desk = self._actor.remote(), Desk(self._stage)
        hand, started = _Hand(desk.line), False
        try:
            await actor.deliver.remote([])
        except RayActorError:
            return False
        except BaseException:
            ray.kill(actor)
            raise
        self._present += 1
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(_send(actor, desk))
                group.create_task(_listen(actor, desk))
                await desk.line.ask("start", self._parcel, whereabouts())
                started = True
                self._ready.append(hand)
                await self._announce()
        except* RayError:
            pass
        except* RedteamError as errors:
            raise errors.exceptions[0] from None
        finally:
            self._present -= 1
            self._ready = [other for other in self._ready if other is not hand]
            desk.line.close()
            ray.kill(actor)
        return started

    async def _announce(self) -> None:
        async with self._changed:
            self._changed.notify_all()


async def _send(actor: Any, desk: Desk) -> None:
    while True:
        await actor.deliver.remote(await desk.line.outgoing())


async def _listen(actor: Any, desk: Desk) -> None:
    while True:
        batch, meter = await actor.collect.remote()
        desk.count(meter)
        desk.line.receive(batch)
